"""Each metric as a few SQL aggregates, its parts. The parts of two batches add up to those of a time bucket."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import sqrt
from typing import Literal

from spark_quality.monitors.detectors import Kind

Parts = tuple[float | None, ...]  # The first is the number of rows or values, and the second is the figure.
Input = Literal["rows", "value", "number", "text", "condition", "time"]


def _added(old: Sequence[float], new: Sequence[float]) -> Parts:
    return tuple(one + other for one, other in zip(old, new, strict=True))


def _averaged(old: Sequence[float], new: Sequence[float]) -> Parts:
    share = new[0] / (old[0] + new[0])
    return old[0] + new[0], *(one + (other - one) * share for one, other in zip(old[1:], new[1:], strict=True))


def _pooled(old: Sequence[float], new: Sequence[float]) -> Parts:
    """Pool the variances of two populations. The parts of each are its row count, variance and mean."""
    rows, variance, mean = _averaged(old, new)
    return rows, (variance or 0) + (new[2] - old[2]) ** 2 * old[0] * new[0] / (old[0] + new[0]) ** 2, mean


def _extreme(choose: Callable[[float, float], float]) -> Callable[[Sequence[float], Sequence[float]], Parts]:
    return lambda old, new: (old[0] + new[0], choose(old[1], new[1]))


def _variance(parts: Sequence[float]) -> float | None:
    return parts[1] * parts[0] / (parts[0] - 1) if parts[0] > 1 else None


def _deviation(parts: Sequence[float]) -> float | None:
    return variance and sqrt(variance) if (variance := _variance(parts)) is not None else None


@dataclass(frozen=True)
class Metric:
    """How a metric is computed.

    `reads` is what the monitor's column or expression must be, and `each` turns that value into the aggregates' input.
    """

    reads: Input
    kind: Kind
    aggregates: tuple[str, ...]
    merge: Callable[[Sequence[float], Sequence[float]], Parts]
    each: str = "{}"
    finish: Callable[[Sequence[float]], float | None] = lambda parts: parts[1]
    is_a_rows_value: bool = False

    @property
    def shows_values(self) -> bool:
        """Whether the metric's figure, on few rows, gives a row's value away."""
        return (self.reads, self.kind) == ("number", "number")

    def merged(self, old: Parts | None, new: Parts) -> Parts:
        if old is None or not old[0]:
            return new
        if not new[0]:
            return old
        one, other = ([part for part in side if part is not None] for side in (old, new))
        return self.merge(one, other) if len(one) == len(other) == len(new) else (one[0] + other[0], None)

    def value(self, parts: Parts) -> float | None:
        if not parts[0]:
            return 0.0 if self.merge is _added and self.kind == "count" else None
        known = [part for part in parts if part is not None]
        return self.finish(known) if len(known) == len(parts) else None


_MEAN, _SUM = ("count({0})", "avg({0})"), ("count({0})", "sum({0})")
_MIN, _MAX = ("count({0})", "min({0})"), ("count({0})", "max({0})")
_SPREAD = ("count({0})", "var_pop({0})", "avg({0})")
_TRUE = "CAST(coalesce({}, false) AS INT)"
_ZERO_OR_NULL = "CAST(coalesce({} = 0, true) AS INT)"
_MISSING = "CAST(coalesce(trim({0}) = '' OR lower({0}) = 'null', true) AS INT)"
# Each bit of a hash splits the categories in two at random. Rows that move between two categories show in about half
# of these shares, which take no more room for many categories than for few, and hold no value of any row.
_HALVES = ("count({0})", *(f"avg(shiftright({{0}}, {bit}) & 1)" for bit in range(12)))

METRICS = {
    "row_count": Metric("rows", "count", _SUM, _added, "1"),
    "freshness": Metric("time", "number", _MAX, _extreme(max)),
    "null_rate": Metric("value", "rate", _MEAN, _averaged, "CAST({} IS NULL AS INT)"),
    "zero_rate": Metric("number", "rate", _MEAN, _averaged, "CAST({} <=> 0 AS INT)"),
    "null_count": Metric("value", "count", _SUM, _added, "CAST({} IS NULL AS INT)"),
    "zero_or_null_rate": Metric("number", "rate", _MEAN, _averaged, _ZERO_OR_NULL),
    "zero_or_null_count": Metric("number", "count", _SUM, _added, _ZERO_OR_NULL),
    "missing_rate": Metric("text", "rate", _MEAN, _averaged, _MISSING),
    "missing_count": Metric("text", "count", _SUM, _added, _MISSING),
    "mean": Metric("number", "number", _MEAN, _averaged),
    "sum": Metric("number", "number", _SUM, _added),
    "min": Metric("number", "number", _MIN, _extreme(min), is_a_rows_value=True),
    "max": Metric("number", "number", _MAX, _extreme(max), is_a_rows_value=True),
    "stddev": Metric("number", "number", _SPREAD, _pooled, finish=_deviation),
    "variance": Metric("number", "number", _SPREAD, _pooled, finish=_variance),
    "distinct_count": Metric(
        "value",
        "count",
        ("count({0})", "hll_sketch_estimate(hll_sketch_agg({0}))"),
        lambda old, new: (old[0] + new[0], None),
        "IF({0} IS NULL, NULL, xxhash64({0}))",
    ),
    "mean_length": Metric("text", "number", _MEAN, _averaged, "length({})"),
    "min_length": Metric("text", "number", _MIN, _extreme(min), "length({})"),
    "max_length": Metric("text", "number", _MAX, _extreme(max), "length({})"),
    "distribution": Metric("text", "shift", _HALVES, _averaged, "xxhash64({})"),
    "true_count": Metric("condition", "count", _SUM, _added, _TRUE),
    "false_count": Metric("condition", "count", _SUM, _added, "CAST({} <=> false AS INT)"),
    "true_rate": Metric("condition", "rate", _MEAN, _averaged, _TRUE),
    "failure_rate": Metric("condition", "rate", _MEAN, _averaged, "CAST({} AS INT)"),
}
