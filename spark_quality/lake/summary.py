"""One pass over a few columns of the runs table, which tells a gate how far it has come with its target."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pyspark.sql import Row

from spark_quality import sql
from spark_quality.lake import ownership
from spark_quality.lake.ownership import Owner
from spark_quality.lake.record import LANDED, REPLAY_NUMBER, UNDO
from spark_quality.lake.tables import GateTables
from spark_quality.lake.undoing import EPOCH_LENGTH, POSITION, Undo

# A run with no id gets one of the first form, and a micro-batch one of the second. Neither has a marker of its own.
GIVEN_BY_A_GATE = re.compile(r"^([0-9]{8}T[0-9]{6}-[0-9a-f]{12}|[0-9a-f-]{36}/[0-9]+)$")
IS_NAMED = f"(kind = 'write' AND run_id NOT RLIKE {sql.text(GIVEN_BY_A_GATE.pattern)})"


@dataclass(frozen=True)
class Summary:
    owner: Owner
    undos: Mapping[str, tuple[Undo, ...]]  # By the id of the target.
    last_replay: tuple[int, str] | None  # Its number and its attempt.
    earlier_gates: tuple[str, ...]  # Other gates that wrote the target before this one did, and not since.
    epoch: int = 0
    version: int = -1  # The newest version of the target that has a record.
    attempt_id: str | None = None  # The attempt that made that version, unless it is an undo.
    oldest_run: str | None = None


def groups(tables: GateTables, run_id: str | None) -> Sequence[Row]:
    """A row for each gate and target in the runs table."""
    if not tables.runs.exists():
        return []
    has_marker = f"{LANDED} AND revision = 0 AND {IS_NAMED}"
    newest = f"struct({POSITION} AS position, IF({LANDED}, attempt_id, NULL) AS attempt_id)"
    replay = f"struct({REPLAY_NUMBER} AS number, attempt_id)"
    found = {
        "oldest_run": f"min(IF({has_marker} AND target_version IS NOT NULL, struct({POSITION}, run_id), NULL))",
        "first": f"min(IF({LANDED}, {POSITION}, NULL))",
        "newest": f"max(IF(({LANDED} OR {UNDO}) AND target_version IS NOT NULL, {newest}, NULL))",
        "replay": f"max(IF({LANDED} AND {REPLAY_NUMBER} IS NOT NULL, {replay}, NULL))",
        "undos": f"collect_list(IF({UNDO}, struct(epoch, target_version, back_to), NULL))",
        "has_run": "false" if run_id is None else f"bool_or({LANDED} AND run_id = {sql.text(run_id)})",
    }
    rows = sql.grouped(tables.runs.rows_of_all_gates(), ["gate", "target", "target_id"], found)
    return rows.toDF("gate", "target", "target_id", *found).collect()


def summed(tables: GateTables, rows: Sequence[Row], target_id: str | None) -> Summary:
    at = ownership.addresses(str(tables.target), target_id, {(row.target, row.target_id) for row in rows})
    here = [row for row in rows if row.target is None or row.target in at]
    own = [row for row in here if row.gate in tables.names]
    current = [row for row in own if row.target_id == target_id and row.newest]
    undos: dict[str, tuple[Undo, ...]] = {}
    for row in own:
        undos[row.target_id] = (*undos.get(row.target_id, ()), *(Undo(*undo) for undo in row.undos))
    first = min((row.first for row in current if row.first is not None), default=float("inf"))
    others = [row for row in here if row.gate not in tables.names and row.target_id == target_id and row.newest]
    still_at_work = {row.gate for row in others if row.newest.position > first}
    newest = max((row.newest for row in current), key=lambda item: item.position, default=None)
    epoch, version = divmod(newest.position, EPOCH_LENGTH) if newest else (0, -1)
    return Summary(
        owner=Owner(tuple(at), any(row.gate in tables.names and row not in own for row in rows)),
        undos={table: found for table, found in undos.items() if found},
        last_replay=max((tuple(row.replay) for row in own if row.replay), default=None),
        earlier_gates=tuple(sorted({row.gate for row in others} - still_at_work)),
        epoch=epoch,
        version=version,
        attempt_id=newest.attempt_id if newest else None,
        oldest_run=min((tuple(row.oldest_run) for row in current if row.oldest_run), default=(0, None))[1],
    )
