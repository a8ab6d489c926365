from datetime import datetime, timezone

import pytest

import spark_quality as sq
from spark_quality import rules
from spark_quality.report import wording
from spark_quality.rules.base import BatchRule
from tests.support import frame

pytestmark = pytest.mark.matrix("spark35", "connect")

NOON = datetime(2026, 1, 31, 12, tzinfo=timezone.utc)
BIG = 2**63 - 1
X, DAY = {"check": "aggregate", "column": "x"}, {"column": "day"}
# For each rule, how its message ends; None where it passes.
CASES = [
    ({**X, "function": "mean", "min": 2, "max": 2}, None),
    ({**X, "function": "mean", "max": 1.9}, "it is 2"),
    ({**X, "function": "sum", "min": 7}, "it is 6"),
    ({**X, "function": "sum", "min": 3, "group_by": "g"}, None),
    ({**X, "function": "min", "min": 2}, "it is not"),
    ({**X, "function": "max", "max": 2, "where": "g = 'a'"}, None),
    ({**X, "function": "stddev", "exclusive_max": 1}, "it is 1"),
    ({**X, "function": "quantile", "quantile": 0.25, "min": 1.5, "max": 1.5}, None),
    ({**X, "function": "null_share", "max": 0.2}, "it is 0.25"),
    ({**X, "function": "distinct_count", "min": 2, "group_by": "g"}, "1 of 2 groups broke it"),
    ({**X, "function": "mean", "min": 0, "where": "x IS NULL"}, "there is no data"),
    ({**X, "function": "mean", "min": 0, "where": "x IS NULL", "on_null": "pass"}, None),
    ({**X, "column": "big", "function": "max", "max": BIG - 1}, "it is not"),
    ({**X, "column": "big", "function": "sum", "min": 4 * BIG}, None),
    ({"check": "aggregate", "expr": "max(x) > min(x)"}, None),
    ({"check": "aggregate", "expr": "count(*)", "min": 3, "where": "g = 'a'"}, "it is not"),
    ({"check": "row_count", "max": 1, "group_by": "g"}, "2 of 2 groups broke it"),
    ({"check": "freshness", **DAY, "max_age": "1 day"}, None),
    ({"check": "freshness", **DAY, "max_age": "2 days", "where": "g = 'a'"}, "it is 4.5 days old"),
    ({"check": "no_gaps", **DAY}, "2 of those periods had none"),
    ({"check": "no_gaps", **DAY, "group_by": "g"}, None),
    ({"check": "no_gaps", **DAY, "every": "week", "start": "2026-01-25"}, "1 of those periods had none"),
    ({"check": "reconcile", "to": "ledger"}, "it is 1 more"),
    ({"check": "reconcile", "to": "ledger", "column": "x", "field": "total", "tolerance": "2%"}, None),
    (
        {"check": "reconcile", "to": "ledger", "column": "x", "field": "total", "group_by": "g"},
        "1 of 3 groups broke it",
    ),
    ({"check": "query", "sql": "SELECT count(*) FROM batch JOIN ledger USING (g) WHERE g != '{x}'", "min": 2}, None),
    ({"check": "query", "sql": "WITH t AS (SELECT x FROM batch) SELECT max(x) > 3 FROM t;"}, "it is not"),
    ({"check": "query", "sql": "SELECT true FROM batch"}, "it gave 4 rows, and should give one"),
    ({"check": "has_columns", "columns": ["G", "x"], "ordered": True, "types": {"x": ["int", "bigint"]}}, None),
    ({"check": "has_columns", "columns": ["g", "y"], "without": "big"}, "it lacks y; it has big"),
    ({"check": "has_columns", "types": {"x": "decimal"}, "max": 3}, "x is int, not decimal; it has 4 columns"),
]


