"""From a source's settings to a frame, and from Spark's errors to one line."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from spark_quality import sql
from spark_quality.config.models import Source
from spark_quality.config.source_options import LISTING, Options
from spark_quality.errors import ConfigError, SparkQualityError
from spark_quality.redaction import without_credentials
from spark_quality.sources import csv_files, json_files, nanoseconds
from spark_quality.sources.expected import Expected
from spark_quality.sources.lines import TextFiles
from spark_quality.sources.paths import is_under, literal, shown
from spark_quality.spark.errors import error_conditions, safe_message

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, DataFrameReader, SparkSession
    from pyspark.sql.types import StructType

# Every reader of files gets these options, since the session may say otherwise.
_EVERY_FILE = {"ignoreCorruptFiles": "false", "ignoreMissingFiles": "false"}


def read(
    spark: SparkSession,
    source: Source,
    known: StructType | None = None,
    *,
    paths: Sequence[str] | None = None,
    expected: Expected | None = None,
) -> DataFrame:
    """The rows of a source.

    `known` holds the columns that the target or the gate declares. `paths` replaces the source's path with
    these files; they are plain names, neither globs nor percent-encoded.
    """
    if paths is not None and (not paths or source.file_format in (None, "delta")):
        raise ConfigError(f"{source}: a list of files needs at least one file, and the format csv, json or parquet")
    try:
        frame = _frame(spark, source, known, paths, expected or Expected())
        _ = frame.schema  # Spark Connect finds a missing path or table only now.
    except SparkQualityError:
        raise
    except Exception as error:
        if not type(error).__module__.startswith(("pyspark", "py4j", "delta")):
            raise
        raise retold(source, error) from None
    return frame


def _frame(
    spark: SparkSession, source: Source, known: StructType | None, paths: Sequence[str] | None, expected: Expected
) -> DataFrame:
    if source.kafka:
        raise ConfigError(f"Only a stream can read {source}: use spark-quality stream GATE.yml --checkpoint DIR")
    if source.sql:
        if source.options:
            raise ConfigError("options go with path or table, not with sql")
        # As a subquery the user's SQL can only read: Spark would run a bare DROP or INSERT at once.
        return spark.sql(f"SELECT * FROM {sql.enclosed(source.sql.rstrip().rstrip(';'))}")
    for key, value in source.options.items():
        if key.lower() in map(str.lower, _EVERY_FILE) and value.lower() != "false":
            raise ConfigError(f"{source}: the option {key} is refused: it loses rows")
    if source.table:
        return spark.read.options(**source.options).table(sql.path(sql.name_parts(source.table)))
    path = str(source.path)
    if source.file_format == "delta":
        return spark.read.format("delta").options(**source.options).load(path)

    listing = dict(_EVERY_FILE)
    if paths and literal(path) == path and all(is_under(file, path) for file in paths):
        listing["basePath"] = path  # Keeps the columns that folders such as day=1 stand for.
    places = [literal(file) for file in paths] if paths else [path]
    if source.file_format == "parquet":
        if not paths:
            refuse_delta_as_parquet(spark, source)
        return _parquet(spark, source, places, {"mergeSchema": "true", **listing})
    options = Options(source)
    files = TextFiles(spark, source, places, {**listing, **options.only(*LISTING)}, options)
    parse = csv_files.read if source.file_format == "csv" else json_files.read
    return parse(files, options, list(known or ()), expected)


def _parquet(spark: SparkSession, source: Source, places: Sequence[str], defaults: Mapping[str, str]) -> DataFrame:
    def reader() -> DataFrameReader:
        return spark.read.options(**defaults).options(**source.options)

    try:
        frame = reader().parquet(*places)
        _ = frame.schema
    except Exception as error:
        if "TIMESTAMP(NANOS" not in str(error):
            raise
        return nanoseconds.read(source, reader, places)
    return frame


def refuse_delta_as_parquet(spark: SparkSession, source: Source) -> None:
    if _is_delta(spark, str(source.path)):
        raise ConfigError(f"{source} is a Delta table, whose Parquet files hold old rows too: set format: delta")


def _is_delta(spark: SparkSession, path: str) -> bool:
    try:
        return bool(spark.read.format("binaryFile").load(f"{path}/_delta_log/*.json").inputFiles())
    except Exception:  # There is no Delta log. Any other fault shows when the files are read.
        return False


def retold(source: Source, error: Exception) -> SparkQualityError:
    said = f"{error_conditions(error)} {str(error)[:2000]}"
    if "MALFORMED_CHARACTER_CODING" in said:
        return ConfigError(f"{source} is not text in the given encoding: correct the option encoding")
    if re.search("PATH_NOT_FOUND|DELTA_PATH_DOES_NOT_EXIST", said):
        return SparkQualityError(f"{source} does not exist, or matches no file")
    if source.table and "TABLE_OR_VIEW_NOT_FOUND" in said:
        return SparkQualityError(f"The table {source} does not exist")
    if source.file_format == "delta" and re.search("DELTA_MISSING_DELTA_TABLE|DELTA_TABLE_NOT_FOUND", said):
        return ConfigError(f"{source} is not a Delta table: set format to csv, json or parquet if it holds such files")
    if source.file_format == "parquet" and re.search("CANNOT_READ_FILE_FOOTER|not a Parquet file", str(error)):
        file = re.search(r"(\w+:/\S+) is not a Parquet file", str(error))
        return SparkQualityError(f"{shown(file[1]) if file else source} is damaged, or is not Parquet: check format")
    if "UNABLE_TO_INFER_SCHEMA" in said:
        return SparkQualityError(f"{source} holds no {source.file_format} file")
    if "CANNOT_MERGE_SCHEMAS" in said:
        return SparkQualityError(f"The files of {source} give one column different types: load them separately")
    return SparkQualityError(f"Cannot read {source}: {without_credentials(safe_message(error))}")
