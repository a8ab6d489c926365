"""One gate and one target on real Delta tables, beside their model."""

import json
from contextlib import contextmanager, suppress
from copy import deepcopy
from dataclasses import astuple
from itertools import count
from unittest.mock import patch

from deltalake import DeltaTable

import spark_quality as sq
from spark_quality.lake.table import Table
from spark_quality.rules import Between
from tests.life.model import Model
from tests.support import frame, stored, version

RULES = [Between(column="value", min=0), Between(name="stop", column="value", max=900, action="stop")]
STOPS = 999


class Crash(BaseException):
    """No handler runs for it, as for a kill."""


@contextmanager
def crashing(at):
    """End the block before or after one of its commits. The points are numbered from 0, and None is no crash."""
    committing, points = Table.committing, count()

    def counted(table, commit):
        if next(points) >= at:
            raise Crash
        result = committing(table, commit)
        if next(points) >= at:
            raise Crash
        return result

    with patch.object(Table, "committing", committing if at is None else counted), suppress(Crash):
        yield


class Lane:
    def __init__(self, spark, folder, name, target, mode):
        self.spark, self.folder, self.names, self.path = spark, folder, [name], folder / target
        self.model, self.table = Model(mode), f"delta.`{self.path}`"
        self.runs, self.calls = 0, count()
        self.is_recorded = False  # Whether a run has ended since the last crash and the last outsider's commit.
        self.has_forgotten = False  # Whether old run records were purged.
        self.copy = None

    def gate(self, run=0):
        target = {
            "append": {},
            "overwrite": {"mode": "overwrite"},
            "overwrite_day": {"mode": "overwrite", "replace_where": f"day = {run % 2}"},
            "merge": {"mode": "merge", "keys": "id", "order_by": "run"},
        }[self.model.mode]
        shared = {role: {"path": self.folder / role} for role in ("quarantine", "runs")}
        names = {"name": self.names[-1], "formerly": self.names[:-1]}
        return sq.Gate(target={"path": self.path, **target}, rules=RULES, flagged=None, **names, **shared)

    def write(self, run, *, rerun=False, crash=None, stops=False):
        """The model follows if the target's log shows the run, whatever the call said."""
        call, result = next(self.calls), None
        pairs = [*self.model.batch(run), *([(1, STOPS)] if stops else [])]
        rows = (f"{key}, {value}, {run}, {run % 2}, {call}" for key, value in pairs)
        batch = frame(self.spark, "id, value, run, day, call", *rows)
        with self.following(lambda: self.model.land(run, call)), crashing(crash):
            result = self.gate(run).write(batch, run_id=f"run {run}", rerun=rerun)
        return self.ended(result)

    def replay(self, run, change, crash):
        records = [record for record in self.model.records("pending") if run in (None, record[0])]
        where, result = None if run is None else f"run = {run}", None
        with self.following(lambda: self.model.replay(records, change)), crashing(crash):
            result = self.gate().replay(
                self.spark, where=where, fix=lambda df: df.withColumn("value", df.value + change)
            )
        assert result is None or result.rows.input == len(records)
        self.ended(result)

    def ended(self, result):
        self.is_recorded = result is not None
        if result:
            total, *parts = astuple(result.rows)
            assert total == sum(parts) - result.rows.flagged
        return result

    @contextmanager
    def following(self, apply):
        before = version(self.path)
        try:
            yield
        finally:
            for commit in self.commits_after(before):
                if commit["operation"] != "OPTIMIZE" and "spark_quality" in json.loads(
                    commit.get("userMetadata", "{}")
                ):
                    apply()
                self.model.versions[commit["version"]] = deepcopy(self.model.now)

    @contextmanager
    def outsider(self):
        """The block changes the target and the model alike."""
        before = version(self.path)
        yield
        self.is_recorded = False
        self.model.versions |= {commit["version"]: deepcopy(self.model.now) for commit in self.commits_after(before)}

    def commits_after(self, before):
        if (newest := version(self.path)) is None or newest == before:
            return []
        return list(DeltaTable(self.path).history(newest - (-1 if before is None else before)))[::-1]

    def forget_old_versions(self):
        self.model.versions = {version(self.path): deepcopy(self.model.now)}

    def raw_records(self):
        own = (row for row in stored(self.folder / "quarantine") if row["target"] == str(self.path))
        return sorted(own, key=lambda row: row["record_id"])

    def shown_records(self):
        if not (rows := self.gate().quarantined(self.spark).collect()):
            return []
        return sorted(((row.run, row.call), row._dq_status) for row in rows)

    def check_target(self):
        found = sorted((row["id"], (row["run"], row["value"])) for row in stored(self.path))
        assert found == sorted(self.model.now.rows.items())

    def check_records(self):
        """A superseded record need not be shown: a copy of the target can take away the only trace of its run."""
        found = [item for item in self.shown_records() if item[1] != "superseded"]
        open_or_resolved = self.model.records("pending", "replayed", "discarded")
        assert found == [(record, self.model.status(record)) for record in open_or_resolved]
