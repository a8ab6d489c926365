"""Decide what a run id that may have landed before means now. This is plain Python over the ledger's facts.

No message here advises a step that would double rows.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from spark_quality.errors import ConfigError, RunConflict, SparkQualityError
from spark_quality.lake.record import GUESSED, RunRecord
from spark_quality.lake.standing import Landing


@dataclass(frozen=True, kw_only=True)
class Asked:
    """What the caller is asking for. A fingerprint is None where the input is not to be compared."""

    target: str
    target_id: str | None
    only_adds: bool  # Whether the target's mode would double the rows of a repeated run.
    rerun: bool = False
    streams: bool = False
    variables: str | None = None
    files: str | None = None


@dataclass(frozen=True)
class Decision:
    """A fresh run goes ahead, and a landed one returns its stored result. The others raise their error."""

    state: Literal["fresh", "landed", "undone", "conflict"]
    error: SparkQualityError | None = None
    standing: RunRecord | None = None  # The landed record, where its rows are still in this target.


def decide(asked: Asked, landing: Landing | None) -> Decision:
    """`landing` is the landed run of this id that counts, if there is one."""
    if landing and landing.record.target_id not in (None, asked.target_id):
        return Decision("fresh")  # The target was dropped and its rows with it, so the run is due again.
    undone = landing is not None and landing.fate != "stands"
    if asked.rerun and asked.only_adds and not undone:
        said = "A rerun of an append would double its rows. It needs mode: overwrite or merge."
        return Decision("conflict", ConfigError(said))
    if landing is None or asked.rerun:
        return Decision("fresh")
    if not undone:
        return compare_input(asked, landing.record)
    cause = "a RESTORE, or a copy that was put in the table's place, has since gone back to before it"
    remedy = "Write its rows again with rerun=True (--rerun)."
    if landing.fate == "emptied":
        cause = "all rows of the table have since been taken out, as by DELETE, TRUNCATE, REPLACE, CLONE or RESTORE"
        remedy = (
            "A REPLACE or CLONE may have written its rows anew, so look for them. "
            "Only if they are gone, write them again with rerun=True (--rerun)."
        )
    if asked.streams:
        remedy = "Start the stream with a new checkpoint, from the first input that the target lacks."
    return Decision(
        "undone", RunConflict(f"Run {landing.record.run_id} landed in {asked.target}, and {cause}. {remedy}")
    )


def compare_input(asked: Asked, landed: RunRecord) -> Decision:
    """Skipping a batch that differs from the one that landed would lose its rows."""
    inputs = {
        "with other variables": (asked.variables, landed.variables_fingerprint),
        "with other source files": (asked.files, landed.files_fingerprint),
    }
    for how, (own, stored) in inputs.items():
        if own not in (None, stored):
            how = f"{how} or rules, as far as can be told without its record" if stored == GUESSED else how
            remedy = "Its rows are in the target, so give another run id only to rows that it did not have."
            if not asked.only_adds:
                remedy = "Use a new run id, or rerun=True (--rerun) to repeat it."
            said = f"Run {landed.run_id} of gate {landed.gate} has already landed {how}, so this batch was not written."
            return Decision("conflict", RunConflict(f"{said} {remedy}"), landed)
    return Decision("landed", standing=landed)
