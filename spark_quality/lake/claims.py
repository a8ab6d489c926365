"""A replay claims its records before it writes the target. The claims of the attempt that landed then come true.

Marking records after the write would load them twice after a crash, and marking them before would lose them.
"""

from __future__ import annotations

from pyspark.sql import DataFrame

from spark_quality import sql
from spark_quality.lake.ledger import Ledger
from spark_quality.lake.record import REPLAY, RunRecord
from spark_quality.lake.side_tables import SideTable

_CORRECTION = ("correction", "correction_schema")
_CLAIMED = ("status", "violations", *_CORRECTION)
_RESOLUTION = ("resolved_by", "resolved_at", "resolved_by_run")
_UNDONE = "undone/"  # It stands before the run id of a claim that had come true until a RESTORE.


def claim(quarantine: SideTable, fates: DataFrame, attempt: RunRecord) -> None:
    """Add an attempt's claim to each record. `fates` has a row for each, with `record_id` and the claim's fields."""
    fields = {
        "attempt_id": sql.text(attempt.attempt_id),
        "run_id": sql.text(attempt.run_id),
        **{name: name for name in (*_CLAIMED, "resolved_by")},
        "resolved_at": sql.timestamp(attempt.finished_at),
    }
    quarantine.merge(
        fates.selectExpr("record_id", f"array({sql.struct(fields)}) AS claim"),
        f"ON t.{quarantine.ours} AND t.record_id = s.record_id "
        "WHEN MATCHED THEN UPDATE SET t.claims = coalesce(concat(t.claims, s.claim), s.claim)",
    )


def settled(attempt: str) -> dict[str, str]:
    """SQL for the quarantine's columns once the claim of an attempt, given as SQL, has come true."""
    own = f"get(filter(claims, c -> c.attempt_id = {attempt}), 0)"
    resolves = f"{own}.status != 'pending'"
    values = {name: f"IF({resolves}, {own}.{name}, {name})" for name in ("status", "resolved_by", "resolved_at")}
    values["resolved_by_run"] = f"IF({resolves}, {own}.run_id, resolved_by_run)"
    values["violations"] = f"IF({own}.status = 'pending', {own}.violations, violations)"
    for name in _CORRECTION:
        values[name] = f"IF({own} IS NULL, {name}, {own}.{name})"
    return values


def settle(state: Ledger, number: int, attempt_id: str) -> None:
    """Make a landed replay's claims true, and clear those of the attempts that lost to it."""
    quarantine, attempt = state.tables.quarantine, sql.text(attempt_id)
    over = sql.is_true(f"try_cast(substr(c.run_id, {len(REPLAY) + 1}) AS BIGINT) <= {number}")
    values = settled(attempt) | {"claims": f"filter(claims, c -> NOT {over})"}
    changes = ", ".join(f"{name} = {value}" for name, value in values.items())
    # The replays of another target have numbers of their own.
    own = f"c.attempt_id = {attempt} OR ({state.owner.side_rows(quarantine)} AND {over})"
    quarantine.run(f"UPDATE {quarantine.name} SET {changes} WHERE {quarantine.ours} AND exists(claims, c -> {own})")


def after_restores(restored: str, stands: str) -> list[dict[str, str]]:
    """SQL for the quarantine's columns as RESTOREs have left them, in two steps.

    `restored` is an array of the undone replays, and `stands` says whether the record's own run stands.
    """
    undone = sql.is_true(f"array_contains({restored}, resolved_by_run)")
    reopened = f"{undone} OR (status = 'superseded' AND {stands} AND coalesce(resolved_by_run, run_id) = run_id)"
    first = {name: f"IF({reopened}, NULL, {name})" for name in _RESOLUTION} | {
        "status": f"IF({reopened}, 'pending', status)"
    }
    first |= {name: f"IF({undone}, NULL, {name})" for name in _CORRECTION}
    run = f"substr({{}}.run_id, {len(_UNDONE) + 1})".format
    is_back = f"startswith(c.run_id, '{_UNDONE}') AND NOT array_contains({restored}, {run('c')})"
    back = f"IF(status = 'pending', get(filter(claims, c -> {is_back}), 0), NULL)"
    values = {name: f"{back}.{name}" for name in ("status", "resolved_by", "resolved_at", *_CORRECTION)}
    values["resolved_by_run"] = run(back)
    return [first, {name: f"IF({back} IS NULL, {name}, {value})" for name, value in values.items()}]


def reopen(quarantine: SideTable, pending: DataFrame) -> None:
    """Store that a RESTORE has made records pending again. `pending` are all that readers see as pending.

    The undone replay's verdict is kept as a claim, which comes true again if another RESTORE brings that replay back.
    """
    closed = quarantine.rows().where("status != 'pending'").join(pending.select("record_id"), "record_id", "left_semi")
    if closed.isEmpty():
        return
    fields = {"attempt_id": "CAST(NULL AS STRING)", "run_id": f"concat('{_UNDONE}', t.resolved_by_run)"}
    kept = sql.struct(fields | {name: f"t.{name}" for name in (*_CLAIMED, "resolved_by", "resolved_at")})
    by_replay = sql.is_true(f"startswith(t.resolved_by_run, '{REPLAY}')")
    values = dict.fromkeys(_RESOLUTION, "NULL") | {name: f"IF({by_replay}, NULL, t.{name})" for name in _CORRECTION}
    values["claims"] = f"IF({by_replay}, coalesce(concat(t.claims, array({kept})), array({kept})), t.claims)"
    quarantine.merge(
        closed.select("record_id", "resolved_at"),
        f"ON t.{quarantine.ours} AND t.record_id = s.record_id WHEN MATCHED AND t.resolved_at <=> s.resolved_at "
        f"THEN UPDATE SET status = 'pending', {', '.join(f'{name} = {value}' for name, value in values.items())}",
    )
