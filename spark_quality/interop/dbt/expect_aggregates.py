"""The tests of dbt-expectations that judge an aggregate or a set of values."""

from __future__ import annotations

from functools import partial
from typing import Annotated, Any

import sqlglot
from pydantic import Field, FiniteFloat, PositiveInt

from spark_quality import sql
from spark_quality.interop.dbt import shapes
from spark_quality.interop.dbt.arguments import (
    Bound,
    Column,
    Columns,
    Constant,
    Expression,
    SparkType,
    Term,
    Texts,
    Values,
    checked_sql,
    column,
    enclosed,
    listed,
    members,
)
from spark_quality.interop.dbt.shapes import Range, native
from spark_quality.interop.dbt.translation import Test, Translator
from spark_quality.settings import Text


def _statistic(
    template: str,
    function: dict[str, Any],
    test: Test,
    *,
    column_name: Column,
    min_value: Bound = None,
    max_value: Bound = None,
    strictly: bool = False,
    group_by: Columns = (),
) -> None:
    named = {**function, "column": column_name} if function else {}
    shapes.measure(test, template.format(column_name), Range(min_value, max_value, strictly), group_by, **named)


def _quantile(test: Test, *, quantile: Annotated[float, Field(ge=0, le=1)], **arguments: Any) -> None:
    function = {"function": "quantile", "quantile": quantile}
    test.run(partial(_statistic, f"percentile({{}}, {quantile})", function), arguments)


def _distinct_count(operator: str, test: Test, *, column_name: Column, value: Constant, group_by: Columns = ()) -> None:
    bounds = Range(None if operator == "<" else value, None if operator == ">" else value, operator != "=")
    count = f"count(DISTINCT {column_name})"
    shapes.measure(test, count, bounds, group_by, function="distinct_count", column=column_name)


def _row_count(
    test: Test, *, min_value: Bound = None, max_value: Bound = None, strictly: bool = False, group_by: Columns = ()
) -> None:
    bounds = Range(min_value, max_value, strictly)
    rule = native("row_count", **bounds.keys()) if bounds.is_of_counts() else None
    shapes.each_group(test, bounds.holds("count(1)"), group_by, rule)


def _exact_row_count(test: Test, *, value: Constant, group_by: Columns = ()) -> None:
    _row_count(test, min_value=value, max_value=value, group_by=group_by)


def _sums(test: Test, *, column_list: Texts, sum_total: Constant, group_by: Columns = ()) -> None:
    total = f"sum({sum_total})" if sum_total.plain is None else sum_total
    shapes.each_group(test, f"{' + '.join(f'sum({column(name)})' for name in column_list)} = {total}", group_by)


def _has_set(only: bool, test: Test, *, column_name: Column, value_set: Values, quote_values: bool = True) -> None:
    wanted = members(value_set, quote_values)
    faults = [f"IF(count_if({column_name} = {value}) = 0, 1, 0)" for value in wanted]
    if only:
        faults += [f"count(DISTINCT IF({column_name} IN ({listed(wanted)}), NULL, {column_name}))"]
        faults += [f"IF(count({column_name}) < count(1), 1, 0)"]
    total = sql.joined("+", faults)
    test.add({"check": "aggregate", "expr": total, "max": 0}, f"SELECT {total} FROM {test.rows()}")


def _most_common(
    test: Test,
    *,
    column_name: Column,
    value_set: Values,
    top_n: PositiveInt,
    quote_values: bool = True,
    data_type: SparkType = "decimal",
) -> None:
    """Add a query that checks the most common value against a set. dbt looks only at the value of rank `top_n`."""
    terms = [column_name, *members(value_set, quote_values)]
    value, *allowed = (term.sql if quote_values else f"CAST({term} AS {data_type})" for term in terms)
    counts = f"SELECT {value} AS v, count(1) AS n FROM {test.rows()} GROUP BY {value}"
    ranked = f"SELECT v, row_number() OVER (ORDER BY n DESC, v) AS place FROM ({counts})"
    test.add(None, f"SELECT count(1) FROM ({ranked}) WHERE place = {top_n} AND v NOT IN ({listed(allowed)})")


