"""A contract's regular expressions are ECMAScript's and match anywhere; Spark's are Java's."""

from __future__ import annotations

import re
from typing import Any

_PIECE = re.compile(r"\\.|\[(?:\\.|[^\]\\])*\]|\$", re.DOTALL)
_JAVA_ONLY = re.compile(r"\\[AzZQEGhHRXpPvea]|[*+?}]\+|\(\?[^:=!<]|&&|\[[^\]]*\[|\$")


def _in_java(piece: re.Match[str]) -> str:
    text = piece[0]
    if text[0] == "[" and text not in ("[]", "[^]"):  # In a class, Java gives `[` and `&&` a meaning.
        return "[" + re.sub(r"\\.|[\[&]", lambda inner: inner[0].rjust(2, "\\"), text[1:])
    return {"$": r"\z", "[]": "(?!)", "[^]": "(?s:.)"}.get(text, text)  # Java's `$` lets a last line feed through.


def in_java(pattern: Any) -> str:
    return _PIECE.sub(_in_java, str(pattern))


def matching(pattern: Any) -> dict[str, Any]:
    """The keys of the `matches` rule for a contract's pattern."""
    java = in_java(pattern)
    if (whole := re.fullmatch(r"\^\(\?:(.+)\)\\z", java, re.DOTALL)) and _stays_inside(whole[1]):
        return {"pattern": whole[1]}
    return {"pattern": java, "anywhere": True}


def _stays_inside(pattern: str) -> bool:
    depth = 0
    return all((depth := depth + {"(": 1, ")": -1}.get(char, 0)) >= 0 for char in _PIECE.sub("", pattern))


def for_contract(pattern: str, *, anywhere: bool) -> str | None:
    """A rule's pattern as a contract writes it, or None if ECMAScript may read it differently."""
    return None if _JAVA_ONLY.search(pattern) else pattern if anywhere else f"^(?:{pattern})$"
