"""A frozen dataclass as a Spark type and as JSON values, both derived from its annotations.

Stored formats grow by adding, so a reader ignores the keys that it does not know and gives absent ones their defaults.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import MISSING, fields, is_dataclass
from datetime import datetime
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

from spark_quality import sql

Int32 = Annotated[int, "32 bits"]

_SCALARS = {str: "string", bool: "boolean", int: "bigint", Int32: "int", float: "double", datetime: "timestamp"}


@cache
def _annotations(cls: Any) -> dict[str, Any]:
    hints = get_type_hints(cls, include_extras=True)
    return {item.name: hints[item.name] for item in fields(cls)}


def _without_none(annotation: Any) -> Any:
    if get_origin(annotation) in (Union, UnionType):
        (annotation,) = (part for part in get_args(annotation) if part is not NoneType)
    return annotation


def columns(cls: Any) -> dict[str, str]:
    """The DDL of each field of a dataclass."""
    return {name: _type_name(annotation) for name, annotation in _annotations(cls).items()}


def _type_name(annotation: Any) -> str:
    annotation = _without_none(annotation)
    origin, parts = get_origin(annotation), get_args(annotation)
    if is_dataclass(annotation):
        return f"struct<{', '.join(f'{sql.name(name)}: {dtype}' for name, dtype in columns(annotation).items())}>"
    if origin is tuple:
        return f"array<{_type_name(parts[0])}>"
    if origin is Mapping:
        return f"map<{_type_name(parts[0])}, {_type_name(parts[1])}>"
    return "string" if origin is Literal else _SCALARS[annotation]


def dumped(value: Any) -> Any:
    """The value in the types that `json.dumps` takes."""
    if is_dataclass(value):
        return {item.name: dumped(getattr(value, item.name)) for item in fields(value)}
    if isinstance(value, tuple):
        return [dumped(item) for item in value]
    if isinstance(value, Mapping):
        return dict(value)
    return value.isoformat(timespec="microseconds") if isinstance(value, datetime) else value


def loaded(cls: Any, values: Mapping[str, Any]) -> Any:
    """An instance of a dataclass, from values that `dumped` or Spark's `to_json` wrote."""
    required = {item.name for item in fields(cls) if item.default is item.default_factory is MISSING}
    given = (name for name in _annotations(cls) if values.get(name) is not None or name in required)
    return cls(**{name: _loaded(_annotations(cls)[name], values.get(name)) for name in given})


def _loaded(annotation: Any, value: Any) -> Any:
    annotation = _without_none(annotation)
    if value is None:
        return None
    if is_dataclass(annotation):
        return loaded(annotation, value)
    if get_origin(annotation) is tuple:
        return tuple(_loaded(get_args(annotation)[0], item) for item in value)
    if annotation is datetime:
        return datetime.fromisoformat(value.replace("Z", "+00:00"))
    return float(value) if annotation is float else value  # Spark writes an infinity as text.
