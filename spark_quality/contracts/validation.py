"""Hold a contract against the JSON Schema in the standard's own package. A fault is a warning."""

from __future__ import annotations

import json
import logging
import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from importlib.resources import files
from typing import Any

from jsonschema import Draft201909Validator, ValidationError, validators

from spark_quality.report.wording import printable
from spark_quality.settings import Place, Problem

log = logging.getLogger("spark_quality")

_MOST_LISTED = 20
# The YAML reader leaves a scalar as text if it would print back differently, such as 0.50 and True.
_LEFT_AS_TEXT = {"number": r"[+-]?(\d+\.\d*|\.\d+|\d+(?=[eE]))([eE][+-]?\d+)?", "boolean": "True|TRUE|False|FALSE"}


@cache
def _schema() -> dict[str, Any]:
    schema: dict[str, Any] = json.loads((files("open_data_contract_standard") / "schema.json").read_bytes())
    # As published, a property with no logicalType has to meet the demands of all types at once.
    for case in schema["$defs"]["SchemaBaseProperty"]["allOf"]:
        if "if" in case:
            case["if"]["required"] = ["logicalType"]
    return schema


def logical_types() -> list[str]:
    return list(_schema()["$defs"]["SchemaBaseProperty"]["properties"]["logicalType"]["enum"])


def _type(validator: Any, wanted: Any, value: Any, schema: Any) -> Iterator[ValidationError]:
    if not (isinstance(value, str) and (form := _LEFT_AS_TEXT.get(str(wanted))) and re.fullmatch(form, value)):
        yield from Draft201909Validator.VALIDATORS["type"](validator, wanted, value, schema)


@cache
def _validator(definition: str) -> Any:
    # An unknown key that may be a misspelt constraint is refused by the translation, with its own message.
    keywords = {"type": _type, "unevaluatedProperties": lambda *_: None}
    kind = validators.extend(Draft201909Validator, keywords)  # type: ignore[no-untyped-call]
    schema = {key: value for key, value in _schema().items() if key != "$schema"}
    return kind({"$defs": schema["$defs"], "$ref": f"#/$defs/{definition}"} if definition else schema)


def _parts(part: Any, place: Place, definition: str) -> Iterator[tuple[Any, Place, str]]:
    """Each part without the properties inside it. The schema would go through a nested one once for each way there."""
    if not isinstance(part, dict):
        return
    own = dict(part)
    key, inner = ("properties", "SchemaProperty") if definition else ("schema", "SchemaObject")
    below: list[tuple[Any, Place, str]] = [
        (item, (key, index), inner) for index, item in enumerate(own.pop(key, None) or ())
    ]
    if definition.endswith("Property"):
        below.append((own.pop("items", None), ("items",), "SchemaItemProperty"))
        if sides := own.get("map"):
            below += [(sides[side], ("map", side), "SchemaItemProperty") for side in sides]
            own["map"] = {side: {} for side in sides}
    yield own, place, definition
    for item, steps, name in below:
        yield from _parts(item, (*place, *steps), name)


def _is_former(error: ValidationError) -> bool:
    """Whether the error is about a form of ODCS 3.0, which the package's schema of the newest version lacks."""
    if error.path and error.path[-1] in ("exclusiveMinimum", "exclusiveMaximum"):
        return error.validator == "type"
    return isinstance(error.instance, dict) and "rule" in error.instance and error.validator in ("required", "oneOf")


def _wording(error: ValidationError) -> str:
    """The library's own messages quote values, and a server's may be secret."""
    demand: Any = error.validator_value
    if error.validator in ("required", "additionalProperties"):
        return error.message
    if error.validator == "oneOf" and all(len(case.get("required", ())) == 1 for case in demand):
        return f"should have exactly one of {', '.join(case['required'][0] for case in demand)}"
    if error.validator in ("type", "enum", "const"):
        return f"should be {' or '.join(map(str, demand if isinstance(demand, list) else [demand]))}"
    if isinstance(demand, list | dict):
        return "has none of the forms that the standard allows"
    return f"should meet {error.validator}: {demand}"


def faults(data: Mapping[str, Any]) -> list[Problem]:
    """The faults of a contract whose objects and properties have been read."""
    is_old = re.match(r"v?3\.0", str(data.get("apiVersion")))
    found = (
        Problem((*place, *error.path), _wording(error))
        for part, place, definition in _parts(dict(data), (), "")
        for error in _validator(definition).iter_errors(part)
        if not (is_old and _is_former(error))
    )
    return list(dict.fromkeys(found))


def warn_of_faults(data: Mapping[str, Any], line_of: Callable[[Place], str | None]) -> None:
    if found := faults(data):
        lines = [printable(f"{line_of(fault.place)}: {fault}") for fault in found[:_MOST_LISTED]]
        lines += [f"and {len(found) - _MOST_LISTED:,} more"] if found[_MOST_LISTED:] else []
        log.warning("The contract is read, but is not valid ODCS:%s", "".join(f"\n  - {line}" for line in lines))
