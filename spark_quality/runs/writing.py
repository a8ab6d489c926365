"""One attempt at a run, from asking whether it has landed to its stored record."""

from __future__ import annotations

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from pyspark.sql import DataFrame

from spark_quality import alerts, sources
from spark_quality.config.models import GateSpec
from spark_quality.engine.task import Task
from spark_quality.errors import ConfigError, JobStopped, RunConflict, SparkQualityError
from spark_quality.lake import merge
from spark_quality.lake.commit import Commit
from spark_quality.lake.journal import Journal, marker_name
from spark_quality.lake.record import REPLAY, RunRecord
from spark_quality.lake.table import Marker
from spark_quality.lake.target import TargetTable
from spark_quality.results import RunResult
from spark_quality.runs import failures, inputs
from spark_quality.runs.evaluation import Evaluation, evaluated, new_id
from spark_quality.runs.inputs import References
from spark_quality.spark.capabilities import session_setting
from spark_quality.spark.errors import safe_message
from spark_quality.spark.plans import only_reads
from spark_quality.spark.threads import side_by_side

log = logging.getLogger("spark_quality")


@dataclass(frozen=True)
class Request:
    run_id: str | None = None
    rerun: bool = False
    references: References = None
    as_of: datetime | None = None
    source: str | None = None
    tags: Mapping[str, str] | None = None


def write(spec: GateSpec, frame: DataFrame, request: Request) -> RunResult:
    if str(request.run_id).startswith(REPLAY):
        raise ConfigError(f"Run ids that start with {REPLAY} are kept for replays.")
    attempt = Attempt(spec, frame, request)
    with attempt:
        return attempt.look_up() or attempt.run()


def refuse_own_source(task: Task, table: TargetTable) -> None:
    if task.stored and table.settings.only_adds and only_reads(task.frame, table.read()):
        raise ConfigError(f"A gate cannot append to {table}, which is its source. Use audit to judge it in place.")


