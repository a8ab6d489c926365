"""Unit-test a gate: give rows, and the outcome that each should have."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import TYPE_CHECKING, Any

from spark_quality import sql
from spark_quality.errors import ConfigError
from spark_quality.gate import Gate
from spark_quality.rules.base import ACTIONS
from spark_quality.settings import nearest
from spark_quality.spark.session import spark_session

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

    from spark_quality.engine.task import Task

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
    stored: Iterable[Mapping[str, Any]] | None = None,
    references: Mapping[str, DataFrame] | None = None,
    as_of: datetime | None = None,
) -> None:
    """Judge the rows as one batch with the columns of `schema`, which is DDL. A column that a row lacks is NULL.

    `stored` gives the target's rows for `scope: target`, in the same columns, and the target is then not read.
    Nothing is written. Raises an AssertionError that lists each case that came out otherwise.
    """
    from spark_quality.engine.plan import build
    from spark_quality.engine.routing import Routes
    from spark_quality.runs import inputs

    __tracebackhide__ = True
    listed, spark = list(cases), spark_session()
    if not listed:
        raise ConfigError("There is no case to test.")
    for case in listed:
        if case.outcome not in ("pass", *ACTIONS):
            raise ConfigError(f"Unknown outcome {case.outcome!r}. {nearest(case.outcome, ['pass', *ACTIONS])}")
    task = inputs.task(
        gate._spec, _frame(spark, schema, [case.row for case in listed]), references, as_of, numbered=False
    )
    if stored is not None:
        target = _as_stored(replace(task, frame=_frame(spark, schema, list(stored))))
        task = replace(task, surroundings=replace(task.surroundings, target=lambda: target))
    plan = build(task)
    checked = Routes(plan).annotated(plan.batch.layers.settle()).select(_NUMBER, "_dq_outcome", "_dq_violations")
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


def _frame(spark: SparkSession, schema: str, rows: Sequence[Mapping[str, Any]]) -> DataFrame:
    names = spark.createDataFrame([], schema).columns
    for unknown in (name for row in rows for name in row if name not in names):
        raise ConfigError(f"The schema has no column {unknown!r}. {nearest(unknown, names)}")
    numbered = [(*map(row.get, names), number) for number, row in enumerate(rows)]
    return spark.createDataFrame(numbered, f"{schema}, {_NUMBER} int")


def _as_stored(task: Task) -> DataFrame:
    """The rows as the gate would have stored them: renamed, converted and with their computed columns."""
    from spark_quality.engine.plan import build

    batch = build(replace(task, rules=())).batch
    rows = batch.layers.settle()
    if batch.faults and (unfit := rows.where(f"NOT {batch.sound(batch.columns)}").select(_NUMBER).take(1)):
        raise ConfigError(f"Stored row {unfit[0][0]} does not fit the types in schema.columns.")
    return rows.selectExpr(*map(sql.name, batch.columns))
