"""What a series should do next, and how far such forecasts have missed before.

The model is exponential smoothing of a level and of an offset for each hour or weekday. The rhythm and the speed of
learning are those that would have forecast the history best.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise, product
from math import expm1, inf, sqrt
from statistics import median, median_low

SEASONS: dict[str, Callable[[datetime], Hashable]] = {
    "none": lambda at: 0,
    "day_of_week": lambda at: at.weekday(),
    "hour_of_day": lambda at: at.hour,
    "hour_of_week": lambda at: (at.weekday(), at.hour),
}
_DAILY = [(), ("day_of_week",)]
_DENSE = [*_DAILY, ("hour_of_day",), ("hour_of_day", "day_of_week"), ("hour_of_week",)]
_LEVEL_SPEEDS, _OFFSET_SPEEDS = (0.1, 0.3, 0.6), (0.15, 0.4)
_WORTH_IT = 0.95  # A less simple model must cut the error to this share.
_FEWEST_MISSES = 6
_SHORT = 14  # Among fewer misses a weekend looks like an outlier, so none is discounted.
_OWN_NOISE = 6  # The number of misses at which a slot's own noise counts as much as that of all.
_STALEST = 7
_CLIP = 2.5
_HALF_LIFE = 7  # The half-life of a miss's weight is this many points, or this many days if that is longer.


@dataclass(frozen=True)
class Forecast:
    expected: float
    error: float
    freedom: float
    offset: float  # The part of `expected` that is rhythm.
    start: float  # The level in the oldest third of the history.

    def reach(self, sigmas: float) -> float:
        """Student's t for the same chance, by Wallace's approximation: a short history earns a wide band."""
        freedom = self.freedom
        normal = sigmas * (8 * freedom + 3) / (8 * freedom + 1)
        return self.error * sqrt(freedom * expm1(min(normal**2 / freedom, 50)))


@dataclass(frozen=True)
class _Fit:
    levels: list[float]  # The level after each point.
    flat: dict[int, float]  # Each point that could be forecast, without its rhythm.
    offset: float
    slots: Sequence[tuple[Hashable, ...]]

    def misses(self, steps: int = 1) -> dict[int, float]:
        return {at: value - self.levels[max(at - steps, 0)] for at, value in self.flat.items()}


def spacing(times: Sequence[datetime]) -> timedelta:
    return median_low(later - earlier for earlier, later in pairwise(times))


def best(times: Sequence[datetime], values: Sequence[float], at: datetime, season: str, steps: int) -> Forecast | None:
    """The forecast for `at`, which lies `steps` points ahead, or None if the given season has too few points."""
    candidates = _DENSE if spacing(times) < timedelta(hours=20) else _DAILY
    # Recent misses say more about the next one.
    half_life = max(_HALF_LIFE, sum(moment > times[-1] - timedelta(_HALF_LIFE) for moment in times))
    weights = [0.5 ** (age / half_life) for age in reversed(range(len(times)))]
    chosen, least = None, inf
    for rhythms in candidates if season == "auto" else [() if season == "none" else (season,)]:
        slots = [tuple((name, SEASONS[name](moment)) for name in rhythms) for moment in (*times, at)]
        for speeds in product(_LEVEL_SPEEDS, _OFFSET_SPEEDS if rhythms else (0.0,)):
            if (fit := _fitted(values, slots, *speeds)) is None:
                break
            if (error := sqrt(_mean(_squares(fit.misses()), weights))) < _WORTH_IT * least:
                chosen, least = fit, error
    if chosen is None:
        return None
    squares = _squares(misses := chosen.misses(min(steps, _STALEST)))
    own = {index: square for index, square in squares.items() if chosen.slots[index] == chosen.slots[-1]}
    variance, say = max(_mean(squares, weights), least**2), sum(weights[index] for index in own)
    variance = max(variance, (say * _mean(own, weights) + _OWN_NOISE * variance) / (say + _OWN_NOISE))
    freedom = sum(weights[index] for index in misses) ** 2 / sum(weights[index] ** 2 for index in misses)
    lag = median(misses.values()) if len(misses) >= _SHORT else 0.0  # A level lags behind steady growth.
    start = median(list(chosen.flat.values())[: max(len(misses) // 3, 1)])
    return Forecast(chosen.levels[-1] + lag + chosen.offset, sqrt(variance), 0.9 * freedom, chosen.offset, start)


def _fitted(
    values: Sequence[float], slots: Sequence[tuple[Hashable, ...]], level_speed: float, offset_speed: float
) -> _Fit | None:
    """Fit the model at the given speeds. The first points are simply averaged, until a speed takes over.

    `slots` has one more entry than `values`, for the judged point.
    """
    level, levels, flat = values[0], [], {}
    offsets: dict[Hashable, float] = {}
    seen: Counter[Hashable] = Counter()
    for index, (value, keys) in enumerate(zip(values, slots, strict=False)):
        miss = value - level - sum(offsets.get(key, 0.0) for key in keys)
        if new := [key for key in keys if key not in offsets]:
            offsets |= dict.fromkeys(new, 0.0) | {new[-1]: miss}
        elif index:
            flat[index] = level + miss
            step = max(level_speed, 1 / (len(flat) + 1 + len(offsets))) * miss
            level += step
            for key in keys:
                offsets[key] += max(offset_speed, 1 / (seen[key] + 1)) * (miss - step) / len(keys)
        for key in keys:
            seen[key] += 1
        levels.append(level)
    if len(flat) < _FEWEST_MISSES or not all(key in offsets for key in slots[-1]):
        return None
    return _Fit(levels, flat, sum(offsets[key] for key in slots[-1]), slots)


def _mean(values: dict[int, float], weights: Sequence[float]) -> float:
    return sum(value * weights[at] for at, value in values.items()) / (sum(weights[at] for at in values) or 1)


def _squares(misses: dict[int, float]) -> dict[int, float]:
    """The squared misses, capped so that an outlier that was never judged counts as no more than a large miss."""
    limit = _CLIP * 1.4826 * median(map(abs, misses.values())) if len(misses) >= _SHORT else 0.0
    return {at: min(abs(miss), limit or inf) ** 2 for at, miss in misses.items()}
