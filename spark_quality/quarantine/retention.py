"""Discard, purge and erase stored records."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import timedelta

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.functions import expr

from spark_quality import sql
from spark_quality.config.models import GateSpec
from spark_quality.errors import ConfigError
from spark_quality.lake.ledger import LANDED
from spark_quality.lake.side_tables import SideTable
from spark_quality.lake.tables import GateTables
from spark_quality.quarantine import selection
from spark_quality.redaction import MASK
from spark_quality.runs.inputs import now
from spark_quality.sql.reading import column_paths

_MAY_STILL_LAND = timedelta(days=1)
_SAMPLES = "flatten(stop_reasons.records)"


@dataclass(frozen=True)
class Removed:
    """Delta keeps deleted rows in old files until the statements in `vacuum` run, after the table's retention time."""

    quarantined: int
    flagged: int
    samples: int
    vacuum: tuple[str, ...]


def discard(spark: SparkSession, spec: GateSpec, where: str, note: str, by: str | None) -> int:
    if where is None or not note.strip():
        raise ConfigError("A discard needs a note and a where; to discard every pending record, pass true.")
    tables = GateTables(spark, spec)
    selection.caught_up(tables)
    if not tables.quarantine.exists():
        return 0
    # The note is data of the MERGE and not part of its text, which Delta keeps in the table's history.
    chosen = selection.pending(spark, spec, where).selectExpr("record_id", f"{sql.text(note)} AS note")
    return tables.quarantine.merge(
        chosen,
        "ON t.record_id = s.record_id WHEN MATCHED AND t.status = 'pending' THEN UPDATE SET status = 'discarded', "
        f"note = s.note, resolved_at = {sql.timestamp(now())}, resolved_by = {sql.text(selection.who(spark, by))}",
    )


def purge(spark: SparkSession, spec: GateSpec, older_than: timedelta, *, pending: bool) -> Removed:
    if not isinstance(older_than, timedelta) or older_than < timedelta():
        raise ConfigError("older_than is a timedelta that is not negative.")
    tables = GateTables(spark, spec)
    selection.caught_up(tables)
    edge, abandoned = (sql.timestamp(now() - age) for age in (older_than, max(older_than, _MAY_STILL_LAND)))
    landed = tables.runs.rows().where(LANDED).selectExpr("attempt_id", "true AS landed")
    counts = []
    for table in tables.sides:
        due = f"recorded_at < {edge}"
        if table is tables.quarantine:
            due = f"IF(status = 'pending', {due if pending else 'false'}, resolved_at < {edge})"
        rows = table.rows().join(landed, "attempt_id", "left")
        counts.append(_delete(table, rows.where(f"IF(landed, {due}, recorded_at < {abandoned})")))
    runs, old = tables.runs, f"started_at < {edge} AND size({_SAMPLES}) > 0"
    samples = runs.rows().where(old).selectExpr(f"sum(size({_SAMPLES}))").collect()[0][0] or 0
    if samples:
        runs.run(f"UPDATE {runs.name} SET stop_reasons = {_without('true')} WHERE {runs.ours} AND {old}")
    return _removed(tables, counts, samples)


def erase(spark: SparkSession, spec: GateSpec, where: str) -> Removed:
    """Delete the stored records that match, whatever their status. A match in a correction counts too."""
    if where is None:
        raise ConfigError("An erasure needs a where.")
    tables = GateTables(spark, spec)
    selection.caught_up(tables)
    sampled = ("attempt_id", "run_id", "started_at AS recorded_at", "record_schema", f"explode({_SAMPLES}) AS record")
    samples = tables.runs.rows().selectExpr(*sampled).withColumn("record_id", expr("sha2(record, 256)"))
    # All records go into one frame, so that a column that only some records have is NULL in the others.
    places = [*(_versions(table) for table in tables.sides), samples]
    columns = ("record_id", "run_id", "attempt_id", "recorded_at", "record", "record_schema")
    everything = places[0].select(*columns)
    for place in places[1:]:
        everything = everything.union(place.select(*columns))
    found = selection.matching(spec, everything, where).select("record_id").distinct()
    if any(spec.is_sensitive(".".join(path)) for path in column_paths(where) if _holds(samples, path[0])):
        # Samples with redacted values cannot be told apart, so all of them are erased.
        found = found.union(samples.where(f"contains(record, {sql.text(MASK)})").select("record_id"))
    guilty = samples.join(found, "record_id", "left_semi")
    gone = guilty.groupBy("attempt_id").agg(expr("collect_list(record) AS gone"))
    count = guilty.count()
    if count:
        kept = _without("array_contains(s.gone, r)")
        tables.runs.merge(gone, f"ON t.attempt_id = s.attempt_id WHEN MATCHED THEN UPDATE SET stop_reasons = {kept}")
    # A copy in quarantine shares its id with the flagged record, and a correction can be the only match. So the
    # quarantine goes last: until then, a repeated erasure finds the same records.
    counts = [_delete(table, found) for table in reversed(tables.sides)]
    return _removed(tables, counts[::-1], count)


def _holds(samples: DataFrame, column: str) -> bool:
    return not samples.where(f"contains(lower(record_schema), {sql.text(sql.name(column.lower()))})").isEmpty()


def _versions(table: SideTable) -> DataFrame:
    """A row for each record, and for each correction of it."""
    rows = table.rows()
    if table.role == "flagged":
        return rows
    pair = "named_struct('record', {0}, 'record_schema', {0}_schema)"
    own = f"array({pair.format('record')}, {pair.format('correction')})"
    versions = f"coalesce(concat({own}, transform(claims, c -> {pair.format('c.correction')})), {own})"
    rows = rows.selectExpr("record_id", "run_id", "attempt_id", "recorded_at", f"inline({versions})")
    return rows.where("record IS NOT NULL")


def _without(condition: str) -> str:
    reason = {"rule": "x.rule", "message": "x.message", "records": f"filter(x.records, r -> NOT {condition})"}
    return f"transform(stop_reasons, x -> {sql.struct(reason)})"


def _delete(table: SideTable, rows: DataFrame) -> int:
    clauses = f"ON t.{table.ours} AND t.record_id = s.record_id WHEN MATCHED THEN DELETE"
    return table.merge(rows.select("record_id").distinct(), clauses) if table.exists() else 0


def _removed(tables: GateTables, sides: list[int], samples: int) -> Removed:
    counted = zip([*tables.sides, tables.runs], [*sides, samples], strict=True)
    vacuum = tuple(f"VACUUM {table.name}" for table, count in counted if count)
    return Removed(sides[0], sum(sides[1:]), samples, vacuum)
