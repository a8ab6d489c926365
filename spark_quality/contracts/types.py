"""The Spark type of a contract's property. The physical type decides where Spark has it, and else the logical."""

from __future__ import annotations

import re

from spark_quality import sql
from spark_quality.contracts.standard import Property

INTEGERS = {"tinyint": 8, "smallint": 16, "int": 32, "bigint": 64}
_SPELLINGS = {
    "string": "text varchar varchar2 nvarchar char nchar bpchar character charactervarying uuid time",
    "boolean": "bool",
    "binary": "bytea bytes varbinary blob",
    "tinyint": "byte i8",
    "smallint": "short int2 int16 i16 u8",
    "int": "integer int4 int32 serial i32 u16",
    "bigint": "long int8 int64 bigserial i64 u32",
    "decimal(20,0)": "u64",
    "decimal(38,0)": "i128 u128",
    "decimal(38,18)": "decimal numeric",
    "float": "real float4 float32 f32",
    "double": "doubleprecision float8 float64 f64",
    "date": "",
    "timestamp": "timestamptz timestamp_ltz timestamp_tz timestampwithtimezone datetime",
    "timestamp_ntz": "timestampwithouttimezone",
}
_TYPES = {spelling: name for name, others in _SPELLINGS.items() for spelling in (name, *others.split())}
_LOGICAL = {"integer": "bigint", "number": "double", "time": "string"}
_LOGICAL |= {name: name for name in ("string", "boolean", "date", "timestamp")}
_ISO_NAMES = ("date", "date-time", "time")  # JSON Schema gives these names to the ISO formats.


def _physical(item: Property) -> tuple[str, str]:
    """The type's name, and the numbers in brackets after it."""
    typed = (item.physical_type or "").lower().replace(" ", "")
    match = re.fullmatch(r"(\w+)[(\[](\d+(?:,\d+)?|max)[)\]]", typed)
    return (match[1], match[2]) if match else (typed, "")


def longest(item: Property) -> int | None:
    """The n of varchar(n)."""
    name, size = _physical(item)
    return int(size) if "char" in name and size.isdigit() else None


def scalar(item: Property) -> str | None:
    (name, size), options = _physical(item), item.logical_type_options
    if name in ("decimal", "numeric", "number") and re.fullmatch(r"([12]?\d|3[0-8])(,\d+)?", size):
        return f"decimal({size}{'' if ',' in size else ',0'})"
    if name in _TYPES and not (name == "float" and size):
        return _TYPES[name]
    if item.logical_type in ("integer", "number") and re.fullmatch(r"[iuf]\d+", str(options.get("format"))):
        return _TYPES.get(options["format"], _LOGICAL[item.logical_type])
    if item.logical_type == "date" and options.get("format") == "date-time":  # ODCS 3.0 has no timestamp.
        return "timestamp"
    if item.logical_type == "timestamp" and str(options.get("timezone")).lower() == "false":
        return "timestamp_ntz"
    return _LOGICAL.get(str(item.logical_type))


def is_number(item: Property) -> bool:
    return str(scalar(item)).partition("(")[0] in (*INTEGERS, *sql.FLOATS, "decimal")


def time_pattern(given: object) -> str | None:
    """The pattern in the `format` of a date or time, or None if the format is ISO by name or by default."""
    return str(given) if given and given not in _ISO_NAMES else None


def has_own_format(item: Property) -> bool:
    """Whether the property's dates have a format other than ISO, which a conversion must be told."""
    iso = r"yyyy-MM-dd((?: |'T')HH:mm:ss(\.S+)?[XZ]{0,3})?"
    given = time_pattern(item.logical_type_options.get("format"))
    return item.logical_type in ("date", "timestamp") and bool(given) and not re.fullmatch(iso, str(given))


def whole(item: Property, *, nested: bool = False) -> str | None:
    """The Spark type of a property, with all its nested fields.

    A field with no type is left out of its struct, and so stays as it arrives.
    """
    if item.properties:
        typed = ((part.stored_name, whole(part, nested=True)) for part in item.properties)
        fields = [f"{sql.name(name)}: {kind}" for name, kind in typed if kind and not re.search("[;'\"]", name)]
        return f"struct<{', '.join(fields)}>" if fields else None
    if item.items:
        return (element := whole(item.items, nested=True)) and f"array<{element}>"
    if item.map.keys() == {"key", "value"}:
        key, value = (whole(item.map[side], nested=True) for side in ("key", "value"))
        return key and value and f"map<{key}, {value}>"
    if re.fullmatch(r"(?i)(struct|array|map)\s*<[^;'\"]+>", item.physical_type or ""):
        return item.physical_type
    return None if nested and has_own_format(item) else scalar(item)
