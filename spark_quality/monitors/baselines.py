"""The readings of monitors, as the `metrics` of run records."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields, replace
from datetime import datetime
from typing import Any

from pyspark.sql import DataFrame, Row
from pyspark.sql.functions import desc

from spark_quality import sql
from spark_quality.lake.record import Metric
from spark_quality.monitors.series import MOST_OF_A_TABLE, MOST_POINTS, Past, Reading
from spark_quality.monitors.settings import Monitor

BASELINE = "kind IN ('write', 'backfill') AND status = 'succeeded' AND fate != 'restored'"
ACCEPT = "kind = 'accept'"
_FEWEST_KEPT = 100  # This many of a series' newest readings are loaded, however old they are.


def entry(monitor: Monitor, zone: str, reading: Reading, finding: str | None = None) -> Metric:
    return stored(reading, name=monitor.name, metric=monitor.metric, series=monitor.series(zone), finding=finding)


def stored(reading: Reading, **about: Any) -> Metric:
    return Metric(**{**asdict(reading), "at": reading.at.isoformat(timespec="microseconds"), **about})


def reading(row: Row) -> Reading:
    values: dict[str, Any] = {item.name: row[item.name] for item in fields(Reading)}
    values.update(at=datetime.fromisoformat(row["at"]), parts=tuple(row["parts"]))
    return Reading(**values)


def latest(records: DataFrame) -> DataFrame:
    """The newest reading of each bucket or run, with its `age` in readings. Acceptances are counted separately."""
    series = f"PARTITION BY series, segment, {ACCEPT}"
    version = f"row_number() OVER ({series}, at ORDER BY finished_at DESC) AS version"
    readings = records.selectExpr("kind", "status", "finished_at", "inline(metrics)").selectExpr("*", version)
    anchor = f"max(IF(verdict IN ('normal', 'learning'), at, NULL)) OVER ({series}) AS anchor"
    return readings.where("version = 1").selectExpr(
        "*", f"row_number() OVER ({series} ORDER BY at DESC) AS age", anchor
    )


def pasts(records: DataFrame, monitors: Sequence[Monitor], zone: str) -> Mapping[str, Past]:
    """The stored past of each series. The training period is counted back from the last reading that was no anomaly."""
    periods = {monitor.series(zone): int(monitor.detector().period.total_seconds()) for monitor in monitors}
    period = sql.first_case(((f"series = {sql.text(key)}", str(value)) for key, value in periods.items()), "NULL")
    within = f"timestampdiff(SECOND, CAST(at AS TIMESTAMP_NTZ), CAST(anchor AS TIMESTAMP_NTZ)) <= {period}"
    rows = latest(records).where(f"series IN ({sql.texts(periods)})")
    found: dict[str, dict[str, list[Reading]]] = defaultdict(lambda: defaultdict(list))
    for row in rows.where(f"age <= {_FEWEST_KEPT} OR (age <= {MOST_POINTS} AND {within})").orderBy("at").collect():
        place = "readings" if row.kind != "accept" else "levels" if row.verdict == "level" else "accepted"
        found[row.series][place].append(reading(row))
    return {key: Past(found[key]["readings"], found[key]["accepted"], found[key]["levels"]) for key in periods}


def with_known_buckets(
    pasts: Mapping[str, Past], records: DataFrame, monitors: Sequence[Monitor], zone: str
) -> Mapping[str, Past]:
    """Add the buckets that a stopped run still holds, or that a stopped run or a check reported."""
    series = sorted({monitor.series(zone) for monitor in monitors})
    marked = records.selectExpr("*", "bool_or(status = 'succeeded') OVER (PARTITION BY run_id) AS has_landed")
    stopped = marked.where("status = 'stopped' AND NOT has_landed").selectExpr("kind", "inline(metrics)")
    stopped = stopped.where(f"series IN ({sql.texts(series)}) AND (kind = 'write' OR verdict = 'anomalous')")
    buckets = stopped.select("series", "segment", "at").distinct().orderBy(desc("at")).limit(MOST_OF_A_TABLE)
    # The schema stops a run before its buckets are measured.
    last = "max(IF(kind = 'write' AND {}, finished_at, NULL))".format
    unmeasured, landed = last("status = 'stopped' AND size(metrics) = 0"), last("status = 'succeeded'")
    held = records.selectExpr(f"{unmeasured} > coalesce({landed}, timestamp_seconds(0)) AS is_held").where("is_held")
    rows = buckets.union(held.selectExpr("NULL", "NULL", "NULL")).collect()
    follows_hold = any(row.series is None for row in rows)
    known = {
        key: {(row.segment, datetime.fromisoformat(row.at)) for row in rows if row.series == key} for key in series
    }
    return {**pasts, **{key: replace(pasts[key], known=known[key], follows_hold=follows_hold) for key in series}}
