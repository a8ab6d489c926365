"""Every translated test passes on GOOD and fails on BAD. The batch rules are slow, and run in tests/peers."""

from datetime import datetime, timezone

import pytest

import spark_quality as sq
from spark_quality.interop.dbt import translate
from spark_quality.interop.dbt.catalogue import TRANSLATORS
from tests.support import frame

AS_OF = datetime(2026, 1, 10, 12, tzinfo=timezone.utc)
COLUMNS = "id, k, code, amount, low, high, day, shop, note, parent"
GOOD = (
    "1, 1, 'AB', 10, 0, 1, DATE '2026-01-06', 'x', string(NULL), 1",
    "2, 2, 'AB', 11, 1, 2, DATE '2026-01-07', 'x', NULL, 2",
    "3, 3, 'AC', 12, 2, 3, DATE '2026-01-08', 'y', NULL, NULL",
    "4, 4, 'AD', 13, 3, 4, DATE '2026-01-09', 'y', NULL, 3",
)
BAD = (  # It also has one more column, in front, and `amount` is a bigint.
    "0, 1, 1, 'ab', 10L, 0, 5, DATE '2026-01-01', 'x', 'n', 1",
    "0, 2, 1, 'AB', 10, 1, 2, DATE '2026-01-02', 'x', NULL, 9",
    "0, 3, 5, ' ', 11, 7, 7, DATE '2026-01-03', 'x', NULL, NULL",
    "0, 4, NULL, NULL, 500, NULL, NULL, DATE '2026-01-05', 'x', NULL, 9",
    "0, 5, NULL, 'zzz', NULL, 9, 8, DATE '2026-01-06', 'x', NULL, 7",
)
U, E = "dbt_utils.", "dbt_expectations."
V, C, T = f"{E}expect_column_values_to_", f"{E}expect_column_", f"{E}expect_table_"
CODE, AMOUNT, TWIN = "column_name: code", "column_name: amount", "compare_model: ref('twin')"
PARENT = "column_name: parent, to: ref('customers'), field: id"
RANGES = "lower_bound_column: low, upper_bound_column: high"
MOVING = f"{AMOUNT}, date_column_name: day, trend_periods: 3"

