"""Compute the evaluated rows once and keep them, so that what was checked is what is written."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from pyspark.sql import DataFrame, SparkSession

from spark_quality.config.models import GateSpec
from spark_quality.errors import ConfigError
from spark_quality.lake.staging import staged
from spark_quality.schema.working_columns import ROW
from spark_quality.spark import jvm, pinned
from spark_quality.spark.capabilities import is_connect, session_setting


def is_local(spark: SparkSession, spec: GateSpec) -> bool:
    if spec.snapshot == "table":
        return False
    if is_connect(spark) and not _takes_checkpoints(spark):
        if spec.snapshot == "local":
            raise ConfigError("This Spark refuses localCheckpoint. Set snapshot to auto or table.")
        return False
    return spec.snapshot == "local" or session_setting(spark, "spark.dynamicAllocation.enabled") != "true"


def is_pinned(spec: GateSpec, batch: DataFrame, evaluated: DataFrame) -> bool:
    """Whether the evaluated rows can be computed a second time, so that only the bad ones need keeping."""
    # The first read skips a computed value that no rule reads, so an error in it would only show after a commit.
    computes = any(column.expr for column in spec.schema_policy.columns.values())
    if spec.snapshot != "auto" or computes:
        return False
    return pinned.is_pinned(batch, evaluated.drop(ROW), repr((spec.rules, spec.target)))


def fenced(evaluated: DataFrame) -> DataFrame:
    """Spark pushes no filter below a column that it takes for random. Each filter would compute the rules again."""
    return evaluated.selectExpr("*", "spark_partition_id() AS _dq_fence").where("_dq_fence >= 0").drop("_dq_fence")


def _takes_checkpoints(spark: SparkSession) -> bool:
    try:
        spark.range(0, 1, 1, 1).localCheckpoint()
    except Exception:
        return False
    return True


def taken(frame: DataFrame, spec: GateSpec, *, local: bool) -> AbstractContextManager[DataFrame]:
    return _checkpointed(frame) if local else staged(frame, spec.target)


@contextmanager
def _checkpointed(frame: DataFrame) -> Iterator[DataFrame]:
    """A checkpoint fails where a cache would compute again."""
    snapshot = frame.localCheckpoint()
    try:
        yield snapshot
    finally:
        jvm.free_checkpoint(snapshot)
