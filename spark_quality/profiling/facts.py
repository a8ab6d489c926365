"""What was measured. The size of a profile depends on the number of columns, never on the number of rows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Group:
    """The values of one column that read alike and, if they are numbers, are of about one size."""

    rows: int
    distinct: int = 1
    reads: tuple[str, ...] = ()  # The readings that succeed; see `readings`.
    ahead: tuple[str, ...] = ()  # The readings that put the values in the future.
    marker: str | None = None  # The text, if it is one that often stands for NULL.
    low: float | None = None
    high: float | None = None
    fewest_places: int = 0
    most_places: int = 0
    digits: int = 0  # The most digits that a number has, from its first to its last digit that is not 0.


def rows_of(groups: Iterable[Group]) -> int:
    return sum(group.rows for group in groups)


def few(part: int, whole: int) -> bool:
    """Whether some rows are so few that they look like mistakes."""
    return part > 0 and part * (5 if part <= 2 else 20) <= whole


@dataclass(frozen=True)
class Column:
    """A column, or a field of a struct in the rows that have the struct."""

    label: str
    type: str = "string"
    groups: tuple[Group, ...] = ()
    common: tuple[tuple[str, int], ...] = ()  # The commonest values with their rows, commonest first.
    nested: bool = False

    @property
    def rows(self) -> int:
        return rows_of(self.groups)

    @property
    def is_text(self) -> bool:
        return self.type == "string"

    @property
    def markers(self) -> Counter[str]:
        found: Counter[str] = Counter()
        for group in self.groups:
            if group.marker and self.is_text:
                found[group.marker] += group.rows
        return found

    @property
    def filled(self) -> list[Group]:
        """The groups that are neither NULL, blank nor a marker."""
        values = (group for group in self.groups if not {"null", "blank"} & set(group.reads))
        return [group for group in values if not (group.marker and self.is_text)]

    def count(self, *readings: str) -> int:
        """The number of rows that have any of these readings."""
        return rows_of(group for group in self.groups if set(readings) & set(group.reads))


@dataclass(frozen=True)
class Profile:
    rows: int
    malformed: int
    columns: tuple[Column, ...]
    needs_column_mapping: bool = False