ROWS = [  # A test, its arguments, and the rows of BAD that break it.
    ("not_null", "column_name: k", [4, 5]),
    ("not_null", "column_name: k + amount, where: id < 5", [4]),
    ("unique", "column_name: k", [1, 2]),
    ("accepted_values", f"{CODE}, values: [AB, AC, AD]", [1, 3, 5]),
    ("accepted_values", f"{AMOUNT}, values: [10, 11, 12, 10 + 3], quote: false", [4]),
    ("relationships", PARENT, [2, 4]),
    (f"{U}relationships_where", f"{PARENT}, from_condition: id > 2, to_condition: active", [4, 5]),
    (f"{U}accepted_range", f"{AMOUNT}, min_value: 10, max_value: 13", [4]),
    (f"{U}accepted_range", "column_name: high, min_value: low, inclusive: false", [3, 5]),
    (f"{U}accepted_range", "column_name: day, min_value: \"'2026-01-03'\"", [1, 2]),
    (f"{U}not_accepted_values", f"{CODE}, values: [ab, zzz]", [1, 5]),
    (f"{U}not_empty_string", CODE, [3]),
    (f"{U}expression_is_true", "expression: low < high -- forwards", [3, 5]),
    (f"{U}expression_is_true", f"{AMOUNT}, expression: '< 100'", [4]),
    (f"{U}unique_combination_of_columns", "combination_of_columns: [k, shop]", [1, 2, 4, 5]),
    (f"{U}sequential_values", "column_name: k", [2, 3]),
    (f"{U}sequential_values", "column_name: day, datepart: day, group_by_columns: [shop]", [4]),
    (f"{V}be_null", "column_name: note", [1]),
    (f"{V}not_be_null", "column_name: k, row_condition: id = 1 OR id = 4, where: id > 1", [4]),
    (f"{V}be_unique", "column_name: k", [1, 2]),
    (f"{V}be_between", f"{AMOUNT}, min_value: 9, max_value: 500, strictly: true", [4]),
    (f"{C}value_lengths_to_be_between", f"{CODE}, min_value: 1, max_value: 3, strictly: true", [3, 5]),
    (f"{C}value_lengths_to_equal", f"{CODE}, value: 2", [3, 5]),
    (f"{V}be_in_set", f"{CODE}, value_set: [AB, AC, AD]", [1, 3, 4, 5]),
    (f"{C}distinct_values_to_be_in_set", f"{AMOUNT}, value_set: [10, 11, 12, 13]", [4, 5]),
    (f"{V}not_be_in_set", f"{AMOUNT}, value_set: [500], quote_values: false", [4]),
    (f"{V}match_regex", f"{CODE}, regex: '[B-D]'", [1, 3, 5]),
    (f"{V}match_regex", rf"{CODE}, regex: '^a\\w', flags: i", [3, 5]),
    (f"{V}not_match_regex", rf"{CODE}, regex: '\s', is_raw: true", [3]),
    (f"{V}match_regex_list", f"{CODE}, regex_list: [A, z]", [1, 3]),
    (f"{V}not_match_regex_list", f"{CODE}, regex_list: [a, z], match_on: all", [1, 5]),
    (f"{V}match_like_pattern", f"{CODE}, like_pattern: A_", [1, 3, 5]),
    (f"{V}not_match_like_pattern", f"{CODE}, like_pattern: z%", [5]),
    (f"{V}match_like_pattern_list", f"{CODE}, like_pattern_list: [A%, __], match_on: all", [1, 3, 5]),
    (f"{V}not_match_like_pattern_list", f"{CODE}, like_pattern_list: [a%, __]", [1]),
    (f"{C}pair_values_A_to_be_greater_than_B", "column_A: high, column_B: low, or_equal: true", [5]),
    (f"{C}pair_values_to_be_equal", "column_A: id, column_B: k", [2, 3]),
    (
        f"{C}pair_values_to_be_in_set",
        "column_A: id, column_B: k, value_pairs_set: [[1,1], [2,2], [3,3], [4,4]]",
        [2, 3, 5],
    ),
    (f"{E}expect_compound_columns_to_be_unique", "column_list: [k, shop]", [1, 2, 4, 5]),
    (f"{E}expect_compound_columns_to_be_unique", "column_list: [k, shop], ignore_row_if: any_value_is_missing", [1, 2]),
    (f"{E}expect_compound_columns_to_be_unique", "column_list: [k]", [1, 2]),
    (f"{E}expect_select_column_values_to_be_unique_within_record", "column_list: [low, high]", [3]),
    (f"{E}expect_select_column_values_to_be_unique_within_record", "column_list: [k, day]", [4, 5]),
    (f"{E}expression_is_true", "expression: amount, test_condition: '< 100'", [4]),
]
WHOLES = [
    (f"{U}expression_is_true", "expression: \"parent IN (SELECT id FROM {{ ref('customers') }})\""),
    ("unique", "column_name: k + 1"),
    ("relationships", "column_name: parent, to: ref('orders'), field: id"),
    (f"{U}at_least_one", "column_name: high, group_by_columns: [id]"),
    (f"{U}not_constant", "column_name: shop"),
    (f"{U}not_null_proportion", "column_name: k, at_least: 0.61"),
    (f"{U}cardinality_equality", f"{CODE}, to: ref('twin'), field: code"),
    (f"{U}equal_rowcount", TWIN),
    (f"{U}equal_rowcount", f"{TWIN}, group_by_columns: [shop]"),
    (f"{U}fewer_rows_than", "compare_model: ref('customers')"),
    (f"{U}equality", f"{TWIN}, compare_columns: [code, amount / 3], precision: 2"),
    (f"{U}recency", "field: day, datepart: day, interval: 1, ignore_time_component: true"),
    (f"{U}mutually_exclusive_ranges", f"{RANGES}, partition_by: shop, gaps: not_allowed, where: id < 3"),
    (f"{V}be_increasing", "column_name: k, sort_column: id, step: 1, group_by: [shop]"),
    (f"{V}be_decreasing", "column_name: 0 - k, sort_column: id"),
    (f"{C}min_to_be_between", "column_name: day, min_value: \"'2026-01-02'\""),
    (f"{C}max_to_be_between", f"{AMOUNT}, max_value: 13"),
    (f"{C}mean_to_be_between", f"{AMOUNT}, min_value: 11, max_value: 6 + 6"),
    (f"{C}median_to_be_between", f"{AMOUNT}, min_value: 11.5, max_value: 11.5"),
    (f"{C}sum_to_be_between", f"{AMOUNT}, max_value: 25, group_by: [shop]"),
    (f"{C}stdev_to_be_between", f"{AMOUNT}, min_value: 1.2, max_value: 1.3"),
    (f"{C}unique_value_count_to_be_between", "column_name: k, min_value: 2, strictly: true"),
    (f"{C}proportion_of_unique_values_to_be_between", "column_name: parent, min_value: 1"),
    (f"{C}quantile_values_to_be_between", f"{AMOUNT}, quantile: 0.75, max_value: 12.25"),
    (f"{C}distinct_count_to_equal", f"{CODE}, value: 3"),
    (f"{C}distinct_count_to_be_greater_than", "column_name: shop, value: 1"),
    (f"{C}distinct_count_to_be_less_than", f"{CODE}, value: 4"),
    (f"{C}distinct_count_to_equal_other_table", f"{CODE}, {TWIN}"),
    (f"{C}distinct_values_to_contain_set", "column_name: shop, value_set: [x, y]"),
    (f"{C}distinct_values_to_equal_set", f"{CODE}, value_set: [AB, AC, AD]"),
    (f"{C}most_common_value_to_be_in_set", "column_name: parent, value_set: [1, 2, 3], top_n: 1, quote_values: false"),
    (f"{V}have_consistent_casing", CODE),
    (f"{V}have_consistent_casing", f"{CODE}, display_inconsistent_columns: true"),
    (f"{E}expect_multicolumn_sum_to_equal", "column_list: [low, high], sum_total: 16"),
    (f"{V}be_within_n_stdevs", f"{AMOUNT}, group_by: [id], sigma_threshold: 1.3"),
    (f"{V}be_within_n_moving_stdevs", f"{MOVING}, take_diffs: false, take_logs: false"),
    (f"{V}be_within_n_moving_stdevs", f"{MOVING}, group_by: [shop], sigma_threshold: 1"),
    (f"{E}expect_row_values_to_have_data_for_every_n_datepart", "date_col: day"),
    (f"{E}expect_row_values_to_have_recent_data", "column_name: day, datepart: hour, interval: 36"),
    (
        f"{E}expect_grouped_row_values_to_have_recent_data",
        "group_by: [shop], timestamp_column: day, datepart: day, interval: 4",
    ),
    (f"{C}to_exist", "column_name: K, column_index: 2"),
    (f"{T}columns_to_not_contain_set", "column_list: [EXTRA]"),
    (f"{T}columns_to_match_set", f"column_list: [{', '.join(sorted(COLUMNS.split(', ')))}]"),
    (f"{T}columns_to_match_ordered_list", f"column_list: [{COLUMNS}]"),
    (f"{V}be_of_type", f"{AMOUNT}, column_type: INTEGER"),
    (f"{V}be_in_type_list", f"{AMOUNT}, column_type_list: [int4, varchar]"),
    (f"{T}column_count_to_be_between", "max_value: 10"),
    (f"{T}column_count_to_equal", "value: 10"),
    (f"{T}column_count_to_equal_other_table", TWIN),
    (f"{T}row_count_to_be_between", "max_value: 5, strictly: true"),
    (f"{T}row_count_to_equal", "value: 4"),
    (f"{T}row_count_to_equal_other_table", f"{TWIN}, group_by: [shop], row_condition: id > 1"),
    (f"{T}row_count_to_equal_other_table_times_factor", f"{TWIN}, factor: 2, compare_row_condition: id > 2"),
    (
        f"{T}aggregation_to_equal_other_table",
        f"{TWIN}, expression: sum(amount) + 1, compare_expression: sum(amount), tolerance_percent: 0.03",
    ),
    (f"{E}equal_expression", "expression: count(k), compare_expression: count(id), tolerance: 1"),
    (f"{E}expression_between", "expression: max(amount), max_value: 13"),
]
EVERY = f"{E}expect_row_values_to_have_data_for_every_n_datepart"
EDGES = [  # With the status on GOOD and on BAD.
    (f"{C}to_exist", "column_name: extra, severity: warn", "failed", "passed"),
    (f"{T}columns_to_contain_set", "column_list: [id, extra], severity: warn", "failed", "passed"),
    (
        f"{E}expect_row_values_to_have_recent_data",
        "column_name: day + 5, datepart: day, interval: 1",
        "failed",
        "passed",
    ),
    (f"{U}recency", "field: day, datepart: day, interval: 1", "failed", "failed"),
    (f"{C}max_to_be_between", f"{AMOUNT}, max_value: 0, row_condition: id > 4", "passed", "passed"),
    (f"{V}be_increasing", "column_name: high, sort_column: day, row_condition: id > 1, step: 5", "failed", "passed"),
    (f"{U}equality", f"{TWIN}, exclude_columns: [note], where: id < 4", "failed", None),
    (f"{U}equality", TWIN, "passed", None),
    (EVERY, "date_col: day, interval: 2, test_start_date: 2026-01-01", "failed", "passed"),
    (EVERY, "date_col: day, exclusion_condition: \"date_day != '2026-01-04'\"", "passed", "passed"),
    (EVERY, "date_col: day, test_start_date: 2026-01-06, test_end_date: 2026-01-10", "passed", "failed"),
    (f"{U}sequential_values", "column_name: k, severity: warn, warn_if: '>1'", "passed", "failed"),
    (f"{C}distinct_values_to_equal_set", f"{CODE}, value_set: [AB], error_if: '>3', warn_if: '>3'", "passed", "failed"),
]


