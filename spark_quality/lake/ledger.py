"""Which runs have landed. The target's commit is the run, and the runs table follows the target's history."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timezone
from typing import Any

from spark_quality import sql
from spark_quality.lake import summary, undoing
from spark_quality.lake.history import Commit
from spark_quality.lake.ownership import Owner
from spark_quality.lake.record import LANDED, REPLAY, RunRecord
from spark_quality.lake.side_tables import AS_JSON
from spark_quality.lake.table import Marker
from spark_quality.lake.tables import GateTables
from spark_quality.lake.undoing import Undo
from spark_quality.schema.stored import StoredTable
from spark_quality.spark import delta_log
from spark_quality.spark.threads import side_by_side

_MOST_MISSED = 2000  # An upgraded gate looks for undos in this many commits. A retry looks in all since its run.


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
    epoch: int = 0  # See `undoing`.
    starts_epoch: bool = False  # The target's folder was put back to `recorded_up_to`, and no record says so yet.

    # Only `read` fills these in. A ledger that the markers gave has no use for them.
    known_owner: Owner | None = field(default=None, compare=False)
    recorded_undos: Mapping[str, tuple[Undo, ...]] = field(default_factory=dict, compare=False)
    recorded_replay: tuple[int, str] | None = field(default=None, compare=False)
    earlier_gates: tuple[str, ...] = ()
    missed_undos: tuple[Undo, ...] = ()  # Those before a run of the first release, which stored none.

    @property
    def owner(self) -> Owner:
        return self.known_owner or Owner((str(self.tables.target),))

    @property
    def version(self) -> int:
        """The newest version of the target that the ledger has seen."""
        return self.commits[-1].version if self.commits else self.recorded_up_to

    @property
    def unrecorded(self) -> list[RunRecord]:
        """The runs that the target's history has and the runs table may lack, oldest first."""
        return [replace(record, epoch=self.epoch) for record in self.runs_among(self.commits)]

    def runs_among(self, commits: Sequence[Commit]) -> list[RunRecord]:
        found: dict[str, RunRecord] = {}
        for commit in commits:
            # A compaction that follows a commit can repeat its note.
            if commit.operation != "OPTIMIZE" and (record := RunRecord.from_note(commit.note, self.tables.names)):
                landed = replace(record, target_version=commit.version, target_id=self.target_id)
                found.setdefault(record.attempt_id, landed)
        return list(found.values())

    @property
    def unrecorded_undos(self) -> list[Undo]:
        start = [Undo(self.epoch, self.recorded_up_to, self.recorded_up_to)] if self.starts_epoch else []
        return [*self.missed_undos, *start, *undoing.among(self.commits, self.epoch)]

    @property
    def undos(self) -> Mapping[str, tuple[Undo, ...]]:
        """By the id of the target, for each that has any."""
        if not (late := self.unrecorded_undos):
            return self.recorded_undos
        table = str(self.target_id)
        return {**self.recorded_undos, table: (*self.recorded_undos.get(table, ()), *late)}

    @property
    def last_replay(self) -> tuple[int, str] | None:
        """The number and the attempt of the last replay that landed."""
        late = [
            (int(run.run_id.removeprefix(REPLAY)), run.attempt_id) for run in self.unrecorded if run.kind == "replay"
        ]
        return max(filter(None, [self.recorded_replay, *late]), default=None)

    @property
    def next_revision(self) -> int:
        return self.landed[-1].revision + 1 if self.landed else 0


def read(tables: GateTables, run_id: str | None = None) -> Ledger:
    """Read the target and the runs table, with the landed records of a run id."""
    steps: list[Callable[[], Any]] = [tables.target.describe, lambda: summary.groups(tables, run_id)]
    target, groups = side_by_side(tables.spark, steps)
    if any(row.has_run and row.target_id not in (None, target and target.id) for row in groups):
        target = tables.target.describe()  # A parallel job may have created the target in between.
    known = summary.summed(tables, groups, target.id if target else None)
    ledger = replace(
        _from_version(tables, target, known.version),
        epoch=known.epoch,
        oldest_run=known.oldest_run,
        known_owner=known.owner,
        recorded_undos=known.undos,
        recorded_replay=known.last_replay,
        earlier_gates=known.earlier_gates,
    )
    if _was_put_back(ledger, known):
        ledger = _in_new_epoch(ledger)
    elif ledger.previous and _is_of_first_release(ledger.previous):
        commits = tables.target.history(max(known.version - _MOST_MISSED, -1))
        found = undoing.among((commit for commit in commits if commit.version < known.version), known.epoch)
        stored = {undo.version for undo in known.undos.get(str(ledger.target_id), ())}
        ledger = replace(ledger, missed_undos=tuple(undo for undo in found if undo.version not in stored))
    is_recorded = any(row.has_run and row.gate in tables.names for row in groups)
    records = recorded(ledger, f"run_id = {sql.text(str(run_id))}") if is_recorded else []
    by_epoch = sorted((*records, *ledger.unrecorded), key=lambda record: record.epoch)
    landed = {record.attempt_id: record for record in by_epoch if record.run_id == run_id}
    return replace(ledger, landed=tuple(sorted(landed.values(), key=lambda record: record.revision)))


