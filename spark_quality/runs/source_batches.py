"""Read each micro-batch of a gate's own source as a run would, and send it through the gate."""

from __future__ import annotations

import re
from collections.abc import Iterable

from pyspark.sql import DataFrame

from spark_quality import sources
from spark_quality.config.models import GateSpec
from spark_quality.errors import ConfigError, JobStopped, SparkQualityError
from spark_quality.lake.target import TargetTable
from spark_quality.results import RunResult
from spark_quality.runs import inputs
from spark_quality.runs.kinds import Request
from spark_quality.runs.streaming import Handler, refuse_overwrite
from spark_quality.sources import kafka, streams
from spark_quality.spark.errors import safe_message

# On Spark Connect the function runs in another process, and only the text of its error comes back.
_ENVELOPE = re.compile(r"<gate (stop|config|failure)>(.*?)</gate>", re.DOTALL)


def unwrapped(error: BaseException) -> tuple[str, str] | None:
    """If a batch ended the query: `stop`, `config` or `failure`, and a message that holds no row's values."""
    found = _ENVELOPE.search(str(error))
    return (found[1], found[2]) if found else None


class SourceBatches:
    """A function for `foreachBatch`. `results`, `error` and `closing` work only where it runs in this process."""

    def __init__(self, spec: GateSpec, checkpoint: str, quarantine_batches: Iterable[int]) -> None:
        assert spec.source is not None
        refuse_overwrite(spec)
        self.spec, self.source = spec, spec.source
        self.handler = Handler(spec, checkpoint, Request(source=str(spec.source)), quarantine_batches)
        self.results: dict[int, RunResult] = {}
        self.error: Exception | None = None
        self.closing = False
        self._has_target = False

    def __call__(self, frame: DataFrame, batch_id: int) -> None:
        if self.closing:
            raise InterruptedError("The stream is closing; this batch is left for its next start.")
        try:
            if result := self.handler(self._rows(frame, batch_id), batch_id):
                self.results[batch_id] = result
            return
        except JobStopped as stop:
            self.error, kind, message = stop, "stop", str(stop)
            self.results[batch_id] = stop.result
        except Exception as error:
            self.error, kind = error, "config" if isinstance(error, ConfigError) else "failure"
            message = str(error) if isinstance(error, SparkQualityError) else safe_message(error)
            message += f"\nThe stream stands at batch {batch_id}."
            if batch_id not in self.handler.quarantine_batches:
                message += f" If its data is at fault, restart with --quarantine-batch {batch_id}."
        raise SparkQualityError(f"<gate {kind}>{message}</gate>")

    def _rows(self, frame: DataFrame, batch_id: int) -> DataFrame:
        if self.source.kafka:
            return self._messages(frame, batch_id)
        return self._files(frame, batch_id) if self.source.file_format in streams.FILES else frame

    def _messages(self, frame: DataFrame, batch_id: int) -> DataFrame:
        spark, target = frame.sparkSession, self.spec.target
        assert target is not None
        try:
            rows = kafka.rows(frame, self.spec, inputs.known_columns(spark, self.spec))
        except SparkQualityError:
            if batch_id not in self.handler.quarantine_batches:
                raise
            return kafka.unparsed(frame)
        self._has_target = self._has_target or TargetTable(spark, target).exists()
        if not self._has_target and rows.where(f"{sources.CORRUPT} IS NULL AND NOT {kafka.TOMBSTONE}").isEmpty():
            self.handler.quarantine_batches |= {batch_id}  # With no record, it cannot give a new table its columns.
        return rows

    def _files(self, frame: DataFrame, batch_id: int) -> DataFrame:
        spark, whole = frame.sparkSession, batch_id in self.handler.quarantine_batches
        if not (paths := sorted(row.path for row in frame.collect())):
            self.handler.quarantine_batches |= {batch_id}  # No rows, and no columns to judge.
            return frame
        try:
            rows = inputs.read_source(spark, self.spec, paths)
            if whole:
                rows.write.format("noop").mode("overwrite").save()  # Some damage shows only in reading.
        except Exception:
            if not whole:
                raise
            return streams.raw_lines(spark, paths)
        return rows
