"""Turn a gate and a batch into one lazy frame that holds every row and its verdict."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cache

from pyspark.sql import DataFrame
from pyspark.sql.types import DataType, StructType

from spark_quality import sources, sql
from spark_quality.engine import batch_rules, bisection, filling, replay_rules, target_rules
from spark_quality.engine.batch_rules import BatchCheck
from spark_quality.engine.checks import Check, RuleBits
from spark_quality.engine.conform import Batch
from spark_quality.engine.merging import CHANGE_FEED, Merging
from spark_quality.engine.row_rules import Compiler
from spark_quality.engine.task import Task
from spark_quality.errors import ConfigError
from spark_quality.results import Drift
from spark_quality.rules import HasColumns
from spark_quality.rules.base import ACTIONS, BatchRule, RowRule, Rule
from spark_quality.rules.neighbours import NeighbourRule
from spark_quality.schema import policy, types
from spark_quality.schema.differences import compare
from spark_quality.schema.policy import Fit
from spark_quality.schema.stored import DEFAULT, fills_itself
from spark_quality.schema.types import Place
from spark_quality.schema.working_columns import (
    DELETE,
    FORCED,
    REPLAYED,
    ROW,
    SUPERSEDED,
    is_ours,
)
from spark_quality.spark.errors import is_analysis_error, safe_message
from spark_quality.sql.fields import Field, find
from spark_quality.sql.reading import column_paths


@dataclass
class Plan:
    batch: Batch
    fit: Fit
    bits: RuleBits
    batch_checks: list[BatchCheck] = field(default_factory=list)
    delete: str = "false"
    superseded: str = "false"
    stored_order: list[Field] = field(default_factory=list)  # A merge's order, where the table holds it.

    def narrow(self) -> DataFrame:
        """The frame with only the columns needed after the rules have run. Only bad rows keep their original values."""
        batch, bad = self.batch, self.bits.earned(*ACTIONS)
        items = [*map(sql.name, [*batch.columns, *batch.filled]), ROW, *batch.carried, *self.bits.columns]
        for name, column in batch.originals.items():
            if column != sql.name(name):
                dtype = sql.type_name(types.storable(batch.arrived[name].dataType))
                items.append(f"IF({bad}, CAST({column} AS {dtype}), NULL) AS {column}")
        working = [item.check.fault for item in self.bits.marked] + [
            batch_check.applies for batch_check in self.batch_checks
        ]
        items += dict.fromkeys(name for name in working if name and is_ours(name))
        items += [DELETE, SUPERSEDED, FORCED] if self.delete == DELETE else []
        return batch.layers.settle().selectExpr(*items)

    def marked(self, rows: DataFrame) -> DataFrame:
        """The rows that have a rule bit set. A row whose bits only say that a rule skipped it keeps no values."""
        bits, bad = self.bits.columns, self.bits.earned(*ACTIONS)
        rows = rows.where(sql.any_of(f"{mask} != 0" for mask in bits))
        if not any(item.unjudged for item in self.bits.marked):
            return rows
        names = map(sql.name, (name for name in rows.columns if name not in bits))
        return rows.selectExpr(*(f"IF({bad}, {name}, NULL) AS {name}" for name in names), *bits)


def build(task: Task) -> Plan:
    """Build the plan, or raise a ConfigError that names the rule that Spark cannot analyse."""
    try:
        return _analysed(task)
    except Exception as error:
        if not is_analysis_error(error):
            raise
        rule = bisection.culprit(task, _analysed) if bisection.failure(task, (), _analysed) is None else None
        cause = safe_message((rule and bisection.failure(task, [rule], _analysed)) or error)
        raise ConfigError(f"Rule {rule.name}: {cause}" if rule else cause) from None


def _analysed(task: Task) -> Plan:
    plan = _compiled(task)
    plan.batch.layers.settle().schema  # noqa: B018 (Spark Connect analyses only when asked.)
    return plan


def _compiled(task: Task) -> Plan:
    spec, target = task.spec, task.spec.target
    batch = Batch(task.frame, task.as_of, numbered=task.numbered, carried=REPLAYED if task.from_quarantine else ())
    unsent: list[str] = []
    optional: list[str] = []
    if task.converts:
        _refuse_missing_header(task, batch)
        batch.rename(spec.schema_policy.renames)
        if task.numbered and (lacking := _lacking(task, batch)).stops:
            return _unjudged(
                Plan(batch, lacking, RuleBits(spec.is_sensitive)), task.rules, "the schema stopped the run"
            )
        unsent = _unsent(task, batch)
        optional = _declare(task, batch, unsent)
    _refuse_mistyped_sensitive(task, batch)
    plan = Plan(batch, _fit(task, batch, optional), RuleBits(spec.is_sensitive))
    if plan.fit.stops:
        return _unjudged(plan, task.rules, "the schema stopped the run")
    batch.convert({**types.children(types.storable(batch.schema)), **plan.fit.judged})
    merging: Merging | None = None
    compiler = Compiler(batch, plan.fit, spec, task.surroundings, cache(lambda: _fill(task, plan, merging)))
    if task.for_target and target and target.is_keyed:
        merging = Merging(batch, plan.fit, target, unsent)
        compiler.keys, compiler.keys_only, compiler.unjudged = merging.keys, merging.delete, merging.preimage
    own, implied = [], [*_conversion_checks(batch, compiler, merging), *(merging.checks if merging else ())]
    implied += replay_rules.record_checks(batch, task) if task.from_quarantine else []
    for rule in task.rules:
        if task.from_quarantine and isinstance(rule, NeighbourRule):
            own.append(replay_rules.earlier_verdict(batch, rule))
        elif isinstance(rule, RowRule):
            own.append(compiler.row_rule(rule))
        elif isinstance(rule, BatchRule):
            batch_check, check = batch_rules.compiled(compiler, rule, measured=task.numbered)
            plan.batch_checks.append(batch_check)
            implied += [check] if check else []
    compiler.settle()
    plan.bits.add_stage(batch.layers, [*_named(plan, task, implied), *own])
    if task.for_target:
        _add_target_rules(task, plan, merging)
    return plan


def quarantine_all(task: Task, reason: str) -> Plan:
    """A plan that judges nothing, and sends every row to quarantine as it arrived."""
    batch = Batch(task.frame, task.as_of, numbered=True)
    batch.convert(types.children(types.storable(batch.schema)))
    plan = _unjudged(Plan(batch, Fit(), RuleBits(task.spec.is_sensitive)), task.rules, reason)
    plan.bits.add_stage(batch.layers, _named(plan, task, [Check("batch_quarantined", "batch", reason, broken="true")]))
    return plan


def _unjudged(plan: Plan, rules: Sequence[Rule], reason: str) -> Plan:
    checks = [Check(rule.name, rule.check, rule._message(), rule.action, skipped=reason) for rule in rules]
    plan.bits.add_stage(plan.batch.layers, checks)
    return plan


def _named(plan: Plan, task: Task, checks: Iterable[Check]) -> list[Check]:
    """An implied check gives way to a user's rule of the same name."""
    taken = [rule.name for rule in task.spec.rules]
    return [replace(check, name=plan.bits.free_name(check.name, taken)) for check in checks]


