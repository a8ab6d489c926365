"""Run Spark work in several threads."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, TypeVar

from spark_quality.spark.capabilities import is_connect

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

T = TypeVar("T")


def side_by_side(spark: SparkSession, tasks: Sequence[Callable[[], T]]) -> list[T]:
    """Run Spark work in threads that keep the caller's job group, so that cancelling the caller cancels them."""
    if len(tasks) < 2:
        return [task() for task in tasks]
    from pyspark import util

    inherit: Any = util.inheritable_thread_target
    takes_session = is_connect(spark) or not spark.version.startswith("3.")
    # Each call copies the caller's properties. Threads that share a copy run jobs under each other's query, and Spark
    # keeps for ever a job whose query has ended.
    wrapped = [inherit(spark)(task) if takes_session else inherit(task) for task in tasks]
    with ThreadPoolExecutor(len(tasks)) as pool:
        return [future.result() for future in [pool.submit(task) for task in wrapped]]
