"""Turn a batch's counts into a verdict, in plain Python."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import TYPE_CHECKING, Any

from spark_quality.report.wording import counted
from spark_quality.results import RowCounts, RuleResult
from spark_quality.rules.base import BLOCKING

if TYPE_CHECKING:
    from spark_quality.config.models import GateSpec
    from spark_quality.engine.batch_rules import BatchCheck
    from spark_quality.engine.checks import Check

_MOST_CAUSES = 3


@dataclass(frozen=True)
class Tally:
    evaluated: int
    failed: int
    faulty: int = 0  # The number of failed rows on which the rule could not be computed.


@dataclass(frozen=True)
class Measured:
    rows: RowCounts
    copies: int = 0  # Written rows that also have a copy in quarantine.
    tallies: Mapping[str, Tally] = field(default_factory=dict)
    batch_values: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)


@dataclass(frozen=True)
class Stop:
    message: str
    rule: str | None = None


@dataclass(frozen=True)
class Verdict:
    rules: Mapping[str, RuleResult]
    stops: Sequence[Stop]


def decide(spec: GateSpec, checks: Sequence[Check], batch_checks: Sequence[BatchCheck], measured: Measured) -> Verdict:
    results, stops = {}, []
    for check in checks:
        tally = measured.tallies[check.name]
        results[check.name] = _row_result(check, tally, measured.rows.input)
        stops += [Stop(f"{check.name}: {reason}", check.name) for reason in _row_stops(check, tally, spec, measured)]
    for batch_check in batch_checks:
        result = results[batch_check.rule.name] = _batch_result(batch_check, measured)
        if result.action == "stop" and result.status != "passed":
            reason = f"this stop rule cannot run: {batch_check.skipped}" if batch_check.skipped else result.message
            stops.append(Stop(f"{result.name}: {reason}", result.name))
    rows = measured.rows
    turned_away = rows.quarantined + rows.dropped
    if _exceeds(turned_away, rows.input, spec.stop_above, judges_shares=rows.input >= spec.stop_min_rows):
        share = _part(turned_away, rows.input)
        said = f"{share} would be quarantined or dropped, and stop_above is {spec.stop_above}"
        stops.append(Stop(said + _main_causes(checks, measured)))
    return Verdict(results, stops)


def _main_causes(checks: Sequence[Check], measured: Measured) -> str:
    """The rules that turned most rows away. A rule that cannot be computed quarantines, whatever its action."""
    tallies = ((check, measured.tallies[check.name]) for check in checks)
    counts = Counter({check.name: own.failed if check.action in BLOCKING else own.faulty for check, own in tallies})
    named = [f"{name} ({counted(count, 'row')})" for name, count in counts.most_common(_MOST_CAUSES) if count]
    return f"; most of them broke {', '.join(named)}" if named else ""


def _row_result(check: Check, tally: Tally, rows: int) -> RuleResult:
    reason = check.skipped
    if reason is None and tally.evaluated == 0:
        reason = "it applied to no row" if rows else "the batch has no rows"
    if reason:
        return RuleResult(check.name, check.check, check.action, "skipped", message=check.sentence, reason=reason)
    status: Any = "failed" if tally.failed else "passed"
    return RuleResult(check.name, check.check, check.action, status, tally.evaluated, tally.failed, check.sentence)


def _row_stops(check: Check, tally: Tally, spec: GateSpec, measured: Measured) -> Iterator[str]:
    judges_shares = measured.rows.input >= spec.stop_min_rows
    only_deletes = measured.rows.input > 0 and tally.evaluated == 0
    if check.action == "stop" and check.skipped and not only_deletes:
        yield f"this stop rule cannot run: {check.skipped}"
    elif check.action == "stop" and tally.failed > tally.faulty:
        yield f"{check.sentence}; {_part(tally.failed - tally.faulty, tally.evaluated)} broke it"
    elif _exceeds(tally.failed, tally.evaluated, check.stop_above, judges_shares=judges_shares):
        yield f"{check.sentence}; {_part(tally.failed, tally.evaluated)} broke it, and stop_above is {check.stop_above}"


def _batch_result(batch_check: BatchCheck, measured: Measured) -> RuleResult:
    rule = batch_check.rule
    sentence = rule._message()
    if batch_check.skipped:
        return RuleResult(rule.name, rule.check, rule.action, "skipped", message=sentence, reason=batch_check.skipped)
    values = measured.batch_values[rule.name]
    judged, failed = rule._counted(values)
    if fault := rule._fault(values):
        return RuleResult(rule.name, rule.check, rule.action, "failed", judged, failed, f"{sentence}; {fault}")
    return RuleResult(rule.name, rule.check, rule.action, "passed", judged, 0, sentence)


def _exceeds(count: int, among: int, limit: str | int | None, *, judges_shares: bool) -> bool:
    if isinstance(limit, str):
        return judges_shares and count * 100 > Fraction(limit[:-1]) * among
    return limit is not None and count > limit


def _part(count: int, among: int) -> str:
    return f"{count:,} of {among:,} rows ({100 * count / among:.4g}%)"
