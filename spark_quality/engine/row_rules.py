"""Compile the user's rules against one batch."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql.types import DataType

from spark_quality import sql
from spark_quality.config.models import GateSpec
from spark_quality.engine import lookups
from spark_quality.engine.checks import Check
from spark_quality.engine.conform import Batch, fields_in
from spark_quality.engine.lookups import Surroundings
from spark_quality.errors import ConfigError
from spark_quality.rules.base import RowRule, Rule, Unfit
from spark_quality.schema import types
from spark_quality.schema.policy import Fit
from spark_quality.schema.reshape import first_fault, reshape
from spark_quality.settings import nearest
from spark_quality.sql.fields import Field, find
from spark_quality.sql.ordering import packed, sortable
from spark_quality.sql.reading import at_time

WHERE, EXPRESSION, WINDOW = range(3)  # The levels of working columns: each may read those before it.


class Absent(Exception):
    """The rule reads a column that the target has and the batch lacks."""


@dataclass
class Compiler:
    batch: Batch
    fit: Fit
    spec: GateSpec
    surroundings: Surroundings
    keys: Collection[str] = ()  # A merge's keys.
    keys_only: str = "false"  # SQL for the rows of a merge that are judged on their keys alone.
    unjudged: str = "false"  # SQL for the rows of a merge that are not judged at all.
    conditions: dict[str, str] = field(default_factory=dict)  # Working columns that must be boolean, and their rules.
    joined: dict[object, str] = field(default_factory=dict)

    def applies_to(self, columns: Collection[str]) -> str:
        """SQL for the rows on which something that reads these columns is judged."""
        exempt = [self.unjudged, "false" if columns and set(columns) <= set(self.keys) else self.keys_only]
        return sql.all_of(f"NOT {rows}" for rows in exempt if rows != "false")

    def row_rule(self, rule: RowRule) -> Check:
        check = Check(rule.name, rule.check, rule._message(), rule.action, stop_above=rule.stop_above)
        scope = RowScope(self, rule)
        try:
            broken = f"NOT ({rule._valid(scope)})"
            applies = scope.applies()
        except Absent as absent:
            if rule.check == "not_null" and not scope.lacks_where():
                return replace(check, applies=scope.applies(), broken="true", values={str(absent): "NULL"})
            return replace(check, applies=self.applies_to([]), skipped=f"the batch lacks the column {absent}")
        except Unfit as unfit:
            raise ConfigError(f"Rule {rule.name}: {unfit}") from None
        values = {label: item.shown for label, item in scope.read.items()}
        return replace(check, applies=applies, broken=broken, fault=scope.fault(), values=values)

    def settle(self) -> None:
        schema = self.batch.layers.settle().schema
        for column, rule in self.conditions.items():
            if sql.kind(dtype := schema[column].dataType) not in ("boolean", "void"):
                raise ConfigError(f"Rule {rule}: a condition must be true or false, not {dtype.simpleString()}.")


class RowScope:
    """See `rules.base.Scope`."""

    def __init__(self, compiler: Compiler, rule: Rule) -> None:
        self.compiler, self.rule = compiler, rule
        self.batch, self.layers = compiler.batch, compiler.batch.layers
        self.read: dict[str, Field] = {}
        self._faults: list[str] = []
        self._applies: str | None = None

    def _refuse_absent(self, found: Field | None) -> None:
        label = found.label.lower() if found else ""
        for place in self.compiler.fit.missing:
            if label == place.label.lower() or label.startswith((f"{place.label.lower()}.", f"{place.label.lower()}[")):
                raise Absent(place.label)

    def field(self, column: str) -> Field:
        found = find(self.batch.schema, column)
        if found is None or len(found.steps) > 1:
            self._refuse_absent(find(self.compiler.fit.table, column))
        if found is None:
            labels = [place.label for place, _ in types.walk(self.batch.schema)]
            raise Unfit(f"the batch has no column {column!r}. {nearest(column, labels)}")
        self.read[found.label] = found
        return found

    def single(self, column: str) -> Field:
        if (found := self.field(column)).repeated:
            raise Unfit(f"{found.label} has many values in a row, and this rule needs one")
        return found

    def clock(self) -> datetime:
        return self.batch.as_of

    def converted(self, value: str, dtype: DataType, into: str, formats: Sequence[str] = ()) -> str:
        (wanted,) = types.parsed(self.layers.frame.sparkSession, [into])
        if (found := reshape(value, dtype, wanted, formats)) is None:
            raise Unfit(f"{dtype.simpleString()} has no conversion to {into}")
        is_partial = found.fault and sql.kind(wanted) in sql.CONTAINERS
        return f"IF({found.fault} IS NULL, {found.value}, NULL)" if is_partial else found.value

    def note(self, text: str) -> None:
        if self.compiler.fit.missing:
            for stored in fields_in(self.compiler.fit.table, text):
                self._refuse_absent(stored)
        self.read.update({item.label: item for item in self.batch.fields_in(text)})

    def lacks_where(self) -> bool:
        try:
            self.note(self.rule.where or "")
        except Absent:
            return True
        return False

    def _condition(self, text: str, applies: str, level: int) -> str:
        guarded = self.batch.guarded(text)
        if guarded.fault:
            cause = f"concat({sql.text(f'{self.rule.name} cannot be judged: ')}, {guarded.fault})"
            self._faults.append(self.layers.add(f"IF({applies}, {cause}, NULL)", level))
        name = self.layers.add(f"IF({applies}, {sql.enclosed(guarded.value)}, NULL)", level)
        self.compiler.conditions[name] = self.rule.name
        return f"CAST({name} AS BOOLEAN)"

    def applies(self) -> str:
        if self._applies is None:
            self.note(self.rule.where or "")
            columns = list(dict.fromkeys(item.column for item in self.read.values()))
            rows = sql.all_of([self.batch.sound(columns), self.compiler.applies_to(columns)])
            self._applies = sql.is_true(self._condition(self.rule.where, rows, WHERE)) if self.rule.where else rows
        return self._applies

    def fault(self) -> str | None:
        found = first_fault(self._faults)
        return self.layers.add(str(found), WINDOW) if self._faults[1:] else found

    def expression(self, expression: str | Column) -> str:
        if isinstance(expression, str):
            self.note(expression)
            return self._condition(expression, self.applies(), EXPRESSION)
        self.note(str(expression).removeprefix("Column<'").removesuffix("'>"))
        name = self.layers.add(F.when(F.expr(self.applies()), expression), EXPRESSION)
        self.compiler.conditions[name] = self.rule.name
        return f"CAST({name} AS BOOLEAN)"

    def window(self, expression: str) -> str:
        if self.layers.frame.isStreaming:
            raise Unfit("it compares rows with each other, so a stream needs write_stream or foreach_batch")
        return self.layers.add(expression, WINDOW)

    def sortable(self, fields: Sequence[Field], partition: str) -> list[str]:
        return sortable(fields, partition, lambda window: self.layers.add(window, EXPRESSION))

    def copies_in_reference(self, reference: str, keys: Sequence[Field], fields: Sequence[str]) -> str:
        frame = self.compiler.surroundings.reference(reference)
        theirs = [lookups.field_of(frame, name, f"the reference {reference}") for name in fields]
        pairs = tuple(map(lookups.comparable, keys, theirs))
        if (reference, pairs) not in self.compiler.joined:
            (self.compiler.joined[reference, pairs],) = lookups.look_up(self.layers, frame, pairs, ["count(1)"])
        return f"coalesce({self.compiler.joined[reference, pairs]}, 0)"

    def values_of_reference(self, reference: str, key: Field, field: str, *, once: bool) -> str:
        frame = self.compiler.surroundings.reference(reference)
        _, value = lookups.comparable(key, lookups.field_of(frame, field, f"the reference {reference}"))
        return lookups.all_values(self.layers, frame, value, once=once)

    def merged_row(self, keys: Sequence[Field]) -> str | None:
        target, own = self.compiler.spec.target, self.compiler.keys
        if not (own and target and target.order_by) or set(own) <= {key.label for key in keys}:
            return None
        return packed([sql.name(key) for key in own])

    def held_by_target(self, keys: Sequence[Field]) -> str:
        target = self.compiler.spec.target
        if target is None:
            raise Unfit("scope: target needs a target")
        stored = self.compiler.surroundings.target()
        if stored is None or (target.replaces and not target.replace_where):
            return "false"
        if target.replace_where:
            stored = stored.where(f"NOT {sql.is_true(sql.enclosed(at_time(target.replace_where, self.batch.as_of)))}")
        where = self.rule.where
        if where and all(find(stored.schema, item.label) for item in self.batch.fields_in(where)):
            stored = stored.where(f"CAST({sql.enclosed(self.batch.guarded(where).value)} AS BOOLEAN)")
        theirs = [find(stored.schema, key.label) for key in keys]
        if None in theirs:
            return "false"  # This batch adds a key column, so no stored row can match.
        pairs = [lookups.comparable(key, other) for key, other in zip(keys, theirs, strict=True) if other]
        if not target.is_keyed:
            return f"({lookups.look_up(self.layers, stored, pairs, ['count(1)'], '<=>')[0]} IS NOT NULL)"
        own = packed([sql.name(key) for key in target.keys])
        holders = lookups.look_up(self.layers, stored, pairs, [f"min({own})", f"max({own})"], "<=>")
        return sql.is_true(sql.any_of(f"{holder} != {own}" for holder in holders))
