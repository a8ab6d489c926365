"""What this Spark is and can do."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession


def is_connect(value: SparkSession | DataFrame) -> bool:
    return type(value).__module__.startswith("pyspark.sql.connect")


def session_setting(spark: SparkSession, key: str) -> str | None:
    """A session setting, or None where it is unset or the platform does not show it."""
    try:
        return spark.conf.get(key, None)
    except Exception:
        return None
