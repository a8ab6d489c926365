"""A run's record. It is a row of the runs table, and it travels in the target's commit as a note.

To store something new, add a field with a default to `RunRecord`. The runs table gains the column on the next append.
The structs inside the record keep their fields, because the first release fails on one that it does not know.
"""

from __future__ import annotations

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, fields
from datetime import datetime
from typing import Any, Literal

from spark_quality.errors import SparkQualityError
from spark_quality.lake import stored_form
from spark_quality.lake.stored_form import Int32
from spark_quality.results import Drift, Finding, RowCounts, RuleResult, RunResult

# Only a change that older releases would misread raises this. An added field or column does not.
FORMAT_VERSION = 1
GUESSED = "unknown"  # The files' fingerprint of a record whose attempt may not be the one that landed.
REPLAY = "replay/"  # A replay's run id is this and its number.

# SQL over the rows of the runs table.
LANDED = "(status = 'succeeded' AND kind IN ('write', 'replay'))"
UNDO = "(kind = 'undo')"  # Such a record stands for no run. See `undoing`.
REPLAY_NUMBER = f"IF(kind = 'replay', try_cast(substr(run_id, {len(REPLAY) + 1}) AS BIGINT), NULL)"

_NOTE_KEY = "spark_quality"
_ONLY_IN_NOTE = ("watermarks", "oldest_run")
_SHARED_WITH_RESULT = (
    *("gate", "run_id", "kind", "status", "started_at", "finished_at", "as_of"),
    *("rows", "drift", "error", "target_version", "source", "tags"),
)


@dataclass(frozen=True, kw_only=True)
class Metric:
    """One point of a monitor. `at` is ISO text, on the clock of the gate's time zone."""

    name: str
    metric: str
    series: str
    segment: str
    at: str
    verdict: str
    finding: str | None = None
    value: float | None = None
    expected: float | None = None
    low: float | None = None
    high: float | None = None
    parts: tuple[float | None, ...] = ()
    pieces: Int32

    def to_finding(self) -> Finding:
        at, message = datetime.fromisoformat(self.at), self.finding or ""
        return Finding(self.name, self.segment or None, at, self.value or 0.0, self.low, self.high, message)


@dataclass(frozen=True)
class StopReason:
    """Why a run stopped, with some of the offending records as JSON."""

    rule: str | None
    message: str
    records: tuple[str, ...] = ()


@dataclass(frozen=True)
class Watermark:
    """Up to this version of a side table, only these run ids can have rows of an attempt that has not landed."""

    table: str  # `quarantine` or `flagged`.
    version: int
    commit: str  # A digest of that version's commit, which tells the table from one that has taken its place.
    runs: tuple[str, ...] | None = None  # None stands for too many to list.


@dataclass(frozen=True, kw_only=True)
class RunRecord:
    """docs/tables.md describes the fields. Delta keeps statistics on the first six, so those are the searched ones."""

    gate: str
    run_id: str
    attempt_id: str
    kind: str
    status: Literal["succeeded", "stopped", "failed"]
    started_at: datetime
    finished_at: datetime
    as_of: datetime
    rows: RowCounts = field(default_factory=RowCounts)
    rules: tuple[RuleResult, ...] = ()
    drift: tuple[Drift, ...] = ()
    metrics: tuple[Metric, ...] = ()
    stop_reasons: tuple[StopReason, ...] = ()
    error: str | None = None
    record_schema: str | None = None
    target: str | None = None
    target_id: str | None = None
    replaces: str | None = None
    target_version: int | None = None
    revision: Int32 = 0
    rules_fingerprint: str | None = None
    variables_fingerprint: str | None = None
    files_fingerprint: str | None = None
    source: str | None = None
    certified_by: str | None = None
    tags: Mapping[str, str] = field(default_factory=dict)
    time_zone: str | None = None
    contents_fingerprint: str | None = None
    epoch: Int32 = 0
    back_to: int | None = None

    # Each run hands these on to the next in its note. The runs table has no column for them.
    watermarks: tuple[Watermark, ...] = ()
    oldest_run: str | None = None  # The first run id that left a marker of its own in the target.

    @classmethod
    def from_result(cls, result: RunResult, **more: Any) -> RunRecord:
        """`more` sets the fields that a result lacks. The attempt's id defaults to the run's."""
        own = {name: getattr(result, name) for name in _SHARED_WITH_RESULT}
        stops = tuple(StopReason(None, reason) for reason in result.stop_reasons)
        own |= {"attempt_id": result.run_id, "rules": tuple(result.rules.values()), "stop_reasons": stops}
        return cls(**{**own, **more})

    def to_result(self, *, already_committed: bool = False) -> RunResult:
        return RunResult(
            **{name: getattr(self, name) for name in _SHARED_WITH_RESULT},
            already_committed=already_committed,
            rules={rule.name: rule for rule in self.rules},
            findings=tuple(item.to_finding() for item in self.metrics if item.finding),
            stop_reasons=tuple(stop.message for stop in self.stop_reasons),
        )

    @classmethod
    def from_row(cls, row: Mapping[str, Any]) -> RunRecord:
        """Read a row of the runs table that was parsed from JSON, whichever release stored it."""
        counts = {count.name: row.get(f"rows_{count.name}") for count in fields(RowCounts)}
        record: RunRecord = stored_form.loaded(cls, {**row, "rows": counts})
        return record

    def to_row(self) -> dict[str, Any]:
        row = stored_form.dumped(self)
        return _with_count_columns(row, row["rows"])

    @classmethod
    def from_note(cls, note: str | None, gates: Collection[str]) -> RunRecord | None:
        """The record in a commit's `userMetadata`, if that commit is a run of one of the gates."""
        if note is None or not note.startswith(f'{{"{_NOTE_KEY}": {{'):
            return None
        row = json.loads(note)[_NOTE_KEY]
        if row["gate"] not in gates:
            return None
        refuse_newer_format(f"The record of run {row.get('run_id')}", str(row.get("format_version", 1)))
        return cls.from_row(row)

    def to_note(self) -> str:
        # Spark fills in ${...} in session settings, which is where a MERGE finds its note.
        return json.dumps({_NOTE_KEY: {**self.to_row(), "format_version": FORMAT_VERSION}}).replace("${", "$\\u007b")


def refuse_newer_format(subject: str, version: str) -> None:
    if not version.isdigit() or int(version) > FORMAT_VERSION:
        raise SparkQualityError(
            f"{subject} has format version {version}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade spark-quality."
        )


def _with_count_columns(by_field: Mapping[str, Any], counts: Mapping[str, Any]) -> dict[str, Any]:
    """The table has a column for each row count, in the place of the field `rows`."""
    flat: dict[str, Any] = {}
    for name, value in by_field.items():
        flat |= {f"rows_{count}": own for count, own in counts.items()} if name == "rows" else {name: value}
    return flat


COLUMNS: Mapping[str, str] = {
    name: dtype
    for name, dtype in _with_count_columns(stored_form.columns(RunRecord), stored_form.columns(RowCounts)).items()
    if name not in _ONLY_IN_NOTE
}
