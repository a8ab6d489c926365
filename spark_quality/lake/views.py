"""What a gate has stored, as users see it: only the rows of attempts that landed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Literal

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import DataType, StringType, StructType

from spark_quality import sql
from spark_quality.config.models import GateSpec
from spark_quality.lake import claims, ledger
from spark_quality.lake.ledger import IS_LATEST, LANDED, REPLAY_NUMBER, standing
from spark_quality.lake.side_tables import COLUMNS, SideTable, records_frame
from spark_quality.lake.tables import GateTables
from spark_quality.schema import encoding, types

Side = Literal["quarantine", "flagged"]


def runs(spark: SparkSession, spec: GateSpec) -> DataFrame:
    # An attempt whose commit landed after its caller had given up also has a record of that failure.
    overtaken = f"NOT ({LANDED}) AND max({LANDED}) OVER (PARTITION BY attempt_id) AS _dq_overtaken"
    return _records_of_runs(spark, spec).selectExpr("*", overtaken).where("NOT _dq_overtaken").drop("_dq_overtaken")


def _records_of_runs(spark: SparkSession, spec: GateSpec) -> DataFrame:
    """The records in the runs table, and the records that so far only the target's history has."""
    tables = GateTables(spark, spec)
    late, stored = ledger.read(tables).unrecorded, tables.runs.rows()
    if not late:
        return stored
    known = sql.texts(record.attempt_id for record in late)
    return stored.where(f"NOT ({LANDED} AND attempt_id IN ({known}))").union(records_frame(spark, late))


def rule_results(spark: SparkSession, spec: GateSpec) -> DataFrame:
    of_run = ("gate", "run_id", "attempt_id", "kind", "started_at", "source")
    rules = runs(spark, spec).selectExpr(*of_run, "status AS run_status", "explode(rules) AS r")
    own = (f"r.{name}" for name in ("check", "action", "status", "evaluated", "failed", "message", "reason"))
    return rules.selectExpr(*of_run, "run_status", "r.name AS rule", *own)


def stored_rows(spark: SparkSession, spec: GateSpec, role: Side) -> DataFrame:
    """The side table's rows that count. Those of a replaced run are superseded, even before the table says so."""
    rows = SideTable.of(spark, spec, role).rows()
    latest = f"{IS_LATEST if role == 'flagged' else 'stands'} AS _dq_latest"
    # Each replay settles the claims of the one before, so only the last one's can be open.
    replay = f"max_by(attempt_id, {REPLAY_NUMBER}) OVER (PARTITION BY gate) AS _dq_replay"
    landed = standing(_records_of_runs(spark, spec).where(LANDED))
    joined = rows.join(landed.selectExpr("attempt_id", latest, replay), "attempt_id")
    if role == "flagged":
        return joined.where("_dq_latest").select(*COLUMNS[role])
    values = claims.settled("_dq_replay")
    values["status"] = f"IF({values['status']} = 'pending' AND NOT _dq_latest, 'superseded', {values['status']})"
    return joined.selectExpr(*(f"{values.get(name, name)} AS {name}" for name in COLUMNS[role] if name != "claims"))


def records(spark: SparkSession, spec: GateSpec, role: Side) -> DataFrame:
    return typed(stored_rows(spark, spec, role)).drop("_dq_record", "_dq_record_schema")


def schemas_of(rows: DataFrame) -> dict[str, StructType]:
    """Each `record_schema` among the rows, oldest first."""
    firsts = rows.groupBy("record_schema").agg({"recorded_at": "min"}).collect()
    return parsed(rows.sparkSession, [row[0] for row in sorted(firsts, key=lambda row: (row[1], row[0]))])


def parsed(spark: SparkSession, texts: Sequence[str]) -> dict[str, StructType]:
    return dict(zip(texts, types.parsed(spark, [f"struct<{text}>" for text in texts]), strict=True))


def typed(rows: DataFrame, schemas: Mapping[str, StructType] | None = None) -> DataFrame:
    """Records in their own columns. A column that has come in several types is shown as text."""
    ours = [f"{name} AS _dq_{name}" for name in rows.columns]
    schemas = schemas_of(rows) if schemas is None else schemas
    shared: dict[str, tuple[str, DataType]] = {}
    for schema in schemas.values():
        for name, dtype in types.children(schema).items():
            first, known = shared.setdefault(name.lower(), (name, dtype))
            if known != dtype:
                shared[name.lower()] = (first, StringType())
    parts = []
    for text, schema in schemas.items():
        values, own, items = encoding.columns("_dq_parsed", schema), types.spellings(schema), []
        for key, (name, dtype) in shared.items():
            value = sql.null(dtype)
            if key in own:
                mine = schema[own[key]].dataType
                value = values[own[key]] if mine == dtype else sql.shown(values[own[key]], mine)
            items.append(f"{value} AS {sql.name(name)}")
        part = rows.where(f"record_schema = {sql.text(text)}")
        parts.append(
            part.selectExpr("*", f"{encoding.parsed('record', schema)} AS _dq_parsed").selectExpr(*items, *ours)
        )
    return reduce(lambda one, other: one.union(other), parts or [rows.selectExpr(*ours)])
