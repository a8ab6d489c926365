"""Store again the record of a landed run that the runs table lacks, from the target's log or else as a guess."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from pyspark.sql.functions import expr

from spark_quality import sql
from spark_quality.lake import ledger
from spark_quality.lake.ledger import Ledger
from spark_quality.lake.record import GUESSED, RunRecord
from spark_quality.lake.table import Marker
from spark_quality.results import RowCounts


@dataclass(frozen=True)
class Trace:
    """What an attempt left in the side tables. A count is None where the gate has no such table."""

    attempt_id: str
    recorded_at: datetime
    quarantined: int
    flagged: int | None


def from_history(state: Ledger, is_wanted: Callable[[RunRecord], bool]) -> list[RunRecord]:
    """Store and return the wanted runs of the target's whole log. The caller knows that they have no record."""
    starts = [undo for undo in state.undos.get(str(state.target_id), ()) if undo.starts_epoch]
    found = []
    for run in filter(is_wanted, state.runs_among(state.tables.target.history(-1))):
        epoch = max((undo.epoch for undo in starts if undo.version < (run.target_version or 0)), default=0)
        found.append(replace(run, epoch=epoch))
        _store_once(state, found[-1])
    return found


def _store_once(state: Ledger, record: RunRecord) -> None:
    """Store a record unless its run has one. Of two jobs that both find none, the marker lets the first store it."""
    runs = state.tables.runs
    version = runs.version() if runs.exists() else 0
    if not ledger.recorded(state, f"run_id = {sql.text(record.run_id)} AND revision = {record.revision}"):
        marker = Marker.named("again", str(record.target_id), record.run_id, str(record.revision), version=version)
        state.tables.store(record, marker)


def store_lost_record(state: Ledger, retry: RunRecord) -> RunRecord:
    """Store and return the record of the attempt that landed, as far as the side tables and a retry's record tell."""
    found = _from_claims(state, retry) if retry.kind == "replay" else rebuilt(retry, traces(state, retry))
    record = replace(found, target_id=state.target_id, epoch=state.epoch)
    _store_once(state, record)
    return record


def _from_claims(state: Ledger, retry: RunRecord) -> RunRecord:
    """Rebuild a replay's record from the claims that it left in the quarantine."""
    others = f"run_id = {sql.text(retry.run_id)} AND attempt_id != {sql.text(retry.attempt_id)}"
    own = state.tables.quarantine.rows().where(state.owner.runs)
    claims = own.selectExpr("inline(claims)").where(others)
    counts = ("count(1) AS input", "count_if(status = 'pending') AS `left`", "max(resolved_at) AS at")
    last = max(claims.groupBy("attempt_id").agg(*map(expr, counts)).collect(), key=lambda row: row.at, default=None)
    rows = RowCounts(last.input, written=last.input - last.left, quarantined=last.left) if last else RowCounts()
    return replace(retry, attempt_id=last.attempt_id if last else "unknown", rows=rows, rules=(), drift=())


def traces(state: Ledger, record: RunRecord) -> list[Trace]:
    """Side rows that other attempts of this run left behind. If there are none, the one that landed had none."""
    others = f"run_id = {sql.text(record.run_id)} AND revision = {record.revision}"
    others += f" AND attempt_id != {sql.text(record.attempt_id)} AND {state.owner.runs}"
    tables = state.tables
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
