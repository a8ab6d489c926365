"""Rules that compare a row's key with other rows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar, Literal

from pydantic import model_validator

from spark_quality import sql
from spark_quality.rules.base import RowRule, Scope
from spark_quality.settings import Name, Names
from spark_quality.sql.fields import Field

__all__ = ["References", "Unique"]


class KeyRule(RowRule):
    column: Name | None = None
    columns: Names = ()

    @model_validator(mode="after")
    def _has_a_key(self) -> KeyRule:
        if (self.column is None) == (not self.columns):
            raise ValueError("give either column or columns")
        return self

    def _subjects(self) -> Sequence[str]:
        return self.columns or (str(self.column),)

    def _label(self) -> str:
        return self.column or f"({', '.join(self.columns)})"

    def _unless_null(self, keys: Sequence[Field], test: str) -> str:
        return self._settled(f"IF({sql.any_of(f'{key.value} IS NULL' for key in keys)}, NULL, {test})")


class Unique(KeyRule):
    """No other row has the same key. Every copy fails, unless `keep` spares the first or last by `order_by`. Keys
    with a NULL part are ignored unless `nulls_equal`. `scope: target` also looks at the stored rows that this write
    does not replace and that meet `where`."""

    check: ClassVar[str] = "unique"

    keep: Literal["first", "last"] | None = None
    order_by: Names = ()
    scope: Literal["batch", "target"] = "batch"
    nulls_equal: bool = False

    @model_validator(mode="after")
    def _has_an_order(self) -> Unique:
        if (self.keep is None) != (not self.order_by):
            raise ValueError("keep and order_by go together: the rows of a batch have no order of their own")
        return self

    def _valid(self, scope: Scope) -> str:
        keys = list(map(scope.single, self._subjects()))
        order = list(map(scope.single, self.order_by))
        copies = "PARTITION BY " + ", ".join([*(key.value for key in keys), f"CAST({scope.applies()} AS INT)"])
        if self.keep:
            direction = "ASC" if self.keep == "first" else "DESC"
            sorting = scope.sortable(order, copies)
            ordering = ", ".join(f"{value} {direction} NULLS LAST" for value in sorting.values)
            test = scope.window(f"row_number() OVER ({sorting.within(copies)} ORDER BY {ordering})") + " = 1"
        elif self.scope == "target" and (row := scope.merged_row(keys)):
            test = " = ".join(scope.window(f"{end}({row}) OVER ({copies})") for end in ("min", "max"))
        else:
            test = scope.window(f"count(1) OVER ({copies})") + " = 1"
        if self.scope == "target":
            test += f" AND NOT {scope.held_by_target(keys)}"
        return test if self.nulls_equal and self.on_null == "pass" else self._unless_null(keys, test)

    def _sentence(self) -> str:
        return f"{self._label()} must be unique in the batch{' and the target' if self.scope == 'target' else ''}"


class References(KeyRule):
    """The reference `to` holds the key, or the key has a NULL part. `field` or `fields` default to the names of the
    key's columns. Rows are never multiplied."""

    check: ClassVar[str] = "references"

    to: Name
    field: Name | None = None
    fields: Names = ()
    exactly_one: bool = False

    @model_validator(mode="after")
    def _has_matching_fields(self) -> References:
        if (self.field and self.fields) or len(self._fields()) != len(self._subjects()):
            raise ValueError("give column with field, or columns with as many fields")
        return self

    def _fields(self) -> Sequence[str]:
        return self.fields or ((self.field,) if self.field else self._subjects())

    def _valid(self, scope: Scope) -> str:
        keys = [scope.field(column) for column in self._subjects()]
        if len(keys) == 1 and keys[0].repeated:
            known = scope.values_of_reference(self.to, keys[0], self._fields()[0], once=self.exactly_one)
            return keys[0].holds(lambda value: self._settled(f"array_contains({known}, {value})"))
        copies = scope.copies_in_reference(self.to, list(map(scope.single, self._subjects())), self._fields())
        return self._unless_null(keys, f"{copies} {'=' if self.exactly_one else '>='} 1")

    def _sentence(self) -> str:
        fields = self._fields()
        where = fields[0] if len(fields) == 1 else f"({', '.join(fields)})"
        return f"{self._label()} must be in {self.to}.{where}{' exactly once' if self.exactly_one else ''}"
