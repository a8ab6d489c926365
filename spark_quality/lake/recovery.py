"""Rebuild the record of a run whose commit left the target's log before the record was stored."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from pyspark.sql.functions import expr

from spark_quality import sql
from spark_quality.lake.ledger import Ledger
from spark_quality.lake.record import GUESSED, RunRecord
from spark_quality.lake.table import Marker
from spark_quality.lake.tables import GateTables
from spark_quality.results import RowCounts


@dataclass(frozen=True)
class Trace:
    """What an attempt left in the side tables. A count is None where the gate has no such table."""

    attempt_id: str
    recorded_at: datetime
    quarantined: int
    flagged: int | None


def store_lost_record(state: Ledger, retry: RunRecord, marker: Marker | None) -> RunRecord:
    """Store and return the record of the attempt that landed, as far as the side tables and a retry's record tell."""
    tables = state.tables
    found = _from_claims(tables, retry) if retry.kind == "replay" else rebuilt(retry, traces(tables, retry))
    record = replace(found, target_id=state.target_id)
    tables.store(record, marker)
    return record


def _from_claims(tables: GateTables, retry: RunRecord) -> RunRecord:
    """Rebuild a replay's record from the claims that it left in the quarantine."""
    others = f"run_id = {sql.text(retry.run_id)} AND attempt_id != {sql.text(retry.attempt_id)}"
    claims = tables.quarantine.rows().selectExpr("inline(claims)").where(others)
    counts = ("count(1) AS input", "count_if(status = 'pending') AS left", "max(resolved_at) AS at")
    last = max(claims.groupBy("attempt_id").agg(*map(expr, counts)).collect(), key=lambda row: row.at, default=None)
    rows = RowCounts(last.input, written=last.input - last.left, quarantined=last.left) if last else RowCounts()
    return replace(retry, attempt_id=last.attempt_id if last else "unknown", rows=rows, rules=(), drift=())


def traces(tables: GateTables, record: RunRecord) -> list[Trace]:
    """Side rows that other attempts of this run left behind. If there are none, the one that landed had none."""
    others = f"run_id = {sql.text(record.run_id)} AND revision = {record.revision}"
    others += f" AND attempt_id != {sql.text(record.attempt_id)}"
    found: dict[tuple[str, datetime], dict[str, int]] = {}
    for table in tables.sides:
        turned_away = "NOT in_target" if table is tables.quarantine else "true"
        rows = table.rows().where(f"{others} AND {turned_away}").groupBy("attempt_id", "recorded_at").count()
        for attempt, moment, count in rows.collect():
            found.setdefault((attempt, moment), {})[table.role] = count
    found = found or {(f"{record.attempt_id}-earlier", datetime.min): {}}
    no_flagged = 0 if tables.flagged else None
    return [Trace(*key, rows.get("quarantine", 0), rows.get("flagged", no_flagged)) for key, rows in found.items()]


def rebuilt(record: RunRecord, others: Sequence[Trace]) -> RunRecord:
    """A retry's record, made over to the attempt that most likely landed.

    Attempts before and after that one may have left side rows too, some only a part. An attempt with the retry's
    counts stored all of its own. If there is none, the input has changed, and the winner is a guess that removes none.
    """
    own = record.rows.quarantined, record.rows.flagged

    def counts(trace: Trace) -> tuple[int, int]:
        return trace.quarantined, own[1] if trace.flagged is None else trace.flagged

    def likelihood(trace: Trace) -> tuple[bool, int, datetime]:
        return counts(trace) == own, bool(trace.quarantined) + bool(trace.flagged), trace.recorded_at

    winner = max(others, key=likelihood)
    record = replace(record, attempt_id=winner.attempt_id, target_version=None)
    if counts(winner) == own:
        return record
    quarantined, flagged = counts(winner)
    total = record.rows.input - own[0] + quarantined
    rows = replace(record.rows, input=total, quarantined=quarantined, flagged=flagged)
    return replace(record, rows=rows, rules=(), files_fingerprint=GUESSED)
