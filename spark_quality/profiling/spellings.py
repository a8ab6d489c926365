"""Values of a category that look like another one, spelled differently."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from difflib import SequenceMatcher

_RARER = 10


def variants(common: Sequence[tuple[str, int]]) -> dict[str, str]:
    """Each odd spelling with its usual one. `common` has values and their rows, commonest first."""
    usual: dict[str, tuple[str, int]] = {}
    found = {}
    for text, copies in common:
        key = _folded(text)
        alike = (other for other, (_, rows) in usual.items() if rows >= _RARER * copies and _is_slip(key, other))
        if (match := key if key in usual else next(alike, None)) is None:
            usual[key] = (text, copies)
        else:
            found[text] = usual[match][0]
    return found


def _folded(text: str) -> str:
    """The text without case, accents and separators. A hyphen at an end is kept, as in the grade A-."""
    letters = "".join(char for char in unicodedata.normalize("NFKD", text) if not unicodedata.combining(char))
    return re.sub(r"[\s_]|(?<!\d)\.|(?<=\w)-(?=\w)", "", letters.casefold())


def _is_slip(one: str, other: str) -> bool:
    """Whether one text looks like a typo of the other.

    Short codes and numbered names never do: they differ on purpose.
    """
    comparable = min(len(one), len(other)) >= 4 and abs(len(one) - len(other)) <= 1 and (one + other).isalpha()
    return comparable and SequenceMatcher(None, one, other).ratio() >= 1 - 1.25 / max(len(one), len(other))
