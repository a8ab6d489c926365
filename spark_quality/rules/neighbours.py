"""Rules that judge a row by the other rows of its group. Without `group_by`, one task handles the whole batch."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from pydantic import Field, PlainValidator, PositiveFloat

from spark_quality import sql
from spark_quality.rules import durations, literals
from spark_quality.rules.base import RowRule, Scope, Unfit
from spark_quality.settings import Name, Names
from spark_quality.sql.ordering import packed

if TYPE_CHECKING:
    from spark_quality.sql import fields

__all__ = ["Decreasing", "Gapless", "Increasing", "NoOverlap", "Outlier"]


class NeighbourRule(RowRule):
    group_by: Names = ()

    def _ordered(self, scope: Scope, column: str, kinds: Sequence[str] = (*sql.NUMBERS, *sql.TIMES)) -> fields.Field:
        field = scope.single(column)
        if sql.kind(field.dtype) not in kinds:
            raise Unfit(f"{field.label} is {field.dtype.simpleString()}, which it cannot measure. See schema.columns")
        return field

    def _partition(self, scope: Scope, *present: fields.Field) -> str:
        """The PARTITION BY clause of the rule's window. It sets apart rows that are not judged or lack a value."""
        groups = [scope.single(column).value for column in self.group_by]
        counts = sql.all_of([scope.applies(), *(f"{field.value} IS NOT NULL" for field in present)])
        return f"PARTITION BY {', '.join([*groups, f'CAST({counts} AS INT)'])}"

    def _judged(self, test: str, *present: fields.Field) -> str:
        return self._settled(f"IF({sql.any_of(f'{field.value} IS NULL' for field in present)}, NULL, {test})")

    def _in_each(self) -> str:
        return f" for each {', '.join(self.group_by)}" if self.group_by else ""


class _OneColumn(NeighbourRule):
    column: Name

    def _subjects(self) -> Sequence[str]:
        return (self.column,)


class Outlier(_OneColumn):
    """The number is at most `factor` standard deviations from the mean. With `method: iqr`, it is at most `factor`
    interquartile ranges outside the quartiles, which the outliers themselves do not move. `factor` defaults to 3."""

    check: ClassVar[str] = "outlier"

    method: Literal["stddev", "iqr"] = "stddev"
    factor: PositiveFloat = Field(3, allow_inf_nan=False)

    def _valid(self, scope: Scope) -> str:
        field = self._ordered(scope, self.column, sql.NUMBERS)
        over, value = f"OVER ({self._partition(scope, field)})", f"CAST({field.value} AS DOUBLE)"
        finite = f"abs({value}) < CAST('Infinity' AS DOUBLE)"
        sample = f"IF({finite}, {value}, NULL)"
        if self.method == "iqr":
            low, high = (scope.window(f"percentile_approx({sample}, {part}, 100000) {over}") for part in (0.25, 0.75))
            spread = f"({high} - {low})"
        else:
            low = high = scope.window(f"avg({sample}) {over}")
            # The mean of equal numbers can differ from them in the last digit.
            spread = f"greatest({scope.window(f'stddev({sample}) {over}')}, abs({low}) * 1e-12)"
        reach = f"{float(self.factor)!r}D * {spread}"
        return self._judged(f"{finite} AND {value} BETWEEN {low} - {reach} AND {high} + {reach}", field)

    def _sentence(self) -> str:
        unit = "interquartile ranges of the quartiles" if self.method == "iqr" else "standard deviations of the mean"
        return f"{self.column} must be within {self.factor:g} {unit}{self._in_each()}"


class Increasing(_OneColumn):
    """In the order of `order_by`, the value is above the one before it, or equal to it with `strictly: false`."""

    check: ClassVar[str] = "increasing"

    order_by: Names = Field(min_length=1)
    strictly: bool = True

    def _valid(self, scope: Scope) -> str:
        field, rises = scope.single(self.column), self.check == "increasing"
        order, group = list(map(scope.single, self.order_by)), self._partition(scope, field)
        own, sorting = scope.sortable([field], group), scope.sortable(order, group)
        ordering = ", ".join([*sorting.values, *(f"{value} {'ASC' if rises else 'DESC'}" for value in own.values)])
        value = packed(own.values)
        before = scope.window(f"lag({value}) OVER ({own.within(sorting.within(group))} ORDER BY {ordering})")
        operator = (">" if rises else "<") + ("" if self.strictly else "=")
        return self._judged(f"{before} IS NULL OR {value} {operator} {before}", field)

    def _sentence(self) -> str:
        return f"{self.column} must be {self.check} by {', '.join(self.order_by)}{self._in_each()}"


class Decreasing(Increasing):
    """In the order of `order_by`, the value is below the one before it, or equal to it with `strictly: false`."""

    check: ClassVar[str] = "decreasing"


def _step(value: Any) -> str:
    number = literals.number(str(value))
    if number is not None and number <= 0:
        raise ValueError("should be above zero")
    return durations.duration(value) if number is None else f"{number:f}"


class Gapless(_OneColumn):
    """In sorted order, the value is one `step` after the one before it: a number (default 1), or a length of time.
    The row after a gap fails, and so does a repeat."""

    check: ClassVar[str] = "gapless"

    step: Annotated[str, PlainValidator(_step)] = "1"

    def _valid(self, scope: Scope) -> str:
        in_time = literals.number(self.step) is None
        field = self._ordered(scope, self.column)
        if in_time != (sql.kind(field.dtype) in sql.TIMES):
            raise Unfit(f"step {self.step} does not fit {field.dtype.simpleString()}; a time takes one such as 1 day")
        before = scope.window(f"lag({field.value}) OVER ({self._partition(scope, field)} ORDER BY {field.value})")
        if in_time:
            follows = f"{field.value} = {before} + {durations.interval(self.step)}"
        else:
            follows = (
                f"try_subtract({literals.decimal(field.value, field.dtype)}, {literals.decimal(before, field.dtype)})"
            )
            follows += f" = {self.step}BD"
        return self._judged(f"{before} IS NULL OR {sql.is_true(follows)}", field)

    def _sentence(self) -> str:
        return f"{self.column} must go up in steps of {self.step}{self._in_each()}"


class NoOverlap(NeighbourRule):
    """The range from `start` to `end` runs forwards and overlaps none that begins earlier. A NULL `end` is open. One
    range may begin where another ends; `gaps: refused` demands that, and `gaps: required` forbids it."""

    check: ClassVar[str] = "no_overlap"

    start: Name
    end: Name
    gaps: Literal["allowed", "refused", "required"] = "allowed"

    def _subjects(self) -> Sequence[str]:
        return (self.start, self.end)

    def _valid(self, scope: Scope) -> str:
        start, end = (self._ordered(scope, column) for column in self._subjects())
        order = f"ORDER BY {start.value}, {end.value} NULLS LAST ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING"
        over = f"OVER ({self._partition(scope, start)} {order})"
        reached, is_open = (scope.window(f"max({value}) {over}") for value in (end.value, f"{end.value} IS NULL"))
        operator = {"allowed": ">=", "refused": "=", "required": ">"}[self.gaps]
        clear = f"{is_open} IS NULL OR (NOT {is_open} AND {start.value} {operator} {reached})"
        return self._judged(sql.all_of([f"{end.value} IS NULL OR {start.value} <= {end.value}", clear]), start)

    def _sentence(self) -> str:
        more = {"allowed": "", "refused": " or leave gaps", "required": " or touch"}[self.gaps]
        return f"the ranges from {self.start} to {self.end} must not overlap{more}{self._in_each()}"
