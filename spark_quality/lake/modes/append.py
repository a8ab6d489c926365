"""Add the batch's rows to the target."""

from __future__ import annotations

from spark_quality.lake.delivery import TargetRows
from spark_quality.lake.record import RunRecord
from spark_quality.lake.table import Marker
from spark_quality.lake.target import TargetTable


def write(target: TargetTable, rows: TargetRows, record: RunRecord, marker: Marker | None) -> None:
    target.commit(rows.frame, "append", record, marker, {"mergeSchema": str(rows.adds_columns).lower()})
