"""Compute the evaluated rows once and keep them, so that what was checked is what is written."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

from pyspark.sql import DataFrame, SparkSession

from spark_quality.config.models import GateSpec
from spark_quality.engine.plan import Plan
from spark_quality.engine.task import Task
from spark_quality.errors import ConfigError
from spark_quality.lake.staging import staged
from spark_quality.schema.working_columns import ROW
from spark_quality.spark import capabilities, jvm, pinned, plans


@dataclass(frozen=True)
class Snapshot:
    """The evaluated rows, in a checkpoint or a staging table, or still lazy where a run keeps none."""

    rows: DataFrame  # The rows that are kept. Of a pinned input, these are only the rows that have a bit set.
    lazy: DataFrame  # All rows, computed from the input each time that they are read.
    is_checkpoint: bool = False
    is_pinned: bool = False

    @cached_property
    def all_rows(self) -> DataFrame:
        """The rows to measure. A small checkpoint comes as one partition, so that counting it needs no shuffle."""
        if self.is_pinned:
            return self.lazy
        return self.rows.coalesce(1) if self.is_checkpoint and plans.is_small(self.rows) else self.rows

    def outliving(self, shape: Callable[[DataFrame], DataFrame]) -> DataFrame:
        """Some of the rows, to outlive the snapshot: in a checkpoint of their own, or else lazily from the input."""
        return shape(self.rows).localCheckpoint() if self.is_checkpoint else shape(self.lazy)


@contextmanager
def taken(task: Task, plan: Plan, keeps: str) -> Iterator[Snapshot]:
    """The snapshot lasts as long as the block. `keeps` is the field of `Kind`."""
    spec, lazy = task.spec, plan.narrow()
    if keeps == "no_rows" or plan.fit.stops:
        yield Snapshot(lazy, lazy)
    elif _is_local(lazy.sparkSession, spec):
        # A lost checkpoint fails, whereas a lost cache would be computed again.
        pins = keeps == "fewest_rows" and is_pinned(spec, task.frame, lazy)
        rows = (plan.marked(fenced(lazy)) if pins else lazy).localCheckpoint()
        try:
            yield Snapshot(rows, lazy, is_checkpoint=True, is_pinned=pins)
        finally:
            jvm.free_checkpoint(rows)
    else:
        with staged(lazy, spec.target) as rows:
            yield Snapshot(rows, lazy)


def _is_local(spark: SparkSession, spec: GateSpec) -> bool:
    if spec.snapshot == "table":
        return False
    if not capabilities.takes_checkpoints(spark):
        if spec.snapshot == "local":
            raise ConfigError("This Spark refuses localCheckpoint. Set snapshot to auto or table.")
        return False
    return spec.snapshot == "local" or capabilities.session_setting(spark, "spark.dynamicAllocation.enabled") != "true"


def is_pinned(spec: GateSpec, batch: DataFrame, evaluated: DataFrame) -> bool:
    """Whether the evaluated rows can be computed a second time, so that only the bad ones need keeping."""
    # The first read skips a computed value that no rule reads, so an error in it would only show after a commit.
    computes = any(column.expr for column in spec.schema_policy.columns.values())
    if spec.snapshot != "auto" or computes:
        return False
    return pinned.is_pinned(batch, evaluated.drop(ROW), repr((spec.rules, spec.target)))


def fenced(evaluated: DataFrame) -> DataFrame:
    """Add a column that Spark takes for random, so that no filter is pushed below it to compute the rules again."""
    return evaluated.selectExpr("*", "spark_partition_id() AS _dq_fence").where("_dq_fence >= 0").drop("_dq_fence")
