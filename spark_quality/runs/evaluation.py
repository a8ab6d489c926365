"""Evaluate, snapshot, measure and decide: the part that all calls share."""

from __future__ import annotations

import logging
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql.types import StringType

from spark_quality import sql
from spark_quality.engine import diagnose
from spark_quality.engine.decide import Measured, Stop, decide
from spark_quality.engine.measure import measure
from spark_quality.engine.plan import Plan, build
from spark_quality.engine.routing import Routes
from spark_quality.engine.task import Task
from spark_quality.errors import JobStopped, SchemaDriftError, SparkQualityError
from spark_quality.lake.record import StopReason
from spark_quality.monitors.step import MonitorResults, judge_batch
from spark_quality.redaction import masked_sql
from spark_quality.report.wording import counted
from spark_quality.results import RowCounts, RunResult
from spark_quality.rules.base import RowRule
from spark_quality.runs import snapshot
from spark_quality.runs.inputs import now
from spark_quality.schema import encoding, types

log = logging.getLogger("spark_quality")

SAMPLES = 100


def new_id() -> str:
    """Unique, and in the order of time."""
    return f"{now():%Y%m%dT%H%M%S}-{uuid.uuid4().hex[:12]}"


@dataclass
class Evaluation:
    task: Task
    plan: Plan
    rows: DataFrame  # Where the input is pinned, only those that broke a rule are sure to be among them.
    measured: Measured
    started_at: datetime
    checkpointed: bool
    monitored: MonitorResults
    is_pinned: bool = False

    def __post_init__(self) -> None:
        checks = [item.check for item in self.plan.bits.marked]
        self.verdict = decide(self.task.spec, checks, self.plan.batch_checks, self.measured)
        self.routes = Routes(self.plan, [name for name, tally in self.measured.tallies.items() if tally.failed])
        self.stops = [Stop(reason) for reason in self.plan.fit.stops]
        if not self.stops and self.task.can_stop:
            self.stops = [*self.verdict.stops, *self.monitored.stops, *self._empty_overwrite()]

    def _empty_overwrite(self) -> list[Stop]:
        spec = self.task.spec
        overwrites = self.task.for_target and spec.target is not None and spec.target.replaces
        if overwrites and not spec.allow_empty and self.measured.rows.written == 0:
            return [Stop("the overwrite has no row to write. If it is meant to remove rows, set allow_empty: true")]
        return []

    def result(self, run_id: str, **more: Any) -> RunResult:
        rows = self.measured.rows
        return RunResult(
            gate=self.task.spec.name,
            run_id=run_id,
            status="stopped" if self.stops else "succeeded",
            rows=RowCounts(input=rows.input, held=rows.input) if self.stops else rows,
            rules={**self.verdict.rules, **self.monitored.results},
            findings=tuple(self.monitored.findings),
            drift=tuple(self.plan.fit.drift),
            stop_reasons=tuple(stop.message for stop in self.stops),
            as_of=self.task.as_of,
            started_at=self.started_at,
            finished_at=now(),
            **more,
        )

    def for_target(self, *more: str) -> DataFrame:
        """A pinned input is read again, and only the rules that some row broke can change where a row goes."""
        routes, rows = self.routes, self.rows
        if self.is_pinned:
            broken = {item.check.name for item in routes.failed if item.check.action != "warn" or item.faulty}
            rules = [rule for rule in self.task.rules if rule.name in broken or not isinstance(rule, RowRule)]
            routes = Routes(build(replace(self.task, rules=rules)))
            rows = snapshot.fenced(routes.plan.narrow())
        return routes.for_target(rows, self.task.spec.flag_column, *more)

    def lasting(self, shape: Callable[[DataFrame], DataFrame]) -> DataFrame:
        """Some of the rows, to outlive the snapshot: in a checkpoint of their own, or else lazily from the input."""
        return shape(self.rows).localCheckpoint() if self.checkpointed else shape(self.plan.narrow())

    def stopped(self, result: RunResult) -> JobStopped:
        return SchemaDriftError(result) if self.plan.fit.stops else JobStopped(result)

    def evidence(self) -> dict[str, Any]:
        """The run record's stop reasons, each with some of the records behind it."""
        routes, reasons = self.routes, []
        failed = {item.check.name: item.failed for item in routes.failed}
        hidden = list(filter(self.task.spec.is_sensitive, routes.originals))
        schema = types.struct_of(types.children(routes.arrived) | dict.fromkeys(hidden, StringType()))
        record = encoding.encoded(masked_sql(routes.originals, self.task.spec.is_sensitive), schema)
        for stop in self.stops:
            condition = failed.get(stop.rule, "false") if stop.rule else routes.blocked
            guilty = (
                [] if condition == "false" else self.rows.where(condition).limit(SAMPLES).selectExpr(record).collect()
            )
            reasons.append(StopReason(stop.rule, stop.message, tuple(row[0] for row in guilty)))
        return {"stop_reasons": tuple(reasons), "record_schema": sql.columns(schema.fields)}


@contextmanager
def evaluated(
    task: Task, plan: Plan | None = None, *, keep: bool = True, at_once: bool = False
) -> Iterator[Evaluation]:
    """`keep` takes a snapshot, which lasts as long as the block.

    `at_once` says that the gate writes the rows itself, so nothing of the user's runs before they are read again.
    """
    started_at = now()
    plan = plan or build(task)
    keep = keep and not plan.fit.stops
    local = keep and snapshot.is_local(task.frame.sparkSession, task.spec)
    with ExitStack() as stack:
        log.info("Evaluating %s", counted(len(task.rules), "rule"))
        try:
            rows = plan.narrow()
            is_pinned = local and at_once and snapshot.is_pinned(task.spec, task.frame, rows)
            kept = plan.marked(snapshot.fenced(rows)) if is_pinned else rows
            kept = stack.enter_context(snapshot.taken(kept, task.spec, local=local)) if keep else kept
            rows = rows if is_pinned else kept
            measured = measure(plan, rows, kept if is_pinned else None)
        except SparkQualityError:
            raise
        except Exception as error:
            raise diagnose.runtime_error(task, error) from None
        yield Evaluation(task, plan, kept, measured, started_at, local, judge_batch(task, plan, rows), is_pinned)
