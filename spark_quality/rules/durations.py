"""Lengths of time as users type them: `90 minutes`, `2d`, `1 month`."""

from __future__ import annotations

import re
from datetime import timedelta
from typing import Annotated, Any

from pydantic import PlainValidator

SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": 86400, "week": 604800}
MONTHS = {"month": 1, "quarter": 3, "year": 12}
_SHORT = {"s": "second", "sec": "second", "min": "minute", "h": "hour", "d": "day", "w": "week", "y": "year"}


def duration(value: Any) -> str:
    """Normalize a length of time to the one spelling that `parts` reads."""
    typed = f"{int(value.total_seconds())} seconds" if isinstance(value, timedelta) else str(value).strip().lower()
    match = re.fullmatch(r"(\d{1,9})? *([a-z]+?)s?", typed)
    unit = match and _SHORT.get(match[2], match[2])
    if match is None or unit not in (*SECONDS, *MONTHS):
        raise ValueError("should be a whole number and a unit, such as 90 minutes, 12 hours, 2 days or 1 month")
    count = int(match[1] or 1)
    text = f"{count} {unit}{'' if count == 1 else 's'}"
    if mean_seconds(text) > mean_seconds("1000 years"):
        raise ValueError("should be at most 1000 years")
    return text


def parts(text: str) -> tuple[int, str]:
    count, unit = text.removesuffix("s").split()
    return int(count), unit


def interval(text: str) -> str:
    count, unit = parts(text)
    return f"INTERVAL {count * MONTHS[unit]} MONTHS" if unit in MONTHS else f"INTERVAL {count} {unit.upper()}S"


Duration = Annotated[str, PlainValidator(duration)]


def rounded(seconds: float) -> str:
    unit = next((name for name in ("day", "hour", "minute") if abs(seconds) >= 2 * SECONDS[name]), "second")
    return f"{seconds / SECONDS[unit]:,.1f} {unit}s".replace(".0 ", " ")


def period(moment: str, length: str) -> str:
    """SQL for the number of the period that a date or time lies in. Days are counted, so summer time adds none."""
    count, unit = parts(length)
    if unit in MONTHS:
        return f"floor((year({moment}) * 12 + month({moment}) - 1) / {count * MONTHS[unit]})"
    if unit in ("day", "week"):  # 1970-01-05 is a Monday.
        return f"floor(datediff({moment}, DATE '1970-01-05') / {count * SECONDS[unit] // SECONDS['day']})"
    return f"floor(unix_seconds(CAST({moment} AS TIMESTAMP)) / {count * SECONDS[unit]})"


def seconds(text: str, month: int = 31 * SECONDS["day"]) -> int:
    count, unit = parts(text)
    return count * (SECONDS.get(unit) or MONTHS[unit] * month)


def mean_seconds(text: str) -> int:
    """A length of time in seconds, for comparing lengths. A month is a twelfth of a year."""
    return seconds(text, month=2_630_000)