def draft_of(folder, cases):
    """Each case's rule is named by its place and its test."""
    tests = [
        f"  - {kind}:\n      name: {name}\n      arguments: {{{keys}}}" for name, (kind, keys, *_) in cases.items()
    ]
    (folder / "schema.yml").write_text("\n".join(["models:", "- name: orders", "  data_tests:", *tests]))
    draft = translate(folder / "schema.yml", "orders", {"customers": "dbt_customers", "twin": "dbt_twin"})
    assert draft.unsupported == []
    return draft


def by_name(cases):
    return {f"t{place}_{case[0].rpartition('.')[2]}": case for place, case in enumerate(cases)}


def gate_of(folder, cases, wanted=lambda rule: True):
    settings = draft_of(folder, cases).settings()
    rules = list(filter(wanted, settings["rules"]))
    return sq.Gate.from_dict(settings | {"target": {"path": str(folder / "orders")}, "rules": rules})


@pytest.fixture(scope="module")
def batches(spark):
    good = frame(spark, COLUMNS, *GOOD)
    good.createTempView("dbt_twin")
    frame(spark, "id, active", "1, true", "2, true", "3, true", "7, false", "8, false").createTempView("dbt_customers")
    yield good, frame(spark, f"extra, {COLUMNS}", *BAD)
    for view in ("dbt_twin", "dbt_customers"):
        spark.catalog.dropTempView(view)


