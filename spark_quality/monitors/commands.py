"""Monitors outside a run: learn from the target, judge the target, and accept what they have found."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from itertools import pairwise
from typing import Any

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.functions import desc

from spark_quality.config.models import GateSpec
from spark_quality.engine.plan import Plan, build
from spark_quality.errors import ConfigError, SparkQualityError
from spark_quality.lake import views
from spark_quality.lake.record import RunRecord
from spark_quality.lake.tables import GateTables
from spark_quality.monitors import acceptance, baselines, findings, step
from spark_quality.monitors.buckets import EPOCH
from spark_quality.monitors.detectors import Band, Detector, Point
from spark_quality.monitors.series import MOST_OF_A_TABLE, Occasion, Outcome, Reading
from spark_quality.monitors.settings import Monitor
from spark_quality.monitors.step import MonitorResults
from spark_quality.results import RuleResult, RunResult
from spark_quality.rules import durations
from spark_quality.rules.base import BLOCKING
from spark_quality.runs import events, failures, inputs
from spark_quality.settings import nearest

ARRIVAL = "time_since_last_run"


class _Visit:
    """One look at a gate's tables, which ends in a run record."""

    def __init__(self, spark: SparkSession, spec: GateSpec, kind: str, as_of: datetime | None) -> None:
        if not spec.monitors:
            raise ConfigError(f"Gate {spec.name} has no monitors. Add monitors: auto, or a list of them.")
        self.spark, self.spec, self.kind, self.started_at = spark, spec, kind, inputs.now()
        self.as_of, self.tables, self.monitored = inputs.clock(as_of), GateTables(spark, spec), MonitorResults()
        self.occasion = Occasion(
            step.wall_clock(spec, self.as_of), spec.zone, replaces=True, most_points=MOST_OF_A_TABLE
        )

    def table(self) -> tuple[Plan, DataFrame, list[Monitor]]:
        if not self.tables.target.exists():
            raise SparkQualityError(f"The target {self.tables.target} does not exist yet.")
        task = inputs.task(self.spec, self.tables.target.read(), None, self.as_of)
        plan = build(replace(task, rules=(), converts=False))
        return plan, plan.narrow(), step.monitors_for(self.spec, plan)

    def skip(self, monitor: Monitor, reason: str) -> None:
        self.monitored.results[monitor.name] = findings.skipped(monitor, reason)

    def stored(self, *, stops: Sequence[str] = (), **more: Any) -> RunResult:
        result = RunResult(
            gate=self.spec.name,
            run_id=inputs.new_id(),
            kind=self.kind,
            status="stopped" if stops else "succeeded",
            rules=self.monitored.results,
            findings=tuple(self.monitored.findings),
            stop_reasons=tuple(stops),
            as_of=self.as_of,
            started_at=self.started_at,
            finished_at=inputs.now(),
        )
        about = {"target": str(self.tables.target), "metrics": tuple(self.monitored.metrics)}
        self.tables.store(RunRecord.from_result(result, **about, **more))
        return result


def _not_in_target(spec: GateSpec, monitor: Monitor) -> str | None:
    column = str(monitor.column).lower()
    guards = (rule for rule in spec.rules if rule.check in ("not_null", "not_blank") and rule.action in BLOCKING)
    if monitor.rule or (monitor.metric.startswith("null_") and any(column in rule._reads() for rule in guards)):
        return "the target does not hold the rows that it counts"
    excluded = [name for name in spec.schema_policy.exclude if name.lower() == column]
    return f"the target does not store {excluded[0]}" if excluded else None


def backfill(spark: SparkSession, spec: GateSpec, column: str | None, bucket: str, as_of: datetime | None) -> RunResult:
    visit = _Visit(spark, spec, "backfill", as_of)
    plan, rows, monitors = visit.table()
    try:
        as_runs = {"timestamp_column": column, "bucket": durations.duration(bucket)}
    except ValueError as error:
        raise ConfigError(f"bucket {error}.") from None
    learners = {}
    for monitor in monitors:
        if reason := _not_in_target(spec, monitor):
            visit.skip(monitor, reason)
        elif monitor.timestamp_column is None and monitor.metric == "freshness":
            visit.skip(monitor, "the target does not tell when its rows arrived")
        elif monitor.timestamp_column is None and column is None:
            visit.skip(monitor, "it takes a point for each run: give the timestamp column whose buckets stand for runs")
        else:
            learners[monitor] = monitor if monitor.timestamp_column else monitor.model_copy(update=as_runs)
    # As in a stream, the newest bucket may still be filling.
    found = step.outcomes(spec, plan, rows, list(learners.values()), {}, replace(visit.occasion, streams=True))
    for monitor, outcome in zip(learners, found, strict=True):
        kept = [item for item in outcome.readings if monitor.timestamp_column or item.verdict != "filling"]
        visit.monitored.metrics += [baselines.entry(monitor, spec.timezone, item) for item in kept]
        unusual = sum(item.verdict == "anomalous" for item in kept)
        learned = f"learned {len(kept):,} points, and left {unusual:,} of them out as unusual"
        visit.monitored.results[monitor.name] = RuleResult(
            monitor.name, "monitor", monitor.action, "passed", len(kept), 0, learned
        )
        if not kept:
            visit.skip(monitor, outcome.lacking)
    return visit.stored()


