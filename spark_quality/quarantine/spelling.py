"""The allowed value that a wrong one was most likely meant to be."""

from __future__ import annotations

from collections.abc import Sequence
from difflib import get_close_matches


def closest(value: str | None, choices: Sequence[str]) -> str | None:
    """The choice closest to the value, or None if no choice is close or two are equally close."""
    plain = (value or "").strip().casefold()
    by_plain: dict[str, list[str]] = {}
    for choice in choices:
        by_plain.setdefault(choice.casefold(), []).append(choice)
    candidates = get_close_matches(plain, by_plain, n=50, cutoff=0.5)
    distances = {candidate: _distance(plain, candidate) for candidate in candidates}
    best = min(distances.values(), default=0)
    found = [choice for key, distance in distances.items() if distance == best for choice in by_plain[key]]
    return found[0] if len(found) == 1 and found[0] != value and best <= max(1, len(plain) // 3) else None


def _distance(one: str, other: str) -> float:
    """The edit distance between two texts. Swapping two neighbours is the likeliest slip, and costs a little less."""
    rows: list[list[float]] = [list(range(len(other) + 1))]
    for i, mine in enumerate(one, start=1):
        row: list[float] = [i]
        for j, theirs in enumerate(other, start=1):
            row.append(min(rows[-1][j] + 1, row[-1] + 1, rows[-1][j - 1] + (mine != theirs)))
            if i > 1 and j > 1 and (mine, one[i - 2]) == (other[j - 2], theirs):
                row[-1] = min(row[-1], rows[-2][j - 2] + 0.9)
        rows.append(row)
    return rows[-1][-1]
