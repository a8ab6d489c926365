"""Open a source as a stream: of rows for Delta, of messages for Kafka, and of paths for files."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import TYPE_CHECKING

from spark_quality import sql
from spark_quality.config.models import Source
from spark_quality.config.source_options import LISTING, PACING, Options
from spark_quality.errors import ConfigError, SparkQualityError
from spark_quality.sources.lines import lossless_text
from spark_quality.sources.paths import literal, shown
from spark_quality.sources.reading import refuse_delta_as_parquet, retold
from spark_quality.sources.text import CORRUPT
from spark_quality.spark.errors import error_conditions

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

FILES = ("csv", "json", "parquet")
_BINARY_FILE = "path string, modificationTime timestamp, length long, content binary"
# By default Spark skips a file that is a week older than the newest, and a file moved in late can be that old.
_ANY_AGE = {"maxFileAge": "36500d"}


def opened(spark: SparkSession, source: Source) -> DataFrame:
    if source.sql:
        raise ConfigError("A stream cannot read a SQL source. Give it a path, a table or kafka.")
    try:
        stream = _stream(spark, source)
        _ = stream.schema  # Spark Connect finds a missing path or table only now.
    except SparkQualityError:
        raise
    except Exception as error:
        if source.kafka and "Failed to find data source" in str(error):
            raise SparkQualityError(
                "This Spark has no Kafka connector: add the package spark-sql-kafka-0-10."
            ) from None
        raise retold(source, error) from None
    return stream


def _stream(spark: SparkSession, source: Source) -> DataFrame:
    reader = spark.readStream
    if source.kafka:
        address = {"kafka.bootstrap.servers": source.kafka.servers, "subscribe": source.kafka.topic}
        options = _overlaid({"startingOffsets": "earliest"}, source.options, address)
        return reader.format("kafka").options(**options).load()
    if source.table:
        return reader.options(**source.options).table(sql.path(sql.name_parts(source.table)))
    if source.file_format not in FILES:
        return reader.format("delta").options(**source.options).load(source.path)
    if source.file_format == "parquet":
        refuse_delta_as_parquet(spark, source)
    else:
        Options(source)  # Refuses a wrong option before any file arrives.
    names = {name.lower() for name in (*LISTING, *PACING)}
    options = _overlaid(_ANY_AGE, {key: value for key, value in source.options.items() if key.lower() in names})
    return reader.format("binaryFile").schema(_BINARY_FILE).options(**options).load(source.path).select("path")


def _overlaid(*layers: Mapping[str, str]) -> dict[str, str]:
    """Merge layers of options. A later layer wins, and names match in any letter case."""
    return dict({key.lower(): (key, value) for layer in layers for key, value in layer.items()}.values())


def raw_lines(spark: SparkSession, paths: Sequence[str]) -> DataFrame:
    """`_file` and `_corrupt_record` for each line. A file that is gone, or gives no text, has one row with no line."""
    parts = []
    for path in paths:
        try:
            part = spark.read.text(literal(path), lineSep="\n").selectExpr("value")
            part.write.format("noop").mode("overwrite").save()
        except Exception as error:
            if not any(sign in f"{error_conditions(error)} {error}" for sign in ("PATH_NOT_FOUND", "EOFException")):
                raise
            part = spark.sql("SELECT CAST(NULL AS STRING) AS value")
        line = lossless_text(spark, "value")
        parts.append(part.selectExpr(f"{sql.text(shown(path))} AS _file", f"{line} AS {CORRUPT}"))
    return reduce(lambda one, other: one.union(other), parts)
