"""The HTML report, from made-up histories, in headless Chromium."""

import shutil
from dataclasses import replace
from datetime import datetime, timedelta, timezone

import pytest
from playwright.sync_api import sync_playwright

from spark_quality.history.summary import Backlog, Count, History, Period, Run, Sample, SchemaChange, Trend, Worsening
from spark_quality.report import page
from spark_quality.results import Drift, RowCounts, RuleResult, RunResult

NOW = datetime(2026, 1, 31, tzinfo=timezone.utc)
HOSTILE = '"></style><img src=x onerror="document.title=1">' + "w" * 90
ROWS = RowCounts(input=1000, written=900, quarantined=60, dropped=40, flagged=5)
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


def history(name):
    days = [NOW - timedelta(60 - day) for day in range(60)]
    rules = [
        RuleResult("fine", "not_null", "stop", "passed", 1000, 0, "id must not be null"),
        RuleResult("mild", "in_set", "flag", "failed", 1000, 5, "status must be known"),
        RuleResult(name, "expr", "quarantine", "failed", 1000, 60, name),
    ]
    times = dict.fromkeys(("as_of", "started_at", "finished_at"), NOW)
    counts = tuple(Count(1000, day) for day in range(60))
    return History(
        name,
        name,
        NOW,
        RunResult(gate=name, run_id=name, status="succeeded", rows=ROWS, rules={r.name: r for r in rules}, **times),
        runs=(Run(name, "write", "succeeded", NOW, ROWS, "abc", name),),
        periods=tuple(Period(day, day, 1, 0, ROWS) for day in days),
        rules={name: Trend(counts, {name: counts[9], "": counts[1]}, 2, Worsening(counts[10], counts[59]))},
        schema_changes=(SchemaChange(Drift("added", name, None, "int", "added"), NOW, NOW, 1),),
        backlog=Backlog(60, NOW, {"under a day": 60}, {name: 60}),
        samples={name: (Sample({name: name}, {"other": None}),)},
    )


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("google-chrome")
    if chromium is None:
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.mark.parametrize("width", [360, 1280])
def test_the_page_fits_asks_for_nothing_and_keeps_text_as_text(browser, tmp_path, width):
    file = tmp_path / "report.html"
    file.write_text(page.render([history(HOSTILE), History("new", "lake/new", NOW)]), encoding="utf-8")
    tab, requests = browser.new_page(viewport={"width": width, "height": 800}), []
    tab.on("request", lambda request: requests.append(request.url))
    tab.goto(file.as_uri())
    assert tab.locator("summary code").all_inner_texts() == [HOSTILE, "mild", "fine"]
    assert tab.locator("nav .pill").all_inner_texts() == ["SUCCEEDED", "NO RUNS YET"]
    assert not tab.locator("mark").is_visible()
    tab.locator("summary").first.click()
    assert tab.locator("mark").inner_text() == HOSTILE
    assert tab.locator("details[open] rect").count() == 59
    assert "5.90% of the rows broke it in the last three runs, up from 1.00%" in tab.inner_text("details[open]")
    assert (requests, tab.locator("img, script").count()) == ([file.as_uri()], 0)
    assert tab.evaluate("document.documentElement.scrollWidth") <= width


def test_runs_with_no_rows_are_drawn():
    empty = history("g")
    empty = replace(
        empty, latest=replace(empty.latest, rows=RowCounts()), periods=(Period(NOW, NOW, 1, 0, RowCounts()),)
    )
    assert "no rows" in page.render([replace(empty, rules={})])
