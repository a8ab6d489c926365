"""Judge one point of a series by the points before it."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from math import asin, exp, expm1, inf, log, log1p, pi, sin, sqrt
from statistics import fmean, stdev
from typing import Literal

from spark_quality.monitors import forecast
from spark_quality.monitors.forecast import SEASONS

Kind = Literal["count", "rate", "shift", "number"]

FEWEST = 7
_MOST = 1500
_CREEP = 21  # This many points are needed to tell a slow creep from noise.


@dataclass(frozen=True)
class Point:
    at: datetime
    value: float
    rows: float = 0  # How many rows a rate is a share of.
    anomalous: bool = False


@dataclass(frozen=True)
class Band:
    expected: float
    low: float
    high: float

    def holds(self, value: float) -> bool:
        return self.low <= value <= self.high


@dataclass(frozen=True)
class Detector:
    kind: Kind = "number"
    method: str = "adaptive"
    sensitivity: float | None = None
    direction: str = "both"
    training_period: timedelta | None = None
    seasonality: str = "auto"
    min_change: str | None = None

    @property
    def period(self) -> timedelta:
        weekly = self.seasonality in ("day_of_week", "hour_of_week")
        if self.method == "zscore":
            return (self.training_period or timedelta(14)) * (7 if weekly else 1)
        return self.training_period or timedelta(91)

    def band(self, history: Sequence[Point], point: Point) -> Band | str:
        """The expected range, or else what is lacking. `history` runs oldest first, and ends before the point."""
        found = self._zscore(history, point) if self.method == "zscore" else self._adaptive(history, point)
        if isinstance(found, str):
            return found
        floor = self._floor(found.expected)
        low, high = min(found.low, found.expected - floor), max(found.high, found.expected + floor)
        low = -inf if self.direction == "spike" or self.kind == "shift" else low
        high = inf if self.direction == "drop" else high
        top = 1.0 if self.kind in ("rate", "shift") else inf
        return Band(found.expected, low if self.kind == "number" else max(low, 0.0), min(high, top))

    def _floor(self, expected: float) -> float:
        if self.min_change is not None:
            amount = float(self.min_change.removesuffix("%"))
            return abs(expected) * amount / 100 if self.min_change.endswith("%") else amount
        if self.method == "zscore":
            return 0.0
        if self.kind == "rate":
            return max(0.25 * min(expected, 1 - expected), 0.001)
        return 0.03 if self.kind == "shift" else 0.05 * abs(expected)

    def _zscore(self, history: Sequence[Point], point: Point) -> Band | str:
        """Elementary's score: the judged point and earlier anomalies are part of the baseline."""
        slot = SEASONS.get(self.seasonality, SEASONS["none"])
        since = point.at - self.period
        values = [item.value for item in history if item.at > since and slot(item.at) == slot(point.at)]
        sigmas, count = self.sensitivity or 3.0, len(values) + 1
        if (count - 1) / sqrt(count) <= sigmas:  # The highest score that so many points allow.
            needed = next(size for size in range(2, 10**6) if size / sqrt(size + 1) > sigmas)
            return f"it needs {needed} earlier points in the training period, and has {len(values)}"
        mean, spread = fmean([*values, point.value]), stdev([*values, point.value])
        return Band(mean, mean - sigmas * spread, mean + sigmas * spread) if spread else Band(*[point.value] * 3)

    def _adaptive(self, history: Sequence[Point], point: Point) -> Band | str:
        usual = self._baseline(history)
        if len(usual) < FEWEST:
            return f"it needs {FEWEST} earlier points, and has {len(usual)}"
        times = [item.at for item in usual]
        # Runs that are only minutes apart follow their own level more closely than any rhythm.
        seeks_rhythm = self.seasonality == "auto" and forecast.spacing(times) >= timedelta(minutes=15)
        if seeks_rhythm and (span := point.at - times[0]) < timedelta(6.9) < self.period:
            return f"it needs 7 days of history, and has {span.days}"
        into, back = self._scale(usual)
        steps = 1 + sum(item.at > times[-1] for item in history)
        found = forecast.best(times, list(map(into, usual)), point.at, self.seasonality, steps)
        if found is None:
            return f"it needs two cycles of {self.seasonality}"
        sigmas = self.sensitivity or 3.5
        reach = found.reach(sigmas)
        low, high = found.expected - reach, found.expected + reach
        if self.kind == "rate" and len(usual) >= _CREEP:
            # The level follows a slow creep, so a rate must also stay near where the training period began.
            start = found.start + found.offset
            if abs(found.expected - start) > reach / 2:
                return self._sampled(Band(back(start), back(start - reach), back(start + reach)), point)
        return self._sampled(Band(back(found.expected), back(low), back(high)), point)

    def _baseline(self, history: Sequence[Point]) -> list[Point]:
        """The points to learn from, counted back from the last normal one so that no incident outlasts the baseline.

        An hour or weekday that is mostly unusual, with normal points in between, is a rhythm and not an incident.
        """
        normal = [item for item in history if not item.anomalous]
        if not normal:
            return []
        past, recurring = [item for item in history if item.at <= normal[-1].at], set()
        for name in ("hour_of_day", "day_of_week", "hour_of_week") if len(past) > len(normal) else ():
            slot = SEASONS[name]
            usual, unusual = Counter(slot(item.at) for item in normal), defaultdict[Hashable, list[Point]](list)
            for item in (item for item in past if item.anomalous):
                unusual[slot(item.at)].append(item)
            for key, items in unusual.items():
                if len(items) > usual[key] and any(items[0].at < item.at < items[-1].at for item in normal):
                    recurring.update(items)
        kept = [item for item in past if not item.anomalous or item in recurring]
        recent = [item for item in kept if item.at >= normal[-1].at - self.period]
        # A weekly or monthly series has few points in the default period.
        return (recent if self.training_period or len(recent) >= _CREEP else kept[-_CREEP:])[-_MOST:]

    def _scale(self, usual: Sequence[Point]) -> tuple[Callable[[Point], float], Callable[[float], float]]:
        """A scale on which noise is the same at each level, and the way back from it."""
        if self.kind == "rate":
            return lambda item: asin(sqrt(item.value)), lambda angle: sin(min(max(angle, 0), pi / 2)) ** 2
        if self.kind == "count":
            return lambda item: log1p(item.value), lambda value: expm1(min(value, 700))
        if self.kind == "number" and min(item.value for item in usual) > 0:
            return lambda item: log(item.value), lambda value: exp(min(value, 700))
        return lambda item: item.value, lambda value: value

    def _sampled(self, band: Band, point: Point) -> Band:
        """Widen a band to what chance alone does to so few rows."""
        half, rows = (self.sensitivity or 3.5) / 2, max(point.rows, 1)

        def around(count: float) -> tuple[float, float]:
            return max(sqrt(max(count, 0)) - half, 0) ** 2, (sqrt(max(count, 0)) + half) ** 2 + 1

        if self.kind == "count":
            low, high = around(band.expected)
        elif self.kind == "rate":
            low, high = (count / rows for count in around(min(band.expected, 1 - band.expected) * rows))
            low, high = (low, high) if band.expected <= 0.5 else (1 - high, 1 - low)
        elif self.kind == "shift":
            low, high = 0, 1.3 * half / sqrt(rows)
        else:
            return band
        return Band(band.expected, min(band.low, low), max(band.high, high))
