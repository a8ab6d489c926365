"""Settle a batch's columns before any rule runs: their types, what it lacks, and how it fits the target."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from difflib import get_close_matches

from pyspark.sql.types import DataType, StructType

from spark_quality import sources, sql
from spark_quality.engine.conform import Batch
from spark_quality.engine.merging import CHANGE_FEED
from spark_quality.engine.task import Task
from spark_quality.errors import ConfigError
from spark_quality.results import Drift
from spark_quality.rules import HasColumns
from spark_quality.schema import policy, types
from spark_quality.schema.differences import compare
from spark_quality.schema.policy import Fit
from spark_quality.schema.stored import fills_itself
from spark_quality.schema.types import Place
from spark_quality.schema.working_columns import (
    is_ours,
)
from spark_quality.sql.fields import find
from spark_quality.sql.reading import column_paths


def lacking_columns(task: Task, batch: Batch) -> Fit:
    """A `has_columns` stop comes first, because the other rules cannot be built without its columns."""
    fit, computed = Fit(), {name.lower() for name, column in task.spec.schema_policy.columns.items() if column.expr}
    for rule in (rule for rule in task.rules if isinstance(rule, HasColumns) and rule.action == "stop"):
        arriving = [name for name in rule.columns if name.lower() not in computed]
        if absent := [name for name in arriving if not find(batch.schema, name, in_maps=True)]:
            fit.stops.append(f"{rule.name}: {rule._message()}; it lacks {', '.join(absent)}")
            fit.drift += [Drift("missing", name, None, None, "stopped") for name in absent]
    return fit


def unsent_markers(task: Task, batch: Batch) -> list[str]:
    """The excluded columns that `delete_when` reads and the batch lacks. In JSON, often only a delete has its marker.

    The target's own columns are never listed: a partial update lacks them, and must not be taken for a delete.
    """
    target, settings = task.spec.target, task.spec.schema_policy
    computed = {name.lower() for name, column in settings.columns.items() if column.expr}
    read = {path[0].lower() for path in column_paths((target and target.delete_when) or "")} - computed
    unsent = [name.lower() for name in settings.exclude if name.lower() in read and not batch.spelling(name)]
    return unsent if unsent and (task.from_quarantine or sources.is_text(task.frame)) else []


def refuse_missing_header(task: Task, batch: Batch) -> None:
    """The gate's own reader has done this for each of its files."""
    if not task.spec.sensitive and task.spec.schema_policy.on_new_column == "stop":
        return
    expected = sources.Expected.of(task.spec, task.stored.schema if task.stored else ())
    if expected.is_no_header(batch.columns) and sources.is_foreign_csv(task.frame):
        raise expected.no_header("The batch's CSV file")


def _table(task: Task) -> StructType:
    """The target's columns, under the names that `schema.renames` gives them."""
    renames = {old.lower(): new for old, new in task.spec.schema_policy.renames.items()}
    table: StructType = types.renamed(task.stored.schema if task.stored else StructType(), renames, [])
    return table


def declare(task: Task, batch: Batch, unsent: Sequence[str]) -> list[str]:
    """Give the columns the types that the source or the gate states. Return the optional ones that the batch lacks."""
    settings, target = task.spec.schema_policy, task.spec.target
    declared = {name.lower() for name in settings.columns}
    renames = {old.lower(): new for old, new in settings.renames.items()}
    implied = types.children(types.renamed(sources.implied_types(batch.arrived), renames, []))
    batch.convert({str(batch.spelling(name)): implied[name] for name in implied if name.lower() not in declared})
    in_target = [*types.spellings(task.stored.schema), *settings.renames.values()] if task.stored else []
    kept = {column.name.lower() for column in _table(task) if fills_itself(column) or (target and target.is_keyed)}
    return batch.declare(settings.columns, {name.lower() for name in (*in_target, *unsent)}, kept)


def refuse_mistyped_sensitive(task: Task, batch: Batch) -> None:
    """Refuse a name in `sensitive` that looks like a typo of a column, since that column's values would show.

    A name that is unlike any column may be meant for other gates that share the list.
    """
    schemas = [batch.arrived, batch.schema, *([task.stored.schema] if task.stored else [])]
    for name in task.spec.sensitive:
        if not any(find(schema, name) for schema in schemas):
            labels = (place.label for place, _ in types.walk(batch.schema))
            shown = {label.lower(): label for label in labels if not task.spec.is_sensitive(label)}
            for close in get_close_matches(name.lower(), shown, n=1, cutoff=0.8):
                raise ConfigError(f"sensitive: the batch has no column {name!r}. Did you mean {shown[close]!r}?")


def fit_of(task: Task, batch: Batch, optional: Collection[str]) -> Fit:
    """`optional` names the optional columns that the batch came without. They change no table, and are not drift."""
    spec, target, stored = task.spec, task.spec.target, task.stored
    declared = {name.lower() for name in spec.schema_policy.columns}
    kept = declared | set(types.spellings(stored.schema) if stored else ())
    carriers = [name for name in batch.columns if name.startswith("_kafka_")]
    carriers += CHANGE_FEED if target and target.is_keyed else ()
    excluded = {name.lower() for name in spec.schema_policy.exclude} | (set(carriers) - kept) | {sources.CORRUPT}
    excluded |= set(optional) - set(types.spellings(_table(task))) if stored else set()
    bound = types.struct_of({name: dtype for name, dtype in batch.columns.items() if name.lower() not in excluded})
    if task.converts and spec.flag_column and spec.flag_column.lower() in types.spellings(bound):
        raise ConfigError(f"target.flag_column: the batch already has a column {spec.flag_column!r}. Choose another.")
    if not task.for_target or target is None:
        return policy.as_it_is(bound)
    empty = _open_places(task, bound)
    typed = types.without(bound, {place.key for place, _ in empty})
    fit = policy.new_table(typed, target) if stored is None else _fit_stored(task, typed, excluded, optional)
    if empty:
        policy.defer(fit, empty, bound)
    return fit


def _open_places(task: Task, bound: StructType) -> list[tuple[Place, DataType]]:
    """The new places whose empty values must not fix a type, because a later batch can add them with their own.

    A bare NULL is text if it is a program's, or if the gate names its column, since the table must then have that.
    """
    if task.spec.schema_policy.on_new_column != "add":
        return []
    places = list(policy.open_places(bound, _table(task)))
    if not any(sql.kind(dtype) == "void" for _, dtype in places):
        return places
    from_text, named = task.from_quarantine or sources.is_text(task.frame), sources.named_columns(task.spec)
    return [
        (at, dtype)
        for at, dtype in places
        if sql.kind(dtype) != "void" or (from_text and at.label.lower() not in named)
    ]


def _fit_stored(task: Task, bound: StructType, excluded: set[str], optional: Collection[str]) -> Fit:
    spec, target, stored = task.spec, task.spec.target, task.stored
    assert target is not None
    assert stored is not None
    declared = {name.lower() for name in spec.schema_policy.columns}
    kept = declared | set(types.spellings(stored.schema))
    ignored = excluded | {name for name in kept if is_ours(name)} | {(target.flag_column or "").lower()}
    # Asking whether a frame is text lists its files, so it is asked only where it matters.
    differs = any(change.new is not None for change in compare(bound, stored.schema))
    from_text = task.from_quarantine or (differs and sources.is_text(task.frame))
    text = set(types.spellings(bound)) - declared if from_text else set()
    return policy.fit(bound, stored, spec.schema_policy, target, ignored=ignored, text=text, optional=optional)
