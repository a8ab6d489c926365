"""What an attempt hands to the lake: finished frames, and the record that they will be stored under."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from pyspark.sql import DataFrame

from spark_quality.lake.premise import Premise
from spark_quality.lake.record import RunRecord
from spark_quality.lake.table import Marker
from spark_quality.schema.policy import Fit
from spark_quality.sql.fields import Field


@dataclass(frozen=True)
class TargetRows:
    """The rows for the target, in its columns. Under a keyed mode they also have the columns DELETE and FORCED."""

    frame: DataFrame
    fit: Fit
    flag_column: str | None
    order: Sequence[Field]  # A merge's order, where the table holds it.
    skipped_flags: Sequence[str]  # The flagging rules that could not run on this batch.

    @property
    def adds_columns(self) -> bool:
        stored = {column.name.lower() for column in self.fit.table.fields}
        return self.fit.adds or bool(stored and self.flag_column and self.flag_column.lower() not in stored)


@dataclass(frozen=True, kw_only=True)
class Delivery:
    """A frame is None where its table gets nothing.

    The side frames have the columns ROW, `violations`, `record`, `record_schema` and `in_target`.
    """

    record: RunRecord
    marker: Marker | None
    target: TargetRows | None
    quarantined: DataFrame | None
    flagged: DataFrame | None
    claims: DataFrame | None  # What a replay makes of each record that it judged. See `claims.claim`.
    premise: Premise | None  # What the verdicts assume of the target, if anything.
    is_rerun: bool
    may_have_rivals: bool  # Whether other attempts at this run can have stored side rows.
