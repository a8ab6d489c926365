"""Respell a user's SQL, so that it means the same whatever the session's parser settings are."""

from __future__ import annotations

import re
from collections.abc import Iterable
from datetime import datetime
from itertools import groupby, pairwise

from spark_quality import sql
from spark_quality.sql.pattern_calls import bounded
from spark_quality.sql.reading import Token, at_time, string_value, tokens

# After these, the grammar wants a string as it is typed.
_NEEDS_A_LITERAL = ("date", "time", "timestamp", "timestamp_ntz", "timestamp_ltz", "interval", "x", "escape")


def prepared(text: str, as_of: datetime, columns: Iterable[str] = ()) -> str:
    """A user's SQL in which no row can be blamed for an error, ready for Spark."""
    return in_case_of(columns, portable(bounded(at_time(text, as_of))))


def portable(text: str) -> str:
    """The text with strings that have no escapes, and with ${...} kept as it is inside strings and quoted names."""
    if not re.search(r"\\|\$\{|[rR]['\"]", text):
        return text
    edits, before = [], ""
    for is_string, group in groupby(tokens(text), key=lambda token: token.kind == "string"):
        run = list(group)
        if not is_string:
            edits += [(token.start, token.end, sql.shielded(token.text)) for token in run if token.kind == "quoted"]
        elif before not in _NEEDS_A_LITERAL and any(map(_depends_on_the_session, run)) and "''" not in _seams(run):
            value = "".join(string_value(token.text) for token in run)
            edits.append((run[0].start, run[-1].end, f" {sql.text(value)} "))
        before = run[-1].key
    for start, end, new in reversed(edits):
        text = text[:start] + new + text[end:]
    return text


def _depends_on_the_session(string: Token) -> bool:
    """A lone backslash, as in '\\d', is left alone: it has a use only in a session that reads no escapes."""
    escapes = set(re.findall(r"\\(.)", string.text, re.DOTALL))
    is_meant = escapes & set("\\'\"") or (escapes and escapes <= set("ntruU"))
    return bool(is_meant) or string.key[0] == "r" or "${" in string.text


def _seams(run: list[Token]) -> list[str]:
    """The quotes that touch between strings. Spark's versions differ on whether two of them stand for one."""
    return [one.text[-1] + other.text[0] for one, other in pairwise(run) if one.end == other.start]


def in_case_of(columns: Iterable[str], text: str) -> str:
    """The text with the names of the columns in their own letter case, for a session with caseSensitive."""
    spellings: dict[str, set[str]] = {}
    for name in columns:
        spellings.setdefault(name.lower(), set()).add(name)
    found = tokens(text) if spellings else []
    if any(token.key == "select" for token in found):  # The names may be another table's.
        return text
    for token in reversed(found):
        own, *others = spellings.get(token.identifier.lower(), [token.identifier])
        if token.kind in ("word", "quoted") and own != token.identifier and not others:
            text = text[: token.start] + (own if token.kind == "word" else sql.name(own)) + text[token.end :]
    return text
