"""The target and the side tables of one gate."""

from __future__ import annotations

from pyspark.sql import SparkSession

from spark_quality.config.models import GateSpec
from spark_quality.errors import ConfigError
from spark_quality.lake.record import RunRecord
from spark_quality.lake.side_tables import SideTable, records_frame
from spark_quality.lake.table import Marker
from spark_quality.lake.target import TargetTable


class GateTables:
    """Creating this object makes no call to Spark."""

    def __init__(self, spark: SparkSession, spec: GateSpec) -> None:
        if spec.target is None:
            raise ConfigError(f"Gate {spec.name} has no target. Add target: {{table: ...}} or {{path: ...}}.")
        self.spark, self.names = spark, spec.names
        self.target = TargetTable(spark, spec.target)
        self.runs = SideTable.of(spark, spec, "runs")
        self.quarantine = SideTable.of(spark, spec, "quarantine")
        self.flagged = SideTable.of(spark, spec, "flagged") if spec.side_table("flagged") else None

    @property
    def sides(self) -> list[SideTable]:
        """The side tables that hold rows of batches, the quarantine first."""
        return [self.quarantine, *([self.flagged] if self.flagged else [])]

    def marker(self, purpose: str, *more: str, version: int) -> Marker:
        return Marker.named(purpose, self.names[0], *more, version=version)

    def run_marker(self, run_id: str, revision: int) -> Marker:
        return self.marker("run", run_id, version=revision)

    def store(self, record: RunRecord, marker: Marker | None = None) -> None:
        """Add a record to the runs table."""
        self.runs.append(records_frame(self.spark, [record]), {}, marker)
