"""What this Spark is and can do."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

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


def has_session_marker(spark: SparkSession) -> bool:
    """Whether Delta would give each write of the session a marker, and so skip all but the first."""
    return bool(session_setting(spark, "spark.databricks.delta.write.txnAppId"))


def asked_once(probe: Callable[[SparkSession], None]) -> Callable[[SparkSession], bool]:
    """Turn a probe that raises where it is refused into a question that is put to each session once.

    Classic Spark refuses nothing, so only Spark Connect is probed.
    """
    answers: WeakKeyDictionary[SparkSession, bool] = WeakKeyDictionary()

    @wraps(probe)
    def question(spark: SparkSession) -> bool:
        if is_connect(spark) and spark not in answers:
            answers[spark] = is_taken(spark) or is_taken(spark)  # One failure may be an accident.
        return answers.get(spark, True)

    def is_taken(spark: SparkSession) -> bool:
        try:
            probe(spark)
        except Exception:
            spark.sql("SELECT 1").collect()  # A lost connection raises here, and is not taken for a refusal.
            return False
        return True

    return question


@asked_once
def takes_checkpoints(spark: SparkSession) -> None:
    spark.range(0, 1, 1, 1).localCheckpoint()
