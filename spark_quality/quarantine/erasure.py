"""Erase the stored records that match a condition."""

from __future__ import annotations

import logging

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.functions import expr

from spark_quality import sql
from spark_quality.config.models import GateSpec
from spark_quality.errors import ConfigError
from spark_quality.lake.ledger import Ledger
from spark_quality.lake.side_tables import SideTable
from spark_quality.lake.tables import GateTables
from spark_quality.quarantine import removal, selection
from spark_quality.quarantine.removal import SAMPLES, Removed
from spark_quality.redaction import MASK
from spark_quality.report.wording import counted
from spark_quality.sql.reading import column_paths

log = logging.getLogger("spark_quality")

_COLUMNS = ("record_id", "run_id", "attempt_id", "recorded_at", "record", "record_schema", "is_here")


def erase(spark: SparkSession, spec: GateSpec, where: str) -> Removed:
    """Delete the target's records that match, whatever their status or gate. A match in a correction counts too."""
    if where is None:
        raise ConfigError("An erasure needs a where.")
    tables = GateTables(spark, spec)
    state = selection.caught_up(tables)
    runs = tables.runs.rows_of_all_gates().selectExpr("*", f"{state.owner.runs} AS is_here")
    runs = runs.where(f"is_here OR {tables.runs.ours}")
    sampled = ("attempt_id", "run_id", "started_at AS recorded_at", "record_schema", f"explode({SAMPLES}) AS record")
    samples = runs.selectExpr(*sampled, "is_here").withColumn(
        "record_id", expr("concat(attempt_id, sha2(record, 256))")
    )
    # All records go into one frame, so that a column that only some records have is NULL in the others.
    everything = samples.select(*_COLUMNS)
    for table in tables.sides:
        everything = everything.union(_versions(table, _within_reach(state, table, runs)).select(*_COLUMNS))
    matches = selection.matching(spec, everything, where).select("record_id", "is_here").distinct()
    if any(spec.is_sensitive(".".join(path)) for path in column_paths(where) if _holds(samples, path[0])):
        # Samples with redacted values cannot be told apart, so all of them are erased.
        matches = matches.union(samples.where(f"contains(record, {sql.text(MASK)})").select("record_id", "is_here"))
    found, notes = matches.where("is_here"), []
    if left := matches.where("NOT is_here").distinct().count():
        notes.append(f"This gate's other targets keep {counted(left, 'matching record')}. Erase for each target.")
        log.warning("%s", notes[-1])
    guilty = samples.join(found, "record_id", "left_semi")
    gone = guilty.groupBy("attempt_id").agg(expr("collect_list(record) AS gone"))
    if count := guilty.count():
        kept = removal.without_samples("array_contains(s.gone, r)")
        tables.runs.merge(gone, f"ON t.attempt_id = s.attempt_id WHEN MATCHED THEN UPDATE SET stop_reasons = {kept}")
    # A copy in quarantine shares its id with the flagged record, and a correction can be the only match. So the
    # quarantine goes last: until then, a repeated erasure finds the same records.
    counts = [removal.delete(table, found) for table in reversed(tables.sides)]
    return removal.finished(tables, counts[::-1], count, notes=notes)


def _within_reach(state: Ledger, table: SideTable, runs: DataFrame) -> DataFrame:
    """The rows of the gate, and those of any gate for its target. `is_here` is false for the gate's other targets."""
    attempts = runs.groupBy("attempt_id").agg(expr("bool_or(is_here) AS by_record"))
    gates = runs.where("is_here").selectExpr("gate", "true AS writes_here").distinct()
    rows = table.rows_of_all_gates().join(attempts, "attempt_id", "left").join(gates, "gate", "left")
    # A row of the first release names no target. If its attempt has no record either, it may be this target's.
    unknown = f"target IS NULL AND ({table.ours} OR {sql.is_true('writes_here')})"
    is_here = f"coalesce(by_record, IF(target IS NULL, {unknown}, {state.owner.runs}))"
    return rows.selectExpr("*", f"{is_here} AS is_here").where(f"is_here OR {table.ours}")


def _holds(samples: DataFrame, column: str) -> bool:
    return not samples.where(f"contains(lower(record_schema), {sql.text(sql.name(column.lower()))})").isEmpty()


def _versions(table: SideTable, rows: DataFrame) -> DataFrame:
    """A row for each record, and for each correction of it."""
    if table.role == "flagged":
        return rows
    pair = "named_struct('record', {0}, 'record_schema', {0}_schema)"
    own = f"array({pair.format('record')}, {pair.format('correction')})"
    versions = f"coalesce(concat({own}, transform(claims, c -> {pair.format('c.correction')})), {own})"
    rows = rows.selectExpr("record_id", "run_id", "attempt_id", "recorded_at", "is_here", f"inline({versions})")
    return rows.where("record IS NOT NULL")
