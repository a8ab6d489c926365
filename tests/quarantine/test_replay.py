import json
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timezone

import pytest
from pyspark.sql import functions as F

import spark_quality as sq
from spark_quality.lake import claims
from spark_quality.lake.table import Table
from spark_quality.rules import Between, Gapless, InSet, Outlier, RowCount, Unique
from tests.support import frame, gate_at, ids, stored, version

CURRENCY = InSet(column="currency", values=("USD", "EUR"))


class Crash(BaseException):
    """No handler runs for it, as for a kill."""


def dollars(df):
    return df.withColumn("currency", F.lit("USD"))


def states(gate, spark):
    return {row.id: row._dq_status for row in gate.quarantined(spark).collect()}


@pytest.mark.matrix
def test_what_passes_is_loaded_once_and_the_rest_stays_with_its_new_violations(spark, tmp_path):
    path = tmp_path / "t"
    rules = [CURRENCY, Between(column="amount", min=0), Unique(column="id")]
    rows = ("1, 'USD', 5", "2, 'UDS', 5", "3, 'UDS', -5", "4, 'XXX', 5")
    gate_at(path, *rules, target={"mode": "overwrite"}).write(frame(spark, "id, currency, amount", *rows))
    gate = gate_at(path, *rules, RowCount(min=100), target={"mode": "overwrite"}, stop_above="1%")

    foreseen = gate.replay(spark, where="currency = 'UDS'", fix=dollars, dry_run=True)
    assert (foreseen.rows.written, foreseen.violations.count(), version(path)) == (1, 1, 1)
    result = gate.replay(spark, where="currency = 'UDS'", fix=dollars, by="steward")
    assert (result.kind, result.rows.input, result.rows.written, result.rows.quarantined) == ("replay", 2, 1, 1)
    assert ids(stored(path)) == [1, 2]
    records = {json.loads(row["record"])["id"]: row for row in stored(path, "_quarantine")}
    assert [records[key]["status"] for key in (2, 3, 4)] == ["replayed", "pending", "pending"]
    assert [json.loads(records[2][text])["currency"] for text in ("record", "correction")] == ["UDS", "USD"]
    assert (records[2]["resolved_by"], records[2]["resolved_by_run"]) == ("steward", result.run_id)
    assert records[2]["resolved_at"] is not None
    assert [violation["rule"] for violation in records[3]["violations"]] == ["amount_between"]

    with pytest.raises(sq.ConfigError, match="Did you mean 'amount'"):
        gate.replay(spark, fix=lambda df: df.withColumn("amuont", F.lit(1)))
    # The currency of 3 is still corrected, and 4 takes the id of a stored row.
    fixes = {"amount": F.lit(1), "id": F.expr("IF(id = 4, 1, id)")}
    again = gate.replay(spark, fix=lambda df: df.withColumns(fixes))
    assert (again.rows.input, again.rules["id_unique"].failed, ids(stored(path))) == (2, 1, [1, 2, 3])


def test_a_crash_at_each_step_and_two_replays_at_once_load_each_record_once(spark, tmp_path, monkeypatch):
    path, write = tmp_path / "t", Table.write
    gate = gate_at(path, CURRENCY)
    gate.write(spark.range(4).selectExpr("id", "IF(id = 0, 'USD', 'UDS') AS currency"))

    def crash(where, *, after):
        def failing(table, *arguments, **options):
            if after:
                write(table, *arguments, **options)
            raise Crash

        with monkeypatch.context() as patch, pytest.raises(Crash):  # noqa: PT012
            patch.setattr(Table, "write", failing)
            gate.replay(spark, where=where, fix=dollars)

    crash("id IN (1, 2)", after=False)
    crash("id = 1", after=True)
    assert (ids(stored(path)), states(gate, spark)) == ([0, 1], {1: "replayed", 2: "pending", 3: "pending"})
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(lambda _: gate.replay(spark, fix=dollars), range(2)))
    assert (sorted(result.rows.written for result in results), ids(stored(path))) == ([0, 2], [0, 1, 2, 3])
    assert {(row["status"], len(row["claims"])) for row in stored(path, "_quarantine")} == {("replayed", 0)}


def test_records_of_older_schemas_are_replayed_and_a_copy_is_left_alone(spark, tmp_path):
    path = tmp_path / "t"
    copying = Between(column="id", max=4, action="flag_and_quarantine")
    schema = {"on_new_column": "add"}
    before = gate_at(path, CURRENCY, copying, schema=schema)
    before.write(frame(spark, "id, currency", "1, 'GBP'", "5, 'USD'"))
    before.write(frame(spark, "id, currency, note", "2, 'GBP', 'new'"))
    gate = gate_at(path, InSet(column="currency", values=("USD", "GBP")), copying, schema=schema)
    with pytest.raises(sq.ConfigError, match="more than once"):
        gate.replay(spark, where="id = 1", fix=lambda df: df.union(df))
    result = gate.replay(spark)
    assert (result.rows.written, result.rows.held) == (2, 1)
    assert "merge keys" in result.notes[0]
    assert sorted((row["id"], row["note"]) for row in stored(path)) == [(1, None), (2, "new"), (5, None)]


