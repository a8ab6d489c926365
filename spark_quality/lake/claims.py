"""A replay claims its records before it writes the target. The claims of the attempt that landed then come true.

Marking records after the write would load them twice after a crash, and marking them before would lose them.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

from pyspark.sql.functions import expr

from spark_quality import sql
from spark_quality.lake.commit import Commit
from spark_quality.lake.record import REPLAY, RunRecord
from spark_quality.lake.side_tables import SideTable
from spark_quality.results import RowCounts
from spark_quality.schema.working_columns import CORRECTION, IN_TARGET, MOVED, RECORD_ID


def settled(attempt: str) -> dict[str, str]:
    """SQL for the quarantine's columns once the claim of an attempt, given as SQL, has come true."""
    claim = f"get(filter(claims, c -> c.attempt_id = {attempt}), 0)"
    resolves = f"{claim}.status != 'pending'"
    values = {name: f"IF({resolves}, {claim}.{name}, {name})" for name in ("status", "resolved_by", "resolved_at")}
    values["resolved_by_run"] = f"IF({resolves}, {claim}.run_id, resolved_by_run)"
    values["violations"] = f"IF({claim}.status = 'pending', {claim}.violations, violations)"
    for name in ("correction", "correction_schema"):
        values[name] = f"IF({claim} IS NULL, {name}, {claim}.{name})"
    return values


def settle(quarantine: SideTable, attempt_id: str, number: int) -> None:
    """Make a landed replay's claims true, and clear those of the attempts that lost to it."""
    over = f"try_cast(substr(c.run_id, {len(REPLAY) + 1}) AS BIGINT) <= {number}"
    values = settled(sql.text(attempt_id)) | {"claims": f"filter(claims, c -> NOT {over})"}
    changes = ", ".join(f"{name} = {value}" for name, value in values.items())
    quarantine.run(f"UPDATE {quarantine.name} SET {changes} WHERE {quarantine.ours} AND exists(claims, c -> {over})")


@dataclass
class ReplayCommit(Commit):
    resolved_by: str = ""

    def for_quarantine(self) -> tuple[str, int]:
        return self.routes.copied, self.measured.copies  # The others are there already.

    def append_side_rows(self) -> None:
        routes, record = self.routes, self.record
        fates = [(routes.blocked, "'pending'"), (routes.superseded, "'superseded'")]
        # The next replay starts from the correction, and must not take another row's key for the copy's own.
        correction = f"IF({IN_TARGET} AND {MOVED}, NULL, {CORRECTION})"
        claim = {
            "attempt_id": sql.text(record.attempt_id),
            "run_id": sql.text(record.run_id),
            "status": sql.first_case(fates, "'replayed'"),
            "violations": routes.violations,
            "correction": correction,
            "correction_schema": f"IF({correction} IS NULL, NULL, {sql.text(sql.columns(routes.arrived.fields))})",
            "resolved_by": sql.text(self.resolved_by),
            "resolved_at": sql.timestamp(record.finished_at),
        }
        quarantine = self.journal.quarantine
        quarantine.merge(
            self.rows.selectExpr(RECORD_ID, f"array({sql.struct(claim)}) AS claim"),
            f"ON t.{quarantine.ours} AND t.record_id = s.{RECORD_ID} "
            "WHEN MATCHED THEN UPDATE SET t.claims = coalesce(concat(t.claims, s.claim), s.claim)",
        )
        super().append_side_rows()

    def _landed_long_ago(self) -> RunRecord:
        """The replay that took this number has left the log unrecorded. Its claims still name it."""
        journal, record = self.journal, self.record
        if known := self._winner(journal.open(journal.target_id, record.run_id)):
            return known
        others = f"run_id = {sql.text(record.run_id)} AND attempt_id != {sql.text(record.attempt_id)}"
        found = journal.quarantine.rows().selectExpr("inline(claims)").where(others)
        counts = ("count(1) AS input", "count_if(status = 'pending') AS left", "max(resolved_at) AS at")
        attempts = found.groupBy("attempt_id").agg(*map(expr, counts)).collect()
        last = max(attempts, key=lambda row: row.at, default=None)
        rows = RowCounts(last.input, last.input - last.left, last.left) if last else RowCounts()
        attempt = last.attempt_id if last else "unknown"
        rebuilt = replace(record, attempt_id=attempt, target_id=journal.target_id, rows=rows, rules=(), drift=())
        journal.store(rebuilt, self.marker)
        return rebuilt
