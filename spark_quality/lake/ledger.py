"""Which runs have landed. The target's commit is the run, and the runs table follows the target's history."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pyspark.sql import DataFrame

from spark_quality import sql
from spark_quality.lake.history import Commit
from spark_quality.lake.record import REPLAY, RunRecord
from spark_quality.lake.side_tables import AS_JSON
from spark_quality.lake.table import Marker
from spark_quality.lake.tables import GateTables
from spark_quality.schema.stored import StoredTable
from spark_quality.spark.threads import side_by_side

# SQL over the rows of the runs table.
LANDED = "status = 'succeeded' AND kind IN ('write', 'replay')"
REPLAY_NUMBER = f"IF(kind = 'replay', try_cast(substr(run_id, {len(REPLAY) + 1}) AS BIGINT), NULL)"
IS_LATEST = "revision = max(revision) OVER (PARTITION BY run_id)"  # Among landed records, no rerun has followed it.


@dataclass(frozen=True)
class Ledger:
    """What the target and the runs table said when a run looked. The functions below return a new one."""

    tables: GateTables
    target: StoredTable | None = None  # The target's description, if it existed.
    target_id: str | None = None
    recorded_up_to: int = -1  # The gate's commits up to this version of the target are in the runs table.
    commits: tuple[Commit, ...] = ()  # The target's commits after that version.
    landed: tuple[RunRecord, ...] = ()  # The landed records of the run id that was asked for, oldest revision first.

    @property
    def unrecorded(self) -> list[RunRecord]:
        """The runs that the target's history has and the runs table may lack, oldest first."""
        found: dict[str, RunRecord] = {}
        for commit in self.commits:
            if record := RunRecord.from_note(commit.note, self.tables.gate):
                landed = replace(record, target_version=commit.version, target_id=self.target_id)
                found.setdefault(record.attempt_id, landed)  # A compaction that follows a commit can repeat its note.
        return list(found.values())

    @property
    def next_revision(self) -> int:
        return self.landed[-1].revision + 1 if self.landed else 0


def read(tables: GateTables, run_id: str | None = None, *, for_writing: bool = False) -> Ledger:
    """Read the target and the runs table. `for_writing` also refuses side tables that this release must not write."""

    def describe() -> StoredTable | None:
        for table in tables.sides if for_writing else ():
            table.exists()
        return tables.target.describe()

    steps: list[Callable[[], Any]] = [describe, lambda: _recorded(tables, run_id)]
    target, (versions, records) = side_by_side(tables.spark, steps)
    if any(record.target_id not in (None, target and target.id) for record in records):
        target = tables.target.describe()  # A parallel job may have created the target in between.
    target_id = target.id if target else None
    ledger = with_new_commits(Ledger(tables, target, target_id, versions.get(target_id, -1)))
    landed = {record.attempt_id: record for record in (*records, *ledger.unrecorded) if record.run_id == run_id}
    return replace(ledger, landed=tuple(sorted(landed.values(), key=lambda record: record.revision)))


def _recorded(tables: GateTables, run_id: str | None) -> tuple[dict[str | None, int], list[RunRecord]]:
    """One pass over the runs table gives the last recorded version of each target, and the records of a run id."""
    if not tables.runs.exists():
        return {}, []
    wanted = "false" if run_id is None else f"run_id = {sql.text(run_id)}"
    found = {"version": "max(target_version)", "records": f"collect_list(IF({wanted}, {AS_JSON}, NULL))"}
    rows = sql.grouped(tables.runs.rows().where(LANDED), ["target_id"], found).collect()
    versions = {row.k0: row.version for row in rows if row.version is not None}
    return versions, [RunRecord.from_row(json.loads(text)) for row in rows for text in row.records]


def recorded(tables: GateTables, run_id: str) -> list[RunRecord]:
    """The landed records of a run id that the runs table holds now."""
    return _recorded(tables, run_id)[1]


def resumed(ledger: Ledger, run_id: str | None) -> Ledger:
    """Bring the ledger that an earlier run of this process left up to date, without reading the runs table."""
    target = ledger.tables.target.describe()
    if (target.id if target else None) != ledger.target_id:
        return read(ledger.tables, run_id, for_writing=True)
    return replace(ledger, target=target, landed=())


def with_new_commits(ledger: Ledger) -> Ledger:
    commits = ledger.tables.target.history(ledger.recorded_up_to) if ledger.target_id else []
    return replace(ledger, commits=tuple(commits))


def caught_up(ledger: Ledger) -> Ledger:
    """Store the records that only the target's history has.

    They go oldest first, each with its version as marker, so each is stored once however many jobs do this.
    """
    tables = ledger.tables
    for record in ledger.unrecorded:
        marker = Marker.named("runs", tables.gate, str(record.target_id), version=record.target_version or 0)
        tables.store(record, marker)
    return replace(ledger, recorded_up_to=ledger.commits[-1].version, commits=()) if ledger.commits else ledger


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
