"""Tables that the first release stored open whole, and work goes on in them. See `lake.fill` for their history."""

import json

import pytest

import spark_quality as sq
from tests.released import lake
from tests.released.lake import day, rows
from tests.support import assert_rows, ids, stored


@pytest.fixture
def folder(tmp_path):
    return lake.unpacked(tmp_path)


def raw_ids(folder, gate):
    return sorted(json.loads(row["record"])["id"] for row in stored(folder / "quarantine") if row["gate"] == gate)


def test_runs_and_records_are_read_whole(spark, folder):
    orders = lake.gate(sq, folder, "orders")
    records = ("2, -2, 'replayed'", "3, -3, 'discarded'", "4, -4, 'pending'", "10, -10, 'pending'")
    assert_rows(orders.quarantined(spark).select("id", "amount", "_dq_status"), "id, amount, _dq_status", *records)
    assert ids(orders.flagged(spark)) == [5]
    runs = ("'day 1', 'succeeded', 2L", "'day 2', 'stopped', 0L", "'replay/1', 'succeeded', 1L")
    assert_rows(
        orders.runs(spark).where("kind != 'certify'").select("run_id", "status", "rows_written"),
        "run_id, status, rows_written",
        *runs,
        "'day 4', 'succeeded', 1L",
    )
    page = orders.report(spark)
    assert [text for text in ("day 4", "amount_between", "row_count") if text not in page] == []


def test_an_append_gate_retries_replays_and_writes_on(spark, folder):
    orders = lake.gate(sq, folder, "orders")
    first = orders.write(rows(spark, "1, 5", "2, -2", "3, -3", "4, -4", "5, 500"), **day(1))
    assert (first.already_committed, first.target_version, first.rows.quarantined) == (True, 1, 3)
    assert orders.write(rows(spark, "9, 5", "10, -10"), **day(4)).already_committed
    assert not orders.write(rows(spark, "7, 5", "8, -8"), **day(3)).already_committed
    assert raw_ids(folder, "orders") == [2, 3, 4, 8, 10]
    watched = orders.write(rows(spark, "6, 5"), **day(2) | {"as_of": day(5)["as_of"]}).rules["row_count_monitor"]
    assert watched.reason == "it needs 7 earlier points, and has 3"  # The release stored two of them.

    replay = orders.replay(spark, fix=lake.mended)
    assert (replay.run_id, replay.rows.written) == ("replay/2", 3)
    assert ids(stored(folder / "orders")) == [1, 2, 4, 5, 6, 7, 8, 9, 10]
    landed = [row for row in stored(folder / "runs") if (row["gate"], row["status"]) == ("orders", "succeeded")]
    assert sorted(row["target_version"] for row in landed if row["kind"] != "certify") == [1, 2, 3, 4, 5, 6]


def test_a_merge_gate_and_a_stream_go_on(spark, folder):
    customers, clicks = (lake.gate(sq, folder, name) for name in ("customers", "clicks"))
    assert customers.write(rows(spark, "1, 6", seen=2), **day(2)).already_committed
    assert customers.write(rows(spark, "1, 7", "2, 7"), **day(3)).rows.superseded == 1
    customers.replay(spark, fix=lake.mended)
    merged = spark.read.format("delta").load(str(folder / "customers")).drop("_dq_flags")
    assert_rows(merged, "id, amount, seen", "1, 6, 2", "2, 7, 1", "3, 1, 1")

    (folder / "checkpoint/commits/0").unlink()  # The stream then repeats the release's last batch.
    lake.stream(clicks, folder, rows(spark, "3, 5", "4, -4"))
    assert (ids(stored(folder / "clicks")), raw_ids(folder, "clicks")) == ([1, 3], [2, 4])
