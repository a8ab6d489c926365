"""The base of every model that users configure, and the wording of what is wrong with one."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from importlib.util import find_spec
from typing import Annotated, Any, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, PlainValidator, ValidationError

from spark_quality.errors import ConfigError
from spark_quality.sql.reading import unbalanced
from spark_quality.sql.size import past_a_limit

Place = tuple[str | int, ...]

MOST_ERRORS = 200  # One error lists no more problems than these.

_SCALAR_TYPES = (
    *("string", "boolean", "binary", "date", "timestamp", "timestamp_ntz", "float", "double"),
    *("tinyint", "smallint", "int", "bigint", "byte", "short", "integer", "long"),
)


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, defer_build=True)


@dataclass(frozen=True)
class Problem:
    place: Place
    message: str

    def __str__(self) -> str:
        where = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in self.place).lstrip(".")
        return f"{where}: {self.message}" if where else self.message


class InvalidSettings(ConfigError):
    """A ConfigError that keeps its problems apart, so that a loader can put a file and line on each."""

    def __init__(self, problems: list[Problem]) -> None:
        super().__init__(problems)
        self.problems = problems

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


def nearest(word: str, choices: Iterable[str]) -> str:
    """A sentence with the closest choice, or with all of them where none is close."""
    by_lower = {choice.lower(): choice for choice in choices}
    if close := difflib.get_close_matches(word.lower(), by_lower, n=1):
        return f"Did you mean {by_lower[close[0]]!r}?"
    names = list(by_lower.values())
    return f"Choose from: {', '.join(names[:30])}{', ...' if names[30:] else ''}." if names else "There are none."


def keys_of(model: type[BaseModel]) -> dict[str, Any]:
    return {field.alias or key: field.annotation for key, field in model.model_fields.items()}


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if inner := get_args(annotation):
        for part in inner:
            yield from _models_in(part)
    elif isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation


def problems_of(error: ValidationError, model: type[BaseModel]) -> list[Problem]:
    """Reword pydantic's errors. The new messages never repeat a value, which may have come from a secret."""
    problems = []
    for item in error.errors(include_url=False)[: MOST_ERRORS + 1]:
        place, message = item["loc"], item["msg"].removeprefix("Value error, ")
        if item["type"] == "extra_forbidden":
            owner = model
            for step in place[:-1]:
                owner = next(_models_in(keys_of(owner).get(str(step))), owner)
            message = f"unknown key. {nearest(str(place[-1]), keys_of(owner))}"
        elif item["type"] == "missing":
            message = "this key is required"
        elif item["type"] in ("model_type", "dict_type"):
            message = "should be a mapping of keys to values"
        elif item["type"] == "too_short":
            message = "should not be empty"
        problems.append(Problem(place, message.replace("Input should", "should").replace("valid tuple", "list")))
    return problems


def as_text(value: Any) -> Any:
    """A scalar as it would be typed in a gate file."""
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, int | float | Decimal) or hasattr(value, "__fspath__") else value


def _threshold(value: Any) -> str | int:
    typed = str(value).replace(" ", "")
    if re.fullmatch(r"\d+", typed):
        return int(typed)
    if re.fullmatch(r"(\d*\.)?\d+%", typed) and Decimal(typed[:-1]) <= 100:
        return typed
    raise ValueError(f"{value!r} is ambiguous or out of range: write a share such as 20%, or a whole count of rows")


def _expression(value: str) -> str:
    if fault := past_a_limit(value):
        raise ValueError(fault)
    if not value.strip() or unbalanced(value):
        raise ValueError(
            "should be one SQL expression, with its quotes and parentheses closed "
            "(inside {...} YAML splits at commas, so put the value in quotes)"
        )
    return value


def _sql_or_column(value: Any) -> Any:
    if isinstance(as_text(value), str):
        return _expression(as_text(value))
    if type(value).__name__ != "Column":
        raise ValueError(f"should be SQL text or a Column, not {type(value).__name__}")
    return value


def _type_name(name: str) -> str:
    lower = name.lower().replace(" ", "")
    if match := re.fullmatch(r"decimal\((\d+)(?:,(\d+))?\)", lower):
        if not int(match[2] or 0) <= int(match[1]) <= 38:
            raise ValueError("a decimal has at most 38 digits, and its scale is at most its precision")
    elif lower not in _SCALAR_TYPES and not re.fullmatch(r"(struct|array|map)<[^;'\"]+>", lower):
        raise ValueError(f"unknown type {name!r}. {nearest(name, [*_SCALAR_TYPES, 'decimal(12,2)'])}")
    return name


def need_extra(module: str, extra: str) -> None:
    if find_spec(module) is None:
        raise ValueError(f"this needs {module}: install spark-quality with its [{extra}] extra")


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float) else value


Text = Annotated[str, BeforeValidator(as_text)]
Name = Annotated[str, BeforeValidator(as_text), Field(min_length=1)]
Names = Annotated[tuple[Name, ...], BeforeValidator(_listed)]
TypeName = Annotated[Name, AfterValidator(_type_name)]
Sql = Annotated[str, BeforeValidator(as_text), AfterValidator(_expression)]
SqlOrColumn = Annotated[Any, PlainValidator(_sql_or_column)]
Threshold = Annotated[str | int, PlainValidator(_threshold)]
