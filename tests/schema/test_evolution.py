"""The schema policy and Delta's own constraints, on real tables."""

import pytest

import spark_quality as sq
from spark_quality.rules import Between, Expr, InSet, Matches, NotNull, Unique
from spark_quality.runs import constraints
from tests.support import assert_rows, frame, gate_at, ids, stored, version

pytestmark = pytest.mark.matrix("spark35")


def create(spark, path, columns, more=""):
    spark.sql(f"CREATE TABLE delta.`{path}` ({columns}) USING delta {more}")
    return lambda: spark.read.format("delta").load(str(path)).orderBy("id")


def violated(result):
    return {row.id: [item.rule for item in row._dq_violations] for row in result.violations.collect()}


@pytest.mark.matrix("spark35", "connect", "s3")
def test_drift_stops_by_default_and_evolves_when_allowed(spark, tmp_path):
    path = tmp_path / "t"
    table = create(spark, path, "id INT, n SMALLINT, cust_id INT, items ARRAY<STRUCT<a: INT, c: INT>>, gone STRING")
    batch = frame(spark, "ID, n, customer_id, items, extra", "1Y, 70000, 5, array(named_struct('c', 3, 'b', 2)), NULL")
    with pytest.raises(sq.SchemaDriftError, match="on_new_column") as caught:
        gate_at(path, NotNull(column="id")).write(batch)
    assert caught.value.result.rules["id_not_null"].status == "skipped"
    schema = {"on_new_column": "add", "on_type_change": "widen", "renames": {"cust_id": "customer_id"}}
    gate = gate_at(path, Between(column="n", max=1, action="flag"), schema=schema, flagged=None)
    planned = gate.dry_run(batch).drift
    assert version(path) == 0
    assert gate.write(batch).drift == planned
    assert {(item.column, item.action) for item in planned} == {
        ("customer_id", "renamed"),
        ("id", "converted"),
        ("n", "widened"),
        ("items[].a", "warned"),
        ("items[].b", "added"),
        ("gone", "warned"),
        ("extra", "added"),
    }
    old_name = gate.write(frame(spark, "id, n, cust_id", "2, 0, 6"))
    assert {item.kind for item in old_name.drift} == {"missing"}
    assert_rows(
        table(),
        "id, n, customer_id, items, gone, extra, _dq_flags",
        "1, 70000, 5, array(named_struct('a', int(NULL), 'c', 3, 'b', 2)), NULL, NULL, array('n_between')",
        "2, 0, 6, NULL, string(NULL), string(NULL), NULL",
    )
    assert max(len(row["drift"]) for row in stored(path, "_runs") if row["status"] == "succeeded") == 7


def test_convert_quarantines_what_does_not_fit_and_ignore_leaves_the_table_alone(spark, tmp_path):
    table = create(spark, tmp_path / "t", "id INT, n BIGINT, s STRUCT<a: INT>")
    batch = frame(spark, "id, n, s, op", "1, '7', named_struct('z', 0, 'a', 1), 'I'", "2, 'str', NULL, 'I'")
    schema = {"on_type_change": "convert", "on_new_column": "ignore", "exclude": "op"}
    gate_at(tmp_path / "t", InSet(column="op", values=["I"]), NotNull(column="s.z"), schema=schema).write(batch)
    assert_rows(table(), "id, n, s", "1, 7L, named_struct('a', 1)")
    assert ids(stored(tmp_path / "t_quarantine"), "record") == ['{"id":2,"n":"str","s":null,"op":"I"}']


def test_rules_on_a_column_that_only_the_target_has(spark, tmp_path):
    create(spark, tmp_path / "t", "id INT, v INT")
    batch = frame(spark, "id", "1")
    result = gate_at(tmp_path / "t", Expr(name="sum", expr="v + id > 0"), NotNull(column="v")).dry_run(batch)
    assert (result.rules["sum"].reason, result.rows.quarantined) == ("the batch lacks the column v", 1)
    assert gate_at(tmp_path / "t", Between(column="v", min=0, action="stop")).dry_run(batch).status == "stopped"


