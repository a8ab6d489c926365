"""Judge a batch by the gate's monitors."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from pyspark.sql import DataFrame

from spark_quality import sql
from spark_quality.config.models import GateSpec
from spark_quality.engine.decide import Stop
from spark_quality.engine.plan import Plan
from spark_quality.engine.task import Task
from spark_quality.errors import SparkQualityError
from spark_quality.lake import ledger, standing
from spark_quality.lake.record import Metric
from spark_quality.lake.tables import GateTables
from spark_quality.monitors import auto, baselines, findings, query, series
from spark_quality.monitors.buckets import Buckets
from spark_quality.monitors.series import Occasion, Outcome, Past
from spark_quality.monitors.settings import Monitor
from spark_quality.results import Finding, RuleResult
from spark_quality.spark.errors import safe_message


@dataclass
class MonitorResults:
    results: dict[str, RuleResult] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    metrics: list[Metric] = field(default_factory=list)

    @property
    def stops(self) -> list[Stop]:
        failed = (item for item in self.results.values() if (item.status, item.action) == ("failed", "stop"))
        return [Stop(f"{item.name}: {item.message}", item.name) for item in failed]

    def add(self, monitor: Monitor, outcome: Outcome, zone: str) -> None:
        self.results[monitor.name] = findings.result(monitor, outcome)
        unusual = [*(item for item in outcome.judged if item.verdict == "anomalous"), *outcome.excused]
        found = {item: findings.finding(monitor, item) for item in unusual}
        self.findings += found.values()
        for item in outcome.readings:
            self.metrics.append(baselines.entry(monitor, zone, item, found[item].message if item in found else None))


def wall_clock(spec: GateSpec, moment: datetime) -> datetime:
    return moment.astimezone(spec.zone).replace(tzinfo=None)


def monitors_for(spec: GateSpec, plan: Plan) -> list[Monitor]:
    written = {name: dtype for name, dtype in plan.fit.written.items() if plan.batch.spelling(name)}
    return auto.expanded(spec, written or plan.batch.columns)


def judge_batch(
    task: Task, plan: Plan, rows: DataFrame, run_id: str, *, applies: bool, streams: bool
) -> MonitorResults:
    """Earlier attempts at `run_id` are no part of the baseline. Where monitors do not apply, each is skipped."""
    spec = task.spec
    if not spec.monitors:
        return MonitorResults()
    monitors = monitors_for(spec, plan)
    if plan.fit.stops or not (task.for_target and applies):
        reason = "the schema stopped the run" if plan.fit.stops else "it judges only batches on their way to the target"
        return MonitorResults({monitor.name: findings.skipped(monitor, reason) for monitor in monitors})
    known = standing.records(ledger.read(GateTables(rows.sparkSession, spec)))
    records = known.where(f"({baselines.BASELINE} AND run_id != {sql.text(run_id)}) OR {baselines.ACCEPT}")
    replaces = spec.target is not None and spec.target.replaces
    occasion = Occasion(wall_clock(spec, task.as_of), spec.zone, streams, replaces)
    pasts, monitored = baselines.pasts(records, monitors, spec.timezone) if monitors else {}, MonitorResults()
    if can_block := [item for item in monitors if item.action == "stop" and item.timestamp_column]:
        pasts = baselines.with_known_buckets(pasts, known, can_block, spec.timezone)
    for monitor, outcome in zip(monitors, outcomes(spec, plan, rows, monitors, pasts, occasion), strict=True):
        monitored.add(monitor, outcome, spec.timezone)
    return monitored


def _measured(
    spec: GateSpec, plan: Plan, rows: DataFrame, monitors: Sequence[Monitor], most: int
) -> query.Measurements:
    """Measure the monitors in one query. After an error, each one with the user's SQL is tried alone, to name it."""
    try:
        return query.measure(spec, plan, rows, monitors, most)
    except SparkQualityError:
        raise
    except Exception as error:
        for monitor in (monitor for monitor in monitors if monitors[1:] and (monitor.expr or monitor.where)):
            _measured(spec, plan, rows, [monitor], most)
        which = "the monitors" if monitors[1:] else f"monitor {monitors[0].name}"
        raise SparkQualityError(
            f"Gate {spec.name}: {which} failed, and nothing was written: {safe_message(error)}"
        ) from None


def outcomes(
    spec: GateSpec, plan: Plan, rows: DataFrame, monitors: Sequence[Monitor], pasts: Mapping[str, Past], when: Occasion
) -> list[Outcome]:
    measurements, found = _measured(spec, plan, rows, monitors, when.most_points), []
    for monitor in monitors:
        start = Buckets(monitor.bucket).start
        measured = {
            (segment, when.now if number is None else start(number)): parts
            for (segment, number), parts in measurements.parts[monitor.name].items()
        }
        if reason := measurements.skipped.get(monitor.name):
            found.append(Outcome([], [], reason))
        else:
            found.append(series.advance(monitor, pasts.get(monitor.series(spec.timezone), Past()), measured, when))
    return found
