import pytest
from pyspark.sql import functions as F

import spark_quality as sq
from spark_quality.rules import Between, Expr, NotNull, RowCount, Unique
from spark_quality.schema.working_columns import VIOLATIONS
from tests.support import assert_rows, breakers, frame, ids

pytestmark = pytest.mark.matrix("spark35", "connect")


@pytest.mark.matrix("spark35")
def test_check_runs_no_job_and_replaces_earlier_annotations(spark):
    gate = sq.Gate(name="g", rules=[NotNull(column="v", action="stop"), Between(column="id", max=1, action="warn")])
    df = frame(spark, "id, v", "1, 1", "2, NULL", "3, 1").repartition(2)
    spark.sparkContext.setJobGroup("lazy", "")
    checked = gate.check(df.transform(gate.check), per_rule=True)
    assert spark.sparkContext.statusTracker().getJobIdsForGroup("lazy") == []
    spark.sparkContext.setLocalProperty("spark.jobGroup.id", None)
    assert checked.columns == ["id", "v", "_dq_outcome", "_dq_violations", "_dq_v_not_null", "_dq_id_between"]
    assert_rows(
        checked.selectExpr("id", "_dq_outcome", "size(_dq_violations) AS broken", *checked.columns[-2:]),
        "id, _dq_outcome, broken, _dq_v_not_null, _dq_id_between",
        *("1, 'pass', 0, true, true", "2, 'stop', 2, false, false", "3, 'warn', 1, true, false"),
    )


def test_no_rules_give_the_usual_columns(spark):
    checked = sq.Gate(name="g").check(spark.range(1))
    assert_rows(checked, "id, _dq_outcome, _dq_violations", f"0L, 'pass', CAST(array() AS {VIOLATIONS})")


def test_two_columns_with_one_name_are_refused(spark):
    with pytest.raises(sq.ConfigError, match="two columns named 'a' and 'A'"):
        sq.Gate(name="g").check(spark.sql("SELECT 1 AS a, 2 AS A"))


@pytest.mark.matrix("spark35")
def test_hundreds_of_rules_keep_the_plan_shallow(spark):
    df = spark.range(4).selectExpr("id", *(f"id + {n} AS c{n}" for n in range(100)))
    rules = [Between(name=f"r{n}", column=f"c{n % 100}", max=n % 100 + 2 + n // 100) for n in range(400)]
    gate = sq.Gate(name="g", rules=rules)
    assert gate.check(df)._jdf.queryExecution().analyzed().toString().count("Project") < 8
    result = gate.dry_run(df)
    assert [result.rules[f"r{n}"].failed for n in range(400)] == [1] * 100 + [0] * 300
    assert_rows(result.violations.selectExpr("size(_dq_violations) AS broken"), "broken", "100")


def test_empty_input_trips_batch_rules_and_skips_row_rules(spark):
    result = sq.Gate(name="g", rules=[RowCount(min=1), NotNull(column="id")]).dry_run(spark.range(0))
    assert result.status == "stopped"
    assert result.stop_reasons == ("row_count: the batch's row count must be at least 1; it has 0",)
    assert (result.rules["id_not_null"].status, result.rules["id_not_null"].reason) == (
        "skipped",
        "the batch has no rows",
    )


def test_split_gives_disjoint_parts_and_raises_on_a_stop(spark):
    rules = [Between(column="id", max=2, action="flag"), Expr(name="odd", expr="id % 2 = 1", action="drop")]
    with sq.Gate(name="g", rules=rules).split(spark.range(5)) as parts:
        assert_rows(parts.valid, "id, _dq_flags", "1L, NULL", "3L, array('id_between')")
        assert ids(parts.invalid) == [0, 2, 4]
        assert parts.result.rows.dropped == 3
    with (
        pytest.raises(sq.JobStopped, match="row_count"),
        sq.Gate(name="g", rules=[RowCount(max=1)]).split(spark.range(2)),
    ):
        pass


def test_duplicates_are_found_under_any_partitioning(spark):
    df = spark.range(0, 200_000, 1, 5).selectExpr("id % 199990 AS id")
    assert sq.Gate(name="g", rules=[Unique(column="id")]).dry_run(df).rows.quarantined == 20


def test_a_failing_value_costs_one_row(spark, ansi):
    df = frame(
        spark,
        "id, s, day, qty, cents",
        "1, '5', '01.02.2024', '2', 3",
        "2, 'abc', '2024-02-01', '2', 3",
        "3, '5', '31.02.2024', '2', 3",
        "4, '5', NULL, '1.5', 3",
        "5, '5', NULL, '2000000000', 3",
        "6, '5', NULL, '2', 0",
    )
    columns = {
        "day": {"type": "date", "formats": ["yyyy-MM-dd", "dd.MM.yyyy"]},
        "qty": "int",
        "total": {"type": "int", "expr": "qty * cents"},
    }
    rules = [Expr(name="cast", expr="cast(s as int) > 0", action="stop"), NotNull(column="total")]
    rules.append(NotNull(name="ratio", column="id", where="id / cents > 0"))
    result = sq.Gate(name="g", rules=rules, schema={"columns": columns}).dry_run(df)
    assert (result.status, result.rows.written, result.rows.quarantined) == ("succeeded", 1, 5)
    rows = {row.id: row for row in result.violations.collect()}
    assert {key: [item.rule for item in row._dq_violations] for key, row in rows.items()} == {
        2: ["cast"],
        3: ["day_type"],
        4: ["qty_type"],
        5: ["total_type"],
        6: ["ratio"],
    }
    assert (rows[3].day, rows[4].qty, rows[4]._dq_violations[0]["values"]) == ("31.02.2024", "1.5", {"qty": "1.5"})
    assert "zero" in rows[6]._dq_violations[0].message
    assert result.rules["total_not_null"].evaluated == 4


def test_nested_values_are_converted(spark):
    df = frame(
        spark,
        "id, a, m",
        "1, array(named_struct('n', '1', 'x', 1)), map('1', '2')",
        "2, array(named_struct('n', 'z', 'x', 1)), NULL",
        "3, NULL, map('1', '2', '01', '3')",
    )
    schema = {"columns": {"a": "array<struct<n: int>>", "m": "map<int, int>"}}
    assert breakers(df, schema=schema) == {"a_type": [2], "m_type": [3]}
    with sq.Gate(name="g", schema=schema).split(df) as parts:
        assert_rows(parts.valid, "id, a, m", "1, array(named_struct('n', 1, 'x', 1)), map(1, 2)")


def test_an_error_that_no_row_owns_names_the_rule_and_no_value(spark):
    df = frame(spark, "id, s", "1, 'secret'").repartition(1)
    rules = [NotNull(column="id"), Expr(name="boom", expr=F.raise_error("s").isNull()), NotNull(column="s")]
    with pytest.raises(sq.SparkQualityError, match="rule boom failed, and nothing was written") as caught:
        sq.Gate(name="g", rules=rules).dry_run(df)
    assert "secret" not in str(caught.value)