@pytest.fixture
def batch(spark):
    rows = ("'a', 1, '26'", "'a', 2, '27'", "NULL, 3, '30'", "NULL, NULL, '30'")
    return frame(spark, "g, x, d", *rows).selectExpr("g", "x", "date('2026-01-' || d) AS day", f"{BIG}L AS big")


def test_each_rule_passes_or_says_what_it_found(spark, batch):
    gate = sq.Gate(name="g", rules=[{**rule, "name": f"r{at}", "action": "warn"} for at, (rule, _) in enumerate(CASES)])
    ledger = frame(spark, "g, total", "'a', '3'", "NULL, '3.0'", "'c', '0.1'")
    results = gate.dry_run(batch, references={"ledger": ledger}, as_of=NOON).rules.values()
    found = [result.message.partition("; ")[2] if result.status == "failed" else None for result in results]
    assert [(rule, said) for (rule, wanted), said in zip(CASES, found, strict=True) if said != wanted] == []


def test_no_rows_are_a_stated_failure(batch):
    checks = [rules.Freshness(**DAY, max_age="1d"), rules.NoGaps(**DAY, group_by="g"), CASES[7][0]]
    stops = sq.Gate(name="g", rules=checks).dry_run(batch.where("false")).stop_reasons
    assert [reason.partition("; ")[2] for reason in stops] == ["there is no data"] * 3


def test_a_lacking_column_stops_before_the_rules_that_need_it(batch):
    assert sq.Gate(name="g", rules=[rules.HasColumns(columns="x")]).dry_run(batch).rows.input == 4
    gate = sq.Gate(name="g", rules=[rules.NotNull(column="y"), rules.HasColumns(columns=["x", "y"])])
    with pytest.raises(sq.SchemaDriftError, match="it lacks y"), gate.split(batch):
        pass


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"check": "aggregate", "expr": "x", "min": 1}, "Rule r: .*GROUP"),
        ({"check": "aggregate", "expr": "sum(x)"}, "Rule r: its value is bigint"),
        ({"check": "query", "sql": "DROP TABLE batch"}, "Rule r: .*PARSE_SYNTAX_ERROR"),
        ({"check": "aggregate", "function": "mean", "column": "g", "min": 1}, "Rule r: g is string, which has no mean"),
        ({"check": "aggregate", "expr": "max(raise_error(g)) IS NULL"}, "[Rr]ule r"),
    ],
)
def test_a_rule_that_cannot_run_is_named(batch, rule, message):
    with pytest.raises(sq.SparkQualityError, match=message):
        sq.Gate(name="g", rules=[{**rule, "name": "r"}]).dry_run(batch)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"check": "aggregate", "function": "null_share", "max": 5}, "between 0 and 1"),
        ({"check": "aggregate", "function": "null_share", "max": "5%"}, "between 0 and 1"),
        ({"check": "aggregate", "function": "mean", "max": "1,000"}, "a plain number"),
        ({"check": "no_gaps", "start": "yesterday"}, "dates or times"),
    ],
)
def test_a_rule_that_is_wrong_on_any_data_is_refused_at_once(rule, message):
    with pytest.raises(sq.ConfigError, match=message):
        sq.Gate(name="g", rules=[{**rule, "column": "x"}])


def test_a_grouped_rule_counts_groups_and_no_batch_rule_counts_rows(batch):
    checks = [
        rules.Aggregate(name="grouped", column="x", function="distinct_count", min=2, group_by="g", action="warn"),
        rules.RowCount(name="whole", max=1, action="warn"),
    ]
    result = sq.Gate(name="g", rules=checks).dry_run(batch)
    assert [(rule.evaluated, rule.failed) for rule in result.rules.values()] == [(2, 1), (1, 1)]
    assert [(line.failed, line.share) for line in wording.rule_lines(result)] == [("1 of 2 groups", "50.00%"), ("", "")]
    built_in = [kind for kind in vars(rules).values() if isinstance(kind, type) and issubclass(kind, BatchRule)]
    assert {kind.check for kind in built_in} == set(wording.BATCH_CHECKS)
