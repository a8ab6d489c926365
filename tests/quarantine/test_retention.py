import json
from datetime import timedelta

import pytest
from pyarrow.parquet import read_table

import spark_quality as sq
from spark_quality.quarantine import selection
from spark_quality.rules import Between, InSet
from tests.support import frame, gate_at, ids, stored

RULES = [
    Between(column="amount", min=0),
    InSet(column="email", values=("a@example.com",), action="flag"),
    Between(column="id", max=100, action="stop"),
]


def kept(path, suffix):
    return sorted(json.loads(row["record"])["id"] for row in stored(path, suffix))


def test_discard_erase_and_purge(spark, tmp_path):
    path, columns = tmp_path / "t", "id, customer, amount, email"
    gate = gate_at(path, *RULES, sensitive=["email"])
    rows = (
        "1, 42, -1, 'secret'",
        "2, 42, 1, 'secret'",
        "3, 7, -1, 'secret'",
        "4, 8, -1, 'secret'",
        "5, 7, 1, 'secret'",
    )
    gate.write(frame(spark, columns, *rows))
    with pytest.raises(sq.JobStopped):
        gate.write(frame(spark, columns, "101, 42, 1, 'secret'", "102, 7, 1, 'secret'"))
    assert "secret" not in str([stored(path, "_runs"), [row["violations"] for row in stored(path, "_quarantine")]])
    assert {json.loads(row["record"])["email"] for row in stored(path, "_quarantine")} == {"secret"}

    assert gate.discard(spark, where="customer = 8", note="it's a test ${x}", by="steward") == 1
    (discarded,) = (row for row in stored(path, "_quarantine") if row["status"] == "discarded")
    assert (discarded["note"], discarded["resolved_by"]) == ("it's a test ${x}", "steward")

    erased = gate.erase(spark, where="customer = 42")
    assert (erased.quarantined, erased.flagged, erased.samples, len(erased.vacuum)) == (1, 1, 1, 3)
    assert (kept(path, "_quarantine"), kept(path, "_flagged"), ids(stored(path))) == ([3, 4], [5], [2, 5])
    samples = [text for row in stored(path, "_runs") for stop in row["stop_reasons"] for text in stop["records"]]
    assert [json.loads(text)["id"] for text in samples] == [102]

    purged = gate.purge(spark, older_than=timedelta(0))
    assert (purged.samples, kept(path, "_quarantine"), kept(path, "_flagged")) == (1, [3], [])
    assert gate.purge(spark, older_than=timedelta(1), pending=True).quarantined == 0
    assert gate.purge(spark, older_than=timedelta(0), pending=True).quarantined == 1


def test_a_gate_that_has_changed_since_its_sign_off_refuses_to_write(spark, tmp_path):
    path, batch = tmp_path / "t", spark.range(3)
    signed, changed = (gate_at(path, Between(column="id", max=top), require_certified=True) for top in (5, 6))
    with pytest.raises(sq.ConfigError, match="never been certified"):
        signed.write(batch)
    with pytest.raises(sq.JobStopped, match="not certified"):
        gate_at(path, Between(column="id", max=0, action="stop")).certify(batch, by="steward")
    assert signed.certify(batch, by="steward").dry_run
    assert signed.write(batch).rows.written == 3
    with pytest.raises(sq.ConfigError, match="changed since"):
        changed.write(batch)
    runs = sorted((row for row in stored(path, "_runs") if row["status"] != "failed"), key=lambda row: row["kind"])
    assert [(row["kind"], row["certified_by"]) for row in runs] == [("certify", "steward"), ("write", None)]
    assert runs[0]["rules_fingerprint"] == runs[1]["rules_fingerprint"]
    assert sum("certified" in (row["error"] or "") for row in stored(path, "_runs")) == 2


def test_a_condition_finds_a_renamed_column_under_either_name(spark):
    spec = sq.Gate(name="g", schema={"renames": {"cust": "customer"}})._spec
    old, new = """'{"cust": 42}', 'cust int'""", """'{"customer": 42}', 'customer bigint'"""
    other = """'{"cust": 7}', 'cust int'"""
    rows = frame(
        spark, "record_id, recorded_at, record, record_schema", f"1, 0, {old}", f"2, 1, {new}", f"3, 0, {other}"
    )
    for where in ("customer = 42", "cust = 42"):
        assert ids(selection.matching(spec, rows, where), "record_id") == [1, 2]


def test_a_mistyped_sensitive_column_is_refused(spark):
    batch = frame(spark, "id, email", "1, 'secret'")
    assert "email" in sq.Gate(name="g", sensitive=["email", "passport"]).check(batch).columns
    with pytest.raises(sq.ConfigError, match="Did you mean 'email'"):
        sq.Gate(name="g", sensitive=["emial"]).check(batch)


def test_no_file_holds_an_erased_value_under_deletion_vectors(spark, tmp_path):
    def on_disk():
        files = (file for file in tmp_path.rglob("[!.]*") if file.is_file())
        texts = (
            str(read_table(file).to_pylist()) if file.suffix == ".parquet" else str(file.read_bytes()) for file in files
        )
        return any("alice@example.com" in text for text in texts)

    defaults = {"enableDeletionVectors": "true", "deletedFileRetentionDuration": "interval 0 seconds"}
    gate = gate_at(tmp_path / "t", RULES[0])
    try:
        for key, value in defaults.items():
            spark.conf.set(f"spark.databricks.delta.properties.defaults.{key}", value)
        gate.write(frame(spark, "amount, email", "-1, 'alice@example.com'", "-1, 'bob@example.com'"))
    finally:
        for key in defaults:
            spark.conf.unset(f"spark.databricks.delta.properties.defaults.{key}")
    statement, *_ = gate.erase(spark, where="email LIKE 'alice%'").vacuum
    assert on_disk()
    spark.conf.set("spark.sql.sources.parallelPartitionDiscovery.parallelism", "1")
    spark.sql(statement).collect()
    spark.conf.unset("spark.sql.sources.parallelPartitionDiscovery.parallelism")
    assert (on_disk(), ids(gate.quarantined(spark), "email")) == (False, ["bob@example.com"])
