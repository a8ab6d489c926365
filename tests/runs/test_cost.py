"""What can be counted of a run's cost. `make bench` measures the rest."""

from pathlib import Path
from threading import Barrier

import pytest

import spark_quality as sq
from benchmarks import orders
from spark_quality.engine.plan import build
from spark_quality.rules import Aggregate, References, RowCount
from spark_quality.runs import inputs
from spark_quality.spark.threads import side_by_side

GATE = Path(orders.__file__).with_name("orders.yml")


def jobs_of(spark, group, action):
    spark.sparkContext.setJobGroup(group, group)
    try:
        action()
    finally:
        spark.sparkContext.setLocalProperty("spark.jobGroup.id", None)
    spark.sparkContext._jsc.sc().listenerBus().waitUntilEmpty()
    return len(spark.sparkContext.statusTracker().getJobIdsForGroup(group))


def test_plain_row_rules_are_one_generated_stage_over_one_scan(spark):
    task = inputs.task(sq.Gate.from_yaml(GATE)._spec, orders.rows(spark, 200), None, None)
    steps = build(task).narrow()._jdf.queryExecution().executedPlan().toString().splitlines()
    assert [step for step in steps if "*(1) " not in step] == []
    assert sum("Range" in step for step in steps) == 1


def test_rules_on_one_key_of_a_small_reference_share_a_broadcast_join(spark):
    rules = [References(name=f"once_{once}", column="id", to="known", exactly_one=once) for once in (False, True)]
    checked = sq.Gate(name="g", rules=rules).check(spark.range(10**9), references={"known": spark.range(5)})
    steps = checked._jdf.queryExecution().executedPlan().toString().splitlines()
    assert ["BroadcastHashJoin" in step for step in steps if "Join " in step] == [True]


def test_the_jobs_of_a_run_do_not_grow_with_its_rules(spark):
    batch = orders.rows(spark, 200)
    batch_checks = [Aggregate(function="mean", column=name, min=0) for name in ("amount", "weight", "quantity")]
    few = sq.Gate(name="few", rules=[sq.rules.NotNull(column="amount"), RowCount(min=1)])
    many = sq.Gate(name="many", rules=[*sq.Gate.from_yaml(GATE)._spec.rules, RowCount(min=1), *batch_checks])
    assert jobs_of(spark, "check", lambda: many.check(batch).schema) == 0
    counts = [jobs_of(spark, gate.name, lambda gate=gate: gate.dry_run(batch)) for gate in (few, many)]
    assert 0 < counts[0] == counts[1] <= 7


@pytest.mark.matrix("spark35")
def test_work_side_by_side_inherits_the_job_group_and_shares_no_property(spark):
    context, both = spark.sparkContext, Barrier(2, timeout=30)

    def task(name):
        context.setLocalProperty("own", name)
        both.wait()
        return context.getLocalProperty("spark.jobGroup.id"), context.getLocalProperty("own")

    found = []
    jobs_of(spark, "caller", lambda: found.extend(side_by_side(spark, [lambda: task("a"), lambda: task("b")])))
    assert found == [("caller", "a"), ("caller", "b")]


def test_a_later_micro_batch_takes_few_jobs_and_compiles_no_code(spark, tmp_path):
    (tmp_path / "metadata").write_text('{"id": "query"}')
    handler = sq.Gate.from_yaml(GATE, {"lake": str(tmp_path)}).foreach_batch(checkpoint=tmp_path)
    batch = orders.rows(spark, 200)
    compilations = spark._jvm.org.apache.spark.metrics.source.CodegenMetrics.METRIC_COMPILATION_TIME()
    for number in range(2):
        handler(batch, number)
    before = compilations.getCount()
    assert jobs_of(spark, "third", lambda: handler(batch, 2)) <= 9
    assert compilations.getCount() - before <= 2  # Delta's own, for the range of versions in a history.


def test_a_small_run_takes_few_jobs(spark, tmp_path):
    """A feature that raises this number makes every user pay for it."""
    gate, batch = sq.Gate.from_yaml(GATE, {"lake": str(tmp_path)}), orders.rows(spark, 200)
    for run_id in "ab":
        gate.write(batch, run_id=run_id)
    assert 0 < jobs_of(spark, "small", lambda: gate.write(batch, run_id="c")) <= 9
