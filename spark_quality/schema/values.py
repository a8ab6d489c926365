"""Convert one scalar value to another type, or say why not. The SQL never throws and loses nothing silently."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import TYPE_CHECKING, Any

from spark_quality import sql
from spark_quality.sql import time_formats

if TYPE_CHECKING:
    from pyspark.sql.types import DataType

_INTEGER_DIGITS = {"byte": 3, "short": 5, "integer": 10, "long": 19}
_MANTISSA_BITS = {"float": 24, "double": 53}
# The exponent is short because Spark would compute the power of ten, however large.
_NUMBER = r"[+-]?(?:\d++\.?+\d*+|\.\d++)(?:[eE][+-]?0*\d{1,3})?"
_NOT_FINITE = r"(?i:nan|[+-]?inf(?:inity)?)"
_DAY = rf"{time_formats.YEAR}-\d\d-\d\d"
_TIME = r"[T ]\d\d:\d\d"
_SECONDS = r":\d\d(?:\.\d{1,6}0{0,3})?"
_ISO = {
    "date": rf"{_DAY}(?:[T ]00:00(?::00(?:\.0+)?Z?)?)?",
    "timestamp": rf"{_DAY}(?:{_TIME}(?:{_SECONDS}(?: ?(?:{time_formats.OFFSET}|UTC))?)?)?",
    "timestamp_ntz": rf"{_DAY}(?:{_TIME}(?:{_SECONDS})?)?",
}


@dataclass(frozen=True)
class Converted:
    value: str  # SQL of the target type; NULL where the conversion fails.
    fault: str | None  # SQL for the cause, worded to follow the column's name; None where nothing can fail.


@dataclass(frozen=True)
class _Attempt:
    """A conversion that can fail. Where `value` is NULL the first case that holds names the cause."""

    value: str
    cause: str
    cases: Sequence[tuple[str, str]] = ()


def is_lossless(source: DataType, target: DataType) -> bool:
    """Whether every value of the source type is also a value of the target type."""
    old, new = sql.kind(source), sql.kind(target)
    if source == target or old == "void":
        return True
    if old == new == "string":
        return getattr(source, "length", float("inf")) <= getattr(target, "length", float("inf"))
    if old in sql.INTEGER_BITS and new != "decimal":
        return sql.INTEGER_BITS[old] <= {**sql.INTEGER_BITS, **_MANTISSA_BITS}.get(new, 0)
    if new == "decimal" and old in (*sql.INTEGER_BITS, "decimal"):
        return all(have <= room for have, room in zip(_digits(source), _digits(target), strict=True))
    return (old, new) in (("float", "double"), ("date", "timestamp_ntz"))


def convert(value: str, source: DataType, target: DataType, formats: Sequence[str] = ()) -> Converted | None:
    """Convert the SQL `value`, or return None where there is no conversion between the two types."""
    old, new = sql.kind(source), sql.kind(target)
    if source == target:
        return Converted(value, None)
    if old == "void":
        return Converted(sql.null(target), None)
    if old in sql.CONTAINERS or new in sql.CONTAINERS:
        return None
    if formats and old in sql.INTEGER_BITS and new in sql.TIMES:
        value, old = f"CAST({value} AS STRING)", "string"
    value = value if value.isidentifier() else f"({value})"
    plain_text = new == "string" and old != "binary" and not hasattr(target, "length")
    if plain_text or is_lossless(source, target) or (old, new) == ("date", "timestamp"):
        return Converted(f"CAST({value} AS {'STRING' if hasattr(target, 'length') else sql.type_name(target)})", None)
    if (old, new) == ("string", "binary"):
        return Converted(f"CASE WHEN NOT {_matches(value, '')} THEN CAST({value} AS BINARY) END", None)
    absent = f"{value} IS NULL"
    if new == "string":
        attempt: _Attempt | None = _to_text(value, old, target)
    elif old == "string":
        attempt, absent = _from_text(value, target, formats), f"{absent} OR {_matches(value, '')}"
    else:
        attempt = _from_typed(value, source, target)
    if attempt is None:
        return None
    cases = [(f"{attempt.value} IS NOT NULL OR {absent}", "NULL")]
    cases += [(condition, sql.text(cause)) for condition, cause in attempt.cases]
    return Converted(attempt.value, sql.first_case(cases, sql.text(attempt.cause)))


def without_marks(value: str, decimal: str, thousands: str | None) -> Converted:
    """Text such as 1.234,50 as a plain number. Thousands must stand where they belong, so 1.5 is never 15."""
    marks = {" ": " \u00a0\u202f", "'": "'\u2019"}.get(thousands or "", thousands or "")
    # Groups have three digits, or in India two, before the last three.
    grouped = rf"[1-9]\d{{0,2}}(?:[{marks}]\d{{3}})++|[1-9]\d?(?:[{marks}]\d\d)+[{marks}]\d{{3}}|" if marks else ""
    number = rf"[+-]?(?:{grouped}\d*+)(?:[{decimal}]\d*+)?(?:[eE][+-]?\d++)?|{_NOT_FINITE}"
    fits = f"length({value}) < 1000 AND {_matches(value, number)}"
    plain = f"translate({value}, {sql.texts([decimal + marks, '.'])})"
    cause = sql.text(f"is not a number written like 1{thousands or ''}234{decimal}5")
    return Converted(f"IF({fits}, {plain}, NULL)", f"IF(NOT ({fits}), {cause}, NULL)")


def _digits(dtype: Any) -> tuple[int, int]:
    """The digits that an exact number has before and after the point."""
    if sql.kind(dtype) == "decimal":
        return dtype.precision - dtype.scale, dtype.scale
    return _INTEGER_DIGITS[sql.kind(dtype)], 0


def _matches(value: str, regex: str) -> str:
    return f"({value} RLIKE " + sql.text(rf"^\s*+(?:{regex})\s*+\z") + ")"


def _too_large(target: DataType) -> str:
    return f"does not fit in {sql.type_name(target)}"


def _inexact(target: DataType) -> str:
    if sql.kind(target) in sql.FLOATS:
        return f"would lose digits as a {sql.type_name(target)}"
    return f"would be rounded in {sql.type_name(target)}" if _digits(target)[1] else "is not a whole number"


def _to_text(value: str, old: str, target: Any) -> _Attempt:
    text = f"CAST({value} AS STRING)"
    cases = []
    if old == "binary":  # A regex function decodes its input, which replaces the bytes that are not UTF-8.
        cases.append((f"CAST(regexp_replace({text}, '^', '') AS BINARY) <> {value}", "is not UTF-8 text"))
    if hasattr(target, "length"):
        cases.append((f"length({text}) > {target.length}", f"is longer than {target.length} characters"))
    return _Attempt(sql.first_case([(test, "NULL") for test, _ in cases], text), cases[-1][1], cases[:-1])


def _from_text(value: str, target: DataType, formats: Sequence[str]) -> _Attempt | None:
    kind = sql.kind(target)
    if kind in sql.TIMES:
        return _formatted_time(value, kind, list(dict.fromkeys(formats))) if formats else _iso_time(value, kind)
    if kind in sql.FLOATS:
        return _text_to_float(value, target)
    if kind in sql.NUMBERS:
        return _text_to_exact(value, target)
    return _Attempt(f"try_cast({value} AS BOOLEAN)", "is not true or false") if kind == "boolean" else None


def _text_to_exact(value: str, target: DataType) -> _Attempt:
    name, scale = sql.type_name(target), _digits(target)[1]

    def found(regex: str) -> str:
        return f"regexp_extract({value}, {sql.text(regex)}, 1)"

    # Count in the text how far behind the point its last digit other than 0 stands: any cast would round first.
    significant = f"length(trim(TRAILING '0' FROM replace({found('([0-9.]+)')}, '.', '')))"
    exponent = f"try_cast(concat({found('[eE]([+-]?)')}, '0', {found('[eE][+-]?([0-9]+)')}) AS BIGINT)"
    exact = f"{significant} <= greatest(0, length({found('^[^0-9.]*([0-9]*)')}) + {exponent} + {scale})"
    number = _matches(value, _NUMBER)
    cast = f"try_cast({value} AS {name})"
    if sql.kind(target) == "decimal":
        plain = _matches(value, rf"[+-]?\d++(?:\.\d{{0,{scale}}}+0*+)?")
        result = f"CASE WHEN {plain} OR ({number} AND {exact}) THEN {cast} END"
    else:
        spelled_otherwise = f"try_cast(try_cast({value} AS DECIMAL(19, 0)) AS {name})"
        result = f"coalesce({cast}, CASE WHEN {number} AND {exact} THEN {spelled_otherwise} END)"
    return _Attempt(result, _inexact(target), [(f"NOT {number}", "is not a number"), (exact, _too_large(target))])


def _text_to_float(value: str, target: DataType) -> _Attempt:
    kind = sql.kind(target)
    cast, whole = f"try_cast({value} AS {kind})", f"try_cast({value} AS BIGINT)"
    plain = _matches(value, rf"[+-]?\d{{1,{15 if kind == 'double' else 7}}}+(?:\.\d{{0,30}}+)?|{_NOT_FINITE}")
    number = _matches(value, _NUMBER)
    in_range = f"abs({cast}) < CAST('Infinity' AS {kind}) AND ({cast} <> 0 OR {value} NOT RLIKE '^[^eE]*[1-9]')"
    exact = f"IF({_matches(value, '[+-]?[0-9]{1,19}')}, coalesce({_same_whole(cast, whole)}, true), true)"
    result = f"CASE WHEN {plain} OR ({number} AND {in_range} AND {exact}) THEN {cast} END"
    return _Attempt(result, _too_large(target), [(f"NOT {number}", "is not a number"), (in_range, _inexact(target))])


def _same_whole(floating: str, whole: str) -> str:
    """Whether a float with no fraction equals an integer. Spark casts 2 ** 63 to the largest bigint, which is odd."""
    return f"(try_cast({floating} AS BIGINT) = {whole} AND {whole} <> {2**63 - 1})"


def _iso_time(value: str, kind: str) -> _Attempt:
    result = f"CASE WHEN {_matches(value, _ISO[kind])} THEN try_cast({value} AS {kind}) END"
    cases = [(_matches(value, _ISO[kind]), "is a date or time that does not exist")]
    if kind != "timestamp":
        cases.append((_matches(value, _ISO["timestamp"]), "has a time of day" if kind == "date" else "has a time zone"))
    if kind != "date":
        cases.append((_matches(value, rf"{_DAY}{_TIME}:\d\d\.\d{{6}}0*+[1-9].*"), "has digits beyond microseconds"))
    wanted = "date (yyyy-MM-dd)" if kind == "date" else "timestamp (yyyy-MM-dd HH:mm:ss.SSSSSS)"
    return _Attempt(result, f"is not an ISO {wanted}", cases)


def _formatted_time(value: str, kind: str, formats: Sequence[str]) -> _Attempt:
    readings = {pattern: time_formats.read(value, pattern, kind) for pattern in formats}
    if len(formats) == 1:
        return _Attempt(readings[formats[0]], f"is not a {kind} in the format {formats[0]}")
    each = ", ".join(readings.values())
    cases = [
        (f"{readings[one]} <> {readings[other]}", f"is read differently by the formats {one} and {other}")
        for one, other in combinations(formats, 2)
    ]
    result = f"CASE WHEN least({each}) = greatest({each}) THEN coalesce({each}) END"
    return _Attempt(result, f"matches none of the formats {', '.join(formats)}", cases)


def _from_typed(value: str, source: DataType, target: DataType) -> _Attempt | None:
    old, new = sql.kind(source), sql.kind(target)
    cast = f"try_cast({value} AS {sql.type_name(target)})"
    if old in sql.NUMBERS and new in sql.NUMBERS:
        return _between_numbers(value, source, target)
    if old in sql.NUMBERS and new == "boolean":
        return _Attempt(f"CASE WHEN {value} = 0 THEN false WHEN {value} = 1 THEN true END", "is not 0 or 1")
    if old == "boolean" and new in sql.NUMBERS:
        return _Attempt(f"try_cast(CAST({value} AS INT) AS {sql.type_name(target)})", _too_large(target))
    if old in sql.TIMES and new in sql.TIMES:
        cause = "has a time of day" if new == "date" else "falls in a clock change of the session's time zone"
        return _Attempt(f"CASE WHEN try_cast({cast} AS {old}) = {value} THEN {cast} END", cause)
    return None


def _between_numbers(value: str, source: DataType, target: DataType) -> _Attempt:
    """Convert between numeric types. A value converts only if casting it back gives the same value.

    A float also stands for the decimal that prints it, such as 0.1.
    """
    old, new = sql.kind(source), sql.kind(target)
    read = f"CAST({value} AS STRING)" if old in sql.FLOATS and new == "decimal" else value
    cast = f"try_cast({read} AS {sql.type_name(target)})"
    same = f"try_cast({cast} AS {sql.type_name(source)}) = {value}"
    if old in sql.INTEGER_BITS and new in sql.FLOATS:
        same = _same_whole(cast, value)
    elif old in sql.FLOATS and new == "long":
        same += f" AND {cast} <> {2**63 - 1}"
    elif new in sql.FLOATS:
        same += f" OR try_cast(CAST({cast} AS STRING) AS {sql.type_name(source)}) = {value}"
    cases = [(f"isnan({value})", "is not a number")] if old in sql.FLOATS else []
    overflows = f"abs({cast}) = CAST('Infinity' AS {new})" if new in sql.FLOATS else f"{cast} IS NULL"
    if old in sql.FLOATS and new == "long":
        overflows += f" OR {cast} = {2**63 - 1}"
    return _Attempt(f"CASE WHEN {same} THEN {cast} END", _inexact(target), [*cases, (overflows, _too_large(target))])
