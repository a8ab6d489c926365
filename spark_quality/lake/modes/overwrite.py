"""Put the batch's rows in the place of the stored rows that meet the record's condition."""

from __future__ import annotations

from spark_quality.lake.delivery import TargetRows
from spark_quality.lake.record import RunRecord
from spark_quality.lake.table import Marker
from spark_quality.lake.target import TargetTable


def write(target: TargetTable, rows: TargetRows, record: RunRecord, marker: Marker | None) -> None:
    # An overwrite of all rows has the condition `true`. With none, Delta would also drop the table's clustering.
    options = {"replaceWhere": str(record.replaces), "mergeSchema": str(rows.adds_columns).lower()}
    target.commit(rows.frame, "overwrite", record, marker, options)
