"""The Spark session that the surroundings give, or else a local one."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from spark_quality.spark import local_spark, prerequisites

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_GIVEN_BY = ("PYSPARK_GATEWAY_PORT", "SPARK_REMOTE")  # spark-submit sets the first.


def spark_session() -> SparkSession:
    """The session of a notebook, spark-submit or `SPARK_REMOTE`, or else a new local one with Delta, on loopback."""
    return given() or local_spark.start()


def given() -> SparkSession | None:
    prerequisites.need_package("pyspark")
    from pyspark.sql import SparkSession

    active = SparkSession.getActiveSession()
    return active or (SparkSession.builder.getOrCreate() if any(map(os.environ.get, _GIVEN_BY)) else None)
