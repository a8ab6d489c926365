import json
import pickle
import shutil

import pytest
from pyspark.sql import functions as F

import spark_quality as sq
from spark_quality import sources
from spark_quality.rules import Between, Expr, InSet, NotNull, Unique
from tests.support import assert_rows, frame, gate_at, ids, stored, version

RULES = [
    Expr(name=action, expr=f"id != {number}", action=action)
    for number, action in enumerate(["warn", "flag", "flag_and_quarantine", "drop", "quarantine"], start=1)
] + [Between(name="stop", column="id", max=99, action="stop")]


@pytest.fixture(scope="module")
def landed(spark, tmp_path_factory):
    path = tmp_path_factory.mktemp("lake") / "orders"
    gate = gate_at(path, *RULES)
    return path, gate, gate.write(spark.range(6), run_id="day 1", source="shop", tags={"team": "x"})


@pytest.mark.matrix("spark35", "connect", "serverless")
def test_an_independent_reader_sees_each_action_in_all_four_tables(landed):
    path, _, result = landed
    assert result.to_dict()["rows"] == dict.fromkeys(("deleted", "superseded", "held"), 0) | {
        "input": 6,
        "written": 4,
        "quarantined": 1,
        "dropped": 1,
        "flagged": 2,
    }
    flags = {row["id"]: row["_dq_flags"] for row in stored(path)}
    assert flags == {0: None, 1: None, 2: ["flag"], 3: ["flag_and_quarantine"]}
    quarantine = {row["record"]: (row["in_target"], row["status"]) for row in stored(path, "_quarantine")}
    assert quarantine == {'{"id":3}': (True, "pending"), '{"id":5}': (False, "pending")}
    assert ids(stored(path, "_flagged"), "record") == ['{"id":2}', '{"id":3}']
    (record,) = (row for row in stored(path, "_runs") if row["kind"] == "write" and row["status"] == "succeeded")
    assert (record["run_id"], record["rows_written"], record["source"]) == ("day 1", 4, "shop")
    assert record["target_version"] == result.target_version == version(path)
    assert json.loads(json.dumps(result.to_dict()))["tags"] == {"team": "x"}


@pytest.mark.matrix("spark35", "connect", "serverless")
def test_the_views(spark, landed):
    _, gate, _ = landed
    quarantined = gate.quarantined(spark).where("NOT _dq_in_target").first()
    assert (quarantined.id, quarantined._dq_run_id, quarantined._dq_violations[0].rule) == (5, "day 1", "quarantine")
    assert ids(gate.flagged(spark)) == [2, 3]
    failed = {row.rule: row.failed for row in gate.rule_results(spark).where("run_id = 'day 1'").collect()}
    assert failed == {rule.name: int(rule.name != "stop") for rule in RULES}


@pytest.mark.matrix("spark35", "connect", "serverless")
def test_the_same_run_id_lands_once(spark, landed):
    path, gate, first = landed
    before = [version(path, suffix) for suffix in ("", "_quarantine", "_flagged", "_runs")]
    again = gate.write(spark.range(7), run_id="day 1")
    assert again.already_committed
    assert "a row count of 6 and now has 7" in again.notes[0]
    assert (again.rows, again.rules, again.target_version, again.as_of) == (first.rows, first.rules, 1, first.as_of)
    assert [version(path, suffix) for suffix in ("", "_quarantine", "_flagged", "_runs")] == before
    settings = {"name": "orders", "target": {"path": str(path)}}
    with pytest.raises(sq.RunConflict, match="other variables"):
        sq.Gate.from_dict(settings, {"day": 2}).write(spark.range(1), run_id="day 1")
    with pytest.raises(sq.ConfigError, match="would double its rows"):
        gate.write(spark.range(6), run_id="day 1", rerun=True)
    with pytest.raises(sq.ConfigError, match="which is its source"):
        gate.write(spark.read.format("delta").load(str(path)).where("id > 1"))


@pytest.mark.matrix("spark35", "connect", "serverless")
def test_a_stop_on_the_last_row_stores_only_its_record(spark, landed):
    path, gate, _ = landed
    before = [version(path, suffix) for suffix in ("", "_quarantine", "_flagged")]
    with pytest.raises(sq.JobStopped, match=r"stop: id must be at most 99; 1 of 101 rows") as caught:
        gate.write(spark.range(0, 101, 1, 4), run_id="day 2")
    assert [version(path, suffix) for suffix in ("", "_quarantine", "_flagged")] == before
    result = pickle.loads(pickle.dumps(caught.value)).result
    assert (result.status, result.rows.written, result.rows.held) == ("stopped", 0, 101)
    (record,) = (row for row in stored(path, "_runs") if row["run_id"] == "day 2")
    assert (record["status"], record["stop_reasons"][0]["records"]) == ("stopped", ['{"id":100}'])


@pytest.mark.matrix("spark35", "connect", "serverless")
def test_an_audit_judges_the_stored_rows(spark, landed):
    path, _, _ = landed
    result = gate_at(path, Between(column="id", max=1, action="stop"), Unique(column="id", scope="target")).audit(spark)
    assert (result.status, result.rules["id_unique"].status, ids(result.violations)) == ("stopped", "passed", [2, 3])
    assert "audit" in ids(stored(path, "_runs"), "kind")
    assert version(path) == 1
    held = gate_at(path, Unique(column="id", scope="target")).dry_run(spark.range(3, 6))
    assert ids(held.violations) == [3]


