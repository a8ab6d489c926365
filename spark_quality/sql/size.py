"""How large one SQL expression may be. Our parser and Spark's both recurse into it. docs/limits.md has the figures."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from spark_quality.errors import ConfigError
from spark_quality.sql.reading import tokens

MOST_CHARACTERS = 200_000
MOST_BRACKETS = 64
MOST_CHAINED = 300
MOST_GUARDED = 5_000_000  # The characters of its guarded form, which repeats the operands of what can fail.

_OPENING, _CLOSING = ("(", "[", "case"), (")", "]", "end")
_BETWEEN_SIBLINGS = (",", "and", "or", "when", "then", "else")
_WORD_OPERATORS = ("not", "is", "in", "between", "like", "ilike", "rlike", "regexp", "div", "collate")


def past_a_limit(text: str) -> str | None:
    """Which limit an expression passes, if any."""
    if len(text) > MOST_CHARACTERS:
        return f"is longer than {MOST_CHARACTERS:,} characters, which is the limit; a long list can be a reference"
    # For each open bracket: what closes it, the operators in its current chain, and the longest chain below them.
    closers, chained, below, longest = [""], [0], [0], [0]
    for token in tokens(text):
        key = token.key
        if key == closers[-1] or (key == ")" and key in closers):
            while True:  # A column named case leaves a CASE open.
                closer, inner = closers.pop(), longest.pop()
                del chained[-1], below[-1]
                below[-1] = max(below[-1], inner)
                if closer == key:
                    break
        elif key in _OPENING:
            chained[-1] += key == "["
            closers.append(_CLOSING[_OPENING.index(key)])
            for counts in (chained, below, longest):
                counts.append(0)
        elif key in _BETWEEN_SIBLINGS:
            chained[-1] = below[-1] = 0
        elif token.kind == "symbol" or key in _WORD_OPERATORS:
            chained[-1] += 1
        longest[-1] = max(longest[-1], chained[-1] + below[-1])
        if len(closers) > MOST_BRACKETS + 1:
            return f"nests brackets and CASEs more than {MOST_BRACKETS} deep, which is the limit"
        if longest[-1] > MOST_CHAINED:
            return f"chains more than {MOST_CHAINED} operators other than AND and OR, which is the limit"
    return None


@contextmanager
def refusing_too_deep(text: str) -> Iterator[None]:
    """For work on SQL that the loader has not seen, such as that of a `Custom` rule or of `--where`."""
    try:
        yield
    except RecursionError:
        raise _refusal(text, past_a_limit(text) or "is nested too deeply") from None


def refuse_too_guarded(text: str, characters: int) -> None:
    if characters > MOST_GUARDED:
        fault = f"has so many steps that can fail that their guards pass the limit of {MOST_GUARDED:,} characters"
        raise _refusal(text, fault)


def _refusal(text: str, fault: str) -> ConfigError:
    start = " ".join(text[:60].split())
    return ConfigError(f"The expression {start}... {fault}. Compute parts of it in schema.columns.")
