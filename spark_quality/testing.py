"""Unit-test a gate: give rows, and the outcome that each should have."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any

from spark_quality.errors import ConfigError
from spark_quality.gate import Gate
from spark_quality.rules.base import ACTIONS
from spark_quality.settings import nearest
from spark_quality.spark.session import spark_session

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

__all__ = ["Case", "assert_outcomes"]

_NUMBER = "spark_quality_case"


@dataclass(frozen=True)
class Case:
    """`outcome` is `pass` or the winning action. `rules`, if given, names exactly the rules that the row breaks."""

    row: Mapping[str, Any]
    outcome: str = "pass"
    rules: Iterable[str] | None = None


def assert_outcomes(
    gate: Gate,
    schema: str,
    cases: Iterable[Case],
    *,
    references: Mapping[str, DataFrame] | None = None,
    as_of: datetime | None = None,
) -> None:
    """Judge the rows as one batch with the columns of `schema`, which is DDL. A column that a row lacks is NULL.

    Nothing is written. Raises an AssertionError that lists each case that came out otherwise.
    """
    __tracebackhide__ = True
    listed, spark = list(cases), spark_session()
    if not listed:
        raise ConfigError("There is no case to test.")
    names = spark.createDataFrame([], schema).columns
    for case in listed:
        if case.outcome not in ("pass", *ACTIONS):
            raise ConfigError(f"Unknown outcome {case.outcome!r}. {nearest(case.outcome, ['pass', *ACTIONS])}")
        if unknown := [name for name in case.row if name not in names]:
            raise ConfigError(f"The schema has no column {unknown[0]!r}. {nearest(unknown[0], names)}")
    rows = [(*map(case.row.get, names), number) for number, case in enumerate(listed)]
    frame = spark.createDataFrame(rows, f"{schema}, {_NUMBER} int")
    checked = gate.check(frame, references=references, as_of=as_of).select(_NUMBER, "_dq_outcome", "_dq_violations")
    faults = []
    for number, outcome, violations in sorted(checked.collect()):
        case, broken = listed[number], {violation.rule: violation.message for violation in violations}
        wanted = None if case.rules is None else {case.rules} if isinstance(case.rules, str) else set(case.rules)
        if outcome != case.outcome or wanted not in (None, set(broken)):
            expected = f"{case.outcome} by {', '.join(sorted(wanted))}" if wanted else case.outcome
            faults.append(f"case {number} {dict(case.row)}: expected {expected}, got {outcome}")
            faults += [f"    {rule}: {message}" for rule, message in broken.items()]
    if faults:
        raise AssertionError("\n  ".join([f"Gate {gate.name} judged some rows otherwise:", *faults]))
