"""Faults at each step of the commit, on real tables. `make chaos` does the same with killed processes."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import pytest

import spark_quality as sq
from spark_quality.lake import local_lock
from spark_quality.lake.table import Table, retrying
from spark_quality.rules import Expr
from tests.support import gate_at, ids, stored

RULES = [Expr(name="flag", expr="id % 3 != 1", action="flag"), Expr(name="out", expr="id % 3 != 2")]


class Crash(BaseException):
    """No handler runs for it, as for a kill."""


@pytest.fixture
def fault(monkeypatch):
    """Raise once, before or after the real write to the table with this suffix."""
    write = Table.write

    def arm(suffix, error, *, after):
        def failing(self, *arguments, **options):
            if not str(self).endswith(f"/t{suffix}"):
                return write(self, *arguments, **options)
            monkeypatch.setattr(Table, "write", write)
            if after:
                write(self, *arguments, **options)
            raise error

        monkeypatch.setattr(Table, "write", failing)

    return arm


def records(path, suffix):
    return sorted(json.loads(row["record"])["id"] for row in stored(path, suffix))


def assert_whole(path, keys):
    assert ids(stored(path)) == [key for key in keys if key % 3 != 2]
    assert records(path, "_quarantine") == [key for key in keys if key % 3 == 2]
    assert records(path, "_flagged") == [key for key in keys if key % 3 == 1]
    assert sum(row["rows_input"] for row in stored(path, "_runs") if row["status"] == "succeeded") == len(keys)


@pytest.mark.matrix("s3", "spark35", "connect")
def test_a_crash_at_each_step_is_completed_by_a_retry(spark, tmp_path, fault):
    path = tmp_path / "t"
    gate = gate_at(path, *RULES)
    for suffix, after in (("_quarantine", False), ("_flagged", True), ("", False), ("", True)):
        fault(suffix, Crash(), after=after)
        with pytest.raises(Crash):
            gate.write(spark.range(3) if (suffix, after) == ("", True) else spark.range(3, 9), run_id="a")
        if (suffix, after) == ("", False):
            assert (stored(path), gate.quarantined(spark).count()) == ([], 0)
    assert (ids(gate.quarantined(spark)), stored(path, "_runs")) == ([2], [])
    assert gate.write(spark.range(3), run_id="a").already_committed
    assert_whole(path, range(3))


def test_an_error_is_believed_only_where_the_history_agrees(spark, tmp_path, fault):
    path = tmp_path / "t"
    gate = gate_at(path, RULES[1])
    fault("_quarantine", OSError("read-only"), after=False)
    with pytest.raises(sq.SparkQualityError, match=r"read-only.*Retry with the same run id"):
        gate.write(spark.range(3), run_id="a")
    assert (stored(path), ids(stored(path, "_runs"), "status")) == ([], ["failed"])
    fault("", OSError("connection lost"), after=True)
    assert gate.write(spark.range(3), run_id="a").status == "succeeded"
    fault("_runs", OSError("read-only"), after=False)
    gate.write(spark.range(3, 5))
    assert gate.write(spark.range(0)).rows.input == 0
    assert ids(stored(path)) == [0, 1, 3, 4]
    assert sorted(row["target_version"] or 0 for row in stored(path, "_runs")) == [0, 1, 2, 3]


def test_a_retry_after_the_log_was_cleaned(spark, tmp_path, fault):
    path = tmp_path / "t"
    gate = gate_at(path, *RULES, target={"properties": {"delta.checkpointInterval": "2"}})
    fault("_runs", Crash(), after=False)
    with pytest.raises(Crash):
        gate.write(spark.range(3), run_id="a")
    spark.sql(f"ALTER TABLE delta.`{path}` SET TBLPROPERTIES (later = 1)")
    for old in (path / "_delta_log").glob("0" * 19 + "[01].*"):
        old.unlink()
    assert gate.write(spark.range(3), run_id="a").already_committed
    assert_whole(path, range(3))
    assert ids(gate.quarantined(spark)) == [2]


def test_parallel_first_runs_all_land_and_one_run_id_lands_once(spark, tmp_path, monkeypatch):
    monkeypatch.setattr(local_lock, "held", lambda *_: nullcontext())  # As on an object store: commits conflict.
    path = tmp_path / "t"
    gate = gate_at(path, *RULES)
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda start: gate.write(spark.range(start, start + 3), run_id=str(start)), (0, 3, 3)))
    assert sorted(result.already_committed for result in results) == [False, False, True]
    assert_whole(path, range(6))


@pytest.mark.slow
def test_a_folder_left_by_a_killed_create_is_taken_over(spark, tmp_path):
    (tmp_path / "t/_delta_log").mkdir(parents=True)
    gate_at(tmp_path / "t", target={"properties": {"team": "us"}}).write(spark.range(1))
    assert ids(stored(tmp_path / "t")) == [0]
    assert spark.sql(f"DESCRIBE DETAIL delta.`{tmp_path}/t`").first().properties["team"] == "us"


@pytest.mark.parametrize(("message", "tries"), [("[DELTA_CONCURRENT_APPEND] Files were added", 20), ("Disk full", 1)])
def test_only_a_conflict_is_tried_again_and_not_for_ever(monkeypatch, message, tries):
    monkeypatch.setattr("random.uniform", lambda *_: 0)
    calls = []

    def commit():
        calls.append(message)
        raise RuntimeError(message)

    with pytest.raises(RuntimeError):
        retrying(commit)
    assert len(calls) == tries
