"""The first step of a run: refuse a call that cannot work, and read the ledger."""

from __future__ import annotations

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from pyspark.sql import DataFrame

from spark_quality import sources
from spark_quality.engine.task import Task
from spark_quality.errors import ConfigError
from spark_quality.lake import ledger
from spark_quality.lake.ledger import Ledger
from spark_quality.lake.tables import GateTables
from spark_quality.runs import inputs
from spark_quality.runs.attempt import Attempt
from spark_quality.spark import plans
from spark_quality.spark.capabilities import has_session_marker
from spark_quality.spark.threads import in_background

log = logging.getLogger("spark_quality")


def opened(attempt: Attempt, frame: DataFrame) -> tuple[Attempt, Task]:
    """The attempt with what the tables say, and the engine's task. `looked_up` completes the ledger."""
    task, kind = _task(attempt, frame), attempt.kind
    if not (kind.records or task.for_target):
        return attempt, task
    tables = GateTables(frame.sparkSession, attempt.spec)
    state = _ledger(attempt, tables) if kind.commits else None
    stored = state.target if state else tables.target.describe() if task.for_target else None
    may_read_itself = stored and tables.target.settings.only_adds and attempt.request.ledger is None
    if may_read_itself and plans.only_reads(frame, tables.target.read()):
        said = f"A gate cannot append to {tables.target}, which is its source. Use audit to judge it in place."
        raise ConfigError(said)
    if attempt.is_named and kind.reads == "batch":
        attempt = replace(attempt, files=sources.fingerprint(frame, ignoring=stored.location if stored else None))
    return replace(attempt, ledger=state), replace(task, stored=stored)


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
        overwrites=request.overwrites,
    )


def _ledger(attempt: Attempt, tables: GateTables) -> Ledger:
    run_id = attempt.run_id if attempt.is_named else None
    if has_session_marker(tables.spark):
        raise ConfigError(
            "The session sets spark.databricks.delta.write.txnAppId, so Delta would skip some of the gate's "
            "writes. Unset it, and pass a run_id."
        )
    if attempt.request.ledger:
        return ledger.resumed(replace(attempt.request.ledger, tables=tables), run_id)
    log.info("Looking at %s", tables.target)
    return ledger.read_for_writing(tables, run_id)


def looked_up(attempt: Attempt, frame: DataFrame, judge: Callable[[], object]) -> Attempt:
    """The attempt with the landed records of its run id.

    For its marker, Delta rebuilds the target's state, which takes as long as judging a small batch. So `judge` is
    called meanwhile where the run is known to be new, or its batch is so small that a retry wastes little.
    """
    state, marker = attempt.ledger, attempt.marker
    if state is None or state.target is None or marker is None:
        return attempt
    is_presumed = ledger.is_presumed(state)
    if not attempt.request.rerun and (attempt.request.ledger or (is_presumed and plans.reads_little(frame))):
        with (
            in_background(state.tables.spark, partial(state.tables.target.marker_version, marker)),
            suppress(Exception),
        ):
            judge()
    return replace(attempt, ledger=ledger.confirmed(state, attempt.run_id))


def notes(attempt: Attempt) -> tuple[str, ...]:
    """Warn of a gate that seems to have been renamed."""
    if attempt.ledger is None or not (gates := attempt.ledger.earlier_gates):
        return ()
    said = (
        f"The target has runs and records of another gate: {', '.join(gates)}. If that is this gate's earlier name, "
        f"add formerly: [{', '.join(gates)}]. Until then its pending records are not shown, and its run ids land again."
    )
    log.warning("%s", said)
    return (said,)