def check(spark: SparkSession, spec: GateSpec, as_of: datetime | None) -> RunResult:
    with failures.announced(spark, spec, "monitor"):
        visit = _Visit(spark, spec, "monitor", as_of)
        plan, rows, monitors = visit.table()
        for monitor in monitors:
            per_run = None if monitor.timestamp_column else "it judges each batch as it is written"
            if reason := per_run or _not_in_target(spec, monitor):
                visit.skip(monitor, reason)
        monitors = [monitor for monitor in monitors if monitor.name not in visit.monitored.results]
        accepts = views.runs(spark, spec).where(baselines.ACCEPT)
        pasts = baselines.pasts(accepts, monitors, spec.timezone) if monitors else {}
        found = step.outcomes(spec, plan, rows, monitors, pasts, replace(visit.occasion, overdue=True))
        for monitor, outcome in zip(monitors, found, strict=True):
            last = [item for item in outcome.judged if item.at == outcome.closed]
            lacking = "the last complete bucket has no rows" if outcome.judged else outcome.lacking
            streaks = [
                item for own in _by_segment(outcome.judged) for item in acceptance.streak(own) if item not in last
            ]
            visit.monitored.add(monitor, Outcome([*streaks, *last], last, lacking), spec.timezone)
        visit.monitored.results[ARRIVAL] = _arrival(visit)
        failed = (item for item in visit.monitored.results.values() if item.status == "failed")
        result = visit.stored(stops=[f"{item.name}: {item.message}" for item in failed])
    events.emit(events.Finished(spec, result))
    return result


def _arrival(visit: _Visit) -> RuleResult:
    """Judge the time since the last run. A gap is dated by its start, so a long one after each Friday is a rhythm."""
    landed = views.runs(visit.spark, visit.spec).where("kind = 'write' AND status = 'succeeded'")
    newest = landed.selectExpr("unix_seconds(as_of) AS at").distinct().orderBy(desc("at")).limit(500).collect()
    seconds = [*sorted(row.at for row in newest if row.at < visit.as_of.timestamp()), visit.as_of.timestamp()]
    starts = [step.wall_clock(visit.spec, datetime.fromtimestamp(at, visit.spec.zone)) for at in seconds]
    gaps = [Point(start, end - at) for start, (at, end) in zip(starts, pairwise(seconds), strict=False)]
    band = Detector(direction="spike", min_change="25%").band(gaps[:-1], gaps[-1] if gaps else Point(EPOCH, 0))
    if not isinstance(band, Band):
        return RuleResult(ARRIVAL, "monitor", "warn", "skipped", reason=band.replace("points", "gaps between runs"))
    late = not band.holds(gaps[-1].value)
    gap, usual = map(durations.rounded, (gaps[-1].value, band.expected))
    said = f"the last run was {gap} ago, and the usual gap is {usual}"
    return RuleResult(ARRIVAL, "monitor", "warn", "failed" if late else "passed", 1, int(late), said)


def _by_segment(readings: Sequence[Reading]) -> list[list[Reading]]:
    found = defaultdict(list)
    for item in sorted(readings, key=lambda item: item.at):
        found[item.segment].append(item)
    return list(found.values())


def accept(spark: SparkSession, spec: GateSpec, name: str | None, segment: str | None, *, once: bool) -> list[str]:
    """Accept the latest anomalies, and return the names of the monitors that had any."""
    visit = _Visit(spark, spec, "accept", None)
    judged = "verdict IN ('normal', 'anomalous', 'accepted', 'level') AND age <= 100"
    rows = baselines.latest(views.runs(spark, spec)).where(judged).collect()
    names = {row.name for row in rows} | {monitor.name for monitor in spec.monitors if not monitor.is_a_pattern}
    if name is not None and name not in names:
        raise ConfigError(f"No monitor is named {name!r}. {nearest(name, sorted(names))}")
    groups = defaultdict(list)
    for row in sorted(rows, key=lambda row: row.at):
        if row.kind != "accept" and name in (None, row.name) and segment in (None, row.segment):
            groups[row.series, row.segment].append(row)
    for series, group in groups.items():
        held = {baselines.reading(row).at for row in group if (row.status, row.kind) == ("stopped", "write")}
        settled = {
            baselines.reading(row).at for row in rows if (row.kind, row.series, row.segment) == ("accept", *series)
        }
        for item in acceptance.accepted(list(map(baselines.reading, group)), held, settled, once=once):
            about = {key: group[-1][key] for key in ("name", "metric", "series")}
            visit.monitored.metrics.append(baselines.stored(item, **about))
    if visit.monitored.metrics:
        visit.stored()
    return list(dict.fromkeys(entry.name for entry in visit.monitored.metrics))
