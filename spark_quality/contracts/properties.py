"""Describe a Spark type as an ODCS property."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from spark_quality.contracts import types
from spark_quality.contracts.standard import Property
from spark_quality.sql.reading import tokens

_LOGICAL = dict.fromkeys(types.INTEGERS, "integer") | dict.fromkeys(("float", "double", "decimal"), "number")
_LOGICAL |= {name: name.removesuffix("_ntz") for name in ("string", "boolean", "date", "timestamp", "timestamp_ntz")}


def described(type_name: str) -> dict[str, Any]:
    family, _, inner = type_name.strip().removesuffix(">").partition("<")
    family = family.strip().lower()
    if family == "array" and inner:
        return {"logicalType": "array", "items": described(inner)}
    if family == "struct" and inner:
        return {"logicalType": "object", "properties": [_field(part) for part in _parts(inner)]}
    if inner:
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


def _field(text: str) -> dict[str, Any]:
    name = next(iter(tokens(text)), None)
    kind = re.sub(r"(?i)^\s*:|\s+not\s+null\s*$", "", text[name.end :] if name else text)
    return {"name": name.identifier if name else "", **described(kind)}


def below(path: str, item: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """The property and all that lie in it, each with its path."""
    yield path, item
    for part in item.get("properties", ()):
        yield from below(f"{path}.{part['name']}", part)
    if "items" in item:
        yield from below(f"{path}[]", item["items"])
