"""Batch rules that look beyond one aggregate: at a reference, at any query, or at the batch's columns."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from pydantic import Field, NonNegativeInt, PlainValidator, model_validator

from spark_quality import sql
from spark_quality.rules import literals
from spark_quality.rules.base import BatchRule, BatchScope, Probe, Unfit
from spark_quality.rules.batch import Grouped, judged
from spark_quality.rules.bounds import Bounds
from spark_quality.settings import Name, Names, Sql
from spark_quality.sql.fields import find

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

__all__ = ["HasColumns", "Query", "Reconcile"]


def _tolerance(value: Any) -> str:
    typed = str(value).replace(" ", "")
    if (number := literals.number(typed.removesuffix("%"))) is None or number < 0:
        raise ValueError("should be a number such as 0.01, or a share of the reference's figure such as 0.5%")
    return f"{number:f}{'%' * typed.endswith('%')}"


class Reconcile(Grouped):
    """The row count, or the sum of `column`, equals that of the reference `to`, within `tolerance` (`0.01` or `0.5%`).
    `field` names the reference's column and `reference_where` chooses its rows. It has the `group_by` columns too."""

    check: ClassVar[str] = "reconcile"

    to: Name
    column: Name | None = None
    field: Name | None = None
    reference_where: Sql | None = None
    tolerance: Annotated[str, PlainValidator(_tolerance)] = "0"

    def _subjects(self) -> Sequence[str]:
        return (self.column or "row_count",)

    def _probe(self, scope: BatchScope) -> Probe:
        reference = scope.reference(self.to, self.reference_where)
        own = [scope.single(column) for column in self.group_by]
        keys = [scope.comparable(key, self.to, column) for key, column in zip(own, self.group_by, strict=True)]
        mine = _total(scope.single(self.column) if self.column else None)
        name = self.field or self.column
        theirs = _total(scope.field_of(self.to, name) if name else None)
        limit = Decimal(self.tolerance.removesuffix("%"))
        margin = f"{limit / 100:f}BD * abs(b)" if self.tolerance.endswith("%") else f"{limit:f}BD"
        hidden = self.column is not None and scope.is_sensitive(self.column)

        def query(rows: DataFrame) -> DataFrame:
            names = [f"k{index}" for index in range(len(keys))]
            one = sql.grouped(rows.where(scope.counts()), [key for key, _ in keys], {"a": mine, "b": "NULL"})
            other = sql.grouped(reference, [key for _, key in keys], {"a": "NULL", "b": theirs})
            both = sql.grouped(one.union(other), names, {side: f"coalesce(max({side}), 0)" for side in "ab"})
            figure = "NULL AS figure" if hidden else "max(a - b) AS figure"
            return both.selectExpr(*self._tally("a", f"abs(a - b) <= {margin}"), figure)

        return Probe(query=query)

    def _fault(self, measured: Mapping[str, Any]) -> str | None:
        return super()._fault(measured) if measured["judged"] else None  # Two empty sides agree.

    def _finding(self, measured: Mapping[str, Any]) -> str:
        if (gap := measured["figure"]) is None:
            return "it does not"
        return f"it is {abs(float(gap)):,.10g} {'more' if gap > 0 else 'less'}"

    def _sentence(self) -> str:
        what = f"the sum of {self.column}" if self.column else "the row count"
        theirs = f"{self.to}.{self.field}" if self.field else self.to
        margin = "" if self.tolerance == "0" else f" within {self.tolerance}"
        return f"{what}{self._scope_words()} must match {theirs}{margin}"


def _total(field: Any) -> str:
    if field is None:
        return "count(1)"
    # As decimals, the same numbers give the same sum in any order.
    return f"sum({literals.decimal(field.value, field.dtype)})"


class Query(Bounds, BatchRule):
    """A `sql` query gives one value, which is within the bounds or, with no bounds, true. It reads the rows as the
    table `batch`, and each reference under its name. These tables leave out the columns in `without`, where they
    have them."""

    check: ClassVar[str] = "query"

    name: Name
    sql: Name
    without: Names = ()

    def _probe(self, scope: BatchScope) -> Probe:
        answer = scope.query(self.sql, self.without)

        def query(rows: DataFrame) -> DataFrame:
            found = answer(rows.where(scope.counts()))
            if len(found.columns) != 1:
                raise Unfit(f"its query gives {len(found.columns)} columns, and should give one value")
            valid = self._settled(judged(self, "value", found.schema.fields[0].dataType))
            told = ("count(1) AS rows", f"count_if(NOT {valid}) AS failed", "count(value) AS known")
            return found.toDF("value").selectExpr(*told)

        return Probe(query=query)

    def _fault(self, measured: Mapping[str, Any]) -> str | None:
        if measured["rows"] > 1:
            return f"it gave {measured['rows']:,} rows, and should give one"
        if not measured["known"]:
            return None if self.on_null == "pass" else "there is no data"
        return "it is not" if measured["failed"] else None

    def _sentence(self) -> str:
        return f"the value of the query {self.name} must be {self._range() or 'true'}"


class HasColumns(BatchRule):
    """The batch has the `columns` (or paths), in this order if `ordered`, and no others if `only`. It has none of
    `without`, each column in `types` has one of the listed types, and the number of columns is from `min` to `max`."""

    check: ClassVar[str] = "has_columns"

    columns: Names = ()
    ordered: bool = False
    only: bool = False
    without: Names = ()
    types: dict[Name, Names] = Field(default_factory=dict)
    min: NonNegativeInt | None = None
    max: NonNegativeInt | None = None

    @model_validator(mode="after")
    def _asks_for_something(self) -> HasColumns:
        if not (self.columns or self.without or self.types or self.min is not None or self.max is not None):
            raise ValueError("give columns, without, types, min or max")
        if self.where or ((self.ordered or self.only) and not self.columns):
            raise ValueError("ordered and only need columns, and where does not apply")
        return self

    def _probe(self, scope: BatchScope) -> Probe:
        return Probe({"faults": sql.text("; ".join(self._faults(scope)))})

    def _faults(self, scope: BatchScope) -> Iterator[str]:
        schema = scope.schema()
        found = {name: find(schema, name, in_maps=True) for name in (*self.columns, *self.types, *self.without)}
        if lacking := [name for name in dict.fromkeys((*self.columns, *self.types)) if not found[name]]:
            yield f"it lacks {', '.join(lacking)}"
        listed = list(dict.fromkeys(field.column for name in self.columns if (field := found[name])))
        surplus = [name for name in schema.names if name not in listed] if self.only else []
        if surplus := [*surplus, *(name for name in self.without if found[name])]:
            yield f"it has {', '.join(surplus)}"
        if self.ordered and listed != [name for name in schema.names if name in listed]:
            yield "its columns stand in another order"
        for name, allowed in self.types.items():
            if (field := found[name]) and not scope.is_one_of(field.dtype, allowed):
                yield f"{name} is {field.dtype.simpleString()}, not {' or '.join(allowed)}"
        if not (self.min or 0) <= len(schema) <= (len(schema) if self.max is None else self.max):
            yield f"it has {len(schema):,} columns"

    def _fault(self, measured: Mapping[str, Any]) -> str | None:
        return measured["faults"] or None

    def _sentence(self) -> str:
        return "the batch must have the expected columns"
