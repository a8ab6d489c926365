import pytest

from spark_quality.history.gathering import gather
from spark_quality.history.summary import POOLS, SINGLE
from spark_quality.rules import Between
from tests.support import gate_at


@pytest.mark.slow
def test_ten_thousand_runs_give_a_small_history(spark, tmp_path):
    gate = gate_at(tmp_path / "t", Between(name="small", column="id", max=8))
    gate.write(spark.range(10), source="first")
    runs = spark.read.format("delta").load(f"{tmp_path}/t_runs")
    made = {
        "run_id": "string(id)",
        "attempt_id": "string(id)",
        "as_of": "as_of + make_interval(0, 0, 0, 0, int(id))",
        "source": "concat('s', id % 2)",
        "rules": "transform(rules, r -> struct(r.name, r.check, r.action, r.status, 1000L AS evaluated, "
        "greatest(id - 9980, 1) * (1 + id % 2) AS failed, r.message, r.reason))",
    }
    copies = runs.crossJoin(spark.range(1, 10_000)).selectExpr(*(f"{made.get(c, c)} AS {c}" for c in runs.columns))
    copies.write.format("delta").mode("append").save(f"{tmp_path}/t_runs")

    history = gather(spark, gate._spec, last=3)
    assert (history.writes, history.total.input, len(history.periods)) == (10_000, 100_000, SINGLE + POOLS)
    assert [run.run_id for run in history.runs] == ["9999", "9998", "9997"]
    assert (list(history.rules["small"].by_source), list(history.worsening)) == (["first", "s1", "s0"], ["small"])
    assert (history.backlog.by_age["under a day"], history.backlog.by_rule) == (1, {"small": 1})
    assert len(gate.report(spark)) < 100_000
