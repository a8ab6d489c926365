"""The quarantine, flagged and runs tables. Their columns do not depend on the data, so no drift can break them."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Literal

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from spark_quality import sql
from spark_quality.config.models import Address, GateSpec
from spark_quality.errors import ConfigError
from spark_quality.lake import record
from spark_quality.lake.record import FORMAT_VERSION, RunRecord, refuse_newer_format
from spark_quality.lake.table import Marker, Table
from spark_quality.schema.encoding import JSON
from spark_quality.schema.working_columns import ROW, VIOLATIONS
from spark_quality.spark import delta_log

Role = Literal["quarantine", "flagged", "runs"]

FORMAT_PROPERTY = "spark_quality.format_version"
ROWS_NOTE = "spark_quality_rows"  # Under this key, the commit of an attempt's side rows names that attempt.

# Delta keeps statistics on the first few columns only, so the ones that are searched stand first.
_OF_BOTH = {
    **dict.fromkeys(("gate", "run_id", "attempt_id", "record_id"), "string"),
    "recorded_at": "timestamp",
    "revision": "int",
    "violations": VIOLATIONS,
    "record": "string",
    "record_schema": "string",
}
_QUARANTINE = {
    **_OF_BOTH,
    "in_target": "boolean",
    "status": "string",
    "resolved_at": "timestamp",
    **dict.fromkeys(("resolved_by", "resolved_by_run", "note", "correction", "correction_schema"), "string"),
    "claims": f"array<struct<attempt_id: string, run_id: string, status: string, violations: {VIOLATIONS}, "
    "correction: string, correction_schema: string, resolved_by: string, resolved_at: timestamp>>",
    "target": "string",
}
_FLAGGED = {**_OF_BOTH, "target": "string"}
COLUMNS: dict[Role, Mapping[str, str]] = {"flagged": _FLAGGED, "quarantine": _QUARANTINE, "runs": record.COLUMNS}

# Every release has stored these columns, so a table that lacks one is somebody else's. It may lack any other.
_SIGNATURE = {
    "flagged": {"gate", "run_id", "attempt_id", "record_id", "violations", "record", "record_schema"},
    "quarantine": {"gate", "run_id", "attempt_id", "record_id", "violations", "record", "status", "claims"},
    "runs": {"gate", "run_id", "attempt_id", "kind", "status", "rows_input", "rules"},
}

AS_JSON = f"to_json(struct(*), {sql.options(JSON)})"


def records_frame(spark: SparkSession, records: Sequence[RunRecord]) -> DataFrame:
    """Rows for the runs table. Spark parses them from a literal, which starts no Python worker."""
    text = json.dumps([item.to_row() for item in records])
    return spark.range(0, 1, 1, 1).select(F.inline(F.from_json(F.lit(text), f"array<struct<{ddl('runs')}>>", JSON)))


def ddl(role: Role) -> str:
    return ", ".join(f"{sql.name(name)} {dtype}" for name, dtype in COLUMNS[role].items())


class SideTable(Table):
    def __init__(self, spark: SparkSession, address: Address, role: Role, names: Sequence[str]) -> None:
        super().__init__(spark, address)
        self.role = role
        self.ours = f"gate IN ({sql.texts(names)})"
        self._usable = False
        self._lacking: set[str] = set()  # The columns that this release has added and the table has not yet got.

    @classmethod
    def of(cls, spark: SparkSession, spec: GateSpec, role: Role) -> SideTable:
        address = spec.side_table(role)
        if address is None:
            raise ConfigError(f"Gate {spec.name} has no {role} table. Give it a target, or set {role}: {{path: ...}}.")
        return cls(spark, address, role, spec.names)

    def exists(self) -> bool:
        """Whether the table exists. It raises if this release must not touch the table."""
        if not self._usable and (rows := self.opened()) is not None:
            detail, schema = delta_log.detail(rows), rows.schema
            stored = (
                detail["properties"]
                if detail
                else {row[0]: row[1] for row in self.ask(f"SHOW TBLPROPERTIES {self.name}")}
            )
            refuse_newer_format(f"The {self.role} table {self}", stored.get(FORMAT_PROPERTY, "1"))
            if not _SIGNATURE[self.role] <= set(schema.names):
                raise ConfigError(
                    f"{self} exists and is not a {self.role} table. Set {self.role} to another table or path."
                )
            self._lacking = COLUMNS[self.role].keys() - set(schema.names)
            self._usable = True
        return self._usable

    def column(self, name: str) -> str:
        """SQL for a column in a statement on the table, which may be older than the column."""
        return f"CAST(NULL AS {COLUMNS[self.role][name]})" if self.exists() and name in self._lacking else name

    def rows(self) -> DataFrame:
        """The rows of this gate, for any of its targets."""
        return self.rows_of_all_gates().where(self.ours)

    def rows_of_all_gates(self) -> DataFrame:
        """The table in this release's columns, or no rows where it has not been created."""
        if not self.exists():
            return self.shaped(self.spark.range(0), {})
        stored, known = self.read(), COLUMNS[self.role]
        if (have := stored.columns) == list(known):
            return stored
        return stored.selectExpr(
            *(name if name in have else f"CAST(NULL AS {known[name]}) AS {name}" for name in known)
        )

    def shaped(self, frame: DataFrame, values: Mapping[str, str]) -> DataFrame:
        items = COLUMNS[self.role].items()
        return frame.selectExpr(*(f"CAST({values.get(name, 'NULL')} AS {dtype}) AS {name}" for name, dtype in items))

    def append_rows(self, rows: DataFrame, attempt: RunRecord) -> None:
        """Store the side rows of a `Delivery` as those of an attempt."""
        writer = {"gate": attempt.gate, "run_id": attempt.run_id, "attempt_id": attempt.attempt_id}
        values = {name: name for name in ("violations", "record", "record_schema", "in_target")}
        values |= {name: sql.text(value) for name, value in writer.items()}
        values |= {
            "record_id": f"concat({sql.text(attempt.attempt_id)}, '-', {ROW})",
            # Spark puts a plain time into generated code, which it would then compile anew for each run.
            "recorded_at": f"array({sql.timestamp(attempt.finished_at)})[int({ROW} & 0)]",
            "revision": str(attempt.revision),
            "status": "'pending'",
            "target": sql.text(str(attempt.target)),
        }
        self.append(self.shaped(rows, values), {"userMetadata": json.dumps({ROWS_NOTE: writer})})

    def append(self, rows: DataFrame, options: Mapping[str, str], marker: Marker | None = None) -> None:
        if not self.exists():
            settings = {"delta.autoOptimize.autoCompact": "true", "delta.dataSkippingNumIndexedCols": "6"}
            self.create(ddl(self.role), {FORMAT_PROPERTY: str(FORMAT_VERSION), **settings})
        options = {"mergeSchema": str(bool(self._lacking)).lower(), **options, **(marker.options if marker else {})}
        self.write(rows, options=options, shortcut=marker)
        self._usable = not self._lacking  # A write that its marker skipped has added no column.
