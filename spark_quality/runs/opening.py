"""The first step of a run: refuse a call that cannot work, read the ledger, and see whether the run has landed."""

from __future__ import annotations

import logging
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial

from pyspark.sql import DataFrame

from spark_quality import sources
from spark_quality.engine.task import Task
from spark_quality.errors import ConfigError
from spark_quality.lake import ledger, leftovers
from spark_quality.lake.ledger import Ledger
from spark_quality.lake.tables import GateTables
from spark_quality.results import RunResult
from spark_quality.runs import inputs, retry
from spark_quality.runs.attempt import Attempt
from spark_quality.spark.capabilities import session_setting
from spark_quality.spark.plans import only_reads
from spark_quality.spark.threads import in_background

log = logging.getLogger("spark_quality")

_OTHER_ROWS = (
    "Batch %s has landed with a row count of %d and now has %d, and was not written again. If the checkpoint was "
    "rolled back, or the gate is called twice for one batch, rows are missing from the target."
)


def opened(attempt: Attempt, frame: DataFrame) -> tuple[Attempt, Task]:
    """The attempt with what the tables say, and the engine's task."""
    task, kind = _task(attempt, frame), attempt.kind
    if not (kind.records or task.for_target):
        return attempt, task
    tables = GateTables(frame.sparkSession, attempt.spec)
    state = _ledger(attempt, tables) if kind.commits else None
    stored = state.target if state else tables.target.describe() if task.for_target else None
    may_read_itself = stored and tables.target.settings.only_adds and attempt.request.ledger is None
    if may_read_itself and only_reads(frame, tables.target.read()):
        said = f"A gate cannot append to {tables.target}, which is its source. Use audit to judge it in place."
        raise ConfigError(said)
    compares_files = attempt.is_named and kind.reads == "batch"
    files = sources.fingerprint(frame, ignoring=stored.location if stored else None) if compares_files else ""
    return replace(attempt, ledger=state, files=files), replace(task, stored=stored)


def _task(attempt: Attempt, frame: DataFrame) -> Task:
    spec, kind, request = attempt.spec, attempt.kind, attempt.request
    if attempt.is_named and not str(request.run_id).strip():
        raise ConfigError("The run id is blank. Give one that names this batch, or none.")
    if request.rerun and not attempt.is_named:
        raise ConfigError("A rerun needs the run id to repeat.")
    task = inputs.task(spec, frame, request.references, attempt.as_of)
    if kind.reads == "target":
        # The stored rows are the batch. They are converted already, and `scope: target` has no others to look at.
        task = replace(task, converts=False, surroundings=replace(task.surroundings, target=lambda: None))
    return replace(
        task,
        rules=[rule for rule in spec.rules if rule.name not in request.skipped],
        for_target=kind.fits_target and spec.target is not None,
        from_quarantine=kind.reads == "quarantine",
    )


def _ledger(attempt: Attempt, tables: GateTables) -> Ledger:
    run_id = attempt.run_id if attempt.is_named else None
    if session_setting(tables.spark, "spark.databricks.delta.write.txnAppId"):
        raise ConfigError(
            "The session sets spark.databricks.delta.write.txnAppId, so Delta would skip some of the gate's "
            "writes. Unset it, and pass a run_id."
        )
    if attempt.request.ledger:
        return ledger.resumed(attempt.request.ledger, run_id)
    log.info("Looking at %s", tables.target)
    return ledger.read_for_writing(tables, run_id, attempt.marker)


def loading_markers(attempt: Attempt) -> AbstractContextManager[None]:
    """Have Delta rebuild the target's state beside the evaluation. A run that looked its id up has done so already."""
    state, marker = attempt.ledger, attempt.marker
    if attempt.request.ledger is None or state is None or state.target is None or marker is None:
        return nullcontext()
    return in_background(state.tables.spark, partial(state.tables.target.marker_version, marker))


def asked(attempt: Attempt, state: Ledger) -> retry.Asked:
    """Only a plain batch's input is compared: a checkpoint fixes a micro-batch's rows, and a replay chooses anew."""
    compares = attempt.kind.reads == "batch"
    return retry.Asked(
        target=str(state.tables.target),
        target_id=state.target_id,
        only_adds=state.tables.target.settings.only_adds,
        rerun=attempt.request.rerun,
        variables=attempt.spec._variables if compares else None,
        files=attempt.files if compares else None,
    )


def landed_before(attempt: Attempt, frame: DataFrame) -> RunResult | None:
    """The stored result, if the run has landed. It raises where the run id cannot be used."""
    if (state := attempt.ledger) is None:
        return None
    latest = state.landed[-1] if state.landed else None
    decision = retry.decide(asked(attempt, state), latest, ledger.commits_since_landing(state))
    if decision.standing:
        leftovers.remove(state.tables, state.landed)
    if decision.error:
        raise decision.error
    if decision.standing is None:
        return None
    # The stateful operators of a stream need each batch read, even one that is not written again.
    if attempt.kind.reads == "stream" and (rows := frame.count()) != decision.standing.rows.input:
        log.warning(_OTHER_ROWS, attempt.run_id, decision.standing.rows.input, rows)
    return decision.standing.to_result(already_committed=True)
