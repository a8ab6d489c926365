"""The tests of dbt-utils."""

from __future__ import annotations

from typing import Literal

from pydantic import NonNegativeInt

from spark_quality import sql
from spark_quality.config.draft import Unsupported
from spark_quality.interop.dbt import generic, shapes
from spark_quality.interop.dbt.arguments import (
    Bound,
    Column,
    Columns,
    Constant,
    DatePart,
    Expression,
    Term,
    Texts,
    Values,
    checked_sql,
    columns_of,
    enclosed,
    listed,
    members,
    span,
)
from spark_quality.interop.dbt.shapes import Range, native
from spark_quality.interop.dbt.translation import Test, Translator
from spark_quality.settings import Text

_ONE = Term("1", 1)


def accepted_range(
    test: Test, *, column_name: Column, min_value: Bound = None, max_value: Bound = None, inclusive: bool = True
) -> None:
    bounds = Range(min_value, max_value, not inclusive)
    shapes.each_row(test, bounds.holds(column_name), native("between", column=column_name, **bounds.keys()))


def not_accepted_values(test: Test, *, column_name: Column, values: Values, quote: bool = True) -> None:
    refused = members(values, quote)
    valid = f"({column_name} IN ({listed(refused)})) IS NOT TRUE"
    shapes.each_row(test, valid, native("not_in_set", column=column_name, values=refused), distinct=column_name)


def not_empty_string(test: Test, *, column_name: Column, trim_whitespace: bool = True) -> None:
    shapes.each_row(test, f"length({f'trim({column_name})' if trim_whitespace else column_name}) > 0")


def expression_is_true(test: Test, *, expression: Text, column_name: Column | None = None) -> None:
    shapes.each_row(test, checked_sql(f"{column_name or ''} {expression}"))


def at_least_one(test: Test, *, column_name: Column, group_by_columns: Columns = ()) -> None:
    groups = [group for group in group_by_columns if group != column_name]
    shapes.measure(test, f"count({column_name})", Range(_ONE, None), groups, function="count", column=column_name)


def not_constant(test: Test, *, column_name: Column, group_by_columns: Columns = ()) -> None:
    shapes.each_group(test, f"count(DISTINCT {column_name}) != 1", group_by_columns)


def not_null_proportion(
    test: Test, *, column_name: Column, at_least: Constant, at_most: Constant = _ONE, group_by_columns: Columns = ()
) -> None:
    shapes.measure(test, f"try_divide(count({column_name}), count(1))", Range(at_least, at_most), group_by_columns)


def unique_combination_of_columns(test: Test, *, combination_of_columns: Texts, quote_columns: bool = False) -> None:
    generic.unique_key(test, columns_of(combination_of_columns, quote_columns), nulls_equal=True)


def relationships_where(
    test: Test,
    *,
    column_name: Column,
    to: Text,
    field: Column,
    from_condition: Expression | None = None,
    to_condition: Expression | None = None,
) -> None:
    test.narrow(from_condition)
    generic.foreign_key(test, [column_name], to, [field], to_condition)


def _differences(own: str, other: str) -> list[str]:
    return [f"(SELECT count(1) FROM ({a} EXCEPT {b}))" for a, b in ((own, other), (other, own))]


def cardinality_equality(test: Test, *, column_name: Column, to: Text, field: Column) -> None:
    own = shapes.side(test.rows(), "count(1)", [column_name])
    other = shapes.side(shapes.other_rows(test, to), "count(1)", [field])
    test.add(None, f"SELECT {' + '.join(_differences(own, other))}")


def _counts(test: Test, compare_model: str, groups: tuple[Term, ...]) -> str:
    tables = (test.rows(), shapes.other_rows(test, compare_model))
    own, other = (shapes.side(rows, "nullif(count(1), 0)", groups) for rows in tables)
    return shapes.paired(own, other, groups)


def equal_rowcount(test: Test, *, compare_model: Text, group_by_columns: Columns = ()) -> None:
    name = test.reference(compare_model)
    gap = "coalesce(sum(abs(coalesce(a.v, 0) - coalesce(b.v, 0))), 0)"
    rule = native("reconcile", to=name) if name and not group_by_columns else None
    test.add(rule, f"SELECT {gap} FROM {_counts(test, compare_model, group_by_columns)}")


