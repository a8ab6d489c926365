"""Records belong to a gate, under any of its names, and to one target."""

import json
from datetime import timedelta

import pytest

import spark_quality as sq
from spark_quality.quarantine import retention
from spark_quality.rules import Between
from tests.released.lake import killed
from tests.support import frame, gate_at, ids, stored

RULE = Between(column="amount", min=0)


def batch(spark, good):
    return frame(spark, "id, amount", f"{good}, 1", f"{good + 1}, -1")


def mended(records):
    return records.withColumn("amount", -records.amount)


def records(path):
    return sorted(json.loads(row["record"])["id"] for row in stored(path))


@pytest.mark.matrix("spark35", "connect")
def test_two_targets_of_one_gate_keep_their_records_apart(spark, tmp_path):
    shared = {role: {"path": tmp_path / role} for role in ("quarantine", "runs")}
    de, us = (gate_at(tmp_path / name, RULE, target={"mode": "overwrite"}, **shared) for name in ("de", "us"))
    de.write(batch(spark, 10), run_id="monday")
    us.write(batch(spark, 20), run_id="monday")
    assert de.replay(spark, fix=mended).rows.input == 1
    assert (ids(stored(tmp_path / "de")), ids(stored(tmp_path / "us"))) == ([10, 11], [20])
    erased = de.erase(spark, where="amount < 0")
    assert (erased.quarantined, "other targets keep 1 matching record" in erased.notes[0]) == (1, True)
    assert [(row.id, row._dq_status) for row in us.quarantined(spark).collect()] == [(21, "pending")]


def test_a_renamed_gate_is_warned_and_formerly_carries_everything_over(spark, tmp_path):
    def named(name, **more):
        return sq.Gate(name=name, target={"path": tmp_path / "t"}, rules=[RULE], **more)

    named("old").write(frame(spark, "id, amount", "1, 1", "2, -1", "3, -1"), run_id="a")
    assert "add formerly: [old]" in named("new").write(batch(spark, 10), run_id="b").notes[0]
    assert named("new").erase(spark, where="id = 3").quarantined == 1
    gate = named("new", formerly="old")
    again = gate.write(frame(spark, "id, amount", "1, 1", "2, -1", "3, -1"), run_id="a")
    assert (again.already_committed, again.notes, ids(gate.quarantined(spark))) == (True, (), [2, 11])


def test_a_purge_deletes_no_record_that_may_have_landed(spark, tmp_path, monkeypatch):
    path = tmp_path / "t"
    gate = gate_at(path, RULE, flagged=None)
    gate.write(batch(spark, 10), run_id="a")
    gate.write(spark.range(20, 22).selectExpr("int(id)", "1 AS amount"), run_id="clean")
    killed(lambda: gate.write(batch(spark, 30), run_id="never"), before="/t")
    gate.write(batch(spark, 40))
    spark.sql(f"DELETE FROM delta.`{path}_runs` WHERE run_id = 'a'")
    monkeypatch.setattr(retention, "_MAY_STILL_LAND", timedelta(0))
    purged = gate.purge(spark, older_than=timedelta(0), runs=True)
    assert (purged.quarantined, purged.runs, records(f"{path}_quarantine")) == (1, 1, [11, 41])
    assert ids(gate.quarantined(spark)) == [11, 41]
    assert gate.write(spark.range(20, 22).selectExpr("int(id)", "1 AS amount"), run_id="clean").already_committed


@pytest.mark.slow
def test_a_purge_keeps_what_neither_the_runs_table_nor_the_log_tells_of(spark, tmp_path, monkeypatch):
    path = tmp_path / "t"
    gate = gate_at(path, RULE, target={"properties": {"delta.checkpointInterval": "2"}})
    gate.write(batch(spark, 10))
    gate.write(batch(spark, 20))
    spark.sql(f"DELETE FROM delta.`{path}_runs` WHERE target_version = 1")
    for old in (path / "_delta_log").glob("0" * 19 + "[01].*"):
        old.unlink()
    monkeypatch.setattr(retention, "_MAY_STILL_LAND", timedelta(0))
    assert "keeps 1 pending record" in gate.purge(spark, older_than=timedelta(0)).notes[0]
    assert records(f"{path}_quarantine") == [11, 21]


@pytest.mark.parametrize(
    ("role", "path"), [("quarantine", "/lake/t/bad"), ("runs", "file:/lake/t/_runs"), ("flagged", "/lake")]
)
def test_a_table_inside_another_is_refused(role, path):
    with pytest.raises(sq.ConfigError, match="is inside the"):
        gate_at("/lake/t", **{role: {"path": path}})
