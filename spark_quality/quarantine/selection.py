"""Choose stored records by a condition on their own columns."""

from __future__ import annotations

from collections.abc import Mapping

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.functions import expr

from spark_quality.config.models import GateSpec
from spark_quality.engine.conform import Batch
from spark_quality.lake import claims, ledger, views
from spark_quality.lake.ledger import Ledger
from spark_quality.lake.tables import GateTables
from spark_quality.runs.inputs import now
from spark_quality.spark.errors import analysing
from spark_quality.sql.fields import find
from spark_quality.sql.reading import condition


def _under_both_names(records: DataFrame, renames: Mapping[str, str]) -> DataFrame:
    """A renamed column answers to each of its names, whichever of them a record was stored with."""
    for pair in (*renames.items(), *reversed(list(renames.items()))):  # Two passes cover a chain of renames.
        found = [field for name in pair if (field := find(records.schema, name)) and len(field.steps) == 1]
        if found and all(field.label.lower() in map(str.lower, pair) for field in found):
            alike = found[0].dtype == found[-1].dtype
            values = [field.value if alike else field.shown for field in found]
            own_first = zip(pair, (values, values[::-1]), strict=True)
            records = records.withColumns({name: expr(f"coalesce({', '.join(own)})") for name, own in own_first})
    return records


def matching(spec: GateSpec, rows: DataFrame, where: str | None) -> DataFrame:
    """The rows, which have `record_id`, `record` and `record_schema`, whose record meets the condition."""
    if where is None:
        return rows
    wanted, schemas = condition(where), views.schemas_of(rows)
    if not schemas:
        return rows
    records = _under_both_names(views.typed(rows, schemas), spec.schema_policy.renames)
    with analysing("where"):
        # Quarantined values are often the ones that fail a cast. Such a record does not match.
        guarded = Batch(records, now(), numbered=False).guarded(wanted).value
        chosen = records.where(guarded).selectExpr(*(f"_dq_{name} AS {name}" for name in rows.columns))
        _ = chosen.schema
    return chosen


def pending(state: Ledger, spec: GateSpec, where: str | None, *, afresh: bool = False) -> DataFrame:
    """The pending records that match, each as its last correction left it, or with `afresh` as it arrived."""
    rows = views.side_rows(state, state.tables.quarantine).where("status = 'pending'")
    if afresh:
        values = dict.fromkeys(("correction", "correction_schema"), "CAST(NULL AS STRING)")
    else:
        values = {f"record{part}": f"coalesce(correction{part}, record{part})" for part in ("", "_schema")}
    return matching(spec, rows.selectExpr(*(f"{values.get(name, name)} AS {name}" for name in rows.columns)), where)


def caught_up(tables: GateTables) -> Ledger:
    """Store what crashes have left unrecorded, and what the last replay and any RESTORE have done to the records."""
    for table in tables.sides:
        table.exists()  # This refuses a table of a newer format, before anything is written.
    state = ledger.caught_up(ledger.read(tables))
    if tables.quarantine.exists():
        if state.last_replay:
            claims.settle(state, *state.last_replay)
        if any(undo.back_to is not None for undos in state.undos.values() for undo in undos):
            claims.reopen(tables.quarantine, views.side_rows(state, tables.quarantine).where("status = 'pending'"))
    return state


def who(spark: SparkSession, by: str | None) -> str:
    return by or str(spark.sql("SELECT `current_user`()").collect()[0][0])
