"""Choose a column's type. A type is switched on only if every value converts to it, and to no rival type."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from spark_quality.profiling.facts import Column, few, rows_of
from spark_quality.profiling.names import hints
from spark_quality.profiling.readings import TIMES
from spark_quality.report.wording import counted

_DOUBLE_DIGITS = 17


@dataclass(frozen=True)
class Typing:
    choices: tuple[dict[str, Any], ...] = ()  # Each choice has `type`, and perhaps `formats`.
    reading: str | None = None  # The reading that the values of this type have.
    on: bool = True
    comment: str = ""
    defect: bool = False


def typing_of(column: Column) -> Typing:
    if not column.type:
        return Typing(on=False)
    if not column.is_text:
        others = {"boolean": "boolean", "date": "date", "timestamp": "timestamp", "timestamp_ntz": "timestamp"}
        return Typing(({"type": column.type},), others.get(column.type, "number"))
    filled = rows_of(column.filled)
    if not filled:
        return _text("It has no value to tell a type from.")
    fits = {reading: column.count(reading) for reading in ("number", "boolean", *TIMES)}
    reading = max(fits, key=fits.__getitem__)
    if 2 * fits[reading] <= filled:
        return _text()
    if reading == "number":
        if column.count("code"):
            return _text("Text, since a number would lose the leading 0 or +.")
        if hints(column.label, "code") or not (number := _number(column)):
            return _text("Text, since these digits look like a code.")
        choices: list[dict[str, Any]] = [{"type": number}]
    elif reading == "boolean":
        choices = [{"type": "boolean"}]
    else:
        kind, formats = TIMES[reading]
        rivals = [TIMES[name][1] for name in TIMES if TIMES[name][1] and fits[name] == fits[reading]]
        choices = [{"type": kind, "formats": list(rival)} for rival in rivals] if formats else [{"type": kind}]
    return _judged(column, tuple(choices), reading, filled - fits[reading])


def _text(comment: str = "") -> Typing:
    return Typing(({"type": "string"},), comment=comment)


def _number(column: Column) -> str | None:
    """The type with room to grow that keeps every digit, if there is one."""
    groups = [group for group in column.filled if "number" in group.reads]
    if all("whole" in group.reads for group in groups):
        return "bigint" if all("bigint" in group.reads for group in groups) else None
    largest = max(max(-(group.low or 0), group.high or 0) for group in groups)
    places = max(group.most_places for group in groups)
    plain = not column.count("exponent")
    if plain and 2 <= places <= 4 and largest < 1e12 and all(group.fewest_places == places for group in groups):
        return f"decimal(18,{places})"
    if max(group.digits for group in groups) <= _DOUBLE_DIGITS and not column.count("inexact"):
        return "double"
    return f"decimal(38,{places})" if plain and places <= 30 and largest < 10 ** (36 - places) else None


def _judged(column: Column, choices: tuple[dict[str, Any], ...], reading: str, misfits: int) -> Typing:
    said = []
    if markers := column.markers:
        said.append(f"{' or '.join(markers)}, in {counted(markers.total(), 'row')}, may stand for NULL.")
    if misfits:
        said.append(f"{counted(misfits, 'value')} of {rows_of(column.filled):,} would not convert.")
    if len(choices) > 1:
        said.append("No value shows whether the day or the month comes first. Choose one:")
    defect = bool(markers) or few(misfits, rows_of(column.filled))
    return Typing(choices, reading, not said, " ".join(said), defect)
