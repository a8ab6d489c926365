"""The tests of dbt-expectations that judge rows."""

from __future__ import annotations

from functools import partial
from typing import Annotated, Literal

from pydantic import Field

from spark_quality import sql
from spark_quality.config.draft import Unsupported
from spark_quality.interop.dbt import generic, shapes, utils
from spark_quality.interop.dbt.arguments import (
    Bound,
    Column,
    Columns,
    Constant,
    Term,
    Texts,
    Values,
    columns_of,
    listed,
    members,
    unescaped,
)
from spark_quality.interop.dbt.shapes import Range, native
from spark_quality.interop.dbt.translation import Test, Translator
from spark_quality.settings import Text

MatchOn = Literal["any", "all"]
Ignored = Literal["all_values_are_missing", "any_value_is_missing"]
_JOINS = {"any": " OR ", "all": " AND "}


def _null(test: Test, *, column_name: Column) -> None:
    shapes.each_row(test, f"{column_name} IS NULL")


def _between(
    test: Test, *, column_name: Column, min_value: Bound = None, max_value: Bound = None, strictly: bool = False
) -> None:
    utils.accepted_range(
        test, column_name=column_name, min_value=min_value, max_value=max_value, inclusive=not strictly
    )


def _lengths(
    test: Test, *, column_name: Column, min_value: Bound = None, max_value: Bound = None, strictly: bool = False
) -> None:
    bounds = Range(min_value, max_value, strictly)
    rule = native("length", column=column_name, **bounds.keys()) if bounds.is_of_counts() else None
    shapes.each_row(test, bounds.holds(f"length({column_name})"), rule)


def _length(test: Test, *, column_name: Column, value: Constant) -> None:
    _lengths(test, column_name=column_name, min_value=value, max_value=value)


def _in_set(by_value: bool, test: Test, *, column_name: Column, value_set: Values, quote_values: bool = True) -> None:
    allowed = members(value_set, quote_values)
    rule = native("in_set", column=column_name, values=allowed, on_null="fail")
    valid = f"({column_name} IN ({listed(allowed)})) IS TRUE"
    shapes.each_row(test, valid, rule, distinct=column_name if by_value else None)


def _not_in_set(test: Test, *, column_name: Column, value_set: Values, quote_values: bool = True) -> None:
    refused = members(value_set, quote_values)
    rule = native("not_in_set", column=column_name, values=refused)
    shapes.each_row(test, f"({column_name} IN ({listed(refused)})) IS NOT TRUE", rule)


def _regexes(
    operator: str,
    test: Test,
    *,
    column_name: Column,
    regex_list: Texts,
    match_on: MatchOn = "any",
    is_raw: bool = False,
    flags: Text = "",
) -> None:
    if set(flags) - set("cims") or {"c", "i"} <= set(flags):
        raise Unsupported("of the flags, only m, s and one of c and i have a translation")
    modes = f"(?{inline})" if (inline := flags.replace("c", "").replace("i", "iu")) else ""
    patterns = [modes + (regex if is_raw else unescaped(regex)) for regex in regex_list]
    valid = _JOINS[match_on].join(f"{column_name} {operator} {sql.literal(pattern)}" for pattern in patterns)
    is_simple = operator == "RLIKE" and not patterns[1:]
    rule = native("matches", column=column_name, pattern=patterns[0], anywhere=True) if is_simple else None
    shapes.each_row(test, valid, rule)


def _regex(
    operator: str, test: Test, *, column_name: Column, regex: Text, is_raw: bool = False, flags: Text = ""
) -> None:
    _regexes(operator, test, column_name=column_name, regex_list=[regex], is_raw=is_raw, flags=flags)


def _likes(
    operator: str, test: Test, *, column_name: Column, like_pattern_list: Texts, match_on: MatchOn = "any"
) -> None:
    tests = (f"{column_name} {operator} {sql.literal(unescaped(pattern))}" for pattern in like_pattern_list)
    shapes.each_row(test, _JOINS[match_on].join(tests))


def _like(operator: str, test: Test, *, column_name: Column, like_pattern: Text) -> None:
    _likes(operator, test, column_name=column_name, like_pattern_list=[like_pattern])


def _greater(test: Test, *, column_A: Column, column_B: Column, or_equal: bool = False) -> None:
    shapes.each_row(test, f"{column_A} {'>=' if or_equal else '>'} {column_B}")


