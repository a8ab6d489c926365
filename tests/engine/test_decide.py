import pytest

from spark_quality.config.loading import from_dict
from spark_quality.engine.checks import Check
from spark_quality.engine.decide import Measured, Tally, decide
from spark_quality.results import RowCounts


@pytest.mark.parametrize(
    ("settings", "quarantined", "dropped", "stops"),
    [
        ({"stop_above": "20%"}, 10, 10, False),
        ({"stop_above": "20%"}, 10, 11, True),
        ({"stop_above": "7%"}, 7, 0, False),
        ({"stop_above": "20%", "stop_min_rows": 101}, 90, 0, False),
        ({"stop_above": 5, "stop_min_rows": 101}, 6, 0, True),
        ({"stop_above": 0}, 0, 0, False),
    ],
)
def test_the_gate_stops_when_its_limit_is_strictly_exceeded(settings, quarantined, dropped, stops):
    measured = Measured(RowCounts(input=100, quarantined=quarantined, dropped=dropped))
    assert bool(decide(from_dict({"name": "g", **settings}), [], [], measured).stops) == stops


@pytest.mark.parametrize(
    ("check", "tally", "status", "stops"),
    [
        ({"action": "stop"}, Tally(10, 1), "failed", True),
        ({"action": "stop"}, Tally(10, 1, faulty=1), "failed", False),
        ({"action": "stop"}, Tally(0, 0), "skipped", False),
        ({"action": "stop", "skipped": "no column"}, Tally(100, 0), "skipped", True),
        ({"action": "warn", "stop_above": "10%"}, Tally(10, 2), "failed", True),
        ({"action": "warn", "stop_above": "10%"}, Tally(20, 2), "failed", False),
        ({}, Tally(10, 0), "passed", False),
    ],
)
def test_a_rule_s_verdict(check, tally, status, stops):
    measured = Measured(RowCounts(input=100), tallies={"r": tally})
    verdict = decide(from_dict({"name": "g"}), [Check("r", "expr", "", **check)], [], measured)
    assert (verdict.rules["r"].status, bool(verdict.stops)) == (status, stops)


def test_a_stop_above_names_the_rules_that_turned_most_rows_away():
    rules = {
        "few": ("drop", Tally(100, 1)),
        "most": ("quarantine", Tally(100, 40)),
        "noisy": ("warn", Tally(100, 90)),
        "faulty": ("flag", Tally(100, 80, faulty=5)),
        "some": ("drop", Tally(100, 9)),
    }
    checks = [Check(name, "expr", "", action) for name, (action, _) in rules.items()]
    tallies = {name: tally for name, (_, tally) in rules.items()}
    measured = Measured(RowCounts(input=100, quarantined=45, dropped=10), tallies=tallies)
    (stop,) = decide(from_dict({"name": "g", "stop_above": "20%"}), checks, [], measured).stops
    assert stop.message.endswith("is 20%; most of them broke most (40 rows), some (9 rows), faulty (5 rows)")
