"""The commits of one attempt, in the order that lets a retry complete whatever a crash leaves."""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from spark_quality import sql
from spark_quality.lake import claims, ledger, leftovers, modes, premise, recovery, watermarks
from spark_quality.lake.delivery import Delivery, TargetRows
from spark_quality.lake.ledger import Ledger
from spark_quality.lake.record import RunRecord
from spark_quality.lake.side_tables import SideTable
from spark_quality.lake.table import TRIES, Marker
from spark_quality.lake.tables import GateTables
from spark_quality.spark.errors import safe_message
from spark_quality.spark.threads import side_by_side

log = logging.getLogger("spark_quality")


def land(delivery: Delivery, state: Ledger) -> tuple[RunRecord, Ledger]:
    """Return the record of the attempt that won, which may be another, and the ledger after it.

    It raises `Outdated` if the batch must be judged again. Side rows are never removed after an error, because
    the target's commit may still land.
    """
    _store_side_rows(delivery, state.tables)
    if delivery.target is None:
        return _land_without_target(delivery, state), state
    untidy, marks = watermarks.checked(state, delivery.record, may_have_rivals=delivery.may_have_rivals)
    record = replace(delivery.record, watermarks=marks, oldest_run=state.oldest_run)
    state = _prepare_target(delivery.target, state)
    winner, state = _write_target(record, delivery, delivery.target, state)
    if winner.attempt_id != record.attempt_id or state.landed:
        untidy = state.tables.sides  # This attempt's own rows must go, or those of the run that it repeats.
    try:
        state = _finish(winner, untidy, state)
    except Exception as error:
        log.warning("The run has landed. The next run will store its record: %s", safe_message(error))
    return winner, state


def _store_side_rows(delivery: Delivery, tables: GateTables) -> None:
    if delivery.claims is not None:
        claims.claim(tables.quarantine, delivery.claims, delivery.record)
    parts = zip(tables.sides, (delivery.quarantined, delivery.flagged), strict=False)
    if tasks := [partial(table.append_rows, rows, delivery.record) for table, rows in parts if rows is not None]:
        log.info("Storing quarantined and flagged rows")
        side_by_side(tables.spark, tasks)


def _prepare_target(rows: TargetRows, state: Ledger) -> Ledger:
    target = state.tables.target
    log.info("Writing %s", target)
    if state.target_id is None:
        target.create_for(rows.fit, rows.flag_column)
        state = replace(state, target_id=target.detail().id)
    target.evolve(rows.fit)
    return state


def _write_target(record: RunRecord, delivery: Delivery, rows: TargetRows, state: Ledger) -> tuple[RunRecord, Ledger]:
    """This commit is the run. The target's history then says which attempt made it."""
    target, marker, failure = state.tables.target, delivery.marker, None
    reread = partial(ledger.read, state.tables, record.run_id)
    try:
        if delivery.premise:
            _write_on_premise(record, marker, rows, delivery.premise, state)
        else:
            modes.write(target, rows, record, marker)
    except Exception as error:
        failure = error  # An error does not prove that nothing was committed.
    state = ledger.with_new_commits(state)
    if not (_winner(record, state.unrecorded) or failure or marker or _winner(record, reread().landed)):
        target.seal(record, None)  # Delta commits nothing for a write that changes nothing.
        state = ledger.with_new_commits(state)
    if winner := _winner(record, state.unrecorded):
        return winner, state
    if failure:
        raise failure
    # Delta knew the marker from a commit that is older than this attempt, or the target's folder was put back.
    state = ledger.caught_up(reread())
    if winner := _winner(record, state.landed):
        return winner, state
    logged = recovery.from_history(state, lambda run: run.run_id == record.run_id)
    winner = _winner(record, logged) or recovery.store_lost_record(state, record)
    if delivery.is_rerun:
        raise premise.Outdated(state)  # The run that it repeats had lost its record, so it took that run's revision.
    return winner, reread()


def _write_on_premise(
    record: RunRecord, marker: Marker | None, rows: TargetRows, assumed: premise.Premise, state: Ledger
) -> None:
    target = state.tables.target
    for _ in range(TRIES):
        since, state = state.version, ledger.with_new_commits(state)
        if _winner(record, state.unrecorded):
            return
        premise.examine(assumed, rows.frame, state, since)
        frame = premise.guarded(rows.frame, target, state.version) if assumed.needs_guard else rows.frame
        try:
            return modes.write(target, replace(rows, frame=frame), record, marker)
        except Exception as error:
            if not premise.is_refusal(error):
                raise
    raise premise.Outdated(state)


def _finish(winner: RunRecord, untidy: Sequence[SideTable], state: Ledger) -> Ledger:
    """Store the record, and remove the side rows of the attempts that lost."""
    tables = state.tables
    log.info("Storing the run record")
    tasks: list[Callable[[], Any]] = [partial(ledger.caught_up, state)]
    tasks += leftovers.removals(state.owner, untidy, [*state.landed, winner])
    after: Ledger = side_by_side(tables.spark, tasks)[0]
    if winner.replaces:
        leftovers.supersede_overwritten(tables)
    return after


def _land_without_target(delivery: Delivery, state: Ledger) -> RunRecord:
    """A batch that is quarantined whole has no schema for the target, so its record is its commit."""
    marker, record = delivery.marker, delivery.record
    if marker:  # The runs table may serve several targets.
        marker = Marker.named(*marker.parts, str(record.target), version=marker.version)
    state.tables.store(replace(record, replaces=None), marker)
    landed = ledger.recorded(state, f"run_id = {sql.text(record.run_id)}")
    leftovers.remove(state, landed)
    return _winner(record, landed) or record


def _winner(own: RunRecord, landed: Sequence[RunRecord]) -> RunRecord | None:
    return next((record for record in landed if (record.run_id, record.revision) == (own.run_id, own.revision)), None)
