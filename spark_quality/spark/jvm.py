"""Small things that only the JVM offers, each with what Spark Connect does in its place."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from spark_quality.spark.capabilities import asked_once, is_connect

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

NOTE_SETTING = "spark.databricks.delta.commitInfo.userMetadata"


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
        checkpointed._jdf.queryExecution().analyzed().rdd().unpersist(False)


def running_query_id(spark: SparkSession) -> str | None:
    """The id of the streaming query whose batch this thread is working on. Spark Connect does not tell."""
    return None if is_connect(spark) else spark.sparkContext.getLocalProperty("sql.streaming.queryId")


def local_folder(spark: SparkSession, path: str | None) -> str | None:
    """The folder on this machine that a table's path names, if it names one."""
    if path is None or is_connect(spark):
        return None
    if path.startswith("/"):
        return path if spark._jsc.hadoopConfiguration().get("fs.defaultFS").startswith("file:") else None
    return "/" + path.removeprefix("file:").lstrip("/") if path.startswith("file:") else None
