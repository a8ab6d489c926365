"""Which attempt a retry takes for the one that landed, once the target's log no longer tells."""

from datetime import datetime

import pytest

from spark_quality.lake.adoption import Trace, adopted
from spark_quality.lake.journal import GUESSED

RETRY = {"rows_input": 10, "rows_quarantined": 3, "rows_flagged": 2, "rules": ["r"], "files_fingerprint": "f"}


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
    assert adopted(RETRY, attempts(*counts)) == RETRY | {"attempt_id": winner, "target_version": None}


def test_with_a_changed_input_the_fullest_attempt_is_a_guess():
    guess = adopted(RETRY, attempts((5, 1), (9, 0)))
    assert [guess[key] for key in ("attempt_id", *RETRY)] == ["0", 12, 5, 1, [], GUESSED]
