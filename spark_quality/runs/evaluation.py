"""A judged batch: its snapshot, its numbers and its verdict."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql.types import StringType

from spark_quality import redaction, sql
from spark_quality.engine import replay_rules
from spark_quality.engine.decide import Measured, Stop, Verdict, decide
from spark_quality.engine.plan import Plan, build
from spark_quality.engine.routing import Routes
from spark_quality.engine.task import Task
from spark_quality.errors import ConfigError
from spark_quality.lake.record import RunRecord, StopReason
from spark_quality.lake.tables import GateTables
from spark_quality.monitors.step import MonitorResults
from spark_quality.results import RowCounts, RuleResult, RunResult
from spark_quality.rules.base import RowRule
from spark_quality.runs.attempt import Attempt
from spark_quality.runs.kinds import Kind
from spark_quality.runs.snapshot import Snapshot, fenced
from spark_quality.schema import encoding, types
from spark_quality.schema.working_columns import RECORD_ID

SAMPLES = 100


@dataclass(frozen=True)
class Evaluation:
    task: Task
    plan: Plan
    snapshot: Snapshot
    measured: Measured
    monitored: MonitorResults
    routes: Routes
    rules: Mapping[str, RuleResult]
    stops: Sequence[Stop]

    @property
    def rows(self) -> DataFrame:
        """The evaluated rows. Of a pinned input, only the rows that broke a rule are sure to be among them."""
        return self.snapshot.rows

    def for_target(self, *more: str) -> DataFrame:
        """A pinned input is read again, and only the rules that some row broke can change where a row goes."""
        routes, rows = self.routes, self.rows
        if self.snapshot.is_pinned:
            broken = {item.check.name for item in routes.failed if item.check.action != "warn" or item.faulty}
            rules = [rule for rule in self.task.rules if rule.name in broken or not isinstance(rule, RowRule)]
            routes = Routes(build(replace(self.task, rules=rules)))
            rows = fenced(routes.plan.narrow())
        return routes.for_target(rows, self.task.spec.flag_column, *more)

    def result(self, attempt: Attempt) -> RunResult:
        rows = self.measured.rows
        # A replay's own checks are shown only where they say why a record stays pending.
        rules = {name: rule for name, rule in self.rules.items() if rule.check != replay_rules.KIND or rule.failed}
        return attempt.result(
            status="stopped" if self.stops else "succeeded",
            rows=RowCounts(input=rows.input, held=rows.input) if self.stops else rows,
            rules={**rules, **self.monitored.results, **attempt.request.skipped},
            findings=tuple(self.monitored.findings),
            drift=tuple(self.plan.fit.drift),
            stop_reasons=tuple(stop.message for stop in self.stops),
            violations=self.snapshot.outliving(self._violations) if attempt.kind.shows_violations else None,
        )

    def _violations(self, rows: DataFrame) -> DataFrame:
        return self.routes.annotated(rows.where(self.routes.bad))

    def record(self, attempt: Attempt, result: RunResult, tables: GateTables) -> RunRecord:
        """Monitors learn only from batches that were meant to be written."""
        metrics = tuple(self.monitored.metrics) if attempt.kind.commits else ()
        evidence = self._evidence() if self.stops or attempt.kind.reads == "target" else {}
        return attempt.record(result, tables, metrics=metrics, **evidence)

    def _evidence(self) -> dict[str, Any]:
        """The record's stop reasons, each with some of the records behind it."""
        routes, is_sensitive, reasons = self.routes, self.task.spec.is_sensitive, []
        failed = {item.check.name: item.failed for item in routes.failed}
        masked_columns = dict.fromkeys(filter(is_sensitive, routes.originals), StringType())
        schema = types.struct_of(types.children(routes.arrived) | masked_columns)
        record = encoding.encoded(redaction.masked_sql(routes.originals, is_sensitive), schema)
        for stop in self.stops:
            condition = failed.get(stop.rule, "false") if stop.rule else routes.blocked
            guilty = (
                [] if condition == "false" else self.rows.where(condition).limit(SAMPLES).selectExpr(record).collect()
            )
            reasons.append(StopReason(stop.rule, stop.message, tuple(row[0] for row in guilty)))
        return {"stop_reasons": tuple(reasons), "record_schema": sql.unshielded(sql.columns(schema.fields))}


def decided(
    kind: Kind, task: Task, plan: Plan, snapshot: Snapshot, measured: Measured, monitored: MonitorResults
) -> Evaluation:
    verdict = decide(task.spec, [item.check for item in plan.bits.marked], plan.batch_checks, measured)
    stops = [Stop(reason) for reason in plan.fit.stops]
    if not stops and kind.can_stop:
        stops = [*verdict.stops, *monitored.stops, *_empty_overwrite(task, measured)]
    if not stops and task.from_quarantine:
        stops = _stop_rules_that_cannot_run(plan, verdict)
        if not stops and snapshot.rows.select(RECORD_ID).distinct().count() != measured.rows.input:
            raise ConfigError("The fix returns a record more than once, as a join can, so it would be loaded twice.")
    routes = Routes(plan, [name for name, tally in measured.tallies.items() if tally.failed])
    return Evaluation(task, plan, snapshot, measured, monitored, routes, verdict.rules, stops)


def _empty_overwrite(task: Task, measured: Measured) -> list[Stop]:
    spec = task.spec
    if task.for_target and spec.target and spec.target.replaces and not spec.allow_empty and not measured.rows.written:
        return [Stop("the overwrite has no row to write. If it is meant to remove rows, set allow_empty: true")]
    return []


def _stop_rules_that_cannot_run(plan: Plan, verdict: Verdict) -> list[Stop]:
    """A replayed record that breaks a stop rule only stays pending. But none may load without that rule's verdict."""
    skipped = {item.check.name for item in plan.bits.marked if item.check.skipped}
    return [stop for stop in verdict.stops if stop.rule in skipped]
