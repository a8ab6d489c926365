"""SQL that puts rows in the order of an `order_by`. Among the versions of a merge key, NULL is the oldest.

Text, as from a CSV file, is compared as numbers where all the values compared are plain numbers, so that 10 follows 9.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from spark_quality import sql
from spark_quality.sql.fields import Field


def _is_text(field: Field) -> bool:
    """Whether the field is a string with no collation. A collation sets its own order, and most have no RLIKE."""
    return field.dtype.simpleString() == "string"


def _is_number(text: str) -> str:
    return f"{text} RLIKE '^-?[0-9]{{1,28}}([.][0-9]{{1,10}})?$'"


def _parts(text: str, are_numbers: str) -> list[str]:
    return [f"IF({are_numbers}, try_cast({text} AS DECIMAL(38, 10)), NULL)", f"IF({are_numbers}, NULL, {text})"]


def sortable(fields: Sequence[Field], partition: str, window: Callable[[str], str]) -> list[str]:
    """What to sort a partition by. `window` computes a window function beforehand, and names its result."""
    values = []
    for field in fields:
        if _is_text(field):
            values += _parts(field.value, window(f"bool_and({_is_number(field.value)}) OVER ({partition})"))
        else:
            values.append(field.value)
    return values


def comparable(field: Field, one: str, other: str) -> tuple[str, str]:
    """SQL for two values of a field, in a form that compares in `order_by` order."""
    if not _is_text(field):
        return one, other
    are_numbers = f"{_is_number(one)} AND {_is_number(other)}"
    return packed(_parts(one, are_numbers)), packed(_parts(other, are_numbers))


def packed(values: Sequence[str]) -> str:
    """SQL for one struct that sorts as the list of values does. Its fields are o0, o1 and so on."""
    return sql.struct({f"o{index}": value for index, value in enumerate(values)})


def is_older(fields: Sequence[Field], first: Sequence[str], second: Sequence[str]) -> str:
    left, right = zip(*map(comparable, fields, first, second), strict=True)
    return f"({packed(left)} < {packed(right)})"
