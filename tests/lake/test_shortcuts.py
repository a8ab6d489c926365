"""Each shortcut through Delta's own classes gives what the public way gives."""

import pytest

from spark_quality.config.models import Address
from spark_quality.lake import ledger
from spark_quality.lake.history import Commit
from spark_quality.lake.table import Marker, Table
from spark_quality.lake.tables import GateTables
from spark_quality.spark import delta_log
from tests.support import gate_at, ids, run_record, stored

EXPIRY = "delta.setTransactionRetentionDuration"


@pytest.mark.matrix("spark35", "s3")
@pytest.mark.parametrize("key", ["path", "table"])
def test_the_files_of_the_log_say_what_describe_history_says(spark, tmp_path, monkeypatch, key):
    table = Table(spark, Address(**{key: str(tmp_path / "t") if key == "path" else "logged"}))
    table.create("id bigint", {})
    table.write(spark.range(1), options={"userMetadata": 'naïve "😀"\n'})
    table.run(f"RESTORE {table.name} TO VERSION AS OF 0")
    assert list(delta_log.commit_infos(table.read(), 0)) == [1, 2]
    from_files = table.history(-1)
    monkeypatch.setattr(delta_log, "MOST_COMMITS", 0)
    assert delta_log.commit_infos(table.read(), 0) is None
    assert from_files == table.history(-1)
    assert from_files == [
        Commit(0, "CREATE TABLE"),
        Commit(1, "WRITE", 'naïve "😀"\n'),
        Commit(2, "RESTORE", restored=0),
    ]


@pytest.mark.matrix("spark35", "s3")
def test_the_log_says_what_describe_detail_says(spark, tmp_path):
    mapped = {"delta.columnMapping.mode": "name", "team": "it's us"}
    tables = [Table(spark, Address(path=str(tmp_path / "a b"))), Table(spark, Address(table="detailed"))]
    tables[0].create("id int, `the day` int", mapped, partition_by=["the day"])
    tables[1].create("id int, at timestamp_ntz", {}, cluster_by=["id"])
    for table in tables:
        table.run(f"ALTER TABLE {table.name} ADD CONSTRAINT positive CHECK (id > 0)")
        found, described = delta_log.detail(table.read()), table.detail()
        assert found == {
            key: described[key] for key in ("id", "location", "properties", "partitionColumns", "tableFeatures")
        }


@pytest.mark.matrix("spark35")
def test_an_append_shares_its_marker_with_ordinary_appends(spark, tmp_path, monkeypatch):
    table = Table(spark, Address(path=str(tmp_path)))
    table.create("id bigint", {"delta.autoOptimize.autoCompact": "true"})

    def row(version):
        return spark.range(version, version + 1, 1, 1)

    def shortcut(version):
        return delta_log.append_with_marker(table.read(), row(version), "job", version)

    def ordinary(version):
        table.write(row(version), options=Marker("job", version).options)

    ordinary(1)
    assert (shortcut(1), shortcut(2), ordinary(2)) == (True, True, None)
    assert delta_log.append_with_marker(table.read(), row(3).selectExpr("int(id)"), "job", 3) is None
    with monkeypatch.context() as patch:  # A rival commits after the shortcut has looked the marker up.
        operation = delta_log._write_operation
        patch.setattr(delta_log, "_write_operation", lambda jvm: ordinary(3) or operation(jvm))
        assert shortcut(3) is None
    spark.conf.set("spark.databricks.delta.autoCompact.minNumFiles", "2")
    try:
        assert shortcut(4)
    finally:
        spark.conf.unset("spark.databricks.delta.autoCompact.minNumFiles")
    assert ids(stored(tmp_path)) == [1, 2, 3, 4]
    assert [commit.operation for commit in table.history(0)] == ["WRITE"] * 4 + ["OPTIMIZE"]
    assert delta_log.known_markers(table.read()) == {"job": 4}
    assert [delta_log.marker_version(table.read(), app) for app in ("job", "other")] == [4, -1]


def test_markers_stand_in_for_the_runs_table_only_where_they_prove_a_run_new(spark, tmp_path):
    path = tmp_path / "t"
    gate = gate_at(path)
    tables = GateTables(spark, gate._spec)

    def from_markers(run_id):
        presumed = ledger._from_markers(tables, run_id)
        return presumed if presumed and ledger.confirmed(presumed, run_id) is presumed else None

    unnamed = gate.write(spark.range(1)).run_id
    for run_id in "ab":
        gate.write(spark.range(1), run_id=run_id)
    assert from_markers("c") == ledger.read(tables, "c")
    assert (from_markers("a"), from_markers(unnamed)) == (None, None)

    # The checkpoint drops the marker of "a" for good, and nothing then shows that markers ever expired.
    alter = f"ALTER TABLE {tables.target.name}"
    tables.target.run(f"{alter} SET TBLPROPERTIES ({EXPIRY} = 'interval 1 millisecond', delta.checkpointInterval = 1)")
    tables.target.run(f"{alter} UNSET TBLPROPERTIES ({EXPIRY})")
    assert tables.target.marker_version(tables.run_marker("a", 0)) == -1
    assert from_markers("c") is None
    assert gate.write(spark.range(1), run_id="a").already_committed


def test_a_compaction_that_repeats_a_note_is_no_run():
    commits = (Commit(6, "OPTIMIZE", run_record().to_note()), Commit(7, "MERGE", run_record(attempt_id="b").to_note()))
    state = ledger.Ledger(GateTables(None, gate_at("t")._spec), recorded_up_to=5, commits=commits)
    assert [(record.attempt_id, record.target_version) for record in state.unrecorded] == [("b", 7)]
