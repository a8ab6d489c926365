"""tests/peers/test_gx.py holds each expectation against Great Expectations itself."""

import json

import pytest
import typer
import yaml
from typer.testing import CliRunner

import spark_quality as sq
from spark_quality.cli.commands.imports.gx import gx
from tests.support import frame


def entry(kind, severity="critical", **kwargs):
    return {"type": f"expect_{kind}", "kwargs": kwargs, "meta": {}, "severity": severity}


def not_null(**kwargs):
    return entry("column_values_to_not_be_null", column="a", **kwargs)


@pytest.fixture
def run(tmp_path):
    def command(entries, *options):
        text = entries if isinstance(entries, str) else json.dumps({"name": "s", "expectations": entries}, indent=2)
        (tmp_path / "suite.json").write_text(text, encoding="utf-8-sig", newline="\r\n")
        app = typer.Typer()
        app.command()(gx)
        return CliRunner().invoke(app, [str(tmp_path / "suite.json"), *options])

    return command


def rules_of(ran):
    assert ran.exit_code == 0, ran.stderr
    return yaml.safe_load(ran.stdout)["rules"]


def test_imported_rules_judge_as_the_suite_does(run, spark):
    rows = frame(spark, "a, b, s", "1, 1, 'xa1'", "2, NULL, 'it\\'s'", "9, 3, NULL", "NULL, NULL, 'b'")
    cases = [  # Each with the rows that break it, and whether that stops the run.
        (entry("column_values_to_be_between", column="a", max_value=9, strict_max=True, mostly=0.7), 1, True),
        (entry("column_values_to_be_between", column="a", max_value=8, mostly=0.6), 1, False),
        (not_null(mostly=0.75), 1, False),
        (not_null(row_condition="s != 'b'", condition_parser="pandas"), 0, False),
        (not_null(row_condition="s = 'b' -- only", condition_parser="spark"), 1, True),
        (entry("column_values_to_match_regex", column="s", regex=r"a\d"), 2, True),
        (entry("column_values_to_not_match_regex", "warning", column="s", regex="'"), 1, False),
        (entry("column_values_to_match_like_pattern", column="s", like_pattern="x_1"), 2, True),
        (entry("column_values_to_not_match_like_pattern", column="s", like_pattern="%'%"), 1, True),
        (entry("column_pair_values_to_be_equal", column_A="a", column_B="b"), 2, True),
        (entry("column_values_to_be_of_type", column="a", type_="IntegerType"), 0, False),
        (entry("column_values_to_be_of_type", column="a", type_="StringType"), 1, True),
        (entry("column_mean_to_be_between", column="a", min_value=4), 0, False),
        (entry("table_row_count_to_be_between", min_value=4, strict_min=True), 1, True),
    ]
    rules = rules_of(run([case[0] for case in cases]))
    result = sq.Gate(name="s", rules=rules).dry_run(rows)
    stops = {reason.partition(":")[0] for reason in result.stop_reasons}
    assert [(result.rules[rule["name"]].failed, rule["name"] in stops) for rule in rules] == [c[1:] for c in cases]


def test_action_is_for_critical_row_rules(run):
    entries = [not_null(), not_null(mostly=0.99), not_null(severity="info"), entry("table_row_count_to_equal", value=1)]

    def actions(*options):
        return [(rule["action"], rule.get("stop_above")) for rule in rules_of(run(entries, *options))]

    assert actions() == [("stop", None), ("warn", "1%"), ("warn", None), ("stop", None)]
    assert actions("--action", "drop") == [("drop", None), ("drop", "1%"), ("warn", None), ("stop", None)]
    assert run(entries, "--action", "dorp").exit_code == 2


def test_a_tolerance_that_a_warning_cannot_keep_is_told(run):
    assert "the suite only of more than 10%" in run([not_null(severity="warning", mostly=0.9)]).stdout


