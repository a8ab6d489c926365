"""The tests of dbt-expectations on a table's columns, and those that compare two tables."""

from __future__ import annotations

from functools import partial
from typing import Annotated, Any, Literal

from pydantic import Field, FiniteFloat, NonNegativeInt

from spark_quality import sql
from spark_quality.config.draft import Unsupported
from spark_quality.interop.dbt import shapes
from spark_quality.interop.dbt.arguments import (
    Bound,
    Column,
    Columns,
    Expression,
    SparkType,
    Term,
    Texts,
    enclosed,
)
from spark_quality.interop.dbt.translation import Test, Translator
from spark_quality.settings import Text

Case = Literal["upper", "lower"]  # Either value makes dbt ignore letter case, as `has_columns` does.


def _has(test: Test, **keys: Any) -> None:
    test.conditions.clear()  # A filter on the rows does not change the columns.
    test.add({"check": "has_columns", **keys})


def _name(column: Term) -> str:
    if column.plain is None:
        raise Unsupported("it needs a column's name, and not an expression")
    return str(column.plain)


def _names(table: str) -> str:
    """A query for a table's column names, which it takes from a row of NULLs so that the table may be empty."""
    names = f"json_object_keys(lower(to_json(struct(t.*), {sql.options({'ignoreNullFields': 'false'})})))"
    return f"(SELECT {names} AS v FROM (SELECT 1) LEFT JOIN (SELECT * FROM {table} LIMIT 0) t ON true)"


def _exists(test: Test, *, column_name: Column, column_index: NonNegativeInt = 0, transform: Case = "upper") -> None:
    if column_index:
        place = f"array_position(v, {sql.literal(_name(column_name).lower())})"
        test.add(None, f"SELECT count_if({place} != {column_index}) FROM {_names('batch')}")
    else:
        _has(test, columns=[_name(column_name)])


def _column_set(key: str, more: dict[str, bool], test: Test, *, column_list: Texts, transform: Case = "upper") -> None:
    _has(test, **{key: column_list}, **more)


def _types(
    test: Test, *, column_name: Column, column_type_list: Annotated[list[SparkType], Field(min_length=1)]
) -> None:
    _has(test, types={_name(column_name): list(dict.fromkeys(column_type_list))})


def _type(test: Test, *, column_name: Column, column_type: SparkType) -> None:
    _types(test, column_name=column_name, column_type_list=[column_type])


def _width(test: Test, *, min_value: NonNegativeInt | None = None, max_value: NonNegativeInt | None = None) -> None:
    _has(test, min=min_value, max=max_value)


def _exact_width(test: Test, *, value: NonNegativeInt) -> None:
    _width(test, min_value=value, max_value=value)


def _same_width(test: Test, *, compare_model: Text) -> None:
    both = shapes.paired(_names("batch"), _names(shapes.other_rows(test, compare_model)), ())
    test.add(None, f"SELECT count_if(size(a.v) != size(b.v)) FROM {both}")


def _same_value(
    test: Test,
    *,
    expression: Expression,
    compare_model: Text | None = None,
    compare_expression: Expression | None = None,
    group_by: Columns = (),
    compare_group_by: Columns = (),
    row_condition: Expression | None = None,
    compare_row_condition: Expression | None = None,
    tolerance: Bound = None,
    tolerance_percent: FiniteFloat = 0,
) -> None:
    """Compare an expression between two tables. A `compare_*` argument that is not given defaults to this side's."""
    if compare_group_by and len(compare_group_by) != len(group_by):
        raise Unsupported("compare_group_by needs as many columns as group_by")
    condition = compare_row_condition or row_condition
    rows = shapes.other_rows(test, compare_model, condition) if compare_model else test.rows(condition)
    own = shapes.side(test.rows(row_condition), enclosed(expression), group_by)
    other = shapes.side(rows, enclosed(compare_expression or expression), compare_group_by or group_by)
    gap = "abs(coalesce(a.v, 0) - coalesce(b.v, 0))"
    apart = f"try_divide({gap}, a.v) > {tolerance_percent}" if tolerance_percent else f"{gap} > {tolerance or 0}"
    test.add(None, f"SELECT count_if({apart}) FROM {shapes.paired(own, other, group_by)}")


def _same_count(test: Test, *, compare_model: Text, factor: Bound = None, **arguments: Any) -> None:
    counts = {"expression": "count(1)", "compare_expression": factor and f"count(1) * {factor}"}
    _compare(test, compare_model, counts, arguments)


def _same_distinct_count(
    test: Test, *, compare_model: Text, column_name: Column, compare_column_name: Column | None = None, **arguments: Any
) -> None:
    own, other = (f"count(DISTINCT {column})" for column in (column_name, compare_column_name or column_name))
    _compare(test, compare_model, {"expression": own, "compare_expression": other}, arguments)


def _compare(test: Test, compare_model: str, expressions: dict[str, Any], arguments: dict[str, Any]) -> None:
    if clash := expressions.keys() & arguments.keys():
        raise Unsupported(f"{min(clash)}: unknown argument")
    test.run(_same_value, {"compare_model": compare_model, **expressions, **arguments})


TESTS: dict[str, Translator] = {
    "expect_column_to_exist": _exists,
    "expect_table_columns_to_contain_set": partial(_column_set, "columns", {}),
    "expect_table_columns_to_not_contain_set": partial(_column_set, "without", {}),
    "expect_table_columns_to_match_set": partial(_column_set, "columns", {"only": True}),
    "expect_table_columns_to_match_ordered_list": partial(_column_set, "columns", {"only": True, "ordered": True}),
    "expect_column_values_to_be_of_type": _type,
    "expect_column_values_to_be_in_type_list": _types,
    "expect_table_column_count_to_be_between": _width,
    "expect_table_column_count_to_equal": _exact_width,
    "expect_table_column_count_to_equal_other_table": _same_width,
    "expect_table_row_count_to_equal_other_table": _same_count,
    "expect_table_row_count_to_equal_other_table_times_factor": _same_count,
    "expect_column_distinct_count_to_equal_other_table": _same_distinct_count,
    "expect_table_aggregation_to_equal_other_table": _same_value,
    "equal_expression": _same_value,
}
