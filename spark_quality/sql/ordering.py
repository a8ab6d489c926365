"""SQL that puts rows in the order of an `order_by`. Among the versions of a merge key, NULL is the oldest.

Text, as from a CSV file, is compared as numbers where all the values compared are plain numbers, so that 10 follows 9.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from spark_quality import sql


def _is_number(text: str) -> str:
    return f"{text} RLIKE '^-?[0-9]{{1,28}}([.][0-9]{{1,10}})?$'"


def _parts(text: str, are_numbers: str) -> list[str]:
    return [f"IF({are_numbers}, try_cast({text} AS DECIMAL(38, 10)), NULL)", f"IF({are_numbers}, NULL, {text})"]


def sortable(text: str, holds_for_all: Callable[[str], str]) -> list[str]:
    """What to sort text by. `holds_for_all` gives SQL for whether a condition is false in none of the sorted rows."""
    return _parts(text, holds_for_all(_is_number(text)))


def comparable(one: str, other: str) -> tuple[str, str]:
    """What to compare in the place of two texts."""
    are_numbers = f"{_is_number(one)} AND {_is_number(other)}"
    return packed(_parts(one, are_numbers)), packed(_parts(other, are_numbers))


def packed(values: Sequence[str]) -> str:
    """One value that sorts as these do. Its fields are o0, o1 and so on."""
    return sql.struct({f"o{index}": value for index, value in enumerate(values)})


@dataclass(frozen=True)
class Ordering:
    columns: Sequence[str] = ()
    texts: Sequence[str] = ()  # Those of the columns that are strings.

    def of(self, prefix: str = "") -> list[str]:
        return [f"{prefix}{sql.name(name)}" for name in self.columns]

    def latest_first(self, holds_for_all: Callable[[str], str]) -> list[str]:
        """Items for ORDER BY."""
        values = []
        for name, value in zip(self.columns, self.of(), strict=True):
            values += sortable(value, holds_for_all) if name in self.texts else [value]
        return [f"{value} DESC NULLS LAST" for value in values]

    def is_older(self, first: Sequence[str], second: Sequence[str]) -> str:
        columns = zip(self.columns, first, second, strict=True)
        pairs = [comparable(one, other) if name in self.texts else (one, other) for name, one, other in columns]
        left, right = zip(*pairs, strict=True)
        return f"({packed(left)} < {packed(right)})"
