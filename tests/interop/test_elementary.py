import pytest
from pyspark.sql.types import BooleanType, IntegerType, StringType

import spark_quality as sq
from spark_quality.interop.dbt import translate
from spark_quality.monitors.auto import expanded

COLUMNS = {"amount": IntegerType(), "name": StringType(), "paid": BooleanType(), "tmp_x": IntegerType()}


@pytest.fixture
def imported(tmp_path):
    def run(test, config="{}"):
        text = f"models:\n- name: orders\n  config: {config}\n  data_tests:\n  - elementary.{test}\n"
        (tmp_path / "schema.yml").write_text(text)
        draft = translate(tmp_path / "schema.yml", "orders")
        (tmp_path / "gate.yml").write_text(draft.as_yaml())
        return sq.Gate.from_yaml(tmp_path / "gate.yml")._spec, draft.unsupported

    return run


def test_the_shared_parameters(imported):
    spec, _ = imported(
        "volume_anomalies: {time_bucket: {period: hour, count: 4}, anomaly_sensitivity: 2, days_back: 30, "
        "where_expression: amount > 0, seasonality: hour_of_day, severity: warn, ignore_small_changes: "
        "{spike_failure_percent_threshold: 10, drop_failure_percent_threshold: 20}}",
        "{elementary: {timestamp_column: at}}",
    )
    assert [(monitor.direction, monitor.min_change) for monitor in spec.monitors] == [("spike", "10%"), ("drop", "20%")]
    wanted = {"method": "zscore", "timestamp_column": "at", "bucket": "4 hours", "sensitivity": 2, "action": "warn"}
    wanted |= {"training_period": "30 days", "where": "amount > 0", "seasonality": "hour_of_day"}
    assert {key: getattr(spec.monitors[0], key) for key in wanted} == wanted


@pytest.mark.parametrize(
    ("test", "measures"),
    [
        ("volume_anomalies", {("row_count", None, "both")}),
        ("freshness_anomalies: {timestamp_column: at}", {("freshness", "at", "spike")}),
        (
            "event_freshness_anomalies: {event_timestamp_column: a, update_timestamp_column: b}",
            {("max", None, "spike")},
        ),
        (
            "column_anomalies: {column_name: paid}",
            {(metric, "paid", "both") for metric in ("null_count", "null_rate", "true_count", "false_count")},
        ),
        (
            "all_columns_anomalies: {column_anomalies: [not_zero_percent, missing_count], exclude_prefix: tmp_, "
            "anomaly_direction: drop}",
            {("zero_or_null_rate", "amount", "spike"), ("missing_count", "name", "drop")},
        ),
    ],
)
def test_what_is_measured(imported, test, measures):
    monitors = expanded(imported(test)[0], COLUMNS)
    assert {(monitor.metric, monitor.column, monitor.direction) for monitor in monitors} == measures
    assert {monitor.action for monitor in monitors} == {"stop"}


def test_dimensions_and_schema_changes(imported):
    (monitor,) = imported("dimension_anomalies: {dimensions: [name, paid]}")[0].monitors
    assert (monitor.segment_by, monitor.timestamp_column) == (("name", "paid"), None)
    assert imported("schema_changes")[0].schema_policy.on_missing_column == "stop"
    assert imported("schema_changes: {severity: warn}")[0].schema_policy.on_new_column == "add"


@pytest.mark.parametrize(
    ("test", "reason"),
    [
        ("volume_anomalies: {fail_on_zero: true}", "fail_on_zero"),
        ("volume_anomalies: {anomaly_exclude_metrics: metric_value < 1}", "anomaly_exclude_metrics"),
        ("dimension_anomalies: {dimensions: [upper(name)]}", "is an expression"),
        ("freshness_anomalies", "needs a timestamp_column"),
    ],
)
def test_what_has_no_translation_is_listed(imported, test, reason):
    spec, (listed,) = imported(test)
    assert (spec.monitors, reason in listed) == ((), True)
