"""Describe the target, change its schema as the policy decided, and write to it."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import ArrayType, StringType, StructField, StructType

from spark_quality import sql
from spark_quality.config.models import Target
from spark_quality.lake.history import Commit
from spark_quality.lake.record import RunRecord
from spark_quality.lake.restores import version_restored
from spark_quality.lake.table import Marker, Table, properties
from spark_quality.schema import types
from spark_quality.schema.policy import Fit
from spark_quality.schema.stored import StoredTable
from spark_quality.spark import delta_log
from spark_quality.spark.errors import is_analysis_error
from spark_quality.sql.portable import prepared
from spark_quality.sql.reading import at_time

_SELF_FILLING = {"generatedColumns", "identityColumns"}
_logged_schemas: dict[str, tuple[str, StructType]] = {}  # Spark's schema and the log's, by table id.


class TargetTable(Table):
    def __init__(self, spark: SparkSession, target: Target) -> None:
        super().__init__(spark, target)
        self.settings = target

    def replaced(self, as_of: datetime) -> str | None:
        """The condition of the rows that a run takes out, if it is an overwrite."""
        if not self.settings.replaces:
            return None
        condition, today = prepared(self.settings.replace_where or "true", as_of), at_time("current_date", as_of)
        if today in condition:  # So that two runs of one day have the same condition.
            condition = condition.replace(today, f"DATE '{self.spark.sql(f'SELECT string({today})').collect()[0][0]}'")
        return condition

    def describe(self) -> StoredTable | None:
        if (rows := self.opened()) is None:
            return None
        schema, detail = rows.schema, delta_log.detail(rows) or self.detail().asDict()
        table_id, location = detail["id"], detail["location"]
        features = frozenset(detail.get("tableFeatures") or ())
        if features & _SELF_FILLING:
            if _logged_schemas.get(table_id, ("",))[0] != schema.json():
                _logged_schemas[table_id] = (schema.json(), self._with_logged_metadata(schema, location))
            schema = _logged_schemas[table_id][1]
        widens_all = not self.spark.version.startswith("3.")
        partitions = tuple(detail["partitionColumns"])
        return StoredTable(schema, table_id, location, detail["properties"], features, widens_all, partitions)

    def _with_logged_metadata(self, schema: StructType, location: str) -> StructType:
        """Spark hides which columns are generated or identities. Only the table's log tells."""
        for pattern, kind in (("[0-9]" * 20 + ".json", "json"), ("*.checkpoint*.parquet", "parquet")):
            reader = self.spark.read.format(kind).schema("metaData struct<schemaString: string>")
            try:
                log = reader.option("pathGlobFilter", pattern).load(f"{location}/_delta_log")
                (row,) = log.where("metaData IS NOT NULL").selectExpr("max_by(metaData, _metadata.file_name)").collect()
            except Exception as error:
                if not is_analysis_error(error):
                    raise
                break  # A catalog may keep the log to itself. Delta then still fills those columns.
            if row[0]:
                logged = {field["name"]: field["metadata"] for field in json.loads(row[0].schemaString)["fields"]}
                fields = [(f.name, f.dataType, f.nullable, f.metadata | logged.get(f.name, {})) for f in schema.fields]
                return StructType([StructField(*field) for field in fields])
        return schema

    def history(self, after: int, *, most: float = math.inf) -> list[Commit]:
        """Each RESTORE among the commits has the version that it went back to, where that can be found."""
        return [
            replace(commit, restored=version_restored(self, commit))
            if commit.operation == "RESTORE" and commit.restored is None
            else commit
            for commit in super().history(after, most=most)
        ]

    def marker_version(self, marker: Marker) -> int | None:
        """The version that the table has of a marker: -1 if it has none, and None if this Spark does not tell."""
        return delta_log.marker_version(self.read(), marker.app)

    def create_for(self, fit: Fit, flag_column: str | None) -> None:
        columns = {**fit.written, **({flag_column: ArrayType(StringType())} if flag_column else {})}
        target, schema = self.settings, types.struct_of(columns)
        own = types.spellings(schema)
        layout = ([own[name.lower()] for name in names] for names in (target.partition_by, target.cluster_by))
        self.create(sql.columns(schema.fields), target.properties, *layout)

    def evolve(self, fit: Fit) -> None:
        """Each step is skipped where a parallel job, or an earlier attempt, has taken it."""
        if fit.properties:
            self.run(f"ALTER TABLE {self.name} SET TBLPROPERTIES {properties(fit.properties)}")
        for old, new in fit.renames:
            self._alter(f"RENAME COLUMN {sql.path(old.parts)} TO {sql.name(new.parts[-1])}", new, None)
        for place, dtype in fit.widened.items():
            self._alter(
                f"ALTER COLUMN {sql.path(place.parts)} TYPE {sql.type_name(dtype)}", place, dtype.simpleString()
            )

    def _alter(self, clause: str, place: types.Place, wanted: str | None) -> None:
        def alter() -> None:
            now = {at.key: dtype.simpleString() for at, dtype in types.walk(self.read().schema)}
            if place.key not in now or wanted not in (None, now[place.key]):
                self.spark.sql(f"ALTER TABLE {self.name} {clause}").collect()

        self.committing(alter)

    def commit(
        self, rows: DataFrame, mode: str, record: RunRecord, marker: Marker | None, options: Mapping[str, str]
    ) -> None:
        """Write rows as the commit that is the run."""
        # Under a session's dynamic mode, an overwrite would keep the partitions that the batch lacks.
        fixed = {"userMetadata": record.to_note(), "partitionOverwriteMode": "static"}
        self.write(rows, mode, {**fixed, **(marker.options if marker else {}), **options})

    def seal(self, record: RunRecord, marker: Marker | None) -> None:
        """Commit the run with no rows. Only a marker makes Delta do that."""
        self.commit(self.no_rows(), "append", record, marker or Marker.named("empty", record.attempt_id, version=0), {})

    def no_rows(self) -> DataFrame:
        """An empty frame that the table accepts, for a commit that only carries a run's record."""
        stored = self.describe()
        assert stored is not None
        columns = [field for field in stored.schema.fields if not any("identity" in key for key in field.metadata)]
        return self.spark.range(0).selectExpr(*(f"{sql.null(f.dataType)} AS {sql.name(f.name)}" for f in columns))
