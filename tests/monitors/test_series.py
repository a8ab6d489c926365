"""A monitor over several runs, with no Spark."""

import random
import statistics
from dataclasses import replace
from datetime import datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

import spark_quality as sq
from spark_quality.monitors import acceptance
from spark_quality.monitors.metrics import METRICS
from spark_quality.monitors.series import Occasion, Past, advance
from spark_quality.monitors.settings import Monitor

DAILY = Monitor(metric="row_count", timestamp_column="at")


def day(number):
    return datetime(2026, 1, 1) + timedelta(number)


class Runs:
    def __init__(self, monitor, **occasion):
        self.monitor, self.occasion, self.stored, self.levels = monitor, occasion, {}, ()

    def __call__(self, now, counts):
        """Gives the days or segments that are anomalous."""
        keys = {key: ("", day(key)) if self.monitor.timestamp_column else (key, day(now)) for key in counts}
        past = Past(list(self.stored.values()), levels=self.levels)
        measured = {keys[key]: (count, count) for key, count in counts.items()}
        outcome = advance(self.monitor, past, measured, Occasion(day(now), **self.occasion))
        self.stored |= {(item.segment, item.at): item for item in outcome.readings}
        return [item.segment or (item.at - day(0)).days for item in outcome.judged if item.verdict == "anomalous"]


def test_a_daily_job_is_judged_at_once_and_a_day_with_no_rows_too():
    run = Runs(DAILY)
    assert run(10.1, dict.fromkeys(range(10), 1000)) == []
    assert run(11.1, {10: 700}) == [10]
    assert run(13.1, {12: 1000, 13: 20}) == [11]
    assert run(14.1, {13: 980, 10: 5}) == []
    assert run(15.1, {14: 1000}) == []
    assert run(16.1, {}) == [15]
    assert run(17.1, {16: 1000, 9: 1000}) == [9]


@pytest.mark.parametrize("streams", [True, False])
def test_a_bucket_that_comes_in_pieces_is_judged_once_the_data_has_passed_it(streams):
    run = Runs(DAILY, streams=streams)
    assert [run(100, {number: 250}) for number in range(12) for _ in range(4)] == [[]] * 48
    assert [run(100, {number: 250}) for number in (12, 12, 13, 13, 13, 13, 15)] == [[], [], [12], [], [], [], [14]]


def test_stragglers_and_strays_make_no_baseline():
    run = Runs(DAILY)
    assert run(11.1, {-20000: 1, **dict.fromkeys(range(10), 3), 10: 1000, 9000: 1}) == []
    assert [run(number + 1.1, {number: 1000}) for number in range(11, 22)] == [[]] * 11


def test_each_segment_has_its_own_baseline_and_may_not_vanish():
    run, usual = (
        Runs(Monitor(metric="row_count", segment_by="shop")),
        {"X": 5e6, **{f"s{n}": 50 + n for n in range(40)}},
    )
    assert [run(number, usual) for number in range(9)] == [[]] * 9
    assert run(9, {key: count for key, count in usual.items() if key != "s7"}) == ["s7"]


def test_an_accepted_level_keeps_the_rhythm():
    run, week = Runs(DAILY), [1000] * 5 + [400] * 2
    run(28.1, dict(enumerate(week * 4)))
    assert run(29.1, {28: 2000}) == [28]
    run.levels = [replace(run.stored["", day(28)], at=day(27.9))]
    assert run(36.1, {29 + n: 2 * count for n, count in enumerate([*week[1:], 500])}) == [35]


@pytest.mark.parametrize("other_day", [-1, 1])
def test_a_few_late_or_early_rows_do_not_put_off_the_verdict(other_day):
    run = Runs(DAILY)
    assert [run(number + 1.1, {number: 10_000, number + other_day: 1}) for number in range(20)] == [[]] * 20
    assert run(21.1, {20: 7000, 20 + other_day: 1}) == [20]


def test_late_rows_alone_do_not_hide_a_missing_day():
    run = Runs(DAILY)
    run(20.1, dict.fromkeys(range(20), 10_000))
    assert run(21.1, {19: 5}) == [20]


@pytest.mark.parametrize("long_ago", [-400, -20454])
def test_a_block_of_rows_on_a_default_date_is_no_beginning(long_ago):
    run = Runs(DAILY)
    run(1.1, {long_ago: 1500, 0: 10_000})
    assert [run(number + 1.1, {number: 10_000}) for number in range(1, 20)] == [[]] * 19
    assert run(21.1, {20: 7000}) == [20]


def judged(monitor, past, number, value, rows=10_000):
    return advance(monitor, past, {("", day(number)): (rows, value)}, Occasion(day(number))).readings[0]


