"""Discard and purge stored records."""

from __future__ import annotations

import logging
from datetime import timedelta

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.functions import expr

from spark_quality import sql
from spark_quality.config.models import GateSpec
from spark_quality.errors import ConfigError
from spark_quality.lake import ledger, recovery, standing
from spark_quality.lake.ledger import Ledger
from spark_quality.lake.record import GUESSED, LANDED
from spark_quality.lake.side_tables import SideTable
from spark_quality.lake.standing import EVERY_ROW
from spark_quality.lake.summary import IS_NAMED
from spark_quality.lake.tables import GateTables
from spark_quality.quarantine import removal, selection
from spark_quality.quarantine.removal import SAMPLES, Removed
from spark_quality.report.wording import counted
from spark_quality.runs.inputs import now
from spark_quality.spark import jvm

log = logging.getLogger("spark_quality")

_MAY_STILL_LAND = timedelta(days=1)


def discard(spark: SparkSession, spec: GateSpec, where: str, note: str, by: str | None) -> int:
    if where is None or not note.strip():
        raise ConfigError("A discard needs a note and a where; to discard every pending record, pass true.")
    tables = GateTables(spark, spec)
    state = selection.caught_up(tables)
    if not tables.quarantine.exists():
        return 0
    # The note is data of the MERGE and not part of its text, which Delta keeps in the table's history.
    chosen = selection.pending(state, spec, where).selectExpr("record_id", f"{sql.text(note)} AS note")
    return tables.quarantine.merge(
        chosen,
        "ON t.record_id = s.record_id WHEN MATCHED AND t.status = 'pending' THEN UPDATE SET status = 'discarded', "
        f"note = s.note, resolved_at = {sql.timestamp(now())}, resolved_by = {sql.text(selection.who(spark, by))}",
    )


def purge(spark: SparkSession, spec: GateSpec, older_than: timedelta, *, pending: bool, runs: bool) -> Removed:
    if not isinstance(older_than, timedelta) or older_than < timedelta():
        raise ConfigError("older_than is a timedelta that is not negative.")
    tables = GateTables(spark, spec)
    state = selection.caught_up(tables)
    edge, abandoned = (sql.timestamp(now() - age) for age in (older_than, max(older_than, _MAY_STILL_LAND)))
    unrecorded = _unrecorded_attempts(state)
    never_landed = "false"
    if unrecorded:
        if recovery.from_history(state, lambda run: run.attempt_id in unrecorded):
            state = selection.caught_up(tables)
        never_landed = _absent_from_the_log(state)
    counts, notes = [], []
    for table in tables.sides:
        due = f"recorded_at < {edge}"
        if table is tables.quarantine:
            due = f"IF(status = 'pending', {due if pending else 'false'}, resolved_at < {edge})"
        lost = f"recorded_at < {abandoned} AND (has_lost OR {never_landed} OR {due})"
        rows = _own_rows(state, table)
        counts.append(removal.delete(table, rows.where(f"IF(has_landed, {due}, {lost})")))
        doubtful = f"NOT has_landed AND NOT has_lost AND status = 'pending' AND NOT {never_landed}"
        if unrecorded and table is tables.quarantine and (kept := rows.where(doubtful).count()):
            notes.append(
                f"The quarantine table keeps {counted(kept, 'pending record')} of runs that have no record and may "
                "have landed. Retry such a run to see its records, or purge pending records to delete them."
            )
            log.warning("%s", notes[-1])
    old = f"{tables.runs.ours} AND {state.owner.runs} AND started_at < {edge} AND size({SAMPLES}) > 0"
    samples = tables.runs.rows().where(old).selectExpr(f"sum(size({SAMPLES}))").collect()[0][0] or 0
    if samples:
        tables.runs.run(f"UPDATE {tables.runs.name} SET stop_reasons = {removal.without_samples('true')} WHERE {old}")
    return removal.finished(tables, counts, samples, _trim_runs(state, edge) if runs else 0, notes)


