import random

from spark_quality.history.summary import Count
from spark_quality.history.trends import worsening


def series(rates, rows=10_000):
    return [Count(rows, round(rate * rows)) for rate in rates]


def test_a_climb_and_a_lasting_step_are_named():
    climb = worsening(series(0.01 + 0.002 * run for run in range(12)))
    assert (climb.before.failure_rate, climb.now.failure_rate) == (0.015, 0.03)
    assert worsening(series([0.01] * 20 + [0.03] * 3))


def test_one_bad_run_a_recovery_few_runs_and_few_rows_are_not():
    assert not worsening(series([0.01] * 20 + [0.5]))
    assert not worsening(series([0.01] * 10 + [0.05] * 10 + [0.01] * 3))
    assert not worsening(series([0.01, 0.02, 0.04, 0.08]))
    assert not worsening(series([0] * 20 + [0.1] * 3, rows=10)[12:])


def test_noise_is_rarely_named():
    chance = random.Random(1)
    named = sum(bool(worsening(series(chance.lognormvariate(-4, 0.4) for _ in range(30)))) for _ in range(500))
    assert named <= 10
