"""The rule for each expectation. A function's parameters are the kwargs that it takes, and any other is refused."""

import re
from collections.abc import Callable
from typing import Annotated, Any, Literal

from pydantic import Field, StrictBool, StrictFloat, StrictInt, StrictStr, validate_call

from spark_quality import sql
from spark_quality.config.draft import Unsupported
from spark_quality.interop.gx_conditions import constant, joined

Rule = dict[str, Any]
Build = Callable[..., Rule]
Value = StrictBool | StrictInt | StrictFloat | StrictStr | None
Texts = Annotated[list[str], Field(min_length=1)]
IgnorePair = Literal["both_values_are_missing", "either_value_is_missing", "neither"]
IgnoreRow = Literal["all_values_are_missing", "any_value_is_missing", "never"]

_TYPES = {  # Spark's class names, then those of pandas and SQL.
    "string": "stringtype str string varchar text",
    "boolean": "booleantype bool boolean",
    "tinyint": "bytetype int8 tinyint",
    "smallint": "shorttype int16 smallint",
    "int": "integertype int32 integer",
    "bigint": "longtype int64 bigint",
    "float": "floattype float32",
    "double": "doubletype float64 double",
    "date": "datetype date",
    "timestamp": "timestamptype timestamp datetime64 datetime64[ns]",
    "timestamp_ntz": "timestampntztype timestamp_ntz",
    **{name: f"{name}type {name}" for name in ("decimal", "binary", "array", "map", "struct")},
}
_FUNCTIONS: dict[str, Rule] = {
    **{name: {"function": name} for name in ("min", "max", "mean", "sum")},
    "stdev": {"function": "stddev"},
    "median": {"function": "quantile", "quantile": 0.5},
    "unique_value_count": {"function": "distinct_count"},
}
_SHARES = {"unique": "count(DISTINCT {0}), count({0})", "non_null": "count({0}), count(1)"}


def _between(rule: Callable[[str], Rule]) -> Build:
    def build(
        column: str,
        min_value: Value = None,
        max_value: Value = None,
        strict_min: bool = False,
        strict_max: bool = False,
    ) -> Rule:
        low, high = "exclusive_min" if strict_min else "min", "exclusive_max" if strict_max else "max"
        built = {**rule(column), low: min_value, high: max_value}
        if built.get("function") == "sum" and not isinstance(min_value, str) and not isinstance(max_value, str):
            above = min_value is None or min_value < 0 or (min_value == 0 and not strict_min)
            below = max_value is None or max_value > 0 or (max_value == 0 and not strict_max)
            built["on_null"] = "pass" if above and below else None  # The sum of no values is 0.
        return built

    return build


def _aggregate(keys: Rule) -> Build:
    return _between(lambda column: {"check": "aggregate", "column": column, **keys})


def _share(kind: str) -> Build:
    share = f"coalesce(try_divide({_SHARES[kind]}), 0)"
    return _between(
        lambda column: {"name": f"{column}_{kind}_share", "check": "aggregate", "expr": share.format(sql.name(column))}
    )


def _in_set(check: str) -> Build:
    def build(column: str, value_set: list[Value]) -> Rule:
        return {"check": check, "column": column, "values": [value for value in value_set if value is not None]}

    return build


def _has_values(*, only: bool) -> Build:
    def build(column: str, value_set: Annotated[list[Value], Field(min_length=1)]) -> Rule:
        name, values = sql.name(column), list(map(constant, dict.fromkeys(value_set)))
        counted = [f"IF({name} IN ({', '.join(values)}), {name}, NULL)", *([name] if only else [])]
        test = " AND ".join(f"count(DISTINCT {value}) = {len(values)}" for value in counted)
        return {"name": f"{column}_distinct_values", "check": "aggregate", "expr": test}

    return build


@validate_call
def _patterns(column: str, operator: str, patterns: Texts, match_on: str = "all") -> Rule:
    if "RLIKE" in operator and any(re.search(r"\(\?(P|#|\()|\{,\d", pattern) for pattern in patterns):
        raise Unsupported("its regular expression has syntax that Python has and Java lacks")
    if operator == "RLIKE" and len(patterns) == 1:
        return {"check": "matches", "column": column, "pattern": patterns[0], "anywhere": True}
    tests = [f"{sql.name(column)} {operator} {sql.literal(pattern)}" for pattern in patterns]
    name = f"{column}_{operator.lower().replace(' ', '_')}"
    return {"name": name, "expr": joined("OR" if match_on == "any" else "AND", tests)}


def _match_any(column: str, regex_list: Texts, match_on: Literal["any", "all"] = "any") -> Rule:
    return _patterns(column, "RLIKE", regex_list, match_on)


def _types(column: str, type_list: Texts) -> Rule:
    known = {alias: name for name, aliases in _TYPES.items() for alias in aliases.split()}
    if unknown := [name for name in type_list if name.lower() not in known]:
        raise Unsupported(f"no one Spark type stands for {', '.join(unknown)}")
    types = list(dict.fromkeys(known[name.lower()] for name in type_list))
    return {"name": f"{column}_has_type", "check": "has_columns", "types": {column: types}}


