"""Which runs have landed. The target's commit is the run, and the runs table follows the target's history."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pyspark.sql import DataFrame, Row

from spark_quality import sql
from spark_quality.lake.history import Commit
from spark_quality.lake.record import REPLAY, RunRecord
from spark_quality.lake.side_tables import AS_JSON
from spark_quality.lake.table import Marker
from spark_quality.lake.tables import GateTables
from spark_quality.schema.stored import StoredTable
from spark_quality.spark import delta_log
from spark_quality.spark.threads import side_by_side

# SQL over the rows of the runs table.
LANDED = "status = 'succeeded' AND kind IN ('write', 'replay')"
REPLAY_NUMBER = f"IF(kind = 'replay', try_cast(substr(run_id, {len(REPLAY) + 1}) AS BIGINT), NULL)"
IS_LATEST = "revision = max(revision) OVER (PARTITION BY run_id)"  # Among landed records, no rerun has followed it.

# A run with no id gets one of the first form, and a micro-batch one of the second. Neither has a marker of its own.
_GIVEN_BY_A_GATE = re.compile(r"^([0-9]{8}T[0-9]{6}-[0-9a-f]{12}|[0-9a-f-]{36}/[0-9]+)$")


@dataclass(frozen=True)
class Ledger:
    """What the target and the runs table said when a run looked. The functions below return a new one."""

    tables: GateTables
    target: StoredTable | None = None  # The target's description, if it existed.
    target_id: str | None = None
    recorded_up_to: int = -1  # The gate's commits up to this version of the target are in the runs table.
    commits: tuple[Commit, ...] = ()  # The target's commits after that version.
    landed: tuple[RunRecord, ...] = ()  # The landed records of the run id that was asked for, oldest revision first.
    previous: RunRecord | None = None  # The newest recorded run, if its commit is still in the log.
    oldest_run: str | None = None  # The first run id that left a marker of its own in the target.

    @property
    def unrecorded(self) -> list[RunRecord]:
        """The runs that the target's history has and the runs table may lack, oldest first."""
        found: dict[str, RunRecord] = {}
        for commit in self.commits:
            # A compaction that follows a commit can repeat its note.
            if commit.operation != "OPTIMIZE" and (record := RunRecord.from_note(commit.note, self.tables.gate)):
                landed = replace(record, target_version=commit.version, target_id=self.target_id)
                found.setdefault(record.attempt_id, landed)
        return list(found.values())

    @property
    def next_revision(self) -> int:
        return self.landed[-1].revision + 1 if self.landed else 0


def read(tables: GateTables, run_id: str | None = None) -> Ledger:
    """Read the target and the runs table, with the landed records of a run id."""
    steps: list[Callable[[], Any]] = [tables.target.describe, lambda: _summary(tables, run_id)]
    target, by_target = side_by_side(tables.spark, steps)
    records = recorded(tables, str(run_id)) if any(row.has_run for row in by_target.values()) else []
    if any(record.target_id not in (None, target and target.id) for record in records):
        target = tables.target.describe()  # A parallel job may have created the target in between.
    own = by_target.get(target.id if target else None)
    ledger = _from_version(tables, target, own.version if own else -1)
    landed = {record.attempt_id: record for record in (*records, *ledger.unrecorded) if record.run_id == run_id}
    by_revision = sorted(landed.values(), key=lambda record: record.revision)
    return replace(ledger, landed=tuple(by_revision), oldest_run=own.oldest_run if own else None)


def read_for_writing(tables: GateTables, run_id: str | None = None, marker: Marker | None = None) -> Ledger:
    """Read the ledger the cheapest way, and store each record that a crash has left out of the runs table.

    `marker` is the one that the first attempt at the run id has.
    """
    # Asking whether a side table exists refuses one of a newer format, before anything is written.
    steps: list[Callable[[], Any]] = [
        lambda: _from_markers(tables, run_id, marker) or read(tables, run_id),
        lambda: [table.exists() for table in tables.sides],
    ]
    return caught_up(side_by_side(tables.spark, steps)[0])


def _from_markers(tables: GateTables, run_id: str | None, marker: Marker | None) -> Ledger | None:
    """The ledger of a run that is new, if the markers of the two tables prove that. No row is read for it."""
    if not tables.runs.exists() or _GIVEN_BY_A_GATE.fullmatch(run_id or ""):
        return None
    known = (Marker(*pair) for pair in (delta_log.known_markers(tables.runs.read()) or {}).items())
    own = [item for item in known if item.parts[1:2] == [tables.gate]]
    if len(own) != 1 or (target := tables.target.describe()) is None:
        return None  # A second marker stands for another target, or for a run that landed with no commit to this one.
    if own[0] != _record_marker(tables, target.id, own[0].version):
        return None
    ledger = _from_version(tables, target, own[0].version)
    if ledger.previous is None:
        return None
    ledger = replace(ledger, oldest_run=ledger.previous.oldest_run)
    if marker is None:
        return ledger
    # A table can let its markers expire. The oldest goes first, so while that stands as it was written, all do.
    if not ledger.oldest_run or tables.target.marker_version(run_marker(tables.gate, ledger.oldest_run, 0)) != 0:
        return None
    stored = tables.target.marker_version(marker)
    is_new = stored is not None and stored < marker.version and all(item.run_id != run_id for item in ledger.unrecorded)
    return ledger if is_new else None


