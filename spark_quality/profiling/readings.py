"""The ways in which a text may be read, as SQL over the column `text`. They use the gate's own conversions."""

from __future__ import annotations

from datetime import datetime
from typing import Any

from spark_quality import rules, sql
from spark_quality.rules.durations import interval
from spark_quality.rules.values import whole_match

MARKERS = ("NA", "N/A", "n/a", "#N/A", "NULL", "null", "Null", "None", "NaN", "nan", r"\N", "-", "?")
FORMS: dict[str, Any] = {rule.check: rule for rule in (rules.Email, rules.Url, rules.Uuid, rules.IpAddress)}
TRIMMED = r"(?Us)\S(.*\S)?"
# A long whole number has a size, though it does not convert to a double.
_LONG_WHOLE = sql.text(r"^\s*+[+-]?\d{16,19}\s*+\z")
NUMBER = f"coalesce(`double`, IF(text RLIKE {_LONG_WHOLE}, try_cast(text AS DOUBLE), NULL))"
TOLERANCE = "1 day"  # Covers any time zone, and a clock that is a little ahead.

_NUMERIC_DAYS = [day.replace("/", mark) for mark in "/.-" for day in ("d/M/yyyy", "M/d/yyyy")] + ["yyyy/M/d"]
# The type and formats of each reading, by its name. Of two readings that fit the same values, the first wins.
TIMES: dict[str, tuple[str, tuple[str, ...]]] = {
    "date": ("date", ()),
    "timestamp": ("timestamp", ()),
    **{day: ("date", (day,)) for day in (*_NUMERIC_DAYS, "d-MMM-yyyy", "d MMM yyyy", "MMM d, yyyy")},
    **{f"{day} H:mm[:ss]": ("timestamp", (f"{day} H:mm[:ss]",)) for day in _NUMERIC_DAYS},
}


def _found(regex: str) -> str:
    return f"text RLIKE {sql.text(regex)}"


def _converted(into: str, formats: tuple[str, ...] = ()) -> str:
    from pyspark.sql import types

    from spark_quality.schema.values import convert

    targets = (types.LongType(), types.DoubleType(), types.BooleanType(), types.DateType(), types.TimestampType())
    target = next(dtype for dtype in targets if dtype.simpleString() == into)
    conversion = convert("text", types.StringType(), target, formats)
    assert conversion is not None
    return conversion.value


def parsed() -> dict[str, str]:
    """SQL for the columns `double` and `times`, an array with an element for each of TIMES.

    A cheap pattern spares most values the conversions.
    """
    times = [f"CAST({_converted(*how)} AS TIMESTAMP)" for how in TIMES.values()]
    like_a_time = _found(r"^\s*+(?:\d++[-/. ]\w++[-/. ]\d|\w{3} \d++,)")
    like_a_number = _found(r"^[\s\d.eE+-]++\z")
    return {
        "double": f"IF({like_a_number}, {_converted('double')}, NULL)",
        "times": f"IF({like_a_time}, array({', '.join(times)}), NULL)",
    }


def keys(now: datetime) -> dict[str, str]:
    """SQL for the keys by which values are grouped. Each key has a bounded number of values."""
    whole, words = _found(r"^\s*+(?:0|-?[1-9]\d*+)\s*+\z"), _found(r"^\s*+(?i:true|false)\s*+\z")
    visible, at_an_end = _found(r"\S"), _found(r"(?U)^\s|\s\z")
    tests = {
        "null": "text IS NULL",
        "blank": f"NOT {visible}",
        "padded": f"{visible} AND {at_an_end}",
        "spaced": _found(r"\S\s++\S"),
        "code": _found(r"^\s*+(?:-?0\d++|\+\d{7,}+)\s*+\z"),  # A conversion would lose the 0 or the +.
        "whole": whole,
        "bigint": f"{whole} AND {_converted('bigint')} IS NOT NULL",
        "number": "number IS NOT NULL",
        "inexact": "number IS NOT NULL AND `double` IS NULL",
        "exponent": f"number IS NOT NULL AND {_found('[eE]')}",
        "boolean": f"{words} AND {_converted('boolean')} IS NOT NULL",
        **{
            check: f"number IS NULL AND {whole_match('text', rule(column='text')._pattern())}"
            for check, rule in FORMS.items()
        },
    }
    plain = ", ".join(f"IF({test}, {sql.text(name)}, NULL)" for name, test in tests.items())

    def times_where(test: str) -> str:
        return f"IF(times IS NULL, array(), filter(array({sql.texts(TIMES)}), (name, i) -> times[i] {test}))"

    return {
        "reads": f"concat(filter(array({plain}), name -> name IS NOT NULL), {times_where('IS NOT NULL')})",
        "ahead": times_where(f"> {sql.timestamp(now)} + {interval(TOLERANCE)}"),
        "marker": f"IF(text IN ({sql.texts(MARKERS)}), text, NULL)",
        # Eight steps to each power of ten, from 1e-6 to 1e19.
        "size": "signum(number) * (49 + least(152, greatest(-48, floor(8 * log10(abs(number))))))",
    }


def totals() -> dict[str, str]:
    """SQL aggregates for the fields of a group that are not keys. `copies` is the number of rows that have the text."""
    places = "length(regexp_extract(text, '[.]([0-9]*)', 1))"
    digits = "length(trim(BOTH '0' FROM regexp_replace(text, '[eE].*|[^0-9]', '')))"
    return {
        "rows": "sum(copies)",
        "distinct": "count(*)",
        "low": "min(number)",
        "high": "max(number)",
        "fewest_places": f"min(IF(number IS NULL, 0, {places}))",
        "most_places": f"max(IF(number IS NULL, 0, {places}))",
        "digits": f"max(IF(number IS NULL, 0, {digits}))",
    }