def _is_of_first_release(run: RunRecord) -> bool:
    return run.contents_fingerprint is None


def _was_put_back(ledger: Ledger, known: summary.Summary) -> bool:
    """Whether the target lacks the newest commit that has a record, as when a copy has taken its folder's place."""
    if known.version < 0 or (ledger.previous and ledger.previous.attempt_id == known.attempt_id):
        return False
    commits = ledger.tables.target.history(known.version - 1)
    if not commits:
        return ledger.tables.target.version() < known.version
    if commits[0].version > known.version:
        return False  # The log has been cleaned of it.
    undo = max(known.undos.get(str(ledger.target_id), ()), key=lambda undo: undo.position, default=None)
    is_that_undo = undo is not None and (undo.starts_epoch or undoing.among(commits[:1], known.epoch))
    return known.attempt_id is not None or not is_that_undo


def _in_new_epoch(ledger: Ledger) -> Ledger:
    """Start again from the newest run that the runs table and the target's history agree on."""
    commits, table = ledger.tables.target.history(-1), str(ledger.target_id)
    starts = [undo for undo in ledger.recorded_undos.get(table, ()) if undo.starts_epoch]
    rows = ledger.tables.runs.rows().where(f"{LANDED} AND target_id = {sql.text(table)}")
    rows = rows.where(f"target_version >= {commits[0].version} AND {undoing.fate_sql(starts)} = 'stands'")
    known = {tuple(row) for row in rows.select("attempt_id", "target_version").collect()}
    shared = [run.target_version for run in ledger.runs_among(commits) if (run.attempt_id, run.target_version) in known]
    version = max(filter(None, shared), default=max(commits[0].version - 1, 0))
    later = tuple(commit for commit in commits if commit.version > version)
    return replace(
        ledger, epoch=ledger.epoch + 1, starts_epoch=True, recorded_up_to=version, commits=later, previous=None
    )


def read_for_writing(tables: GateTables, run_id: str | None = None) -> Ledger:
    """Read the ledger the cheapest way, and store each record that a crash has left out of the runs table.

    The result may only presume that the run id is new. `confirmed` makes sure.
    """
    # Asking whether a side table exists refuses one of a newer format, before anything is written.
    steps: list[Callable[[], Any]] = [
        lambda: _from_markers(tables, run_id) or read(tables, run_id),
        lambda: [table.exists() for table in tables.sides],
    ]
    return caught_up(side_by_side(tables.spark, steps)[0])


def _from_markers(tables: GateTables, run_id: str | None) -> Ledger | None:
    """The ledger of a gate whose markers in the runs table show one target and no surprise. No row is read for it."""
    if not tables.runs.exists() or summary.GIVEN_BY_A_GATE.fullmatch(run_id or ""):
        return None
    known = [Marker(*pair) for pair in (delta_log.known_markers(tables.runs.read()) or {}).items()]
    own = [item for item in known if set(item.parts[1:2]) & set(tables.names)]
    if len(own) != 1 or (target := tables.target.describe()) is None:
        return None  # A second marker stands for another target, or for a run that landed with no commit to this one.
    version = own[0].version
    if own[0] != _record_marker(tables, target.id, version) or version >= undoing.EPOCH_LENGTH:
        return None
    if any(item.parts[2:] == [target.id] and item.version < version for item in known):
        return None  # Another gate has written the target, perhaps this one under an earlier name.
    ledger = _from_version(tables, target, version)
    if ledger.previous is None or _is_of_first_release(ledger.previous):
        return None
    if any(item.run_id == run_id for item in (ledger.previous, *ledger.unrecorded)):
        return None
    return replace(ledger, oldest_run=ledger.previous.oldest_run)


