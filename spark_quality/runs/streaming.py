"""Send micro-batches through a gate. A stream's identity is the query id in its checkpoint."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from pyspark.sql import DataFrame, SparkSession

from spark_quality.config.models import GateSpec
from spark_quality.errors import ConfigError
from spark_quality.lake.ledger import Ledger
from spark_quality.lake.table import Marker
from spark_quality.lake.tables import GateTables
from spark_quality.redaction import without_credentials
from spark_quality.results import RunResult
from spark_quality.runs import checkpoints, failures, kinds, pipeline
from spark_quality.runs.kinds import Request
from spark_quality.spark import jvm
from spark_quality.spark.errors import is_analysis_error

# By gate, target and query: the start of the query, and the batch and frame that this process last handed over.
_landed_in_this_start: dict[tuple[str, str, str], tuple[tuple[str | None, int], DataFrame]] = {}


def _refuse_second_frame(spec: GateSpec, frame: DataFrame, batch_id: int) -> None:
    if not frame.isEmpty():
        raise ConfigError(
            f"Gate {spec.name} was called twice in batch {batch_id}, and a batch lands once, so the second frame was "
            "not written. Use one call on the union of the frames, or two gates with different names. The first frame "
            "has landed. If the second has other rows, only a second gate or gate.write can now store them."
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
        self._last: tuple[str, int, Ledger | None] | None = None  # The batch before, if this process finished it.

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_last": None}

    def __call__(self, frame: DataFrame, batch_id: int) -> RunResult | None:
        last, self._last = self._last, None
        follows = last is not None and last[1] + 1 == batch_id
        known, spark = last[2] if last and follows else None, frame.sparkSession
        with failures.announced(spark, self.spec, request=self.request):
            query = last[0] if last and follows else self._query_id(spark)
            caller, call = (self.spec.name, str(self.spec.target), query), (jvm.running_query_start(spark), batch_id)
            earlier = _landed_in_this_start.get(caller) if call[0] else None
            if earlier and earlier[0] == call and not frame.sameSemantics(earlier[1]):
                _refuse_second_frame(self.spec, frame, batch_id)
                return None
            if known is None:
                checkpoints.refuse_older_copy(GateTables(spark, self.spec), self.checkpoint, query, batch_id)
        request = replace(
            self.request,
            run_id=f"{query}/{batch_id}",
            # One marker serves the whole stream, so that the target's state does not grow with its batches.
            marker=Marker.named("stream", self.spec.names[0], query, version=batch_id),
            ledger=known,
            stop_advice="The stream stands at this batch. Mend the gate and restart, or quarantine the whole batch by "
            f"restarting with quarantine_batches=[{batch_id}] (--quarantine-batch {batch_id}).",
        )
        kind = kinds.QUARANTINED_MICRO_BATCH if batch_id in self.quarantine_batches else kinds.MICRO_BATCH
        with pipeline.run(self.spec, frame, kind, request) as outcome:
            # After a batch that had landed before, the next may have too.
            is_ahead = known is not None if outcome.was_empty else not outcome.result.already_committed
            self._last = (query, batch_id, outcome.attempt.ledger if is_ahead else None)
            if call[0] and not outcome.was_empty:
                _landed_in_this_start[caller] = (call, frame)
            return None if outcome.was_empty else outcome.result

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
