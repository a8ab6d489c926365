"""Walk and rebuild nested types. Names match in any letter case."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pyspark.sql.types import ArrayType, DataType, MapType, StringType, StructField, StructType

from spark_quality import sql

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


@dataclass(frozen=True)
class Place:
    """A place in a schema: `parts` as ALTER TABLE names it, `label` as people do."""

    parts: tuple[str, ...] = ()
    label: str = ""

    def below(self, parent: DataType, name: str) -> Place:
        step = "[]" if sql.kind(parent) == "array" else f".{name}" if self.parts else name
        return Place((*self.parts, name), self.label + step)

    @property
    def key(self) -> tuple[str, ...]:
        return tuple(part.lower() for part in self.parts)


TOP = Place()


def children(dtype: Any) -> dict[str, DataType]:
    match sql.kind(dtype):
        case "struct":
            return {field.name: field.dataType for field in dtype.fields}
        case "array":
            return {"element": dtype.elementType}
        case "map":
            return {"key": dtype.keyType, "value": dtype.valueType}
    return {}


def rebuilt(dtype: DataType, parts: Mapping[str, DataType]) -> Any:
    """A container of the same kind around other children."""
    match sql.kind(dtype):
        case "struct":
            return struct_of(parts)
        case "array":
            return ArrayType(parts["element"])
        case "map":
            return MapType(parts["key"], parts["value"])
    return dtype


def struct_of(parts: Mapping[str, DataType]) -> StructType:
    return StructType([StructField(name, dtype) for name, dtype in parts.items()])


def spellings(dtype: DataType) -> dict[str, str]:
    return {name.lower(): name for name in children(dtype)}


def same_container(one: DataType, other: DataType) -> bool:
    return sql.kind(one) == sql.kind(other) and sql.kind(one) in sql.CONTAINERS


def walk(dtype: DataType, place: Place = TOP) -> Iterator[tuple[Place, DataType]]:
    for name, child in children(dtype).items():
        yield place.below(dtype, name), child
        yield from walk(child, place.below(dtype, name))


def names(dtype: DataType) -> list[str]:
    """The names of the fields at every depth."""
    return [place.parts[-1] for place, _ in walk(dtype)]


def mapped(dtype: DataType, change: Callable[[DataType], DataType]) -> Any:
    """Change every type, innermost first."""
    return change(rebuilt(dtype, {name: mapped(child, change) for name, child in children(dtype).items()}))


def storable(dtype: DataType) -> Any:
    """The type with each `void` replaced by string, since Delta cannot store the type of a bare NULL."""
    return mapped(dtype, lambda inner: StringType() if sql.kind(inner) == "void" else inner)


def is_empty_object(dtype: Any) -> bool:
    """Whether this is the type of a place in JSON that has only held `{}`."""
    return sql.kind(dtype) == "map" and sql.kind(dtype.valueType) == "void"


def is_open(dtype: DataType) -> bool:
    """Whether the values of this type are all empty, so that they do not show what it will hold."""
    if sql.kind(dtype) in ("struct", "array"):
        return all(map(is_open, children(dtype).values()))
    return sql.kind(dtype) == "void" or is_empty_object(dtype)


def without(dtype: DataType, keys: Collection[tuple[str, ...]], place: Place = TOP) -> Any:
    """The type without the fields at the places that have these keys."""
    parts = ((name, child, place.below(dtype, name)) for name, child in children(dtype).items())
    return rebuilt(dtype, {name: without(child, keys, at) for name, child, at in parts if at.key not in keys})


def overlaid(batch: DataType, wanted: DataType, keeps: Callable[[Place], bool], place: Place = TOP) -> Any:
    """The wanted type, with the batch's own type or extra field at each place where `keeps` says so."""
    if not same_container(batch, wanted):
        return batch if keeps(place) else wanted
    own, names = children(batch), spellings(batch)
    parts = children(wanted)
    for name, child in parts.items():
        if (mine := names.pop(name.lower(), None)) is not None:
            parts[name] = overlaid(own[mine], child, keeps, place.below(batch, name))
    return rebuilt(batch, parts | {name: own[name] for name in names.values() if keeps(place.below(batch, name))})


def renamed(dtype: Any, renames: Mapping[str, str], done: list[tuple[Place, Place]], place: Place = TOP) -> Any:
    """Apply `schema.renames`, whose keys are in lower case, and list each rename in `done`."""
    if sql.kind(dtype) != "struct":
        parts = children(dtype).items()
        return rebuilt(dtype, {name: renamed(child, renames, done, place.below(dtype, name)) for name, child in parts})
    fields, taken = [], spellings(dtype)
    for field in dtype.fields:
        here = place.below(dtype, field.name)
        name = renames.get(here.label.lower(), field.name)
        name = name.rpartition(".")[2] if place.parts and name != field.name else name
        if name.lower() in taken:
            name = field.name
        else:
            done.append((here, place.below(dtype, name)))
        inner = renamed(field.dataType, renames, done, place.below(dtype, name))
        fields.append(StructField(name, inner, field.nullable, field.metadata))
    return StructType(fields)


def by_position(field: StructField, into: StructField) -> str:
    """A select item that gives a column the names of another of the same shape."""
    value, wanted = sql.name(field.name), sql.type_name(into.dataType)
    return (
        f"{value if sql.type_name(field.dataType) == wanted else f'CAST({value} AS {wanted})'} AS {sql.name(into.name)}"
    )


def parsed(spark: SparkSession, names: list[str]) -> list[Any]:
    """Types from their DDL."""
    if not names:
        return []
    nulls = (f"CAST(NULL AS {sql.shielded(name)}) AS c{index}" for index, name in enumerate(names))
    return [field.dataType for field in spark.range(0).selectExpr(*nulls).schema.fields]