def is_presumed(ledger: Ledger) -> bool:
    """Whether the ledger came from markers, and so has not looked a run id up."""
    return ledger.known_owner is None


def confirmed(ledger: Ledger, run_id: str) -> Ledger:
    """Look a run id up, in the target's markers if they prove it new, and else in the runs table."""
    tables = ledger.tables

    def stored(name: str) -> int | None:
        return tables.target.marker_version(tables.run_marker(name, 0))

    # A table can let its markers expire. The oldest goes first, so while that stands as it was written, all do.
    if not is_presumed(ledger) or (ledger.oldest_run and stored(ledger.oldest_run) == 0 and stored(run_id) == -1):
        return ledger
    return caught_up(read(tables, run_id))


def _from_version(tables: GateTables, target: StoredTable | None, recorded_up_to: int) -> Ledger:
    if target is None:
        return Ledger(tables)
    commits, previous = tables.target.history(max(recorded_up_to - 1, -1)), None
    if commits and commits[0].version == recorded_up_to:
        previous = RunRecord.from_note(commits.pop(0).note, tables.names)
    return Ledger(tables, target, target.id, recorded_up_to, tuple(commits), previous=previous)


def recorded(ledger: Ledger, condition: str) -> list[RunRecord]:
    """The landed records that the runs table holds now, and that meet a condition."""
    rows = ledger.tables.runs.rows().where(sql.all_of([LANDED, ledger.owner.runs, condition]))
    return [RunRecord.from_row(json.loads(row[0])) for row in rows.selectExpr(AS_JSON).collect()]


def resumed(ledger: Ledger, run_id: str | None) -> Ledger:
    """Bring the ledger that an earlier run of this process left up to date, without reading the runs table."""
    target = ledger.tables.target.describe()
    if (target.id if target else None) != ledger.target_id:
        return caught_up(read(ledger.tables, run_id))
    return replace(ledger, target=target, landed=(), earlier_gates=(), known_owner=ledger.owner)


def with_new_commits(ledger: Ledger) -> Ledger:
    commits = ledger.tables.target.history(ledger.recorded_up_to) if ledger.target_id else []
    return replace(ledger, commits=tuple(commits))


def caught_up(ledger: Ledger) -> Ledger:
    """Store the records of the runs and undos that only the target's history has."""
    runs = ledger.unrecorded
    late = [*runs, *(_record_of(ledger, undo) for undo in ledger.unrecorded_undos)]
    for record in sorted(late, key=lambda record: record.target_version or 0):
        place = undoing.position(record.epoch, record.target_version or 0)
        marker = _record_marker(ledger.tables, str(record.target_id), place)
        is_missed = any(undo.position == place for undo in ledger.missed_undos)  # The usual marker has passed it.
        ledger.tables.store(record, Marker.named("missed", f"{marker.app}/{place}", version=0) if is_missed else marker)
    return replace(
        ledger,
        recorded_up_to=ledger.version,
        commits=(),
        starts_epoch=False,
        missed_undos=(),
        previous=runs[-1] if runs else ledger.previous,
        recorded_undos=ledger.undos,
        recorded_replay=ledger.last_replay,
    )


def _record_of(ledger: Ledger, undo: Undo) -> RunRecord:
    name, now = f"undo/{ledger.target_id}/{undo.position}", datetime.now(timezone.utc)
    return RunRecord(
        gate=ledger.tables.names[-1],
        run_id=name,
        attempt_id=name,
        kind="undo",
        status="succeeded",
        started_at=now,
        finished_at=now,
        as_of=now,
        target=str(ledger.tables.target),
        target_id=ledger.target_id,
        target_version=undo.version,
        epoch=undo.epoch,
        back_to=undo.back_to,
    )


def _record_marker(tables: GateTables, target_id: str, position: int) -> Marker:
    """Records go oldest first, with their position as marker. So each is stored once, by whichever job."""
    return tables.marker("runs", target_id, version=position)


def certified_fingerprint(tables: GateTables) -> str | None:
    """A sign-off is of the rules, so it holds for each of the gate's targets."""
    signed = tables.runs.rows().where("kind = 'certify' AND status = 'succeeded'")
    fingerprint: str | None = signed.selectExpr("max_by(rules_fingerprint, finished_at)").collect()[0][0]
    return fingerprint
