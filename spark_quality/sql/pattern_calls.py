"""Hold the regular expressions in a user's SQL to their limits, wherever in the text they stand."""

from __future__ import annotations

import re

from spark_quality import sql
from spark_quality.sql import patterns
from spark_quality.sql.parsing import arguments_at, operands_at
from spark_quality.sql.reading import string_value, tokens

_OPERATORS = ("rlike", "regexp")
_CAPTURING = ("regexp_extract", "regexp_extract_all", "regexp_replace", "regexp_instr")
_FUNCTIONS = (*_OPERATORS, *_CAPTURING, "regexp_like", "regexp_count", "regexp_substr", "split", "str_to_map")
_NAMED = re.compile(rf"\b(?:{'|'.join(_FUNCTIONS)})\b", re.IGNORECASE)
_REPEATED_GROUP = r"\)\s*[*+{]"


def bounded(text: str, *, flattens: bool = True) -> str:
    """The text with each pattern flattened, and with an error in the place of a value that is past its limit.

    The guard turns that error into a fault, where it belongs to one row.
    """
    # From the last to the first, since an edit moves the text behind it.
    places = [token.start for token in tokens(text) if token.identifier.lower() in _FUNCTIONS]
    while places:
        found = tokens(text)
        at = next(index for index, token in enumerate(found) if token.start == places[-1])
        name, spans = found[at].identifier.lower(), arguments_at(text, found, at + 1)
        if name in _OPERATORS and len(spans) < 2:
            spans = operands_at(text, found, at)
        places.pop()
        if len(spans) < 2:
            continue
        (start, end), edited = spans[0], text
        value = text[start:end]
        if inner := [place for place in places if place >= start]:  # The left operand has patterns of its own.
            value, places = bounded(value, flattens=flattens), places[: -len(inner)]
        for first, last in reversed(spans[1 : 3 if name == "str_to_map" else 2]):
            pattern, value = _held(text[first:last], value, captures=name in _CAPTURING, flattens=flattens)
            edited = edited[:first] + pattern + edited[last:]
        text = edited[:start] + value + edited[end:]
    return text


def _held(pattern: str, value: str, *, captures: bool, flattens: bool) -> tuple[str, str]:
    """SQL for a pattern and for the value that it meets."""
    parts = [token for token in tokens(pattern) if token.text not in ("(", ")")]
    if parts and all(token.kind == "string" for token in parts):
        typed = "".join(string_value(token.text) for token in parts)
        # A session with escapedStringLiterals reads a lone backslash as the pattern's own, so both readings count.
        raw = typed if parts[0].key[0] == "r" else "".join(token.text[1:-1] for token in parts)
        is_clear = not re.search(r"\\[^\\'\"ntru]", raw.replace("\\\\", "")) or raw == typed
        flat = patterns.flattened(typed, captures=captures) if is_clear and flattens and not parts[1:] else typed
        limit = patterns.limit(flat) or (None if is_clear else patterns.limit(raw))
        pattern, exceeded = pattern if flat == typed else sql.literal(flat), limit and limit.exceeded_by(value)
    else:
        limit = patterns.UNKNOWN
        exceeded = f"{limit.exceeded_by(value)} AND regexp_count({pattern}, {sql.literal(_REPEATED_GROUP)}) > 0"
    return pattern, f" IF({exceeded}, raise_error({sql.literal(limit.cause)}), {value})" if limit else value


def limit_in_column(printed: str) -> patterns.Limit | None:
    """The limit of the patterns in a Python `Column`, which shows them only as a part of its printed form."""
    readings = [printed, printed.replace("\\\\", "\\")] if _NAMED.search(printed) else []  # Spark 4 prints escapes.
    return min(filter(None, map(patterns.limit, readings)), key=lambda limit: limit.most, default=None)
