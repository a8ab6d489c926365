"""The one place that masks: which columns are sensitive, what stands for their values, and credentials in paths."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar

from spark_quality import sql
from spark_quality.sql.reading import column_paths

T = TypeVar("T")

MASK = "***"  # It stands in the place of a sensitive value.

_RAW_INPUT = ("_corrupt_record", "_kafka_key")


def is_sensitive(label: str, listed: Iterable[str], renames: Mapping[str, str], computed: Mapping[str, str]) -> bool:
    """Whether a column or path is listed, lies in a listed one, or holds one. Raw input may hold any.

    A renamed column is sensitive under both names, and so are the inputs of a sensitive computed column.
    """
    marked = {_steps(name) for name in listed}
    for old, new in renames.items():
        if marked & (both := {_steps(old), _steps(new)}):
            marked |= both
    for name, expression in computed.items():
        if _steps(name) in marked:
            marked |= {_steps(".".join(path)) for path in column_paths(expression)}
    if marked and label in _RAW_INPUT:
        return True
    return any(all(own == other for own, other in zip(_steps(label), steps, strict=False)) for steps in marked)


def _steps(label: str) -> tuple[str, ...]:
    return tuple(re.sub(r"\[]|`", "", label.lower()).split("."))


def masked(values: Mapping[str, T], sensitive: Callable[[str], bool]) -> dict[str, T | str]:
    """Values by column or path, with the mask in the place of each sensitive one."""
    return {label: MASK if sensitive(label) else value for label, value in values.items()}


def masked_sql(expressions: Mapping[str, str], sensitive: Callable[[str], bool]) -> dict[str, str]:
    """The same for SQL expressions, so that Spark never returns or stores the sensitive values."""
    return {label: sql.text(MASK) if sensitive(label) else text for label, text in expressions.items()}


def without_credentials(path: str) -> str:
    return re.sub(r"(?<=://)[^/@]*:[^@]*@|\?.*sig=.*", "", path)
