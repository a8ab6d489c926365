"""Sum up a gate's stored tables in Spark, so that only a bounded `History` reaches the driver."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import fields, replace
from datetime import datetime, timedelta
from functools import partial, reduce
from itertools import groupby
from operator import itemgetter
from typing import Any

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from spark_quality import sql
from spark_quality.config.models import GateSpec
from spark_quality.history import samples
from spark_quality.history.summary import (
    POOLS,
    SINGLE,
    Backlog,
    Count,
    History,
    Observed,
    Period,
    RuleChange,
    Run,
    SchemaChange,
    Series,
    Trend,
)
from spark_quality.history.trends import worsening
from spark_quality.lake import views
from spark_quality.lake.record import RunRecord
from spark_quality.lake.side_tables import AS_JSON
from spark_quality.monitors import baselines
from spark_quality.monitors.findings import figure
from spark_quality.results import Drift, RowCounts, RunResult
from spark_quality.runs.inputs import now

Rows = list[dict[str, Any]]

_COUNTS = [f"rows_{count.name}" for count in fields(RowCounts)]
_AGES = {"under a day": 1, "1 to 7 days": 7, "7 to 30 days": 30}
_OLDEST = "over 30 days"
_SOURCES, _CHANGES, _POINTS, _SEGMENTS = 8, 50, 90, 4


def gather(spark: SparkSession, spec: GateSpec, *, last: int = 20) -> History:
    """Gather a gate's history. `last` is how many runs are listed; trends and totals cover all runs."""
    return _gather(spark, spec, last)[0]


def for_report(spark: SparkSession, spec: GateSpec, result: RunResult | None = None) -> History:
    """The history with sample records, headed by `result` or else by the newest run."""
    stored: Rows = []
    if spec.target is None and result is not None:
        history = History(spec.name, None, now())
    else:
        history, stored = _gather(spark, spec, 20, result.run_id if result else None)
    result = result or history.latest
    if result is None:
        return history
    if result.violations is not None:
        shown = samples.of_violations(spec, result.violations)
    else:
        shown = samples.of_record(spark, spec, RunRecord.from_row(stored[0])) if stored else {}
    return replace(history, latest=replace(result, violations=None), samples=shown)


def _gather(spark: SparkSession, spec: GateSpec, last: int, run_id: str | None = None) -> tuple[History, Rows]:
    """Return the history, and the whole record of the run that heads a report, if there is one."""
    moment, runs = now(), views.runs(spark, spec).withColumn("gate", F.lit(spec.name))  # Earlier names join it.
    newest = (F.desc("as_of"), F.desc("finished_at"))
    if run_id is None:
        head = runs.where("kind IN ('write', 'audit')").orderBy(F.desc("kind"), *newest)
    else:
        head = runs.where(f"run_id = {sql.text(run_id)}").orderBy(F.desc("finished_at"))
    listed = runs.select(*(item.name for item in fields(Run) if item.name != "rows"), "finished_at", *_COUNTS)
    writes = runs.where("kind = 'write'")
    found = _collected(
        head=head.limit(1),
        runs=listed.orderBy(*newest).limit(last),
        rule_changes=_rule_changes(writes),
        schema_changes=_schema_changes(writes),
        **_trend_queries(writes),
        **({"monitors": _monitor_query(runs)} if spec.monitors else {}),
        backlog=_backlog_query(views.stored_rows(spark, spec, "quarantine"), moment),
    )
    periods = _descending(found["periods"], "period")
    hidden = {monitor.name for monitor in spec.monitors if spec.reason_to_skip(monitor)}
    history = History(
        gate=spec.name,
        target=str(spec.target),
        gathered_at=moment,
        latest=RunRecord.from_row(found["head"][0]).to_result() if found["head"] else None,
        runs=tuple(_built(Run, row) for row in _descending(found["runs"], "as_of", "finished_at")),
        periods=tuple(_built(Period, row) for row in periods),
        rules=_trends([row["period"] for row in periods], found["counts"], found["sources"]),
        rule_changes=tuple(_built(RuleChange, row) for row in _descending(found["rule_changes"], "at")),
        schema_changes=tuple(_built(SchemaChange, row) for row in _descending(found["schema_changes"], "first")),
        monitors=_monitors([row for row in found["monitors"] if row["name"] not in hidden]),
        backlog=_backlog(found["backlog"]),
    )
    return history, found["head"]


