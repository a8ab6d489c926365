import pytest
import typer
import yaml
from typer.testing import CliRunner

from spark_quality.cli.commands.imports.lakeflow import lakeflow
from tests.support import breakers, frame

PIPELINE = """-- Databricks notebook source
-- MAGIC %md CONSTRAINT told EXPECT (it's only prose)
CREATE OR REFRESH STREAMING TABLE bronze AS SELECT 'EXPECT (x)' FROM STREAM raw

-- COMMAND ----------

create or refresh private streaming table shop.`Clean Orders` (
  id BIGINT NOT NULL COMMENT 'the key, (unique)',
  parts STRUCT<a: INT NOT NULL, b: ARRAY<DECIMAL(5,2)>>,
  amount INT CONSTRAINT positive EXPECT (amount   > 0) ON VIOLATION DROP ROW,
  CONSTRAINT `known status` EXPECT(status IN ('a)', 'b;') -- or else
    OR status IS NULL),
  /* CONSTRAINT old EXPECT (false), */
  constraint small expect (coalesce(amount, 0) < 100) on violation fail update
  CONSTRAINT bounded CHECK (id < 4),
  CONSTRAINT pk PRIMARY KEY (id)
) AS SELECT * FROM STREAM(bronze);
"""
TWO = """CREATE MATERIALIZED VIEW a (CONSTRAINT x EXPECT (x)) AS SELECT 1;
CREATE TEMPORARY LIVE VIEW b (CONSTRAINT y EXPECT (y)) AS SELECT 1;
CREATE OR REFRESH LIVE TABLE LIVE.c AS SELECT 1;
CREATE STREAMING TABLE IF NOT EXISTS ${catalog}.d (CONSTRAINT z EXPECT (z))"""


@pytest.fixture
def run(tmp_path):
    def command(text, *options):
        (tmp_path / "pipeline.sql").write_bytes(text.encode())
        app = typer.Typer()
        app.command()(lakeflow)
        return CliRunner().invoke(app, [str(tmp_path / "pipeline.sql"), *options])

    return command


def test_constraints_keep_their_text_and_action(run):
    gate = yaml.safe_load(run(PIPELINE).stdout)
    assert (gate["name"], gate["target"]) == ("Clean Orders", {"table": "shop.`Clean Orders`"})
    assert [(rule["name"], rule.get("expr"), rule["action"]) for rule in gate["rules"]] == [
        ("id_not_null", None, "stop"),
        ("positive", "amount   > 0", "drop"),
        ("known status", "status IN ('a)', 'b;') -- or else\n    OR status IS NULL", "warn"),
        ("small", "coalesce(amount, 0) < 100", "stop"),
        ("bounded", "id < 4", "stop"),
    ]


def test_a_file_from_windows_gives_the_same_gate(run):
    assert run("\ufeff" + PIPELINE.replace("\n", "\r\n")).stdout == run(PIPELINE).stdout != ""


def test_false_and_null_break_an_expectation(run, spark):
    rows = frame(spark, "id, amount, status", "1, 5, 'a)'", "2, NULL, NULL", "3, 0, 'c'", "4, 100, 'b;'")
    broken = breakers(rows, *yaml.safe_load(run(PIPELINE).stdout)["rules"])
    assert broken == {"positive": [2, 3], "known status": [3], "small": [4], "bounded": [4]}


@pytest.mark.parametrize(
    ("table", "target"),
    [("A", {"table": "a", "mode": "overwrite"}), ("b", None), ("c", {"table": "c", "mode": "overwrite"}), ("d", None)],
)
def test_the_kind_of_table_sets_the_target(run, table, target):
    assert yaml.safe_load(run(TWO, "--table", table).stdout).get("target") == target


@pytest.mark.parametrize(
    ("text", "options", "said"),
    [
        (TWO, [], "--table"),
        (TWO, ["--table", "e"], "no table 'e'"),
        ("import dlt", [], "no Python that does"),
        ("CREATE", [], "no SQL that creates"),
        ("CREATE LIVE TABLE t (\nCONSTRAINT a EXPECT (x = 'a)", [], ":2: this quote"),
        ("CREATE LIVE TABLE t (CONSTRAINT a EXPECT (x > 1) AS SELECT 1", [], ":1: this parenthesis"),
    ],
)
def test_bad_input_is_explained(run, text, options, said):
    ran = run(text, *options)
    assert (ran.exit_code, ran.stdout) == (2, "")
    assert said in " ".join(ran.stderr.split())


@pytest.mark.parametrize(
    ("rest", "named"),
    [
        (", CONSTRAINT odd EXPECT (x > ${limit}))", "odd (line 1)"),
        (", CONSTRAINT odd EXPECT (x) ON VIOLATION QUARANTINE)", "odd (line 1)"),
        (", CONSTRAINT odd EXPECT x < 1)", "odd (line 1)"),
        (", CONSTRAINT odd EXPECT ())", "odd (line 1)"),
        (", EXPECT (x))", "line 1"),
        (");\nALTER TABLE t ADD CONSTRAINT odd EXPECT (x)", "odd (line 2)"),
    ],
)
def test_what_is_not_translated_is_listed(run, rest, named):
    text = f"CREATE LIVE TABLE t (CONSTRAINT fine EXPECT (y){rest}"
    refused, skipped = run(text), run(text, "--skip-unsupported")
    assert (refused.exit_code, named in refused.stderr) == (2, True)
    assert f"# Not translated: {named}" in skipped.stdout
    assert [rule["name"] for rule in yaml.safe_load(skipped.stdout)["rules"]] == ["fine"]
