"""The kinds of run, each a frozen description that the one pipeline follows, and what a caller asks of one."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Literal

from spark_quality.engine.task import Overwrites
from spark_quality.lake.ledger import Ledger
from spark_quality.lake.table import Marker
from spark_quality.results import RuleResult
from spark_quality.runs.inputs import References


@dataclass(frozen=True, kw_only=True)
class Kind:
    name: str = "write"  # The `kind` of the result and record.
    reads: Literal["batch", "stream", "quarantine", "target"] = "batch"
    fits_target: bool = True  # Whether the run fits the rows to the target's schema, constraints and mode.
    judges: bool = True  # A run that does not judge quarantines every row.
    keeps: Literal["fewest_rows", "all_rows", "no_rows"] = "all_rows"  # What the snapshot holds.
    commits: bool = False  # Whether the run writes rows to the target and the side tables.
    records: tuple[str, ...] = ()  # The statuses with which the run stores a record.
    raises: bool = True  # Whether a stop raises `JobStopped`.
    emits: bool = False  # Whether listeners hear of the run.
    dry_run: bool = False
    shows_violations: bool = False  # Whether the result has the rows that broke a rule.

    @property
    def can_stop(self) -> bool:
        """Whether failed rules and monitors can stop the run. The schema can stop any run."""
        return self.judges and self.reads != "quarantine"


WRITE = Kind(keeps="fewest_rows", commits=True, records=("succeeded", "stopped", "failed"), emits=True)
MICRO_BATCH = replace(WRITE, reads="stream", keeps="all_rows")
QUARANTINED_MICRO_BATCH = replace(MICRO_BATCH, judges=False)
REPLAY = replace(WRITE, name="replay", reads="quarantine", keeps="all_rows")
DRY_REPLAY = Kind(name="replay", reads="quarantine", dry_run=True)
DRY_RUN = Kind(raises=False, dry_run=True, shows_violations=True)
CERTIFY = replace(DRY_RUN, name="certify", records=("succeeded",))
SPLIT = Kind(fits_target=False)
AUDIT = Kind(
    name="audit",
    reads="target",
    fits_target=False,
    keeps="no_rows",
    records=("succeeded", "stopped", "failed"),
    raises=False,
    emits=True,
    shows_violations=True,
)


@dataclass(frozen=True, kw_only=True)
class Request:
    """The arguments of one call. The first six are those of `Gate.write`."""

    run_id: str | None = None
    rerun: bool = False
    references: References = None
    as_of: datetime | None = None
    source: str | None = None
    tags: Mapping[str, str] | None = None
    by: str | None = None  # Who certifies or replays.
    marker: Marker | None = None  # The marker of a stream or replay. Other runs derive theirs from the run id.
    ledger: Ledger | None = None  # What the caller already knows, so that the run need not read the runs table.
    stop_advice: str = ""  # What to do after a stop, where the usual advice does not fit.
    overwrites: Overwrites = field(default_factory=Overwrites)  # Those that bear on a replay's records.
    target_version: int | None = None  # The version that an audit reads.
    skipped: Mapping[str, RuleResult] = field(default_factory=dict)  # The rules to leave out, with their results.
