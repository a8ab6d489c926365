"""Start a Spark with Delta on this machine. It listens on loopback only."""

from __future__ import annotations

import logging
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from spark_quality.errors import SparkQualityError
from spark_quality.spark import prerequisites

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

log = logging.getLogger("spark_quality")

_LOOPBACK = "127.0.0.1"
_SETTINGS = {
    "spark.app.name": "spark-quality",
    "spark.master": "local[*]",
    "spark.driver.host": _LOOPBACK,
    "spark.driver.bindAddress": _LOOPBACK,
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.shuffle.partitions": str(2 * (os.cpu_count() or 1)),
    "spark.sql.codegen.cache.maxEntries": "500",  # One run generates more classes than the default of 100 holds.
    "spark.databricks.delta.snapshotPartitions": "1",
    "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
}
_NO_JARS = (
    "Spark could not fetch the Delta jars from Maven Central: connect once, or name a mirror with "
    "PYSPARK_SUBMIT_ARGS='--repositories URL pyspark-shell'."
)


def start(*, catalog: bool = False, kafka: bool = False, verbose: bool = False) -> SparkSession:
    """`catalog` keeps table names in `metastore_db` and their data in `spark-warehouse`, in the working folder."""
    prerequisites.need_package("delta")
    prerequisites.need_java()
    from delta import configure_spark_with_delta_pip
    from pyspark.sql import SparkSession

    log.info("Starting a local Spark (the first start on a machine downloads the Delta jars)")
    os.environ["SPARK_LOCAL_IP"] = _LOOPBACK
    os.environ.setdefault("SPARK_DRIVER_MEMORY", "2g")
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    settings = {**_SETTINGS, "spark.sql.catalogImplementation": "hive" if catalog else "in-memory"}
    packages = [kafka_connector()] if kafka else []
    builder = configure_spark_with_delta_pip(SparkSession.builder.config(map=dict(settings)), packages)
    with tempfile.TemporaryFile() as jvm_log:
        try:
            with _output_to(2 if verbose else jvm_log.fileno()):
                spark = builder.getOrCreate()
        except Exception as error:
            jvm_log.seek(0)
            if b"unresolved dependency" in (said := jvm_log.read()) or b"download failed" in said:
                raise SparkQualityError(_NO_JARS) from error
            where = "its log is above" if verbose else "run again with --verbose to see its log"
            raise SparkQualityError(f"Spark did not start: {where}.") from error
    if catalog:
        _open_catalog(spark)
    return spark


def kafka_connector() -> str:
    """The Maven coordinate that fits the installed Spark."""
    from pyspark.version import __version__ as version

    return f"org.apache.spark:spark-sql-kafka-0-10_{'2.12' if version.startswith('3.') else '2.13'}:{version}"


def _open_catalog(spark: SparkSession) -> None:
    log.info("Opening the catalog in %s", os.path.abspath("metastore_db"))
    try:
        spark.sql("SHOW SCHEMAS").collect()
    except Exception as error:
        spark.stop()
        raise SparkQualityError(
            "The local catalog did not open: it needs a working folder that can be written, and serves one process "
            "at a time. Wait for the other Spark in this folder, or name the tables by path."
        ) from error


@contextmanager
def _output_to(descriptor: int) -> Iterator[None]:
    """A process that starts inside the block writes its standard output and error there for as long as it lives."""
    sys.stdout.flush()
    sys.stderr.flush()
    saved = {stream: os.dup(stream) for stream in (1, 2)}
    try:
        for stream in saved:
            os.dup2(descriptor, stream)
        yield
    finally:
        for stream, original in saved.items():
            os.dup2(original, stream)
            os.close(original)
