"""Which runs have landed. The target's commit is the run; the runs table follows the target's history."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from pyspark.sql import DataFrame, Row, SparkSession

from spark_quality import sql
from spark_quality.config.models import GateSpec
from spark_quality.errors import ConfigError
from spark_quality.lake.record import GUESSED, REPLAY, RunRecord
from spark_quality.lake.side_tables import AS_JSON, SideTable, records_frame
from spark_quality.lake.table import Marker
from spark_quality.lake.target import TargetTable
from spark_quality.spark.threads import side_by_side

LANDED = "status = 'succeeded' AND kind IN ('write', 'replay')"
REPLAY_NUMBER = f"IF(kind = 'replay', try_cast(substr(run_id, {len(REPLAY) + 1}) AS BIGINT), NULL)"

IS_LATEST = "revision = max(revision) OVER (PARTITION BY run_id)"  # Over landed records: no rerun has followed.


def standing(landed: DataFrame) -> DataFrame:
    """Add `stands`: whether no rerun has taken a run's place, and no overwrite of the same rows or of all."""
    table = "min(finished_at) OVER (PARTITION BY target_id)"  # A target may have been dropped and made again.
    ordered = landed.selectExpr("*", f"struct({table} AS t, coalesce(target_version, -1) AS v, finished_at) AS turn")
    same = "replaces IS NULL OR turn = max(turn) OVER (PARTITION BY replaces)"
    whole = "coalesce(turn >= max(IF(replaces = 'true', turn, NULL)) OVER (PARTITION BY gate), true)"
    return ordered.selectExpr("*", f"{sql.all_of([IS_LATEST, same, whole])} AS stands")


def marker_name(*parts: str) -> str:
    return "spark-quality:" + json.dumps(parts).replace("$", "\\u0024")


class Journal:
    def __init__(self, spark: SparkSession, spec: GateSpec) -> None:
        if spec.target is None:
            raise ConfigError(f"Gate {spec.name} has no target. Add target: {{table: ...}} or {{path: ...}}.")
        self.spark, self.gate = spark, spec.name
        self.target = TargetTable(spark, spec.target)
        self.runs = SideTable.of(spark, spec, "runs")
        self.quarantine = SideTable.of(spark, spec, "quarantine")
        self.flagged = SideTable.of(spark, spec, "flagged") if spec.side_table("flagged") else None
        self.target_id: str | None = None
        self.seen = -1  # The gate's commits up to this version of the target are in the runs table.

    @property
    def sides(self) -> list[SideTable]:
        return [self.quarantine, *([self.flagged] if self.flagged else [])]

    def survey(self, run_id: str | None = None) -> list[Row]:
        """One pass over the runs table, for `open`. It needs nothing of the target, so both can be read at once."""
        if not self.runs.exists():
            return []
        wanted = "false" if run_id is None else f"run_id = {sql.text(run_id)}"
        found = {
            "version": "max(target_version)",
            "records": f"collect_list(IF({wanted}, {AS_JSON}, NULL))",
        }
        return sql.grouped(self.runs.rows().where(LANDED), ["target_id"], found).collect()

    def open(
        self, target_id: str | None, run_id: str | None = None, survey: list[Row] | None = None
    ) -> list[RunRecord]:
        """Find how far the runs table has come, and return what it holds of a run id."""
        rows = self.survey(run_id) if survey is None else survey
        self.target_id = target_id
        self.seen = max((row.version for row in rows if row.k0 == target_id and row.version is not None), default=-1)
        return [RunRecord.from_row(json.loads(record)) for row in rows for record in row.records]

    def unrecorded(self) -> tuple[list[RunRecord], int]:
        """The runs that the target's history has and the runs table may lack, and the last version looked at."""
        commits = self.target.history(self.seen) if self.target_id else []
        found: dict[str, RunRecord] = {}
        for commit in commits:
            if record := RunRecord.from_note(commit.userMetadata, self.gate):
                # A compaction that follows a commit can repeat its note.
                found.setdefault(
                    record.attempt_id, replace(record, target_version=commit.version, target_id=self.target_id)
                )
        return list(found.values()), max((commit.version for commit in commits), default=self.seen)

    def record(self, found: Sequence[RunRecord], up_to: int) -> None:
        """Oldest first, each with its version as marker: however many jobs do this, each record is stored once."""
        for record in found:
            self.store(
                record, Marker(marker_name("runs", self.gate, str(record.target_id)), record.target_version or 0)
            )
        self.seen = up_to

    def store(self, record: RunRecord, marker: Marker | None = None) -> None:
        self.runs.append(records_frame(self.spark, [record]), marker)

    def tidying(self, landed: Sequence[RunRecord]) -> list[Callable[[], None]]:
        """Tasks that remove the side rows of attempts whose place the landed records of one run id have taken."""
        latest = max(landed, key=lambda record: record.revision)
        is_sure = all(record.files_fingerprint != GUESSED for record in landed)
        return [partial(self._tidy, table, latest, landed) for table in self.sides if is_sure]

    def _tidy(self, table: SideTable, latest: RunRecord, landed: Sequence[RunRecord]) -> None:
        if not table.exists():
            return
        run = f"{table.ours} AND run_id = {sql.text(latest.run_id)} AND revision <= {latest.revision}"
        kept = landed if table is self.quarantine else [latest]
        # A loser of an earlier revision is only known as one where that revision's winner is known.
        known = ", ".join(str(record.revision) for record in landed)
        attempts = sql.texts(record.attempt_id for record in kept)
        table.run(f"DELETE FROM {table.name} WHERE {run} AND revision IN ({known}) AND attempt_id NOT IN ({attempts})")
        if table is self.quarantine and latest.revision > 0:
            table.run(
                f"UPDATE {table.name} SET status = 'superseded', resolved_at = current_timestamp(), resolved_by_run = "
                f"run_id WHERE {run} AND revision < {latest.revision} AND status = 'pending'"
            )

    def tidy(self, landed: Sequence[RunRecord]) -> None:
        side_by_side(self.spark, self.tidying(landed))

    def supersede(self) -> None:
        """Close the pending records of overwritten runs. A replay would add them to the rows that took their place."""
        if self.quarantine.exists():
            landed = standing(self.runs.rows().where(LANDED))
            self.quarantine.merge(
                landed.where("NOT stands").select("attempt_id").distinct(),
                f"ON t.{self.quarantine.ours} AND t.attempt_id = s.attempt_id AND t.status = 'pending' "
                "WHEN MATCHED THEN UPDATE SET status = 'superseded', resolved_at = current_timestamp()",
            )

    def certified_fingerprint(self) -> str | None:
        signed = self.runs.rows().where("kind = 'certify' AND status = 'succeeded'")
        fingerprint: str | None = signed.selectExpr("max_by(rules_fingerprint, finished_at)").collect()[0][0]
        return fingerprint

    def was_undone(self, record: RunRecord) -> bool:
        """RESTORE and REPLACE take a run's rows out of the table, and leave its marker in."""
        if record.target_version is None:
            return False
        ancestor = math.inf  # Walk back along the versions that today's table comes from.
        for commit in reversed(self.target.history(record.target_version)):
            if commit.version <= ancestor and "REPLACE TABLE" in commit.operation:
                return True
            if commit.version <= ancestor and commit.operation == "RESTORE":
                version = str(commit.operationParameters.get("version"))
                ancestor = int(version) if version.isdigit() else -1
        return bool(ancestor < record.target_version)
