"""Find the few numbers that lie beyond a wide gap. A long tail has no such gap, so it is left alone."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from spark_quality.profiling.facts import Group, few

_GAP = 5  # A gap is wide if it is more than this many times the spread of the other numbers.


class _Span(NamedTuple):
    low: float
    high: float
    rows: int
    distinct: int


def beyond(groups: Sequence[Group], sign: int) -> tuple[int, float] | None:
    """Count the rows far above (`sign` 1) or below (-1) the rest, and pick a round bound that leaves the rest room."""
    spans = sorted(
        _Span(min(sign * low, sign * high), max(sign * low, sign * high), group.rows, group.distinct)
        for group in groups
        if (low := group.low) is not None and (high := group.high) is not None
    )
    total = sum(span.rows for span in spans)
    below, distinct, edge, floor = 0, 0, -math.inf, None
    for span in spans:
        if floor is not None and few(total - below, total):
            spread = edge - floor if distinct >= 5 else max(edge - floor, abs(edge))
            if spread > 0 and span.low - edge > _GAP * spread:
                step = math.floor(math.log10(spread))
                bound = sign * round(edge + 2 * spread, -step)
                return total - below, int(bound) if step >= 0 else bound
        below, distinct, edge = below + span.rows, distinct + span.distinct, max(edge, span.high)
        if floor is None and not few(below, total):  # Outliers on the other side do not widen the spread.
            floor = span.low
    return None