def test_a_first_stop_and_a_dry_run_create_no_data_table(spark, tmp_path):
    gate = gate_at(tmp_path / "t", Between(column="id", max=0), stop_above="50%")
    assert gate.dry_run(spark.range(3)).status == "stopped"
    assert list(tmp_path.iterdir()) == []
    assert gate.runs(spark).count() == gate.quarantined(spark).count() == 0
    with pytest.raises(sq.JobStopped, match="2 of 3 rows"):
        gate.write(spark.range(3))
    assert [item.name for item in tmp_path.iterdir()] == ["t_runs"]


@pytest.mark.parametrize("snapshot", ["local", "table"])
def test_the_input_is_computed_once(spark, tmp_path, snapshot):
    calls = spark.sparkContext.accumulator(0)

    @F.udf(returnType="long", useArrow=False)
    def counted(value):
        calls.add(1)
        return value

    df = spark.range(0, 1000, 1, 2).select(counted("id").alias("id"), F.expr("uuid() < '8'").alias("lucky"))
    gate = gate_at(tmp_path / "t", Expr(name="luck", expr="lucky"), Unique(column="id"), snapshot=snapshot)
    kept = spark.sparkContext._jsc.getPersistentRDDs().keySet()
    result = gate.write(df)
    written, quarantined = stored(tmp_path / "t"), [json.loads(r["record"]) for r in stored(tmp_path / "t_quarantine")]
    assert calls.value == 1000
    assert ids(written + quarantined) == list(range(1000))
    assert {row["lucky"] for row in written} == {True} != {row["lucky"] for row in quarantined} == {False}
    assert (len(written), len(quarantined)) == (result.rows.written, result.rows.quarantined)
    assert sorted(item.name for item in tmp_path.iterdir()) == ["t", "t_quarantine", "t_runs"]
    held = spark.sparkContext._jsc.getPersistentRDDs()
    assert [key for key in held if key not in kept and held[key].isCheckpointed()] == []


@pytest.mark.matrix("spark35", "s3")
def test_an_overwrite_replaces_its_part_and_never_empties_it_by_accident(spark, tmp_path):
    def day(number, **more):
        target = {"mode": "overwrite", "replace_where": f"day = {number}", "partition_by": "day"}
        return gate_at(tmp_path / "t", NotNull(column="v"), target=target, **more)

    day(1).write(frame(spark, "id, day, v", "1, 1, 0"))
    result = day(2).write(frame(spark, "id, day, v", "2, 2, 0", "3, 1, 0", "4, 2, NULL"), run_id="2")
    assert (result.rules["replace_where"].failed, ids(stored(tmp_path / "t"))) == (1, [1, 2])
    mended = frame(spark, "id, day, v", "4, 2, 0", "5, 2, NULL")
    day(2).write(mended, run_id="2", rerun=True)
    assert ids(stored(tmp_path / "t")) == [1, 4]
    statuses = {json.loads(row["record"])["id"]: row["status"] for row in stored(tmp_path / "t_quarantine")}
    assert statuses == {3: "superseded", 4: "superseded", 5: "pending"}
    assert "allow_empty" in day(2).dry_run(mended.where("v IS NULL")).stop_reasons[0]
    day(2, allow_empty=True).write(mended.limit(0))
    assert ids(stored(tmp_path / "t")) == [1]


@pytest.mark.matrix
def test_a_named_clustered_target_keeps_its_settings_through_an_overwrite(spark):
    target = {"table": "default.clustered", "mode": "overwrite", "cluster_by": "id", "properties": {"team": "it's us"}}
    gate = sq.Gate(name="g", target=target, flagged=None, rules=[InSet(column="id", values=[0], action="flag")])
    gate.write(spark.range(3), run_id="a")
    assert gate.write(spark.range(2), run_id="b").target_version == 2
    detail = spark.sql("DESCRIBE DETAIL clustered").first()
    assert (detail.clusteringColumns, detail.properties["team"]) == (["id"], "it's us")
    assert_rows(spark.table("clustered"), "id, _dq_flags", "0L, NULL", "1L, array('id_in_set')")
    assert not spark.catalog.tableExists("clustered_flagged")


def test_a_run_is_not_skipped_once_its_rows_are_gone_or_its_files_differ(spark, tmp_path):
    gate, source = gate_at(tmp_path / "t"), tmp_path / "in.json"
    source.write_text('{"id": 1}')
    gate.write(spark.read.json(str(source)), run_id="a")
    source.write_text('{"id": 2}')
    batch = spark.read.json(str(source)).cache()
    assert sources.fingerprint(batch).with_paths
    batch.unpersist()
    with pytest.raises(sq.RunConflict, match="other source files"):
        gate.write(batch, run_id="a")
    cached = spark.read.format("delta").load(str(tmp_path / "t")).where("id = 1").cache()
    assert sources.fingerprint(cached).with_paths == ""  # Or a retry would conflict with each append to that table.
    cached.unpersist()
    for restored in (0, 2):
        spark.sql(f"RESTORE delta.`{tmp_path}/t` TO VERSION AS OF {restored}")
    with pytest.raises(sq.RunConflict, match="RESTORE"):
        gate.write(batch, run_id="a")
    gate.write(batch, run_id="a", rerun=True)
    assert ids(stored(tmp_path / "t")) == [2]
    shutil.rmtree(tmp_path / "t")
    assert not gate.write(batch, run_id="a").already_committed
    assert ids(stored(tmp_path / "t")) == [2]


def test_a_newer_format_is_refused(spark, tmp_path):
    spark.sql(
        f"CREATE TABLE delta.`{tmp_path}/t_runs` (x INT) USING delta TBLPROPERTIES (spark_quality.format_version = 2)"
    )
    with pytest.raises(sq.SparkQualityError, match=r"format version 2.*Upgrade"):
        gate_at(tmp_path / "t").write(spark.range(1))
    assert version(tmp_path / "t") is None
