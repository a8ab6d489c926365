"""Which attempt a retry takes for the one that landed, once the target's log no longer tells."""

from dataclasses import replace
from datetime import datetime

import pytest

from spark_quality.lake.record import GUESSED
from spark_quality.lake.recovery import Trace, rebuilt
from spark_quality.results import RowCounts, RuleResult
from tests.support import run_record

RETRY = run_record(
    rows=RowCounts(input=10, quarantined=3, flagged=2),
    rules=(RuleResult("r", "expr", "flag", "passed"),),
    files_fingerprint="f",
)


def attempts(*counts):
    return [Trace(str(at), datetime(2026, 1, at + 1), *pair) for at, pair in enumerate(counts)]


@pytest.mark.parametrize(
    ("counts", "winner"),
    [
        ([(3, 0), (3, 2), (0, 2)], "1"),
        ([(3, 2), (4, 4)], "0"),
        ([(3, 2), (3, 2)], "1"),
        ([(3, None), (1, None)], "0"),
    ],
)
def test_the_latest_attempt_with_the_counts_of_the_retry_is_whole(counts, winner):
    assert rebuilt(RETRY, attempts(*counts)) == replace(RETRY, attempt_id=winner, target_version=None)


def test_with_a_changed_input_the_fullest_attempt_is_a_guess():
    rows = RowCounts(input=12, quarantined=5, flagged=1)
    guess = rebuilt(RETRY, attempts((5, 1), (9, 0)))
    assert guess == replace(RETRY, attempt_id="0", rows=rows, rules=(), files_fingerprint=GUESSED)
