import json

import pytest

from spark_quality import ConfigError
from spark_quality.rules import Between, NotNull, Unique
from tests.support import frame, gate_at, ids, stored


def table(path, *columns):
    return sorted(tuple(row[column] for column in columns) for row in stored(path))


@pytest.mark.matrix
def test_the_latest_valid_row_wins_and_deletes_are_judged_on_their_keys(spark, tmp_path):
    path = tmp_path / "t"
    target = {"mode": "merge", "keys": "id", "order_by": "at", "delete_when": "op = 'D'"}
    gate = gate_at(path, NotNull(column="v"), target=target, schema={"exclude": "op"})
    gate.write(frame(spark, "id, at, v, op", *(f"{key}, 5, 'old', 'I'" for key in range(1, 7))))
    changes = frame(
        spark,
        "id, at, v, op",
        *("1, 7, 'newest', 'U'", "1, 6, 'newer', 'U'", "1, 8, NULL, 'U'"),
        "2, 4, 'stale', 'U'",
        "3, 6, NULL, 'D'",
        "4, 4, NULL, 'D'",
        *("5, 9, 'before', 'U'", "5, NULL, NULL, 'D'"),
        *("6, NULL, NULL, 'D'", "6, 1, 'after', 'U'"),
        *("7, 1, 'new', 'I'", "7, 1, 'new', 'I'"),
        "NULL, 1, 'no key', 'I'",
    )
    rows = gate.write(changes, run_id="a").rows
    assert (rows.input, rows.written, rows.deleted, rows.superseded, rows.quarantined) == (13, 3, 2, 6, 2)
    assert table(path, "id", "v") == [(1, "newest"), (2, "old"), (4, "old"), (6, "after"), (7, "new")]
    assert gate.write(changes, run_id="a").already_committed
    assert spark.conf.get("spark.databricks.delta.write.txnAppId", None) is None
    gate.write(frame(spark, "id, at, v, op", "2, 5, 'mended', 'U'"), run_id="a", rerun=True)
    assert (2, "mended") in table(path, "id", "v")
    assert {row["status"] for row in stored(path, "_quarantine")} == {"superseded"}


def test_a_merge_evolves_the_schema_and_keeps_what_the_batch_lacks(spark, tmp_path):
    path = tmp_path / "t"
    columns = "id, kept, s, items"
    frame(spark, columns, "1, 'mine', named_struct('a', 1, 'k', 9), array(named_struct('x', 1, 'z', 3))").union(
        frame(spark, columns, "5, 'rest', NULL, array(named_struct('x', 1, 'z', 3))")
    ).write.format("delta").save(str(path))
    rules = [Between(column="extra", max=1, action="flag"), Unique(column="s.a", scope="target")]
    gate = gate_at(path, *rules, target={"mode": "merge", "keys": "id"}, schema={"on_new_column": "add"}, flagged=None)
    items = "array(named_struct('x', 1, 'y', 2, 'z', 3))"
    batch = frame(
        spark,
        "ID, extra, s, items",
        f"1, 2, named_struct('b', 2, 'a', 1), {items}",
        *(f"2, 0, NULL, {items}", f"2, 0, NULL, {items}", f"3, 0, NULL, {items}"),
    )
    result = gate.write(batch)
    assert (result.rows.written, result.rules["merge_keys_unique"].failed) == (2, 2)
    assert table(path, "id", "kept", "extra", "s", "items", "_dq_flags") == [
        (1, "mine", 2, {"a": 1, "k": 9, "b": 2}, [{"x": 1, "z": 3, "y": 2}], ["extra_between"]),
        (3, None, 0, None, [{"x": 1, "z": 3, "y": 2}], None),
        (5, "rest", None, None, [{"x": 1, "z": 3, "y": None}], None),
    ]
    assert ids(gate.dry_run(batch.where("id = 1").selectExpr("9 AS id", "extra", "s")).violations) == [9]
    assert [json.loads(row["record"])["ID"] for row in stored(path, "_quarantine")] == [2, 2]


