"""A micro-batch of Kafka messages as rows. Nothing here shuffles, so each partition keeps its order."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from spark_quality import sql
from spark_quality.config.models import GateSpec, Target
from spark_quality.sources import json_files
from spark_quality.sources.lines import lossless_text, matches
from spark_quality.sources.text import CORRUPT, marked

if TYPE_CHECKING:
    from pyspark.sql import DataFrame
    from pyspark.sql.types import StructField

TOMBSTONE = "_kafka_tombstone"
_PARTS = ("key", "topic", "partition", "offset", "timestamp", "tombstone")
_CARRIED = {f"_kafka_{part}": f"folders.{sql.name(part)}" for part in _PARTS}
_RESERVED = {*_CARRIED, CORRUPT}
_KEY, _IS_TOMBSTONE = _CARRIED["_kafka_key"], _CARRIED[TOMBSTONE]


def rows(messages: DataFrame, spec: GateSpec, known: Iterable[StructField]) -> DataFrame:
    """The fields of the JSON values, the `_kafka_*` columns and `_corrupt_record`."""
    own = [column for column in known if column.name.lower() not in _RESERVED]
    reading = json_files.Reading(leaves_open=spec.schema_policy.on_new_column == "add")
    parsed = json_files.parse(_lines(messages), own, reading)
    columns = parsed.columns
    # A message must not pass itself off as another offset, or as a tombstone.
    forged = sql.any_of(f"{columns.pop(name)} IS NOT NULL" for name in list(columns) if name.lower() in _RESERVED)
    cases = [(forged, "line")]
    if spec.target and _deletes_tombstones(spec.target):
        cases.append((_IS_TOMBSTONE, "NULL"))
        columns |= _keys(marked(parsed.rows, {**columns, **_CARRIED}), columns, spec.target.keys, spec)
    return marked(parsed.rows, {**columns, **_CARRIED, CORRUPT: sql.first_case(cases, parsed.corrupt)})


def unparsed(messages: DataFrame) -> DataFrame:
    """Every message as its raw text."""
    return marked(_lines(messages), {**_CARRIED, CORRUPT: "line"})


def _lines(messages: DataFrame) -> DataFrame:
    spark = messages.sparkSession
    parts = {part: sql.name(part) for part in _PARTS}
    parts |= {"key": lossless_text(spark, "key"), "tombstone": "value IS NULL"}
    return messages.selectExpr(
        "concat('The Kafka topic ', topic) AS file",
        f"{sql.struct(parts)} AS folders",
        f"coalesce({lossless_text(spark, 'value')}, '(tombstone)') AS line",
    )


def _deletes_tombstones(target: Target) -> bool:
    """Whether `delete_when` is true of every tombstone. Otherwise one could be written as a row of NULLs."""
    import sqlglot
    from sqlglot import exp

    try:
        condition = sqlglot.parse_one(target.delete_when or "false", read="spark").unnest()
    except sqlglot.errors.SqlglotError:
        return False
    terms = condition.flatten() if isinstance(condition, exp.Or) else [condition]
    return any(isinstance(term, exp.Column) and term.name.lower() == TOMBSTONE for term in terms)


def _keys(typed: DataFrame, columns: Mapping[str, str], keys: Sequence[str], spec: GateSpec) -> dict[str, str]:
    """SQL for each merge key. A tombstone takes it from the message's key: a JSON object, or the sole key's value."""
    spelling, filled = {name.lower(): name for name in columns}, {}
    is_object = matches(_KEY, r"^\s*+\{")
    for key in (key for key in keys if key.lower() not in _RESERVED):
        names = [key, *(old for old, new in spec.schema_policy.renames.items() if new.lower() == key.lower())]
        fields = (f"from_json({_KEY}, {sql.text(f'{sql.name(name)} string')}).{sql.name(name)}" for name in names)
        value = f"IF({is_object}, coalesce({', '.join(fields)}), {'NULL' if keys[1:] else _KEY})"
        name = next((spelling[name.lower()] for name in names if name.lower() in spelling), key)
        if name in columns and sql.kind(typed.schema[name].dataType) != "void":
            value = f"try_cast({value} AS {sql.type_name(typed.schema[name].dataType)})"
        filled[name] = f"IF({_IS_TOMBSTONE}, {value}, {columns.get(name, 'NULL')})"
    return filled
