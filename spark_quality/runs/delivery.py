"""Turn a judged batch into the finished frames that the lake commits."""

from __future__ import annotations

import math

from pyspark.sql import DataFrame

from spark_quality import sql
from spark_quality.errors import ConfigError
from spark_quality.lake import ledger
from spark_quality.lake.delivery import Delivery, TargetRows
from spark_quality.lake.ledger import Ledger
from spark_quality.lake.premise import Key, Premise
from spark_quality.lake.record import RunRecord
from spark_quality.rules import Unique
from spark_quality.rules.base import FLAGGING
from spark_quality.runs.attempt import Attempt
from spark_quality.runs.evaluation import Evaluation
from spark_quality.schema import encoding
from spark_quality.schema.working_columns import (
    CORRECTION,
    DELETE,
    FORCED,
    IN_TARGET,
    MOVED,
    RECORD_ID,
    ROW,
    UNREADABLE,
)
from spark_quality.spark import jvm

_SMALL_BATCH = 100_000
_RECORDS_PER_FILE = 500_000


def refuse_unsafe_write(attempt: Attempt, state: Ledger, found: Evaluation) -> None:
    spec, target, plan = attempt.spec, state.tables.target, found.plan
    if spec.require_certified and (signed := ledger.certified_fingerprint(state.tables)) != spec._fingerprint:
        fact = "has never been certified" if signed is None else "has changed since it was last certified"
        raise ConfigError(
            f"Gate {spec.name} {fact}, and require_certified is set. "
            "Review it, then run: spark-quality certify GATE.yml --by NAME"
        )
    merges_unordered = target.settings.is_keyed and plan.fit.written and not plan.stored_order
    if merges_unordered and attempt.is_named and not found.stops and not jvm.takes_private_settings(target.spark):
        raise ConfigError(
            "This Spark gives a MERGE no idempotence marker, so a retry could overwrite newer rows. "
            "Set target.order_by to a column of the table that grows with each change."
        )


def prepared(attempt: Attempt, found: Evaluation, record: RunRecord) -> Delivery:
    routes, counts, copies = found.routes, found.measured.rows, found.measured.copies
    if replays := found.task.from_quarantine:
        quarantined = _side_rows(found, routes.copied, copies)  # The records that fail again are there already.
    else:
        quarantined = _side_rows(found, sql.any_of([routes.quarantined, routes.copied]), counts.quarantined + copies)
    # A micro-batch that follows one that this process wrote is at its first attempt.
    follows_own_batch = attempt.kind.reads == "stream" and attempt.request.ledger is not None
    return Delivery(
        record=record,
        marker=attempt.marker,
        target=_target_rows(found) if found.plan.fit.written else None,
        quarantined=quarantined,
        flagged=_side_rows(found, routes.flagged, counts.flagged) if attempt.spec.side_table("flagged") else None,
        claims=_claims(found, str(attempt.request.by)) if replays else None,
        premise=_premise(found),
        is_rerun=attempt.request.rerun,
        may_have_rivals=(attempt.is_named and not follows_own_batch) or attempt.first_id is not None,
    )


def _premise(found: Evaluation) -> Premise | None:
    task = found.task
    merge_keys = task.spec.target.keys if task.spec.target else ()
    keys = [
        Key(rule._subjects(), sorted({*rule._reads(), *merge_keys}), rule.nulls_equal)
        for rule in task.rules
        if isinstance(rule, Unique) and rule.scope == "target"
    ]
    if task.spec.target and task.spec.target.replaces and not task.spec.target.replace_where:
        keys = []  # No stored row is left to clash with.
    premise = Premise(keys, replays=task.from_quarantine, can_be_overwritten=bool(task.overwrites.conditions))
    return premise if keys or task.from_quarantine else None


def _target_rows(found: Evaluation) -> TargetRows:
    plan, spec = found.plan, found.task.spec
    frame = found.for_target(DELETE, FORCED) if spec.target and spec.target.is_keyed else found.for_target()
    checks = (item.check for item in plan.bits.marked)
    skipped_flags = [check.name for check in checks if check.skipped and check.action in FLAGGING]
    return TargetRows(frame, plan.fit, spec.flag_column, plan.stored_order, skipped_flags)


def _side_rows(found: Evaluation, condition: str, count: int) -> DataFrame | None:
    """The `count` rows that meet the condition, as they arrived and in few files."""
    if not count:
        return None
    routes, total = found.routes, found.measured.rows.input
    rows = found.rows.where(condition).selectExpr(
        ROW,
        f"{routes.violations} AS violations",
        f"{encoding.encoded(routes.originals, routes.arrived)} AS record",
        f"{sql.text(sql.columns(routes.arrived.fields))} AS record_schema",
        f"{routes.copied} AS in_target",
    )
    if total <= _SMALL_BATCH:
        return rows.coalesce(1)
    # With more than a tenth, each task has enough of them for a file of its own.
    return rows.repartition(math.ceil(count / _RECORDS_PER_FILE)) if count < total / 10 else rows


def _claims(found: Evaluation, by: str) -> DataFrame:
    """What becomes of each replayed record, should this attempt land."""
    routes = found.routes
    status = sql.first_case([(routes.blocked, "'pending'"), (routes.superseded, "'superseded'")], "'replayed'")
    # The next replay starts from the correction, and must not take another row's key for the copy's own.
    correction = f"IF({IN_TARGET} AND {MOVED} OR {UNREADABLE}, NULL, {CORRECTION})"
    return found.rows.selectExpr(
        f"{RECORD_ID} AS record_id",
        f"{status} AS status",
        f"{routes.violations} AS violations",
        f"{correction} AS correction",
        f"IF({correction} IS NULL, NULL, {sql.text(sql.columns(routes.arrived.fields))}) AS correction_schema",
        f"{sql.text(by)} AS resolved_by",
    )