def _collected(**queries: DataFrame) -> Mapping[str, Rows]:
    """Run the queries as one, so that a run that lands meanwhile is in all of them or in none."""
    tagged = (query.selectExpr(sql.text(name), AS_JSON) for name, query in queries.items())
    found = defaultdict(list)
    for name, text in reduce(lambda one, other: one.union(other), tagged).collect():
        found[name].append(json.loads(text))
    return found


def _sums(*columns: str) -> list[Any]:
    return [F.sum(column).alias(column) for column in columns]


def _trend_queries(writes: DataFrame) -> dict[str, DataFrame]:
    """The queries behind the trends.

    A run id counts once: by its last attempt that landed, or else by its last that was stopped.
    """
    attempt = "row_number() OVER (PARTITION BY gate, run_id ORDER BY status = 'succeeded' DESC, finished_at DESC)"
    counted = writes.where("status != 'failed'").withColumn("attempt", F.expr(attempt)).where("attempt = 1")
    age = "row_number() OVER (PARTITION BY gate ORDER BY as_of DESC, finished_at DESC, run_id) - 1"
    pool = f"ceil((count(*) OVER (PARTITION BY gate) - {SINGLE}) / {POOLS})"
    placed = counted.selectExpr("*", f"{age} AS age", f"greatest({pool}, 1) AS pool")
    placed = placed.selectExpr("*", f"IF(age < {SINGLE}, age, {SINGLE} + (age - {SINGLE}) DIV pool) AS period")
    about = (
        "min(as_of) AS start",
        "max(as_of) AS `end`",
        "count(*) AS runs",
        "count_if(status = 'stopped') AS stopped",
    )
    rules = placed.selectExpr("period", "coalesce(source, '') AS source", "inline(rules)").where("`check` != 'monitor'")
    sources = rules.where("evaluated > 0").groupBy("name", "source").agg(*_sums("evaluated", "failed"))
    rank = "row_number() OVER (PARTITION BY name ORDER BY failed / evaluated DESC, source) AS rank"
    sources = sources.selectExpr("*", rank, "count(*) OVER (PARTITION BY name) AS sources")
    return {
        "periods": placed.groupBy("period").agg(*map(F.expr, about), *_sums(*_COUNTS)),
        "counts": rules.groupBy("name", "period").agg(*_sums("evaluated", "failed")),
        "sources": sources.where(f"rank <= {_SOURCES}"),
    }


def _rule_changes(writes: DataFrame) -> DataFrame:
    """A query for the writes at which the rules changed.

    Runs are ordered by their start: a backfill has today's rules, wherever its `as_of` puts it.
    """
    names = "transform(filter(rules, rule -> rule.`check` NOT IN ('type', 'monitor')), rule -> rule.name) AS names"
    own, over = ("started_at AS at", "run_id", "rules_fingerprint"), "OVER (PARTITION BY gate ORDER BY at)"
    sets = writes.where("status != 'failed'").selectExpr("gate", *own, names)
    sets = sets.selectExpr("*", f"lag(names) {over} AS earlier", f"lag(rules_fingerprint) {over} AS was")
    differences = ("array_except(names, earlier) AS added", "array_except(earlier, names) AS removed")
    changes = sets.where("rules_fingerprint != was").selectExpr("at", *own[1:], *differences)
    return changes.orderBy(F.desc("at")).limit(_CHANGES)


def _schema_changes(writes: DataFrame) -> DataFrame:
    about = ("min(as_of) AS first", "max(as_of) AS last", "count(*) AS runs")
    changes = writes.selectExpr("as_of", "explode(drift) AS drift").groupBy("drift").agg(*map(F.expr, about))
    return changes.orderBy(F.desc("last")).limit(_CHANGES)


