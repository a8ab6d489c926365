"""Soda Core 4.28 gave the verdicts in VERDICTS for the same rows, on DuckDB."""

from datetime import datetime, timezone

import pytest

import spark_quality as sq
from spark_quality.interop.soda import translate
from tests.interop.test_soda import COLUMNS, ROWS
from tests.support import breakers, frame

ALL = "{name: id, data_type: integer}, {name: n}, {name: s, data_type: varchar}, {name: mail}, {name: seen}"
KNOWN = "valid_reference_data: {dataset: d/main/known, column: k}"
VERDICTS = [  # A column's keys or the dataset's columns, a check, and its verdict.
    ("name: id", "missing: ", "pass"),
    ("name: n", "missing: ", "fail"),
    ("name: n", "missing: {filter: id < 5}", "pass"),
    ("name: n", "missing: {threshold: {metric: percent, must_be_less_than_or_equal: 33.33}}", "fail"),
    ("name: n", "missing: {threshold: {must_be_less_than: 3, additional: {must_be: 0, level: warn}}}", "warn"),
    ("name: n", "missing: {threshold: {must_be_not_between: {less_than: 2, greater_than: 3}}}", "fail"),
    ("name: n", "missing: {threshold: {must_be_not_between: {less_than_or_equal: 2, greater_than: 3}}}", "pass"),
    ("name: s, missing_values: [NA]", "missing: {missing_values: [x1], threshold: {must_be: 2}}", "pass"),
    ("name: s, valid_values: ['NO', NA, x1]", "invalid: ", "fail"),
    ("name: s, missing_format: {name: a, regex: t}", "invalid: {valid_length: 2}", "pass"),
    ("name: s", "invalid: {valid_format: {name: a, regex: 'N'}, threshold: {must_be: 2}}", "pass"),
    ("name: n", "invalid: {valid_min: 1, valid_max: '${var.MOST}', threshold: {level: warn}}", "warn"),
    ("name: n", f"invalid: {{{KNOWN}}}", "pass"),
    ("name: id", f"invalid: {{{KNOWN}}}", "fail"),
    ("name: n", f"invalid: {{{KNOWN}, valid_max: 5}}", "fail"),
    ("name: mail", "duplicate: ", "pass"),
    ("name: s, missing_values: ['NO']", "duplicate: ", "pass"),
    ("name: n", "duplicate: {threshold: {must_be: 2}}", "pass"),
    ("name: n", "duplicate: {threshold: {metric: percent, must_be: 50}}", "pass"),
    ("name: n", "aggregate: {function: avg, valid_max: 5, threshold: {must_be: 3}}", "pass"),
    ("name: n, missing_values: [9]", "aggregate: {function: sum, threshold: {must_not_be: 3}}", "fail"),
    ("name: s", "aggregate: {function: max_length, threshold: {must_be_less_than: 4}}", "fail"),
    (ALL, "row_count: ", "pass"),
    (ALL, "row_count: {threshold: {must_be_between: {greater_than: 6, less_than_or_equal: 9}}}", "fail"),
    (ALL, "duplicate: {columns: [n, s]}", "pass"),
    (ALL, "duplicate: {columns: [mail]}", "fail"),
    (ALL, "duplicate: {columns: [n, seen], threshold: {must_be: 2}}", "pass"),
    (ALL, "failed_rows: {expression: n > id}", "fail"),
    (ALL, "failed_rows: {expression: n > 1, filter: id > 1, threshold: {metric: percent, must_be: 20}}", "pass"),
    (ALL, "metric: {expression: max(n) - min(n), threshold: {must_be_greater_than_or_equal: 8}}", "pass"),
    (ALL, "freshness: {column: seen, threshold: {must_be_less_than: 23}}", "fail"),
    (ALL, "freshness: {column: seen, threshold: {unit: day, must_be_less_than: 9999}}", "pass"),
    (ALL, "schema: ", "pass"),
    ("{name: n}, {name: id}", "schema: {allow_extra_columns: true}", "fail"),
    ("{name: n}, {name: id}", "schema: {allow_extra_columns: true, allow_other_column_order: true}", "pass"),
    ("{name: id}", "schema: {threshold: {level: warn}}", "fail"),
]


def contract(columns, check, more=""):
    own = f"checks: [{{{check}}}]"
    rest = f"columns: [{columns}]\n{own}" if columns[0] == "{" else f"columns: [{{{columns}, {own}}}]"
    return f"dataset: d/main/orders\nvariables: {{MOST: {{default: 8.5}}}}\n{rest}\n{more}"


@pytest.fixture
def imported(tmp_path):
    def run(text, **options):
        (tmp_path / "contract.yml").write_text(text)
        return translate(tmp_path / "contract.yml", **options)

    return run


def test_imported_rules_give_sodas_verdicts(imported, spark):
    drafts = [imported(contract(columns, check)) for columns, check, _ in VERDICTS]
    assert [item for draft in drafts for item in draft.unsupported] == []
    owned = [(at, rule | {"name": f"r{at}_{rule['name']}"}) for at, one in enumerate(drafts) for rule, _ in one.rules]
    gate = sq.Gate(name="orders", target={"table": "soda_orders"}, rules=[rule for _, rule in owned])
    known, as_of = frame(spark, "k", "1", "9"), datetime(2026, 1, 2, tzinfo=timezone.utc)
    result = gate.dry_run(frame(spark, COLUMNS, *ROWS), references={"main.known": known}, as_of=as_of)
    failed = {(at, rule["action"]) for at, rule in owned if result.rules[rule["name"]].status != "passed"}
    assert [
        (columns, check, "fail" if (at, "stop") in failed else "warn" if (at, "warn") in failed else "pass")
        for at, (columns, check, _) in enumerate(VERDICTS)
    ] == VERDICTS


def test_the_dataset_is_the_target_and_its_filter_chooses_the_rows(imported, spark):
    draft = imported(contract("name: n", "missing: {filter: id > 1}", "filter: id < 6"), action="quarantine")
    ((rule, _),) = draft.rules
    assert (draft.keys, rule["action"]) == ({"name": "orders", "target": {"table": "main.orders"}}, "quarantine")
    assert breakers(frame(spark, COLUMNS, *ROWS), rule) == {"n_missing": [5]}


@pytest.mark.parametrize(
    ("columns", "check", "said"),
    [
        ("name: n", "missing: {scope: eu}", "scope has no translation"),
        ("name: n, column_expression: a + b", "missing: ", "column_expression has no translation"),
        ("name: n", "missing: {filter: 'day > ${soda.NOW}'}", "variable"),
        ("name: n", "missing: {threshold: {must_be: 0, must_not_be: 1}}", "one comparison"),
        ("name: n", "invalid: ", "which values are valid"),
        ("name: n", f"invalid: {{{KNOWN}, threshold: {{must_be_less_than: 5}}}}", "no value may be invalid"),
        (ALL, "failed_rows: {query: SELECT 1}", "reads stored tables"),
        (ALL, "group_by: ", "no rule has this meaning"),
    ],
)
def test_what_is_not_translated_is_listed(imported, columns, check, said):
    draft = imported(contract(columns, check))
    (item,) = draft.unsupported
    assert (draft.rules, said in item, "references" in draft.keys) == ([], True, False)
