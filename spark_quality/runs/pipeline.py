"""The one path of every run: open, compile, snapshot, measure, decide, commit and emit."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

from pyspark.sql import DataFrame

from spark_quality.config.models import GateSpec
from spark_quality.engine import diagnose
from spark_quality.engine.measure import measure
from spark_quality.engine.plan import build, quarantine_all
from spark_quality.engine.task import Task
from spark_quality.errors import JobStopped, SchemaDriftError
from spark_quality.lake import commit
from spark_quality.lake.ledger import Ledger
from spark_quality.lake.tables import GateTables
from spark_quality.monitors import step as monitors
from spark_quality.report.wording import counted
from spark_quality.results import RunResult
from spark_quality.runs import delivery, evaluation, events, failures, inputs, opening, retry, snapshot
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
            # Open: read the ledger once. A run id that has landed ends the run here.
            attempt = replace(attempt, as_of=inputs.clock(request.as_of))
            attempt, task = opening.opened(attempt, frame)
            earlier = opening.landed_before(attempt, frame)
            resources.enter_context(opening.loading_markers(attempt))
            outcome = Outcome(earlier, attempt) if earlier else _judge_and_commit(attempt, task, resources)
        except JobStopped as stop:
            _emit(attempt, events.Finished(spec, stop.result, request.stop_advice))
            raise
        except Exception as error:
            failure = failures.retold(attempt, error)
            _emit(attempt, events.Finished(spec, failures.result_of(attempt, failure)))
            failures.store_record(attempt, frame, failure)
            if failure is error:
                raise
            raise failure from None
        _emit(attempt, events.Finished(spec, outcome.result))
        yield outcome


def _judge_and_commit(attempt: Attempt, task: Task, resources: ExitStack) -> Outcome:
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
    found = evaluation.decided(kind, task, plan, kept, measured, monitored)
    if kind.commits and kind.reads != "batch" and measured.rows.input == 0:
        return Outcome(attempt.result(status="succeeded"), attempt, found, was_empty=True)
    if attempt.ledger:
        delivery.refuse_unsafe_write(attempt, attempt.ledger, found)
    result = found.result(attempt)
    _emit(attempt, events.Decided(attempt.spec, result))

    # Commit: the side rows, then the target, then the record. A stop stores only its record.
    if attempt.ledger and not found.stops:
        return _land(attempt, attempt.ledger, found, result)
    if result.status in kind.records:
        _store_record(attempt, found, result)
    if found.stops and kind.raises:
        raise (SchemaDriftError if plan.fit.stops else JobStopped)(result, attempt.request.stop_advice)
    return Outcome(result, attempt, found)


def _land(attempt: Attempt, state: Ledger, found: Evaluation, result: RunResult) -> Outcome:
    record = found.record(attempt, result, state.tables)
    winner, state = commit.land(delivery.prepared(attempt, found, record), state)
    if winner.attempt_id == attempt.id:
        result = replace(winner.to_result(), finished_at=inputs.now())
    elif conflict := retry.compare_input(opening.asked(attempt, state), winner).error:
        raise conflict
    else:
        result = winner.to_result(already_committed=True)
    return Outcome(result, replace(attempt, ledger=state), found)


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
