"""Where each row of an evaluated frame goes, and in which shape."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from pyspark.sql import DataFrame
from pyspark.sql.types import StructType

from spark_quality import sql
from spark_quality.engine.checks import Marked, any_set
from spark_quality.engine.plan import Plan
from spark_quality.rules.base import ACTIONS, FLAGGING
from spark_quality.schema import types
from spark_quality.schema.reshape import reshape


def _but(condition: str, *others: str) -> str:
    if condition == "false":
        return condition
    return sql.all_of([condition, *(f"NOT {other}" for other in others if other != "false")])


class Routes:
    """SQL conditions on the evaluated frame. Every row is one of COUNTED, and `flagged` is a part of `written`."""

    COUNTED: ClassVar = ("written", "quarantined", "dropped", "deleted", "superseded", "flagged")

    def __init__(self, plan: Plan, failed: Sequence[str] | None = None) -> None:
        """`failed` names the checks that some row broke, where that is known; no SQL is built for the others."""
        bits = plan.bits
        self.plan = plan
        self.failed: list[Marked] = [item for item in bits.marked if failed is None or item.check.name in failed]
        self.bad, self.blocked = bits.earned(*ACTIONS), bits.blocked
        self.quarantined = bits.earned("quarantine", "stop")
        self.dropped = _but(bits.earned("drop"), self.quarantined)
        self.superseded = _but(plan.superseded, self.blocked)
        self.deleted = _but(plan.delete, self.blocked, plan.superseded)
        elsewhere = (self.blocked, plan.superseded, plan.delete)
        self.written = _but("true", *elsewhere)
        self.flagged = _but(bits.earned(*FLAGGING), *elsewhere)
        self.copied = _but(bits.earned("flag_and_quarantine"), *elsewhere)

    @property
    def violations(self) -> str:
        return self.plan.bits.violations(self.failed)

    @property
    def arrived(self) -> StructType:
        batch = self.plan.batch  # A record keeps an open type, or its replay would fix one.
        schema: StructType = batch.arrived if self.plan.fit.deferred or batch.carried else types.storable(batch.arrived)
        return schema

    @property
    def originals(self) -> dict[str, str]:
        return self.plan.batch.originals

    def annotated(self, frame: DataFrame, *, per_rule: bool = False) -> DataFrame:
        """The rows as they arrived, with their outcome and violations."""
        bits = self.plan.bits
        items = [f"{column} AS {sql.name(name)}" for name, column in self.originals.items()]
        items.append(f"{bits.outcome} AS _dq_outcome")
        items.append(f"IF({self.bad}, {self.violations}, {bits.violations([])}) AS _dq_violations")
        if per_rule:
            items += [f"NOT {item.failed} AS {sql.name(f'_dq_{item.check.name}')}" for item in bits.marked]
        return frame.selectExpr(*items)

    def for_target(self, frame: DataFrame, flag_column: str | None, *more: str) -> DataFrame:
        """The rows that are written or that delete, in the target's columns."""
        batch, items = self.plan.batch, []
        for name, dtype in self.plan.fit.written.items():
            own = str(batch.spelling(name))
            converted = reshape(sql.name(own), batch.columns[own], dtype)
            assert converted is not None
            # The cast sheds the source's column metadata, which a new column would carry into the table.
            items.append(f"CAST({converted.value} AS {sql.type_name(dtype)}) AS {sql.name(name)}")
        if flag_column:
            flagging = [item for item in self.failed if item.check.action in FLAGGING]
            flags = f"IF({any_set(item.broken for item in flagging)}, {self.plan.bits.names(flagging)}, NULL)"
            items.append(f"{flags} AS {sql.name(flag_column)}")
        return frame.where(sql.any_of([self.written, self.deleted])).selectExpr(*items, *more)
