"""A monitor's verdicts in words."""

from __future__ import annotations

from datetime import time

from spark_quality.monitors.metrics import METRICS
from spark_quality.monitors.series import Outcome, Reading
from spark_quality.monitors.settings import Monitor
from spark_quality.results import Finding, RuleResult
from spark_quality.rules import durations


def skipped(monitor: Monitor, reason: str) -> RuleResult:
    return RuleResult(monitor.name, "monitor", monitor.action, "skipped", message=monitor.subject(), reason=reason)


def result(monitor: Monitor, outcome: Outcome) -> RuleResult:
    """A monitor's result. The message reaches errors and alerts, so it names no segment and no single row's value."""
    if not outcome.judged:
        return skipped(monitor, outcome.lacking)
    unusual = [item for item in outcome.judged if item.verdict == "anomalous"]
    latest = max(unusual or outcome.judged, key=lambda item: item.at)
    message = _sentence(
        monitor, latest, " in a segment" * bool(latest.segment), METRICS[monitor.metric].is_a_rows_value
    )
    message += f"; {len(unusual) - 1:,} more were unusual" if unusual[1:] else ""
    if unusual:
        return RuleResult(monitor.name, "monitor", monitor.action, "failed", len(outcome.judged), len(unusual), message)
    return RuleResult(monitor.name, "monitor", monitor.action, "passed", len(outcome.judged), 0, message)


def finding(monitor: Monitor, item: Reading) -> Finding:
    message = _sentence(monitor, item, f" for {item.segment}" if item.segment else "", False)
    return Finding(monitor.name, item.segment or None, item.at, item.value or 0.0, item.low, item.high, message)


def figure(metric: str, value: float) -> str:
    if metric == "freshness":
        return durations.rounded(value)
    if (kind := METRICS[metric].kind) in ("rate", "shift"):
        return f"{100 * value:.3g}%"
    return f"{value:,.0f}" if kind == "count" or abs(value) >= 1000 else f"{value:.4g}"


def _sentence(monitor: Monitor, item: Reading, segment: str, hidden: bool) -> str:
    day = f"{item.at:%Y-%m-%d}" if item.at.time() == time() else f"{item.at:%Y-%m-%d %H:%M}"
    subject = f"{monitor.subject()}{segment}{f' in the bucket of {day}' if monitor.timestamp_column else ''}"
    value, side = item.value or 0.0, "within"
    if item.verdict != "normal":
        side = "below" if item.low is not None and value < item.low else "above"
    end = ", which was accepted" if item.verdict == "accepted" else ""
    if hidden:
        return f"{subject} is {side} the expected range{end}"
    low, high = (edge if edge is None else figure(monitor.metric, edge) for edge in (item.low, item.high))
    span = f"{low} to {high}" if low and high else f"at least {low}" if low else f"at most {high}"
    return f"{subject} is {figure(monitor.metric, value)}, {side} the expected range of {span}{end}"
