"""The commits of one attempt, in the order that lets a retry complete whatever a crash leaves."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from pyspark.sql import DataFrame

from spark_quality import sql
from spark_quality.engine.decide import Measured
from spark_quality.engine.routing import Routes
from spark_quality.lake import merge, recovery
from spark_quality.lake.journal import Journal, marker_name
from spark_quality.lake.record import RunRecord
from spark_quality.lake.side_tables import SideTable
from spark_quality.lake.table import Marker
from spark_quality.schema import encoding
from spark_quality.schema.working_columns import DELETE, FORCED, ROW
from spark_quality.spark.errors import safe_message
from spark_quality.spark.threads import side_by_side

log = logging.getLogger("spark_quality")

_SMALL_BATCH = 100_000
_RECORDS_PER_FILE = 500_000


@dataclass
class Commit:
    journal: Journal
    record: RunRecord
    marker: Marker | None
    routes: Routes
    rows: DataFrame
    for_target: Callable[..., DataFrame]  # Takes the working columns to keep.
    measured: Measured

    def land(self, flag_column: str | None, earlier: Sequence[RunRecord] | None, *, sealed: bool) -> RunRecord:
        """Return the record of the attempt that won. `earlier` is None where no other attempt can have side rows.

        Side rows are never removed after an error, because the target's commit may still land.
        """
        journal = self.journal
        self.append_side_rows()
        if not self.routes.plan.fit.written:
            return self._without_the_target()
        failure = None
        self.prepare_target(flag_column)
        try:
            self.write_target(flag_column, sealed=sealed)
        except Exception as error:
            failure = error  # It does not prove that nothing was committed. The history does.
        found, version = journal.unrecorded()
        if not self._winner(found) and not failure and not self.marker:
            self._seal()  # Delta commits nothing for a write that changes nothing.
            found, version = journal.unrecorded()
        winner = self._winner(found)
        if winner is None and failure:
            raise failure
        winner = winner or self._landed_long_ago()
        log.info("Storing the run record")
        tasks = [] if earlier is None else journal.tidying([*earlier, winner])
        tasks.append(partial(journal.record, found, version))
        try:
            side_by_side(journal.spark, tasks)
            if winner.replaces:
                journal.supersede()
        except Exception as error:
            log.warning("The run has landed. The next run will store its record: %s", safe_message(error))
        return winner

    def _winner(self, found: Sequence[RunRecord]) -> RunRecord | None:
        place = self.record.run_id, self.record.revision
        return next((record for record in found if (record.run_id, record.revision) == place), None)

    def append_side_rows(self) -> None:
        journal, routes, counts = self.journal, self.routes, self.measured.rows
        parts = [(journal.quarantine, *self.for_quarantine())]
        parts += [(journal.flagged, routes.flagged, counts.flagged)] if journal.flagged else []
        tasks = [partial(self._append, table, condition, count) for table, condition, count in parts if count]
        if tasks:
            log.info("Storing quarantined and flagged rows")
        side_by_side(journal.spark, tasks)

    def for_quarantine(self) -> tuple[str, int]:
        """SQL for the rows that the quarantine gains, and their number."""
        count = self.measured.rows.quarantined + self.measured.copies
        return sql.any_of([self.routes.quarantined, self.routes.copied]), count

    def _append(self, table: SideTable, condition: str, count: int) -> None:
        routes, record = self.routes, self.record
        values = {key: sql.text(getattr(record, key)) for key in ("gate", "run_id", "attempt_id")}
        values |= {
            "record_id": f"concat({sql.text(record.attempt_id)}, '-', {ROW})",
            # Spark puts a plain time into generated code, which it would then compile anew for each run.
            "recorded_at": f"array({sql.timestamp(record.finished_at)})[int({ROW} & 0)]",
            "revision": str(record.revision),
            "violations": routes.violations,
            "record": encoding.encoded(routes.originals, routes.arrived),
            "record_schema": sql.text(sql.columns(routes.arrived.fields)),
            "in_target": routes.copied,
            "status": "'pending'",
        }
        rows = table.shaped(self.rows.where(condition), values)
        if (total := self.measured.rows.input) <= _SMALL_BATCH:
            rows = rows.coalesce(1)
        elif count < total / 10:  # With more, each task has enough of them for a file of its own.
            rows = rows.repartition(math.ceil(count / _RECORDS_PER_FILE))
        table.append(rows)

    def prepare_target(self, flag_column: str | None) -> None:
        journal, fit = self.journal, self.routes.plan.fit
        log.info("Writing %s", journal.target)
        if journal.target_id is None:
            journal.target.create_for(fit, flag_column)
            journal.target_id = journal.target.detail().id
        journal.target.evolve(fit)

    def write_target(self, flag_column: str | None, *, sealed: bool) -> None:
        target, plan, counts = self.journal.target, self.routes.plan, self.measured.rows
        settings, note = target.settings, self.record.to_note()
        stored = {column.name.lower() for column in plan.fit.table.fields}
        grows = plan.fit.adds or bool(stored and flag_column and flag_column.lower() not in stored)
        options = {"mergeSchema": str(grows).lower()}
        if not settings.is_keyed:
            if self.record.replaces:  # With no condition, Delta would also drop the table's clustering.
                options["replaceWhere"] = self.record.replaces
            target.commit(self.for_target(), settings.mode, note, self.marker, options)
            return
        if grows:
            rows = self.for_target()
            others = target.no_rows().drop(*rows.columns)
            target.write(rows.limit(0).crossJoin(others), options=options)
        changes = counts.written + counts.deleted > 0
        if changes:
            merge.merge(target, self.for_target(DELETE, FORCED), plan, None if sealed else note, self.marker)
        if sealed or not changes:
            self._seal()

    def _seal(self) -> None:
        """Commit the run with no rows. Only a marker makes Delta do that."""
        target, marker = self.journal.target, self.marker or Marker(marker_name("empty", self.record.attempt_id), 0)
        target.commit(target.no_rows(), "append", self.record.to_note(), marker, {})

    def _without_the_target(self) -> RunRecord:
        """A batch that is quarantined whole has no schema for the target, so its record is its commit."""
        self.journal.store(replace(self.record, replaces=None), self.marker)
        landed = self.journal.open(self.journal.target_id, self.record.run_id)
        self.journal.tidy(landed)
        return self._winner(landed) or self.record

    def _landed_long_ago(self) -> RunRecord:
        """Delta knew the marker, and the commit that brought it has left the log."""
        journal, record = self.journal, self.record
        if known := self._winner(journal.open(journal.target_id, record.run_id)):
            return known
        rebuilt = replace(recovery.rebuilt(record, recovery.traces(journal, record)), target_id=journal.target_id)
        journal.store(rebuilt, self.marker)
        return rebuilt
