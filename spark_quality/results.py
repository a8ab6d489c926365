"""What a run reports: frozen numbers that need no Spark."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


@dataclass(frozen=True)
class RowCounts:
    """`input = written + quarantined + dropped + deleted + superseded + held`.

    `flagged` rows are among the written. `held` is the whole batch in a stopped run, and in a replay the records
    that could not be judged.
    """

    input: int = 0
    written: int = 0
    quarantined: int = 0
    dropped: int = 0
    flagged: int = 0
    deleted: int = 0
    superseded: int = 0
    held: int = 0


@dataclass(frozen=True)
class RuleResult:
    """A row rule counts rows. A batch rule counts the batch as one, or with `group_by` its groups."""

    name: str
    check: str
    action: str
    status: Literal["passed", "failed", "skipped"]
    evaluated: int = 0
    failed: int = 0
    message: str = ""
    reason: str | None = None


@dataclass(frozen=True)
class Drift:
    """One difference between the batch and the target, and what the gate did about it."""

    kind: Literal["added", "missing", "type_changed", "renamed"]
    column: str
    old_type: str | None
    new_type: str | None
    action: Literal["added", "ignored", "warned", "converted", "widened", "renamed", "stopped"]
    old_column: str | None = None


@dataclass(frozen=True)
class Finding:
    """An anomaly. `at` is the run's time or the bucket's start, on the clock of the gate's time zone."""

    monitor: str
    segment: str | None
    at: datetime
    value: float
    low: float | None
    high: float | None
    message: str


@dataclass(frozen=True, kw_only=True, repr=False)
class RunResult:
    """The outcome of one run. `violations` is set by a dry run or an audit: the rows that broke a rule."""

    gate: str
    run_id: str
    kind: str = "write"
    status: Literal["succeeded", "stopped", "failed"]
    dry_run: bool = False
    already_committed: bool = False
    rows: RowCounts = RowCounts()
    rules: Mapping[str, RuleResult] = field(default_factory=dict)
    drift: tuple[Drift, ...] = ()
    findings: tuple[Finding, ...] = ()
    stop_reasons: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()  # What the status does not say, such as why a replay left some records alone.
    error: str | None = None
    target_version: int | None = None
    as_of: datetime
    started_at: datetime
    finished_at: datetime
    source: str | None = None
    tags: Mapping[str, str] = field(default_factory=dict)
    violations: DataFrame | None = field(default=None, compare=False)

    def to_dict(self) -> dict[str, Any]:
        """Everything but `violations`, as plain values that `json.dumps` takes."""
        return {item.name: _plain(getattr(self, item.name)) for item in fields(self) if item.name != "violations"}

    def __repr__(self) -> str:
        from spark_quality.report.terminal import as_text

        return as_text(self)

    def _repr_html_(self) -> str:
        from spark_quality.report.notebook import as_html

        return as_html(self)


def _plain(value: Any) -> Any:
    if isinstance(value, RowCounts | RuleResult | Drift | Finding):
        return _plain(asdict(value))
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    return value.isoformat() if isinstance(value, datetime) else value
