"""A side table's history says whether other attempts have left rows in it."""

import json

from deltalake import DeltaTable
from hypothesis import given
from hypothesis import strategies as st

from spark_quality.lake import watermarks
from spark_quality.lake.history import Commit
from spark_quality.lake.side_tables import ROWS_NOTE
from spark_quality.rules import Expr
from tests.released.lake import killed
from tests.support import gate_at, ids, run_record, stored

OWN = run_record(run_id="a", attempt_id="own")
CREATE = Commit(0, "CREATE TABLE")


def append(version, run_id, attempt="other", gate="orders"):
    return Commit(version, "WRITE", json.dumps({ROWS_NOTE: {"gate": gate, "run_id": run_id, "attempt_id": attempt}}))


def runs(before, *commits):
    mark = watermarks.advanced(before, "flagged", commits, OWN)
    return mark and mark.runs


def test_the_history_tells_only_where_each_commit_is_known():
    first = append(1, "b")
    before = watermarks.advanced(None, "flagged", [CREATE, first], OWN)
    assert (before.version, before.runs) == (1, ("b",))
    assert runs(before, first, append(2, "a", "own"), Commit(3, "OPTIMIZE", append(3, "c").note)) == ("b",)
    assert runs(before, first, append(2, "a"), append(3, "c", gate="returns")) == ("b", "a")
    unknown = {
        "an older release": runs(before, first, Commit(2, "WRITE")),
        "a user's note": runs(before, first, Commit(2, "WRITE", "nightly")),
        "a restore": runs(before, first, Commit(2, "RESTORE", append(2, "c").note)),
        "a cleaned log": runs(before, append(2, "c")),
        "another table": runs(before, append(1, "c")),
        "a shorter table": runs(before),
        "no watermark": runs(None, first),
    }
    assert unknown == dict.fromkeys(unknown)


@given(st.lists(st.sampled_from("abc"), max_size=6), st.integers(0, 6))
def test_a_history_read_in_two_parts_gives_what_it_gives_whole(run_ids, cut):
    commits = [CREATE, *(append(version, run_id) for version, run_id in enumerate(run_ids, 1))]
    before = watermarks.advanced(None, "flagged", commits[: cut + 1], OWN)
    assert runs(before, *commits[before.version :]) == runs(None, *commits) == tuple(dict.fromkeys(run_ids))


def test_a_crashed_attempt_is_carried_through_later_runs_until_its_retry(spark, tmp_path, monkeypatch):
    path = tmp_path / "t"
    gate = gate_at(path, Expr(name="out", expr="id = 0"), flagged=None)

    def write(run_id):
        gate.write(spark.range(2), run_id=run_id)
        note = json.loads(next(iter(DeltaTable(path).history(1)))["userMetadata"])["spark_quality"]
        return [mark["runs"] for mark in note["watermarks"]]

    for run_id in "ab":
        killed(lambda run_id=run_id: gate.write(spark.range(2), run_id=run_id), before="/t")
    assert write("c") == [["a", "b"]]
    assert write("a") == [["b"]]
    monkeypatch.setattr(watermarks, "MOST_RUNS", 0)  # With more of them than a record takes, the table is searched.
    assert write("d") == write("b") == [None]
    assert ids(stored(path, "_quarantine"), "run_id") == ["a", "b", "c", "d"]
