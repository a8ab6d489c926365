"""A replay claims its records before it writes the target. The claims of the attempt that landed then come true.

Marking records after the write would load them twice after a crash, and marking them before would lose them.
"""

from __future__ import annotations

from pyspark.sql import DataFrame

from spark_quality import sql
from spark_quality.lake.record import REPLAY, RunRecord
from spark_quality.lake.side_tables import SideTable


def claim(quarantine: SideTable, fates: DataFrame, attempt: RunRecord) -> None:
    """Add an attempt's claim to each record. `fates` has a row for each, with `record_id` and the claim's fields."""
    fields = {
        "attempt_id": sql.text(attempt.attempt_id),
        "run_id": sql.text(attempt.run_id),
        **{name: name for name in ("status", "violations", "correction", "correction_schema", "resolved_by")},
        "resolved_at": sql.timestamp(attempt.finished_at),
    }
    quarantine.merge(
        fates.selectExpr("record_id", f"array({sql.struct(fields)}) AS claim"),
        f"ON t.{quarantine.ours} AND t.record_id = s.record_id "
        "WHEN MATCHED THEN UPDATE SET t.claims = coalesce(concat(t.claims, s.claim), s.claim)",
    )


def settled(attempt: str) -> dict[str, str]:
    """SQL for the quarantine's columns once the claim of an attempt, given as SQL, has come true."""
    own = f"get(filter(claims, c -> c.attempt_id = {attempt}), 0)"
    resolves = f"{own}.status != 'pending'"
    values = {name: f"IF({resolves}, {own}.{name}, {name})" for name in ("status", "resolved_by", "resolved_at")}
    values["resolved_by_run"] = f"IF({resolves}, {own}.run_id, resolved_by_run)"
    values["violations"] = f"IF({own}.status = 'pending', {own}.violations, violations)"
    for name in ("correction", "correction_schema"):
        values[name] = f"IF({own} IS NULL, {name}, {own}.{name})"
    return values


def settle(quarantine: SideTable, attempt_id: str, number: int) -> None:
    """Make a landed replay's claims true, and clear those of the attempts that lost to it."""
    over = f"try_cast(substr(c.run_id, {len(REPLAY) + 1}) AS BIGINT) <= {number}"
    values = settled(sql.text(attempt_id)) | {"claims": f"filter(claims, c -> NOT {over})"}
    changes = ", ".join(f"{name} = {value}" for name, value in values.items())
    quarantine.run(f"UPDATE {quarantine.name} SET {changes} WHERE {quarantine.ours} AND exists(claims, c -> {over})")
