"""The front door. Methods import their work when called, so that loading a gate needs no Spark."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any, Literal

from spark_quality.config import loading
from spark_quality.config.models import GateSpec

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession
    from pyspark.sql.streaming.readwriter import DataStreamWriter
    from typing_extensions import Never

    from spark_quality import keys
    from spark_quality.quarantine.removal import Removed
    from spark_quality.results import RunResult
    from spark_quality.rules.base import Rule
    from spark_quality.runs.calls import Parts

    References = Mapping[str, DataFrame] | None


class _Unset:
    """The default of each key, since None has a meaning of its own, as in `flagged=None`."""

    def __repr__(self) -> str:
        return "..."


_UNSET: Any = _Unset()


class Gate:
    """Rules in front of one Delta table. The keywords are the keys of a gate file.

    The calls that judge rows take `references`, which adds to or overrides the gate's own, and `as_of`, the one
    clock reading of the run. A stream reads the clock for each batch.
    """

    def __init__(
        self,
        *,
        name: str = _UNSET,
        formerly: str | Sequence[str] = _UNSET,
        target: keys.Target | Mapping[str, Any] | None = _UNSET,
        rules: Sequence[Rule | Mapping[str, Any]] | None = _UNSET,
        source: keys.Source | Mapping[str, Any] | None = _UNSET,
        references: Mapping[str, keys.Source | Mapping[str, Any]] = _UNSET,
        schema: keys.Schema | Mapping[str, Any] = _UNSET,
        extends: keys.Path | Sequence[keys.Path] | None = _UNSET,
        contract: keys.Path | Mapping[str, Any] | None = _UNSET,
        quarantine: keys.Table | Mapping[str, Any] | None = _UNSET,
        flagged: keys.Table | Mapping[str, Any] | None = _UNSET,
        runs: keys.Table | Mapping[str, Any] | None = _UNSET,
        monitors: str | Sequence[str | Mapping[str, Any]] | None = _UNSET,
        timezone: str = _UNSET,
        alerts: Sequence[Mapping[str, Any]] = _UNSET,
        stop_above: str | int | None = _UNSET,
        stop_min_rows: int = _UNSET,
        allow_empty: bool = _UNSET,
        sensitive: str | Sequence[str] = _UNSET,
        require_certified: bool = _UNSET,
        snapshot: Literal["auto", "local", "table"] = _UNSET,
        **misspelt: Never,
    ) -> None:
        """A key that is left out comes from `extends`, or has its default. An unknown key is a `ConfigError`."""
        given = {key: value for key, value in locals().items() if key not in ("self", "misspelt")}
        self._spec = loading.from_dict({key: value for key, value in given.items() if value is not _UNSET} | misspelt)

    @classmethod
    def from_yaml(cls, path: str | os.PathLike[str], variables: Mapping[str, Any] | None = None) -> Gate:
        """Load a gate file. Relative paths start at its folder."""
        return cls._of(loading.from_file(path, variables))

    @classmethod
    def from_dict(cls, settings: Mapping[str, Any], variables: Mapping[str, Any] | None = None) -> Gate:
        """Build a gate from what a gate file would hold."""
        return cls._of(loading.from_dict(settings, variables))

    @classmethod
    def _of(cls, spec: GateSpec) -> Gate:
        gate = cls.__new__(cls)
        gate._spec = spec
        return gate

    @property
    def name(self) -> str:
        return self._spec.name

    def __repr__(self) -> str:
        return f"<Gate {self.name}: {len(self._spec.rules)} rules, target {self._spec.target}>"

    def check(
        self, df: DataFrame, *, per_rule: bool = False, references: References = None, as_of: datetime | None = None
    ) -> DataFrame:
        """Add `_dq_outcome` and `_dq_violations`, lazily. `per_rule` also adds a boolean `_dq_<rule>` per row rule."""
        from spark_quality.runs import calls, kinds

        return calls.check(self._spec, df, kinds.Request(references=references, as_of=as_of), per_rule=per_rule)

    def write(
        self,
        df: DataFrame,
        *,
        run_id: str | None = None,
        rerun: bool = False,
        references: References = None,
        as_of: datetime | None = None,
        source: str | None = None,
        tags: Mapping[str, str] | None = None,
    ) -> RunResult:
        """Judge the batch and route its rows. Raises `JobStopped` on a stop. A `run_id` lands once."""
        from spark_quality.runs import calls, kinds

        request = kinds.Request(
            run_id=run_id, rerun=rerun, references=references, as_of=as_of, source=source, tags=tags
        )
        return calls.write(self._spec, df, request)

    def dry_run(self, df: DataFrame, *, references: References = None, as_of: datetime | None = None) -> RunResult:
        """The verdict that `write` would give, with nothing stored. `.violations` has the rows that broke a rule."""
        from spark_quality.runs import calls, kinds

        return calls.dry_run(self._spec, df, kinds.Request(references=references, as_of=as_of))

    def split(
        self, df: DataFrame, *, references: References = None, as_of: datetime | None = None
    ) -> AbstractContextManager[Parts]:
        """For a `with` block that writes elsewhere: `.valid`, `.invalid` and `.result`. A stop raises."""
        from spark_quality.runs import calls, kinds

        return calls.split(self._spec, df, kinds.Request(references=references, as_of=as_of))

    def audit(self, spark: SparkSession, *, references: References = None, as_of: datetime | None = None) -> RunResult:
        """Judge the target as it stands, and store only a run record. A stop shows in `status` and does not raise."""
        from spark_quality.runs import calls, kinds

        return calls.audit(self._spec, spark, kinds.Request(references=references, as_of=as_of))

    def write_stream(
        self,
        stream: DataFrame,
        *,
        checkpoint: str | os.PathLike[str],
        quarantine_batches: Iterable[int] = (),
        references: References = None,
        source: str | None = None,
        tags: Mapping[str, str] | None = None,
    ) -> DataStreamWriter:
        """A writer that sends each micro-batch through the gate; give it a trigger and start it.

        A stop fails the query before the batch is written. The batches in `quarantine_batches` are quarantined whole.
        """
        from spark_quality.runs import streaming

        streaming.refuse_overwrite(self._spec)
        handler = self.foreach_batch(
            checkpoint=checkpoint,
            quarantine_batches=quarantine_batches,
            references=references,
            source=source,
            tags=tags,
        )
        return stream.writeStream.foreachBatch(handler).option("checkpointLocation", os.fspath(checkpoint))

    def foreach_batch(
        self,
        *,
        checkpoint: str | os.PathLike[str],
        quarantine_batches: Iterable[int] = (),
        references: References = None,
        source: str | None = None,
        tags: Mapping[str, str] | None = None,
    ) -> Callable[[DataFrame, int], Any]:
        """A function for your own `foreachBatch`. It returns the `RunResult`, or None for an empty batch.

        `checkpoint` must be the query's own, since the id in it tells a restart from a new stream.
        """
        from spark_quality.runs import kinds, streaming

        request = kinds.Request(references=references, source=source, tags=tags)
        return streaming.Handler(self._spec, os.fspath(checkpoint), request, quarantine_batches)

    def replay(
        self,
        spark: SparkSession,
        *,
        where: str | None = None,
        fix: Callable[[DataFrame], DataFrame] | None = None,
        edits: str | os.PathLike[str] | None = None,
        afresh: bool = False,
        dry_run: bool = False,
        by: str | None = None,
        references: References = None,
        as_of: datetime | None = None,
    ) -> RunResult:
        """Send pending records through today's rules. Those that pass reach the target, once; the rest stay pending.

        Records start from their last correction, or with `afresh` as they arrived. `where` is SQL on those columns,
        and on the `_dq_*` of `quarantined`. `edits` is a file from `export`. `fix` must keep `_dq_record_id`.
        """
        from spark_quality.quarantine.replay import Replay

        return Replay(spark, self._spec, where, fix, edits, by, references, as_of, afresh).run(dry_run=dry_run)

    def export(self, spark: SparkSession, path: str | os.PathLike[str], *, where: str | None = None) -> int:
        """Write pending records to a local CSV file, for a spreadsheet and then `replay`. Returns their number."""
        from spark_quality.quarantine import export

        return export.write(spark, self._spec, path, where)

    def discard(self, spark: SparkSession, *, where: str, note: str, by: str | None = None) -> int:
        """Mark pending records as discarded, and return their number. They stay stored until purged."""
        from spark_quality.quarantine import retention

        return retention.discard(spark, self._spec, where, note, by)

    def purge(
        self, spark: SparkSession, *, older_than: timedelta, pending: bool = False, runs: bool = False
    ) -> Removed:
        """Delete old resolved records, flagged records and stop samples; pending records only with `pending=True`.

        `runs=True` also deletes the old records of runs, apart from those that something still depends on.
        """
        from spark_quality.quarantine import retention

        return retention.purge(spark, self._spec, older_than, pending=pending, runs=runs)

    def erase(self, spark: SparkSession, *, where: str) -> Removed:
        """Delete matching records from quarantine, flagged and stored samples. `.vacuum` says what is left to run."""
        from spark_quality.quarantine import erasure

        return erasure.erase(spark, self._spec, where)

    def certify(
        self, df: DataFrame, *, by: str, references: References = None, as_of: datetime | None = None
    ) -> RunResult:
        """Do a dry run and store a sign-off of the rules and schema policy. A stop raises, and signs nothing."""
        from spark_quality.runs import calls, kinds

        return calls.certify(self._spec, df, kinds.Request(references=references, as_of=as_of, by=by))

    def backfill_monitors(
        self,
        spark: SparkSession,
        *,
        timestamp_column: str | None = None,
        bucket: str = "1 day",
        as_of: datetime | None = None,
    ) -> RunResult:
        """Learn a baseline from the target's rows. For monitors of whole runs, each bucket stands for a run."""
        from spark_quality.monitors import commands

        return commands.backfill(spark, self._spec, timestamp_column, bucket, as_of)

    def check_monitors(self, spark: SparkSession, *, as_of: datetime | None = None) -> RunResult:
        """Judge the target's last complete bucket and the time since the last run. An anomaly shows in `status`."""
        from spark_quality.monitors import commands

        return commands.check(spark, self._spec, as_of)

    def accept_anomalies(
        self, spark: SparkSession, *, monitor: str | None = None, segment: str | None = None, once: bool = False
    ) -> list[str]:
        """Take the latest anomalies as the new level, or with `once` only let them pass. Returns the monitors."""
        from spark_quality.monitors import commands

        return commands.accept(spark, self._spec, monitor, segment, once=once)

    def runs(self, spark: SparkSession) -> DataFrame:
        """A row for each attempt of this gate that ended."""
        from spark_quality.lake import views

        return views.runs(spark, self._spec)

    def report(self, spark: SparkSession, result: RunResult | None = None) -> str:
        """The gate's history as one HTML page that makes no requests, headed by `result` or else by the newest run."""
        from spark_quality.history import gathering
        from spark_quality.report import page

        return page.render([gathering.for_report(spark, self._spec, result)])

    def rule_results(self, spark: SparkSession) -> DataFrame:
        """A row for each run and rule."""
        from spark_quality.lake import views

        return views.rule_results(spark, self._spec)

    def quarantined(self, spark: SparkSession) -> DataFrame:
        """The quarantined records as they arrived, in their own columns and types, plus `_dq_*` columns."""
        from spark_quality.lake import views

        return views.records(spark, self._spec, "quarantine")

    def flagged(self, spark: SparkSession) -> DataFrame:
        """The flagged records as they arrived, in their own columns and types, plus `_dq_*` columns."""
        from spark_quality.lake import views

        return views.records(spark, self._spec, "flagged")
