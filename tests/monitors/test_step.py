from datetime import datetime, timedelta, timezone

import pytest

import spark_quality as sq
from spark_quality.engine.plan import build
from spark_quality.monitors import query, step
from spark_quality.monitors.metrics import METRICS
from spark_quality.runs import inputs
from tests.support import frame, gate_at, stored, version

START = datetime(2026, 1, 1, tzinfo=timezone.utc)


@pytest.mark.matrix("spark35", "connect")
def test_each_metric(spark, ansi):
    rows = ("0D, 'ab', true", "4D, ' ', false", "8D, 'NULL', false", "NULL, NULL, NULL")
    df = frame(spark, "x, s, b", *rows).selectExpr("*", "TIMESTAMP '2026-01-02 03:30:00Z' AS t")
    expected = {
        "x": {"mean": 4, "sum": 12, "min": 0, "max": 8, "stddev": 4, "variance": 16, "distinct_count": 3},
        "X": {"null_rate": 0.25, "null_count": 1, "zero_rate": 0.25, "zero_or_null_rate": 0.5, "zero_or_null_count": 2},
        "s": {"mean_length": 7 / 3, "min_length": 1, "max_length": 4, "missing_rate": 0.75, "missing_count": 3},
        "b": {"true_count": 1, "false_count": 2, "true_rate": 0.25},
    }
    wanted = {metric: value for metrics in expected.values() for metric, value in metrics.items()}
    monitors = [{"name": m, "metric": m, "column": column} for column, metrics in expected.items() for m in metrics]
    monitors += [
        {"name": "failure_rate", "metric": "failure_rate", "rule": "small"},
        {"name": "row_count", "metric": "row_count", "timestamp_column": "t", "segment_by": "b", "where": "x > 0"},
        "auto",
    ]
    rule = {"name": "small", "expr": "x < 5", "where": "x > 0"}
    spec = sq.Gate(name="g", rules=[rule], monitors=monitors, timezone="America/New_York")._spec
    plan = build(inputs.task(spec, df, None, None))
    parts = query.measure(spec, plan, plan.narrow(), step.monitors_for(spec, plan)).parts
    wanted["failure_rate"] = 0.5
    assert {name: METRICS[name].value(parts[name]["", None]) for name in wanted} == pytest.approx(wanted)
    new_year = (datetime(2026, 1, 1) - datetime(1970, 1, 5)).days
    assert parts["row_count"]["false", new_year] == (2, 2)
    assert {"x_mean_monitor", "s_distribution_monitor", "t_freshness_monitor", "small_failure_rate_monitor"} < set(
        parts
    )


@pytest.mark.slow
def test_a_thin_batch_is_held_until_it_is_accepted(spark, tmp_path):
    path = tmp_path / "t"

    def rows(first, last, each):
        at = f"timestamp_seconds({int(START.timestamp())} + 86400 * ({first} + id DIV {each}))"
        return spark.range((last - first + 1) * each).selectExpr("id", f"{at} AS at")

    def clock(day):
        return START + timedelta(day, hours=2)

    rows(0, 20, 1000).write.format("delta").save(str(path))
    monitors = [
        {"metric": "row_count", "timestamp_column": "at", "action": "stop"},
        {"metric": "null_rate", "column": "id"},
    ]
    gate = gate_at(path, monitors=monitors)
    assert [
        rule.evaluated for rule in gate.backfill_monitors(spark, timestamp_column="at", as_of=clock(21)).rules.values()
    ] == [
        21,
        20,
    ]

    with pytest.raises(sq.JobStopped, match="bucket of 2026-01-22 is 700, below the expected range of") as caught:
        gate.write(rows(21, 21, 700), run_id="a", as_of=clock(22))
    (finding,) = caught.value.result.findings
    assert (finding.value, finding.low < 1000 < finding.high, version(path)) == (700, True, 0)
    assert gate.dry_run(rows(22, 22, 1000), as_of=clock(23)).status == "succeeded"  # The held day stops no other.
    assert gate.accept_anomalies(spark) == ["row_count_by_day_monitor"]
    result = gate.write(rows(21, 21, 700), run_id="a", as_of=clock(22))
    assert [rule.status for rule in result.rules.values()] == ["passed", "passed"]
    (record,) = (row for row in stored(path, "_runs") if (row["kind"], row["status"]) == ("write", "succeeded"))
    assert [metric["value"] for metric in record["metrics"]] == [1000, 700, 0]

    late = gate.check_monitors(spark, as_of=clock(23))
    assert (late.status, [item.value for item in late.findings], version(path)) == ("stopped", [0], 1)
    assert 'class="anomalous"' in gate.report(spark)


def test_a_monitor_that_does_not_run_says_so_and_one_that_fails_is_named(spark, tmp_path):
    batch = frame(spark, "email", "'secret'", "'1'")
    gate = gate_at(tmp_path, monitors=["row_count", {"name": "m", "metric": "mean", "expr": "to_number(email, '9')"}])
    with gate.split(batch) as parts:
        assert [rule.status for rule in parts.result.rules.values()] == ["skipped", "skipped"]
    with pytest.raises(sq.SparkQualityError, match="monitor m failed") as caught:
        gate.dry_run(batch)
    assert "secret" not in str(caught.value)
