"""Gather the facts for `retry` about a run id that has landed, and answer the call that repeats it."""

from __future__ import annotations

import logging
import re
from contextlib import suppress
from dataclasses import replace

from pyspark.sql import DataFrame, SparkSession

from spark_quality import sql
from spark_quality.config.models import Address
from spark_quality.errors import RunConflict
from spark_quality.lake import leftovers, standing, views
from spark_quality.lake.ledger import Ledger
from spark_quality.lake.record import RunRecord
from spark_quality.lake.standing import Landing
from spark_quality.lake.table import Table
from spark_quality.report.wording import counted
from spark_quality.results import RunResult
from spark_quality.runs import retry
from spark_quality.runs.attempt import Attempt
from spark_quality.runs.evaluation import Evaluation

log = logging.getLogger("spark_quality")

_KEEPS_ROWS = re.compile(r"OPTIMIZE|REORG|VACUUM.*|(UN)?SET TBLPROPERTIES|COMPUTE STATS")
_WITHIN_A_TABLE = re.compile(r"(/[^/]*=[^/]*)*(/[^/]+)$")  # Partition folders, and the file's name.
_RANDOM_PREFIX = re.compile(r"/\w\w$")  # Under column mapping, Delta puts its files in such folders instead.


def stored_result(attempt: Attempt, frame: DataFrame) -> RunResult | None:
    """The stored result, if the run has landed. It raises where the run id cannot be used."""
    if (state := attempt.ledger) is None:
        return None
    landing = standing.latest(state)
    decision = retry.decide(_asked(attempt, state, frame, landing), landing)
    if decision.standing:
        leftovers.remove(state, state.landed)
    if decision.error:
        raise decision.error
    if landing is None:
        return None
    if decision.standing is None:
        _refuse_doubling(state, landing)
        return None
    return _with_doubts(landing, _row_count(attempt, frame))


def result_of_rival(attempt: Attempt, state: Ledger, found: Evaluation, winner: RunRecord) -> RunResult:
    """The result of the attempt that the commit found to have landed in this one's place."""
    landing = standing.of(state, winner)
    asked = replace(_asked(attempt, state, found.task.frame, landing), rerun=False)
    if error := retry.decide(asked, landing).error:
        raise error
    return _with_doubts(landing, None if attempt.kind.reads == "quarantine" else found.measured.rows.input)


def _asked(attempt: Attempt, state: Ledger, frame: DataFrame, landing: Landing | None) -> retry.Asked:
    """Only a plain batch's input is compared: a checkpoint fixes a micro-batch's rows, and a replay chooses anew."""
    compares = attempt.kind.reads == "batch"
    is_same = landing is not None and compares and _has_same_files(attempt, frame, landing.record)
    return retry.Asked(
        target=str(state.tables.target),
        target_id=state.target_id,
        only_adds=state.tables.target.settings.only_adds,
        rerun=attempt.request.rerun,
        streams=attempt.kind.reads == "stream",
        variables=attempt.spec._variables if compares else None,
        files=attempt.files.with_paths if compares and not is_same else None,
    )


def _has_same_files(attempt: Attempt, frame: DataFrame, landed: RunRecord) -> bool:
    """A file that has moved is the same input, and so is a Delta table that has only been compacted."""
    files, stored = attempt.files, landed.contents_fingerprint
    if files.with_paths == landed.files_fingerprint or files.contents == stored:
        return True
    if not files.written_once or not files.has_same_loose_files(stored):
        return False
    tables = {_WITHIN_A_TABLE.sub("", file) for file in files.written_once}
    with suppress(Exception):  # The files are no Delta table's.
        since = [operation for table in tables for operation in _operations_since(frame.sparkSession, table, landed)]
        is_compacted = {"OPTIMIZE", "REORG"} & set(since) and all(map(_KEEPS_ROWS.fullmatch, since))
        return bool(is_compacted) and frame.count() == landed.rows.input
    return False


def _operations_since(spark: SparkSession, folder: str, landed: RunRecord) -> list[str]:
    """What was done to a Delta table after a run began. A log that does not reach back so far gives `unknown` too."""
    table = Table(spark, Address(path=folder))
    if _RANDOM_PREFIX.search(folder) and (parent := Table(spark, Address(path=folder[:-3]))).exists():
        table = parent
    history = spark.sql(f"DESCRIBE HISTORY {table.name}")
    rows = history.selectExpr("operation", f"timestamp >= {sql.timestamp(landed.started_at)} AS is_later").collect()
    later = [row.operation for row in rows if row.is_later]
    return later if len(later) < len(rows) else ["unknown"]


def _refuse_doubling(state: Ledger, landing: Landing) -> None:
    """An append is repeated only after its rows have gone, and a replay may have brought some back since."""
    tables = state.tables
    if not tables.target.settings.only_adds or not tables.quarantine.exists() or state.target_id is None:
        return
    is_in_target = f"kind = 'replay' AND fate = 'stands' AND target_id = {sql.text(state.target_id)}"
    replays = (
        standing.landed(state).where(f"{is_in_target} AND rows_written > 0").selectExpr("run_id AS resolved_by_run")
    )
    if replays.isEmpty():
        return
    # A record that has been purged or erased may have been loaded too.
    record = landing.record
    own = views.side_rows(state, tables.quarantine).where(
        f"attempt_id = {sql.text(record.attempt_id)} AND NOT in_target"
    )
    unloaded = own.join(replays, "resolved_by_run", "left_anti").count()
    if landing.fate != "restored" and unloaded < record.rows.quarantined:
        raise RunConflict(
            f"Run {record.run_id} was not written again: since its rows left {tables.target}, a replay may have loaded "
            f"{counted(record.rows.quarantined - unloaded, 'record')} of it, which would then stand twice. RESTORE "
            "the target to before that replay, and then write the run with rerun=True (--rerun)."
        )


def _row_count(attempt: Attempt, frame: DataFrame) -> int | None:
    if attempt.kind.reads == "stream":
        return frame.count()  # The stateful operators of a stream need each batch read.
    with suppress(Exception):  # The input may have been cleared away since the run landed.
        return frame.count() if attempt.kind.reads == "batch" else None
    return None


def _with_doubts(landing: Landing, rows: int | None) -> RunResult:
    """The stored result, with a note for each sign that the target lacks rows of this batch."""
    record, notes = landing.record, []
    if rows not in (None, record.rows.input):
        notes.append(
            f"Run {record.run_id} has landed with a row count of {record.rows.input:,} and now has {rows:,}, and was "
            "not written again. If this is another batch, its rows are missing from the target."
        )
    if landing.thinned_at is not None:
        notes.append(
            f"Rows have been deleted from the target since run {record.run_id} landed, last in version "
            f"{landing.thinned_at}. If this run's were among them, they are still gone."
        )
    if record.target_id and record.target_version is None:
        notes.append(f"Run {record.run_id} has landed, but its record was lost, so its input could not be compared.")
    for note in notes:
        log.warning("%s", note)
    return replace(record.to_result(already_committed=True), notes=tuple(notes))
