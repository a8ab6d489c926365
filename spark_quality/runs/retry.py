"""Decide what a run id that may have landed before means now. This is plain Python over the ledger's facts."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from spark_quality.errors import ConfigError, RunConflict, SparkQualityError
from spark_quality.lake.history import Commit
from spark_quality.lake.record import RunRecord


@dataclass(frozen=True, kw_only=True)
class Asked:
    """What the caller is asking for. A fingerprint is None where the input is not to be compared."""

    target: str
    target_id: str | None
    only_adds: bool  # Whether the target's mode would double the rows of a repeated run.
    rerun: bool = False
    variables: str | None = None
    files: str | None = None


@dataclass(frozen=True)
class Decision:
    """A fresh run goes ahead, and a landed one returns its stored result. The others raise their error."""

    state: Literal["fresh", "landed", "undone", "conflict"]
    error: SparkQualityError | None = None
    standing: RunRecord | None = None  # The landed record, where its rows are still in this target.


def decide(asked: Asked, latest: RunRecord | None, since: Sequence[Commit] = ()) -> Decision:
    """`latest` is the newest landed record of the run id, and `since` are the target's commits after it."""
    if latest and latest.target_id not in (None, asked.target_id):
        if latest.target == asked.target:
            return Decision("fresh")  # The target was dropped and its rows with it, so the run is due again.
        said = f"Run {latest.run_id} has landed in another target, {latest.target}. Use a new run id."
        return Decision("conflict", RunConflict(said))
    undone = latest is not None and was_undone(latest.target_version, since)
    if asked.rerun and asked.only_adds and not undone:
        said = "A rerun of an append would double its rows. It needs mode: overwrite or merge."
        return Decision("conflict", ConfigError(said))
    if latest is None or asked.rerun:
        return Decision("fresh")
    if undone:
        said = (
            f"Run {latest.run_id} landed as version {latest.target_version} of {asked.target}, and a RESTORE "
            "or REPLACE has since gone back. If its rows are gone, write them again with rerun=True (--rerun)."
        )
        return Decision("undone", RunConflict(said))
    return compare_input(asked, latest)


def compare_input(asked: Asked, landed: RunRecord) -> Decision:
    """Skipping a batch that differs from the one that landed would lose its rows."""
    inputs = {
        "variables": (asked.variables, landed.variables_fingerprint),
        "source files": (asked.files, landed.files_fingerprint),
    }
    for what, (own, stored) in inputs.items():
        if own not in (None, stored):
            rerun = "" if asked.only_adds else ", or rerun=True (--rerun) to repeat it"
            said = (
                f"Run {landed.run_id} of gate {landed.gate} has already landed with other {what}, so this batch "
                f"was not written. Use a new run id{rerun}."
            )
            return Decision("conflict", RunConflict(said), landed)
    return Decision("landed", standing=landed)


def was_undone(version: int | None, since: Sequence[Commit]) -> bool:
    """RESTORE and REPLACE take a run's rows out of the table, and leave its marker in."""
    if version is None:
        return False
    ancestor = math.inf  # After a RESTORE to a version, the commits between that and the RESTORE do not count.
    for commit in reversed(since):
        if commit.version <= ancestor and "REPLACE TABLE" in commit.operation:
            return True
        if commit.version <= ancestor and commit.operation == "RESTORE":
            ancestor = -1 if commit.restored is None else commit.restored
    return ancestor < version