def fewer_rows_than(test: Test, *, compare_model: Text, group_by_columns: Columns = ()) -> None:
    surplus = "coalesce(sum(CASE WHEN a.v > b.v THEN a.v - b.v WHEN a.v <=> b.v THEN 1 ELSE 0 END), 1)"
    test.add(None, f"SELECT {surplus} FROM {_counts(test, compare_model, group_by_columns)}")


def equality(
    test: Test,
    *,
    compare_model: Text,
    compare_columns: Columns = (),
    exclude_columns: Columns = (),
    precision: NonNegativeInt = 0,
) -> None:
    if (compare_columns and exclude_columns) or (precision and not compare_columns):
        raise Unsupported("precision needs compare_columns, and exclude_columns does not go with them")
    chosen = listed([_rounded(column, precision) if precision else column for column in compare_columns])
    if not chosen:
        test.notes.append("Both tables need the compared columns in the same order, and no others.")
    tables = [test.rows(), shapes.other_rows(test, compare_model)]
    if exclude_columns:
        if any(column.plain is None for column in exclude_columns):
            raise Unsupported("exclude_columns should be the names of columns")
        # The rule's own `where` still sees the columns that its query is without.
        tables[0], test.query_keys = "batch", {"without": [c.plain for c in exclude_columns], "where": test.where()}
    own, other = (f"(SELECT {chosen or '*'} FROM {rows})" for rows in tables)
    test.add(None, f"SELECT 2 * greatest({listed(_differences(own, other))})")


def _rounded(column: Term, places: int) -> str:
    """SQL for a column as text, with numbers rounded. The SQL tests the type, since only the run knows it."""
    text, numeric = f"CAST({column} AS STRING)", sql.literal(r"^(float|double|decimal|[a-z]*int$)")
    number = f"CAST(try_cast({text} AS DECIMAL(38, {places})) AS STRING)"
    return f"coalesce(IF(typeof({column}) RLIKE {numeric}, {number}, NULL), {text})"


def recency(
    test: Test,
    *,
    field: Column,
    datepart: DatePart,
    interval: NonNegativeInt,
    ignore_time_component: bool = False,
    group_by_columns: Columns = (),
) -> None:
    kind = "DATE" if ignore_time_component else "TIMESTAMP"
    valid = f"max(CAST({field} AS {kind})) >= CAST(now() - {span(interval, datepart)} AS {kind})"
    shapes.each_group(test, valid, group_by_columns)


def sequential_values(
    test: Test,
    *,
    column_name: Column,
    interval: Constant = _ONE,
    datepart: DatePart | None = None,
    group_by_columns: Columns = (),
) -> None:
    step = f"{interval} {datepart}" if datepart else interval
    before = f"lag({column_name}) {shapes.over(group_by_columns, column_name.sql)}"
    valid = f"{column_name} = {before} + {span(interval, datepart) if datepart else interval}"
    rule = native("gapless", column=column_name, step=step, group_by=group_by_columns)
    test.add(rule, shapes.failing(f"SELECT {valid} AS valid FROM {test.rows()}"))


def mutually_exclusive_ranges(
    test: Test,
    *,
    lower_bound_column: Column,
    upper_bound_column: Column,
    partition_by: Expression | None = None,
    gaps: Literal["allowed", "not_allowed", "required"] = "allowed",
    zero_length_range_allowed: bool = False,
) -> None:
    low, high = lower_bound_column, upper_bound_column
    groups = [f"struct{enclosed(partition_by)}"] if partition_by else []
    forwards = f"coalesce({low} {'<=' if zero_length_range_allowed else '<'} {high}, false)"
    operator = {"allowed": "<=", "not_allowed": "=", "required": "<"}[gaps]
    clear = f"coalesce({high} {operator} lead({low}) {shapes.over(groups, f'{low}, {high}')}, true)"
    test.add(None, shapes.failing(f"SELECT {forwards} AND {clear} AS valid FROM {test.rows()}"))


TESTS: dict[str, Translator] = {
    test.__name__: test
    for test in (
        *(accepted_range, not_accepted_values, not_empty_string, expression_is_true, at_least_one, not_constant),
        *(not_null_proportion, unique_combination_of_columns, relationships_where, cardinality_equality),
        *(equal_rowcount, fewer_rows_than, equality, recency, sequential_values, mutually_exclusive_ranges),
    )
}