def test_a_fix_to_a_copy_mends_the_row_of_a_merge_target(spark, tmp_path, monkeypatch):
    path = tmp_path / "t"
    rule = Between(column="amount", max=10, action="flag_and_quarantine")
    gate = gate_at(path, rule, target={"mode": "merge", "keys": "id"})
    gate.write(frame(spark, "id, amount", "1, 50", "2, 60", "3, 70"))
    fixes = {"amount": F.expr("IF(id = 2, 55, 5)"), "id": F.expr("IF(id = 3, 30, id)")}
    monkeypatch.setattr(claims, "settle", lambda *_: None)  # As after a crash: readers must not need it.
    result = gate.replay(spark, fix=lambda df: df.withColumns(fixes))
    assert (result.rows.written, result.rules["copy_key"].failed, result.rules["copy_mended"].failed) == (1, 1, 1)
    found = sorted((row["id"], row["amount"], row["_dq_flags"]) for row in stored(path))
    assert found == [(1, 5, None), (2, 60, ["amount_between"]), (3, 70, ["amount_between"])]
    assert states(gate, spark) == {1: "replayed", 2: "pending", 3: "pending"}


def test_a_record_is_not_judged_by_the_other_replayed_records(spark, tmp_path):
    path = tmp_path / "t"
    gate = gate_at(path, Outlier(column="amount", method="iqr"), Gapless(column="id"), CURRENCY)
    columns = ("id", "IF(id IN (3, 20), 1000000, id % 5) AS amount", "IF(id IN (9, 30), 'UDS', 'USD') AS currency")
    assert gate.write(spark.range(40).selectExpr(*columns)).rows.quarantined == 4
    result = gate.replay(spark, fix=lambda df: dollars(df).withColumn("amount", F.expr("IF(id = 3, 1, amount)")))
    assert (result.rules["amount_outlier"].failed, result.rules["id_gapless"].status) == (1, "skipped")
    assert set(range(40)) - set(ids(stored(path))) == {20}
    assert gate.replay(spark, dry_run=True).rows.written == 0


def test_an_overwrite_supersedes_the_records_of_what_it_replaces(spark, tmp_path):
    path = tmp_path / "t"
    for number, day in enumerate((1, 2, 1)):
        gate = gate_at(
            path,
            CURRENCY,
            target={"mode": "overwrite", "replace_where": f"day = {day} AND current_date > '2020-01-01'"},
        )
        batch = frame(spark, "id, day, currency", f"0, {day}, 'USD'", f"{number + 1}, {day}, 'UDS'")
        gate.write(batch, as_of=datetime(2026, 1, 31, 6 + number, tzinfo=timezone.utc))
    raw = {json.loads(row["record"])["id"]: row["status"] for row in stored(path, "_quarantine")}
    assert raw == states(gate, spark) == {1: "superseded", 2: "pending", 3: "pending"}
    whole = gate_at(path, CURRENCY, target={"mode": "overwrite"})
    whole.write(frame(spark, "id, day, currency", "0, 1, 'USD'", "4, 1, 'UDS'"))
    whole.replay(spark, fix=dollars)
    assert ids(stored(path)) == [0, 4]


def test_without_an_order_a_replay_replaces_no_stored_row(spark, tmp_path):
    path, columns = tmp_path / "t", "id, currency, state"
    gate = gate_at(path, CURRENCY, target={"mode": "merge", "keys": "id"})
    gate.write(frame(spark, columns, "1, 'UDS', 'open'", "2, 'UDS', 'open'"))
    gate.write(frame(spark, columns, "1, 'USD', 'shipped'"))
    assert gate.replay(spark, fix=dollars).rules["new_key"].failed == 1
    assert sorted((row["id"], row["state"]) for row in stored(path)) == [(1, "shipped"), (2, "open")]
    failures = [gate.replay(spark, afresh=afresh, dry_run=True).rules["currency_in_set"].failed for afresh in (0, 1)]
    assert failures == [0, 1]


@pytest.mark.slow
def test_a_fix_that_gives_a_record_a_newer_schema_is_applied_once(spark, tmp_path):
    gate = gate_at(tmp_path / "t", CURRENCY, schema={"on_new_column": "add"})
    gate.write(frame(spark, "currency, amount", "'UDS', 1"))
    gate.write(frame(spark, "currency, amount, country", "'UDS', 2, 'DE'"))
    fixes = {"amount": F.expr("amount * 100"), "country": F.lit("US")}
    assert gate.replay(spark, fix=lambda df: df.withColumns(fixes)).rows.input == 2
    assert sorted(json.loads(row["correction"])["amount"] for row in stored(tmp_path / "t", "_quarantine")) == [
        100,
        200,
    ]


@pytest.mark.matrix("spark35", "connect")
def test_a_record_is_read_in_the_time_zone_of_its_run(spark, tmp_path):
    gate = gate_at(tmp_path / "t", CURRENCY, schema={"columns": {"at": "timestamp"}})
    spark.conf.set("spark.sql.session.timeZone", "Asia/Tokyo")
    try:
        gate.write(frame(spark, "currency, at", "'USD', '2026-01-31 09:00:00'", "'UDS', '2026-01-31 09:00:00'"))
    finally:
        spark.conf.set("spark.sql.session.timeZone", "UTC")
    gate.replay(spark, fix=dollars)
    assert ids(stored(tmp_path / "t"), "at") == [datetime(2026, 1, 31, tzinfo=timezone.utc)] * 2
    assert spark.conf.get("spark.sql.session.timeZone") == "UTC"


@pytest.mark.slow
def test_a_text_too_long_to_read_back_keeps_its_record_pending(spark, tmp_path):
    gate = gate_at(tmp_path / "t", CURRENCY)
    gate.write(spark.range(2).selectExpr("repeat('x', IF(id = 0, 20000001, 1)) AS text", "id", "'UDS' AS currency"))
    result = gate.replay(spark, where="id >= 0", fix=dollars)
    assert (result.rules["record_readable"].failed, ids(stored(tmp_path / "t"))) == (1, [1])
    (left,) = (row for row in stored(tmp_path / "t", "_quarantine") if row["status"] == "pending")
    assert (left["correction"], "20,000,000 characters" in left["violations"][0]["message"]) == (None, True)
