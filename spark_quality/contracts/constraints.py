"""The rules for what a property says of its own values: `required`, `unique`, `enum` and `logicalTypeOptions`."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, cast

from spark_quality import sql
from spark_quality.contracts import patterns, types
from spark_quality.contracts.standard import Property
from spark_quality.contracts.translation import Translation, Unenforceable
from spark_quality.rules import literals
from spark_quality.sql import time_formats
from spark_quality.sql.fields import Field, Steps

BOUNDS = {"minimum": "min", "maximum": "max", "exclusiveMinimum": "exclusive_min", "exclusiveMaximum": "exclusive_max"}
COUNTS = {"length": {"minLength": "min", "maxLength": "max"}, "array_size": {"minItems": "min", "maxItems": "max"}}
_HOST_LABEL = "(?!-)[A-Za-z0-9-]{1,63}(?<!-)"
_BASE64 = "[A-Za-z0-9+/]"
FORMATS: dict[str, dict[str, Any]] = {
    "email": {"check": "email"},
    "uuid": {"check": "uuid"},
    "ipv4": {"check": "ip_address", "version": 4},
    "ipv6": {"check": "ip_address", "version": 6},
    "date": {"check": "parses_as", "type": "date"},
    "date-time": {"check": "parses_as", "type": "timestamp"},
    "uri": {"check": "matches", "pattern": r"[A-Za-z][A-Za-z0-9+.-]*:(?:[\w.~:/?#\[\]@!$&'()*+,;=-]|%\p{XDigit}{2})*+"},
    "hostname": {"check": "matches", "pattern": rf"(?=.{{1,253}}\z){_HOST_LABEL}(?:\.{_HOST_LABEL})*"},
    "byte": {"check": "matches", "pattern": f"(?:{_BASE64}{{4}})*+(?:{_BASE64}{{2}}==|{_BASE64}{{3}}=)?"},
}
_MINUTE = r"(?:[01]\d|2[0-3]):[0-5]\d"
_CLOCKS = {
    None: rf"{_MINUTE}(?::[0-5]\d(?:\.\d+)?)?(?:{time_formats.OFFSET})?",
    "HH:mm": _MINUTE,
    "HH:mm:ss": rf"{_MINUTE}:[0-5]\d",
    "HH:mm:ss.SSS": rf"{_MINUTE}:[0-5]\d\.\d{{3}}",
}
_DESCRIPTIVE = ("timezone", "elementType", "distanceMetric", "embeddingModel", "embeddingModelVersion")


@dataclass(frozen=True)
class Spot:
    """A property, and where it lies in a row."""

    item: Property
    steps: Steps

    @property
    def field(self) -> Field:
        return Field(self.steps, cast(Any, None))

    @property
    def path(self) -> str:
        return self.field.label

    def single(self) -> str:
        if self.field.repeated:
            raise Unenforceable("it lies in an array, and this check needs one value in each row")
        return self.path


def is_on(value: Any) -> bool:
    return str(value).lower() in ("true", "yes", "on")


def allowed(values: Any) -> list[Any]:
    if not isinstance(values, list):
        raise Unenforceable("its values should be a list")
    found = (value.get("value") if isinstance(value, dict) else value for value in values)
    return [value for value in found if value is not None]


def add(out: Translation, spot: Spot) -> None:
    item, path = spot.item, spot.path
    if item.required or item.primary_key:
        out.add("not_null", column=path)
    if item.unique:
        with out.enforcing(f"{path} unique", True):
            out.unique([spot.single()])
    if item.enum is not None:
        with out.enforcing(f"{path} enum", item.enum):
            out.add("in_set", column=path, values=allowed(item.enum))
    options = {"maxLength": types.longest(item), **item.logical_type_options}
    options = {key: value for key, value in options.items() if value is not None and key not in _DESCRIPTIVE}
    if (limit := types.longest(item)) and isinstance(options.get("maxLength"), int):
        options["maxLength"] = min(limit, options["maxLength"])
    if item.logical_type == "time" or (item.logical_type in ("date", "timestamp") and types.scalar(item) == "string"):
        options.setdefault("format", None)
    for check, names in {**COUNTS, "between": BOUNDS}.items():
        if given := {key: options.pop(key) for key in names if key in options}:
            with out.enforcing(f"{path} {', '.join(given)}", given):
                limits = _bounds(spot, given) if check == "between" else {names[key]: given[key] for key in given}
                if limits:
                    out.add(check, column=path, **limits)
    for key, value in options.items():
        with out.enforcing(f"{path} {key}", value):
            if key not in _OPTIONS:
                raise Unenforceable("no rule checks this option")
            _OPTIONS[key](out, spot, value)


def _bounds(spot: Spot, given: dict[str, Any]) -> dict[str, Any]:
    bounds = {BOUNDS[key]: value for key, value in given.items()}
    for side in ("min", "max"):
        exclusive = f"exclusive_{side}"
        if str(bounds.get(exclusive)).lower() in ("true", "false"):  # ODCS 3.0 writes an exclusive bound as a boolean.
            if is_on(bounds.pop(exclusive)) and side in bounds:
                bounds[exclusive] = bounds.pop(side)
        elif side in bounds and exclusive in bounds:
            loose, strict = (literals.number(str(bounds[key])) for key in (side, exclusive))
            if loose is not None and strict is not None:
                del bounds[exclusive if (loose > strict if side == "min" else loose < strict) else side]
    if spot.item.logical_type in ("date", "timestamp"):
        if not all(literals.moment(str(bound)) for bound in bounds.values()):
            raise Unenforceable("write the bounds of a date in ISO form, such as 2026-01-31")
        if types.has_own_format(spot.item) and not _is_converted(spot):
            raise Unenforceable("the dates stay text in a format of their own, which has no order")
    return bounds


def _is_converted(spot: Spot) -> bool:
    return len(spot.steps) == 1 and types.scalar(spot.item) in sql.TIMES


def _format(out: Translation, spot: Spot, given: Any) -> None:
    item, path = spot.item, spot.path
    kind, text, name = str(types.scalar(item)), given and str(given), f"{path}_format"
    if item.logical_type in ("date", "timestamp"):
        has_time, text = re.search("[Hh]|^date-time$", text or ""), types.time_pattern(text)
        formats = [text] if text else None
        kind = kind if kind in sql.TIMES else "timestamp" if has_time else item.logical_type
        if text:
            time_formats.read("value", text, kind)
        if _is_converted(spot):
            out.columns[path] = {"type": kind, "formats": formats} if formats else kind
        else:
            out.add("parses_as", column=path, type=kind, formats=formats)
    elif item.logical_type == "time" and (clock := _CLOCKS.get(types.time_pattern(text))):
        out.add("matches", name=name, column=path, pattern=clock)
    elif width := re.fullmatch(r"([iu])(8|16|32|64|128)", str(text)):
        signed, bits = width[1] == "i", int(width[2])
        if not signed or types.INTEGERS.get(kind, 129) > bits:
            low = -(2 ** (bits - 1)) if signed else 0
            out.add("between", name=name, column=path, min=low, max=low + 2**bits - 1)
    elif rule := FORMATS.get(str(text)):
        out.add(**rule, name=name if rule["check"] == "matches" else None, column=path)
    elif text not in ("f32", "f64", "password", "binary"):
        raise Unenforceable(f"no rule checks the format {text}")


def _unique_items(out: Translation, spot: Spot, given: Any) -> None:
    if is_on(given):
        test = spot.field.holds(lambda value: f"({value} IS NULL OR size(array_distinct({value})) = size({value}))")
        out.add("expr", name=f"{spot.path}_unique_items", expr=test, message=f"{spot.path} must repeat no element")


def _required(out: Translation, spot: Spot, names: Any) -> None:
    for name in map(str, allowed(names)):
        if (part := next((part for part in spot.item.properties if part.is_called(name)), None)) is None:
            raise Unenforceable(f"{name} is not among its properties")
        out.add("not_null", column=f"{spot.path}.{part.stored_name}")


def _entries(side: str) -> Callable[[Translation, Spot, Any], None]:
    def add_rule(out: Translation, spot: Spot, count: Any) -> None:
        if spot.item.logical_type != "map":
            raise Unenforceable("only a map has a number of entries")
        out.add("array_size", column=spot.path, **{side: count})

    return add_rule


def _zone(out: Translation, spot: Spot, zone: Any) -> None:
    if zone not in ("UTC", "Etc/UTC") and not is_on(spot.item.logical_type_options.get("timezone")):
        raise Unenforceable("a time with no offset is read in the session's time zone")


def _normalized(out: Translation, spot: Spot, given: Any) -> None:
    if is_on(given):
        raise Unenforceable("the standard does not say how near to 1 the length must be")


_OPTIONS: dict[str, Callable[[Translation, Spot, Any], None]] = {
    "pattern": lambda out, spot, pattern: out.add("matches", column=spot.path, **patterns.matching(pattern)),
    "multipleOf": lambda out, spot, factor: out.add("multiple_of", column=spot.path, factor=factor),
    "dimensions": lambda out, spot, count: out.add("array_size", column=spot.path, min=count, max=count),
    "format": _format,
    "uniqueItems": _unique_items,
    "required": _required,
    "minProperties": _entries("min"),
    "maxProperties": _entries("max"),
    "defaultTimezone": _zone,
    "normalized": _normalized,
}
