import runpy
import tempfile
from pathlib import Path

import pytest

from tests.support import assert_rows

NOTEBOOKS = Path(__file__).parents[1] / "notebooks"


@pytest.fixture
def run(spark, tmp_path, monkeypatch):
    def run(name):
        assert (NOTEBOOKS / name).read_text().startswith("# Databricks notebook source\n")
        monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
        return runpy.run_path(str(NOTEBOOKS / name))

    return run


def test_first_gate(run, capsys):
    rows = run("1_first_gate.py")["result"].rows
    assert (rows.written, rows.flagged, rows.quarantined) == (2, 1, 1)
    assert "id must not be null" in capsys.readouterr().out


@pytest.mark.slow
def test_streaming(run):
    runs = run("2_streaming.py")["runs"].drop("run_id")
    assert_rows(runs, "status, rows_written, rows_quarantined", "'succeeded', 1L, 1L")


@pytest.mark.slow
def test_review_and_replay(run):
    assert run("3_review_and_replay.py")["result"].rows.written == 1
