"""The demo on its real data. The expected counts were computed with pandas."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

import spark_quality as sq
from jobs import late_flights
from spark_quality.cli import app
from tests.support import assert_rows

ROOT = Path(__file__).parents[1]
BROKEN = {
    "departed": 8_255,
    "known_airport": 7_602,
    "arrived": 1_175,
    "known_plane": 50_094,
    "one_flight_a_day": 48,
    "plausible_delay": 40,
    "clock_time": 29,
}


@pytest.mark.slow
def test_the_flights_of_2013_land_once_and_feed_the_example_job(spark, tmp_path):
    subprocess.run([sys.executable, ROOT / "demo/fetch_flights.py"], check=True)
    line = ["run", str(ROOT / "conf/flights.yml"), "--run-id", "2013", "--var", f"lake={tmp_path}", "--json"]
    for already_committed in (False, True):
        ran = CliRunner().invoke(app, line)
        assert ran.exit_code == 0, ran.stderr
        result = json.loads(ran.stdout)
        assert result["already_committed"] == already_committed
        rules = [rule for rule in result["rules"].values() if rule["check"] != "monitor"]
        assert {rule["name"]: rule["failed"] for rule in rules if rule["failed"]} == BROKEN
        assert "2013-11-28T00:00:00" in [
            item["at"] for item in result["findings"] if item["monitor"] == "flights_a_day"
        ]
        assert result["rules"]["known_carrier"]["status"] == "passed"
        rows = {place: count for place, count in result["rows"].items() if count}
        assert rows == {"input": 336_776, "written": 319_809, "quarantined": 8_753, "dropped": 8_214, "flagged": 47_014}

    def table(suffix):
        return spark.read.format("delta").load(f"{tmp_path}/flights{suffix}")

    stored = table("").selectExpr("count(*)", "count(_dq_flags)").first()
    assert stored == (319_809, 47_014)
    assert table("_flagged").count() == 47_014
    assert_rows(table("_quarantine").groupBy("in_target").count(), "in_target, count", "false, 8753L", "true, 39L")

    gate = sq.Gate.from_yaml(ROOT / "conf/flights.yml", {"lake": tmp_path})
    known = spark.read.csv(str(ROOT / "demo/data/airports.csv"), header=True).select("faa")
    airports = known.union(spark.sql("VALUES 'BQN', 'PSE', 'SJU', 'STT'"))
    assert gate.replay(spark, references={"airports": airports}).rows.written == 7_537
    assert table("").count() == 319_809 + 7_537

    late = late_flights.load(spark, f"{tmp_path}/flights", str(ROOT / "demo/data/airlines.csv"), f"{tmp_path}/late")
    assert late.rows.input == table("").where("arr_delay > 60").count()
    assert late.rules["airline_not_null"].status == "passed"