def _equal(test: Test, *, column_A: Column, column_B: Column) -> None:
    shapes.each_row(test, f"{column_A} = {column_B}")


def _pairs(
    test: Test,
    *,
    column_A: Column,
    column_B: Column,
    value_pairs_set: Annotated[list[tuple[Constant, Constant]], Field(min_length=1)],
) -> None:
    shapes.each_row(test, sql.any_of(f"{column_A} = {a} AND {column_B} = {b}" for a, b in value_pairs_set))


def _missing(columns: list[Term], ignore_row_if: str) -> str:
    return _JOINS[ignore_row_if[:3]].join(f"{column} IS NULL" for column in columns)


def _compound(
    test: Test, *, column_list: Texts, quote_columns: bool = False, ignore_row_if: Ignored = "all_values_are_missing"
) -> None:
    key, nulls_equal = columns_of(column_list, quote_columns), ignore_row_if == "all_values_are_missing"
    generic.unique_key(test, key, nulls_equal=nulls_equal, unless=_missing(key, ignore_row_if) if nulls_equal else None)


def _within_record(
    test: Test, *, column_list: Texts, quote_columns: bool = False, ignore_row_if: Ignored = "all_values_are_missing"
) -> None:
    columns = columns_of(column_list, quote_columns)
    test.narrow(f"NOT ({_missing(columns, ignore_row_if)})")
    texts = listed([f"CAST({column} AS STRING)" for column in columns])
    shapes.each_row(test, f"{generic.present(columns)} AND size(array_distinct(array({texts}))) = {len(columns)}")


def _monotonic(
    operator: str,
    test: Test,
    *,
    column_name: Column,
    sort_column: Column | None = None,
    strictly: bool = True,
    group_by: Columns = (),
    step: Bound = None,
) -> None:
    """Check that values rise or fall. This takes a query: the rule `increasing` compares across a NULL, unlike dbt."""
    before = f"lag({column_name}) {shapes.over(group_by, (sort_column or column_name).sql)}"
    valid = f"a {operator}{'' if strictly else '='} b"
    if step and step.plain != 0:
        valid += f" AND {'a - b' if operator == '>' else 'b - a'} = {step}"
    pairs = f"SELECT {column_name} AS a, {before} AS b FROM {test.rows()}"
    test.add(None, shapes.failing(f"SELECT {valid} AS valid FROM ({pairs})"))


TESTS: dict[str, Translator] = {
    "expect_column_values_to_be_null": _null,
    "expect_column_values_to_not_be_null": generic.not_null,
    "expect_column_values_to_be_unique": generic.unique,
    "expect_column_values_to_be_between": _between,
    "expect_column_value_lengths_to_be_between": _lengths,
    "expect_column_value_lengths_to_equal": _length,
    "expect_column_values_to_be_in_set": partial(_in_set, False),
    "expect_column_distinct_values_to_be_in_set": partial(_in_set, True),
    "expect_column_values_to_not_be_in_set": _not_in_set,
    "expect_column_values_to_match_regex": partial(_regex, "RLIKE"),
    "expect_column_values_to_not_match_regex": partial(_regex, "NOT RLIKE"),
    "expect_column_values_to_match_regex_list": partial(_regexes, "RLIKE"),
    "expect_column_values_to_not_match_regex_list": partial(_regexes, "NOT RLIKE"),
    "expect_column_values_to_match_like_pattern": partial(_like, "LIKE"),
    "expect_column_values_to_not_match_like_pattern": partial(_like, "NOT LIKE"),
    "expect_column_values_to_match_like_pattern_list": partial(_likes, "LIKE"),
    "expect_column_values_to_not_match_like_pattern_list": partial(_likes, "NOT LIKE"),
    "expect_column_pair_values_A_to_be_greater_than_B": _greater,
    "expect_column_pair_values_to_be_equal": _equal,
    "expect_column_pair_values_to_be_in_set": _pairs,
    "expect_compound_columns_to_be_unique": _compound,
    "expect_select_column_values_to_be_unique_within_record": _within_record,
    "expect_column_values_to_be_increasing": partial(_monotonic, ">"),
    "expect_column_values_to_be_decreasing": partial(_monotonic, "<"),
}
