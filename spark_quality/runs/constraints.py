"""The CHECK constraints that a gate's blocking rules imply, to guard its table from other writers."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal, NoReturn

from pyspark.sql import SparkSession
from pyspark.sql.types import StructType

from spark_quality import sql
from spark_quality.config.models import GateSpec
from spark_quality.errors import SparkQualityError
from spark_quality.lake.tables import GateTables
from spark_quality.lake.target import TargetTable
from spark_quality.rules.base import BLOCKING, RowRule, Unfit
from spark_quality.runs.inputs import now
from spark_quality.spark.errors import is_analysis_error, safe_message
from spark_quality.spark.parser_settings import reads_no_escapes
from spark_quality.sql.fields import Field, find
from spark_quality.sql.pattern_calls import bounded
from spark_quality.sql.portable import portable
from spark_quality.sql.reading import at_time, tokens


@dataclass(frozen=True)
class Constraint:
    rule: str
    state: Literal["missing", "outdated", "present", "added", "broken", "unsupported"]
    name: str = ""
    condition: str = ""
    statements: tuple[str, ...] = ()
    reason: str = ""


def implied(spark: SparkSession, spec: GateSpec, *, apply: bool = False) -> list[Constraint]:
    target = GateTables(spark, spec).target
    if (stored := target.describe()) is None:
        raise SparkQualityError(f"The target {target} does not exist yet. Run the gate once first.")
    found = []
    for item in _conditions(spec, target, stored.schema):
        old = stored.constraints.get(item.name)
        if item.state == "missing" and old is not None:
            same = _words(old) in (_words(item.condition), _words(portable(item.condition)))
            drop = f"ALTER TABLE {target.name} DROP CONSTRAINT {item.name}"
            item = replace(item, state="present" if same else "outdated", statements=(drop, *item.statements))
        found.append(item)
    return [_settled(item, target, apply) if item.state in ("missing", "outdated") else item for item in found]


def _words(condition: str) -> list[str]:
    return [token.text for token in tokens(condition)]


def _conditions(spec: GateSpec, target: TargetTable, schema: StructType) -> Iterator[Constraint]:
    names: set[str] = set()
    for rule in spec.rules:
        if not isinstance(rule, RowRule) or rule.action not in BLOCKING:
            continue
        name = "dq_" + re.sub(r"[^a-z0-9]", "_", rule.name.lower())
        while name in names:
            name += "_"
        names.add(name)
        scope = _OneRow(schema)
        try:
            valid = rule._valid(scope)
            condition = sql.all_of([*(f"{cause} IS NULL" for cause in scope.faults), valid]) if scope.faults else valid
            if rule.where:
                condition = f"IF({sql.is_true(scope.expression(rule.where))}, {condition}, true)"
            if sql.unshielded(condition) != condition:
                raise Unfit("Spark would fill in the ${...} in a column's name whenever Delta reads the constraint")
        except Unfit as unfit:
            yield Constraint(rule.name, "unsupported", reason=str(unfit))
            continue
        # People read a constraint, so its strings have escapes wherever the session reads those.
        condition = portable(condition) if reads_no_escapes(target.spark) else sql.readable(condition)
        add = f"ALTER TABLE {target.name} ADD CONSTRAINT {name} CHECK ({condition})"
        yield Constraint(rule.name, "missing", name, condition, (add,))


def _settled(item: Constraint, target: TargetTable, apply: bool) -> Constraint:
    """Counting first keeps an outdated constraint in place where the new one would be refused."""
    try:
        breaking = target.read().where(f"NOT ({item.condition})")
        if apply and (count := breaking.count()):
            return replace(item, state="broken", reason=f"{count:,} stored rows break it")
        _ = breaking.schema
        for statement in item.statements if apply else ():
            target.run(statement)
    except Exception as error:
        if not is_analysis_error(error):
            raise
        return replace(item, state="unsupported", reason=safe_message(error))
    return replace(item, state="added") if apply else item


class _OneRow:
    """A scope that sees one stored row and nothing else, as a CHECK constraint does."""

    def __init__(self, schema: StructType) -> None:
        self.schema = schema
        self.faults: list[str] = []

    def field(self, column: str) -> Field:
        if (found := find(self.schema, column)) is None:
            raise Unfit(f"the table has no column {column}")
        return found

    def single(self, column: str) -> Field:
        if (found := self.field(column)).repeated:
            raise Unfit(f"{found.label} has many values in a row")
        return found

    def clock(self) -> NoReturn:
        raise Unfit("it reads the clock, so stored rows could come to break it")

    def converted(self, *_: Any, **__: Any) -> NoReturn:
        raise Unfit("it converts values in the gate's own way")

    def expression(self, expression: Any) -> str:
        if not isinstance(expression, str):
            raise Unfit("it is a Column, which has no SQL text")
        if at_time(expression, now()) != expression:
            self.clock()
        expression = bounded(expression)
        return sql.enclosed(expression) if "--" in expression else f"({expression})"

    def cannot_judge(self, cause: str) -> None:
        self.faults.append(cause)

    def computed(self, expression: str) -> str:
        return expression

    def applies(self) -> str:
        return "true"

    def _other_rows(self, *_: Any, **__: Any) -> NoReturn:
        raise Unfit("it looks at other rows")

    window = sortable = copies_in_reference = values_of_reference = merged_row = held_by_target = _other_rows
