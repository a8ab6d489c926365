"""Others restore, empty, copy and compact the tables, and write them at the same time."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from threading import Barrier

import pytest

import spark_quality as sq
from spark_quality.lake import local_lock, premise
from spark_quality.rules import Between, Unique
from tests.life.test_owners import RULE, batch, mended
from tests.support import frame, gate_at, ids, stored


def states(gate, spark):
    return {row.id: row._dq_status for row in gate.quarantined(spark).collect()}


def before_each_guarded_write(monkeypatch, action):
    """Act after the target's commits were examined, where only the write's own guard can notice."""
    guarded = premise.guarded

    def late(*arguments):
        rows = guarded(*arguments)
        action()
        return rows

    monkeypatch.setattr(premise, "guarded", late)


def test_a_copy_is_put_in_the_place_of_the_target(spark, tmp_path):
    path = tmp_path / "t"
    gate = gate_at(path, RULE)
    gate.write(batch(spark, 10), run_id="r1")
    shutil.copytree(path, tmp_path / "copy")
    gate.write(batch(spark, 20), run_id="r2")
    shutil.rmtree(path)
    (tmp_path / "copy").rename(path)
    with pytest.raises(sq.RunConflict, match="rerun=True"):
        gate.write(batch(spark, 20), run_id="r2")
    assert gate.write(batch(spark, 30), run_id="r3").target_version == 2
    assert states(gate, spark) == {11: "pending", 21: "superseded", 31: "pending"}
    gate.write(batch(spark, 20), run_id="r2", rerun=True)
    assert ids(stored(path)) == [10, 20, 30]


@pytest.mark.matrix("spark35", "connect")
def test_a_restore_by_time_keeps_the_run_before_it_and_reopens_a_replayed_record(spark, tmp_path):
    path = tmp_path / "t"
    gate = gate_at(path, RULE)
    gate.write(batch(spark, 10), run_id="r1")
    time = spark.sql(f"DESCRIBE HISTORY delta.`{path}` LIMIT 1").selectExpr("string(timestamp)").first()[0]
    gate.replay(spark, fix=lambda records: records.withColumn("amount", records.amount + 1000))
    spark.sql(f"RESTORE delta.`{path}` TO TIMESTAMP AS OF '{time}'").collect()
    assert states(gate, spark) == {11: "pending"}
    assert gate.write(batch(spark, 10), run_id="r1").already_committed
    gate.replay(spark, fix=mended)
    assert sorted((row["id"], row["amount"]) for row in stored(path)) == [(10, 1), (11, 1)]


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM {table} WHERE id > 0",
        *(
            pytest.param(text, marks=pytest.mark.slow)
            for text in (
                "DELETE FROM {table}",
                "TRUNCATE TABLE {table}",
                "REPLACE TABLE {table} (id INT, amount INT) USING delta",
            )
        ),
    ],
)
def test_a_run_whose_rows_were_all_taken_out_can_be_repeated(spark, tmp_path, statement):
    path = tmp_path / "t"
    gate = gate_at(path)
    gate.write(batch(spark, 10), run_id="r1")
    spark.sql(statement.format(table=f"delta.`{path}`")).collect()
    with pytest.raises(sq.RunConflict, match="rerun=True"):
        gate.write(batch(spark, 10), run_id="r1")
    gate.write(batch(spark, 10), run_id="r1", rerun=True)
    assert ids(stored(path)) == [10, 11]


def test_a_compacted_or_moved_source_is_the_same_input(spark, tmp_path):
    gate, source = gate_at(tmp_path / "t"), str(tmp_path / "source")

    def both(file):
        return spark.read.format("delta").load(source).union(spark.read.schema("id long").csv(str(tmp_path / file)))

    spark.range(0, 2, 1, 2).write.format("delta").save(source)
    (tmp_path / "new.csv").write_text("7\n")
    gate.write(both("new.csv"), run_id="a")
    (tmp_path / "new.csv").rename(tmp_path / "done.csv")
    spark.sql(f"OPTIMIZE delta.`{source}`").collect()
    assert gate.write(both("done.csv"), run_id="a").already_committed
    spark.sql(f"UPDATE delta.`{source}` SET id = 5 WHERE id = 1").collect()
    with pytest.raises(sq.RunConflict, match="only to rows that it did not have"):
        gate.write(both("done.csv"), run_id="a")


@pytest.mark.matrix("spark35", "connect")
def test_a_replay_loses_to_an_overwrite_that_lands_during_it(spark, tmp_path, monkeypatch):
    path = tmp_path / "t"
    gate = gate_at(path, RULE, target={"mode": "overwrite"})
    gate.write(batch(spark, 10))
    before_each_guarded_write(monkeypatch, lambda: gate.write(frame(spark, "id, amount", "11, 1")))
    with pytest.raises(sq.RunConflict, match="landed during the replay"):
        gate.replay(spark, fix=mended)
    assert (ids(stored(path)), states(gate, spark)) == ([11], {11: "superseded"})


@pytest.mark.slow
def test_a_replayed_record_stays_within_the_rows_that_its_run_replaced(spark, tmp_path):
    path = tmp_path / "t"

    def gate(where):
        return gate_at(path, RULE, target={"mode": "overwrite", "replace_where": where})

    gate("day <= 2").write(frame(spark, "id, day, amount", "1, 1, 1", "2, 9, 1", "3, 9, 1", "4, 2, -1"))
    gate("day BETWEEN 2 AND 3").write(frame(spark, "id, day, amount", "4, 2, 1"))
    fix = {"day": "IF(id = 3, 1, day)", "amount": "1"}
    columns = [f"{value} AS {name}" for name, value in fix.items()]
    result = gate("day = 9").replay(spark, fix=lambda records: records.selectExpr("id", *columns, "_dq_record_id"))
    assert (result.rules["replace_where"].failed, result.rules["not_overwritten"].failed) == (1, 1)
    assert "record_readable" not in result.rules
    assert ids(stored(path)) == [1, 3, 4]


@pytest.mark.parametrize("locks", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_jobs_that_race_store_a_unique_key_once(spark, tmp_path, monkeypatch, locks):
    path, together, waiting = tmp_path / "t", Barrier(3, timeout=120), [None] * 3
    gate = gate_at(path, Unique(column="id", scope="target"))
    gate.write(spark.range(1))
    if not locks:  # As on an object store, where only Delta's conflicts keep the commits apart.
        monkeypatch.setattr(local_lock, "held", lambda *_: nullcontext())
    before_each_guarded_write(monkeypatch, lambda: waiting and (waiting.pop(), together.wait()))
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda own: gate.write(frame(spark, "id", "7L", f"{own}L")), (1, 2, 3)))
    assert (ids(stored(path)), sorted(result.rows.quarantined for result in results)) == ([0, 1, 2, 3, 7], [0, 1, 1])
    assert len(stored(path, "_quarantine")) == 2


@pytest.mark.slow
@pytest.mark.matrix("spark35", "connect", "serverless")
def test_a_merge_is_judged_again_when_another_key_takes_its_unique_value(spark, tmp_path, monkeypatch):
    path, target = tmp_path / "t", {"mode": "merge", "keys": "id"}
    gate = gate_at(path, Unique(column="code", scope="target"), Between(column="id", min=1), target=target)
    gate.write(frame(spark, "id, code", "1, 'a'", "0, 'z'"))
    rivals = ["(8, 'b')", "(9, 'unrelated')"]
    before_each_guarded_write(
        monkeypatch, lambda: rivals and spark.sql(f"INSERT INTO delta.`{path}` VALUES {rivals.pop()}").collect()
    )
    assert gate.write(frame(spark, "id, code", "2, 'b'", "3, 'c'")).rules["code_unique"].failed == 1
    assert (ids(stored(path)), ids(gate.quarantined(spark))) == ([1, 3, 8, 9], [0, 2])