def _judged(columns: list[str], ignore_row_if: str) -> str | None:
    if ignore_row_if in ("neither", "never"):
        return None
    operator = " AND " if ignore_row_if.startswith(("either", "any")) else " OR "
    return operator.join(f"{sql.name(column)} IS NOT NULL" for column in columns)


def _across(columns: list[str], name: str, test: str, ignore_row_if: str) -> Rule:
    """A rule that applies `test` across several columns. A row that is not ignored fails where it lacks a value."""
    where = _judged(columns, ignore_row_if)
    return {"name": "_".join([*columns, name]), "expr": test, "on_null": "fail", "where": where}


def _equal(column_A: str, column_B: str, ignore_row_if: IgnorePair = "both_values_are_missing") -> Rule:
    return _across([column_A, column_B], "equal", f"{sql.name(column_A)} = {sql.name(column_B)}", ignore_row_if)


def _greater(
    column_A: str, column_B: str, or_equal: bool = False, ignore_row_if: IgnorePair = "both_values_are_missing"
) -> Rule:
    test = f"{sql.name(column_A)} {'>=' if or_equal else '>'} {sql.name(column_B)}"
    return _across([column_A, column_B], "greater", test, ignore_row_if)


def _sum(column_list: Texts, sum_total: Value, ignore_row_if: IgnoreRow = "all_values_are_missing") -> Rule:
    test = f"{' + '.join(map(sql.name, column_list))} = {constant(sum_total)}"
    return _across(column_list, "sum", test, ignore_row_if)


def _compound(column_list: Texts, ignore_row_if: IgnoreRow = "all_values_are_missing") -> Rule:
    return {
        "check": "unique",
        "columns": column_list,
        "nulls_equal": True,
        "where": _judged(column_list, ignore_row_if),
    }


def _column_set(column_set: Texts, exact_match: bool = True) -> Rule:
    return {"check": "has_columns", "columns": column_set, "only": exact_match or None}


def _column_list(column_list: Texts) -> Rule:
    return {"check": "has_columns", "columns": column_list, "ordered": True, "only": True}


def _is_null(column: str) -> Rule:
    return {"name": f"{column}_null", "expr": f"{sql.name(column)} IS NULL"}


def _plain(check: str) -> Build:
    def build(column: str) -> Rule:
        return {"check": check, "column": column}

    return build


def _counted(check: str) -> Build:
    def build(
        min_value: int | None = None,
        max_value: int | None = None,
        strict_min: bool = False,
        strict_max: bool = False,
        column: str | None = None,
    ) -> Rule:
        low = None if min_value is None else min_value + strict_min
        high = None if max_value is None else max_value - strict_max
        return {"check": check, "column": column, "min": low, "max": high}

    return build


def _exactly(check: str) -> Build:
    return lambda value, column=None: {"check": check, "column": column, "min": value, "max": value}


_COLUMN_VALUES: dict[str, Build] = {
    "not_be_null": _plain("not_null"),
    "be_null": _is_null,
    "be_unique": _plain("unique"),
    "be_json_parseable": _plain("valid_json"),
    "be_between": _between(_plain("between")),
    "be_in_set": _in_set("in_set"),
    "not_be_in_set": _in_set("not_in_set"),
    "match_regex": lambda column, regex: _patterns(column, "RLIKE", [regex]),
    "not_match_regex": lambda column, regex: _patterns(column, "NOT RLIKE", [regex]),
    "match_regex_list": _match_any,
    "not_match_regex_list": lambda column, regex_list: _patterns(column, "NOT RLIKE", regex_list),
    "match_like_pattern": lambda column, like_pattern: _patterns(column, "LIKE", [like_pattern]),
    "not_match_like_pattern": lambda column, like_pattern: _patterns(column, "NOT LIKE", [like_pattern]),
    "be_of_type": lambda column, type_: _types(str(column), [str(type_)]),
    "be_in_type_list": _types,
}
EXPECTATIONS: dict[str, Build] = {
    **{f"expect_column_values_to_{name}": build for name, build in _COLUMN_VALUES.items()},
    **{f"expect_column_{name}_to_be_between": _aggregate(keys) for name, keys in _FUNCTIONS.items()},
    **{f"expect_column_proportion_of_{kind}_values_to_be_between": _share(kind) for kind in _SHARES},
    "expect_column_value_lengths_to_be_between": _counted("length"),
    "expect_column_value_lengths_to_equal": _exactly("length"),
    "expect_column_distinct_values_to_be_in_set": _in_set("in_set"),
    "expect_column_distinct_values_to_contain_set": _has_values(only=False),
    "expect_column_distinct_values_to_equal_set": _has_values(only=True),
    "expect_column_pair_values_to_be_equal": _equal,
    "expect_column_pair_values_a_to_be_greater_than_b": _greater,
    "expect_multicolumn_sum_to_equal": _sum,
    "expect_compound_columns_to_be_unique": _compound,
    "expect_column_to_exist": lambda column: {"name": f"{column}_exists", "check": "has_columns", "columns": [column]},
    "expect_table_columns_to_match_set": _column_set,
    "expect_table_columns_to_match_ordered_list": _column_list,
    "expect_table_column_count_to_be_between": _counted("has_columns"),
    "expect_table_column_count_to_equal": _exactly("has_columns"),
    "expect_table_row_count_to_be_between": _counted("row_count"),
    "expect_table_row_count_to_equal": _exactly("row_count"),
}
