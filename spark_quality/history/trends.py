"""Whether a rule is getting worse.

Batches differ by more than chance among their rows explains, so a test on row counts alone would alarm on any large
table. The tests here take the run as their unit and use only ranks.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import combinations
from math import comb, sqrt
from statistics import NormalDist, median

from spark_quality.history.summary import SINGLE, Count, Worsening

_FEWEST_RUNS, _RECENT = 8, 3
_CHANCE = 0.005
_FACTOR = 1.25


def worsening(counts: Sequence[Count]) -> Worsening | None:
    """Judge the counts of consecutive periods, oldest first. Only periods that are single runs take part."""
    judged = [count for count in counts[-SINGLE:] if count.evaluated]
    if len(judged) < _FEWEST_RUNS:
        return None
    rates, half = [count.failure_rate for count in judged], len(judged) // 2
    before, now = sum(judged[:half], Count()), sum(judged[-_RECENT:], Count())
    lasts = min(rates[-_RECENT:]) > _FACTOR * median(rates[:half])
    if lasts and _beyond_sampling(before, now) and min(_chance_of_climb(rates), _chance_of_step(rates)) < _CHANCE:
        return Worsening(before, now)
    return None


def _chance_of_climb(rates: Sequence[float]) -> float:
    """The one-sided Mann-Kendall test, corrected for ties and continuity."""

    def spread(size: int) -> float:
        return size * (size - 1) * (2 * size + 5) / 18

    score = sum((later > earlier) - (later < earlier) for earlier, later in combinations(rates, 2))
    variance = spread(len(rates)) - sum(map(spread, Counter(rates).values()))
    return NormalDist().cdf((1 - score) / sqrt(variance)) if score > 0 else 1.0


def _chance_of_step(rates: Sequence[float]) -> float:
    """The exact chance that runs in random order end with three that all rank this high."""
    lowest = min(rates[-_RECENT:])
    return comb(sum(rate >= lowest for rate in rates), _RECENT) / comb(len(rates), _RECENT)


def _beyond_sampling(before: Count, now: Count) -> bool:
    """Whether the rise is three standard errors, which a few rows in small batches are not."""
    pooled = (before + now).failure_rate
    error = sqrt(pooled * (1 - pooled) * (1 / before.evaluated + 1 / now.evaluated))
    return now.failure_rate - before.failure_rate > 3 * error