def _lacking(task: Task, batch: Batch) -> Fit:
    """A `has_columns` stop comes first, because the other rules cannot be built without its columns."""
    fit, computed = Fit(), {name.lower() for name, column in task.spec.schema_policy.columns.items() if column.expr}
    for rule in (rule for rule in task.rules if isinstance(rule, HasColumns) and rule.action == "stop"):
        arriving = [name for name in rule.columns if name.lower() not in computed]
        if absent := [name for name in arriving if not find(batch.schema, name, in_maps=True)]:
            fit.stops.append(f"{rule.name}: {rule._message()}; it lacks {', '.join(absent)}")
            fit.drift += [Drift("missing", name, None, None, "stopped") for name in absent]
    return fit


def _unsent(task: Task, batch: Batch) -> list[str]:
    """The excluded columns that `delete_when` reads and the batch lacks. In JSON, often only a delete has its marker.

    The target's own columns are never listed: a partial update lacks them, and must not be taken for a delete.
    """
    target, settings = task.spec.target, task.spec.schema_policy
    computed = {name.lower() for name, column in settings.columns.items() if column.expr}
    read = {path[0].lower() for path in column_paths((target and target.delete_when) or "")} - computed
    unsent = [name.lower() for name in settings.exclude if name.lower() in read and not batch.spelling(name)]
    return unsent if unsent and (task.from_quarantine or sources.is_text(task.frame)) else []