def _own_rows(state: Ledger, table: SideTable) -> DataFrame:
    """The owner's rows, with `has_landed` where a record says so, and `has_lost` where another attempt's does."""
    landed = state.tables.runs.rows().where(LANDED).selectExpr("*", f"{state.owner.runs} AS is_own")
    attempts = landed.groupBy("attempt_id").agg(expr("bool_or(is_own) AS is_own"))
    sure = landed.where(f"is_own AND NOT files_fingerprint <=> '{GUESSED}'")
    winners = sure.selectExpr("run_id", "revision", "true AS has_winner").distinct()
    rows = table.rows().join(attempts, "attempt_id", "left").join(winners, ["run_id", "revision"], "left")
    rows = rows.where(f"coalesce(is_own, {state.owner.side_rows(table)})")
    return rows.selectExpr("*", "is_own IS NOT NULL AS has_landed", "has_winner IS NOT NULL AS has_lost")


def _unrecorded_attempts(state: Ledger) -> set[str]:
    """The attempts that have side rows, and of whose run the runs table knows no landing."""
    found = (_own_rows(state, table).where("NOT has_landed AND NOT has_lost") for table in state.tables.sides)
    return {row.attempt_id for rows in found for row in rows.select("attempt_id").distinct().collect()}


def _absent_from_the_log(state: Ledger) -> str:
    """SQL for the side rows whose attempt would be in the target's log if it had landed.

    A row of the first release may be another target's, and a batch that is quarantined whole makes no commit there.
    """
    if state.target_id is None:
        return "false"
    history = state.tables.spark.sql(f"DESCRIBE HISTORY {state.tables.target.name}")
    start = history.selectExpr("min(unix_micros(timestamp))").collect()[0][0]
    whole = "exists(violations, v -> startswith(v.rule, 'batch_quarantined'))"
    return f"(unix_micros(recorded_at) > {start} AND target IS NOT NULL AND NOT {whole})"


def _trim_runs(state: Ledger, edge: str) -> int:
    """Delete the old records that no stored row, retry, replay or sign-off depends on."""
    tables, target = state.tables, state.tables.target
    if not tables.runs.exists():
        return 0
    state = ledger.read(tables)
    stored = tables.quarantine.rows().select("attempt_id")
    stored = stored.union(tables.flagged.rows().select("attempt_id")) if tables.flagged else stored
    has_rows = stored.distinct().selectExpr("attempt_id", "true AS has_rows")
    # Without its record, only its marker keeps a run id from landing again.
    expires = state.target is None or "delta.setTransactionRetentionDuration" in state.target.properties
    is_marked = not expires and (not target.settings.is_keyed or jvm.takes_private_settings(tables.spark))
    has_marker = f"{str(is_marked).lower()} AND fate = 'stands' AND target_id <=> {sql.text(str(state.target_id))}"
    needed = [
        "has_rows IS NOT NULL",
        f"{IS_NAMED} AND NOT ({has_marker})",
        "max(revision) OVER (PARTITION BY run_id) > 0",
        # The newest of a target, of the replays and of each stream say where those stand.
        "turn = max(turn) OVER (PARTITION BY target_id, regexp_extract(run_id, '^(replay|[0-9a-f-]{36})/', 1))",
        # A later overwrite or replay bears on the records that are still stored.
        f"(replaces IS NOT NULL OR kind = 'replay') AND turn > min(IF(has_rows, turn, NULL)) OVER ({EVERY_ROW})",
    ]
    landed = standing.landed(state).join(has_rows, "attempt_id", "left")
    kept = landed.selectExpr("attempt_id", f"{sql.is_true(sql.any_of(needed))} AS is_needed").where("is_needed")
    old = standing.records(state).where(f"finished_at < {edge} AND kind NOT IN ('certify', 'accept')")
    doomed = old.select("attempt_id").distinct().join(kept, "attempt_id", "left_anti")
    return tables.runs.merge(
        doomed, f"ON t.{tables.runs.ours} AND t.attempt_id = s.attempt_id WHEN MATCHED THEN DELETE"
    )
