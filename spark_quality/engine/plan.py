"""Turn a gate and a batch into one lazy frame that holds every row and its verdict."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

from pyspark.sql import DataFrame

from spark_quality import sources, sql
from spark_quality.engine import batch_rules, bisection, filling, fitting, replay_rules, target_rules
from spark_quality.engine.batch_rules import BatchCheck
from spark_quality.engine.checks import Check, RuleBits
from spark_quality.engine.conform import Batch
from spark_quality.engine.merging import Merging
from spark_quality.engine.row_rules import Compiler
from spark_quality.engine.task import Task
from spark_quality.errors import ConfigError
from spark_quality.rules.base import ACTIONS, BatchRule, RowRule, Rule
from spark_quality.rules.neighbours import NeighbourRule
from spark_quality.schema import types
from spark_quality.schema.policy import Fit
from spark_quality.schema.stored import DEFAULT
from spark_quality.schema.working_columns import (
    DELETE,
    FORCED,
    REPLAYED,
    ROW,
    SUPERSEDED,
    is_ours,
)
from spark_quality.spark.errors import is_analysis_error, safe_message
from spark_quality.sql.fields import Field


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
        fitting.refuse_missing_header(task, batch)
        batch.rename(spec.schema_policy.renames)
        if task.numbered and (lacking := fitting.lacking_columns(task, batch)).stops:
            return _unjudged(
                Plan(batch, lacking, RuleBits(spec.is_sensitive)), task.rules, "the schema stopped the run"
            )
        unsent = fitting.unsent_markers(task, batch)
        optional = fitting.declare(task, batch, unsent)
    fitting.refuse_mistyped_sensitive(task, batch)
    plan = Plan(batch, fitting.fit_of(task, batch, optional), RuleBits(spec.is_sensitive))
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
