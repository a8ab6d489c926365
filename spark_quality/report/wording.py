"""The words and the order that every rendering of a result shares."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    from spark_quality.history.summary import Run, Worsening
    from spark_quality.results import Drift, RuleResult, RunResult

Tone = Literal["good", "caution", "bad", "quiet"]

_WORST_FIRST = ("stop", "quarantine", "drop", "flag_and_quarantine", "flag", "warn")
_STATUSES = ("failed", "skipped", "passed")
BATCH_CHECKS = ("row_count", "aggregate", "freshness", "no_gaps", "reconcile", "query", "has_columns")


class RowLine(NamedTuple):
    label: str
    rows: int
    share: str
    tone: Tone


class RuleLine(NamedTuple):
    status: str
    name: str
    action: str
    failed: str
    share: str
    note: str
    tone: Tone


def printable(text: str) -> str:
    """Spell out control and invisible characters, so that a user's text cannot move the cursor or fake a line."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def share(part: int, whole: int) -> str:
    """A percentage that reads 0% only for none and 100% only for all."""
    if not whole:
        return ""
    if part in (0, whole):
        return "100%" if part else "0%"
    percent = 100 * part / whole
    return "<0.01%" if percent < 0.01 else ">99.99%" if 99.99 < percent < 100 else f"{percent:.2f}%"


def verdict(result: RunResult) -> tuple[str, str, Tone]:
    """The status in a word, and what it meant for the data."""
    tone: Tone = "good" if result.status == "succeeded" else "bad"
    if result.dry_run:
        word = {"succeeded": "WOULD SUCCEED", "stopped": "WOULD STOP", "failed": "FAILED"}[result.status]
        return word, "dry run, nothing was stored", tone
    if result.already_committed:
        return "ALREADY COMMITTED", "this run landed before, so nothing was written again", tone
    if result.kind == "replay" and not result.rows.input:
        return "NOTHING TO REPLAY", "no pending record was chosen", "quiet"
    if result.kind == "monitor":
        return "NORMAL" if result.status == "succeeded" else "UNUSUAL", "the target is unchanged", tone
    if result.kind == "backfill":
        return "LEARNED", "the target is unchanged", tone
    if result.kind == "audit":
        return result.status.upper(), "audit, the target is unchanged", tone
    if result.status == "stopped":
        return "STOPPED", "no data was written", tone
    version = "" if result.target_version is None else f"the target is at version {result.target_version}"
    return result.status.upper(), result.error or version, tone


def details(result: RunResult) -> str:
    seconds = (result.finished_at - result.started_at).total_seconds()
    source = f", from {result.source}" if result.source else ""
    return f"run {result.run_id}, {seconds:.1f} s{source}"


def row_lines(result: RunResult) -> list[RowLine]:
    """Where the rows went. A dry run or an audit says where they would go."""
    if result.kind in ("monitor", "backfill"):
        return []
    rows = result.rows
    would = "would be " if result.dry_run or result.kind == "audit" else ""
    places: list[tuple[str, int, Tone]] = [
        (f"{would}written", rows.written, "good"),
        ("  of those flagged", rows.flagged, "caution"),
        (f"{would}quarantined", rows.quarantined, "caution"),
        (f"{would}dropped", rows.dropped, "caution"),
        (f"{would}deleted", rows.deleted, "quiet"),
        (f"{would}superseded", rows.superseded, "quiet"),
        (f"{would}held back", rows.held, "bad"),
    ]
    lines = [RowLine(label, count, share(count, rows.input), tone) for label, count, tone in places if count]
    return [RowLine("input rows", rows.input, "", "quiet"), *lines]


def drift_sentence(drift: Drift) -> str:
    change = {
        "added": f"new column {drift.column} ({drift.new_type})",
        "missing": f"missing column {drift.column}" + (f" ({drift.old_type})" if drift.old_type else ""),
        "type_changed": f"{drift.column} is {drift.old_type} in the target and {drift.new_type} in the batch",
        "renamed": f"{drift.old_column} is now {drift.column}",
    }[drift.kind]
    return f"{change}: {drift.action}"


def run_status(run: Run) -> str:
    if run.kind == "certify":
        return f"certified by {run.certified_by}"
    return run.status if run.kind == "write" else f"{run.kind} {run.status}"


def worsening_sentence(change: Worsening, rule: RuleResult | None = None) -> str:
    judged = "rows" if rule is None or counts_rows(rule) else "groups" if rule.evaluated > 1 else "batches"
    before, now = (share(count.failed, count.evaluated) for count in (change.before, change.now))
    return f"{now} of the {judged} broke it in the last three runs, up from {before}"


def rule_change_sentence(added: Sequence[str], removed: Sequence[str]) -> str:
    parts = [f"{verb} {', '.join(names)}" for verb, names in (("added", added), ("removed", removed)) if names]
    return "; ".join(parts) or "a setting of a rule or of the schema changed"


def notes_title(result: RunResult) -> str:
    return "Left in quarantine" if result.kind == "replay" else "Notes"


def anomalies(result: RunResult) -> list[str]:
    """The findings that say more than their monitor's own line."""
    said = [item.message for item in result.findings if item.message != result.rules[item.monitor].message]
    return [*said[:10], *([f"and {len(said) - 10:,} more"] if said[10:] else [])]


def rules_summary(result: RunResult) -> str:
    statuses = [rule.status for rule in result.rules.values()]
    return ", ".join(f"{statuses.count(status):,} {status}" for status in _STATUSES if status in statuses)


def rule_lines(result: RunResult) -> list[RuleLine]:
    """Failed rules by the weight of their action and then by rows, then the skipped, then the passed."""

    def rank(rule: RuleResult) -> tuple[int, int, int]:
        weight = _WORST_FIRST.index(rule.action) if rule.status == "failed" else 0
        return _STATUSES.index(rule.status), weight, -rule.failed

    rules = sorted(result.rules.values(), key=rank)
    # A wide CSV file has a type check for each column. Those that passed share a line.
    folded = {rule.name for rule in rules if (rule.check, rule.status) == ("type", "passed")}
    lines = [_rule_line(rule) for rule in rules if rule.name not in folded]
    if folded:
        lines.append(RuleLine("passed", f"the types of {counted(len(folded), 'column')}", "", "0", "", "", "good"))
    return lines


def _rule_line(rule: RuleResult) -> RuleLine:
    if rule.status == "skipped":
        return RuleLine(rule.status, rule.name, rule.action, "", "", rule.reason or "", "quiet")
    if rule.check == "monitor":
        tone: Tone = "good" if rule.status == "passed" else "bad" if rule.action == "stop" else "caution"
        return RuleLine(rule.status, rule.name, rule.action, "", "", rule.message, tone)
    if rule.status == "passed":
        return RuleLine(rule.status, rule.name, rule.action, "0" if counts_rows(rule) else "", "", "", "good")
    note = ": ".join(filter(None, (rule.message, rule.reason)))
    tone = "bad" if rule.action == "stop" else "caution"
    failed, portion = f"{rule.failed:,}", share(rule.failed, rule.evaluated)
    if not counts_rows(rule):  # The note has the figure of a rule that judged the batch as one.
        failed, portion = (f"{failed} of {rule.evaluated:,} groups", portion) if rule.evaluated > 1 else ("", "")
    return RuleLine(rule.status, rule.name, rule.action, failed, portion, note, tone)


def counts_rows(rule: RuleResult) -> bool:
    return rule.check not in (*BATCH_CHECKS, "monitor")


def shortened(text: str, longest: int) -> str:
    return text if len(text) <= longest else f"{text[: longest - 3]}..."
