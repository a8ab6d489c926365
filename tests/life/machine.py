"""The steps of a table's life. Each acts on one of two lanes, which share their quarantine and runs tables."""

import shutil
from collections import Counter
from copy import deepcopy
from datetime import timedelta

import pytest
from deltalake import DeltaTable
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

import spark_quality as sq
from tests.life.lane import Lane
from tests.life.model import MODES
from tests.support import stored

PICK = st.integers(0, 11)  # Which run, record or version, counted from the newest.
CRASH = st.integers(0, 7)


def picked(items, pick):
    items = sorted(items)
    return items[-1 - pick % len(items)]


def step(when=lambda lane: True, **arguments):
    """A step that cannot be taken becomes a write, and each is followed by the checks."""

    def decorate(action):
        def checked(self, which, **given):
            self.recent = [action.__name__, *self.recent[:2]]
            if self.folder is None:
                return
            lane, other = self.lanes[which], self.lanes[1 - which]
            untouched, taken = other.raw_records(), action
            if not (lane.model.versions and when(lane)):
                taken, given = Life.new_run, {}
            print(f"  lane {which}: {taken.__name__} {given}", flush=True)
            taken(self, lane, **given)
            lane.check_target()
            lane.check_records()
            other.check_target()
            assert other.raw_records() == untouched
            landed = (row for row in stored(self.folder / "runs") if row["status"] == "succeeded")
            assert max(Counter((row["attempt_id"], row["epoch"]) for row in landed).values(), default=1) == 1
            self.taken[taken.__name__] += 1

        checked.__name__ = action.__name__
        is_no_repeat = precondition(lambda self: action.__name__ not in self.recent)
        return is_no_repeat(rule(which=st.sampled_from((0, 0, 0, 1)), **arguments)(checked))

    return decorate


def has_pending(lane):
    return bool(lane.model.records("pending"))