def test_the_target_s_constraints_cost_one_row_each(spark, tmp_path):
    path = tmp_path / "t"
    columns = "id INT NOT NULL, url DOUBLE, code VARCHAR(3), top STRUCT<key: INT NOT NULL, tag: VARCHAR(1)>"
    table = create(spark, path, columns)
    spark.sql(f"ALTER TABLE delta.`{path}` ADD CONSTRAINT positive CHECK (url >= 0)")
    top = "named_struct('key', 1, 'tag', 'a')"
    batch = frame(
        spark,
        "id, url, code, top",
        f"1, 200D, 'abc', {top}",
        f"2, NULL, NULL, {top}",
        f"3, 1D, 'abcd', {top}",
        "4, 1D, 'a', NULL",
        "5, 1D, 'a', named_struct('key', 1, 'tag', 'ab')",
        f"NULL, 1D, 'a', {top}",
        f"7, -1D, 'a', {top}",
    )
    gate = gate_at(path, Expr(name="seven", expr="id != 7", action="drop"))
    assert violated(gate.dry_run(batch)) == {
        2: ["constraint_positive"],
        3: ["code_length"],
        4: ["top.key_required"],
        5: ["top.tag_length"],
        None: ["id_required"],
        7: ["seven"],
    }
    gate.write(batch)
    assert ids(table()) == [1]
    assert "NOT NULL" in gate_at(path).dry_run(batch.drop("id")).stop_reasons[0]


def test_generated_identity_and_default_columns_keep_working(spark, tmp_path):
    from delta.tables import DeltaTable, IdentityGenerator

    path = tmp_path / "t"
    builder = DeltaTable.create(spark).location(str(path)).addColumn("id", "int").addColumn("tier", "string")
    builder = builder.addColumn("twice", "int", nullable=False, generatedAlwaysAs="id * 2")
    builder = builder.addColumn("serial", "bigint", generatedAlwaysAs=IdentityGenerator())
    builder.property("delta.feature.allowColumnDefaults", "supported").execute()
    spark.sql(f"ALTER TABLE delta.`{path}` ALTER COLUMN tier SET DEFAULT 'basic'")
    gate = gate_at(path, schema={"on_missing_column": "stop"})
    assert gate.write(frame(spark, "id", "4")).drift == ()
    assert_rows(spark.read.format("delta").load(str(path)), "id, tier, twice, serial", "4, 'basic', 8, 1L")
    assert violated(gate.dry_run(frame(spark, "id, twice", "1, 2", "2, 5"))) == {2: ["twice_generated"]}
    assert "schema.exclude" in gate.dry_run(frame(spark, "id, serial", "1, 2L")).stop_reasons[0]


def test_blocking_rules_become_constraints(spark, tmp_path):
    path = tmp_path / "t"
    create(spark, path, "id INT, sku STRING, tags ARRAY<STRING>")
    spark.sql(f"INSERT INTO delta.`{path}` VALUES (1, NULL, NULL)")
    rules = [
        Matches(column="sku", pattern=r"\d+'", where="id > 0"),
        NotNull(column="sku"),
        Unique(column="id"),
        Expr(name="past", expr="now() > DATE '2020-01-01'"),
        Between(column="id", max=0, action="flag"),
    ]
    spec = gate_at(path, *rules)._spec
    assert [item.state for item in constraints.implied(spark, spec)] == ["missing", "missing", *["unsupported"] * 2]
    assert version(path) == 1
    assert [item.state for item in constraints.implied(spark, spec, apply=True)][:2] == ["added", "broken"]
    assert constraints.implied(spark, spec)[0].state == "present"
    with pytest.raises(Exception, match="dq_sku_matches"):
        spark.sql(f"INSERT INTO delta.`{path}` VALUES (2, 'x', NULL)")
    assert violated(gate_at(path).dry_run(frame(spark, "id, sku", "2, 'x'", r"3, '3\''"))) == {
        2: ["constraint_dq_sku_matches"]
    }
