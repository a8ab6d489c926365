"""The schemas of Parquet files that Spark will not infer, because they have timestamps in nanoseconds."""

from __future__ import annotations

import io
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql.types import StructType

from spark_quality.errors import SparkQualityError
from spark_quality.spark.capabilities import is_connect

MOST_MB_ON_CONNECT = 256  # Spark Connect gets at a footer only by reading its whole file.


@dataclass(frozen=True)
class Footer:
    described: str  # Spark's schema as JSON, with a bigint for each timestamp in nanoseconds.
    nanoseconds: tuple[bool | None, ...]  # For each leaf: whether it is in UTC, if it is such a timestamp.

    @property
    def schema(self) -> StructType:
        return StructType.fromJson(json.loads(self.described))


def by_schema(listed: DataFrame) -> dict[Footer, list[str]]:
    """The files that a `binaryFile` reader has listed, as `_metadata.file_path` names them."""
    groups: dict[Footer, list[str]] = {}
    for file, footer in sorted((_by_arrow if is_connect(listed) else _by_jvm)(listed), key=lambda pair: pair[0]):
        groups.setdefault(footer, []).append(file)
    return groups


def _by_jvm(listed: DataFrame) -> Iterator[tuple[str, Footer]]:
    spark: Any = listed.sparkSession
    java, state = spark._jvm, spark._jsparkSession.sessionState()
    settings = state.conf().clone()
    settings.setConfString("spark.sql.legacy.parquet.nanosAsLong", "true")
    converter = java.org.apache.spark.sql.execution.datasources.parquet.ParquetToSparkSchemaConverter(settings)
    hadoop = state.newHadoopConfWithOptions(listed._jdf.queryExecution().analyzed().relation().options())
    read, path, uri = (
        java.org.apache.parquet.hadoop.ParquetFileReader.readFooter,
        java.org.apache.hadoop.fs.Path,
        java.java.net.URI,
    )
    seen: dict[str, Footer] = {}
    for (file,) in listed.selectExpr("_metadata.file_path").collect():
        schema = read(hadoop, path(uri(file))).getFileMetaData().getSchema()
        if (text := schema.toString()) not in seen:
            columns = schema.getColumns()
            leaves = (columns.get(at).getPrimitiveType().getLogicalTypeAnnotation() for at in range(columns.size()))
            found = (re.fullmatch(r"TIMESTAMP\(NANOS,(\w+)\)", str(leaf)) for leaf in leaves)
            seen[text] = Footer(
                converter.convert(schema).json(), tuple(match and match[1] == "true" for match in found)
            )
        yield file, seen[text]


def _by_arrow(listed: DataFrame) -> Iterator[tuple[str, Footer]]:
    """A client of Spark Connect always has Arrow."""
    arrow, parquet = import_module("pyarrow"), import_module("pyarrow.parquet")
    from pyspark.sql.pandas.types import from_arrow_type

    if not listed.where(f"length > {MOST_MB_ON_CONNECT * 2**20}").select("path").isEmpty():
        raise SparkQualityError(
            f"On Spark Connect, Parquet files with timestamps in nanoseconds can have at most {MOST_MB_ON_CONNECT} MB: "
            "write smaller ones, or write them with coerce_timestamps='us'"
        )

    def described(dtype: Any, leaves: Iterator[Any], found: list[bool | None]) -> Any:
        if arrow.types.is_struct(dtype):
            fields = ({"name": field.name, "type": described(field.type, leaves, found)} for field in dtype)
            return {"type": "struct", "fields": [field | {"nullable": True, "metadata": {}} for field in fields]}
        if arrow.types.is_map(dtype):
            key, value = described(dtype.key_type, leaves, found), described(dtype.item_type, leaves, found)
            return {"type": "map", "keyType": key, "valueType": value, "valueContainsNull": True}
        if arrow.types.is_nested(dtype):
            return {"type": "array", "elementType": described(dtype.value_type, leaves, found), "containsNull": True}
        leaf = next(leaves)
        logical = json.loads(leaf.logical_type.to_json())
        is_fine = logical["Type"] == "Timestamp" and logical["timeUnit"] == "nanoseconds"
        found.append(logical["isAdjustedToUTC"] if is_fine else None)
        if leaf.physical_type == "INT96":
            return "timestamp"
        if logical["Type"] == "Int" and not logical["isSigned"]:
            return {8: "short", 16: "integer", 32: "long", 64: "decimal(20,0)"}[logical["bitWidth"]]
        if (logical["Type"] in ("None", "Null") and leaf.physical_type in ("INT32", "INT64")) or is_fine:
            return "integer" if leaf.physical_type == "INT32" else "long"
        return from_arrow_type(dtype.value_type if arrow.types.is_dictionary(dtype) else dtype, True).jsonValue()

    size = "int(conv(hex(concat(" + ", ".join(f"substring(content, -{at}, 1)" for at in (5, 6, 7, 8)) + ")), 16, 10))"
    ends = listed.selectExpr("_metadata.file_path", f"substring(content, -8 - {size})").coalesce(1)
    for file, end in ends.toLocalIterator():
        schema, found = parquet.read_metadata(io.BytesIO(b"PAR1" + end)).schema, list[bool | None]()
        whole = described(arrow.struct(schema.to_arrow_schema()), map(schema.column, range(len(schema))), found)
        yield file, Footer(json.dumps(whole), tuple(found))
