"""Run Spark work in several threads."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

from spark_quality.spark.capabilities import is_connect

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

T = TypeVar("T")


def side_by_side(spark: SparkSession, tasks: Sequence[Callable[[], T]]) -> list[T]:
    """Run the tasks at once, and return their results in order."""
    if len(tasks) < 2:
        return [task() for task in tasks]
    wrapped = [_inheriting(spark, task) for task in tasks]
    with ThreadPoolExecutor(len(tasks)) as pool:
        return [future.result() for future in [pool.submit(task) for task in wrapped]]


@contextmanager
def in_background(spark: SparkSession, task: Callable[[], object]) -> Iterator[None]:
    """Run a task beside the block, for the sake of what it leaves in a cache. Its result or error is dropped."""
    with ThreadPoolExecutor(1) as pool:
        pool.submit(_inheriting(spark, task))
        yield


def _inheriting(spark: SparkSession, task: Callable[[], T]) -> Callable[[], T]:
    """The task keeps the caller's job group in its own thread, so that cancelling the caller cancels it."""
    from pyspark import util

    inherit: Any = util.inheritable_thread_target
    takes_session = is_connect(spark) or not spark.version.startswith("3.")
    # Each call copies the caller's properties. Threads that share a copy run jobs under each other's query, and Spark
    # keeps for ever a job whose query has ended.
    wrapped: Callable[[], T] = inherit(spark)(task) if takes_session else inherit(task)
    return wrapped
