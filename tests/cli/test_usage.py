"""What the command does before Spark is up."""

import os
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest


def in_a_new_process(*arguments, python=(), **environment):
    line = [sys.executable, *python, "-m", "spark_quality", *arguments]
    return subprocess.run(line, capture_output=True, text=True, env={**os.environ, **environment})


def test_version(command):
    assert command("--version").stdout == f"spark-quality {metadata.version('spark-quality')}\n"


def test_validate_reports_every_file(command):
    Path("a.yml").write_text("name: a\ntaget: {path: t}\nrules: [{name: r, expr: a >}]")
    checked = command("validate a.yml g.yml absent.yml")
    assert checked.exit_code == 2
    assert checked.stdout == "g.yml: valid, gate orders with 3 rules\n"
    assert [line.split(": ")[0] for line in checked.stderr.splitlines()] == ["a.yml:2", "a.yml:3", "absent.yml"]


@pytest.mark.usefixtures("command")
def test_validate_imports_no_spark_and_no_rich():
    checked = in_a_new_process("validate", "g.yml", python=["-X", "importtime"])
    assert checked.returncode == 0
    assert "pydantic" in checked.stderr
    assert "pyspark" not in checked.stderr
    assert "rich.console" not in checked.stderr


def test_help_imports_no_model():
    shown = in_a_new_process("--help", python=["-X", "importtime"])
    assert ("quarantine" in shown.stdout, "typer" in shown.stderr, "pydantic" in shown.stderr) == (True, True, False)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run g.yml --limit 5", "--limit goes with --dry-run"),
        ("run g.yml --dry-run --limit 0", "--limit"),
        ("run g.yml --rerun", "--rerun goes with --run-id"),
        ("run g.yml --var last", "--var takes NAME=VALUE"),
        ("run g.yml --dryrun", "--dry-run"),
        ("quarantine purge g.yml --older-than 6m", "'6 months'"),
        ("quarantine purge g.yml --older-than d", "takes a number"),
        ("run absent.yml", "cannot read the gate file"),
        ("run bare.yml --dry-run", "bare.yml: source: this command needs"),
        ("audit bare.yml", "bare.yml: target: this command needs"),
    ],
)
def test_bad_usage_exits_with_2(command, line, message):
    Path("bare.yml").write_text("name: bare")
    refused = command(line)
    assert (refused.exit_code, refused.stdout) == (2, "")
    assert message in refused.stderr


@pytest.mark.parametrize(
    ("version", "message"), [(None, "No working Java is in JAVA_HOME"), ("1.8.0_402", "Java 8 is too old for Spark")]
)
def test_a_lack_of_java_is_one_line_with_the_remedy(tmp_path, version, message):
    if version:
        java = tmp_path / "bin" / "java"
        java.parent.mkdir()
        java.write_text(f"#!/bin/sh\necho 'openjdk version \"{version}\"' >&2\n")
        java.chmod(0o755)
    failed = in_a_new_process("doctor", JAVA_HOME=str(tmp_path))
    (line,) = failed.stderr.splitlines()
    assert failed.returncode == 1
    assert line.startswith(f"{message}: install a JDK, version 17 or later")


def test_unreachable_delta_jars_are_one_line_with_the_remedy(tmp_path):
    (tmp_path / "ivy.xml").write_text(
        '<ivysettings><settings defaultResolver="empty"/><resolvers><filesystem name="empty">'
        f'<artifact pattern="{tmp_path}/[artifact].[ext]"/></filesystem></resolvers></ivysettings>'
    )
    only_an_empty_folder = f"--conf spark.jars.ivy={tmp_path} --conf spark.jars.ivySettings={tmp_path}/ivy.xml"
    failed = in_a_new_process("doctor", PYSPARK_SUBMIT_ARGS=f"{only_an_empty_folder} pyspark-shell")
    _progress, line = failed.stderr.splitlines()
    assert (failed.returncode, failed.stdout) == (1, "")
    assert line.startswith("Spark could not fetch the Delta jars")
