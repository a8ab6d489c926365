"""Send micro-batches through a gate. A stream's identity is the query id in its checkpoint."""

from __future__ import annotations

import logging
from collections.abc import Iterable
from dataclasses import replace

from pyspark.sql import DataFrame, SparkSession

from spark_quality.config.models import GateSpec
from spark_quality.engine.plan import quarantine_all
from spark_quality.errors import ConfigError, JobStopped
from spark_quality.lake.journal import Journal, marker_name
from spark_quality.lake.record import RunRecord
from spark_quality.lake.table import Marker
from spark_quality.redaction import without_credentials
from spark_quality.results import RunResult
from spark_quality.runs import failures
from spark_quality.runs.evaluation import evaluated
from spark_quality.runs.writing import Attempt, Request
from spark_quality.spark import jvm
from spark_quality.spark.errors import is_analysis_error

log = logging.getLogger("spark_quality")

_OTHER_ROWS = (
    "Batch %s has landed with a row count of %d and now has %d, and was not written again. If the checkpoint was "
    "rolled back, or the gate is called twice for one batch, rows are missing from the target."
)


def refuse_overwrite(spec: GateSpec) -> None:
    if spec.target and spec.target.replaces:
        raise ConfigError(
            "With mode: overwrite, each micro-batch would replace the one before. Use append or merge; for a query "
            "in complete output mode, pass gate.foreach_batch to your own foreachBatch."
        )


class Handler:
    """Holds nothing of Spark's until its first batch, because Spark Connect pickles it."""

    def __init__(self, spec: GateSpec, checkpoint: str, request: Request, quarantine_batches: Iterable[int]) -> None:
        if spec.target is None:
            raise ConfigError(f"Gate {spec.name} has no target to stream into.")
        self.spec, self.checkpoint, self.request = spec, checkpoint, request
        self.quarantine_batches = frozenset(map(int, quarantine_batches))
        self._last: tuple[str, int, Journal | None] | None = None  # The batch before, if this process finished it.

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_last": None}

    def __call__(self, frame: DataFrame, batch_id: int) -> RunResult | None:
        last, self._last = self._last, None
        follows = last is not None and last[1] + 1 == batch_id
        with failures.alerting(self.spec):
            query = last[0] if last and follows else self._query_id(frame.sparkSession)
        journal = last[2] if last and follows else None
        attempt = _BatchAttempt(self.spec, frame, self.request, query, batch_id, journal)
        try:
            with attempt:
                result = attempt.carry_out(whole=batch_id in self.quarantine_batches, is_new=journal is not None)
        except JobStopped as stop:
            raise type(stop)(stop.result, attempt.stop_advice) from None
        # After a batch that had landed before, the next may have too: the checkpoint can be an older copy.
        is_ahead = not result.already_committed if result else journal is not None
        self._last = (query, batch_id, attempt.journal if is_ahead else None)
        return result

    def _query_id(self, spark: SparkSession) -> str:
        try:
            (row,) = spark.read.schema("id string").json(f"{self.checkpoint}/metadata").collect()
        except Exception as error:
            if not is_analysis_error(error):
                raise
            row = None
        running = jvm.running_query_id(spark)
        if row is None or running not in (None, row.id):
            where = without_credentials(self.checkpoint)
            raise ConfigError(f"{where} is not this query's checkpoint. Pass the query's checkpointLocation.")
        return str(row.id)


class _BatchAttempt(Attempt):
    def __init__(
        self, spec: GateSpec, frame: DataFrame, request: Request, query: str, batch_id: int, journal: Journal | None
    ) -> None:
        super().__init__(spec, frame, replace(request, run_id=f"{query}/{batch_id}"), journal)
        self.task = replace(self.task, streams=True)
        self._marker = Marker(marker_name("stream", spec.name, query), batch_id)
        self.stop_advice = (
            "The stream stands at this batch. Mend the gate and restart, or quarantine the whole batch by "
            f"restarting with quarantine_batches=[{batch_id}] (--quarantine-batch {batch_id})."
        )

    @property
    def marker(self) -> Marker:
        """One marker for the whole stream, so that the target's state does not grow with its batches."""
        return self._marker

    def fingerprint_of_files(self) -> str:
        return ""

    def landed_before(self, winner: RunRecord) -> RunResult:
        """The checkpoint fixes a batch's rows, so there is no input to compare."""
        return winner.to_result(already_committed=True)

    def carry_out(self, *, whole: bool, is_new: bool) -> RunResult | None:
        """A batch that follows one that this process wrote is new: nothing needs looking up or tidying."""
        if is_new:
            self.describe()
            is_new = (self.task.stored.id if self.task.stored else None) == self.journal.target_id
        self.tidies = not is_new
        if not is_new and (landed := self.look_up()):
            if (rows := self.task.frame.count()) != landed.rows.input:  # Stateful operators need the batch read, too.
                log.warning(_OTHER_ROWS, self.run_id, landed.rows.input, rows)
            return landed
        task = replace(self.task, can_stop=False) if whole else self.task
        plan = quarantine_all(task, "an operator quarantined the whole batch") if whole else None
        with evaluated(task, plan) as found:
            return self.conclude(found) if found.measured.rows.input else None