class Life(RuleBasedStateMachine):
    def __init__(self, spark, folder, taken):
        """With no folder, the steps are drawn and not taken."""
        super().__init__()
        self.spark, self.folder, self.taken, self.recent = spark, folder, taken, []

    @initialize(
        modes=st.tuples(*[st.sampled_from(("append", *MODES))] * 2), second=st.sampled_from(("orders", "returns"))
    )
    def two_targets(self, modes, second):
        if self.folder:
            print(f"A new life, in the modes {modes}. The second gate is {second}.")
            lanes = zip(("orders", second), "ab", modes, strict=True)
            self.lanes = [Lane(self.spark, self.folder, *lane) for lane in lanes]

    def new_run(self, lane):
        lane.runs += 1
        assert not lane.write(lane.runs).already_committed
        assert lane.model.now.runs[lane.runs] == "stands"

    @step()
    def write(self, lane):
        self.new_run(lane)

    @step(crash=CRASH)
    def crash_in_a_write(self, lane, crash):
        lane.runs += 1
        lane.write(lane.runs, crash=crash)

    @step()
    def stop(self, lane):
        lane.runs += 1
        with pytest.raises(sq.JobStopped):
            lane.write(lane.runs, stops=True)
        assert lane.runs not in lane.model.now.runs

    @step(pick=PICK)
    def retry(self, lane, pick):
        """Whatever has happened to the run, the call or its advice leaves its rows in the target, once."""
        run, before = picked(range(1, lane.runs + 1), pick), deepcopy(lane.model.now)
        said = self.advice(lane, run)
        if before.runs.get(run) == "stands":
            assert lane.model.now == before
            assert said is None or (lane.has_forgotten and "has already landed" in said)
            return
        if said and "rerun=True" in said and "has already landed" not in said:
            said = self.advice(lane, run, rerun=True)
        if said and "RESTORE the target to before that replay" in said:
            earlier = [
                at for at, then in lane.model.versions.items() if not then.reloaded and then.runs.get(run) == "emptied"
            ]
            if not earlier:
                return
            self.restore_to(lane, max(earlier))
            said = self.advice(lane, run, rerun=True)
        assert lane.model.now.runs.get(run) == "stands" or (lane.has_forgotten and "its record" in said)

    def advice(self, lane, run, **options):
        try:
            notes = " ".join(lane.write(run, **options).notes)
        except sq.RunConflict as conflict:
            return str(conflict)
        return f"has already landed. {notes}" if "its record was lost" in notes else None

    @step(lambda lane: "stands" in lane.model.now.runs.values(), pick=PICK)
    def rerun(self, lane, pick):
        run = picked((run for run, fate in lane.model.now.runs.items() if fate == "stands"), pick)
        if lane.model.mode != "append":
            assert not lane.write(run, rerun=True).already_committed
            return
        with pytest.raises(sq.ConfigError, match="would double"):
            lane.write(run, rerun=True)

    @step(has_pending, pick=st.none() | PICK, change=st.sampled_from((100, 100, -1)))
    def replay(self, lane, pick, change):
        lane.replay(None if pick is None else picked(lane.model.records("pending"), pick)[0], change, None)

    @step(has_pending, crash=CRASH)
    def crash_in_a_replay(self, lane, crash):
        lane.replay(None, 100, crash)

    @step(has_pending, pick=PICK)
    def discard(self, lane, pick):
        record = picked(lane.model.records("pending"), pick)
        assert lane.gate().discard(self.spark, where=f"run = {record[0]}", note="a test") == 1
        lane.model.discarded.add(record)

    @step(lambda lane: lane.model.values, pick=PICK)
    def erase(self, lane, pick):
        run = picked(lane.model.values, pick)[0]
        lane.gate().erase(self.spark, where=f"run = {run}")
        lane.model.values = {record: value for record, value in lane.model.values.items() if record[0] != run}
        assert all(f'"run":{run},' not in row["record"] for row in lane.raw_records())

    @step(runs=st.booleans())
    def purge(self, lane, runs):
        lane.gate().purge(self.spark, older_than=timedelta(0), runs=runs)
        lane.has_forgotten |= runs
        left = {record for record, _ in lane.shown_records()} | set(lane.model.records("pending"))
        lane.model.values = {record: value for record, value in lane.model.values.items() if record in left}

    @step()
    def rename(self, lane):
        lane.names.append(f"{lane.names[-1]}+")

    def restore_to(self, lane, version, *, by_time=False):
        place = f"VERSION AS OF {version}"
        if by_time:
            history = self.spark.sql(f"DESCRIBE HISTORY {lane.table}").where(f"version = {version}")
            place = f"TIMESTAMP AS OF '{history.selectExpr('string(timestamp)').first()[0]}'"
        with lane.outsider():
            self.spark.sql(f"RESTORE {lane.table} TO {place}").collect()
            lane.model.restore(version)

    @step(lambda lane: len(lane.model.versions) > 1, pick=st.integers(0, 3), by_time=st.booleans())
    def restore(self, lane, pick, by_time):
        self.restore_to(lane, picked(sorted(lane.model.versions)[:-1], pick), by_time=by_time)

    @step(lambda lane: lane.model.now.rows)
    def delete_all(self, lane):
        with lane.outsider():
            self.spark.sql(f"DELETE FROM {lane.table}").collect()
            lane.model.empty()

    @step(lambda lane: len(lane.model.now.rows) > 1, pick=PICK)
    def delete_one(self, lane, pick):
        key = picked(lane.model.now.rows, pick)
        with lane.outsider():
            self.spark.sql(f"DELETE FROM {lane.table} WHERE id = {key}").collect()
            del lane.model.now.rows[key]

    @step(vacuums=st.booleans())
    def optimize_and_vacuum(self, lane, vacuums):
        with lane.outsider():
            self.spark.sql(f"OPTIMIZE {lane.table}").collect()
            if vacuums:
                DeltaTable(lane.path).vacuum(0, dry_run=False, enforce_retention_duration=False)
        if vacuums:
            lane.forget_old_versions()

    @step(lambda lane: lane.is_recorded)
    def clean_the_log(self, lane):
        """Delta keeps 30 days of log, and the gate is taken to have run within that time of each commit."""
        self.delta_log().forTable(self.spark._jsparkSession, str(lane.path)).checkpoint()
        lane.forget_old_versions()
        for file in (lane.path / "_delta_log").glob("0*"):
            if int(file.name[:20]) < min(lane.model.versions):
                file.unlink()

    @step()
    def copy_or_put_back(self, lane):
        kept = lane.path.with_suffix(".copy")
        if lane.copy is None:
            shutil.copytree(lane.path, kept)
            lane.copy = deepcopy(lane.model.versions)
            return
        shutil.rmtree(lane.path)
        kept.rename(lane.path)
        self.delta_log().clearCache()
        lane.model.versions, lane.copy, lane.is_recorded = lane.copy, None, False
        lane.model.restore(max(lane.model.versions))

    def delta_log(self):
        return self.spark._jvm.org.apache.spark.sql.delta.DeltaLog
