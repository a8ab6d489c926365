"""The tests of dbt-expectations that follow the rows through time."""

from __future__ import annotations

from datetime import date, datetime

from pydantic import FiniteFloat, NonNegativeInt, PositiveInt

from spark_quality import sql
from spark_quality.interop.dbt import generic, shapes
from spark_quality.interop.dbt.arguments import (
    Column,
    Columns,
    DatePart,
    Expression,
    Term,
    span,
)
from spark_quality.interop.dbt.translation import Test, Translator, where_clause


def _is_recent(time: Term, interval: int, datepart: str) -> str:
    """SQL for whether the newest time is within the interval before now. Times in the future do not count."""
    moment = f"CAST({time} AS TIMESTAMP)"
    return f"max(IF({moment} <= now(), {moment}, NULL)) >= now() - {span(interval, datepart)}"


def _recent(test: Test, *, column_name: Column, datepart: DatePart, interval: NonNegativeInt) -> None:
    shapes.each_group(test, f"coalesce({_is_recent(column_name, interval, datepart)}, false)")


def _recent_groups(
    test: Test, *, group_by: Columns, timestamp_column: Column, datepart: DatePart, interval: NonNegativeInt
) -> None:
    test.narrow(generic.present(group_by))
    shapes.each_group(test, _is_recent(timestamp_column, interval, datepart), group_by)


def _every_period(
    test: Test,
    *,
    date_col: Column,
    date_part: DatePart = "day",
    interval: PositiveInt = 1,
    exclusion_condition: Expression = "true",
    test_start_date: date | datetime | None = None,
    test_end_date: date | datetime | None = None,
) -> None:
    """Check that every period has a row. Periods are numbered from the start; the one that holds the end is skipped."""
    unit, rows = sql.literal(date_part), test.rows()
    start, end = (
        f"date_trunc({unit}, {sql.literal(str(given)) if given else f'{edge}(CAST({date_col} AS DATE))'})"
        for given, edge in ((test_start_date, "min"), (test_end_date, "max"))
    )
    edges = f"SELECT {start} AS origin, timestampdiff({date_part}, {start}, {end}) AS n, count(1) FROM {rows}"
    wanted = f"SELECT origin, explode(sequence(0, n - 1, {interval})) AS i FROM edges WHERE n > 0"
    number = f"floor(timestampdiff({date_part}, origin, period) / {interval}) * {interval}"
    found = (
        f"SELECT origin, {number} FROM edges CROSS JOIN (SELECT date_trunc({unit}, {date_col}) AS period FROM {rows})"
    )
    lacking = (
        f"SELECT timestampadd({date_part}, CAST(i AS INT), origin) AS date_{date_part} FROM ({wanted} EXCEPT {found})"
    )
    test.add(None, f"WITH edges AS ({edges}) SELECT count(1) FROM ({lacking}) {where_clause(exclusion_condition)}")


def _moving_stdevs(
    test: Test,
    *,
    column_name: Column,
    date_column_name: Column,
    group_by: Columns = (),
    period: DatePart = "day",
    lookback_periods: PositiveInt = 1,
    trend_periods: PositiveInt = 7,
    test_periods: PositiveInt = 14,
    sigma_threshold: FiniteFloat = 3,
    sigma_threshold_upper: FiniteFloat = 0,
    sigma_threshold_lower: FiniteFloat = 0,
    take_diffs: bool = True,
    take_logs: bool = True,
) -> None:
    unit = sql.literal(period)
    keys = [Term(f"date_trunc({unit}, {date_column_name})"), *group_by]
    groups = [f"k{index}" for index in range(1, len(keys))]
    level = "coalesce(ln({}), 0)" if take_logs else "coalesce({}, 0)"
    metric = level.format("v")
    if take_diffs:
        metric += " - " + level.format(f"lag(v, {lookback_periods}) {shapes.over(groups, 'k0')}")
    metrics = f"SELECT *, {metric} AS metric FROM {shapes.side(test.rows(), f'sum({column_name})', keys)}"
    trend = shapes.over(groups, f"k0 ROWS BETWEEN {trend_periods} PRECEDING AND 1 PRECEDING")
    scores = f"SELECT k0, try_divide(metric - avg(metric) {trend}, stddev(metric) {trend}) AS sigma FROM ({metrics})"
    current = f"date_trunc({unit}, now())"
    tested = f"k0 >= {current} - {span(test_periods, period)} AND k0 < {current}"
    bounds = f"{sigma_threshold_lower or -sigma_threshold} AND {sigma_threshold_upper or sigma_threshold}"
    test.add(None, f"SELECT count(1) FROM ({scores}) WHERE {tested} AND sigma NOT BETWEEN {bounds}")


TESTS: dict[str, Translator] = {
    "expect_row_values_to_have_recent_data": _recent,
    "expect_grouped_row_values_to_have_recent_data": _recent_groups,
    "expect_row_values_to_have_data_for_every_n_datepart": _every_period,
    "expect_column_values_to_be_within_n_moving_stdevs": _moving_stdevs,
}
