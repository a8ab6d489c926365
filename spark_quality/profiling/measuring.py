"""One query profiles every column. It counts the copies of each value first, so that a value is read only once."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql.functions import expr
from pyspark.sql.types import StructType

from spark_quality import sources, sql
from spark_quality.profiling import personal, readings
from spark_quality.profiling.facts import Column, Group, Profile
from spark_quality.schema.stored import COLUMN_MAPPING, needed_properties
from spark_quality.sql.fields import Field, find

MOST_VALUES = 200
LONGEST_VALUE = 100


def measure(frame: DataFrame, now: datetime) -> Profile:
    schema = frame.schema
    fields = [field for field in _fields(schema) if find(schema, field.label) == field]
    sound = f"{sql.name(sources.CORRUPT)} IS NULL" if sources.CORRUPT in frame.columns else "true"
    cells = [_cell(index, field, sound) for index, field in enumerate(fields)]
    cells.append(sql.struct({"place": str(len(fields)), "text": f"CAST({sound} AS STRING)"}))
    values = frame.selectExpr(f"inline(array({', '.join(cells)}))").groupBy("place", "text")

    groups: dict[int, list[Group]] = defaultdict(list)
    common: dict[int, list[tuple[str, int]]] = defaultdict(list)
    for row in _summary(values.agg(expr("count(*) AS copies")), now).collect():
        if row.facts is not None:
            facts = row.facts.asDict()
            groups[row.place].append(Group(**facts | {key: tuple(facts[key]) for key in ("reads", "ahead")}))
        elif row.text is not None:
            common[row.place].append((row.text, row.copies))
    columns = tuple(
        Column(
            field.label,
            field.dtype.simpleString() if _is_plain(field) else "",
            tuple(sorted(groups[index], key=repr)),
            tuple(sorted(common[index], key=lambda item: (-item[1], item[0]))),
            nested=len(field.steps) > 1,
        )
        for index, field in enumerate(fields)
    )
    lines = dict(common[len(fields)])
    mapped = any(COLUMN_MAPPING in dict(needed_properties(field.name, field.dataType)) for field in schema.fields)
    return Profile(sum(lines.values()), lines.get("false", 0), columns, mapped)


def _fields(struct: Any, above: tuple[str, ...] = ()) -> Iterator[Field]:
    for field in struct.fields:
        is_own = field.name == sources.CORRUPT or field.name.startswith("_dq_")
        if field.name.strip() and not is_own and not (above and personal.is_address(field.name)):
            yield Field((*above, field.name), field.dataType)
            if isinstance(field.dataType, StructType):
                yield from _fields(field.dataType, (*above, field.name))


def _is_plain(field: Field) -> bool:
    """Whether the field's values are equal exactly when their texts are. Under a collation they need not be."""
    return sql.kind(field.dtype) in (*sql.NUMBERS, *sql.TIMES, "boolean") or field.dtype.simpleString() == "string"


def _cell(index: int, field: Field, sound: str) -> str:
    """SQL for a cell as a struct of `place` (its column's index) and `text`.

    `place` is NULL for a cell that no rule would judge, since a filter would make Spark parse each line twice.
    """
    parent = f"{sql.path(map(str, field.steps[:-1]))} IS NOT NULL" if field.steps[1:] else "true"
    text = f"CAST({field.value} AS STRING)" if _is_plain(field) else f"IF({field.value} IS NULL, NULL, 'present')"
    return sql.struct({"place": f"IF({sound} AND {parent}, {index}, NULL)", "text": text})


def _summary(values: DataFrame, now: datetime) -> DataFrame:
    """A row with `facts` for each group, and one with `text` and `copies` for each common value."""
    keys, totals = readings.keys(now), readings.totals()
    read = values.withColumns({name: expr(value) for name, value in readings.parsed().items()})
    read = read.withColumn("number", expr(readings.NUMBER))
    keyed = read.withColumns({name: expr(value) for name, value in keys.items()})
    grouped = keyed.groupBy("place", *keys).agg(*(expr(value).alias(name) for name, value in totals.items()))
    facts = sql.struct({name: sql.name(name) for name in (*keys, *totals) if name != "size"})
    ranked = values.selectExpr("*", "row_number() OVER (PARTITION BY place ORDER BY copies DESC, text) AS rank")
    common = ranked.where(f"rank <= {MOST_VALUES}").selectExpr(
        "place", f"left(text, {LONGEST_VALUE}) AS text", "copies"
    )
    return grouped.selectExpr("place", f"{facts} AS facts").unionByName(common, allowMissingColumns=True)