def _casing(test: Test, *, column_name: Column, display_inconsistent_columns: bool = False) -> None:
    spellings = f"count(DISTINCT {column_name})"
    if display_inconsistent_columns:
        shapes.each_group(test, f"{spellings} <= 1", [Term(f"lower({column_name})")])
    else:  # dbt counts NULL as a spelling, and not as a word.
        words = f"count(DISTINCT lower({column_name}))"
        shapes.each_group(test, f"{spellings} = {words} AND count({column_name}) = count(1)")


def _stdevs(test: Test, *, column_name: Column, group_by: Columns = (), sigma_threshold: FiniteFloat = 3) -> None:
    if not group_by:
        test.notes.append("This compares the sums of groups, so with no group_by it never fails, in dbt too.")
    valid = f"abs(try_divide(v - avg(v) OVER (), stddev(v) OVER ())) <= {sigma_threshold}"
    sums = shapes.side(test.rows(), f"sum({column_name})", group_by)
    test.add(None, shapes.failing(f"SELECT {valid} AS valid FROM {sums}"))


def _is_true(
    test: Test, *, expression: Expression, test_condition: Text = "= true", group_by_columns: Columns = ()
) -> None:
    _judge(test, checked_sql(f"{enclosed(expression)} {test_condition}"), group_by_columns)


def _is_between(
    test: Test,
    *,
    expression: Expression,
    min_value: Bound = None,
    max_value: Bound = None,
    strictly: bool = False,
    group_by_columns: Columns = (),
) -> None:
    _judge(test, Range(min_value, max_value, strictly).holds(enclosed(expression)), group_by_columns)


def _judge(test: Test, valid: str, groups: tuple[Term, ...]) -> None:
    """Add a rule for the condition `valid`, which may be on a row, a window or an aggregate."""
    tree = sqlglot.parse_one(f"SELECT {enclosed(valid)}", read="spark")
    if groups or tree.find(sqlglot.exp.AggFunc, sqlglot.exp.Window):
        test.add(None, shapes.failing(f"SELECT {enclosed(valid)} AS valid FROM {test.rows()}{shapes.group_by(groups)}"))
    else:
        shapes.each_row(test, valid)


_STATISTICS: dict[str, tuple[str, dict[str, Any]]] = {
    "min": ("min({})", {"function": "min"}),
    "max": ("max({})", {"function": "max"}),
    "mean": ("avg({})", {"function": "mean"}),
    "median": ("percentile({}, 0.5)", {"function": "quantile", "quantile": 0.5}),
    "sum": ("sum({})", {"function": "sum"}),
    "stdev": ("stddev({})", {"function": "stddev"}),
    "unique_value_count": ("count(DISTINCT {})", {"function": "distinct_count"}),
    "proportion_of_unique_values": ("try_divide(count(DISTINCT {0}), count({0}))", {}),
}

TESTS: dict[str, Translator] = {
    **{f"expect_column_{name}_to_be_between": partial(_statistic, *how) for name, how in _STATISTICS.items()},
    "expect_column_quantile_values_to_be_between": _quantile,
    "expect_column_distinct_count_to_equal": partial(_distinct_count, "="),
    "expect_column_distinct_count_to_be_greater_than": partial(_distinct_count, ">"),
    "expect_column_distinct_count_to_be_less_than": partial(_distinct_count, "<"),
    "expect_table_row_count_to_be_between": _row_count,
    "expect_table_row_count_to_equal": _exact_row_count,
    "expect_multicolumn_sum_to_equal": _sums,
    "expect_column_distinct_values_to_contain_set": partial(_has_set, False),
    "expect_column_distinct_values_to_equal_set": partial(_has_set, True),
    "expect_column_most_common_value_to_be_in_set": _most_common,
    "expect_column_values_to_have_consistent_casing": _casing,
    "expect_column_values_to_be_within_n_stdevs": _stdevs,
    "expression_is_true": _is_true,
    "expression_between": _is_between,
}
