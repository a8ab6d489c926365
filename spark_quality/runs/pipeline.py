"""The one path of every run: open, compile, snapshot, measure, decide, commit and emit."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial

from pyspark.sql import DataFrame

from spark_quality.config.models import GateSpec
from spark_quality.engine import diagnose
from spark_quality.engine.measure import measure
from spark_quality.engine.plan import build, quarantine_all
from spark_quality.engine.task import Task
from spark_quality.errors import JobStopped, SchemaDriftError, SparkQualityError
from spark_quality.lake import commit
from spark_quality.lake.ledger import Ledger
from spark_quality.lake.premise import Outdated
from spark_quality.lake.table import TRIES
from spark_quality.lake.tables import GateTables
from spark_quality.monitors import step as monitors
from spark_quality.report.wording import counted
from spark_quality.results import RunResult
from spark_quality.runs import delivery, evaluation, events, failures, inputs, opening, repeats, snapshot
from spark_quality.runs.attempt import Attempt
from spark_quality.runs.evaluation import Evaluation
from spark_quality.runs.kinds import Kind, Request
from spark_quality.spark.errors import safe_message

log = logging.getLogger("spark_quality")


@dataclass(frozen=True)
class Outcome:
    result: RunResult
    attempt: Attempt  # Its ledger is as the run left it.
    evaluation: Evaluation | None = None  # It is None if the run had landed before this attempt began.
    was_empty: bool = False  # A micro-batch or replay had no rows, so it stored nothing.

    @property
    def judged(self) -> Evaluation:
        """The evaluation, for a kind of run that commits nothing and so always has one."""
        assert self.evaluation is not None
        return self.evaluation


@contextmanager
def run(spec: GateSpec, frame: DataFrame, kind: Kind, request: Request) -> Iterator[Outcome]:
    """Carry a run out to its end. The outcome's DataFrames are valid only inside the `with` block."""
    attempt = Attempt.begin(spec, kind, request)
    _emit(attempt, events.Started(spec, kind.name, attempt.run_id))
    with ExitStack() as resources:
        try:
            attempt = replace(attempt, as_of=inputs.clock(request.as_of))
            for _ in range(TRIES):
                try:
                    outcome = _attempted(attempt, frame, resources)
                    break
                except Outdated as outdated:  # Another job has changed what the verdicts rest on.
                    resources.close()
                    attempt = attempt.again(outdated.state)
            else:
                raise SparkQualityError(
                    f"Other jobs kept changing {spec.target}, so nothing was written. Run it again."
                )
        except JobStopped as stop:
            _emit(attempt, events.Finished(spec, stop.result, request.stop_advice))
            raise
        except Exception as error:
            failure = failures.retold(attempt, error)
            failures.ended(attempt, getattr(frame, "sparkSession", None), failure)
            if failure is error:
                raise
            raise failure from None
        _emit(attempt, events.Finished(spec, outcome.result))
        yield outcome


def _attempted(attempt: Attempt, frame: DataFrame, resources: ExitStack) -> Outcome:
    # Open: read the ledger once. A run id that has landed ends the run here.
    attempt, task = opening.opened(attempt, frame)
    judged = _once(partial(_judged, attempt, task, resources))
    attempt = opening.looked_up(attempt, frame, judged)
    notes = opening.notes(attempt)
    if earlier := repeats.stored_result(attempt, frame):
        return Outcome(replace(earlier, notes=(*notes, *earlier.notes)), attempt)

    kind, found = attempt.kind, judged()
    if kind.commits and kind.reads != "batch" and found.measured.rows.input == 0:
        return Outcome(attempt.result(status="succeeded"), attempt, found, was_empty=True)
    if attempt.ledger:
        delivery.refuse_unsafe_write(attempt, attempt.ledger, found)
    result = replace(found.result(attempt), notes=notes)
    _emit(attempt, events.Decided(attempt.spec, result))

    # Commit: the side rows, then the target, then the record. A stop stores only its record.
    if attempt.ledger and not found.stops:
        return _land(attempt, attempt.ledger, found, result)
    if result.status in kind.records:
        _store_record(attempt, found, result)
    if found.stops and kind.raises:
        raise (SchemaDriftError if found.plan.fit.stops else JobStopped)(result, attempt.request.stop_advice)
    return Outcome(result, attempt, found)


def _judged(attempt: Attempt, task: Task, resources: ExitStack) -> Evaluation:
    kind = attempt.kind

    # Compile: the rules become one lazy frame that holds every row and its verdict.
    plan = build(task) if kind.judges else quarantine_all(task, "an operator quarantined the whole batch")

    # Snapshot and measure: the rows are computed once, and one query counts them. Monitors have a query of their own.
    log.info("Evaluating %s", counted(len(task.rules), "rule"))
    with diagnose.naming_the_cause(task):
        kept = resources.enter_context(snapshot.taken(task, plan, kind.keeps))
        measured = measure(plan, kept.all_rows, kept.rows if kept.is_pinned else None)
    monitored = monitors.judge_batch(
        task, plan, kept.all_rows, attempt.run_id, applies=kind.can_stop, streams=kind.reads == "stream"
    )

    # Decide: plain Python turns those numbers into a verdict.
    return evaluation.decided(kind, task, plan, kept, measured, monitored)


def _once(judge: Callable[[], Evaluation]) -> Callable[[], Evaluation]:
    """Each call after the first gives the same evaluation, or raises the same error."""
    found: Future[Evaluation] = Future()

    def call() -> Evaluation:
        if not found.done():
            try:
                found.set_result(judge())
            except Exception as error:
                found.set_exception(error)
        return found.result()

    return call


def _land(attempt: Attempt, state: Ledger, found: Evaluation, result: RunResult) -> Outcome:
    record = found.record(attempt, result, state.tables)
    winner, state = commit.land(delivery.prepared(attempt, found, record), state)
    attempt = replace(attempt, ledger=state)
    if winner.attempt_id == attempt.id:
        return Outcome(replace(winner.to_result(), finished_at=inputs.now(), notes=result.notes), attempt, found)
    return Outcome(repeats.result_of_rival(attempt, state, found, winner), attempt, found)


def _store_record(attempt: Attempt, found: Evaluation, result: RunResult) -> None:
    tables = attempt.ledger.tables if attempt.ledger else GateTables(found.task.frame.sparkSession, attempt.spec)
    record = found.record(attempt, result, tables)
    try:
        tables.store(record)
    except Exception as error:
        if not attempt.kind.commits:
            raise
        log.warning("The record of the stopped run was not stored: %s", safe_message(error))  # The stop matters more.


def _emit(attempt: Attempt, event: events.Event) -> None:
    if attempt.kind.emits:
        events.emit(event)
