"""Apply the gate's policy to the differences: what is written, how the table changes, and what stops the run."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from pyspark.sql.types import DataType, StructType

from spark_quality import sql
from spark_quality.config.models import SchemaPolicy, Target
from spark_quality.errors import ConfigError
from spark_quality.results import Drift
from spark_quality.schema import types
from spark_quality.schema.differences import Change, compare, likely_one_name
from spark_quality.schema.reshape import reshape
from spark_quality.schema.stored import COLUMN_MAPPING, IDENTITY, StoredTable, fills_itself, needed_properties
from spark_quality.schema.types import Place
from spark_quality.schema.values import is_lossless
from spark_quality.settings import nearest


@dataclass
class Fit:
    """How one batch fits the target."""

    judged: dict[str, DataType] = field(default_factory=dict)  # The batch's columns, in the types that rules see.
    written: dict[str, DataType] = field(default_factory=dict)  # What goes to the table, in the table's spelling.
    table: StructType = field(default_factory=StructType)  # The table's schema, after renames.
    missing: list[Place] = field(default_factory=list)
    drift: list[Drift] = field(default_factory=list)
    stops: list[str] = field(default_factory=list)
    properties: dict[str, str] = field(default_factory=dict)
    renames: list[tuple[Place, Place]] = field(default_factory=list)
    widened: dict[Place, DataType] = field(default_factory=dict)
    deferred: list[Place] = field(default_factory=list)  # New places that are not written until they show a type.

    @property
    def adds(self) -> bool:
        return any(item.action == "added" for item in self.drift)


def open_places(batch: DataType, table: DataType | None, place: Place = types.TOP) -> Iterator[tuple[Place, DataType]]:
    """The outermost fields that the table lacks, and that have only empty values."""
    stored = types.children(table) if table is not None and types.same_container(batch, table) else {}
    stored = {name.lower(): dtype for name, dtype in stored.items()}
    for name, dtype in types.children(batch).items():
        if sql.kind(batch) == "struct" and name.lower() not in stored and types.is_open(dtype):
            yield place.below(batch, name), dtype
        else:
            yield from open_places(dtype, stored.get(name.lower()), place.below(batch, name))


def defer(fit: Fit, places: Sequence[tuple[Place, DataType]], batch: StructType) -> None:
    """Note the places that were left out of the fit. Rules still see them."""
    keys = {place.key for place, _ in places}
    for name, dtype in fit.judged.items():
        whole = types.overlaid(batch[name].dataType, dtype, lambda at: at.key in keys, types.TOP.below(batch, name))
        fit.judged[name] = types.storable(whole)
    fit.deferred = [place for place, _ in places]
    fit.drift += [Drift("added", place.label, None, "only empty values", "ignored") for place, _ in places]


def as_it_is(batch: StructType) -> Fit:
    columns = types.children(types.storable(batch))
    return Fit(judged=columns, written=dict(columns))


def new_table(batch: StructType, target: Target) -> Fit:
    """The fit of a first batch, which gives the new table its schema."""
    names = types.spellings(batch)
    if not names:
        raise ConfigError(f"The batch has no column for the new table {target}.")
    for key, columns in (("partition_by", target.partition_by), ("cluster_by", target.cluster_by)):
        for column in columns:
            if column.lower() not in names:
                raise ConfigError(
                    f"target.{key}: the batch has no column {column!r}. {nearest(column, names.values())}"
                )
    for name, dtype in types.children(batch).items():
        _refuse_unstorable(name, dtype)
        if COLUMN_MAPPING in dict(needed_properties(name, dtype)) and COLUMN_MAPPING not in target.properties:
            raise ConfigError(
                f"Delta takes a space or one of ,;{{}}()= in a name, as in the column {name!r}, only with column "
                f"mapping. Rename it with schema.renames, or add {COLUMN_MAPPING}: name to target.properties."
            )
    return as_it_is(batch)


def fit(
    batch: StructType,
    stored: StoredTable,
    policy: SchemaPolicy,
    target: Target,
    *,
    ignored: Collection[str] = (),
    text: Collection[str] = (),
    optional: Collection[str] = (),
) -> Fit:
    """Fit a batch to the stored table under the policy.

    `ignored` names columns of the table that are not compared, and `text` the batch's CSV and JSON columns.
    The lack of an `optional` column is not drift.
    """
    return _Judge(stored, policy, target).fit(batch, ignored, text, optional)


def _refuse_unstorable(name: str, dtype: DataType) -> None:
    for inner in (dtype, *(part for _, part in types.walk(dtype))):
        if "interval" in sql.kind(inner) or sql.kind(inner) == "time":
            raise ConfigError(
                f"Delta cannot store {inner.simpleString()}, as in the column {name!r}. Cast or exclude it."
            )


def _shown(dtype: DataType | None) -> str | None:
    return dtype.simpleString() if dtype is not None else None


class _Judge:
    def __init__(self, stored: StoredTable, policy: SchemaPolicy, target: Target) -> None:
        self.stored, self.policy, self.target = stored, policy, target
        self.result = Fit()

    def fit(self, batch: StructType, ignored: Collection[str], text: Collection[str], optional: Collection[str]) -> Fit:
        result = self.result
        renames = {old.lower(): new for old, new in self.policy.renames.items()}
        result.table = types.renamed(self.stored.schema, renames, result.renames)
        for old, new in result.renames:
            self.rename(old, new)
        compared = [column for column in result.table.fields if column.name.lower() not in ignored]
        table = StructType(compared)
        changes = list(compare(batch, table))
        result.missing = [change.place for change in changes if change.kind == "missing"]
        automatic = {(column.name,) for column in compared if fills_itself(column) or column.name.lower() in optional}
        changes = [change for change in changes if change.kind != "missing" or change.place.parts not in automatic]
        suspects = self.likely_renames(changes, text)
        actions = {}
        for change in changes:
            if change.kind == "type_changed" and _is_text(change, text) and self.converts(change):
                continue
            action: Any = "stopped" if change in suspects else getattr(self, change.kind)(change)
            actions[change.place.key] = action
            result.drift.append(Drift(change.kind, change.place.label, _shown(change.old), _shown(change.new), action))
        self.supplied_identities(batch, table)
        names = types.spellings(batch)
        judged = types.overlaid(batch, table, lambda at: actions.get(at.key) in ("added", "widened", "ignored"))
        written = types.overlaid(batch, table, lambda at: actions.get(at.key) in ("added", "widened"))
        for name, dtype in types.children(types.storable(judged)).items():
            if name.lower() in names:
                result.judged[names[name.lower()]] = dtype
        result.written = {n: t for n, t in types.children(types.storable(written)).items() if n.lower() in names}
        return result

    def stop(self, reason: str) -> str:
        self.result.stops.append(reason)
        return "stopped"

    def need(self, key: str, value: str) -> None:
        if not self.stored.has(key, value):
            self.result.properties[key] = value

    def rename(self, old: Place, new: Place) -> None:
        action: Any = "renamed"
        if reader := self.stored.depends_on(old):
            action = self.stop(f"{old.label} cannot be renamed to {new.label} while {reader} reads it")
        self.need(COLUMN_MAPPING, "name")
        dtype = _shown(dict(types.walk(self.result.table)).get(new))
        self.result.drift.append(Drift("renamed", new.label, dtype, dtype, action, old_column=old.label))

    def likely_renames(self, changes: list[Change], text: Collection[str]) -> list[Change]:
        suspects: list[Change] = []
        for added in (change for change in changes if change.kind == "added"):
            for gone in (change for change in changes if change.kind == "missing" and change not in suspects):
                old, new = gone.place, added.place
                alike = _shown(added.new) == _shown(gone.old) or _is_text(added, text) or _fits(added.new, gone.old)
                if alike and old.key[:-1] == new.key[:-1] and likely_one_name(old.parts[-1], new.parts[-1]):
                    self.stop(
                        f"the batch lacks {old.label} and adds {new.label}, which looks like a rename. If it is, set "
                        f"schema.renames: {{{old.label}: {new.label}}}; if not, add the column with ALTER TABLE"
                    )
                    suspects += [added, gone]
                    break
        return suspects

    def added(self, change: Change) -> str:
        label = change.place.label
        if self.policy.on_new_column == "stop":
            return self.stop(
                f"the batch adds the column {label} ({_shown(change.new)}). "
                "Set schema.on_new_column to add or ignore, or list it in schema.exclude"
            )
        return "ignored" if self.policy.on_new_column == "ignore" else self.protocol_allows(change, "added")

    def protocol_allows(self, change: Change, action: str) -> str:
        assert change.new is not None
        _refuse_unstorable(change.place.label, change.new)
        for key, value in needed_properties(change.place.parts[-1], change.new):
            if not self.stored.has(key, value) and self.target.properties.get(key) != value:
                return self.stop(
                    f"the column {change.place.label} ({_shown(change.new)}) needs a protocol upgrade, which locks out "
                    f"older readers. To allow it, add {key}: {value} to target.properties"
                )
            self.need(key, value)
        return action

    def missing(self, change: Change) -> str:
        label, parts = change.place.label, change.place.parts
        if len(parts) == 1 and not self.result.table[parts[0]].nullable and not self.target.is_keyed:
            return self.stop(f"the batch lacks the column {label}, which the table declares NOT NULL")
        if self.policy.on_missing_column == "stop":
            return self.stop(
                f"the batch lacks the column {label}. To write it anyway, set schema.on_missing_column: warn"
            )
        return "warned"

    def converts(self, change: Change) -> bool:
        return reshape("value", change.new, change.old) is not None

    def type_changed(self, change: Change) -> str:
        wish, widens = self.policy.on_type_change, self.stored.can_widen(change.old, change.new)
        if _fits(change.new, change.old) or (wish == "convert" and self.converts(change)):
            return "converted"
        fact = f"{change.place.label} is {_shown(change.new)} in the batch and {_shown(change.old)} in the table"
        if wish == "widen" and widens:
            if reader := self.stored.depends_on(change.place):
                return self.stop(f"{fact}, and Delta cannot widen it while {reader} reads it")
            self.need("delta.enableTypeWidening", "true")
            assert change.new is not None
            self.result.widened[change.place] = change.new
            return self.protocol_allows(change, "widened")
        if not self.converts(change):
            return self.stop(f"{fact}, and there is no conversion. Compute it with an expr under schema.columns")
        ways = "widen or convert" if widens else "convert"
        return self.stop(
            f"{fact}{', which Delta cannot widen' * (wish == 'widen')}. Set schema.on_type_change to {ways}"
        )

    def supplied_identities(self, batch: StructType, table: StructType) -> None:
        for column in table.fields:
            if column.metadata.get(IDENTITY) is False and column.name.lower() in types.spellings(batch):
                self.stop(f"the table generates {column.name} itself (ALWAYS AS IDENTITY). List it in schema.exclude")


def _is_text(change: Change, text: Collection[str]) -> bool:
    return change.new is not None and sql.kind(change.new) == "string" and change.place.key[0] in text


def _fits(new: Any, old: Any) -> bool:
    return sql.kind(new) not in sql.CONTAINERS and sql.kind(old) not in sql.CONTAINERS and is_lossless(new, old)
