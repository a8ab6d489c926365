"""The readings of monitors, as the `metrics` of run records."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields
from datetime import datetime
from typing import Any

from pyspark.sql import DataFrame, Row

from spark_quality import sql
from spark_quality.lake.record import Metric
from spark_quality.monitors.series import MOST_POINTS, Past, Reading
from spark_quality.monitors.settings import Monitor

BASELINE = "kind IN ('write', 'backfill') AND status = 'succeeded'"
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
    return {series: Past(**found[series]) for series in periods}
