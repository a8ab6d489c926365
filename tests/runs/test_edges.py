"""Batches at a changeover, and targets that treat values in their own way."""

import pytest

import spark_quality as sq
from spark_quality.rules import Expr, NotBlank, NotNull, Unique
from spark_quality.runs.inputs import read_source
from tests.support import assert_rows, frame, gate_at, stored


def broken(result):
    return {row.id: [violation.rule for violation in row._dq_violations] for row in result.violations.collect()}


def test_old_and_new_names_in_one_batch_are_one_column(spark):
    gate = sq.Gate(name="g", schema={"renames": {"cust_id": "customer_id"}})
    rows = frame(spark, "id, cust_id, customer_id", "1, 'A', NULL", "2, NULL, 'B'", "3, 'C', 'C'", "4, 'D', 'E'")
    with gate.split(rows) as parts:
        assert_rows(parts.valid, "id, customer_id", "1, 'A'", "2, 'B'", "3, 'C'")
        assert_rows(parts.invalid.select(*rows.columns), "id, cust_id, customer_id", "4, 'D', 'E'")


def test_the_stored_row_has_a_say_in_a_merge(spark, tmp_path):
    path = tmp_path / "t"
    spark.sql(
        f"CREATE TABLE delta.`{path}` (id INT, k CHAR(5), lo INT, hi INT, c STRING) USING delta PARTITIONED BY (c)"
    )
    spark.sql(f"ALTER TABLE delta.`{path}` ADD CONSTRAINT ordered CHECK (lo <= hi)")
    spark.sql(f"INSERT INTO delta.`{path}` VALUES (1, 'a', 1, 10, 'x'), (2, 'b', 1, 10, 'x'), (3, 'c', 1, 10, 'x')")
    batch = frame(spark, "id, k, lo, c", "1, 'a', 5, 'x'", "2, 'b', 99, 'x'", "3, 'c', 5, ''")
    gate = gate_at(path, target={"mode": "merge", "keys": "id"})
    assert broken(gate.dry_run(batch)) == {2: ["constraint_ordered"], 3: ["c_partition"]}
    gate.write(batch)
    assert sorted((row["id"], row["lo"]) for row in stored(path)) == [(1, 5), (2, 1), (3, 1)]
    unique = [Unique(column="k", scope="target"), Unique(name="current", column="k", scope="target", where="lo = 5")]
    judged = gate_at(path, *unique).dry_run(batch).rules
    assert (judged["k_unique"].failed, judged["current"].failed) == (3, 1)


def test_batches_that_show_few_columns_are_no_drift(spark, tmp_path):
    path, file = tmp_path / "t", tmp_path / "in.json"
    frame(spark, "id, name, flags", "1, 'a', array('old')").write.format("delta").save(str(path))
    gate = gate_at(
        path,
        *(NotBlank(column="name", action="stop"), NotNull(column="op", action="flag")),
        source={"path": str(file)},
        target={"mode": "merge", "keys": "id", "delete_when": "op = 'D'", "flag_column": "flags"},
        schema={"exclude": "op", "renames": {"title": "name"}},
    )
    for content, counts in (('{"id": 1,', (1, 0)), ("", (0, 0)), ('{"id": 1, "op": "D"}', (0, 1))):
        file.write_text(content)
        result = gate.dry_run(read_source(spark, gate._spec))
        assert (result.stop_reasons, (result.rows.quarantined, result.rows.deleted)) == ((), counts)
    assert gate.audit(spark).rules["op_not_null"].reason == "the target does not store op"


def test_what_would_fail_or_lose_rows_later_is_refused_first(spark, tmp_path):
    with pytest.raises(sq.ConfigError, match="Delta cannot store interval"):
        gate_at(tmp_path / "t").dry_run(spark.sql("SELECT INTERVAL 1 DAY AS wait"))
    with pytest.raises(sq.ConfigError, match="each micro-batch would replace"):
        gate_at(tmp_path / "t", target={"mode": "overwrite"}).write_stream(None, checkpoint=tmp_path)
    rule = Expr(name="day", expr="java_method('java.time.LocalDate', 'parse', concat('SECRET', id)) != ''")
    with pytest.raises(sq.SparkQualityError, match="rule day failed") as caught:
        sq.Gate(name="g", rules=[rule]).dry_run(spark.range(1))
    assert "SECRET" not in str(caught.value)