def _refuse_missing_header(task: Task, batch: Batch) -> None:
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


def _declare(task: Task, batch: Batch, unsent: Sequence[str]) -> list[str]:
    """Give the columns the types that the source or the gate states. Return the optional ones that the batch lacks."""
    settings, target = task.spec.schema_policy, task.spec.target
    declared = {name.lower() for name in settings.columns}
    renames = {old.lower(): new for old, new in settings.renames.items()}
    implied = types.children(types.renamed(sources.implied_types(batch.arrived), renames, []))
    batch.convert({str(batch.spelling(name)): implied[name] for name in implied if name.lower() not in declared})
    in_target = [*types.spellings(task.stored.schema), *settings.renames.values()] if task.stored else []
    kept = {column.name.lower() for column in _table(task) if fills_itself(column) or (target and target.is_keyed)}
    return batch.declare(settings.columns, {name.lower() for name in (*in_target, *unsent)}, kept)


def _refuse_mistyped_sensitive(task: Task, batch: Batch) -> None:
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


def _fit(task: Task, batch: Batch, optional: Collection[str]) -> Fit:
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


def _conversion_checks(batch: Batch, compiler: Compiler, merging: Merging | None) -> Iterator[Check]:
    if batch.malformed != "false":
        sentence, values = "the line must be well formed", {sources.CORRUPT: sources.CORRUPT}
        if advice := next(filter(None, (field.metadata.get(sources.ADVICE) for field in batch.arrived)), None):
            sentence += f" ({advice})"
        yield Check("malformed_record", "format", sentence, broken=batch.malformed, values=values)
    decisive = [*merging.keys, *merging.order] if merging else []
    for column in (name for name in batch.columns if name in batch.faults):
        applies = sql.all_of([batch.sound([]), compiler.applies_to(compiler.keys if column in decisive else [column])])
        fault = batch.layers.add(f"IF({applies}, {batch.cause(column)}, NULL)")
        sentence = f"{column} must be a valid {batch.columns[column].simpleString()}"
        yield Check(f"{column}_type", "type", sentence, applies=applies, fault=fault, values=batch.evidence(column))


def _fill(task: Task, plan: Plan, merging: Merging | None) -> None:
    batch, table = plan.batch, plan.fit.table
    if merging:
        defaults = [name for name, column in filling.lacking(batch, table).items() if DEFAULT in column.metadata]
        kept = dict.fromkeys([*target_rules.read_and_lacking(batch, plan.fit, task.stored), *defaults])
        merging.look_at(task.surroundings.target(), list(kept))
    filling.fill_for_rules(batch, table, merging)


def _add_target_rules(task: Task, plan: Plan, merging: Merging | None) -> None:
    """Add the target's checks. They judge only rows that no rule has turned away, so a `drop` rule still drops."""
    assert task.spec.target is not None
    batch, bits = plan.batch, plan.bits
    going = f"NOT {bits.blocked}"
    checks = []
    if merging:
        merging.look_at(task.surroundings.target(), target_rules.read_and_lacking(batch, plan.fit, task.stored))
        going = f"{going} AND NOT {merging.preimage}"
        checks.append(merging.null_keys(going))
        checks += replay_rules.merge_checks(bits, merging) if task.from_quarantine else []
        going = f"{going} AND NOT {merging.delete}"
    checks += target_rules.checks(batch, plan.fit, task.spec.target, task.stored, going, merging)
    bits.add_stage(batch.layers, _named(plan, task, checks))
    if merging:
        checks, superseded = merging.resolve(f"(NOT {bits.blocked} AND NOT {merging.preimage})")
        bits.add_stage(batch.layers, _named(plan, task, checks))
        batch.layers.put({DELETE: merging.delete, SUPERSEDED: superseded, FORCED: merging.forced})
        plan.delete, plan.superseded = DELETE, SUPERSEDED
        plan.stored_order = merging.order_fields if merging.order_is_stored else []
