"""What a RESTORE, a TRUNCATE or the like has done to the runs before it. This is plain Python, and SQL to match.

Delta leaves a run's marker in the table when it takes the run's rows out, so only the history tells. Each such commit
gets a record of the kind `undo`, which outlives the log. A table whose folder was put back from a copy uses its
versions a second time. That starts a new epoch, and a position is a version within an epoch.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from spark_quality import sql
from spark_quality.lake.history import Commit

# A restored run is as if it had never been. An emptied one has lost its rows, and keeps its quarantined records.
Fate = Literal["stands", "restored", "emptied"]

EPOCH_LENGTH = 2**40
POSITION = f"coalesce(epoch, 0) * {EPOCH_LENGTH} + target_version"  # SQL over the rows of the runs table.


def position(epoch: int, version: int) -> int:
    return epoch * EPOCH_LENGTH + version


@dataclass(frozen=True)
class Undo:
    epoch: int
    version: int
    back_to: int | None  # The version whose rows the table now has. It is None where the table was emptied.

    @property
    def position(self) -> int:
        return position(self.epoch, self.version)

    @property
    def starts_epoch(self) -> bool:
        return self.back_to == self.version


def among(commits: Iterable[Commit], epoch: int) -> list[Undo]:
    """A RESTORE to a version that cannot be told counts as emptying, which reopens no record."""
    found = (commit for commit in commits if commit.operation == "RESTORE" or commit.empties)
    return [Undo(epoch, commit.version, commit.restored if commit.operation == "RESTORE" else None) for commit in found]


def _spans(undos: Iterable[Undo]) -> Iterator[tuple[int, float, bool]]:
    """Newest first: a position, the highest version before it that is left, and whether those were emptied."""
    limit, emptied = math.inf, False
    for undo in sorted(undos, key=lambda undo: -undo.position):
        # After a RESTORE to a version, the commits between that and the RESTORE do not count.
        if undo.version > limit and not undo.starts_epoch:
            continue
        if undo.back_to is not None and undo.back_to < limit:
            limit = undo.back_to
            yield undo.position, limit, emptied
        elif undo.back_to is None and not emptied:
            emptied = True
            yield undo.position, limit, emptied


def fate(epoch: int, version: int, undos: Iterable[Undo]) -> Fate:
    """What has become of the run that landed as this version."""
    for before, limit, emptied in reversed(list(_spans(undos))):
        if position(epoch, version) < before:
            return "restored" if version > limit else "emptied" if emptied else "stands"
    return "stands"


def fate_sql(undos: Sequence[Undo]) -> str:
    """The same, as SQL over the rows of the runs table."""
    cases = []
    for before, limit, emptied in reversed(list(_spans(undos))):
        gone = "false" if limit == math.inf else f"target_version > {limit}"
        cases.append((f"{POSITION} < {before}", f"IF({gone}, 'restored', '{'emptied' if emptied else 'stands'}')"))
    return sql.first_case(cases, "'stands'")
