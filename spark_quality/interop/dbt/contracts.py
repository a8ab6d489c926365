"""A model's contract and its constraints."""

from __future__ import annotations

import re

from spark_quality.config.draft import Unsupported
from spark_quality.interop.dbt import generic, shapes
from spark_quality.interop.dbt.arguments import Columns, Expression, SparkType, column
from spark_quality.interop.dbt.translation import Test, Translator
from spark_quality.settings import Text


def contract(test: Test, *, data_type: dict[str, SparkType]) -> None:
    """Add the rule for a model's contract. dbt compares names and types, and neither order nor precision."""
    types = {name: [re.sub(r"^decimal\b.*", "decimal", dtype)] for name, dtype in data_type.items()}
    test.add({"check": "has_columns", "columns": list(types), "only": True, "types": types})


def not_null(test: Test, *, columns: Columns) -> None:
    rule = None if columns[1:] else shapes.native("not_null", column=columns[0])
    shapes.each_row(test, generic.present(columns), rule)


def unique(test: Test, *, columns: Columns) -> None:
    generic.unique_key(test, columns)


def primary_key(test: Test, *, columns: Columns) -> None:
    stem = test.shared["name"].removesuffix("_primary_key")
    for part in (not_null, unique):
        test.shared["name"] = f"{stem}_{part.__name__}"
        part(test, columns=columns)


def foreign_key(
    test: Test, *, columns: Columns, to: Text | None = None, to_columns: Columns = (), expression: Text | None = None
) -> None:
    if expression and not to and (match := re.fullmatch(r"\s*(\S+?)\s*\(([^()]+)\)\s*", expression)):
        to, to_columns, expression = match[1], tuple(map(column, match[2].split(","))), None
    if expression or not to or len(to_columns) != len(columns):
        raise Unsupported("it needs to and as many to_columns as columns, or an expression such as customers (id)")
    generic.foreign_key(test, columns, to, to_columns)


def check(test: Test, *, expression: Expression, columns: Columns = ()) -> None:
    shapes.each_row(test, expression)


CONSTRAINTS: dict[str, Translator] = {
    kind.__name__: kind for kind in (not_null, unique, primary_key, foreign_key, check)
}
