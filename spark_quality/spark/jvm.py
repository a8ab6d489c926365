"""Small things that only the JVM offers, each with what Spark Connect does in its place."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from spark_quality.spark.capabilities import asked_once, is_connect
from spark_quality.spark.errors import unless_spark_has_ended

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

NOTE_SETTING = "spark.databricks.delta.commitInfo.userMetadata"
ZONE_SETTING = "spark.sql.session.timeZone"


def run_with_settings(spark: Any, statement: str, settings: Mapping[str, str]) -> None:
    """Run SQL in a private copy of the session, so that no other thread sees the settings."""
    connect = is_connect(spark)
    private = spark.cloneSession() if connect else spark._jsparkSession.cloneSession()
    try:
        for key, value in settings.items():
            (private.conf if connect else private.conf()).set(key, value)
        private.sql(statement).collect()
    finally:
        if connect:
            private.client.release_session()
            private.client.close()


@asked_once
def takes_private_settings(spark: SparkSession) -> None:
    run_with_settings(spark, "SELECT 1", {NOTE_SETTING: ""})


def free_checkpoint(checkpointed: DataFrame) -> None:
    """Spark Connect frees a checkpoint by itself, when Python collects the frame."""
    if not is_connect(checkpointed):
        with unless_spark_has_ended():
            checkpointed._jdf.queryExecution().analyzed().rdd().unpersist(False)


def running_query_id(spark: SparkSession) -> str | None:
    """The id of the streaming query whose batch this thread is working on. Spark Connect does not tell."""
    return None if is_connect(spark) else spark.sparkContext.getLocalProperty("sql.streaming.queryId")


def running_query_start(spark: SparkSession) -> str | None:
    """What tells one start of a streaming query from the next, or None outside a query.

    Spark Connect gives each start a Python process of its own, and tells it where the server is.
    """
    if is_connect(spark):
        return f"process {os.getpid()}" if "SPARK_CONNECT_LOCAL_URL" in os.environ else None
    return spark.sparkContext.getLocalProperty("spark.jobGroup.id") if running_query_id(spark) else None


@contextmanager
def in_time_zone(spark: SparkSession, zone: str | None) -> Iterator[SparkSession]:
    """A session that reads times in this zone: a private copy, or on Spark Connect the session itself for the block."""
    own = spark.conf.get(ZONE_SETTING)
    if zone is None or zone == own:
        yield spark
    elif is_connect(spark):
        spark.conf.set(ZONE_SETTING, zone)
        try:
            yield spark
        finally:
            spark.conf.set(ZONE_SETTING, str(own))
    else:
        private = type(spark)(spark.sparkContext, spark._jsparkSession.cloneSession())
        private.conf.set(ZONE_SETTING, zone)
        yield private


def local_folder(spark: SparkSession, path: str | None) -> str | None:
    """The folder on this machine that a table's path names, if it names one."""
    if path is None or is_connect(spark):
        return None
    if path.startswith("/"):
        return path if spark._jsc.hadoopConfiguration().get("fs.defaultFS").startswith("file:") else None
    return "/" + path.removeprefix("file:").lstrip("/") if path.startswith("file:") else None