def test_every_test_has_a_case(tmp_path):
    packages = ("dbt", "dbt_utils", "dbt_expectations")
    known = {f"{package}.{name}".removeprefix("dbt.") for package in packages for name in TRANSLATORS[package]}
    assert {case[0] for case in ROWS + WHOLES + EDGES} == known
    assert [len(TRANSLATORS[package]) for package in packages] == [4, 16, 62 + 3]
    cases = by_name(ROWS + WHOLES + EDGES)
    assert [rule["name"] for rule, _ in draft_of(tmp_path, cases).rules] == list(cases)


def test_row_rules_blame_the_bad_rows(tmp_path, batches):
    cases = by_name(ROWS)
    gate = gate_of(tmp_path, cases)
    good, bad = (gate.check(batch).select("id", "_dq_violations.rule").collect() for batch in batches)
    assert [row.rule for row in good] == [[]] * len(GOOD)
    found = {name: sorted(row.id for row in bad if name in row.rule) for name in cases}
    assert found == {name: case[2] for name, case in cases.items()}


def test_equality_leaves_out_a_column_that_only_one_table_has(tmp_path, spark):
    keys = f"{TWIN}, exclude_columns: [MINE, theirs, tags, nowhere]"
    cases = {"same": (f"{U}equality", f"{keys}, where: mine > 0"), "more": (f"{U}equality", keys)}
    batch = frame(spark, "mine, id, tags", "1, 1, map('a', 1)", "0, 2, NULL")
    twin = frame(spark, "id, theirs, tags", "1, 'x', map('b', 2)")
    found = gate_of(tmp_path, cases).dry_run(batch, references={"twin": twin}).rules
    assert [found[name].status for name in cases] == ["passed", "failed"]
