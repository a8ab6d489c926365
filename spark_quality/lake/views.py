"""What a gate has stored, as users see it: only the rows of attempts that landed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Literal

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.functions import expr
from pyspark.sql.types import DataType, StringType, StructType

from spark_quality import sql
from spark_quality.config.models import GateSpec
from spark_quality.lake import claims, ledger, standing
from spark_quality.lake.ledger import Ledger
from spark_quality.lake.record import LANDED, REPLAY_NUMBER
from spark_quality.lake.side_tables import COLUMNS, SideTable
from spark_quality.lake.standing import EVERY_ROW
from spark_quality.lake.tables import GateTables
from spark_quality.schema import encoding, types

Side = Literal["quarantine", "flagged"]


def runs(spark: SparkSession, spec: GateSpec) -> DataFrame:
    # An attempt whose commit landed after its caller had given up also has a record of that failure.
    overtaken = f"NOT {LANDED} AND max({LANDED}) OVER (PARTITION BY attempt_id) AS _dq_overtaken"
    found = standing.records(ledger.read(GateTables(spark, spec)))
    return found.selectExpr("*", overtaken).where("NOT _dq_overtaken").drop("_dq_overtaken")


def rule_results(spark: SparkSession, spec: GateSpec) -> DataFrame:
    of_run = ("gate", "run_id", "attempt_id", "kind", "started_at", "source")
    rules = runs(spark, spec).selectExpr(*of_run, "status AS run_status", "explode(rules) AS r")
    own = (f"r.{name}" for name in ("check", "action", "status", "evaluated", "failed", "message", "reason"))
    return rules.selectExpr(*of_run, "run_status", "r.name AS rule", *own)


def stored_rows(spark: SparkSession, spec: GateSpec, role: Side) -> DataFrame:
    """The side table's rows that count."""
    table = SideTable.of(spark, spec, role)
    return side_rows(ledger.read(GateTables(spark, spec)), table)


def side_rows(state: Ledger, table: SideTable) -> DataFrame:
    """A record has the status that the ledger implies, even before the table says so."""
    landed, names = standing.landed(state), [name for name in COLUMNS[table.role] if name != "claims"]
    if table.role == "flagged":
        return table.rows().join(landed.where("is_latest").select("attempt_id"), "attempt_id").select(*names)
    # Each replay settles the claims of the one before, so only the last one's can be open.
    replay = f"max_by(attempt_id, {REPLAY_NUMBER}) OVER ({EVERY_ROW}) AS _dq_replay"
    restored = f"collect_set(IF(kind = 'replay' AND NOT is_left, run_id, NULL)) OVER ({EVERY_ROW}) AS _dq_restored"
    rows = table.rows().join(
        landed.selectExpr("attempt_id", "time_zone", "stands AS _dq_stands", replay, restored), "attempt_id"
    )
    steps = [
        claims.settled("_dq_replay"),
        *(claims.after_restores("_dq_restored", "_dq_stands") if state.undos else ()),
    ]
    steps.append({"status": "IF(status = 'pending' AND NOT _dq_stands, 'superseded', status)"})
    for values in steps:
        rows = rows.withColumns({name: expr(value) for name, value in values.items()})
    return rows.select(*names, "time_zone")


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
            part.selectExpr("*", f"{encoding.parsed(encoding.readable('record'), schema)} AS _dq_parsed").selectExpr(
                *items, *ours
            )
        )
    return reduce(lambda one, other: one.union(other), parts or [rows.selectExpr(*ours)])
