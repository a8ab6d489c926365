"""A table's whole life against a model. `make life` takes 2,000 steps, and SEED=N chooses others."""

from collections import Counter
from itertools import chain, count
from unittest.mock import patch

import pytest
from hypothesis import Phase, seed, settings
from hypothesis.internal.conjecture import providers
from hypothesis.internal.constants_ast import Constants
from hypothesis.stateful import run_state_machine_as_test

import spark_quality as sq
from spark_quality.config.models import GateSpec
from spark_quality.lake import ownership, undoing
from tests.life.machine import Life

LONGEST_LIFE = 25

FAULTS = {
    "records belong to a gate alone": ((ownership.Owner, "runs", "true"), 8),
    "a restore is not seen": ((undoing, "among", lambda *_: []), 1),
    "earlier names are forgotten": ((GateSpec, "names", property(lambda spec: (spec.name,))), 7),
}


def live(spark, folder, steps, number, taken):
    """Hypothesis starts with the simplest life, and then varies earlier ones. Steps cost too much for either."""
    folders = chain([None], (folder / f"{number}-{again}" for again in count()))

    @seed(number)
    def machine():
        return Life(spark, next(folders), taken)

    limits = settings(
        max_examples=2,
        stateful_step_count=steps,
        phases=[Phase.generate],
        derandomize=False,
        report_multiple_bugs=False,
    )
    # Hypothesis also draws the constants of whichever modules are loaded, so a seed alone would not fix the steps.
    with patch.object(providers, "_get_local_constants", Constants):
        run_state_machine_as_test(machine, settings=limits)


def lived(spark, folder, steps, first_seed):
    taken, seeds = Counter(), count(first_seed)
    while taken.total() < steps:
        number = next(seeds)
        print(f"Seed {number}, after {taken.total()} steps: {dict(taken)}")
        live(spark, folder, min(steps, LONGEST_LIFE) + 1, number, taken)
    return taken


def test_each_row_is_where_the_model_has_it(spark, tmp_path, pytestconfig):
    taken = lived(spark, tmp_path, pytestconfig.getoption("steps"), pytestconfig.getoption("life_seed"))
    assert len(taken) > 3


@pytest.mark.slow
@pytest.mark.parametrize(("fault", "first_seed"), FAULTS.values(), ids=FAULTS)
def test_a_fault_that_is_put_back_is_found(spark, tmp_path, monkeypatch, fault, first_seed):
    monkeypatch.setattr(*fault)
    with pytest.raises((AssertionError, sq.SparkQualityError)):
        lived(spark, tmp_path, 200, first_seed)
