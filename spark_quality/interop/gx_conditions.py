"""A `row_condition` as SQL. As in pandas, a missing value differs from every value."""

from __future__ import annotations

import ast
import math
import re
from collections.abc import Sequence
from typing import Any

from spark_quality import sql
from spark_quality.config.draft import Unsupported

_OPERATORS = {ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="}
_MEMBERSHIPS = {ast.In: "IN", ast.NotIn: "NOT_IN"}
_NULL_TESTS = {"isnull": "IS NULL", "isna": "IS NULL", "notnull": "IS NOT NULL", "notna": "IS NOT NULL"}
_PANDAS_ONLY = re.compile(r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")|`([^`]*)`|([&|])""")
_UNREADABLE = "its row_condition has a form that is not translated"


def as_sql(condition: Any, parser: Any) -> str:
    """Translate a row condition into SQL. Python's syntax is only parsed, and never evaluated."""
    if isinstance(condition, dict) and condition.get("type") == "pass_through":
        condition = condition.get("pass_through_filter")
    if parser == "spark" and isinstance(condition, str) and "${" not in condition:
        return condition
    try:
        if not isinstance(condition, str):
            return _from_object(condition)
        return condition and _from_python(ast.parse(_PANDAS_ONLY.sub(_in_python, condition).strip(), mode="eval").body)
    except (SyntaxError, ValueError, RecursionError):
        raise Unsupported(_UNREADABLE) from None


def joined(operator: str, terms: Sequence[str]) -> str:
    if len(terms) == 1:
        return terms[0]
    return f" {operator} ".join(sql.enclosed(term) if "--" in term else f"({term})" for term in terms)


def constant(value: Any) -> str:
    if isinstance(value, str):
        return sql.literal(value)
    if isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
        return str(value).lower()
    raise Unsupported(f"{value!r} is not text, a number or a boolean")


def _constants(values: Any) -> str:
    if not isinstance(values, list | tuple) or not values:
        raise Unsupported(_UNREADABLE)
    return f"({', '.join(map(constant, values))})"


def _compared(left: str, operator: str, right: str) -> str:
    if operator in ("!=", "NOT_IN"):
        return f"({_compared(left, '==' if operator == '!=' else 'IN', right)}) IS NOT TRUE"
    if operator not in (*_OPERATORS.values(), "IN"):
        raise Unsupported(_UNREADABLE)
    return f"{left} {operator.replace('==', '=')} {right}"


def _from_object(condition: Any) -> str:
    match condition:
        case {"type": "and" | "or" as operator, "conditions": [_, *_] as parts}:
            return joined(operator.upper(), list(map(_from_object, parts)))
        case {"type": "nullity", "column": {"name": str(column)}, "is_null": bool(is_null)}:
            return f"{sql.name(column)} IS {'' if is_null else 'NOT '}NULL"
        case {"column": {"name": str(column)}, "operator": str(operator), "other_column": {"name": str(other)}}:
            # Between two columns, a missing value fails every operator.
            left, right = sql.name(column), sql.name(other)
            return f"{left} != {right}" if operator == "!=" else _compared(left, operator, right)
        case {"column": {"name": str(column)}, "operator": str(operator), "parameter": value}:
            right = _constants(value) if operator in _MEMBERSHIPS.values() else constant(value)
            return _compared(sql.name(column), operator, right)
    raise Unsupported(_UNREADABLE)


def _in_python(match: re.Match[str]) -> str:
    """Rewrite a pandas-only token as Python: a name in backticks, or & or |, which bind like `and` and `or`."""
    return match[1] or {"&": " and ", "|": " or "}.get(match[3]) or f"col({match[2]!r})"


def _from_python(node: ast.expr) -> str:
    match node:
        case ast.BoolOp(operator, parts):
            return joined(type(operator).__name__.upper(), list(map(_from_python, parts)))
        case ast.UnaryOp(ast.Not() | ast.Invert(), inner):
            return f"({_from_python(inner)}) IS NOT TRUE"
        case ast.Compare(left, [operator], [right]) if type(operator) in _MEMBERSHIPS:
            return _compared(_operand(left), _MEMBERSHIPS[type(operator)], _constants(ast.literal_eval(right)))
        case ast.Compare(left, [operator], [right]):
            return _compared(_operand(left), _OPERATORS.get(type(operator), ""), _operand(right))
        case ast.Call(ast.Attribute(column, test), [], []) if test.lower() in _NULL_TESTS:
            return f"{_operand(column)} {_NULL_TESTS[test.lower()]}"
    raise Unsupported(_UNREADABLE)


def _operand(node: ast.expr) -> str:
    match node:
        case ast.Name(column) | ast.Call(ast.Name("col"), [ast.Constant(str(column))], []):
            return sql.name(column)
        case ast.Call(ast.Name("date"), [ast.Constant(str(day))], []):
            return sql.literal(day)
    return constant(ast.literal_eval(node))
