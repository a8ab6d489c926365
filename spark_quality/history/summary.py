"""A gate's past as frozen data that needs no Spark. Its size does not grow with the number of runs."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from datetime import datetime
from typing import Any

from spark_quality.results import Drift, RowCounts, RunResult

SINGLE = 40  # This many of the newest runs are a period each.
POOLS = 20  # Older runs share at most this many periods.


@dataclass(frozen=True)
class Run:
    """A row of the runs table, of any kind. One of kind `certify` is a sign-off."""

    run_id: str
    kind: str
    status: str
    as_of: datetime
    rows: RowCounts
    rules_fingerprint: str | None = None
    source: str | None = None
    certified_by: str | None = None


@dataclass(frozen=True)
class Period:
    """One write, or several that follow each other by `as_of`."""

    start: datetime
    end: datetime
    runs: int
    stopped: int
    rows: RowCounts


@dataclass(frozen=True)
class Count:
    evaluated: int = 0
    failed: int = 0

    @property
    def failure_rate(self) -> float:
        return self.failed / self.evaluated if self.evaluated else 0.0

    def __add__(self, other: Count) -> Count:
        return Count(self.evaluated + other.evaluated, self.failed + other.failed)


@dataclass(frozen=True)
class Worsening:
    before: Count
    now: Count


@dataclass(frozen=True)
class Trend:
    """One rule's counts over time. `counts` has an entry for each period, and `by_source` has the worst `sources`."""

    counts: tuple[Count, ...]
    by_source: Mapping[str, Count] = field(default_factory=dict)
    sources: int = 0
    worsening: Worsening | None = None

    @property
    def total(self) -> Count:
        return sum(self.counts, Count())


@dataclass(frozen=True)
class RuleChange:
    """The first write after the fingerprint changed. With nothing added or removed, a setting changed."""

    at: datetime
    run_id: str
    rules_fingerprint: str
    added: tuple[str, ...]
    removed: tuple[str, ...]


@dataclass(frozen=True)
class SchemaChange:
    drift: Drift
    first: datetime
    last: datetime
    runs: int


@dataclass(frozen=True)
class Backlog:
    """The pending records of the quarantine. Age counts from when a record was stored."""

    pending: int = 0
    oldest: datetime | None = None
    by_age: Mapping[str, int] = field(default_factory=dict)
    by_rule: Mapping[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Sample:
    """A record as masked text. `guilty` has the fields that the rule read, and `others` the rest."""

    guilty: Mapping[str, str | None]
    others: Mapping[str, str | None]


@dataclass(frozen=True)
class Observed:
    """A point of a monitor's series, and the range that was expected for it."""

    at: datetime
    value: float
    low: float | None
    high: float | None
    verdict: str


@dataclass(frozen=True)
class Series:
    figure: Callable[[float], str]
    segment: str
    points: tuple[Observed, ...]


@dataclass(frozen=True)
class History:
    """A gate's past runs, trends and backlog.

    `periods` run oldest first, and the other lists newest first. `samples` are of the run in `latest`, by rule.
    """

    gate: str
    target: str | None
    gathered_at: datetime
    latest: RunResult | None = None
    runs: tuple[Run, ...] = ()
    periods: tuple[Period, ...] = ()
    rules: Mapping[str, Trend] = field(default_factory=dict)
    rule_changes: tuple[RuleChange, ...] = ()
    schema_changes: tuple[SchemaChange, ...] = ()
    backlog: Backlog = field(default_factory=Backlog)
    monitors: Mapping[str, tuple[Series, ...]] = field(default_factory=dict)
    samples: Mapping[str, tuple[Sample, ...]] = field(default_factory=dict)

    @property
    def writes(self) -> int:
        return sum(period.runs for period in self.periods)

    @property
    def total(self) -> RowCounts:
        names = (count.name for count in fields(RowCounts))
        return RowCounts(*(sum(getattr(period.rows, name) for period in self.periods) for name in names))

    @property
    def worsening(self) -> dict[str, Worsening]:
        return {name: trend.worsening for name, trend in self.rules.items() if trend.worsening}

    def to_dict(self) -> dict[str, Any]:
        """Plain values that `json.dumps` takes, with no record's values among them."""

        def plain(items: list[tuple[str, Any]]) -> dict[str, Any]:
            kept = (item for item in items if item[0] not in ("latest", "samples", "monitors"))
            return {key: value.isoformat() if isinstance(value, datetime) else value for key, value in kept}

        return asdict(replace(self, latest=None, monitors={}), dict_factory=plain)
