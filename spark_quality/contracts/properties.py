"""Describe a Spark type as an ODCS property, and spell out the type that a property has in `physicalType`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

from spark_quality.contracts import types
from spark_quality.contracts.standard import Property
from spark_quality.errors import ConfigError
from spark_quality.sql.reading import tokens

_DEEPEST = 50
_LOGICAL = dict.fromkeys(types.INTEGERS, "integer") | dict.fromkeys(("float", "double", "decimal"), "number")
_LOGICAL |= {name: name.removesuffix("_ntz") for name in ("string", "boolean", "date", "timestamp", "timestamp_ntz")}


def described(type_name: str, *, limits: bool = False) -> dict[str, Any]:
    """With `limits`, the description keeps what NOT NULL and varchar(n) demand of the values."""
    if max(accumulate((char == "<") - (char == ">") for char in type_name), default=0) > _DEEPEST:
        raise ConfigError(f"a type is nested more than {_DEEPEST} levels deep")
    family, _, inner = type_name.strip().removesuffix(">").partition("<")
    family = family.strip().lower()
    if family == "array" and inner:
        return {"logicalType": "array", "items": described(inner, limits=limits)}
    if family == "struct" and inner:
        return {"logicalType": "object", "properties": [_field(part, limits) for part in _parts(inner)]}
    if inner or limits:
        return {"physicalType": type_name.strip()}
    name = types.scalar(Property.model_validate({"physicalType": family})) or family
    logical = _LOGICAL.get(name.partition("(")[0])
    return {**({"logicalType": logical} if logical else {}), "physicalType": name}


def _parts(fields: str) -> Iterator[str]:
    depth = start = 0
    for token in (token for token in tokens(fields) if token.kind == "symbol"):
        depth += sum((char in "<(") - (char in ">)") for char in token.text)
        if token.text == "," and depth == 0:
            yield fields[start : token.start]
            start = token.end
    yield fields[start:]


def _field(text: str, limits: bool) -> dict[str, Any]:
    name = next(iter(tokens(text)), None)
    kind = re.sub(r"(?is)^\s*:|\scomment\s*('([^'\\]|\\.)*'|\"[^\"]*\")\s*$", "", text[name.end :] if name else text)
    kind, required = re.subn(r"(?i)\snot\s+null\s*$", "", kind)
    demands = {"required": True} if limits and required else {}
    return {"name": name.identifier if name else "", **described(kind, limits=limits), **demands}


def spelled_out(item: Property) -> Property:
    """The property with the fields and elements that only its physical type names, at every depth."""
    if re.fullmatch(r"(?is)\s*(struct|array)\s*<.+>\s*", item.physical_type or ""):
        item = _joined(item, Property.model_validate(described(str(item.physical_type), limits=True)))
    parts = {"properties": list(map(spelled_out, item.properties)), "items": item.items and spelled_out(item.items)}
    return item.model_copy(update=parts)


def _joined(own: Property, typed: Property) -> Property:
    """What the contract says of a property, completed by what a physical type says."""
    fields = {part.name.lower(): part for part in typed.properties}
    parts = [_joined(part, fields.pop(part.stored_name.lower(), Property())) for part in own.properties]
    return own.model_copy(
        update={
            "physical_type": own.physical_type or typed.physical_type,
            "required": own.required or typed.required,
            "properties": [*parts, *fields.values()],
            "items": _joined(own.items, typed.items) if own.items and typed.items else own.items or typed.items,
        }
    )


def map_types(type_name: str | None) -> list[str]:
    """The types of a map's keys and values, or nothing for another type."""
    found = re.fullmatch(r"(?is)\s*map\s*<(.+)>\s*", type_name or "")
    return list(_parts(found[1])) if found else []


def in_values(path: str, type_name: str | None) -> Iterator[str]:
    """The paths of the fields that lie in the values of a map."""
    for value in map_types(type_name)[1:]:
        for inner, item in below(f"{path}[]", described(value)):
            yield inner
            yield from in_values(inner, item.get("physicalType"))


def below(path: str, item: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """The property and all that lie in it, each with its path."""
    yield path, item
    for part in item.get("properties", ()):
        yield from below(f"{path}.{part['name']}", part)
    if "items" in item:
        yield from below(f"{path}[]", item["items"])
