import email
import email.policy
import pickle
import subprocess
import sys
import threading
from dataclasses import replace
from datetime import datetime, timezone

import pytest

import spark_quality as sq
from spark_quality.alerts import announce, outbox
from spark_quality.results import Drift, RowCounts, RuleResult

NOW = datetime(2026, 1, 31, tzinfo=timezone.utc)
CLEAN = sq.RunResult(gate="orders", run_id="r1", status="succeeded", as_of=NOW, started_at=NOW, finished_at=NOW)
BROKEN = {"paid": RuleResult("paid", "expr", "quarantine", "failed", 10, 2, "amount must be positive")}
QUARANTINED = replace(CLEAN, rules=BROKEN, rows=RowCounts(input=10, written=8, quarantined=2))
STOPPED = replace(CLEAN, status="stopped", rules=BROKEN, stop_reasons=("paid: too many",))
FAILED = replace(CLEAN, status="failed", error="the disk is full")
DRIFTED = replace(CLEAN, drift=(Drift("added", "note", None, "string", "added"),))
ODD = replace(CLEAN, rules={"volume": RuleResult("volume", "monitor", "warn", "failed", 1, 1, "too few rows")})
MARKUP = replace(STOPPED, run_id="r1\r\nBcc: x@example.com", stop_reasons=("<b>bold</b> [link](x) *é*",))


def spec_with(*alerts):
    return sq.Gate(name="orders", rules=[{"name": name, "expr": "true"} for name in ("paid", "p")], alerts=alerts)._spec


def send(result, *alerts):
    announce(spec_with(*alerts), result)
    assert outbox.OUTBOX.wait()


@pytest.mark.parametrize(
    ("result", "settings", "events", "words"),
    [
        (STOPPED, {}, ["stopped"], ["Gate orders: run r1 stopped", "paid: too many", "`gate.dry_run(df)`"]),
        (STOPPED, {"when": ["rule_failed", "stopped"], "rules": "paid"}, ["stopped", "rule_failed"], []),
        (replace(STOPPED, kind="audit"), {}, ["stopped"], ["audit r1", "The table is unchanged"]),
        (FAILED, {"rules": "p"}, ["failed"], ["the disk is full"]),
        (DRIFTED, {"when": "drift"}, ["drift"], ["new column note"]),
        (ODD, {"when": ["anomaly", "rule_failed"]}, ["anomaly"], ["volume"]),
        (QUARANTINED, {"when": "rule_failed"}, ["rule_failed"], ["paid (quarantine)", "2 of 10", "gate.replay("]),
    ],
)
def test_a_webhook_gets_the_run(http, result, settings, events, words):
    send(result, {"webhook": f"http://me:p%40ss@{http.at}/in?key=1", **settings})
    (post,) = http.posts
    summary = post.body.pop("summary")
    assert post.body == {**result.to_dict(), "events": events}
    assert [word for word in words if word not in summary] == []
    assert (post.path, post.headers["Authorization"]) == ("/in?key=1", "Basic bWU6cEBzcw==")


@pytest.mark.parametrize(
    ("result", "settings"),
    [
        (CLEAN, {"when": ["stopped", "failed", "drift", "anomaly", "rule_failed"]}),
        (QUARANTINED, {}),
        (STOPPED, {"when": ["stopped", "rule_failed"], "rules": "p"}),
        (replace(STOPPED, dry_run=True), {}),
        (replace(QUARANTINED, already_committed=True), {"when": "rule_failed"}),
    ],
)
def test_what_was_not_asked_for_is_not_sent(result, settings):
    heard = []
    send(result, {"callback": heard.append, **settings})
    assert heard == []


def test_a_long_message_keeps_its_advice(http):
    send(replace(STOPPED, stop_reasons=("x" * 5000,) * 50), {"to": f"json://{http.at}"})
    *findings, more, _, advice = http.posts[0].body["message"].splitlines()
    assert (max(map(len, findings)), more, advice[:5]) == (700, "- and 40 more", "Next:")


