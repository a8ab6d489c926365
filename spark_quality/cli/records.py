"""The records that a dry run lists."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from rich.console import Group, RenderableType
from rich.text import Text

from spark_quality import sql
from spark_quality.redaction import masked_sql
from spark_quality.report.terminal import literal
from spark_quality.report.wording import counted, shortened

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, Row

    from spark_quality.config.models import GateSpec

_PER_OUTCOME = 10
_LONGEST_RECORD, _LONGEST_VALUE = 160, 80
_OUTCOMES = {
    "stop": ("would stop the job", "red"),
    "quarantine": ("would be quarantined", "yellow"),
    "flag_and_quarantine": ("would be flagged, with a copy in quarantine", "yellow"),
    "flag": ("would be flagged", "yellow"),
}


def render(violations: DataFrame, spec: GateSpec) -> RenderableType:
    """The first records of each outcome, each with the rules that it broke and the values that they read."""
    own = [name for name in violations.columns if not name.startswith("_dq_")]
    record = sql.struct(masked_sql({name: sql.name(name) for name in own}, spec.is_sensitive))
    text = f"left(to_json({record}), {_LONGEST_RECORD + 1}) AS record"
    records = violations.selectExpr("_dq_outcome", "_dq_violations", text)
    totals = {row[0]: row[1] for row in violations.groupBy("_dq_outcome").count().collect()}
    lines = []
    for outcome, (fate, colour) in _OUTCOMES.items():
        if total := totals.get(outcome):
            lines.append(Text(f"\n{counted(total, 'record')} {fate}", f"bold {colour}"))
            for row in records.where(f"_dq_outcome = {sql.text(outcome)}").take(_PER_OUTCOME):
                lines += _lines(row)
            if total > _PER_OUTCOME:
                lines.append(Text(f"  and {total - _PER_OUTCOME:,} more", "dim"))
    return Group(*lines, "")


def _lines(record: Row) -> Iterator[Text]:
    yield literal(f"  {shortened(record['record'], _LONGEST_RECORD)}", "dim")
    for violation in record["_dq_violations"]:
        shown = literal(values_line(violation["values"] or {}))
        yield Text.assemble(literal(f"    {violation['rule']}", "bold"), "  ", shown)


def values_line(values: Mapping[str, str | None]) -> str:
    def shown(value: str | None) -> str:
        if value is None:
            return "NULL"
        return (
            shortened(value, _LONGEST_VALUE)
            if value and value == value.strip()
            else repr(shortened(value, _LONGEST_VALUE))
        )

    return ", ".join(f"{field} = {shown(value)}" for field, value in values.items())