@pytest.mark.parametrize(
    ("condition", "where"),
    [
        ('col("b").notNull()', "`b` IS NOT NULL"),
        ('col("b") >= date("2026-01-01")', "`b` >= '2026-01-01'"),
        ({"column": {"name": "a"}, "operator": "!=", "other_column": {"name": "b"}}, "`a` != `b`"),
        ("`b c` > -1 & d == 'x|`y`'", "(`b c` > -1) AND (`d` = 'x|`y`')"),
        ({"column": {"name": "b`"}, "operator": "IN", "parameter": ["it's"]}, r"`b``` IN ('it\'s')"),
    ],
)
def test_row_conditions_become_sql(run, condition, where):
    assert rules_of(run([not_null(row_condition=condition)]))[0]["where"] == where


def test_text_is_no_variable(run, tmp_path):
    (tmp_path / "gate.yml").write_text(
        run([entry("column_values_to_be_in_set", column="a", value_set=["${x}"])]).stdout
    )
    assert sq.Gate.from_yaml(tmp_path / "gate.yml")._spec.rules[0].values == ("${x}",)


@pytest.mark.parametrize(
    ("odd", "said"),
    [
        (entry("column_values_to_be_increasing", column="a"), "to_be_increasing on a: no rule"),
        (not_null(colour="red"), "colour: unexpected"),
        (not_null(windows=[{"range": 3}]), "windows: unexpected"),
        (not_null(mostly={"$PARAMETER": "m"}), "suite parameter"),
        (not_null(mostly=95), "from 0 to 1"),
        (not_null(severity="fatal"), "severity"),
        (not_null(row_condition="len(b) > 1"), "row_condition"),
        (not_null(row_condition="b > @limit"), "row_condition"),
        (not_null(row_condition={"type": "and", "conditions": []}), "row_condition"),
        (entry("column_values_to_be_unique"), "column: missing"),
        (entry("column_values_to_be_between", column="a"), "give a lower bound"),
        (entry("column_values_to_match_regex", column="a", regex="(?P<n>a)"), "Java lacks"),
        (entry("column_values_to_be_of_type", column="a", type_="object"), "object"),
        (entry("column_values_to_be_of_type", column="a", type_="str", mostly=0.5), "mostly"),
        (entry("column_to_exist", column="a", column_index=0), "column_index"),
    ],
)
def test_what_is_not_translated_is_listed(run, odd, said):
    refused, skipped = run([not_null(), odd]), run([not_null(), odd], "--skip-unsupported")
    assert (refused.exit_code, refused.stdout) == (2, "")
    assert said in " ".join(refused.stderr.split())
    assert (len(rules_of(skipped)), said in skipped.stdout) == (1, True)


@pytest.mark.parametrize("text", ["", "[]", '{"expectations": [{"kind": "x", "kwargs": {}}]}'])
def test_other_files_are_refused(run, text):
    ran = run(text)
    assert (ran.exit_code, " is not " in " ".join(ran.stderr.split())) == (2, True)


def test_a_suite_of_version_0_18_gives_the_same_gate(run):
    entries = [
        not_null(mostly=0.9, row_condition='col("b").notnull()'),
        entry("column_values_to_be_between", column="a", min_value=1),
        entry("column_pair_values_a_to_be_greater_than_b", column_A="a", column_B="b"),
    ]
    former = [
        {
            "expectation_type": new["type"].replace("a_to_be_greater_than_b", "A_to_be_greater_than_B"),
            "ge_cloud_id": "1",
        }
        | {"kwargs": {**new["kwargs"], "parse_strings_as_datetimes": False, "output_strftime_format": None}}
        for new in entries
    ]
    suite = {"expectation_suite_name": "s", "data_asset_type": None, "expectations": former}
    assert yaml.safe_load(run(json.dumps(suite)).stdout) == {"name": "s", "rules": rules_of(run(entries))}
    former[1]["kwargs"]["parse_strings_as_datetimes"] = True
    assert "parse_strings_as_datetimes" in run(json.dumps(suite)).stderr


@pytest.mark.parametrize(("keys", "only"), [({}, True), ({"exact_match": None}, None), ({"exact_match": False}, None)])
def test_an_exact_match_of_null_allows_other_columns(run, keys, only):
    assert rules_of(run([entry("table_columns_to_match_set", column_set=["a"], **keys)]))[0].get("only") == only
