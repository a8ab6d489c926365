"""Compile the batch rules, each of which gives one verdict for the batch."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from pyspark.sql import DataFrame
from pyspark.sql.types import DataType, StructType

from spark_quality import sql
from spark_quality.engine import lookups
from spark_quality.engine.checks import Check
from spark_quality.engine.layers import is_analysed
from spark_quality.engine.row_rules import EXPRESSION, Absent, Compiler, RowScope
from spark_quality.errors import ConfigError
from spark_quality.rules.base import BatchRule, Probe, Unfit
from spark_quality.schema import types
from spark_quality.sources import CORRUPT
from spark_quality.spark.errors import safe_message
from spark_quality.sql.fields import Field
from spark_quality.sql.portable import prepared
from spark_quality.sql.reading import tokens


@dataclass(frozen=True)
class BatchCheck:
    """A batch rule, SQL for the rows that it counts, and how it is measured."""

    rule: BatchRule
    applies: str
    probe: Probe = field(default_factory=Probe)
    skipped: str | None = None


def compiled(compiler: Compiler, rule: BatchRule, *, measured: bool) -> tuple[BatchCheck, Check | None]:
    """The compiled rule, and a check for any rows on which the rule's `where` cannot be computed."""
    scope = _BatchScope(compiler, rule)
    try:
        probe = rule._probe(scope) if measured else Probe()
        batch_check = BatchCheck(rule, scope.counts(), probe)
        if probe.query:
            _ = probe.query(scope.layers.settle()).schema
    except Absent as absent:
        return BatchCheck(rule, "false", skipped=str(absent)), None
    except Unfit as unfit:
        raise ConfigError(f"Rule {rule.name}: {unfit}") from None
    values = scope.batch.shown(scope.read.values())
    sentence, fault = f"the where of {rule.name} can be computed", scope.fault()
    return batch_check, Check(f"{rule.name}_where", "type", sentence, fault=fault, values=values) if fault else None


class _BatchScope(RowScope):
    """See `rules.base.BatchScope`."""

    _counts: str | None = None

    def counts(self) -> str:
        if self._counts is None:
            rows = self.applies() if self.rule.where or self.read else "true"
            self._counts = rows if rows == "true" else self.layers.add(rows, EXPRESSION)
        return self._counts

    def aggregate(self, expression: str) -> str:
        self.note(expression)
        return sql.enclosed(self.batch.prepared(expression))

    def type_of(self, aggregate: str) -> DataType:
        both = self.layers.settle().selectExpr(aggregate, "count(1)")  # Spark refuses a non-aggregate here.
        return both.schema.fields[0].dataType

    def is_sensitive(self, column: str) -> bool:
        return self.compiler.spec.is_sensitive(column)

    def schema(self) -> StructType:
        return types.struct_of({name: dtype for name, dtype in self.batch.columns.items() if name != CORRUPT})

    def is_one_of(self, dtype: DataType, names: Sequence[str]) -> bool:
        """A name such as `decimal` or `array` stands for every type of that family."""
        exact = [name for name in names if name.lower() not in ("decimal", *sql.CONTAINERS)]
        try:
            allowed = map(sql.type_name, types.parsed(self.layers.frame.sparkSession, exact))
        except Exception as error:
            raise Unfit(safe_message(error)) from None
        return sql.kind(dtype) in map(str.lower, names) or sql.type_name(dtype).lower() in map(str.lower, allowed)

    def reference(self, name: str, where: str | None) -> DataFrame:
        frame = self.compiler.surroundings.reference(name)
        return frame.where(sql.enclosed(prepared(where, self.clock(), frame.columns))) if where else frame

    def field_of(self, reference: str, column: str) -> Field:
        return lookups.field_of(self.reference(reference, None), column, f"the reference {reference}")

    def comparable(self, key: Field, reference: str, column: str) -> tuple[str, str]:
        return lookups.comparable(key, self.field_of(reference, column))

    def query(self, text: str, without: Sequence[str] = ()) -> Callable[[DataFrame], DataFrame]:
        words = {token.identifier.lower() for token in tokens(text)}
        used = [name for name in self.compiler.surroundings.names if name.lower() in words - {"batch"}]
        frames = {f"t{index}": self.reference(name, None).drop(*without) for index, name in enumerate(used, start=1)}
        tables = [f"{_braced(sql.name(name))} AS (SELECT * FROM {{t{at}}})" for at, name in enumerate(["batch", *used])]
        # The query is wrapped as a subquery, which can only read. Spark would run a bare DROP or INSERT at once.
        body = _braced(sql.enclosed(prepared(text.rstrip().rstrip(";"), self.clock())))
        statement = f"WITH {', '.join(tables)} SELECT * FROM {body}"

        def answer(rows: DataFrame) -> DataFrame:
            columns = [*self.schema().names, *(name for name in self.batch.filled if name.lower() in words)]
            own = rows.selectExpr(*map(sql.name, columns)).drop(*without)
            return rows.sparkSession.sql(statement, None, t0=own, **frames)

        self.note(text, lambda: is_analysed(lambda: answer(self.layers.frame)))
        self.read.clear()  # The query chooses its own rows.
        return answer


def _braced(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")
