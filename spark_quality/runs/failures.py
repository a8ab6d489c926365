"""How a run ends after an error."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from pyspark.sql import DataFrame

from spark_quality.config.models import GateSpec
from spark_quality.errors import ConfigError, RunConflict, SparkQualityError
from spark_quality.lake.tables import GateTables
from spark_quality.results import RunResult
from spark_quality.runs import events
from spark_quality.runs.attempt import Attempt
from spark_quality.runs.kinds import Kind, Request
from spark_quality.spark.errors import safe_message

log = logging.getLogger("spark_quality")


def retold(attempt: Attempt, error: Exception) -> Exception:
    """The error for the caller. A run that writes hides Spark's own, and says what to do next."""
    if isinstance(error, SparkQualityError) or not attempt.kind.commits:
        return error
    remedy = "Retry with the same run id" if attempt.is_named else "See whether it landed before you retry"
    return SparkQualityError(
        f"Run {attempt.run_id} of gate {attempt.spec.name} failed: {safe_message(error)}. {remedy}."
    )


def result_of(attempt: Attempt, error: Exception) -> RunResult:
    said = str(error) if isinstance(error, SparkQualityError) else safe_message(error)
    return attempt.result(status="failed", error=said)


def store_record(attempt: Attempt, frame: DataFrame, error: Exception) -> None:
    """Store the failed run's record, unless the call was refused before it did anything."""
    if "failed" not in attempt.kind.records or isinstance(error, ConfigError | RunConflict):
        return
    try:
        tables = GateTables(frame.sparkSession, attempt.spec)
        tables.store(attempt.record(result_of(attempt, error), tables))
    except Exception as second:
        log.warning("The record of the failed run was not stored: %s", safe_message(second))


@contextmanager
def announced(spec: GateSpec, kind: str = "write") -> Iterator[None]:
    """For work outside the pipeline: listeners hear of an error in the block as a failed run, and it passes on."""
    attempt = Attempt.begin(spec, Kind(name=kind), Request())
    try:
        yield
    except Exception as error:
        events.emit(events.Finished(spec, result_of(attempt, error)))
        raise
