"""The quarantine, flagged and runs tables. Their schemas are fixed, so that no drift in the data can break them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import fields
from typing import Literal

from pyspark.sql import DataFrame, SparkSession

from spark_quality import sql
from spark_quality.config.models import Address, GateSpec
from spark_quality.engine.checks import VIOLATIONS
from spark_quality.errors import ConfigError, SparkQualityError
from spark_quality.lake.table import Marker, Table
from spark_quality.results import RowCounts

Role = Literal["quarantine", "flagged", "runs"]

FORMAT_PROPERTY, FORMAT_VERSION = "spark_quality.format_version", 1

# Delta keeps statistics on the first few columns only, so the ones that are searched stand first.
_FLAGGED = {
    **dict.fromkeys(("gate", "run_id", "attempt_id", "record_id"), "string"),
    "recorded_at": "timestamp",
    "revision": "int",
    "violations": VIOLATIONS,
    "record": "string",
    "record_schema": "string",
}
_QUARANTINE = {
    **_FLAGGED,
    "in_target": "boolean",
    "status": "string",
    "resolved_at": "timestamp",
    **dict.fromkeys(("resolved_by", "resolved_by_run", "note", "correction", "correction_schema"), "string"),
    "claims": f"array<struct<attempt_id: string, run_id: string, status: string, violations: {VIOLATIONS}, "
    "correction: string, correction_schema: string, resolved_by: string, resolved_at: timestamp>>",
}
METRIC = {
    **dict.fromkeys(("name", "metric", "series", "segment", "at", "verdict", "finding"), "string"),
    **dict.fromkeys(("value", "expected", "low", "high"), "double"),
    "parts": "array<double>",
    "pieces": "int",
}
_RUNS = {
    **dict.fromkeys(("gate", "run_id", "attempt_id", "kind", "status"), "string"),
    **dict.fromkeys(("started_at", "finished_at", "as_of"), "timestamp"),
    **{f"rows_{count.name}": "bigint" for count in fields(RowCounts)},
    "rules": "array<struct<name: string, check: string, action: string, status: string, evaluated: bigint, "
    "failed: bigint, message: string, reason: string>>",
    "drift": "array<struct<kind: string, column: string, old_type: string, new_type: string, action: string, "
    "old_column: string>>",
    "metrics": f"array<struct<{', '.join(f'`{name}`: {dtype}' for name, dtype in METRIC.items())}>>",
    "stop_reasons": "array<struct<rule: string, message: string, records: array<string>>>",
    **dict.fromkeys(("error", "record_schema", "target", "target_id", "replaces"), "string"),
    "target_version": "bigint",
    "revision": "int",
    **dict.fromkeys(
        ("rules_fingerprint", "variables_fingerprint", "files_fingerprint", "source", "certified_by"), "string"
    ),
    "tags": "map<string, string>",
}
COLUMNS: dict[Role, Mapping[str, str]] = {"flagged": _FLAGGED, "quarantine": _QUARANTINE, "runs": _RUNS}


def ddl(role: Role) -> str:
    return ", ".join(f"{sql.name(name)} {dtype}" for name, dtype in COLUMNS[role].items())


class AuditTable(Table):
    def __init__(self, spark: SparkSession, address: Address, role: Role, gate: str) -> None:
        super().__init__(spark, address)
        self.role = role
        self.ours = f"gate = {sql.text(gate)}"
        self._usable = False

    @classmethod
    def of(cls, spark: SparkSession, spec: GateSpec, role: Role) -> AuditTable:
        address = spec.audit_table(role)
        if address is None:
            raise ConfigError(f"Gate {spec.name} has no {role} table. Give it a target, or set {role}: {{path: ...}}.")
        return cls(spark, address, role, spec.name)

    def exists(self) -> bool:
        """Also refuses a table that this release must not touch."""
        if not self._usable and (schema := self.schema()):
            stored = {row[0]: row[1] for row in self.ask(f"SHOW TBLPROPERTIES {self.name}")}
            version = stored.get(FORMAT_PROPERTY, "1")
            if not version.isdigit() or int(version) > FORMAT_VERSION:
                raise SparkQualityError(
                    f"The {self.role} table {self} has format version {version}, and this release reads up to "
                    f"{FORMAT_VERSION}. Upgrade spark-quality."
                )
            if not COLUMNS[self.role].keys() <= set(schema.names):
                raise ConfigError(
                    f"{self} exists and is not a {self.role} table. Set {self.role} to another table or path."
                )
            self._usable = True
        return self._usable

    def rows(self) -> DataFrame:
        """This gate's rows, or none where the table has not been created."""
        return self.read().where(self.ours) if self.exists() else self.shaped(self.spark.range(0), {})

    def shaped(self, frame: DataFrame, values: Mapping[str, str]) -> DataFrame:
        items = COLUMNS[self.role].items()
        return frame.selectExpr(*(f"CAST({values.get(name, 'NULL')} AS {dtype}) AS {name}" for name, dtype in items))

    def append(self, rows: DataFrame, marker: Marker | None = None) -> None:
        if not self.exists():
            settings = {"delta.autoOptimize.autoCompact": "true", "delta.dataSkippingNumIndexedCols": "6"}
            self.create(ddl(self.role), {FORMAT_PROPERTY: str(FORMAT_VERSION), **settings})
        self.write(rows, options=marker.options if marker else None)
