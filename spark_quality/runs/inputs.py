"""Read a gate's source and references, and set out what the engine is to judge."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, timezone
from functools import cache
from typing import Any

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.functions import rtrim
from pyspark.sql.types import NullType, StructField, StructType

from spark_quality import sources, sql
from spark_quality.config.limits import MOST_COLUMNS
from spark_quality.config.models import GateSpec
from spark_quality.engine.lookups import Surroundings
from spark_quality.engine.task import Task
from spark_quality.errors import ConfigError, SparkQualityError
from spark_quality.lake.target import TargetTable
from spark_quality.rules import References as ReferenceRule
from spark_quality.rules.base import Unfit
from spark_quality.schema import types
from spark_quality.schema.stored import DECLARED_TEXT, fills_itself
from spark_quality.settings import nearest
from spark_quality.spark import parser_settings

References = Mapping[str, DataFrame] | None


def now() -> datetime:
    return datetime.now(timezone.utc)


def new_id() -> str:
    """An id that is unique, and sorts in the order of time."""
    return f"{now():%Y%m%dT%H%M%S}-{uuid.uuid4().hex[:12]}"


def clock(as_of: datetime | None) -> datetime:
    if as_of is not None and not isinstance(as_of, datetime):
        raise ConfigError(f"as_of is a datetime, not {type(as_of).__name__}.")
    return (as_of or now()).astimezone(timezone.utc)


def read_source(spark: SparkSession, spec: GateSpec, paths: Sequence[str] | None = None) -> DataFrame:
    if spec.source is None:
        raise ConfigError(f"Gate {spec.name} has no source. Add source: {{path: ...}}, {{table: ...}} or {{sql: ...}}.")
    if spec.source.file_format not in ("csv", "json"):
        return sources.read(spark, spec.source, paths=paths)
    table = _described(spark, spec)
    known, expected = _known_columns(spark, spec, table), sources.Expected.of(spec, table)
    return sources.read(spark, spec.source, known, paths=paths, expected=expected)


def known_columns(spark: SparkSession, spec: GateSpec) -> StructType:
    """The columns that the gate or its target names, under each name that a batch may give them.

    Those that a good batch need not have are marked UNSENT. One whose type is not stated is void.
    """
    return _known_columns(spark, spec, _described(spark, spec))


def _described(spark: SparkSession, spec: GateSpec) -> list[StructField]:
    table = TargetTable(spark, spec.target).describe() if spec.target else None
    return table.schema.fields if table else []


def _known_columns(spark: SparkSession, spec: GateSpec, table: Sequence[StructField]) -> StructType:
    stored = _stored_rows(spark, spec)
    columns = types.children(stored.schema) if stored is not None else {}
    declared = {name: column.type for name, column in spec.schema_policy.columns.items()}
    columns |= dict(zip(declared, types.parsed(spark, list(declared.values())), strict=True))
    by_lower = {name.lower(): (name, dtype) for name, dtype in columns.items()}
    for old, new in spec.schema_policy.renames.items():
        if new.lower() in by_lower:
            by_lower.setdefault(old.lower(), (old, by_lower[new.lower()][1]))
    for name in spec.schema_policy.exclude:
        by_lower.setdefault(name.lower(), (name, NullType()))
    unsent = [*spec.schema_policy.renames, (spec.target and spec.target.flag_column) or ""]
    unsent += [column.name for column in table if fills_itself(column)]
    marks: dict[str, dict[str, Any]] = {name.lower(): {sources.UNSENT: True} for name in unsent}
    for name, column in spec.schema_policy.columns.items():
        if column.decimal and not column.expr:
            earlier = (old for old, new in spec.schema_policy.renames.items() if new.lower() == name.lower())
            for spelling in (name, *earlier):
                marks.setdefault(spelling.lower(), {})[sources.DECIMAL_MARK] = column.decimal
    return StructType([StructField(name, dtype, True, marks.get(key)) for key, (name, dtype) in by_lower.items()])


def task(
    spec: GateSpec, frame: DataFrame, references: References, as_of: datetime | None, *, numbered: bool = True
) -> Task:
    if type(frame).__name__ != "DataFrame" or not hasattr(frame, "sparkSession"):
        raise ConfigError(f"A gate takes a Spark DataFrame, not {type(frame).__module__}.{type(frame).__name__}.")
    if frame.isStreaming and numbered:
        raise ConfigError("This is a streaming DataFrame. Use write_stream or foreach_batch.")
    if (columns := sum(not place.label.startswith("_dq_") for place, _ in types.walk(frame.schema))) > MOST_COLUMNS:
        raise ConfigError(
            f"The batch has {columns:,} columns and nested fields, and the limit is {MOST_COLUMNS:,}. "
            "Select those that the table needs, or hold the others in a map."
        )
    spark = frame.sparkSession
    parser_settings.refuse_unfit(spark, [*spec.schema_policy.columns, *types.names(frame.schema)])
    reader, names = _reference_reader(spark, spec, references or {}), list({**spec.references, **(references or {})})
    around = Surroundings(reader, cache(lambda: _stored_rows(spark, spec)), names)
    return Task(spec, frame, clock(as_of), around, spec.rules, numbered)


def _stored_rows(spark: SparkSession, spec: GateSpec) -> DataFrame | None:
    """The target's rows, under the names that `schema.renames` gives its columns."""
    if spec.target is None or not (table := TargetTable(spark, spec.target)).exists():
        return None
    rows = table.read()
    if padded := [c.name for c in rows.schema.fields if c.metadata.get(DECLARED_TEXT, "").startswith("char")]:
        rows = rows.withColumns({name: rtrim(sql.unshielded(sql.name(name))) for name in padded})
    if renames := {old.lower(): new for old, new in spec.schema_policy.renames.items()}:
        return rows.selectExpr(
            *map(types.by_position, rows.schema.fields, types.renamed(rows.schema, renames, []).fields)
        )
    return rows


def _reference_reader(
    spark: SparkSession, spec: GateSpec, given: Mapping[str, DataFrame]
) -> Callable[[str], DataFrame]:
    @cache
    def read(name: str) -> DataFrame:
        if name in given:
            return given[name]
        if name not in spec.references:
            choices = nearest(name, [*spec.references, *given])
            raise Unfit(f"no reference is named {name!r}. {choices} Add it to references, or pass references=.")
        looked_up = (rule._fields() for rule in spec.rules if isinstance(rule, ReferenceRule) and rule.to == name)
        # With these names, a title above a list of one column is not taken for its header.
        known = types.struct_of({field: NullType() for fields in looked_up for field in fields})
        expected = sources.Expected(is_private=bool(spec.sensitive and known.names))
        frame = sources.read(spark, spec.references[name], known, expected=expected)
        if sources.CORRUPT in frame.columns and (broken := frame.where(f"{sources.CORRUPT} IS NOT NULL").count()):
            where = spec.references[name]
            raise SparkQualityError(f"The reference {name} ({where}) has {broken:,} malformed lines. Mend them first.")
        return frame

    return read
