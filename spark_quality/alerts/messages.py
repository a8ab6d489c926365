"""Which events of a run an alert asks for, and the plain text that tells of them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from spark_quality.alerts.advice import Advice
from spark_quality.config.alerts import Alert, Event
from spark_quality.report import wording
from spark_quality.results import RunResult

_MOST_FINDINGS, _LONGEST_LINE = 10, 700


@dataclass(frozen=True)
class Message:
    result: RunResult
    events: tuple[Event, ...]
    title: str
    body: str


def compose(alert: Alert, result: RunResult, advice: Advice) -> Message | None:
    found = [(event, text) for event, text in _findings(result, alert) if event in alert.when]
    if not found:
        return None
    events = tuple(dict.fromkeys(event for event, _ in found))
    noun = "run" if result.kind == "write" else result.kind
    ending: str = result.status
    if result.status == "succeeded":
        ending += (
            " with schema drift"
            if events == ("drift",)
            else " with failed rules"
            if "rule_failed" in events
            else " with an anomaly"
        )
    headline = f"Gate {result.gate}: {noun} {result.run_id} {ending}"
    texts = [text for _, text in found if text]
    lines = [headline, *(f"- {text}" for text in texts[:_MOST_FINDINGS])]
    if rest := texts[_MOST_FINDINGS:]:
        lines.append(f"- and {len(rest):,} more")
    if result.status != "failed" and result.kind != "monitor":
        lines.append(", ".join(f"{line.label.strip()}: {line.rows:,}" for line in wording.row_lines(result)))
    lines = [wording.shortened(wording.printable(line), _LONGEST_LINE) for line in lines]
    lines.append(wording.printable(f"Next: {advice.after(events)}"))  # A command that is cut could not be pasted.
    # Services escape a body for its format, but put a title into headers and markup as it is.
    title = re.sub(r"[^\w .,:/+-]", "_", wording.shortened(headline, 200))
    return Message(result, events, title, "\n".join(lines))


def _findings(result: RunResult, alert: Alert) -> Iterator[tuple[Event, str]]:
    """Each event with its line. A rule whose stop reason is in the message needs no second line."""
    only = alert.rules
    if result.status == "failed":
        yield "failed", result.error or "the run failed"
    reasons = [text for text in result.stop_reasons if not only or text.startswith(tuple(f"{name}: " for name in only))]
    for reason in reasons:
        yield "stopped", reason
    for drift in result.drift:
        yield "drift", wording.drift_sentence(drift)
    for line in wording.rule_lines(result):
        if line.status == "failed" and (not only or line.name in only):
            rule = result.rules[line.name]
            is_told = "stopped" in alert.when and any(text.startswith(f"{rule.name}: {line.note}") for text in reasons)
            count = f"; {rule.failed:,} of {rule.evaluated:,} rows broke it" if wording.counts_rows(rule) else ""
            event: Event = "anomaly" if rule.check == "monitor" else "rule_failed"
            yield event, "" if is_told else f"{rule.name} ({rule.action}): {line.note}{count}"
