"""Rules on one aggregate of the batch, or of each of its groups."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from pydantic import Field, model_validator

from spark_quality import sql
from spark_quality.report.wording import counted
from spark_quality.rules import durations, literals, times
from spark_quality.rules.base import BatchRule, BatchScope, Probe, Unfit
from spark_quality.rules.bounds import NEEDS_A_BOUND, Bounds, CountBounds, Scalar
from spark_quality.rules.durations import Duration
from spark_quality.settings import Name, Names, Sql

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

__all__ = ["Aggregate", "Freshness", "NoGaps", "RowCount"]


class Grouped(BatchRule):
    group_by: Names = ()

    def _scope_words(self) -> str:
        groups = f" for each {', '.join(self.group_by)}" if self.group_by else ""
        return f"{f' where {self.where}' if self.where else ''}{groups}"

    def _tally(self, value: str, valid: str) -> list[str]:
        """SQL aggregates that count the judged, failed and non-NULL groups, given one row for each group."""
        failed = f"count_if(NOT {self._settled(valid)}) AS failed"
        return ["count(1) AS judged", failed, f"count({value}) AS known"]

    def _fault(self, measured: Mapping[str, Any]) -> str | None:
        if not measured["judged"]:
            return None if self.on_null == "pass" else "there is no data"
        if not measured["failed"]:
            return None
        if self.group_by:  # A group's key is row data, so the message leaves it out.
            return f"{measured['failed']:,} of {counted(measured['judged'], 'group')} broke it"
        return self._finding(measured) if measured["known"] else "there is no data"

    def _counted(self, measured: Mapping[str, Any]) -> tuple[int, int]:
        if self.group_by and measured["judged"]:
            return measured["judged"], measured["failed"]
        return super()._counted(measured)

    def _finding(self, measured: Mapping[str, Any]) -> str:
        figure = measured.get("figure")
        if figure is None:
            return "it is not"
        return f"it is {figure:,}" if isinstance(figure, int) else f"it is {float(figure):,.10g}"


class _Aggregated(Grouped):
    """A rule on one aggregate. Without `group_by`, all such rules share the job that counts the rows."""

    def _probe(self, scope: BatchScope) -> Probe:
        groups = [scope.single(column).value for column in self.group_by]
        value = self._value(scope)
        figure = self._figure(scope, value)
        if not groups and (self._filters_itself() or scope.counts() == "true"):
            failed = f"CAST(NOT {self._settled(self._holds(scope, value))} AS INT)"
            known = f"CAST({value} IS NOT NULL AS INT)"
            return Probe({"judged": "1", "failed": failed, "known": known, "figure": figure})
        failed = f"NOT {self._settled(self._holds(scope, value))}"

        def query(rows: DataFrame) -> DataFrame:
            each = sql.grouped(rows.where(scope.counts()), groups, {"value": value, "bad": failed, "figure": figure})
            return each.selectExpr(*self._tally("value", "NOT bad"), "max(figure) AS figure")

        return Probe(query=query)

    def _filters_itself(self) -> bool:
        return True

    @abstractmethod
    def _value(self, scope: BatchScope) -> str:
        """The SQL aggregate. It asks for its fields before it asks which rows count."""

    @abstractmethod
    def _holds(self, scope: BatchScope, value: str) -> str: ...

    def _figure(self, scope: BatchScope, value: str) -> str:
        """SQL for the figure that the rule's message may show."""
        return value


class RowCount(CountBounds, _Aggregated):
    """The number of input rows is within the bounds."""

    check: ClassVar[str] = "row_count"

    def _value(self, scope: BatchScope) -> str:
        return f"count_if({scope.counts()})"

    def _holds(self, scope: BatchScope, value: str) -> str:
        return self._within(value)

    def _finding(self, measured: Mapping[str, Any]) -> str:
        return f"it has {measured['figure']:,}"

    def _sentence(self) -> str:
        return f"the batch's row count{self._scope_words()} must be {self._range()}"


_FUNCTIONS = {
    "mean": "try_avg({})",
    "sum": "try_sum({})",
    "min": "min({})",
    "max": "max({})",
    "stddev": "stddev({})",
    "quantile": "percentile({}, {quantile})",
    "count": "count({})",
    "distinct_count": "count(DISTINCT {})",
    "null_share": "try_divide(count_if({counts}) - count({}), count_if({counts}))",
}


