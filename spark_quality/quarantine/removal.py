"""What a purge and an erasure share: deleting records so that VACUUM takes them off the disk."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from pyspark.sql import DataFrame

from spark_quality import sql
from spark_quality.lake.side_tables import SideTable
from spark_quality.lake.tables import GateTables

SAMPLES = "flatten(stop_reasons.records)"


@dataclass(frozen=True)
class Removed:
    """Delta keeps deleted rows in old files until the statements in `vacuum` run, after the table's retention time."""

    quarantined: int
    flagged: int
    samples: int
    vacuum: tuple[str, ...]
    runs: int = 0
    notes: tuple[str, ...] = ()


def without_samples(condition: str) -> str:
    """SQL for `stop_reasons` without each sample `r` that meets the condition."""
    reason = {"rule": "x.rule", "message": "x.message", "records": f"filter(x.records, r -> NOT {condition})"}
    return f"transform(stop_reasons, x -> {sql.struct(reason)})"


def delete(table: SideTable, rows: DataFrame) -> int:
    clauses = "ON t.record_id = s.record_id WHEN MATCHED THEN DELETE"
    return table.merge(rows.select("record_id").distinct(), clauses) if table.exists() else 0


def finished(
    tables: GateTables, sides: Sequence[int], samples: int, runs: int = 0, notes: Sequence[str] = ()
) -> Removed:
    """A deletion vector only hides a row in a file that stays, so such files are written anew, without it.

    That is done whatever was deleted now, so that repeating a call that was killed completes it.
    """
    changed = []
    for table, count in zip([*tables.sides, tables.runs], [*sides, samples + runs], strict=True):
        hides_rows = table.exists() and "deletionVectors" in (table.detail().tableFeatures or ())
        if hides_rows:
            table.run(f"REORG TABLE {table.name} APPLY (PURGE)")
        changed += [table] if count or hides_rows else []
    vacuum = tuple(f"VACUUM {table.name}" for table in changed)
    return Removed(sides[0], sum(sides[1:]), samples, vacuum, runs, tuple(notes))
