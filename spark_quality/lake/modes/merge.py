"""MERGE a prepared batch, which has at most one row per key, into the target."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from pyspark.sql.types import DataType

from spark_quality import sql
from spark_quality.lake.delivery import TargetRows
from spark_quality.lake.record import RunRecord
from spark_quality.lake.table import Marker, as_view
from spark_quality.lake.target import TargetTable
from spark_quality.schema import types
from spark_quality.schema.stored import GENERATED, IDENTITY
from spark_quality.schema.working_columns import DELETE, FORCED
from spark_quality.spark import jvm
from spark_quality.sql.ordering import is_older

_MARKER_SETTING = "spark.databricks.delta.write."


def write(target: TargetTable, rows: TargetRows, record: RunRecord, marker: Marker | None) -> None:
    """A MERGE takes its note and marker only from session settings. Without those, an empty append carries them."""
    if rows.adds_columns:
        own = rows.frame.drop(DELETE, FORCED)
        target.write(own.limit(0).crossJoin(target.no_rows().drop(*own.columns)), options={"mergeSchema": "true"})
    if record.rows.written + record.rows.deleted == 0:
        target.seal(record, marker)
    elif jvm.takes_private_settings(target.spark):
        marked = {_MARKER_SETTING + key: value for key, value in marker.options.items()} if marker else {}
        merge(target, rows, {jvm.NOTE_SETTING: record.to_note(), **marked})
    else:
        merge(target, rows, {})
        target.seal(record, marker)


def merge(target: TargetTable, rows: TargetRows, settings: Mapping[str, str]) -> None:
    with as_view(rows.frame) as view:
        statement = _statement(target, view, rows)
        if settings:
            target.committing(lambda: jvm.run_with_settings(target.spark, statement, settings))
        else:
            target.run(statement)


def _statement(target: TargetTable, view: str, rows: TargetRows) -> str:
    settings, fit = target.settings, rows.fit
    columns = [name for name in rows.frame.columns if name not in (DELETE, FORCED)]
    spelled = {name.lower(): sql.name(name) for name in columns}  # As the table spells them.
    on = sql.all_of(f"t.{spelled[key.lower()]} = s.{spelled[key.lower()]}" for key in settings.keys)
    current = "true"
    if order := rows.order:
        # The plan has already set older rows aside; this also holds against a job that commits in between.
        new, old = ([f"{side}.{spelled[field.column.lower()]}" for field in order] for side in "st")
        current = f"(NOT {is_older(order, new, old)} OR s.{FORCED})"
    missing = {place.key for place in fit.missing}
    fixed = {column.name for column in fit.table.fields if IDENTITY in column.metadata}
    updated = {name: _kept(sql.name(name), fit.written.get(name), (name.lower(),), missing) for name in columns}
    if settings.flag_column in updated:
        updated[settings.flag_column] = _flags(sql.name(settings.flag_column), rows.skipped_flags)
    updates = [f"t.{sql.name(name)} = {value}" for name, value in updated.items() if name not in fixed]
    values = {sql.name(name): f"s.{sql.name(name)}" for name in columns}
    lacks_required = any(
        not column.nullable and column.name not in columns and not {GENERATED, IDENTITY} & column.metadata.keys()
        for column in fit.table.fields
        if "CURRENT_DEFAULT" not in column.metadata
    )
    clauses = [
        f"MERGE INTO {target.name} AS t USING {view} AS s ON {on}",
        f"WHEN MATCHED AND s.{DELETE} AND {current} THEN DELETE" if settings.delete_when else "",
        f"WHEN MATCHED AND NOT s.{DELETE} AND {current} THEN UPDATE SET {', '.join(updates)}",
        f"WHEN NOT MATCHED AND NOT s.{DELETE} THEN INSERT ({', '.join(values)}) VALUES ({', '.join(values.values())})",
    ]
    return "\n".join(clauses[:-1] if lacks_required else clauses)


def _flags(column: str, skipped: Sequence[str]) -> str:
    """The new flags, plus the stored flags of skipped rules, whose columns this batch leaves unchanged."""
    if not skipped:
        return f"s.{column}"
    kept = f"array_intersect(t.{column}, array({sql.texts(skipped)}))"
    return f"IF(size({kept}) > 0, coalesce(concat(s.{column}, {kept}), {kept}), s.{column})"


def _kept(path: str, dtype: DataType | None, key: tuple[str, ...], missing: set[tuple[str, ...]]) -> str:
    """The new value, with the stored value of each struct field that the batch lacks."""
    if key in missing:
        return f"t.{path}"
    if dtype is None or sql.kind(dtype) != "struct" or not any(place[: len(key)] == key for place in missing):
        return f"s.{path}"
    fields = {
        name: _kept(f"{path}.{sql.name(name)}", child, (*key, name.lower()), missing)
        for name, child in types.children(dtype).items()
    }
    return f"IF(s.{path} IS NULL, NULL, {sql.struct(fields)})"