@pytest.mark.parametrize(("option", "is_cut"), [("", True), ("?overflow=upstream", False)])
def test_a_message_is_cut_to_the_limit_of_its_service(http, option, is_cut):
    send(replace(STOPPED, stop_reasons=("x" * 700,) * 10), {"to": f"mmost://{http.at}/token{option}"})
    (post,) = http.posts
    assert "Gate orders: run r1 stopped" in post.body["text"]
    assert (len(post.body["text"]) <= 4000) == is_cut


def test_text_stays_text_in_an_email(smtp):
    send(MARKUP, {"to": f"mailto://{smtp.at}?from=gate@example.com&to=team@example.com"})
    mail = email.message_from_bytes(smtp.mails[0], policy=email.policy.default)
    assert mail["Subject"] == "Gate orders: run r1__Bcc: x_example.com stopped"
    assert mail["Bcc"] is None
    body = mail.get_body(["html", "plain"])  # Which of them depends on Apprise's version.
    assert {"html": "&lt;b&gt;bold&lt;/b&gt;", "plain": "<b>bold</b>"}[body.get_content_subtype()] in body.get_content()


def test_text_stays_text_in_markdown(http):
    send(MARKUP, {"to": f"json://{http.at}?format=markdown"})
    assert r"\<b\>bold\</b\> \[link\]\(x\) \*é\*" in http.posts[0].body["message"]


def test_a_failure_to_send_is_one_warning_without_the_url(http, dead, caplog):
    def raises(_):
        raise SystemExit("s3cret")

    caplog.set_level(1)
    places = [f"{dead}/s3cret", f"{http.at}/500/s3cret", f"me:s3cret@{http.at}/401"]
    alerts = [{key: f"{scheme}://{place}"} for key, scheme in (("to", "json"), ("webhook", "http")) for place in places]
    send(STOPPED, *alerts, {"webhook": f"http://{http.at}/302/s3cret"}, {"callback": raises})
    assert sorted(line.split()[2] for line in caplog.messages) == [f"alerts[{index}]" for index in range(8)]
    assert "s3cret" not in caplog.text


def test_a_backlog_is_bounded_and_a_stop_goes_first():
    release, other, heard = threading.Event(), threading.Event(), []
    slow = {"callback": lambda result: release.wait() and heard.append(result.run_id), "when": "rule_failed"}
    spec = spec_with(slow, {"callback": lambda _: other.set()})
    for number in range(100):
        announce(spec, replace(STOPPED if number == 50 else QUARANTINED, run_id=str(number)))
    assert other.wait(60)
    release.set()
    assert outbox.OUTBOX.wait()
    assert heard == ["0", "50", *map(str, range(81, 100))]


def test_hanging_destinations_take_a_bounded_number_of_threads():
    release, heard = threading.Event(), []
    alerts = [{"callback": lambda result: release.wait() and heard.append(result)} for _ in range(70)]
    announce(spec_with(*alerts), STOPPED)
    release.set()
    assert outbox.OUTBOX.wait()
    assert len(heard) == outbox.MOST_DESTINATIONS


def test_a_short_job_sends_its_alerts_and_ends_though_others_hang(http):
    alerts = [
        {"to": f"json://{http.at}/hang?rto=600"},
        {"to": f"json://{http.at}/a"},
        {"webhook": f"http://{http.at}/b"},
    ]
    code = """
import pickle, sys
from spark_quality.alerts import announce, outbox
outbox.EXIT_WAIT_SECONDS = 5
announce(*pickle.load(sys.stdin.buffer))
sys.exit(3)
"""
    job = pickle.dumps((spec_with(*alerts), STOPPED))
    ended = subprocess.run([sys.executable, "-c", code], input=job, capture_output=True, timeout=120)
    assert (ended.returncode, ended.stderr) == (3, b"Still not sent: alerts[0] of gate orders, run r1\n")
    assert sorted(post.path for post in http.posts) == ["/a", "/b"]
