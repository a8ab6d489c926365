"""The few forms that most tests take: a condition on each row, on each group, or on two tables."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from spark_quality import sql
from spark_quality.config.draft import Unsupported
from spark_quality.interop.dbt.arguments import Term, enclosed, listed
from spark_quality.interop.dbt.translation import Keys, Test, filtered
from spark_quality.sql.reading import tokens


@dataclass(frozen=True)
class Range:
    low: Term | None
    high: Term | None
    strictly: bool = False

    def keys(self) -> dict[str, Term]:
        prefix = "exclusive_" if self.strictly else ""
        return {prefix + key: bound for key, bound in (("min", self.low), ("max", self.high)) if bound}

    def holds(self, value: object) -> str:
        if not self.keys():
            raise Unsupported("it needs min_value or max_value")
        equal = "" if self.strictly else "="
        sides = ((">", self.low), ("<", self.high))
        return " AND ".join(f"{value} {operator}{equal} {bound}" for operator, bound in sides if bound)

    def is_of_counts(self) -> bool:
        return not self.strictly and all(bound.sql.isdigit() for bound in self.keys().values())


def native(check: str, **keys: Any) -> Keys | None:
    """A rule of the catalogue, or None if it would need an expression where it takes a name or a constant."""

    def plain(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return None if None in (items := list(map(plain, value))) else items
        return value.plain if isinstance(value, Term) else value

    rule = {key: plain(value) for key, value in keys.items() if value not in (None, ())}
    return None if None in rule.values() else {"check": check, **rule}


def each_row(test: Test, valid: str, rule: Keys | None = None, *, distinct: Term | None = None) -> None:
    """Add a check that `valid` holds for each row. NULL passes.

    With `distinct`, dbt counts that column's bad values, and not the rows.
    """
    bad = f"{test.rows()} WHERE NOT {enclosed(valid)}"
    failures = f"SELECT count(1) FROM {f'(SELECT DISTINCT {distinct} FROM {bad})' if distinct else bad}"
    # Outside a WHERE, Spark takes `NULL IN (SELECT ...)` for false.
    has_subquery = any(token.key == "select" for token in tokens(valid))
    test.add(rule or (None if has_subquery else {"check": "expr", "expr": valid}), failures, counts_rows=not distinct)


def each_group(test: Test, valid: str, groups: Sequence[Term] = (), rule: Keys | None = None) -> None:
    """Add a check that the aggregate `valid` holds for each group. NULL passes, and so does a batch with no groups."""
    keys = native("aggregate", group_by=tuple(groups))
    rule = keys and {**keys, **(rule or {"expr": valid}), "on_null": "pass"}
    test.add(rule, failing(f"SELECT {valid} AS valid FROM {test.rows()}{group_by(groups)}"))


def measure(test: Test, value: str, bounds: Range, groups: Sequence[Term] = (), **function: Any) -> None:
    """Add a check that an aggregate is within bounds. `function` has the rule keys that name it, if there are any."""
    rule = native("aggregate", **function, **bounds.keys()) if function else None
    each_group(test, bounds.holds(value), groups, rule or native("aggregate", expr=value, **bounds.keys()))


def failing(query: str) -> str:
    return f"SELECT count(1) FROM ({query}) WHERE NOT valid"


def group_by(groups: Sequence[Term]) -> str:
    return f" GROUP BY {listed(groups)}" if groups else ""


def over(groups: Sequence[object], order: str) -> str:
    return f"OVER ({f'PARTITION BY {listed(groups)} ' if groups else ''}ORDER BY {order})"


def other_rows(test: Test, call: str, where: str | None = None) -> str:
    return filtered(sql.name(test.reference(call) or "batch"), where)


def side(rows: str, value: str, groups: Sequence[Term]) -> str:
    keys = [f"{group} AS k{index}" for index, group in enumerate(groups)]
    return f"(SELECT {listed([*keys, f'{value} AS v'])} FROM {rows}{group_by(groups)})"


def paired(own: str, other: str, groups: Sequence[Term]) -> str:
    """SQL that joins two tables as `a` and `b` on their group keys. As in dbt, a NULL key matches none."""
    match = " AND ".join(f"a.k{index} = b.k{index}" for index in range(len(groups)))
    return f"{own} a FULL JOIN {other} b ON {match}" if groups else f"{own} a CROSS JOIN {other} b"
