"""How a run ends after an error."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from pyspark.sql import SparkSession

from spark_quality.config.models import GateSpec
from spark_quality.errors import SparkQualityError
from spark_quality.lake.tables import GateTables
from spark_quality.results import RunResult
from spark_quality.runs import events
from spark_quality.runs.attempt import Attempt
from spark_quality.runs.kinds import Kind, Request
from spark_quality.spark import parser_settings
from spark_quality.spark.capabilities import has_session_marker
from spark_quality.spark.errors import safe_message, spark_has_ended

log = logging.getLogger("spark_quality")


def retold(attempt: Attempt, error: Exception) -> Exception:
    """The error for the caller. A run that writes hides Spark's own, and says what to do next."""
    if isinstance(error, SparkQualityError) or not attempt.kind.commits:
        is_raw = spark_has_ended(error) and not isinstance(error, SparkQualityError)
        return SparkQualityError(f"{safe_message(error)}.") if is_raw else error
    remedy = "Retry with the same run id" if attempt.is_named else "See whether it landed before you retry"
    return SparkQualityError(
        f"Run {attempt.run_id} of gate {attempt.spec.name} failed: {safe_message(error)}. {remedy}."
    )


def result_of(attempt: Attempt, error: Exception) -> RunResult:
    said = str(error) if isinstance(error, SparkQualityError) else safe_message(error)
    return attempt.result(status="failed", error=said)


def ended(attempt: Attempt, spark: SparkSession | None, error: Exception) -> None:
    """Tell the listeners of a failed run, and store its record, so that the history has each run that they heard of."""
    result = result_of(attempt, error)
    if attempt.kind.emits:
        events.emit(events.Finished(attempt.spec, result))
    if "failed" not in attempt.kind.records or spark is None or attempt.spec.target is None:
        return
    try:
        parser_settings.refuse_unfit(spark, [])  # Such a session would create the runs table with other types.
        if not has_session_marker(spark):
            tables = GateTables(spark, attempt.spec)
            tables.store(attempt.record(result, tables))
    except Exception as second:
        log.warning("The record of the failed run was not stored: %s", safe_message(second))


@contextmanager
def announced(
    spark: SparkSession, spec: GateSpec, kind: str = "write", request: Request | None = None
) -> Iterator[None]:
    """For work outside the pipeline: an error in the block ends as a failed run, and passes on."""
    attempt = Attempt.begin(spec, Kind(name=kind, records=("failed",), emits=True), request or Request())
    try:
        yield
    except Exception as error:
        ended(attempt, spark, error)
        raise