def test_a_change_feed_is_applied(spark, tmp_path):
    target = {"mode": "merge", "keys": "id", "order_by": "_commit_version", "delete_when": "_change_type = 'delete'"}
    feed = frame(
        spark,
        "id, v, _change_type, _commit_version",
        *("1, 'a', 'insert', 0", "1, 'b', 'update_postimage', 1", "1, 'a', 'update_preimage', 1"),
        *("2, 'a', 'insert', 0", "2, 'a', 'delete', 2"),
        *("3, 'b', 'insert', 3", "3, 'a', 'delete', 3"),
    )
    gate_at(tmp_path / "t", target=target).write(feed)
    assert sorted(stored(tmp_path / "t"), key=str) == [{"id": 1, "v": "b"}, {"id": 3, "v": "b"}]


@pytest.mark.matrix
def test_a_change_feed_moves_a_key_and_its_versions_share_a_unique_value(spark, tmp_path):
    deletes = "_change_type IN ('delete', 'update_preimage')"
    target = {"mode": "merge", "keys": "id", "order_by": "_commit_version", "delete_when": deletes}
    gate = gate_at(tmp_path / "t", Unique(column="mail", scope="target"), Between(column="n", max=9), target=target)
    pre, post = "'update_preimage'", "'update_postimage'"
    feed = frame(
        spark,
        "id, mail, n, _change_type, _commit_version",
        *("1, 'a', 0, 'insert', 0", f"1, 'a', 0, {pre}, 1", f"1, 'a', 1, {post}, 1"),
        *("2, 'b', 0, 'insert', 0", f"2, 'b', 0, {pre}, 1", f"20, 'moved', 0, {post}, 1"),
        *("3, 'c', 0, 'insert', 0", f"3, 'c', 0, {pre}, 1", f"3, 'c', 99, {post}, 1"),
        *("4, 'same', 0, 'insert', 0", "5, 'same', 0, 'insert', 1"),
    )
    rows = gate.write(feed).rows
    assert (rows.written, rows.deleted, rows.superseded, rows.quarantined) == (3, 1, 4, 3)
    assert table(tmp_path / "t", "id", "n") == [(1, 1), (3, 0), (20, 0)]


@pytest.mark.matrix
def test_json_updates_with_a_text_order_that_lack_columns(spark, tmp_path):
    path = tmp_path / "t"
    rules = [Between(column=name, max=9, action="flag") for name in ("kept", "n")]
    target = {"mode": "merge", "keys": "id", "order_by": "seq", "delete_when": "gone"}
    gate = gate_at(path, *rules, target=target, schema={"exclude": "gone", "columns": {"gone": "boolean"}})

    def write(name, columns, *rows):
        frame(spark, columns, *rows).write.json(str(tmp_path / name))
        return gate.write(spark.read.json(str(tmp_path / name))).rows

    write(
        "first",
        "id, seq, kept, n, gone",
        *("1, '10', 10, 1, false", "1, '9', 10, 0, false", "1, NULL, 10, 0, false"),
        *("2, '9', 10, 10, false", "3, '9', 10, 0, false"),
        *("4, '1A', 0, 1, false", "4, '12', 0, 0, false"),
    )
    rows = write("second", "id, seq, n", "1, '9.5', 2", "2, '10', 2", "3, '10', 10", "4, '19', 2", "5, NULL, 2")
    assert (rows.written, rows.superseded) == (3, 2)
    assert table(path, "id", "n", "_dq_flags") == [
        (1, 1, ["kept_between"]),
        (2, 2, ["kept_between"]),
        (3, 10, ["n_between", "kept_between"]),
        (4, 1, None),
        (5, 2, None),
    ]
    with pytest.raises(ConfigError, match=r"delete_when.*`kept`") as refused:
        gate_at(path, target=target | {"delete_when": "kept IS NULL"}).write(spark.read.json(str(tmp_path / "second")))
    assert "_dq_" not in str(refused.value)
