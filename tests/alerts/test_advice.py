"""The text of an alert: its commands can be pasted, and it says each thing once."""

import re
import shlex
from dataclasses import replace
from datetime import datetime, timezone

import pytest
import typer

import spark_quality as sq
from spark_quality.alerts import messages
from spark_quality.alerts.advice import Advice
from spark_quality.cli import app
from spark_quality.config.alerts import Alert
from spark_quality.results import RowCounts, RuleResult

NOW = datetime(2026, 1, 31, 8, tzinfo=timezone.utc)
CLEAN = sq.RunResult(gate="orders", run_id="r1", status="succeeded", as_of=NOW, started_at=NOW, finished_at=NOW)
STOPPED = replace(CLEAN, status="stopped", stop_reasons=("paid: too many",))
BROKEN = replace(CLEAN, rules={"paid": RuleResult("paid", "expr", "warn", "failed", 10, 2, "it must be paid")})
ODD = {"volume": RuleResult("volume", "monitor", "stop", "failed", 1, 1, "too few rows")}
EVERYTHING = Alert(callback=print, when=("stopped", "failed", "drift", "anomaly", "rule_failed"))
GATE = """
name: orders
extends: ${base}.yml
source:
  path: s3a://id:${login}@bucket/${day}.csv
  options: {fs.key: "${option}"}
target: {path: "${lake}"}
alerts: [{webhook: "http://127.0.0.1/${hook}"}]
rules: [{name: r, expr: "a != '${api_token}'"}]
"""
SHOWN = {"base": "shared", "day": "it's $(today)", "lake": "lake/" + "x" * 800, "least": "5"}
SECRETS = {name: f"s3cret-{name}" for name in ("login", "option", "hook", "api_token", "unused")}


@pytest.fixture
def file(tmp_path):
    (tmp_path / "shared.yml").write_text("stop_min_rows: ${least}")
    (tmp_path / "my gate.yml").write_text(GATE)
    return tmp_path / "my gate.yml"


def text_of(result, gate):
    return messages.compose(EVERYTHING, result, Advice(gate._spec, result)).body


@pytest.mark.parametrize(
    ("result", "commands"),
    [
        (STOPPED, ["run"]),
        (BROKEN, ["run"]),
        (replace(BROKEN, rows=RowCounts(quarantined=2)), ["quarantine list", "quarantine replay"]),
        (replace(STOPPED, kind="audit"), ["audit"]),
        (replace(STOPPED, kind="monitor", rules=ODD), ["monitor check", "monitor accept"]),
    ],
)
def test_each_command_can_be_pasted_and_holds_no_secret(file, monkeypatch, result, commands):
    monkeypatch.chdir(file.parent)
    text = text_of(result, sq.Gate.from_yaml(file.name, SHOWN | SECRETS))
    assert "s3cret" not in text
    assert "Add --var for login, option, hook, api_token:" in text
    for line, name in zip(re.findall(r"`spark-quality ([^`]*)`", text), commands, strict=True):
        command = typer.main.get_command(app)
        for word in name.split():
            command = command.commands[word]
        given = command.make_context(name, shlex.split(line.removeprefix(name))).params
        assert str(given["file"]) == str(file)
        assert dict(pair.split("=", 1) for pair in given["variables"]) == SHOWN
        assert name not in ("run", "monitor check") or datetime.fromisoformat(given["as_of"]) == NOW


def test_a_gate_without_a_source_is_not_sent_to_a_command_that_needs_one(tmp_path):
    (tmp_path / "g.yml").write_text("name: g")
    assert "See why with `gate.dry_run(df)`" in text_of(STOPPED, sq.Gate.from_yaml(tmp_path / "g.yml"))


def test_a_failure_of_a_gate_that_loaded_does_not_advise_validate(file):
    failed = replace(CLEAN, status="failed", error="the disk is full")
    assert "validate" not in text_of(failed, sq.Gate.from_yaml(file, SHOWN | SECRETS)).replace(str(file), "")


def test_a_monitor_s_stop_is_said_once():
    result = replace(STOPPED, rules=ODD, stop_reasons=("volume: too few rows",))
    for when in (("stopped", "anomaly"), ("anomaly",), ("stopped",)):
        message = messages.compose(Alert(callback=print, when=when), result, Advice(sq.Gate(name="g")._spec, result))
        assert (message.body.count("too few rows"), message.events) == (1, when)


def test_groups_are_not_called_rows():
    rule = RuleResult("n", "row_count", "warn", "failed", 12, 2, "it must be 5; 2 of 12 groups broke it")
    lines = text_of(replace(CLEAN, rules={"n": rule}), sq.Gate(name="g")).splitlines()
    assert lines[1] == "- n (warn): it must be 5; 2 of 12 groups broke it"
