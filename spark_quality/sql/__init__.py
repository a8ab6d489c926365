"""SQL text. All quoting of names and literals is in this module; its submodules read users' SQL."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pyspark.sql import DataFrame
    from pyspark.sql.types import DataType

INTEGER_BITS = {"byte": 8, "short": 16, "integer": 32, "long": 64}
FLOATS = ("float", "double")
NUMBERS = (*INTEGER_BITS, *FLOATS, "decimal")
TIMES = ("date", "timestamp", "timestamp_ntz")
CONTAINERS = ("struct", "array", "map")

_PART = r"`(?:[^`]|``)+`|[^.`]+"
# Spark fills in ${...} all through a text before it parses it, and does so once. This one is filled with nothing.
_NOTHING = "${spark_quality.nothing}"


def name(identifier: str) -> str:
    return shielded("`" + identifier.replace("`", "``") + "`")


def shielded(code: str) -> str:
    """SQL in which Spark fills in no ${...}."""
    return unshielded(code).replace("${", f"${_NOTHING}{{")


def unshielded(code: str) -> str:
    """SQL as Spark's parser gets it."""
    return code.replace(_NOTHING, "")


def path(parts: Iterable[str]) -> str:
    return ".".join(map(name, parts))


def name_parts(dotted: str) -> list[str]:
    """Split a table name at the dots that stand outside backticks."""
    dotted = unshielded(dotted)
    if not re.fullmatch(rf"(?:{_PART})(?:\.(?:{_PART}))*", dotted):
        raise ValueError(f"{dotted!r} is not a table name such as silver.orders")
    return [part[1:-1].replace("``", "`") if part[0] == "`" else part for part in re.findall(_PART, dotted)]


def literal(value: str) -> str:
    """A string as a user would type it. It is for DDL, and for SQL that goes into a gate file."""
    # Spark fills in ${env:NAME} even inside a string literal, unless the brace is written as an escape.
    return "'" + value.replace("\\", "\\\\").replace("'", "\\'").replace("${", "$\\u007B") + "'"


def text(value: str) -> str:
    """A string that every session reads alike, since it has no escape. Names in it, as in a schema, need no shield."""
    value = unshielded(value)
    if not re.search(r"[\\']|\$\{", value):
        return f"'{value}'"
    return f"CAST(X'{value.encode(errors='replace').hex()}' AS STRING)"


def readable(code: str) -> str:
    """The SQL with each `text` spelled as a `literal`."""
    return re.sub(r"CAST\(X'([0-9a-f]*)' AS STRING\)", lambda found: literal(bytes.fromhex(found[1]).decode()), code)


def texts(values: Iterable[str]) -> str:
    return ", ".join(map(text, values))


def timestamp(moment: datetime) -> str:
    return f"TIMESTAMP {text(moment.isoformat())}"


def options(pairs: Mapping[str, str]) -> str:
    return f"map({texts(part for pair in pairs.items() for part in pair)})"


def enclosed(expression: str) -> str:
    """Put a user's SQL in parentheses. The line break ends a trailing `-- comment`."""
    return f"({expression}\n)"


def joined(operator: str, terms: Sequence[str]) -> str:
    """Join terms as a balanced tree, so that hundreds of them do not overflow Spark's stack."""
    if len(terms) == 1:
        return terms[0]
    half = len(terms) // 2
    return f"({joined(operator, terms[:half])} {operator} {joined(operator, terms[half:])})"


def any_of(terms: Iterable[str]) -> str:
    return joined("OR", [f"({term})" for term in terms if term != "false"] or ["false"])


def all_of(terms: Iterable[str]) -> str:
    return joined("AND", [f"({term})" for term in terms if term != "true"] or ["true"])


def is_true(condition: str) -> str:
    return f"coalesce({condition}, false)"


def first_case(cases: Iterable[tuple[str, str]], otherwise: str = "CAST(NULL AS STRING)") -> str:
    branches = " ".join(f"WHEN {condition} THEN {value}" for condition, value in cases if condition != "false")
    return f"CASE {branches} ELSE {otherwise} END" if branches else otherwise


def struct(fields: Mapping[str, str]) -> str:
    return f"named_struct({', '.join(f'{text(key)}, {value}' for key, value in fields.items())})"


def grouped(frame: DataFrame, keys: Sequence[str], aggregates: Mapping[str, str]) -> DataFrame:
    """Aggregate a frame to one row for each key, or to one row if there is no key. Key columns are k0, k1 and so on."""
    from pyspark.sql.functions import expr

    groups = frame.groupBy(*(expr(key).alias(f"k{index}") for index, key in enumerate(keys)))
    return groups.agg(*(expr(value).alias(label) for label, value in aggregates.items()))


def kind(dtype: DataType) -> str:
    """The family of a type: `long`, `decimal`, `struct` and so on. char and varchar are `string`."""
    family = dtype.typeName()
    return "string" if family in ("char", "varchar") else family


def type_name(dtype: Any) -> str:
    """A type as DDL, with every field name quoted and everything nullable."""
    match kind(dtype):
        case "struct":
            return f"struct<{columns(dtype.fields)}>"
        case "array":
            return f"array<{type_name(dtype.elementType)}>"
        case "map":
            return f"map<{type_name(dtype.keyType)}, {type_name(dtype.valueType)}>"
    return str(dtype.simpleString())


def columns(fields: Iterable[Any]) -> str:
    return ", ".join(f"{name(field.name)} {type_name(field.dataType)}" for field in fields)


def null(dtype: DataType) -> str:
    return f"CAST(NULL AS {type_name(dtype)})"


def shown(value: str, dtype: DataType) -> str:
    """A value of any type as text for people."""
    if kind(dtype) in CONTAINERS:
        return f"to_json({value}, {options({'ignoreNullFields': 'false'})})"
    return f"hex({value})" if kind(dtype) == "binary" else f"CAST({value} AS STRING)"
