"""Remove or close the side rows of attempts and runs whose place another has taken."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from spark_quality import sql
from spark_quality.lake import ledger, standing
from spark_quality.lake.ledger import Ledger
from spark_quality.lake.ownership import Owner
from spark_quality.lake.record import GUESSED, RunRecord
from spark_quality.lake.side_tables import SideTable
from spark_quality.lake.tables import GateTables
from spark_quality.spark.threads import side_by_side


def removals(owner: Owner, sides: Sequence[SideTable], landed: Sequence[RunRecord]) -> list[Callable[[], None]]:
    """A task for each table, which removes what other attempts left of a run id. `landed` are that id's records."""
    is_sure = all(record.files_fingerprint != GUESSED for record in landed)
    return [partial(_remove, owner, table, landed) for table in sides if is_sure]


def remove(state: Ledger, landed: Sequence[RunRecord]) -> None:
    side_by_side(state.tables.spark, removals(state.owner, state.tables.sides, landed))


def _remove(owner: Owner, table: SideTable, landed: Sequence[RunRecord]) -> None:
    if not table.exists():
        return
    latest = max(landed, key=lambda record: record.revision)
    run = f"{owner.side_rows(table)} AND run_id = {sql.text(latest.run_id)} AND revision <= {latest.revision}"
    kept = landed if table.role == "quarantine" else [latest]
    # A loser of an earlier revision is only known as one where that revision's winner is known.
    known = ", ".join(str(record.revision) for record in landed)
    attempts = sql.texts(record.attempt_id for record in kept)
    table.run(f"DELETE FROM {table.name} WHERE {run} AND revision IN ({known}) AND attempt_id NOT IN ({attempts})")
    if table.role == "quarantine" and latest.revision > 0:
        table.run(
            f"UPDATE {table.name} SET status = 'superseded', resolved_at = current_timestamp(), resolved_by_run = "
            f"run_id WHERE {run} AND revision < {latest.revision} AND status = 'pending'"
        )


def supersede_overwritten(tables: GateTables) -> None:
    """Close the pending records of overwritten runs. A replay would add them to the rows that took their place."""
    if tables.quarantine.exists():
        landed = standing.landed(ledger.read(tables))
        tables.quarantine.merge(
            landed.where("NOT stands").select("attempt_id").distinct(),
            f"ON t.{tables.quarantine.ours} AND t.attempt_id = s.attempt_id AND t.status = 'pending' "
            "WHEN MATCHED THEN UPDATE SET status = 'superseded', resolved_at = current_timestamp()",
        )
