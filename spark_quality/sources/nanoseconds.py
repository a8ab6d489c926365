"""Parquet files with timestamps in nanoseconds, as pandas writes them, which Spark does not read.

Such a value arrives as ISO text with all nine digits, and its column is marked with the type that it stands for. The
gate converts it like any other text, so a value that would lose digits is quarantined whole.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import TYPE_CHECKING, Any

from pyspark.sql.types import DataType, StructField, StructType, TimestampNTZType, TimestampType

from spark_quality import sql
from spark_quality.config.models import Source
from spark_quality.errors import SparkQualityError
from spark_quality.schema import encoding, types
from spark_quality.schema.types import Place
from spark_quality.spark import footers

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, DataFrameReader

_IMPLIED = "spark_quality.implied"
_SECOND = 10**9
_DAY = 86_400 * _SECOND
Key = tuple[str, ...]


def read(source: Source, reader: Callable[[], DataFrameReader], places: Sequence[str]) -> DataFrame:
    """Files with one schema share a scan. A column may be in nanoseconds in some files and coarser in others."""
    from pyspark.sql.functions import expr

    groups = footers.by_schema(reader().format("binaryFile").load(list(places)))
    times: dict[Key, DataType] = {}
    kinds: dict[Key, set[str]] = {}
    for footer in groups:
        for (place, dtype), is_utc in zip(_leaves(footer.schema), footer.nanoseconds, strict=True):
            if is_utc is not None:
                dtype = times[place.key] = TimestampType() if is_utc else TimestampNTZType()
            kinds.setdefault(place.key, set()).add(dtype.simpleString())
    if any(len(found) > 1 for found in kinds.values()):
        raise SparkQualityError(f"The files of {source} give one column different types: load them separately")

    parts = []
    for footer, files in groups.items():
        rows = reader().schema(footer.schema).parquet(*places)
        rows = rows.where(f"_metadata.file_path IN ({sql.texts(files)})") if len(groups) > 1 else rows
        columns = ((field, types.TOP.below(rows.schema, field.name)) for field in rows.schema.fields)
        parts.append(
            rows.select([expr(_as_text(sql.name(f.name), f.dataType, at, times)).alias(f.name) for f, at in columns])
        )
    frame = reduce(lambda one, other: one.unionByName(other, allowMissingColumns=True), parts)
    implied, own = types.children(_with_times(frame.schema, types.TOP, times)), types.children(frame.schema)
    marks = {
        name: {_IMPLIED: StructField(name, implied[name]).json()}
        for name in own
        if (name.lower(),) in {key[:1] for key in times}
    }
    return frame.select([expr(sql.name(name)).alias(name, metadata=marks.get(name, {})) for name in own])


def implied_types(schema: StructType) -> StructType:
    """Those columns that arrived as text in the place of a timestamp, in the types that they stand for."""
    marked = (field for field in schema.fields if _IMPLIED in field.metadata)
    return types.struct_of({f.name: StructField.fromJson(json.loads(f.metadata[_IMPLIED])).dataType for f in marked})


def _leaves(schema: StructType) -> list[tuple[Place, DataType]]:
    return [(place, dtype) for place, dtype in types.walk(schema) if sql.kind(dtype) not in sql.CONTAINERS]


def _with_times(dtype: DataType, place: Place, times: Mapping[Key, DataType]) -> Any:
    parts = {name: _with_times(child, place.below(dtype, name), times) for name, child in types.children(dtype).items()}
    return times.get(place.key) or types.rebuilt(dtype, parts)


def _as_text(value: str, dtype: DataType, place: Place, times: Mapping[Key, DataType]) -> str:
    """SQL for a value of any depth, with text at the places in `times`."""
    if not any(key[: len(place.key)] == place.key for key in times):
        return value
    item, children = f"_dq_n{len(place.key)}", types.children(dtype)

    def below(part: str, name: str) -> str:
        return _as_text(part, children[name], place.below(dtype, name), times)

    match sql.kind(dtype):
        case "struct":
            fields = {name: below(f"{value}.{sql.name(name)}", name) for name in children}
            return f"IF({value} IS NULL, NULL, {sql.struct(fields)})"
        case "array":
            return f"transform({value}, {item} -> {below(item, 'element')})"
        case "map":
            keys = f"transform(map_keys({value}), {item} -> {below(item, 'key')})"
            return f"map_from_arrays({keys}, transform(map_values({value}), {item} -> {below(item, 'value')}))"
        case "long":
            return _iso(value, "Z" if sql.kind(times[place.key]) == "timestamp" else "")
    return encoding.as_text(value, dtype)


def _iso(count: str, zone: str) -> str:
    """SQL for nanoseconds since 1970 as text. It is all arithmetic, so that no time zone has a say."""
    day = f"date_from_unix_date(int({count} DIV {_DAY}) - IF({count} % {_DAY} < 0, 1, 0))"
    units = (("T", 3600 * _SECOND, 24), (":", 60 * _SECOND, 60), (":", _SECOND, 60), (".", 1, _SECOND))
    parts = (
        f"'{mark}', lpad(string(pmod({count}, {_DAY}) DIV {unit} % {many}), {len(str(many - 1))}, '0')"
        for mark, unit, many in units
    )
    return f"concat(string({day}), {', '.join(parts)}, '{zone}')"
