"""A record as JSON text and back, with nothing lost."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from pyspark.sql.types import ArrayType, DataType, StringType, StructType

from spark_quality import sql
from spark_quality.schema import types
from spark_quality.schema.reshape import reshape

JSON = {
    "timeZone": "UTC",
    "timestampFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX",
    "timestampNTZFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSS",
    "ignoreNullFields": "false",
    "columnNameOfCorruptRecord": "_dq_corrupt",  # A record may have a column with Spark's default name.
}


LONGEST_TEXT = 20_000_000  # Spark's JSON parser refuses a longer string, and gives up the rest of the record.
_LONG_STRING = rf'(?<![\\])"(?:[^"\\]|\\u....|\\.){{{LONGEST_TEXT + 1},}}+"'


def encoded(values: Mapping[str, str], schema: StructType) -> str:
    """SQL for the JSON of a record, given SQL for each of its columns."""
    fields = {name: _recoded(values[name], dtype, True) for name, dtype in types.children(schema).items()}
    return f"to_json({sql.struct(fields)}, {sql.options(JSON)})"


def parsed(text: str, schema: StructType) -> str:
    """SQL that parses a record's JSON into a struct, which `columns` takes apart."""
    return f"from_json({text}, {sql.text(sql.type_name(types.mapped(schema, _as_stored)))}, {sql.options(JSON)})"


def readable(text: str) -> str:
    """SQL for a record's JSON with NULL in the place of each string that Spark's parser would refuse."""
    shortened = f"regexp_replace({text}, {sql.text(_LONG_STRING)}, 'null')"
    return f"IF(octet_length({text}) > {LONGEST_TEXT}, {shortened}, {text})"


def is_unreadable(text: str, schema: StructType) -> str:
    """SQL that is true where reading a record's JSON back would lose a value."""
    shape = types.struct_of(types.children(schema) | {"_dq_corrupt": StringType()})
    return f"({readable(text)} != {text} OR {parsed(text, shape)}._dq_corrupt IS NOT NULL)"


def columns(record: str, schema: StructType) -> dict[str, str]:
    parts = types.children(schema).items()
    return {name: _recoded(f"{record}.{sql.name(name)}", dtype, False) for name, dtype in parts}


def _as_stored(dtype: Any) -> DataType:
    """The type in which a value is stored as JSON.

    JSON keys are text, so other maps are lists of entries. A variant is text, so that its null is not SQL's.
    """
    if sql.kind(dtype) == "map" and dtype.keyType != StringType():
        return ArrayType(types.struct_of(types.children(dtype)))
    return StringType() if sql.kind(dtype) == "variant" else dtype


def _recoded(value: str, dtype: Any, storing: bool, depth: int = 0) -> str:
    if types.mapped(dtype, _as_stored) == types.mapped(dtype, lambda same: same):
        return value
    item = f"_dq_j{depth}"
    match sql.kind(dtype):
        case "variant":
            return f"to_json({value})" if storing else f"parse_json({value})"
        case "array":
            return f"transform({value}, {item} -> {_recoded(item, dtype.elementType, storing, depth + 1)})"
        case "struct":
            parts = types.children(dtype).items()
            fields = {name: _recoded(f"{value}.{sql.name(name)}", child, storing, depth) for name, child in parts}
            return f"IF({value} IS NULL, NULL, {sql.struct(fields)})"
    if dtype.keyType == StringType():
        inner = _recoded(item, dtype.valueType, storing, depth + 1)
        return f"transform_values({value}, (_dq_k{depth}, {item}) -> {inner})"
    entries = ArrayType(types.struct_of(types.children(dtype)))
    if storing:
        return _recoded(f"map_entries({value})", entries, storing, depth)
    return f"map_from_entries({_recoded(value, entries, storing, depth)})"


def as_text(value: str, dtype: DataType) -> str:
    """One value as text that `from_text` reads back."""
    if sql.kind(dtype) in (*sql.CONTAINERS, "variant"):
        stored = _recoded(value, dtype, True)
        return stored if sql.kind(dtype) == "variant" else f"to_json({stored}, {sql.options(JSON)})"
    if sql.kind(dtype) == "timestamp":
        return f"get_json_object(to_json(array({value}), {sql.options(JSON)}), '$[0]')"
    return sql.shown(value, dtype)


def from_text(text: str, dtype: DataType) -> str:
    """SQL that reads back the text of `as_text`. It gives NULL where the text is no value of the type."""
    if sql.kind(dtype) == "variant":
        return f"try_parse_json({text})"
    if sql.kind(dtype) == "binary":
        return f"try_to_binary({text}, 'hex')"
    if sql.kind(dtype) in sql.CONTAINERS:
        shape = sql.text(f"v {sql.type_name(types.mapped(dtype, _as_stored))}, _dq_corrupt string")
        read = f"""from_json(concat('{{"v":', {text}, '}}'), {shape}, {sql.options(JSON)})"""
        return _recoded(f"IF({read}._dq_corrupt IS NULL, {read}.v, NULL)", dtype, False)
    converted = reshape(text, StringType(), dtype)
    return converted.value if converted else sql.null(dtype)
