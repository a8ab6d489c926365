"""The types of a test's arguments. dbt pastes them into SQL, so a column or a bound may be any expression."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, TypeAdapter, ValidationError

from spark_quality import sql
from spark_quality.rules import durations
from spark_quality.settings import Text, TypeName, as_text
from spark_quality.sql.reading import syntax_error, unbalanced

_PART = r"(?:[^\W\d]\w*|`(?:[^`]|``)+`)"
_NUMBER = r"[+-]?(\d+(?:\.\d*)?|\.\d+)([eE][+-]?\d+)?"
_DATE = r"\d{4}-\d\d-\d\d([ T][\d:.]+)?"
_SPARK_TYPES = {
    "string": r"text|(n?var)?char(\(\d+\))?|character( varying)?(\(\d+\))?",
    "int": "integer|int4",
    "bigint": "int64|int8",
    "smallint": "int2",
    "double": "double precision|float64|float8",
    "float": "real|float4",
    "boolean": "bool",
    "binary": "bytes|bytea|blob",
    "timestamp": "timestamptz|timestamp_l?tz|timestamp with time zone",
    "timestamp_ntz": "datetime|timestamp without time zone",
}


@dataclass(frozen=True)
class Term:
    """A test's argument as SQL. `plain` is the column name or constant that a rule takes; None if it is neither."""

    sql: str
    plain: Any = None

    def __str__(self) -> str:
        return self.sql


def enclosed(text: str) -> str:
    return sql.enclosed(text) if "--" in text else f"({text})"


def checked_sql(text: str) -> str:
    if "${" in text:
        raise ValueError("Spark would fill in ${...}")
    if not text.strip() or unbalanced(text) or syntax_error(text):
        raise ValueError(f"{text!r} is not a Spark SQL expression")
    return text.strip()


def _typed(value: Any) -> str:
    if not isinstance(text := as_text(value), str):
        raise ValueError("should be a single value")
    return text


def column(value: Any) -> Term:
    text = _typed(value).strip()
    text = sql.name(text[1:-1]) if re.fullmatch(r'"[^"]+"', text) else text
    if "${" not in text and re.fullmatch(rf"{_PART}(\.{_PART})*", text):
        return Term(sql.path(parts := sql.name_parts(text)), ".".join(parts))
    return Term(enclosed(checked_sql(text)))


def columns_of(names: Sequence[str], quoted: bool) -> list[Term]:
    return [column(sql.name(name) if quoted else name) for name in names]


def constant(value: Any) -> Term:
    text = _typed(value).strip()
    if re.fullmatch(rf"{_NUMBER}|(?i:true|false)", text):
        return Term(text, value)
    if re.fullmatch(rf"{_DATE}|'{_DATE}'", text):
        return Term(sql.literal(text.strip("'")), text.strip("'"))
    return Term(enclosed(checked_sql(text)))


def unescaped(text: str) -> str:
    """Undo the escapes in a string literal of dbt's SQL. A lone backslash stays, as in warehouses with no escapes."""
    return re.sub(r"\\([\\'])|'(')", lambda match: match[1] or match[2], text)


def members(values: Sequence[Any], quoted: bool) -> list[Term]:
    texts = ["None" if value is None else value for value in values]  # Jinja prints a null as None.
    if not quoted:
        return list(dict.fromkeys(map(constant, texts)))
    return [Term(sql.literal(text), text) for text in dict.fromkeys(unescaped(_typed(value)) for value in texts)]


def listed(terms: Sequence[object]) -> str:
    return ", ".join(map(str, terms))


def span(count: object, unit: str) -> str:
    return durations.interval(durations.duration(f"{count} {unit}"))


def spark_type(name: str) -> str:
    lower = re.sub(r"^(numeric|number|dec)\b", "decimal", " ".join(name.lower().split()))
    lower = next((own for own, others in _SPARK_TYPES.items() if re.fullmatch(others, lower)), lower)
    try:
        return lower if lower in ("decimal", *sql.CONTAINERS) else TypeAdapter(TypeName).validate_python(lower)
    except ValidationError:
        raise ValueError(f"Spark has no type {name!r}") from None


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


Column = Annotated[Term, PlainValidator(column)]
Columns = Annotated[tuple[Column, ...], BeforeValidator(_as_list)]
Constant = Annotated[Term, PlainValidator(constant)]
Bound = Constant | None
Expression = Annotated[Text, AfterValidator(checked_sql)]
Values = Annotated[list[Any], Field(min_length=1)]
Texts = Annotated[list[Text], BeforeValidator(_as_list), Field(min_length=1)]
SparkType = Annotated[Text, AfterValidator(spark_type)]
DatePart = Annotated[
    Literal["second", "minute", "hour", "day", "week", "month", "quarter", "year"],
    BeforeValidator(lambda unit: str(unit).lower().removesuffix("s")),
]
