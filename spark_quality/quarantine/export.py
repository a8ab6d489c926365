"""Write pending records to a file that a steward can edit."""

from __future__ import annotations

import os

from pyspark.sql import DataFrame, SparkSession

from spark_quality import sql
from spark_quality.config.models import GateSpec
from spark_quality.errors import ConfigError
from spark_quality.lake import ledger, views
from spark_quality.lake.tables import GateTables
from spark_quality.quarantine import selection, spreadsheet
from spark_quality.redaction import masked_sql
from spark_quality.schema import encoding


def as_cells(records: DataFrame, spec: GateSpec) -> dict[str, str]:
    """SQL for the text of each of the records' own columns."""
    own = [field for field in records.schema.fields if not field.name.startswith("_dq_")]
    cells = {field.name: encoding.as_text(sql.name(field.name), field.dataType) for field in own}
    return masked_sql(cells, spec.is_sensitive)


def write(spark: SparkSession, spec: GateSpec, path: str | os.PathLike[str], where: str | None) -> int:
    rows = selection.pending(ledger.read(GateTables(spark, spec)), spec, where)
    if (count := rows.count()) > spreadsheet.MAX_ROWS:
        raise ConfigError(
            f"{count:,} records are pending, and a file takes {spreadsheet.MAX_ROWS:,}. "
            "Choose fewer with where, or correct them with a fix (--set)."
        )
    header = {name.lower(): name for name in (spreadsheet.ID, spreadsheet.PROBLEM)}
    lines = []
    for text, schema in views.schemas_of(rows).items():
        records = views.typed(rows, {text: schema})
        cells = as_cells(records, spec)
        header |= {name.lower(): name for name in cells if name.lower() not in header}
        items = {
            spreadsheet.ID: spreadsheet.ID,
            spreadsheet.PROBLEM: "concat_ws('; ', _dq_violations.message)",
            **cells,
        }
        for row in records.orderBy(spreadsheet.ID).selectExpr(*items.values()).collect():
            lines.append(dict(zip(map(str.lower, items), row, strict=True)))
    spreadsheet.write(path, list(header.values()), ([line.get(name) for name in header] for line in lines))
    return len(lines)
