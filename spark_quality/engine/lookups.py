"""Look keys up in references and in the target. Each lookup joins at most one row, so rows never multiply."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_quality import sql
from spark_quality.engine.layers import Layers
from spark_quality.rules.base import Unfit
from spark_quality.schema.reshape import reshape
from spark_quality.settings import nearest
from spark_quality.sql.fields import Field, find


@dataclass(frozen=True)
class Surroundings:
    """The frames that rules may look into. They are read only when a rule asks."""

    reference: Callable[[str], DataFrame]
    target: Callable[[], DataFrame | None]
    names: Sequence[str] = ()  # The names of the references.


def field_of(frame: DataFrame, name: str, owner: str) -> Field:
    field = find(frame.schema, name)
    if field is None or field.repeated:
        raise Unfit(f"{owner} has no column {name!r}. {nearest(name, frame.columns)}")
    return field


def comparable(key: Field, other: Field) -> tuple[str, str]:
    """Both sides in one type. Text is read as the other side's type, and a value that does not fit matches nothing."""
    if sql.kind(key.dtype) == "string" and sql.kind(other.dtype) != "void" and not key.repeated:
        if converted := reshape(key.value, key.dtype, other.dtype):
            return converted.value, other.value
    elif converted := reshape(other.value, other.dtype, key.dtype):
        return key.value, converted.value
    mine, theirs = key.dtype.simpleString(), other.dtype.simpleString()
    raise Unfit(f"{key.label} is {mine}, which cannot be compared with {other.label}, which is {theirs}")


def look_up(
    layers: Layers, frame: DataFrame, pairs: Sequence[tuple[str, str]], aggregates: Sequence[str], equal: str = "="
) -> list[str]:
    """Join aggregates over the frame's rows that have this row's key, and return their column names."""
    keys = {layers.new_name(): pair for pair in pairs}
    results = {layers.new_name(): aggregate for aggregate in aggregates}
    grouped = frame.groupBy(*(F.expr(theirs).alias(name) for name, (_, theirs) in keys.items()))
    found = grouped.agg(*(F.expr(aggregate).alias(name) for name, aggregate in results.items()))
    layers.join(found, sql.all_of(f"{mine} {equal} {name}" for name, (mine, _) in keys.items()))
    return list(results)


def all_values(layers: Layers, frame: DataFrame, value: str, *, once: bool) -> str:
    """Join one array of the frame's values to every row, and return its column name."""
    name = layers.new_name()
    counted = frame.groupBy(F.expr(value).alias("value")).count()
    layers.join(counted.where("count = 1" if once else "true").selectExpr(f"collect_list(value) AS {name}"), "true")
    return name
