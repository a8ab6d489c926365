"""A table's whole life against a model. `make life` takes 2,000 steps, and SEED=N chooses others."""

from collections import Counter
from contextlib import suppress

import pytest
from hypothesis import Phase, seed, settings
from hypothesis.stateful import run_state_machine_as_test

from spark_quality.config.models import GateSpec
from spark_quality.lake import ownership, undoing
from tests.life.machine import Disagreement, Enough, Life

LONGEST_LIFE = 25

FAULTS = {
    "records belong to a gate alone": (ownership.Owner, "runs", "true"),
    "a restore is not seen": (undoing, "among", lambda *_: []),
    "earlier names are forgotten": (GateSpec, "names", property(lambda spec: (spec.name,))),
}


def lived(spark, tmp_path_factory, steps, number):
    taken, trail = Counter(), []
    limits = settings(max_examples=10**6, stateful_step_count=LONGEST_LIFE, phases=[Phase.generate])

    @seed(number)
    def machine():
        return Life(spark, tmp_path_factory.mktemp("life"), taken, steps, trail)

    try:
        with suppress(Enough):
            run_state_machine_as_test(machine, settings=limits)
    except Disagreement as disagreement:
        raise AssertionError(f"The tables and the model disagree after {disagreement}") from disagreement.__cause__
    finally:
        print(f"{taken.total()} steps: {dict(taken)}", "The last life:", *trail, sep="\n")
    return taken


def test_each_row_is_where_the_model_has_it(spark, tmp_path_factory, pytestconfig):
    steps = pytestconfig.getoption("steps")
    assert lived(spark, tmp_path_factory, steps, pytestconfig.getoption("seed")).total() == steps


@pytest.mark.slow
@pytest.mark.parametrize("fault", FAULTS.values(), ids=FAULTS)
def test_a_fault_that_is_put_back_is_found(spark, tmp_path_factory, monkeypatch, fault):
    monkeypatch.setattr(*fault)
    with pytest.raises(AssertionError, match="disagree"):
        lived(spark, tmp_path_factory, 200, 0)
