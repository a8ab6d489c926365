"""Compile the user's rules against one batch."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql.types import DataType, StructField

from spark_quality import sql
from spark_quality.config.models import GateSpec
from spark_quality.engine import filling, lookups
from spark_quality.engine.checks import Check
from spark_quality.engine.conform import Batch, fields_in
from spark_quality.engine.layers import is_analysed
from spark_quality.engine.lookups import Surroundings
from spark_quality.errors import ConfigError
from spark_quality.rules.base import RowRule, Rule, Unfit
from spark_quality.schema import types
from spark_quality.schema.policy import Fit
from spark_quality.schema.reshape import first_fault, reshape
from spark_quality.schema.stored import IDENTITY, fills_itself
from spark_quality.settings import nearest
from spark_quality.sql.fields import Field, find
from spark_quality.sql.ordering import Order, packed, sortable
from spark_quality.sql.pattern_calls import limit_in_column
from spark_quality.sql.portable import in_case_of, prepared

WHERE, EXPRESSION, WINDOW, FAULT = range(4)  # The levels of working columns: each may read those before it.


class Absent(Exception):
    """The rule reads a column that the target has and the batch lacks."""

    def __init__(self, label: str, column: StructField) -> None:
        super().__init__(f"the batch lacks the column {label}")
        self.label, self.column = label, column


@dataclass
class Compiler:
    batch: Batch
    fit: Fit
    spec: GateSpec
    surroundings: Surroundings
    fill: Callable[[], None]  # Adds the columns that Delta fills. It is called once a rule reads one.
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
            if scope.lacks_where():
                return replace(check, applies=self.applies_to([]), skipped=str(absent))
            if _holds_for_an_identity(rule, self.fit, self.batch):
                return replace(check, applies=scope.applies(), fault=scope.fault())
            if rule.check == "not_null" and not fills_itself(absent.column):
                return replace(check, applies=scope.applies(), broken="true", values={absent.label: "NULL"})
            return replace(check, applies=self.applies_to([]), skipped=str(absent))
        except Unfit as unfit:
            raise ConfigError(f"Rule {rule.name}: {unfit}") from None
        values = self.batch.shown(scope.read.values())
        return replace(check, applies=applies, broken=broken, fault=scope.fault(), values=values)

    def settle(self) -> None:
        schema = self.batch.layers.settle().schema
        for column, rule in self.conditions.items():
            if sql.kind(dtype := schema[column].dataType) not in ("boolean", "void"):
                raise ConfigError(f"Rule {rule}: a condition must be true or false, not {dtype.simpleString()}.")


def _holds_for_an_identity(rule: Rule, fit: Fit, batch: Batch) -> bool:
    """Delta gives each row an identity of its own, so a key that includes one is present and unique."""
    own = {name.lower() for name, column in filling.lacking(batch, fit.table).items() if IDENTITY in column.metadata}
    return rule.check in ("not_null", "not_blank", "unique") and any(name.lower() in own for name in rule._subjects())


class RowScope:
    """See `rules.base.Scope`."""

    def __init__(self, compiler: Compiler, rule: Rule) -> None:
        self.compiler, self.rule = compiler, rule
        self.batch, self.layers = compiler.batch, compiler.batch.layers
        self.read: dict[str, Field] = {}
        self._faults: list[str] = []
        self._applies: str | None = None

    def _absent(self, stored: Field | None) -> Absent | None:
        """What the batch lacks of a field of the target, if anything."""
        if stored is None or stored.column in self.batch.filled:
            return None
        label = stored.label.lower()
        for place in self.compiler.fit.missing:
            if label == place.label.lower() or label.startswith((f"{place.label.lower()}.", f"{place.label.lower()}[")):
                return Absent(place.label, self.compiler.fit.table[stored.column])
        return None

    def _require(self, stored: Sequence[Field | None], runs_without: Callable[[], bool] = bool) -> None:
        """Have the fields filled, or raise `Absent`. Spark has the last word on whether SQL reads a name."""
        lacking = list(filter(None, map(self._absent, stored)))
        if not lacking or runs_without():
            return
        if not self.batch.filled and any(fills_itself(absent.column) for absent in lacking):
            self.compiler.fill()
            lacking = list(filter(None, map(self._absent, stored)))
        if lacking and not runs_without():
            raise lacking[0]

    def field(self, column: str) -> Field:
        found = find(self.batch.readable, column)
        if found is None or len(found.steps) > 1:
            self._require([find(self.compiler.fit.table, column)])
            found = found or find(self.batch.readable, column)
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

    def note(self, text: str, runs: Callable[[], bool] | None = None) -> None:
        """Take note of what a user's SQL reads. `runs` tells whether Spark can analyse it on the batch as it is."""
        if self.compiler.fit.missing:
            # A field that a struct lacks is NULL by now, so Spark would find it.
            stored = fields_in(self.compiler.fit.table, text)
            self._require([item for item in stored if self.batch.spelling(item.column)])
            self._require(stored, runs or (lambda: self.batch.can_compute(text)))
        self.read.update({item.label: item for item in self.batch.fields_in(text)})

    def lacks_where(self) -> bool:
        try:
            self.note(self.rule.where or "")
        except Absent:
            return True
        return False

    def _add_fault(self, cause: str, applies: str, level: int) -> None:
        cause = f"concat({sql.text(f'{self.rule.name} cannot be judged: ')}, {cause})"
        self._faults.append(self.layers.add(f"IF({applies}, {cause}, NULL)", level))

    def cannot_judge(self, cause: str) -> None:
        self._add_fault(cause, self.applies(), WINDOW)

    def computed(self, expression: str) -> str:
        return self.layers.add(expression, WHERE)

    def _condition(self, text: str, applies: str, level: int) -> str:
        guarded = self.batch.guarded(text)
        if guarded.fault:
            self._add_fault(guarded.fault, applies, level)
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
        return self.layers.add(str(found), FAULT) if self._faults[1:] else found

    def expression(self, expression: str | Column) -> str:
        if isinstance(expression, str):
            self.note(expression)
            return self._condition(expression, self.applies(), EXPRESSION)
        printed = str(expression).removeprefix("Column<'").removesuffix("'>")
        self.note(printed, lambda: is_analysed(lambda: self.layers.frame.select(expression)))
        applies = self.applies()
        if limit := limit_in_column(printed):
            texts = [item for item in self.batch.fields_in(printed) if sql.kind(item.dtype) == "string"]
            too_long = sql.any_of(map(limit.exceeded_in, texts))
            self.cannot_judge(sql.first_case([(too_long, sql.text(limit.cause))]))
            applies = sql.all_of([applies, f"NOT {too_long}"])
        name = self.layers.add(F.when(F.expr(applies), expression), EXPRESSION)
        self.compiler.conditions[name] = self.rule.name
        return f"CAST({name} AS BOOLEAN)"

    def window(self, expression: str) -> str:
        if self.layers.frame.isStreaming:
            raise Unfit("it compares rows with each other, so a stream needs write_stream or foreach_batch")
        return self.layers.add(expression, WINDOW)

    def sortable(self, fields: Sequence[Field], partition: str) -> Order:
        order = sortable(fields, partition, self.computed, lambda window: self.layers.add(window, EXPRESSION))
        if order.fault:
            self.cannot_judge(order.fault)
        return order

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
            replaced = prepared(target.replace_where, self.batch.as_of, stored.columns)
            stored = stored.where(f"NOT {sql.is_true(sql.enclosed(replaced))}")
        where = self.rule.where
        if where and all(find(stored.schema, item.label) for item in self.batch.fields_in(where)):
            meets = in_case_of(stored.columns, self.batch.guarded(where).value)
            stored = stored.where(f"CAST({sql.enclosed(meets)} AS BOOLEAN)")
        theirs = [find(stored.schema, key.label) for key in keys]
        if None in theirs:
            return "false"  # This batch adds a key column, so no stored row can match.
        pairs = [lookups.comparable(key, other) for key, other in zip(keys, theirs, strict=True) if other]
        if not target.is_keyed:
            return f"({lookups.look_up(self.layers, stored, pairs, ['count(1)'], '<=>')[0]} IS NOT NULL)"
        own = packed([sql.name(self.batch.spelling(key) or key) for key in target.keys])
        held = in_case_of(stored.columns, own)
        holders = lookups.look_up(self.layers, stored, pairs, [f"min({held})", f"max({held})"], "<=>")
        return sql.is_true(sql.any_of(f"{holder} != {own}" for holder in holders))