@pytest.mark.parametrize(("metric", "unit"), [("null_rate", 1e-4), ("null_count", 1)])
@pytest.mark.parametrize("seed", range(3))
def test_a_level_that_is_accepted_from_near_zero_is_still_watched(metric, unit, seed):
    monitor, noise, readings = Monitor(metric=metric, column="c"), random.Random(seed), []
    for number, nulls in enumerate([*(noise.choice([0, 0, 1, 2]) for _ in range(40)), 2000]):
        readings.append(judged(monitor, Past(readings), number, nulls * unit))
    *accepted, level = acceptance.accepted(readings, (), (), once=False)
    past = Past(readings, accepted, [level])
    assert [judged(monitor, past, 41, nulls * unit).verdict for nulls in (2040, 6000)] == ["normal", "anomalous"]


def test_an_acceptance_lets_the_held_batch_pass_once_and_soon():
    monitor, readings = Monitor(metric="row_count"), []
    for number in range(20):
        readings.append(judged(monitor, Past(readings), number, 1000, 1000))
    held = judged(monitor, Past(readings), 20, 0, 0)
    accepted = acceptance.accepted([*readings, held], [held.at], (), once=True)
    retried, much_later = (judged(monitor, Past(readings, accepted), number, 0, 0) for number in (20.5, 60))
    repeated = judged(monitor, Past([*readings, retried], accepted), 21.5, 0, 0)
    assert [item.verdict for item in (retried, much_later, repeated)] == ["accepted", "anomalous", "anomalous"]


def test_a_shift_between_categories():
    monitor, past = Monitor(metric="distribution", column="c"), []
    for number, moved in enumerate([0, 0.004, -0.003] * 4 + [0.1]):
        measured = {("", day(number)): (10_000, 0.3 + moved, 0.5, 0.7 - moved)}
        past += advance(monitor, Past(past), measured, Occasion(day(number))).readings
    assert [item.verdict for item in past[7:]] == ["normal"] * 5 + ["anomalous"]
    assert past[-1].value == pytest.approx(0.1)


@given(*[st.lists(st.floats(-1e6, 1e6), min_size=1, max_size=5)] * 2)
def test_the_parts_of_two_batches_give_the_variance_of_both(one, other):
    metric = METRICS["variance"]
    parts = [(len(own), statistics.pvariance(own), statistics.mean(own)) for own in (one, other)]
    assert metric.value(metric.merged(*parts)) == pytest.approx(statistics.variance(one + other), rel=1e-9, abs=1e-6)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"monitors": [{"metric": "nul_rate", "column": "a"}]}, r"monitors\[0\].metric.*Did you mean 'null_rate'"),
        ({"monitors": [{"metric": "mean"}]}, "takes column or"),
        ({"monitors": [{"metric": "row_count", "bucket": "day"}]}, "need a timestamp_column"),
        ({"monitors": [{"metric": "failure_rate", "rule": "nope"}]}, "no row rule is named 'nope'"),
        ({"monitors": ["row_count", "row_count"]}, "also named row_count_monitor"),
        ({"monitors": [{"metric": "max", "column": "pay"}], "sensitive": "pay"}, "pay is sensitive"),
        ({"monitors": [{"metric": "sum", "column": "pay"}], "sensitive": "pay"}, "pay is sensitive"),
        ({"timezone": "Europe/Berln"}, "Europe/Berlin"),
    ],
)
def test_a_wrong_monitor_is_refused(settings, message):
    with pytest.raises(sq.ConfigError, match=message):
        sq.Gate(name="g", **settings)


def test_a_bucket_that_was_held_or_reported_stops_only_a_batch_of_its_own():
    def anomalies(now, counts, part="judged", **known):
        run = Runs(DAILY)
        run(10.1, dict.fromkeys(range(10), 950))
        past, measured = Past(list(run.stored.values()), **known), {("", day(at)): (n, n) for at, n in counts.items()}
        judged = getattr(advance(DAILY, past, measured, Occasion(day(now))), part)
        return [(item.at - day(0)).days for item in judged if item.verdict == "anomalous"]

    held = {"known": {("", day(10))}}
    assert anomalies(12.1, {11: 950}) == [10]
    assert anomalies(12.1, {11: 950}, **held) == anomalies(12.1, {11: 950}, follows_hold=True) == []
    assert anomalies(12.1, {10: 5, 11: 950}, **held) == []
    assert anomalies(12.1, {10: 650}, **held) == anomalies(12.1, {10: 650, 11: 950}, **held) == [10]
    assert anomalies(12.1, {11: 650}, **held) == [11]
    assert anomalies(12.1, {10: 5, 11: 950}, part="excused", **held) == [10]