class Attempt:
    """As a context manager, it turns an error from Spark into a failed run with a record, and sends the alerts."""

    kind = "write"
    commit_type: Callable[..., Commit] = Commit
    stop_advice = ""  # What an alert says to do after a stop, where the usual advice does not fit.

    def __init__(self, spec: GateSpec, frame: DataFrame, request: Request, journal: Journal | None = None) -> None:
        self.spec, self.request, self.started_at = spec, request, inputs.now()
        self.id = new_id()
        self.named = request.run_id is not None
        self.run_id = str(request.run_id) if self.named else self.id
        with failures.alerting(spec, self.run_id.strip(), **self._about()):
            if not self.run_id.strip():
                raise ConfigError("The run id is blank. Give one that names this batch, or none.")
            if request.rerun and request.run_id is None:
                raise ConfigError("A rerun needs the run id to repeat.")
            self.task = inputs.task(spec, frame, request.references, request.as_of, for_target=True, run_id=self.run_id)
            self.journal = journal or Journal(frame.sparkSession, spec)
        self.landed: RunResult | None = None  # Set once this attempt's own rows are in the target.
        self.earlier: list[RunRecord] = []  # The landed records of this run id.
        self.files = ""
        self.tidies = self.named  # Whether other attempts at this run may have left side rows.

    def __enter__(self) -> None:
        with failures.alerting(self.spec, self.run_id, **self._about()):
            if session_setting(self.journal.spark, "spark.databricks.delta.write.txnAppId"):
                raise ConfigError(
                    "The session sets spark.databricks.delta.write.txnAppId, so Delta would skip some of the gate's "
                    "writes. Unset it, and pass a run_id."
                )

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if isinstance(error, JobStopped):
            alerts.announce(self.spec, error.result, self.stop_advice)
        elif isinstance(error, Exception):
            self._fail(error)
        elif self.landed:
            alerts.announce(self.spec, self.landed)

    def _fail(self, error: Exception) -> None:
        failure = error
        if not isinstance(error, SparkQualityError):
            remedy = "Retry with the same run id" if self.named else "See whether it landed before you retry"
            failure = SparkQualityError(
                f"Run {self.run_id} of gate {self.spec.name} failed: {safe_message(error)}. {remedy}."
            )
        about = {**self._about(), "as_of": self.task.as_of}
        result = failures.failed(self.spec, self.run_id, failure, self.started_at, about)
        alerts.announce(self.spec, result)
        if isinstance(error, ConfigError | RunConflict):
            return
        try:
            self.journal.store(self._record(result))
        except Exception as second:
            log.warning("The record of the failed run was not stored: %s", safe_message(second))
        if failure is not error:
            raise failure from None

    @property
    def revision(self) -> int:
        return max((record.revision for record in self.earlier), default=-1) + 1

    @property
    def marker(self) -> Marker | None:
        return Marker(marker_name("run", self.spec.name, self.run_id), self.revision) if self.named else None

    def describe(self) -> None:
        self.task = replace(self.task, stored=self.journal.target.describe())
        for table in (self.journal.runs, *self.journal.sides):
            table.exists()

    def look_up(self) -> RunResult | None:
        """The stored result, if this run has landed. On the way, store each record that a crash has left out."""
        journal = self.journal
        log.info("Looking at %s", journal.target)
        steps: list[Callable[[], Any]] = [self.describe, lambda: journal.survey(self.run_id if self.named else None)]
        _, survey = side_by_side(journal.spark, steps)
        stored = self.task.stored
        refuse_own_source(self.task, journal.target)
        recorded = journal.open(stored.id if stored else None, survey=survey)
        found, version = journal.unrecorded()
        journal.record(found, version)
        landed = {record.attempt_id: record for record in (*recorded, *found) if record.run_id == self.run_id}
        self.earlier = sorted(landed.values(), key=lambda record: record.revision)
        self.files = self.fingerprint_of_files()
        latest = self.earlier[-1] if self.earlier else None
        if latest and latest.target_id not in (None, journal.target_id):
            if journal.target.exists() and journal.target.detail().id != journal.target_id:
                return self.look_up()  # A parallel job has created the target since this one looked.
            if latest.target != str(journal.target):
                raise RunConflict(f"Run {self.run_id} has landed in another target, {latest.target}. Use a new run id.")
            return None  # The target was dropped and its rows with it, so the run is due again.
        undone = latest is not None and journal.was_undone(latest)
        if self.request.rerun and journal.target.settings.only_adds and not undone:
            raise ConfigError("A rerun of an append would double its rows. It needs mode: overwrite or merge.")
        if latest is None or self.request.rerun:
            return None
        if undone:
            raise RunConflict(
                f"Run {self.run_id} landed as version {latest.target_version} of {journal.target}, and a RESTORE "
                "or REPLACE has since gone back. If its rows are gone, write them again with rerun=True (--rerun)."
            )
        journal.tidy(self.earlier)
        return self.landed_before(latest)

    def fingerprint_of_files(self) -> str:
        stored = self.task.stored
        return sources.fingerprint(self.task.frame, ignoring=stored.location if stored else None) if self.named else ""

    def landed_before(self, winner: RunRecord) -> RunResult:
        for key, own, what in (("variables", self.spec._variables, "variables"), ("files", self.files, "source files")):
            if getattr(winner, f"{key}_fingerprint") != own:
                rerun = "" if self.journal.target.settings.only_adds else ", or rerun=True (--rerun) to repeat it"
                raise RunConflict(
                    f"Run {self.run_id} of gate {self.spec.name} has already landed with other {what}, so this batch "
                    f"was not written. Use a new run id{rerun}."
                )
        return winner.to_result(already_committed=True)

    def run(self) -> RunResult:
        with evaluated(self.task, at_once=True) as found:
            return self.conclude(found)

    def conclude(self, found: Evaluation) -> RunResult:
        if self.spec.require_certified:
            self._refuse_uncertified()
        target = self.journal.target
        sealed = target.settings.is_keyed and not merge.takes_settings(target.spark)
        if sealed and self.named and found.plan.fit.written and not found.stops and not found.plan.stored_order:
            raise ConfigError(
                "This Spark gives a MERGE no idempotence marker, so a retry could overwrite newer rows. "
                "Set target.order_by to a column of the table that grows with each change."
            )
        record = replace(self._record(found.result(self.run_id)), metrics=tuple(found.monitored.metrics))
        if found.stops:
            record = replace(record, **found.evidence())
            result = record.to_result()
            try:
                self.journal.store(record)
            except Exception as error:
                log.warning("The record of the stopped run was not stored: %s", safe_message(error))
            raise found.stopped(result)
        commit = self.commit_type(
            self.journal, record, self.marker, found.routes, found.rows, found.for_target, found.measured
        )
        winner = commit.land(self.spec.flag_column, self.earlier if self.tidies else None, sealed=sealed)
        if winner.attempt_id != self.id:
            return self.landed_before(winner)
        self.landed = replace(winner.to_result(), finished_at=inputs.now())
        return self.landed

    def _about(self) -> dict[str, Any]:
        tags = {str(key): str(value) for key, value in (self.request.tags or {}).items()}
        source = None if self.request.source is None else str(self.request.source)
        return {"kind": self.kind, "started_at": self.started_at, "source": source, "tags": tags}

    def _refuse_uncertified(self) -> None:
        signed = self.journal.certified_fingerprint()
        if signed != self.spec._fingerprint:
            fact = "has never been certified" if signed is None else "has changed since it was last certified"
            raise ConfigError(
                f"Gate {self.spec.name} {fact}, and require_certified is set. "
                "Review it, then run: spark-quality certify GATE.yml --by NAME"
            )

    def _record(self, result: RunResult) -> RunRecord:
        return RunRecord.from_result(
            replace(result, **self._about()),
            attempt_id=self.id,
            revision=self.revision,
            target=str(self.journal.target),
            replaces=self.journal.target.replaced(self.task.as_of),
            rules_fingerprint=self.spec._fingerprint,
            variables_fingerprint=self.spec._variables,
            files_fingerprint=self.files,
        )
