"""Rules on a date or time, against the run's one clock reading."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

from spark_quality import sql
from spark_quality.rules import literals
from spark_quality.rules.base import ColumnRule, Scope, Unfit
from spark_quality.rules.durations import Duration, interval

if TYPE_CHECKING:
    from pyspark.sql.types import DataType

__all__ = ["MaxAge", "NotInFuture"]


def as_time(scope: Scope, value: str, dtype: DataType) -> str:
    """SQL for a value as a date or time. Text is read as an ISO timestamp, and is NULL where it is not one."""
    if sql.kind(dtype) in sql.TIMES:
        return value
    if sql.kind(dtype) not in ("string", "void"):
        raise Unfit(f"it needs a date or a timestamp, not {dtype.simpleString()}")
    return scope.converted(value, dtype, "timestamp")


def edge(scope: Scope, dtype: DataType, sign: str, distance: str) -> str:
    """A moment before or after the clock. A date is compared with that moment's date."""
    moment = f"{sql.timestamp(scope.clock())} {sign} {interval(distance)}"
    return f"CAST({moment} AS {sql.kind(dtype) if sql.kind(dtype) in sql.TIMES else 'timestamp'})"


def _compared(scope: Scope, value: str, dtype: DataType, operator: str, limit: str) -> str:
    return f"IF({value} IS NULL, NULL, {sql.is_true(f'{as_time(scope, value, dtype)} {operator} {limit}')})"


class NotInFuture(ColumnRule):
    """The date or time is not after the run's `as_of`, by more than `tolerance`."""

    check: ClassVar[str] = "not_in_future"

    tolerance: Duration = "0 seconds"

    def _test(self, value: str, dtype: DataType, scope: Scope) -> str:
        return _compared(scope, value, dtype, "<=", edge(scope, dtype, "+", self.tolerance))

    def _sentence(self) -> str:
        margin = "" if self.tolerance.startswith("0 ") else f"more than {self.tolerance} "
        return f"{self.column} must not be {margin}in the future"


class MaxAge(ColumnRule):
    """The date or time is at most `age` before the run's `as_of`."""

    check: ClassVar[str] = "max_age"

    age: Duration

    def _test(self, value: str, dtype: DataType, scope: Scope) -> str:
        return _compared(scope, value, dtype, ">=", edge(scope, dtype, "-", self.age))

    def _sentence(self) -> str:
        return f"{self.column} must be at most {self.age} old"


def literal(text: str) -> str:
    if (value := literals.moment(text)) is None:
        raise Unfit(f"{text!r} is not a date or time such as 2026-01-31")
    return sql.timestamp(value)
