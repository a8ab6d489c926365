"""Apply an edited export. Only the cells that differ from what was exported change a record."""

from __future__ import annotations

import os
from dataclasses import dataclass

from pyspark.sql import DataFrame, SparkSession

from spark_quality import sql
from spark_quality.config.models import GateSpec
from spark_quality.errors import ConfigError
from spark_quality.quarantine import spreadsheet
from spark_quality.quarantine.export import as_cells
from spark_quality.quarantine.spreadsheet import ID
from spark_quality.schema import encoding, types
from spark_quality.settings import nearest


@dataclass(frozen=True)
class Sheet:
    path: str
    rows: dict[str, dict[str, str]]

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> Sheet:
        return cls(os.fspath(path), spreadsheet.read(path))

    def ids(self, spark: SparkSession) -> DataFrame:
        return spark.createDataFrame([(record,) for record in self.rows], "record_id string")

    def applied(self, records: DataFrame, spec: GateSpec) -> DataFrame:
        cells = as_cells(records, spec)
        changes = [
            (record, changed)
            for record, *texts in records.selectExpr(ID, *cells.values()).collect()
            if (changed := self._changes(record, dict(zip(cells, texts, strict=True))))
        ]
        if not changes:
            return records
        edits = records.sparkSession.createDataFrame(changes, f"{ID} string, _dq_edits map<string, string>")
        joined = records.join(edits, ID, "left")
        values, faults = {name: sql.name(name) for name in cells}, []
        for name in dict.fromkeys(name for _, changed in changes for name in changed):
            text, dtype = f"try_element_at(_dq_edits, {sql.text(name)})", types.children(records.schema)[name]
            dtype = types.storable(dtype)
            value = encoding.from_text(text, dtype)
            values[name] = f"IF(map_contains_key(_dq_edits, {sql.text(name)}), {value}, {sql.name(name)})"
            faults.append(
                (f"{text} IS NOT NULL AND {value} IS NULL", sql.text(f"{name} is not a {dtype.simpleString()}"))
            )
        for record, fault in joined.selectExpr(ID, f"{sql.first_case(faults)} AS f").where("f IS NOT NULL").take(1):
            raise ConfigError(
                f"{self.path}, record {record}: the new {fault}. Type it as the export shows such values, with an "
                "apostrophe first, so that the spreadsheet leaves it alone."
            )
        return joined.selectExpr(*(f"{value} AS {sql.name(name)}" for name, value in values.items()), ID)

    def _changes(self, record: str, exported: dict[str, str | None]) -> dict[str, str | None]:
        names, changes = {name.lower(): name for name in exported}, {}
        for column, cell in self.rows[record].items():
            name = names.get(column)
            if name is None and cell.strip():
                raise ConfigError(f"{self.path}: record {record} has no column {column!r}. {nearest(column, exported)}")
            if name is None or spreadsheet.is_unchanged(cell, exported[name]):
                continue
            if spreadsheet.looks_reformatted(cell, exported[name]):
                raise ConfigError(
                    f"{self.path}, record {record}: {name} has lost its apostrophe, and a spreadsheet may have "
                    "reformatted it. Type it with an apostrophe first, or delete the column from the file."
                )
            changes[name] = spreadsheet.value_of(cell)
        return changes
