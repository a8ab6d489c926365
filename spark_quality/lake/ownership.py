"""Whose rows the side tables hold. A record belongs to a gate, under any of its names, and to one target."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from spark_quality import sql

if TYPE_CHECKING:
    from spark_quality.lake.side_tables import SideTable


@dataclass(frozen=True)
class Owner:
    addresses: tuple[str, ...]  # The names and paths that the target has had.
    has_other_targets: bool = False  # Whether the runs table shows the gate with another target too.

    @property
    def runs(self) -> str:
        """SQL for the records of this target, among a gate's rows of the runs table."""
        return f"(target IS NULL OR target IN ({sql.texts(self.addresses)}))"

    def side_rows(self, table: SideTable) -> str:
        """SQL for the rows that are surely this owner's. Those of the first release do not name their target."""
        target = table.column("target")
        unnamed = "false" if self.has_other_targets else f"{target} IS NULL"
        return sql.all_of(
            [table.ours, sql.any_of([sql.is_true(f"{target} IN ({sql.texts(self.addresses)})"), unnamed])]
        )


def addresses(address: str, table_id: str | None, seen: Collection[tuple[str | None, str | None]]) -> Sequence[str]:
    """A target keeps its id when it moves, and its address when it is made again. `seen` pairs addresses with ids."""
    found, count = {address}, 0
    while count < (count := len(found)):
        ids = {table_id, *(own for at, own in seen if at in found)} - {None}
        found |= {at for at, own in seen if at is not None and own in ids}
    return sorted(found)
