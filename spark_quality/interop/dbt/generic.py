"""dbt's own four tests, and the freshness of a source."""

from __future__ import annotations

from collections.abc import Sequence

from pydantic import NonNegativeInt

from spark_quality import sql
from spark_quality.interop.dbt import shapes
from spark_quality.interop.dbt.arguments import Column, DatePart, Expression, Term, Values, listed, members, span
from spark_quality.interop.dbt.translation import Test, Translator, filtered
from spark_quality.settings import Text


def not_null(test: Test, *, column_name: Column) -> None:
    shapes.each_row(test, f"{column_name} IS NOT NULL", shapes.native("not_null", column=column_name))


def unique(test: Test, *, column_name: Column) -> None:
    unique_key(test, [column_name])


def unique_key(test: Test, key: Sequence[Term], *, nulls_equal: bool = False, unless: str | None = None) -> None:
    """Add a rule that the key is unique. `unless` is a condition on the key alone, which exempts a row."""
    rule = shapes.native("unique", columns=key, nulls_equal=nulls_equal or None, scope="target")
    if not rule:
        test.notes.append("With an expression, the key is unique within each batch only.")
    test.narrow(unless and f"NOT ({unless})")
    rows = test.rows(None if nulls_equal else present(key))
    repeated = f"SELECT count(1) FROM (SELECT 1 FROM {rows}{shapes.group_by(key)} HAVING count(1) > 1)"
    test.add(rule, None if rule else repeated, counts_rows=False)


def present(columns: Sequence[Term]) -> str:
    return " AND ".join(f"{column} IS NOT NULL" for column in columns)


def accepted_values(test: Test, *, column_name: Column, values: Values, quote: bool = True) -> None:
    allowed = members(values, quote)
    rule = shapes.native("in_set", column=column_name, values=allowed)
    shapes.each_row(test, f"{column_name} IN ({listed(allowed)})", rule, distinct=column_name)


def relationships(test: Test, *, column_name: Column, to: Text, field: Column) -> None:
    foreign_key(test, [column_name], to, [field])


def foreign_key(test: Test, key: Sequence[Term], to: str, fields: Sequence[Term], where: str | None = None) -> None:
    name = test.reference(to, where)
    parents = sql.name(name) if name else filtered("batch", where)
    own, other = (listed([f"{part} AS k{at}" for at, part in enumerate(parts)]) for parts in (key, fields))
    orphans = (
        f"SELECT count(1) FROM (SELECT {own} FROM {test.rows(present(key))}) "
        f"LEFT ANTI JOIN (SELECT {other} FROM {parents}) USING ({listed([f'k{at}' for at in range(len(key))])})"
    )
    test.add(shapes.native("references", columns=key, to=name, fields=fields) if name else None, orphans)


def freshness(
    test: Test, *, loaded_at_field: Column, count: NonNegativeInt, period: DatePart, filter: Expression | None = None
) -> None:
    test.narrow(filter)
    newest = f"max(CAST({loaded_at_field} AS TIMESTAMP))"
    shapes.each_group(test, f"coalesce({newest} >= now() - {span(count, period)}, false)")


TESTS: dict[str, Translator] = {test.__name__: test for test in (not_null, unique, accepted_values, relationships)}
