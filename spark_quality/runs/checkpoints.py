"""Tell a stream's retry from a checkpoint that was put back, whose batch numbers come again with other rows."""

from __future__ import annotations

from pyspark.sql import SparkSession

from spark_quality import sql
from spark_quality.errors import RunConflict
from spark_quality.lake import ledger, standing
from spark_quality.lake.record import LANDED
from spark_quality.lake.tables import GateTables
from spark_quality.redaction import without_credentials
from spark_quality.spark.errors import is_analysis_error


def refuse_older_copy(tables: GateTables, checkpoint: str, query: str, batch_id: int) -> None:
    """Spark repeats a batch from its stored plan. So one that was planned after its number had landed is no retry."""
    number = f"try_cast(substr(run_id, {len(query) + 2}) AS BIGINT)"
    own = f"{LANDED} AND startswith(run_id, {sql.text(f'{query}/')}) AND {number} >= {batch_id}"
    state = ledger.read(tables)
    here = f"(target_id IS NULL OR target_id = {sql.text(str(state.target_id))})"
    facts = (f"min({number})", f"max({number})", "min(unix_millis(finished_at))", "bool_and(fate = 'stands')")
    ((first, last, ended, stand),) = standing.records(state).where(f"{own} AND {here}").selectExpr(*facts).collect()
    if first is None:
        return
    planned = _planned_at(tables.spark, checkpoint, batch_id)
    if first > batch_id if planned is None else planned > ended:
        remedy = f"Put the newest checkpoint back, or start with a new one on only the input after batch {last}."
        if not stand:
            remedy = "The target has lost some of those batches, so start a new checkpoint on the input that it lacks."
        raise RunConflict(
            f"The checkpoint {without_credentials(checkpoint)} is older than the target: batches up to {last} have "
            f"landed, and batch {batch_id} was planned anew, so its rows would be skipped. {remedy}"
        )


def _planned_at(spark: SparkSession, checkpoint: str, batch_id: int) -> int | None:
    """The time in the batch's entry of the offset log. A batch that the caller hands over by itself has none."""
    try:
        entry = spark.read.schema("batchTimestampMs bigint").json(f"{checkpoint}/offsets/{batch_id}")
        planned: int | None = entry.selectExpr("max(batchTimestampMs)").collect()[0][0]
    except Exception as error:
        if not is_analysis_error(error):
            raise
        return None
    return planned or None
