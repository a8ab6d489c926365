"""Rules that are a condition on several columns: a comparison, any expression, or a user's own class."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar, Literal

from spark_quality import sql
from spark_quality.rules.base import RowRule, Scope
from spark_quality.rules.bounds import WORDS
from spark_quality.settings import Name, SqlOrColumn
from spark_quality.sql import ordering

if TYPE_CHECKING:
    from pyspark.sql import Column

__all__ = ["Compare", "Custom", "Expr"]


class Expr(RowRule):
    """The SQL condition, or in Python a `Column`, is true. `now()` and `current_date` in SQL read the run's `as_of`."""

    check: ClassVar[str] = "expr"

    name: Name
    expr: SqlOrColumn

    def _valid(self, scope: Scope) -> str:
        return self._settled(scope.expression(self.expr))

    def _sentence(self) -> str:
        if isinstance(self.expr, str):
            return f"{' '.join(self.expr.split())} must be true"
        return self.description or f"the condition {self.name} must be true"


class Compare(RowRule):
    """`column operator other` holds, where the operator is one of `<`, `<=`, `=`, `!=`, `>=` and `>`. NaN fails."""

    check: ClassVar[str] = "compare"

    column: Name
    operator: Literal["<", "<=", "=", "!=", ">=", ">"]
    other: Name

    def _subjects(self) -> Sequence[str]:
        return (self.column, self.other)

    def _valid(self, scope: Scope) -> str:
        sides = [scope.single(column) for column in self._subjects()]
        own, other = (sql.path(map(str, side.steps)) for side in sides)
        if all(map(ordering.is_text, sides)):
            holds = scope.computed(ordering.together(own, other))
            unordered = ordering.is_unordered(own, self.operator, other, holds)
            scope.cannot_judge(sql.first_case([(unordered, ordering.cause(*(side.label for side in sides)))]))
            return self._settled(ordering.compared(own, self.operator, other, holds))
        numbers = [f"NOT isnan({side.value})" for side in sides if sql.kind(side.dtype) in sql.FLOATS]
        return self._settled(sql.all_of([*numbers, scope.expression(f"{own} {self.operator} {other}")]))

    def _sentence(self) -> str:
        words = {**WORDS, "=": "equal to", "!=": "different from"}
        return f"{self.column} must be {words[self.operator]} {self.other}"


class Custom(RowRule):
    """The base of your own row rule. Set `check`, annotate its keys, and write `condition`."""

    @abstractmethod
    def condition(self) -> str | Column:
        """SQL text or a Column that is true for a valid row."""

    def _subjects(self) -> Sequence[str]:
        return [str(column)] if (column := getattr(self, "column", None)) else []

    def _valid(self, scope: Scope) -> str:
        return self._settled(scope.expression(self.condition()))

    def _sentence(self) -> str:
        return self.description or f"{' '.join(self._subjects()) or 'the row'} must pass the check {self.check}"