def _from_version(tables: GateTables, target: StoredTable | None, recorded_up_to: int) -> Ledger:
    if target is None:
        return Ledger(tables)
    commits, previous = tables.target.history(max(recorded_up_to - 1, -1)), None
    if commits and commits[0].version == recorded_up_to:
        previous = RunRecord.from_note(commits.pop(0).note, tables.gate)
    return Ledger(tables, target, target.id, recorded_up_to, tuple(commits), previous=previous)


def _summary(tables: GateTables, run_id: str | None) -> dict[str | None, Row]:
    """One pass over a few columns of the runs table gives a row for each target that the gate has written."""
    if not tables.runs.exists():
        return {}
    has_marker = f"kind = 'write' AND revision = 0 AND run_id NOT RLIKE {sql.text(_GIVEN_BY_A_GATE.pattern)}"
    found = {
        "oldest_run": f"min_by(run_id, IF({has_marker}, target_version, NULL))",
        "version": "coalesce(max(target_version), -1)",
        "has_run": "false" if run_id is None else f"bool_or(run_id = {sql.text(run_id)})",
    }
    return {row.k0: row for row in sql.grouped(tables.runs.rows().where(LANDED), ["target_id"], found).collect()}


def recorded(tables: GateTables, run_id: str) -> list[RunRecord]:
    """The landed records of a run id that the runs table holds now."""
    rows = tables.runs.rows().where(f"{LANDED} AND run_id = {sql.text(run_id)}").selectExpr(AS_JSON).collect()
    return [RunRecord.from_row(json.loads(row[0])) for row in rows]


def resumed(ledger: Ledger, run_id: str | None) -> Ledger:
    """Bring the ledger that an earlier run of this process left up to date, without reading the runs table."""
    target = ledger.tables.target.describe()
    if (target.id if target else None) != ledger.target_id:
        return caught_up(read(ledger.tables, run_id))
    return replace(ledger, target=target, landed=())


def with_new_commits(ledger: Ledger) -> Ledger:
    commits = ledger.tables.target.history(ledger.recorded_up_to) if ledger.target_id else []
    return replace(ledger, commits=tuple(commits))


def caught_up(ledger: Ledger) -> Ledger:
    """Store the records that only the target's history has."""
    previous = ledger.previous
    for previous in ledger.unrecorded:
        marker = _record_marker(ledger.tables, str(previous.target_id), previous.target_version or 0)
        ledger.tables.store(previous, marker)
    newest = ledger.commits[-1].version if ledger.commits else ledger.recorded_up_to
    return replace(ledger, recorded_up_to=newest, commits=(), previous=previous)


def run_marker(gate: str, run_id: str, revision: int) -> Marker:
    return Marker.named("run", gate, run_id, version=revision)


def _record_marker(tables: GateTables, target_id: str, version: int) -> Marker:
    """Records go oldest first, with their target's version as marker. So each is stored once, by whichever job."""
    return Marker.named("runs", tables.gate, target_id, version=version)


def commits_since_landing(ledger: Ledger) -> Sequence[Commit]:
    """The target's commits after the newest landed record of the run id. Any of them may have undone it."""
    latest = ledger.landed[-1] if ledger.landed else None
    if latest is None or latest.target_version is None or latest.target_id != ledger.target_id:
        return ()
    return ledger.tables.target.history(latest.target_version)


def certified_fingerprint(tables: GateTables) -> str | None:
    signed = tables.runs.rows().where("kind = 'certify' AND status = 'succeeded'")
    fingerprint: str | None = signed.selectExpr("max_by(rules_fingerprint, finished_at)").collect()[0][0]
    return fingerprint


def standing(landed: DataFrame) -> DataFrame:
    """Add `stands`: whether no rerun has taken a run's place, and no overwrite of the same rows or of all."""
    table = "min(finished_at) OVER (PARTITION BY target_id)"  # A target may have been dropped and made again.
    ordered = landed.selectExpr("*", f"struct({table} AS t, coalesce(target_version, -1) AS v, finished_at) AS turn")
    same = "replaces IS NULL OR turn = max(turn) OVER (PARTITION BY replaces)"
    whole = "coalesce(turn >= max(IF(replaces = 'true', turn, NULL)) OVER (PARTITION BY gate), true)"
    return ordered.selectExpr("*", f"{sql.all_of([IS_LATEST, same, whole])} AS stands")