def _monitor_query(runs: DataFrame) -> DataFrame:
    """A query for each monitor's recent points, in the few segments with the newest anomalies."""
    points = baselines.latest(runs.where("kind != 'accept'")).where(f"value IS NOT NULL AND age <= {_POINTS}")
    over = "OVER (PARTITION BY series, segment)"
    points = points.selectExpr(
        "*", f"max(IF(verdict = 'anomalous', at, '')) {over} AS alarm", f"max(at) {over} AS last"
    )
    rank = "dense_rank() OVER (PARTITION BY name ORDER BY last DESC, alarm DESC, segment, series) AS rank"
    shown = points.selectExpr("name", "metric", "segment", rank, *(item.name for item in fields(Observed)))
    return shown.where(f"rank <= {_SEGMENTS}")


def _monitors(rows: Rows) -> dict[str, tuple[Series, ...]]:
    found: dict[str, tuple[Series, ...]] = defaultdict(tuple)
    for (name, _), group in groupby(sorted(rows, key=itemgetter("name", "rank", "at")), itemgetter("name", "rank")):
        own = list(group)
        found[name] += (
            Series(partial(figure, own[0]["metric"]), own[0]["segment"], tuple(_built(Observed, row) for row in own)),
        )
    return dict(found)


def _backlog_query(quarantine: DataFrame, moment: datetime) -> DataFrame:
    """A query that counts pending records by rule and age.

    Each record counts once under a NULL rule, and once more under each rule that it broke.
    """
    limits = {label: sql.timestamp(moment - timedelta(days)) for label, days in _AGES.items()}
    age = sql.first_case(((f"recorded_at > {at}", sql.text(label)) for label, at in limits.items()), sql.text(_OLDEST))
    broken = "transform(filter(violations, v -> v.action NOT IN ('warn', 'flag', 'drop')), v -> v.rule)"
    rule = f"explode(array_union(array(CAST(NULL AS STRING)), {broken})) AS rule"
    pending = quarantine.where("status = 'pending'").selectExpr("recorded_at", f"{age} AS age", rule)
    return pending.groupBy("rule", "age").agg(F.expr("count(*) AS records"), F.min("recorded_at").alias("oldest"))


def _backlog(rows: Rows) -> Backlog:
    by_age = dict.fromkeys([*_AGES, _OLDEST], 0) | {row["age"]: row["records"] for row in rows if row["rule"] is None}
    by_rule: dict[str, int] = defaultdict(int)
    for row in rows:
        if row["rule"] is not None:
            by_rule[row["rule"]] += row["records"]
    oldest = min((_time(row["oldest"]) for row in rows), default=None)
    return Backlog(sum(by_age.values()), oldest, by_age, dict(sorted(by_rule.items(), key=lambda item: -item[1])))


def _trends(periods: list[int], counts: Rows, sources: Rows) -> dict[str, Trend]:
    by_period = {(row["name"], row["period"]): _built(Count, row) for row in counts}
    by_source: dict[str, dict[str, Count]] = defaultdict(dict)
    for row in sorted(sources, key=lambda row: row["rank"]):
        by_source[row["name"]][row["source"]] = _built(Count, row)
    totals, trends = {row["name"]: row["sources"] for row in sources}, {}
    for name in sorted({row["name"] for row in counts}):
        own = tuple(by_period.get((name, period), Count()) for period in periods)
        still_judged = any(count.evaluated for count in own[-3:])
        trends[name] = Trend(own, by_source[name], totals.get(name, 0), worsening(own) if still_judged else None)
    return trends


def _descending(rows: Rows, *keys: str) -> Rows:
    return sorted(rows, key=lambda row: [row[key] for key in keys], reverse=True)


def _time(text: str) -> datetime:
    return datetime.fromisoformat(text.replace("Z", "+00:00"))


def _built(cls: Any, row: Mapping[str, Any]) -> Any:
    """One of the dataclasses of `history`, from a row that has its fields as JSON gives them."""

    def value(name: str, annotation: str) -> Any:
        if annotation == "RowCounts":
            return RowCounts(*(row[count] or 0 for count in _COUNTS))
        if annotation == "Drift":
            return Drift(**row[name])
        return _time(row[name]) if annotation == "datetime" else _frozen(row[name])

    return cls(*(value(item.name, str(item.type)) for item in fields(cls)))


def _frozen(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value