class Aggregate(Bounds, _Aggregated):
    """A `function` of the column is within the bounds: `mean`, `sum`, `min`, `max`, `stddev` (of a sample), `quantile`
    (exact; give `quantile`), `count`, `distinct_count` or `null_share` (0 to 1). In their place, `expr` is any SQL
    aggregate; with no bounds it must be true."""

    check: ClassVar[str] = "aggregate"

    function: (
        Literal["mean", "sum", "min", "max", "stddev", "quantile", "count", "distinct_count", "null_share"] | None
    ) = None
    column: Name | None = None
    quantile: float | None = Field(None, ge=0, le=1)
    expr: Sql | None = None

    @model_validator(mode="after")
    def _has_one_measure(self) -> Aggregate:
        if (self.expr is None) != bool(self.function and self.column) or (self.expr and (self.function or self.column)):
            raise ValueError("give function and column, or else expr")
        if (self.function == "quantile") != (self.quantile is not None):
            raise ValueError("function: quantile and the key quantile go together")
        if self.expr and not self.name:
            raise ValueError("an aggregate with expr needs a name")
        if not self.expr and not self._bounds():
            raise ValueError(NEEDS_A_BOUND)
        for bound in self._bounds().values() if self.function not in (None, "min", "max") else ():
            number = literals.number(bound)
            if self.function == "null_share" and (number is None or not 0 <= number <= 1):
                raise ValueError("a bound of null_share is between 0 and 1, such as 0.05")
            if number is None:
                raise ValueError(f"a bound of {self.function} is a plain number, not {bound!r}")
        return self

    def _default_name(self) -> str:
        return f"{self.column}_{self.function}"

    def _filters_itself(self) -> bool:
        return self.expr is None  # The user's aggregate knows nothing of the rows that count.

    def _value(self, scope: BatchScope) -> str:
        if self.expr:
            return scope.aggregate(self.expr)
        field = scope.single(str(self.column))
        kind, value = sql.kind(field.dtype), field.value
        kinds = (*sql.NUMBERS, *sql.TIMES) if self.function in ("min", "max") else sql.NUMBERS
        if kind not in kinds and self.function not in ("count", "distinct_count", "null_share"):
            raise Unfit(
                f"{field.label} is {field.dtype.simpleString()}, which has no {self.function}. See schema.columns"
            )
        value = f"CAST({value} AS DECIMAL(28, 0))" if self.function == "sum" and kind in sql.INTEGER_BITS else value
        counts = scope.counts()
        return _FUNCTIONS[str(self.function)].format(
            f"IF({counts}, {value}, NULL)", counts=counts, quantile=self.quantile
        )

    def _holds(self, scope: BatchScope, value: str) -> str:
        return judged(self, value, scope.type_of(value))

    def _figure(self, scope: BatchScope, value: str) -> str:
        is_a_rows_value = self.function in (None, "min", "max", "quantile")
        return "CAST(NULL AS INT)" if is_a_rows_value or scope.is_sensitive(str(self.column)) else value

    def _sentence(self) -> str:
        function = f"{self.quantile:g} quantile" if self.quantile is not None else str(self.function).replace("_", " ")
        what = " ".join(self.expr.split()) if self.expr else f"the {function} of {self.column}"
        return f"{what}{self._scope_words()} must be {self._range() or 'true'}"


def judged(bounds: Bounds, value: str, dtype: Any) -> str:
    if bounds._bounds():
        return bounds._within(value, dtype)
    if sql.kind(dtype) != "boolean":
        raise Unfit(f"its value is {dtype.simpleString()}, and not true or false, so {NEEDS_A_BOUND}")
    return value


class _OnTimes(_Aggregated):
    column: Name

    def _subjects(self) -> Sequence[str]:
        return (self.column,)

    def _moment(self, scope: BatchScope) -> str:
        field = scope.single(self.column)
        return f"IF({scope.counts()}, {times.as_time(scope, field.value, field.dtype)}, NULL)"


class Freshness(_OnTimes):
    """The newest date or time is at most `max_age` before the run's `as_of`."""

    check: ClassVar[str] = "freshness"

    max_age: Duration

    def _value(self, scope: BatchScope) -> str:
        return f"max({self._moment(scope)})"

    def _holds(self, scope: BatchScope, value: str) -> str:
        return f"{value} >= {times.edge(scope, scope.single(self.column).dtype, '-', self.max_age)}"

    def _figure(self, scope: BatchScope, value: str) -> str:
        if scope.is_sensitive(self.column):  # The age gives one row's value away.
            return "CAST(NULL AS INT)"
        return f"unix_seconds({sql.timestamp(scope.clock())}) - unix_seconds(CAST({value} AS TIMESTAMP))"

    def _finding(self, measured: Mapping[str, Any]) -> str:
        return "it is older" if measured["figure"] is None else f"it is {durations.rounded(measured['figure'])} old"

    def _sentence(self) -> str:
        return f"the newest {self.column}{self._scope_words()} must be at most {self.max_age} old"


class NoGaps(_OnTimes):
    """Each period of length `every` has a row, from the first to the last, or from `start` to `end` where given.
    Periods follow the calendar in the session's time zone, and weeks begin on Monday."""

    check: ClassVar[str] = "no_gaps"

    every: Duration = "1 day"
    start: Scalar | None = None
    end: Scalar | None = None

    @model_validator(mode="after")
    def _has_periods(self) -> NoGaps:
        if self.every.startswith("0 "):
            raise ValueError("every should be longer than zero")
        if any(edge and not literals.moment(edge) for edge in (self.start, self.end)):
            raise ValueError("start and end are dates or times, such as 2026-01-31")
        return self

    def _value(self, scope: BatchScope) -> str:
        period = durations.period(self._moment(scope), self.every)
        first, last = (edge and durations.period(times.literal(edge), self.every) for edge in (self.start, self.end))
        period = f"IF({period} BETWEEN {first or period} AND {last or period}, {period}, NULL)"
        return f"({last or f'max({period})'} - {first or f'min({period})'} + 1 - count(DISTINCT {period}))"

    def _holds(self, scope: BatchScope, value: str) -> str:
        return f"{value} = 0"

    def _finding(self, measured: Mapping[str, Any]) -> str:
        return f"{measured['figure']:,} of those periods had none"

    def _sentence(self) -> str:
        return f"{self.column}{self._scope_words()} must have a row every {self.every.removeprefix('1 ')}"
