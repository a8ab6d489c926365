import json
from pathlib import Path

import pytest

from tests.support import frame, ids, stored


@pytest.mark.slow
def test_a_file_stream_is_drained_and_an_unreadable_batch_is_quarantined_on_request(command, spark):
    Path("g.yml").write_text(Path("g.yml").read_text().replace("orders.csv", "in, format: csv"))
    Path("in").mkdir()
    Path("in/a [1] 100%.csv").write_bytes(b"id,status\n7,caf\xe9\n")
    ran = command("stream g.yml --checkpoint c")
    assert (ran.exit_code, ran.stdout) == (2, ""), ran.output
    assert "is not utf-8 text" in ran.stderr
    assert "--quarantine-batch 0" in ran.stderr

    Path("in/b.csv").write_text("id,amount,status\n100,5,secret\n")
    ran = command("stream g.yml --checkpoint c --quarantine-batch 0")
    assert ran.exit_code == 3, ran.output
    assert ran.stdout == "batch 0  SUCCEEDED  2 rows, 2 quarantined\nbatch 1  STOPPED  1 row, 1 held\n"
    assert "id must be at most 99" in ran.stderr
    assert "--quarantine-batch 1" in ran.stderr
    assert not any(word in ran.output for word in ("secret", "Exception", "Traceback"))
    lines = [json.loads(row["record"]) for row in stored("lake/orders", "_quarantine")]
    assert ids(lines, "_corrupt_record") == ["hex:372C636166E9", "id,status"]

    ran = command("stream g.yml --checkpoint c --var last=100 --json")
    assert (ran.exit_code, json.loads(ran.stdout)["rows"]["written"]) == (0, 1), ran.output
    assert ids(stored("lake/orders")) == [100]

    for folder in ("day=1", "stray"):
        Path("other", folder).mkdir(parents=True)
        Path("other", folder, "a.csv").write_text("id,amount,status\n1,5,paid\n")
    Path("g.yml").write_text(Path("g.yml").read_text().replace("in, format", "other, format"))
    assert "name=value folders beside other subfolders" in command("run g.yml --dry-run").stderr
    Path("g.yml").write_text(Path("g.yml").read_text().replace("other, format", "other/stray, format"))
    assert "the checkpoint belongs to another source" in command("stream g.yml --checkpoint c").stderr


@pytest.mark.matrix("spark35", "connect")
def test_a_change_feed_is_followed_through_a_stop_and_a_restart(command, spark, tmp_path):
    source = tmp_path / "in"
    Path("g.yml").write_text(f"""
        name: orders
        source: {{path: {source}, options: {{readChangeFeed: true}}}}
        target: {{path: t, mode: merge, keys: [id], order_by: [_commit_version], delete_when: _change_type = 'delete'}}
        rules: [{{check: between, column: amount, max: "${{most:-9}}", action: stop}}]
    """)
    rows = frame(spark, "id, amount", "1, 5", "2, 5").write.format("delta")
    rows.option("delta.enableChangeDataFeed", "true").save(str(source))
    ran = command("stream g.yml --checkpoint c")
    assert (ran.exit_code, ran.stdout) == (0, "batch 0  SUCCEEDED  2 rows, 2 written\n"), ran.output

    spark.sql(f"UPDATE delta.`{source}` SET amount = 10 WHERE id = 1")
    spark.sql(f"DELETE FROM delta.`{source}` WHERE id = 2")
    ran = command("stream g.yml --checkpoint c")
    assert (ran.exit_code, ran.stdout) == (3, "batch 1  STOPPED  3 rows, 3 held\n"), ran.output
    ran = command("stream g.yml --checkpoint c --var most=10")
    assert (ran.exit_code, stored("t")) == (0, [{"id": 1, "amount": 10}]), ran.output


@pytest.mark.parametrize(
    ("source", "line", "message"),
    [
        ("path: orders.csv", "stream g.yml --checkpoint c --every soon", "a number and a unit"),
        ("sql: SELECT 1", "stream g.yml --checkpoint c", "cannot read a SQL source"),
        ("kafka: {servers: '127.0.0.1:9092', topic: t}", "run g.yml", "Only a stream can read the Kafka topic t"),
    ],
)
def test_bad_usage(command, spark, source, line, message):
    Path("g.yml").write_text(Path("g.yml").read_text().replace("path: orders.csv", source))
    ran = command(line)
    assert (ran.exit_code, message in ran.stderr) == (2, True), ran.output
