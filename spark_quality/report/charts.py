"""The geometry of the report's charts, in a box of 100 by 100 that the page stretches."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from spark_quality.report.wording import counted, share

if TYPE_CHECKING:
    from spark_quality.history.summary import Count, Period, Series

_FEWEST_SLOTS = 12  # A young gate's bars stand at the left, and are not drawn as wide as the page.
_THINNEST = 1.2


@dataclass(frozen=True)
class Bar:
    x: float
    width: float
    pieces: list[tuple[str, float, float]]  # Each piece has its class, its top and its height.
    title: str


@dataclass(frozen=True)
class Chart:
    bars: list[Bar]
    top: str
    first: str
    last: str
    filled: float


def rows(periods: Sequence[Period]) -> Chart:
    """A chart of where the rows went. A period of several runs shows their mean."""
    places = ("written", "quarantined", "dropped", "held", "deleted", "superseded")
    stacks = [{place: getattr(period.rows, place) / period.runs for place in places} for period in periods]
    notes = [
        ", ".join(f"{getattr(period.rows, place):,} {place}" for place in stack if stack[place]) or "no rows"
        for period, stack in zip(periods, stacks, strict=True)
    ]
    top = max(sum(stack.values()) for stack in stacks)
    return _chart(periods, stacks, notes, top, counted(round(top), "row"))


def failures(periods: Sequence[Period], counts: Sequence[Count]) -> Chart:
    worst = max(counts, key=lambda count: count.failure_rate)
    notes = [
        f"{count.failed:,} of {count.evaluated:,} ({share(count.failed, count.evaluated)})"
        if count.evaluated
        else "not evaluated"
        for count in counts
    ]
    stacks = [{"failures": count.failure_rate} for count in counts]
    return _chart(periods, stacks, notes, worst.failure_rate, share(worst.failed, worst.evaluated))


@dataclass(frozen=True)
class Banded:
    """A chart of a series: a polyline of its values, a polygon of its band, and dots with a verdict and a title."""

    line: str
    band: str
    dots: list[tuple[float, float, str, str]]
    top: str
    bottom: str


def banded(series: Series) -> Banded:
    """Chart a series with its expected band. A side of the band that is open or far off ends at the chart's edge."""
    points, values = series.points, [point.value for point in series.points]
    judged = [(at, point) for at, point in enumerate(points) if point.low is not None or point.high is not None]
    edges = [edge for _, point in judged[-10:] for edge in (point.low, point.high) if edge is not None]
    bottom, top = min(values + edges), max(values + edges)

    def x(at: int) -> float:
        return round(100 * (at + 0.5) / len(points), 2)

    def y(value: float) -> float:
        return round(min(max(96 - 92 * (value - bottom) / (top - bottom or 1), 0), 100), 2)

    upper = [f"{x(at)},{0 if point.high is None else y(point.high)}" for at, point in judged]
    lower = [f"{x(at)},{100 if point.low is None else y(point.low)}" for at, point in reversed(judged)]
    dots = [
        (x(at), y(point.value), point.verdict, f"{point.at:%Y-%m-%d %H:%M}: {series.figure(point.value)}")
        for at, point in enumerate(points)
    ]
    line = " ".join(f"{dot[0]},{dot[1]}" for dot in dots)
    return Banded(line, " ".join(upper + lower), dots, series.figure(top), series.figure(bottom))


def sparkline(counts: Sequence[Count]) -> str:
    """The points of a polyline of failure rates, scaled from zero to the worst rate."""
    rates = [count.failure_rate for count in counts if count.evaluated]
    if len(rates) < 2:
        return ""
    top = max(rates) or 1
    return " ".join(f"{100 * at / (len(rates) - 1):.1f},{92 - 84 * rate / top:.1f}" for at, rate in enumerate(rates))


def _chart(
    periods: Sequence[Period], stacks: Sequence[dict[str, float]], notes: Sequence[str], top: float, label: str
) -> Chart:
    slot, bars = 100 / max(len(periods), _FEWEST_SLOTS), []
    for at, (period, stack, note) in enumerate(zip(periods, stacks, notes, strict=True)):
        pieces, floor = [], 100.0
        for name, value in stack.items():
            if value:
                height = max(96 * value / top, _THINNEST)
                floor -= height
                pieces.append((name, round(floor, 2), round(height, 2)))
        span = f"{period.start:%Y-%m-%d %H:%M}"
        span += f" to {period.end:%Y-%m-%d %H:%M}, {period.runs:,} runs" if period.runs > 1 else ""
        bars.append(Bar(round(slot * (at + 0.14), 2), round(slot * 0.72, 2), pieces, f"{span}: {note}"))
    first, last = f"{periods[0].start:%Y-%m-%d}", f"{periods[-1].end:%Y-%m-%d}"
    return Chart(bars, label, first, last if last != first else "", round(slot * len(periods), 2))
