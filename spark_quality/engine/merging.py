"""Prepare a batch for MERGE: at most one row per key goes on, and never one older than the stored row."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from pyspark.sql import DataFrame

from spark_quality import sql
from spark_quality.config.models import Target
from spark_quality.engine import lookups
from spark_quality.engine.checks import Check
from spark_quality.engine.conform import Batch
from spark_quality.errors import ConfigError
from spark_quality.schema import types
from spark_quality.schema.policy import Fit
from spark_quality.schema.reshape import first_fault
from spark_quality.schema.working_columns import ROW
from spark_quality.settings import nearest
from spark_quality.spark.errors import analysing
from spark_quality.sql.fields import Field
from spark_quality.sql.ordering import fault_between, is_older, packed, sortable

CHANGE_FEED = ("_change_type", "_commit_version", "_commit_timestamp")


class Merging:
    def __init__(self, batch: Batch, fit: Fit, target: Target, unsent: Sequence[str]) -> None:
        self.batch, self.layers = batch, batch.layers
        written = {name.lower() for name in fit.written}
        self.keys = [self._column("keys", name) for name in target.keys]
        self.order = [self._column("order_by", name) for name in target.order_by]
        self.order_fields = [Field((name,), batch.columns[name]) for name in self.order]
        if unwritten := [key for key in self.keys if key.lower() not in written]:
            raise ConfigError(f"target.keys: {unwritten[0]} is a key, so it must be written to the table.")
        self.order_is_stored = bool(self.order) and all(name.lower() in written for name in self.order)
        self.preimage = "(_change_type <=> 'update_preimage')" if batch.spelling("_change_type") else "false"
        self.delete, self.exists, self.stale = "false", "false", "false"
        self.forced = "false"  # SQL for the rows that take effect whatever the order of the stored row.
        self.kept: dict[str, str] = {}  # The stored value of each column that the batch lacks and a constraint reads.
        self.checks: list[Check] = []
        self._has_looked = False
        self._unordered: str | None = None  # SQL for why a row cannot be told from the stored one by its order.
        if target.delete_when:
            self.layers.put(dict.fromkeys(unsent, "NULL"))
            self._find_deletes(target.delete_when)
            self.layers.put({self.delete: self.delete} if unsent else {}, without=tuple(unsent))
            if self.preimage != "false" and "update_preimage" in target.delete_when:
                self._release_lone_preimages()

    def _column(self, key: str, name: str) -> str:
        if (found := self.batch.spelling(name)) is None:
            raise ConfigError(f"target.{key}: the batch has no column {name!r}. {nearest(name, self.batch.columns)}")
        return found

    def _find_deletes(self, text: str) -> None:
        read = self.batch.fields_in(text)
        sound = self.batch.sound(item.column for item in read)
        with analysing("target.delete_when"):
            guarded = self.batch.guarded(text)
            self.delete = self.layers.add(f"IF({sound}, {sql.is_true(sql.enclosed(guarded.value))}, false)")
            if guarded.fault:
                fault = self.layers.add(f"IF({sound}, concat('delete_when cannot be judged: ', {guarded.fault}), NULL)")
                values = {item.label: item.shown for item in read}
                self.checks.append(
                    Check("delete_when", "type", "delete_when can be computed", fault=fault, values=values)
                )
            self.layers.settle().schema  # noqa: B018 (Spark Connect analyses only when asked.)

    def _release_lone_preimages(self) -> None:
        """A preimage may delete its key only if the update changed the row's key, so that the key has no postimage."""
        change = map(sql.name, [*self.keys, *filter(None, [self.batch.spelling("_commit_version")])])
        paired = self.layers.add(
            f"bool_or(_change_type <=> 'update_postimage') OVER (PARTITION BY {', '.join(change)})"
        )
        self.layers.settle()
        self.preimage = f"({self.preimage} AND ({paired} OR NOT {self.delete}))"

    @property
    def _values(self) -> dict[str, str]:
        return {key: sql.shown(sql.name(key), self.batch.columns[key]) for key in self.keys}

    @property
    def _unordered_delete(self) -> str:
        """A delete that carries no order, as a Kafka tombstone, takes effect where it stands in the batch."""
        return sql.all_of([self.delete, *(f"{sql.name(name)} IS NULL" for name in self.order)])

    def look_at(self, stored: DataFrame | None, kept: Sequence[str]) -> None:
        """Look each key up in the target, unless that has been done."""
        if stored is None or self._has_looked:
            return
        self._has_looked = True
        have = types.spellings(stored.schema)
        if absent := [key for key in self.keys if key.lower() not in have]:
            raise ConfigError(f"target.keys: the table has no column {absent[0]!r}.")
        pairs = [(sql.name(key), sql.name(have[key.lower()])) for key in self.keys]
        compares = self.order_is_stored and all(name.lower() in have for name in self.order)
        own = [field.value for field in self.order_fields]
        newest = f"max({packed([sql.name(have[name.lower()]) for name in self.order])})" if compares else "count(1)"
        wanted = [newest, *(f"first({sql.name(name)})" for name in kept)]
        found, *values = lookups.look_up(self.layers, stored, pairs, wanted)
        self.kept = dict(zip(kept, values, strict=True))
        self.exists = f"({found} IS NOT NULL)"
        if compares:
            theirs = [f"{found}.o{index}" for index in range(len(own))]
            self.stale = sql.is_true(is_older(self.order_fields, own, theirs, self.layers.add))
            self._unordered = fault_between(self.order_fields, own, theirs, self.layers.add)

    def null_keys(self, applies: str) -> Check:
        broken = sql.any_of(f"{sql.name(key)} IS NULL" for key in self.keys)
        sentence = f"a merge key must not be null: {', '.join(self.keys)}"
        return Check("merge_keys_not_null", "constraint", sentence, applies=applies, broken=broken, values=self._values)

    def resolve(self, going: str) -> tuple[list[Check], str]:
        """Checks for keys that repeat among the rows `going` to the target, and SQL for the superseded rows."""
        copies = "PARTITION BY " + ", ".join([*map(sql.name, self.keys), f"CAST({going} AS INT)"])
        if not self.order:
            broken = self.layers.add(f"count(1) OVER ({copies})") + " > 1"
            sentence = f"without target.order_by, a batch holds each merge key once: {', '.join(self.keys)}"
            unique = Check(
                "merge_keys_unique", "constraint", sentence, applies=going, broken=broken, values=self._values
            )
            return [unique], self.preimage
        order = sortable(self.order_fields, copies, self.layers.add, lambda window: self.layers.add(window, 1))
        checks = []
        if fault := first_fault([order.fault, self._unordered]):
            order = replace(order, fault=self.layers.add(f"IF({going}, {fault}, NULL)", 2))
            sentence, values = (
                "target.order_by must put the versions of a key in order",
                self.batch.shown(self.order_fields),
            )
            checks.append(Check("merge_order", "constraint", sentence, applies=going, fault=order.fault, values=values))
        copies, latest = order.within(copies), [f"{value} DESC NULLS LAST" for value in order.values]
        if self.delete != "false":
            cut = self.layers.add(f"max(IF({self._unordered_delete}, {ROW}, NULL)) OVER ({copies})", 3)
            self.forced = sql.is_true(f"{ROW} >= {cut}")
            latest = [f"{ROW} > {cut} DESC", f"{ROW} = {cut} DESC", *latest, f"{self.delete} ASC"]
        rank = self.layers.add(f"row_number() OVER ({copies} ORDER BY {', '.join(latest)}, {ROW} DESC)", 4)
        return checks, sql.any_of([self.preimage, f"{rank} > 1", f"{self.stale} AND NOT {self.forced}"])
