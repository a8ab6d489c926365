"""Measure all monitors on the evaluated rows, in one query."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from math import isfinite

from pyspark.sql import DataFrame
from pyspark.sql.functions import desc

from spark_quality import sql
from spark_quality.config.models import GateSpec
from spark_quality.engine.checks import any_set
from spark_quality.engine.plan import Plan
from spark_quality.errors import ConfigError
from spark_quality.monitors.buckets import Buckets
from spark_quality.monitors.metrics import METRICS, Parts
from spark_quality.monitors.series import MOST_POINTS
from spark_quality.monitors.settings import Monitor
from spark_quality.settings import nearest
from spark_quality.spark.errors import analysing
from spark_quality.sql.fields import find

MOST_SEGMENTS = 200
KINDS = {"number": sql.NUMBERS, "text": ("string",), "condition": ("boolean",), "time": sql.TIMES}


class Unmeasured(Exception):
    """The monitor is skipped, and the message says why."""


@dataclass
class Measurements:
    """Each monitor's parts by segment and bucket number, or else the reason why the monitor was skipped."""

    parts: dict[str, dict[tuple[str, int | None], Parts]] = field(default_factory=lambda: defaultdict(dict))
    skipped: dict[str, str] = field(default_factory=dict)


def measure(
    spec: GateSpec, plan: Plan, rows: DataFrame, monitors: Sequence[Monitor], most: int = MOST_POINTS
) -> Measurements:
    measurements, groups = Measurements(), defaultdict[tuple[str, str], dict[str, list[str]]](dict)
    for monitor in monitors:
        try:
            reader = _Reader(spec, plan, monitor)
            groups[reader.segment(), reader.bucket()][monitor.name] = reader.aggregates()
        except Unmeasured as reason:
            measurements.skipped[monitor.name] = str(reason)
    queries = [_query(rows, index, *group, most) for index, group in enumerate(groups.items())]
    names = [list(members) for members in groups.values()]
    for index, segment, bucket, measures in reduce(lambda a, b: a.union(b), queries).collect() if queries else ():
        for name, parts in zip(names[index], measures, strict=True):
            measurements.parts[name][segment, bucket] = tuple(
                p if p is not None and isfinite(p) else None for p in parts
            )
    for name, found in measurements.parts.items():
        if len({segment for segment, _ in found}) > MOST_SEGMENTS:
            measurements.skipped[name] = f"it has more than {MOST_SEGMENTS} segments"
    return measurements


def _query(
    rows: DataFrame, index: int, keys: tuple[str, str], members: Mapping[str, list[str]], most: int
) -> DataFrame:
    lists = ("array(" + ", ".join(f"CAST({part} AS DOUBLE)" for part in parts) + ")" for parts in members.values())
    measures, (segment, bucket) = f"array({', '.join(lists)})", keys
    if keys == ("''", "NULL"):
        return rows.selectExpr(str(index), "''", "CAST(NULL AS BIGINT)", measures)
    dated = rows if bucket == "NULL" else rows.where(f"{bucket} IS NOT NULL")
    each = sql.grouped(dated, [segment, f"CAST({bucket} AS BIGINT)"], {"measures": measures})
    return each.orderBy(desc("k1")).limit(most).selectExpr(str(index), "*")


class _Reader:
    """SQL for one monitor."""

    def __init__(self, spec: GateSpec, plan: Plan, monitor: Monitor) -> None:
        self.spec, self.plan, self.monitor = spec, plan, monitor
        self.metric = METRICS[monitor.metric]
        if reason := spec.reason_to_skip(monitor):
            raise Unmeasured(reason)

    def _refused(self, reason: str) -> ConfigError:
        return ConfigError(f"Monitor {self.monitor.name}: {reason}")

    def _column(self, name: str) -> tuple[str, str]:
        """SQL for a column, and the family of its type."""
        if (found := find(self.plan.batch.schema, name)) is None:
            if find(self.plan.fit.table, name):
                raise Unmeasured(f"the batch lacks the column {name}")
            raise self._refused(f"the batch has no column {name!r}. {nearest(name, self.plan.batch.columns)}")
        if found.repeated:
            raise self._refused(f"{found.label} has many values in a row, and a monitor needs one")
        return found.value, sql.kind(found.dtype)

    def _expression(self, text: str) -> tuple[str, str]:
        """SQL for an expression, which is NULL on a row where it cannot be computed, and the family of its type."""
        with analysing(f"Monitor {self.monitor.name}"):
            value = sql.enclosed(self.plan.batch.guarded(text).value)
            return value, sql.kind(self.plan.batch.layers.frame.selectExpr(value).schema.fields[0].dataType)

    def _failures(self, name: str) -> tuple[str, str]:
        marked = next((item for item in self.plan.bits.marked if item.check.name == name), None)
        if marked is None or marked.check.skipped:
            raise Unmeasured(f"the rule {name} did not run")
        return f"IF({any_set([marked.unjudged])}, NULL, {marked.failed})", "boolean"

    def _wall_clock(self, value: str, kind: str) -> str:
        """SQL for a date or timestamp on the gate's wall clock, in seconds since 1970."""
        if kind not in sql.TIMES:
            raise self._refused(f"it needs a date or a timestamp, not {kind}. See schema.columns")
        if kind == "timestamp":
            return f"unix_seconds(from_utc_timestamp({value}, {sql.text(self.spec.timezone)}))"
        return f"timestampdiff(SECOND, TIMESTAMP_NTZ '1970-01-01 00:00:00', CAST({value} AS TIMESTAMP_NTZ))"

    def segment(self) -> str:
        parts = [
            f"coalesce(nullif(CAST({self._column(name)[0]} AS STRING), ''), 'NULL')" for name in self.monitor.segment_by
        ]
        return f"left(concat_ws(', ', {', '.join(parts)}), 200)" if parts else "''"

    def bucket(self) -> str:
        if self.monitor.timestamp_column is None:
            return "NULL"
        seconds = self._wall_clock(*self._column(self.monitor.timestamp_column))
        # Python's calendar has the years 1 to 9999.
        return Buckets(self.monitor.bucket).sql(f"IF({seconds} BETWEEN -3e10 AND 2e11, {seconds}, NULL)")

    def aggregates(self) -> list[str]:
        monitor, reads = self.monitor, self.metric.reads
        value, kind = "1", "integer"
        if monitor.rule:
            value, kind = self._failures(monitor.rule)
        elif monitor.column or monitor.expr:
            value, kind = self._column(monitor.column) if monitor.column else self._expression(str(monitor.expr))
        if reads in ("number", "condition") and kind not in (*KINDS[reads], "void"):
            raise self._refused(f"{monitor.metric} needs a {reads}, not {kind}. See schema.columns")
        if reads == "number":
            value = f"IF(abs(CAST({value} AS DOUBLE)) < double('Infinity'), CAST({value} AS DOUBLE), NULL)"
        value = self._wall_clock(value, kind) if reads == "time" else value
        each = self.metric.each.format(f"CAST({value} AS STRING)" if reads == "text" else value)
        counts = [f"CAST({self._expression(monitor.where)[0]} AS BOOLEAN)"] if monitor.where else []
        counts += [self.plan.batch.sound([])] if monitor.metric != "row_count" else []
        return [part.format(f"IF({sql.all_of(counts)}, {each}, NULL)") for part in self.metric.aggregates]
