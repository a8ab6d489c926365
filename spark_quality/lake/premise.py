"""Commit a batch only while what its verdicts assume of the target still holds.

Delta sees a conflict only with commits that follow the start of a write, and the rules ran before that. So the commits
since the rules ran are examined first. The write's own plan then reads the target, and fails if it finds other files
than those that were examined. That read also makes Delta raise a conflict for any commit during the write.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from pyspark.sql import DataFrame
from pyspark.sql.functions import expr

from spark_quality import sql
from spark_quality.errors import RunConflict
from spark_quality.lake.ledger import Ledger
from spark_quality.lake.target import TargetTable
from spark_quality.sql.fields import find

_CHANGED = "spark_quality_target_has_changed"


class Outdated(Exception):
    """Nothing was written to the target, and the batch is to be judged again. The ledger is as the attempt left it."""

    def __init__(self, state: Ledger) -> None:
        self.state = state


@dataclass(frozen=True)
class Key:
    """Columns or paths whose values no stored row had, and the other columns that this depends on."""

    columns: Sequence[str]
    reads: Sequence[str]
    nulls_equal: bool


@dataclass(frozen=True)
class Premise:
    keys: Sequence[Key] = ()
    replays: bool = False  # The rows are records that were pending.
    can_be_overwritten: bool = False  # An overwrite would supersede those records.

    @property
    def needs_guard(self) -> bool:
        return bool(self.keys) or self.can_be_overwritten


def examine(premise: Premise, rows: DataFrame, state: Ledger, since: int) -> None:
    """Raise unless the premise, which held at a version, holds at the ledger's."""
    if state.version <= since:
        return
    runs = [run for run in state.unrecorded if (run.target_version or 0) > since]
    undone = any(undo.back_to is not None and undo.version > since for undo in state.unrecorded_undos)
    if premise.replays and (undone or any(run.replaces or run.revision for run in runs)):
        raise RunConflict(
            f"An overwrite, a rerun or a RESTORE of {state.tables.target} landed during the replay, and may have "
            "superseded its records, so they were not written. Replay those that are still pending."
        )
    if any(_is_taken(key, rows, state.tables.target, since, state.version) for key in premise.keys):
        raise Outdated(state)


def _is_taken(key: Key, rows: DataFrame, target: TargetTable, before: int, now: int) -> bool:
    """Whether a stored row that is new or changed between two versions has the key of one of the rows."""

    def keys(frame: DataFrame, side: str) -> DataFrame | None:
        fields = [find(frame.schema, column) for column in key.columns]
        read = {name: field.value for name in key.reads if (field := find(frame.schema, name))}
        values = [f"{field.value} AS {side}{at}" for at, field in enumerate(fields) if field]
        return frame.selectExpr(*values, f"to_json({sql.struct(read)}) AS {side}") if all(fields) and read else None

    own, changed = keys(rows, "own"), keys(target.read(now), "stored")
    if own is None or changed is None:
        return False
    if before >= 0 and (earlier := keys(target.read(before), "stored")) is not None:
        changed = changed.exceptAll(earlier)
    same = sql.all_of(f"own{at} {'<=>' if key.nulls_equal else '='} stored{at}" for at in range(len(key.columns)))
    return not changed.join(own, expr(same), "left_semi").isEmpty()


def guarded(rows: DataFrame, target: TargetTable, version: int) -> DataFrame:
    """The rows, in a plan that fails unless the target has the files of this version."""
    digest = "struct(count(1), sum(CAST(hash(_metadata.file_name) AS BIGINT)))"
    then, now = (
        target.read(version).selectExpr(f"{digest} AS _dq_then"),
        target.read().selectExpr(f"{digest} AS _dq_now"),
    )
    same = then.crossJoin(now).where(f"IF(_dq_then <=> _dq_now, true, raise_error('{_CHANGED}') IS NULL)")
    return rows.crossJoin(same.hint("broadcast")).drop("_dq_then", "_dq_now")


def is_refusal(error: BaseException) -> bool:
    """Whether a guarded write failed for its guard, and so committed nothing."""
    return (_CHANGED in str(error) and "USER_RAISED_EXCEPTION" in str(error)) or f"Exception: {_CHANGED}" in str(error)
