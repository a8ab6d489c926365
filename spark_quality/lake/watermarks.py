"""Tell from a side table's history whether other attempts at a run have left rows in it.

Looking for such rows would make Delta rebuild the table's state, which costs as much as an append. So each append of
side rows names its attempt in its commit, and a run's record holds a watermark for each side table. The next run reads
only the commits after that. Wherever the history cannot tell, the table itself is read.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from spark_quality import sql
from spark_quality.config.fingerprint import digest
from spark_quality.lake.history import Commit
from spark_quality.lake.ledger import Ledger
from spark_quality.lake.record import LANDED, RunRecord, Watermark
from spark_quality.lake.side_tables import ROWS_NOTE, SideTable
from spark_quality.spark.threads import side_by_side

MOST_RUNS = 50  # A watermark lists at most this many run ids, so that the record stays small.
_MOST_COMMITS = 200  # Reading the table costs less than reading more of its history.

# These operations bring no attempt's rows. A gate's MERGE on a side table only updates or deletes.
_HARMLESS = {"CREATE TABLE", "DELETE", "UPDATE", "MERGE", "OPTIMIZE", "VACUUM START", "VACUUM END", "SET TBLPROPERTIES"}


def checked(state: Ledger, own: RunRecord, *, may_have_rivals: bool) -> tuple[list[SideTable], tuple[Watermark, ...]]:
    """The side tables that may hold rows of other attempts at this run, and the watermarks once those are removed."""
    before, sides = state.previous.watermarks if state.previous else (), state.tables.sides
    if not may_have_rivals:
        return [], before
    by_table = {mark.table: mark for mark in before}
    tasks = [partial(_check, table, by_table.get(table.role), state, own) for table in sides]
    found = side_by_side(state.tables.spark, tasks)
    untidy = [table for table, (is_untidy, _) in zip(sides, found, strict=True) if is_untidy]
    return untidy, tuple(mark for _, mark in found if mark)


def _check(table: SideTable, before: Watermark | None, state: Ledger, own: RunRecord) -> tuple[bool, Watermark | None]:
    try:
        if not table.exists():
            return False, None
        mark = _current(table, before, state, own)
    except Exception:
        return True, None  # The run need not fail for this. The removal reports a table that stays unreadable.
    if mark.runs is None:
        return True, mark
    return own.run_id in mark.runs, replace(mark, runs=tuple(run for run in mark.runs if run != own.run_id))


def _current(table: SideTable, before: Watermark | None, state: Ledger, own: RunRecord) -> Watermark:
    commits: Sequence[Commit] = ()
    if before is None or before.runs is not None:
        commits = table.history(before.version - 1 if before else -1, most=_MOST_COMMITS)
        if mark := advanced(before, table.role, commits, own, state.tables.names[:-1]):
            return mark
    elif 0 <= table.version() - before.version < _MOST_COMMITS:
        return before  # There were too many to list, and it is too soon to count them again.
    newest = (commits or table.history(-1, most=0))[-1]  # It is taken first, so the read below misses nothing up to it.
    runs = _runs_with_loose_rows(table, state, own)
    return _at(newest, table.role, runs if len(runs) <= MOST_RUNS else None)


def advanced(
    before: Watermark | None, table: str, commits: Sequence[Commit], own: RunRecord, formerly: Sequence[str] = ()
) -> Watermark | None:
    """The watermark after the commits, or None if they do not tell whose rows they bring.

    The commits must start at the earlier watermark's commit, or at the table's creation if there is no watermark.
    """
    if not commits or (_at(commits[0], table, before.runs) != before if before else commits[0].version != 0):
        return None
    runs = list(before.runs or ()) if before else []
    for commit in commits[1:] if before else commits:
        if commit.operation in _HARMLESS:
            continue
        if commit.operation != "WRITE" or not (commit.note or "").startswith(f'{{"{ROWS_NOTE}": '):
            return None  # It is an older release's append, a RESTORE, or something else that can bring any rows.
        writer = json.loads(str(commit.note))[ROWS_NOTE]
        if writer["gate"] in (own.gate, *formerly) and writer["attempt_id"] != own.attempt_id:
            runs.append(writer["run_id"])
    # An append's note is unique, so it marks the table better than a later commit with none.
    last = next((commit for commit in reversed(commits) if commit.operation == "WRITE" and commit.note), commits[0])
    return _at(last, table, list(dict.fromkeys(runs))) if len(set(runs)) <= MOST_RUNS else None


def _at(commit: Commit, table: str, runs: Sequence[str] | None) -> Watermark:
    return Watermark(
        table, commit.version, digest([commit.operation, commit.note]), None if runs is None else tuple(runs)
    )


def _runs_with_loose_rows(table: SideTable, state: Ledger, own: RunRecord) -> list[str]:
    """The run ids that have rows of an attempt with no landed record, up to one more than a watermark takes."""
    others = table.rows().where(f"attempt_id != {sql.text(own.attempt_id)}").select("attempt_id", "run_id")
    loose = others.join(state.tables.runs.rows().where(LANDED), "attempt_id", "left_anti")
    return [row.run_id for row in loose.select("run_id").distinct().limit(MOST_RUNS + 1).collect()]
