import pytest
from delta.tables import DeltaTable, IdentityGenerator
from pyspark.sql import functions as F
from pyspark.sql.types import LongType

import spark_quality as sq
from spark_quality import rules
from spark_quality.testing import Case, assert_outcomes
from tests.support import frame, gate_at, ids


@pytest.fixture(scope="module")
def table(spark, tmp_path_factory):
    path = tmp_path_factory.mktemp("omitted") / "t"
    builder = DeltaTable.create(spark).location(str(path)).property("delta.feature.allowColumnDefaults", "supported")
    builder.addColumn("row", LongType(), generatedAlwaysAs=IdentityGenerator())
    for name, dtype in {"id": "int", "email": "string", "day": "int", "year": "int", "status": "string"}.items():
        builder.addColumn(name, dtype)
    builder.addColumn("lowered", "string", generatedAlwaysAs="lower(email)").execute()
    spark.sql(f"ALTER TABLE delta.`{path}` ALTER COLUMN status SET DEFAULT 'new'")
    frame(spark, "id, email, status", "1, 'Old', 'paid'").write.format("delta").mode("append").save(str(path))
    return path


def test_rules_read_the_values_that_delta_will_give(spark, table):
    holding = [
        rules.NotNull(column="row", action="stop"),
        rules.Unique(column="row", scope="target", action="stop"),
        rules.NotNull(column="status", action="stop"),
        rules.Expr(name="python", expr=F.col("status") == "new", action="stop"),
        rules.Aggregate(name="all_new", expr="bool_and(status = 'new')"),
        rules.Query(name="query", sql="SELECT count(b.lowered) = 2 FROM batch b"),
    ]
    others = [rules.NotNull(column="lowered"), rules.NotInSet(column="lowered", values=["bad"])]
    gate = gate_at(table, *holding, *others, rules.Between(column="row", min=0), sensitive=["email"])
    result = gate.dry_run(frame(spark, "id, email", "1, 'Good'", "2, NULL", "3, 'BAD'"))
    assert [result.rules[rule.name].status for rule in holding] == ["passed"] * len(holding)
    assert (result.status, result.rules["row_between"].status) == ("succeeded", "skipped")
    violations = {row.id: row._dq_violations[0] for row in result.violations.collect()}
    assert {key: item.rule for key, item in violations.items()} == {2: "lowered_not_null", 3: "lowered_not_in_set"}
    assert "bad" not in str(violations[3]["values"]).lower()


def test_an_update_is_judged_by_the_stored_value_of_a_default_column(spark, table):
    gate = gate_at(table, rules.InSet(column="status", values=["new"]), target={"mode": "merge", "keys": ["id"]})
    assert ids(gate.dry_run(frame(spark, "id, email", "1, 'a'", "2, 'b'")).violations) == [1]


@pytest.mark.slow
def test_the_rows_load_and_delta_fills_them(spark, table, tmp_path):
    spark.sql(f"CREATE TABLE delta.`{tmp_path}/t` SHALLOW CLONE delta.`{table}`")
    gate = gate_at(tmp_path / "t", *(rules.NotNull(column=name) for name in ("row", "status", "lowered")))
    assert gate.write(frame(spark, "id, email", "2, 'New'", "3, NULL")).rows.quarantined == 1
    loaded = spark.read.format("delta").load(f"{tmp_path}/t").where("row IS NOT NULL").select("status", "lowered")
    assert sorted(map(tuple, loaded.collect())) == [("new", "new"), ("paid", "old")]


def test_a_word_that_is_no_column_skips_no_rule(spark, table):
    texts = {
        "interval": "now() > now() - INTERVAL 1 day AND status = 'new'",
        "extract": "extract(year FROM now()) > 2000",
        "lambda": "exists(array(id), day -> day > 0)",
        "subquery": "id IN (SELECT day FROM VALUES (1) AS calendar(day))",
    }
    checks = [rules.Expr(name=name, expr=text, action="stop") for name, text in texts.items()]
    checks.append(rules.Query(name="query", sql="SELECT max(day) = 1 FROM (SELECT id AS day FROM batch)"))
    lacking = [
        rules.Expr(name="reads", expr="id < year"),
        rules.Query(name="asks", sql="SELECT max(b.year) > 0 FROM batch b", action="warn"),
    ]
    result = gate_at(table, *checks, *lacking).dry_run(frame(spark, "id, email", "1, 'a'"))
    assert [result.rules[rule.name].status for rule in checks] == ["passed"] * len(checks)
    assert {result.rules[rule.name].reason for rule in lacking} == {"the batch lacks the column year"}


def test_assert_outcomes_reads_the_target_only_without_stored_rows(spark, table):
    gate = gate_at(table, rules.Unique(column="id", scope="target"), schema={"columns": {"id": "int"}})
    assert_outcomes(gate, "id string", [Case({"id": "1"}, "quarantine"), Case({"id": "7"})])
    assert_outcomes(gate, "id string", [Case({"id": "1"}), Case({"id": "7"}, "quarantine")], stored=[{"id": "07"}])
    assert_outcomes(gate, "id string", [Case({"id": "1"})], stored=[])
    with pytest.raises(sq.ConfigError, match="Stored row 0 does not fit"):
        assert_outcomes(gate, "id string", [Case({"id": "1"})], stored=[{"id": "x"}])
