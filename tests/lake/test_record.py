import json
from dataclasses import FrozenInstanceError

import pytest
from hypothesis import given
from hypothesis import strategies as st

import spark_quality as sq
from spark_quality.lake.record import Metric, RunRecord, StopReason
from spark_quality.results import Drift, RowCounts, RuleResult
from tests.support import run_record

TEXT = st.text(max_size=8) | st.just("${env:HOME}")
RECORDS = st.builds(
    run_record,
    run_id=TEXT,
    rows=st.builds(RowCounts, input=st.integers(0, 2**62)),
    rules=st.tuples(st.builds(RuleResult, message=TEXT)),
    drift=st.tuples(st.builds(Drift)),
    metrics=st.tuples(st.builds(Metric, value=st.floats(allow_nan=False), parts=st.just((1.5, None)))),
    stop_reasons=st.tuples(st.builds(StopReason, records=st.tuples(TEXT))),
    tags=st.dictionaries(TEXT, TEXT, max_size=2),
)


def note_with(**changes):
    return json.dumps({"spark_quality": json.loads(run_record().to_note())["spark_quality"] | changes})


@given(RECORDS)
def test_a_record_comes_back_from_its_note_and_spark_fills_nothing_in(record):
    assert RunRecord.from_note(record.to_note(), "orders") == record
    assert "${" not in record.to_note()


def test_a_record_is_frozen():
    with pytest.raises(FrozenInstanceError):
        run_record().status = "failed"


def test_unknown_fields_are_ignored_and_absent_ones_take_their_defaults():
    rule = {"name": "r", "check": "expr", "action": "flag", "status": "passed"}
    note = note_with(owner="us", rules=[rule | {"seconds": 1}], tags=None, rows_held=None)
    assert RunRecord.from_note(note, "orders") == run_record(rules=(RuleResult(**rule),))


def test_only_the_notes_of_the_gate_are_read_and_a_newer_format_is_refused():
    others = (None, "a user's own note", note_with(gate="returns", format_version=2))
    assert [RunRecord.from_note(note, "orders") for note in others] == [None] * 3
    with pytest.raises(sq.SparkQualityError, match=r"run a has format version 2.*Upgrade"):
        RunRecord.from_note(note_with(format_version=2), "orders")
