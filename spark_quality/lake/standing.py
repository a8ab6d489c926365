"""Which of the landed runs still count, after reruns, overwrites and what others have done to the target."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass

from pyspark.sql import DataFrame

from spark_quality import sql
from spark_quality.lake import undoing
from spark_quality.lake.ledger import Ledger
from spark_quality.lake.record import LANDED, UNDO, RunRecord
from spark_quality.lake.side_tables import records_frame
from spark_quality.lake.undoing import POSITION, Fate, Undo

EVERY_ROW = "PARTITION BY kind IS NULL"  # A window over all records.
_MOST_DELETES = 5  # Each DELETE that is looked into costs a read of the target.


def records(state: Ledger) -> DataFrame:
    """The owner's records of runs, with their `fate`. Some may so far be only in the target's history."""
    rows = state.tables.runs.rows().where(f"{state.owner.runs} AND NOT {UNDO}")
    if late := state.unrecorded:
        known = sql.texts(record.attempt_id for record in late)
        rows = rows.where(f"NOT ({LANDED} AND attempt_id IN ({known}))").union(records_frame(state.tables.spark, late))
    if any(undo.starts_epoch for undos in state.undos.values() for undo in undos):
        # A copy of the target can bring back a run that an earlier copy took out. It is then recorded again.
        newest = "coalesce(epoch, 0) = max(coalesce(epoch, 0)) OVER (PARTITION BY attempt_id, status) AS _dq_newest"
        rows = rows.selectExpr("*", newest).where("_dq_newest").drop("_dq_newest")
    fates = ((f"target_id = {sql.text(table)}", undoing.fate_sql(undos)) for table, undos in state.undos.items())
    return rows.selectExpr("*", sql.first_case(fates, "'stands'") + " AS fate")


def landed(state: Ledger) -> DataFrame:
    """The landed records, with `turn`, by which they sort in the order of their commits, and two verdicts.

    `is_latest` says that no RESTORE has undone the run and no rerun has followed it. `stands` adds that no overwrite of
    the same rows, or of all, has.
    """
    table = "min(finished_at) OVER (PARTITION BY target_id)"  # A target may have been dropped and made again.
    turn = f"struct({table} AS t, coalesce({POSITION}, -1) AS v, finished_at) AS turn"
    ordered = records(state).where(LANDED).selectExpr("*", turn, "fate != 'restored' AS is_left")
    latest = "is_left AND revision = max(revision) OVER (PARTITION BY is_left, run_id)"
    same = "replaces IS NULL OR turn = max(turn) OVER (PARTITION BY is_left, replaces)"
    whole = "coalesce(turn >= max(IF(replaces = 'true', turn, NULL)) OVER (PARTITION BY is_left), true)"
    return ordered.selectExpr("*", f"{latest} AS is_latest", f"{sql.all_of([latest, same, whole])} AS stands")


@dataclass(frozen=True)
class Landing:
    """A landed run, and what has become of its rows."""

    record: RunRecord
    fate: Fate = "stands"
    thinned_at: int | None = None  # The newest version at which somebody else deleted or overwrote some rows.


def latest(state: Ledger) -> Landing | None:
    """Of the ledger's run id, the newest revision whose rows are in the target, or else the newest of all."""
    found = []
    for record in reversed(state.landed):
        found.append(of(state, record))
        if found[-1].fate == "stands" and record.target_id in (None, state.target_id):
            return found[-1]
    return found[0] if found else None


def of(state: Ledger, record: RunRecord) -> Landing:
    target, version = state.tables.target, record.target_version
    if record.target_id is None or record.target_id != state.target_id:
        return Landing(record)
    # A record that was rebuilt has no version, so no undo is known to follow it.
    undos = list(state.undos.get(record.target_id, ())) if version is not None else []
    since = target.history(version) if version is not None else []
    if not state.epoch:  # The first release may have written on after an undo, and stored no record of it.
        undos += [undo for undo in undoing.among(since, 0) if all(undo.version != own.version for own in undos)]
    others = [commit for commit in since if not RunRecord.from_note(commit.note, state.tables.names)]
    thinning = [commit.version for commit in others if commit.operation == "DELETE" or commit.overwrites]
    # A DELETE with a condition may have left no row, and so may a commit that the log no longer holds.
    has_gap = version is None or (since and since[0].version > version + 1)
    for suspect in (*thinning[-_MOST_DELETES:], *([state.version] if has_gap and target.settings.only_adds else [])):
        with suppress(Exception):  # Its files may have been vacuumed, and then it had rows.
            undos += [Undo(state.epoch, suspect, None)] if target.read(suspect).isEmpty() else []
    fate = undoing.fate(record.epoch, version or 0, undos)
    if not record.rows.written:
        return Landing(record, "restored" if fate == "restored" else "stands")
    return Landing(record, fate, max(thinning, default=None))
