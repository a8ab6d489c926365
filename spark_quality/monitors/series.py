"""Add a run's measurements to a monitor's stored points, and judge those that are due."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta, timezone, tzinfo
from itertools import pairwise
from math import asin, isclose, isfinite, pi, sin, sqrt
from statistics import median

from spark_quality.monitors.buckets import EPOCH, Buckets
from spark_quality.monitors.detectors import Band, Point
from spark_quality.monitors.metrics import METRICS, Parts
from spark_quality.monitors.settings import Monitor
from spark_quality.rules import durations

MOST_POINTS = 3000  # The most points of one monitor in one run. The target's commit has to carry them.
MOST_OF_A_TABLE = 40_000  # The limit when the entire target is read: a week of hours for each of 200 segments.
_LONG_GAP = timedelta(45)
_RETRY_WITHIN = timedelta(7)
_MOST_JUDGED = 60  # One run judges at most this many points of a series. Older points only join the baseline.

Key = tuple[str, datetime]  # A segment, or "" where there are none, and a time on the gate's wall clock.


@dataclass(frozen=True)
class Reading:
    """A run's figure, or a bucket as far as it has come in `pieces` runs.

    Its `verdict` is `filling`, `learning`, `normal`, `anomalous` or `accepted`.
    """

    segment: str
    at: datetime
    parts: Parts
    pieces: int = 1
    verdict: str = "filling"
    value: float | None = None
    expected: float | None = None
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Past:
    """The stored readings of a series.

    `accepted` holds the anomalies that someone has accepted, and `levels` the new levels that acceptances have set.
    """

    readings: Sequence[Reading] = ()
    accepted: Sequence[Reading] = ()
    levels: Sequence[Reading] = ()
    known: Collection[Key] = ()  # The buckets that the gate has held or reported. Only rows of their own stop it again.
    follows_hold: bool = False  # A batch was held before it was measured, so any empty bucket may be that batch's.


@dataclass(frozen=True)
class Occasion:
    now: datetime
    zone: tzinfo = timezone.utc
    streams: bool = False
    replaces: bool = False  # The rows are all that their buckets hold, as in an overwrite or a whole table.
    overdue: bool = False  # Each bucket that the clock has passed should be there by now.
    most_points: int = MOST_POINTS


@dataclass(frozen=True)
class Outcome:
    readings: list[Reading]  # The readings to store.
    judged: list[Reading]  # The readings that got a new verdict.
    lacking: str
    closed: datetime | None = None  # The last complete bucket.
    excused: Sequence[Reading] = ()  # New anomalies in buckets of `Past.known`, which are reported and stop nothing.


def advance(monitor: Monitor, past: Past, measured: Mapping[Key, Parts], occasion: Occasion) -> Outcome:
    return _Advance(monitor, past, occasion).run(measured)


class _Advance:
    def __init__(self, monitor: Monitor, past: Past, occasion: Occasion) -> None:
        self.monitor, self.past, self.occasion = monitor, past, occasion
        self.metric, self.detector = METRICS[monitor.metric], monitor.detector()
        self.buckets = Buckets(monitor.bucket) if monitor.timestamp_column else None
        self.known = {(item.segment, item.at): item for item in past.readings}
        self.closed: datetime | None = None
        self.lacking = "no bucket is complete yet" if self.buckets else "the batch has no value to measure"

    def run(self, measured: Mapping[Key, Parts]) -> Outcome:
        due = self._with_buckets(self.buckets, measured) if self.buckets else self._per_run(measured)
        due = dict(sorted(due.items(), key=lambda item: item[0][1])[-self.occasion.most_points :])
        readings, judged, excused = [], [], []
        for segment in dict.fromkeys(segment for segment, _ in due):
            series = sorted((item for key, item in (self.known | due).items() if key[0] == segment), key=lambda i: i.at)
            fresh = [index for index, item in enumerate(series) if (segment, item.at) in due]
            for index in fresh:
                if series[index].verdict != "filling":
                    series[index] = self._judged(series[:index], series[index], index in fresh[-_MOST_JUDGED:])
                item, before = series[index], self.known.get((segment, series[index].at))
                is_news = not self.buckets or before is None or before.verdict != item.verdict
                if is_news or before is None or before.parts != item.parts:
                    readings.append(item)
                if (segment, item.at) in self.past.known:
                    was_news, is_news = is_news, self._is_about(item, measured)
                    excused += [item] if was_news and not is_news and item.verdict == "anomalous" else []
                if item.verdict in ("normal", "accepted") or (item.verdict == "anomalous" and is_news):
                    judged.append(item)
        return Outcome(readings, judged, self.lacking, self.closed, excused)

    def _is_about(self, item: Reading, measured: Mapping[Key, Parts]) -> bool:
        """Whether the batch brings the bucket more than a few late rows."""
        sizes = {at: parts[0] or 0 for (segment, at), parts in measured.items() if segment == item.segment}
        return sizes.get(item.at, 0) > max(*sizes.values(), item.parts[0] or 0, 0) / 10

    def _per_run(self, measured: Mapping[Key, Parts]) -> dict[Key, Reading]:
        """A reading for each segment of this run. A known segment that the batch lacks counts as having no rows."""
        segments = {"", *(segment for segment, _ in self.known)}
        empty = {(segment, self.occasion.now): (0.0,) for segment in segments if self._counts_nothing(segment)}
        return {key: Reading(*key, parts, verdict="learning") for key, parts in {**empty, **measured}.items()}

    def _counts_nothing(self, segment: str) -> bool:
        return self.metric.value((0.0,)) is not None and bool(segment) == bool(self.monitor.segment_by)

    def _with_buckets(self, buckets: Buckets, measured: Mapping[Key, Parts]) -> dict[Key, Reading]:
        due = {key: item for key, item in self.known.items() if item.verdict == "filling"}
        has_rows = False  # Whether the batch has rows other than a few late ones.
        for key, parts in self._without_stragglers(buckets, measured).items():
            old = None if self.occasion.replaces else self.known.get(key)
            old = old if old and old.parts[0] else None
            had, got = (old and old.parts[0]) or 0, parts[0] or 0
            has_rows = has_rows or got >= had / 10 or (old is not None and old.verdict == "filling")
            pieces = old.pieces + (min(had, got) >= max(had, got) / 10) if old else 1
            due[key] = Reading(*key, self.metric.merged(old.parts if old else None, parts), pieces)
        if (closed := self._last_closed(buckets, due, has_rows)) is None:
            return due
        everything = self.known | due
        for segment in filter(self._counts_nothing, {segment for segment, _ in everything}):
            own = [item for key, item in (due | self.known).items() if key[0] == segment]
            judged = [item.at for key, item in self.known.items() if key[0] == segment and item.verdict != "filling"]
            last = buckets.number(max(judged, default=min(item.at for item in own)))
            for number in range(max(last + 1, closed - MOST_POINTS), closed + 1):
                key = (segment, buckets.start(number))
                is_held = self.past.follows_hold or key in self.past.known
                if key not in everything and not is_held and self._exists(key[1]):
                    due[key] = Reading(*key, (0.0,), 0)
        self.closed = edge = buckets.start(closed)
        return {key: replace(item, verdict="learning") if item.at <= edge else item for key, item in due.items()}

    def _without_stragglers(self, buckets: Buckets, measured: Mapping[Key, Parts]) -> dict[Key, Parts]:
        """Leave out the buckets from before the series began.

        A few late rows do not fill their buckets, and a block of rows from long before, as on a default date, is not
        the beginning of the series.
        """
        sizes = {key: parts[0] or 0 for key, parts in measured.items()}
        largest, starts = defaultdict[str, float](float), defaultdict[str, set[datetime]](set)
        for (segment, _), size in sizes.items():
            largest[segment] = max(largest[segment], size)
        for segment, at in [*self.known, *(key for key, size in sizes.items() if size >= largest[key[0]] / 10)]:
            starts[segment].add(at)
        first = {}
        for segment, times in starts.items():
            latest = min([self.occasion.now, *(at for own, at in self.known if own == segment)])
            after_gaps = (
                at
                for before, at in pairwise(sorted(times))
                if at <= latest and at - before > _LONG_GAP and buckets.number(at) - buckets.number(before) > 12
            )
            first[segment] = max([min(times), *after_gaps])
        return {key: parts for key, parts in measured.items() if key[1] >= first[key[0]]}

    def _last_closed(self, buckets: Buckets, due: dict[Key, Reading], has_rows: bool) -> int | None:
        """The clock must have passed a bucket. Where buckets come in pieces, the data must have passed it too."""
        occasion = self.occasion
        by_clock = buckets.number(occasion.now - timedelta(seconds=durations.seconds(self.monitor.delay))) - 1
        if occasion.overdue:
            return by_clock
        readings = sorted((item for item in (self.known | due).values() if item.at <= occasion.now), key=lambda i: i.at)
        if not readings:
            return None
        newest = buckets.number(readings[-1].at)
        in_pieces = readings[-1].pieces > 1 or median(item.pieces for item in readings[-50:]) > 1
        if occasion.streams or in_pieces:
            delayed = buckets.number(readings[-1].at - timedelta(seconds=durations.seconds(self.monitor.delay)))
            return min(by_clock, delayed - 1)
        return min(by_clock, newest + (not has_rows))

    def _exists(self, moment: datetime) -> bool:
        """Whether this time occurs on the gate's wall clock, where summer time skips an hour."""
        zone = self.occasion.zone
        return moment.replace(tzinfo=zone).astimezone(timezone.utc).astimezone(zone).replace(tzinfo=None) == moment

    def _judged(self, before: Sequence[Reading], item: Reading, is_recent: bool) -> Reading:
        item = replace(item, value=self._value(item))
        if item.value is None or not is_recent:
            return item
        history = self._history(item, before)
        if self.metric.kind == "shift":
            history, item = self._shifts(before, history, item)
        assert item.value is not None
        band = self.detector.band(history, Point(item.at, item.value, item.parts[0] or 0))
        if not isinstance(band, Band):
            self.lacking = band
            return item
        verdict = "normal" if band.holds(item.value) else "accepted" if self._is_accepted(item) else "anomalous"
        low, high = (edge if isfinite(edge) else None for edge in (band.low, band.high))
        return replace(item, verdict=verdict, expected=band.expected, low=low, high=high)

    def _value(self, item: Reading) -> float | None:
        value = self.metric.value(item.parts)
        if value is not None and self.monitor.metric == "freshness":
            return ((self.buckets.end(item.at) if self.buckets else item.at) - EPOCH).total_seconds() - value
        return value if value is None or isfinite(value) else None

    def _history(self, judged: Reading, before: Sequence[Reading]) -> list[Point]:
        points = [
            Point(item.at, item.value, item.parts[0] or 0, item.verdict in ("anomalous", "accepted"))
            for item in before
            if item.value is not None
        ]
        for level in (level for level in self.past.levels if level.segment == judged.segment and level.at < judged.at):
            cut = bisect_left(points, level.at, key=lambda point: point.at)
            points[:cut] = [] if self.metric.kind == "shift" else self._moved(points[:cut], level)
        return points

    def _moved(self, points: Sequence[Point], level: Reading) -> list[Point]:
        """Move the history to an accepted level, keeping its rhythm and its noise.

        Scaling up from a level near zero would turn its noise into a band that holds anything, so that is shifted.
        """
        now, was, kind = level.value or 0.0, level.expected or 0.0, self.metric.kind
        is_clear_of_zero = was >= 100 if kind == "count" else all(point.value > was / 10 for point in points)

        def moved(value: float) -> float:
            if kind == "rate":
                return sin(min(max(asin(sqrt(value)) + asin(sqrt(now)) - asin(sqrt(was)), 0), pi / 2)) ** 2
            if was > 0 and now >= 0 and (is_clear_of_zero or now <= 2 * was):
                return value * now / was
            return max(value + now - was, 0) if kind == "count" else value + now - was

        return [replace(point, value=moved(point.value)) for point in points]

    def _shifts(self, before: Sequence[Reading], history: list[Point], item: Reading) -> tuple[list[Point], Reading]:
        """A distribution's value is its distance from the usual one: at least that share of the rows has moved."""
        shares = {reading.at: [part or 0.0 for part in reading.parts[1:]] for reading in (*before, item)}
        normal = [shares[point.at] for point in history if not point.anomalous][-60:]
        usual = [median(column) for column in zip(*normal, strict=True)] or shares[item.at]

        def distance(at: datetime) -> float:
            return max(abs(own - other) for own, other in zip(shares[at], usual, strict=True))

        return [replace(point, value=distance(point.at)) for point in history], replace(item, value=distance(item.at))

    def _is_accepted(self, item: Reading) -> bool:
        """Whether an acceptance covers the reading: it is for the same bucket, or for a stopped batch retried soon.

        Once the retried batch has landed, the acceptance is spent.
        """
        accepted = [other for other in self.past.accepted if _alike(other, item)]
        if self.buckets:
            return any(other.at == item.at for other in accepted)
        landed = [other.at for other in self.past.readings if _alike(other, item)]
        return any(item.at - other.at <= _RETRY_WITHIN and all(at < other.at for at in landed) for other in accepted)


def _alike(one: Reading, other: Reading) -> bool:
    pairs = zip(one.parts, other.parts, strict=False)
    return one.segment == other.segment and all(isclose(first or 0, second or 0) for first, second in pairs)
