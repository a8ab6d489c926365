"""Compare a column with values from a gate file. Each is read as the column's type, and nothing is rounded."""

from __future__ import annotations

import math
import struct
from datetime import date, datetime, time
from decimal import Decimal, InvalidOperation
from fractions import Fraction
from typing import Any

from spark_quality import sql
from spark_quality.rules.base import Unfit
from spark_quality.settings import as_text
from spark_quality.sql.ordering import is_unclear


def scalar(value: Any) -> str:
    """A bound or allowed value as the text that a gate file would hold, so that Python and YAML agree."""
    if value is None:
        raise ValueError("should not be null: `on_null` decides about NULL, and the text needs quotes")
    typed = value.isoformat() if isinstance(value, date) else as_text(value)
    if not isinstance(typed, str):
        raise ValueError(f"should be a number, text, a boolean or a date, not {type(value).__name__}")
    return typed


def number(text: str) -> Decimal | None:
    try:
        value = Decimal(text)
    except InvalidOperation:
        return None
    return value if value.is_finite() and abs(value.adjusted()) < 400 else None


def moment(text: str) -> datetime | None:
    try:
        return datetime.fromisoformat(text.replace("Z", "+00:00"))
    except ValueError:
        return None


def compare(value: str, dtype: Any, operator: str, bound: str) -> str:
    """SQL for `value operator bound`, where the operator is one of < <= > >=."""
    kind = sql.kind(dtype)
    if kind == "void":
        return "NULL"
    if kind == "string":
        return _compare_text(value, operator, bound)
    if kind in sql.TIMES:
        return f"{value} {operator} {_time(bound, dtype)}"
    if kind in sql.FLOATS:
        return f"(NOT isnan({value}) AND {_compare_float(value, kind, operator, _number(bound, dtype))})"
    if kind not in sql.NUMBERS:
        raise Unfit(f"a column of type {dtype.simpleString()} has no bounds")
    # Move the bound to the nearest value of the column's own type that gives the same answers.
    units = Fraction(_number(bound, dtype)) * 10 ** getattr(dtype, "scale", 0)
    edge = math.ceil(units) if operator in (">=", "<") else math.floor(units)
    if (literal := _exact(edge, dtype)) is not None:
        return f"{value} {operator} {literal}"
    return f"IF({value} IS NULL, NULL, {str((edge < 0) == (operator[0] == '>')).lower()})"


def member(text: str, dtype: Any) -> str | None:
    """A literal of the column's type, or None where no value of that type equals the text."""
    kind = sql.kind(dtype)
    if kind in ("string", "void"):
        return sql.text(text)
    if kind in sql.TIMES:
        return _time(text, dtype)
    if kind in sql.FLOATS:
        return f"CAST({sql.text(str(_number(text, dtype)))} AS {kind})"
    if kind in sql.NUMBERS:
        units = Fraction(_number(text, dtype)) * 10 ** getattr(dtype, "scale", 0)
        return _exact(int(units), dtype) if units.denominator == 1 else None
    if kind == "boolean" and text.lower() in ("true", "false"):
        return text.lower()
    raise _misfit(text, dtype)


def decimal(value: str, dtype: Any, places: int = 12) -> str:
    """SQL for a number as a decimal, on which arithmetic is exact. NULL for what is no finite number, or too large."""
    kind = sql.kind(dtype)
    if kind not in (*sql.NUMBERS, "string", "void"):
        raise Unfit(f"it needs a number, not {dtype.simpleString()}")
    if kind in sql.INTEGER_BITS:
        return f"CAST({value} AS DECIMAL(20, 0))"
    return value if kind == "decimal" else f"try_cast(CAST({value} AS STRING) AS DECIMAL(38, {places}))"


def _misfit(text: str, dtype: Any) -> Unfit:
    return Unfit(f"{text!r} cannot be compared with a column of type {dtype.simpleString()}")


def _number(text: str, dtype: Any) -> Decimal:
    if (value := number(text)) is None:
        raise _misfit(text, dtype)
    return value


def _exact(units: int, dtype: Any) -> str | None:
    if bits := sql.INTEGER_BITS.get(sql.kind(dtype)):
        fits, text = -(2 ** (bits - 1)) <= units < 2 ** (bits - 1), str(units)
    else:
        fits, text = abs(units) < 10**dtype.precision, f"{Decimal(f'{units}E-{dtype.scale}'):f}"
    return f"CAST('{text}' AS {dtype.simpleString()})" if fits else None


def _time(text: str, dtype: Any) -> str:
    if (value := moment(text)) is None:
        raise _misfit(text, dtype)
    if sql.kind(dtype) == "date" and value.time() == time() and value.tzinfo is None:
        return f"DATE '{value.date()}'"
    naive = sql.kind(dtype) == "timestamp_ntz" and value.tzinfo is None
    return f"TIMESTAMP_NTZ '{value.isoformat()}'" if naive else sql.timestamp(value)


def _compare_float(value: str, kind: str, operator: str, bound: Decimal) -> str:
    """SQL that compares a float with a bound.

    A float stands for the shortest decimal that prints it, so the float 0.1 is within `max: 0.1`.
    """
    closest = float(bound)
    printed = Decimal(repr(closest))
    if kind == "float" and abs(closest) < 3.4e38:
        packed = struct.pack("f", closest)
        closest = struct.unpack("f", packed)[0]
        spellings = (f"{closest:.{digits}g}" for digits in range(1, 10))
        printed = Decimal(next(text for text in spellings if struct.pack("f", float(text)) == packed))
    tie_passes = "=" in operator if printed == bound else (printed > bound) == (operator[0] == ">")
    literal = repr(closest).replace("inf", "Infinity")
    return f"{value} {operator[0]}{'=' if tie_passes else ''} CAST('{literal}' AS DOUBLE)"


def _compare_text(value: str, operator: str, bound: str) -> str:
    """SQL that compares text with a bound. The text is read as the bound's kind of value, and fails if it is not."""
    if (limit := number(bound)) is not None:
        # Doubles order any two numbers that they can tell apart; a decimal decides between the rest.
        rough, edge = f"try_cast({value} AS DOUBLE)", f"CAST('{limit}' AS DOUBLE)"
        exact = f"DECIMAL(38, {max(0, 37 - max(0, limit.adjusted() + 1))})"
        tie = f"try_cast({value} AS {exact}) {operator} try_cast('{limit}' AS {exact})"
        test = f"IF({rough} = {edge}, {tie}, NOT isnan({rough}) AND {rough} {operator} {edge})"
        test = f"{value} NOT RLIKE {sql.text(r'[0-9.][dDfF]|[xX]')} AND {test}"
    elif (instant := moment(bound)) is not None:
        test = f"try_cast({value} AS TIMESTAMP) {operator} {sql.timestamp(instant)}"
    elif is_unclear(bound):
        raise Unfit(f"{bound!r} has no order as text. Give a plain number or an ISO date, and a type in schema.columns")
    else:
        return f"{value} {operator} {sql.text(bound)}"
    return f"IF({value} IS NULL, NULL, {sql.is_true(test)})"
