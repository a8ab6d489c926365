"""Run a gate's own source as a streaming query, and follow it to its end."""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Generator, Iterable
from typing import Any

from pyspark.sql import SparkSession

from spark_quality import sql
from spark_quality.config.models import GateSpec
from spark_quality.errors import ConfigError, SparkQualityError
from spark_quality.lake import views
from spark_quality.lake.record import RunRecord
from spark_quality.lake.side_tables import AS_JSON
from spark_quality.results import RunResult
from spark_quality.runs.source_batches import SourceBatches, unwrapped
from spark_quality.sources import streams
from spark_quality.spark.capabilities import is_connect
from spark_quality.spark.errors import safe_message

_POLL_SECONDS = 0.2
_OTHER_SOURCE = "the checkpoint belongs to another source: use a new --checkpoint"
_REMEDIES = {
    "UnknownTopicOrPartitionException": "the topic does not exist",
    "kafka.common.errors.TimeoutException": "Kafka did not answer in time: check servers and the kafka.* options",
    "Option 'basePath' must be a directory": "a stream of files needs a folder or a glob, not one file",
    "DELTA_SOURCE_TABLE_IGNORE_CHANGES": "its rows were updated: set the option readChangeFeed or skipChangeCommits",
    "DELTA_SOURCE_IGNORE_DELETE": "its rows were deleted: set the option readChangeFeed or ignoreDeletes",
    "Wrong basePath": _OTHER_SOURCE,
    "DELTA_INVALID_SOURCE_VERSION": _OTHER_SOURCE,
    "DIFFERENT_DELTA_TABLE_READ_BY_STREAMING_SOURCE": _OTHER_SOURCE,
}


class StreamStopped(SparkQualityError):
    """A rule or the schema stopped a batch, and the stream stands before it."""


def run(
    spark: SparkSession,
    spec: GateSpec,
    checkpoint: str,
    *,
    quarantine_batches: Iterable[int],
    every: str | None,
    is_interrupted: Callable[[], bool],
) -> Generator[RunResult, None, None]:
    """The result of each batch that has rows, a stopped one included. Without `every`, it ends when none is left.

    Once `is_interrupted`, the batch in hand is finished and the query stops.
    """
    batches = SourceBatches(spec, checkpoint, quarantine_batches)
    writer = streams.opened(spark, batches.source).writeStream.foreachBatch(batches)
    writer = writer.trigger(processingTime=every) if every else writer.trigger(availableNow=True)
    query = writer.option("checkpointLocation", checkpoint).start()
    seen, ending = -1, False
    try:
        while not ending:
            time.sleep(_POLL_SECONDS)
            batches.closing = is_interrupted()
            ending = not query.isActive or (batches.closing and not query.status["isTriggerActive"])
            done = [batch for batch in _finished(query) if batch > seen]
            if done and batches.closing:
                ending = True
                query.stop()
            for seen in done:
                yield from _results(spark, batches, f"{query.id}/{seen}", seen)
        if (failure := query.exception()) is None or (batches.closing and "InterruptedError" in str(failure)):
            return
    finally:
        query.stop()
    kind, message = unwrapped(failure) or ("failure", f"The stream from {batches.source} failed: {_cause(failure)}")
    if kind == "stop":
        yield from _results(spark, batches, f"{query.id}/", None)
    error = {"stop": StreamStopped, "config": ConfigError}.get(kind, SparkQualityError)
    raise error(message) from batches.error or failure


def _finished(query: Any) -> list[int]:
    """An idle query also reports, under the number of the batch to come, but without a time for writing."""
    return sorted({report["batchId"] for report in query.recentProgress if "addBatch" in report["durationMs"]})


def _results(spark: SparkSession, batches: SourceBatches, run_id: str, batch: int | None) -> list[RunResult]:
    """The result of a batch, if it had rows; or with None, that of the batch that stopped the query."""
    if not is_connect(spark):
        found = batches.results.pop(max(batches.results, default=-1) if batch is None else batch, None)
        return [found] if found else []
    wanted = f"startswith(run_id, {sql.text(run_id)}) AND status = 'stopped'"
    if batch is not None:
        wanted = f"run_id = {sql.text(run_id)} AND status = 'succeeded'"
    latest = views.runs(spark, batches.spec).where(wanted).orderBy("started_at", ascending=False).limit(1)
    return [RunRecord.from_row(json.loads(row[0])).to_result() for row in latest.selectExpr(AS_JSON).collect()]


def _cause(failure: Exception) -> str:
    said = f"{failure}\n{getattr(failure, '_stackTrace', None) or ''}"
    known = (remedy for sign, remedy in _REMEDIES.items() if sign in said)
    return next(known, None) or safe_message(Exception(said.replace("[STREAM_FAILED]", "")))
