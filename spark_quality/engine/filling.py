"""Give the columns that a batch omits the values that Delta will, so that rules and constraints can read them."""

from __future__ import annotations

from collections.abc import Iterable

from pyspark.sql.types import StructField, StructType

from spark_quality import sql
from spark_quality.engine.conform import Batch, fields_in
from spark_quality.engine.merging import Merging
from spark_quality.schema.stored import DEFAULT, GENERATED, IDENTITY


def lacking(batch: Batch, table: StructType) -> dict[str, StructField]:
    return {column.name: column for column in table.fields if not batch.spelling(column.name)}


def inputs(table: StructType, column: StructField) -> list[str]:
    """The columns that a generated column is computed from."""
    return [item.column for item in fields_in(table, column.metadata.get(GENERATED, ""))]


def is_unknown(batch: Batch, table: StructType, name: str) -> bool:
    """Whether the column's value depends on an identity that Delta gives only as it writes the row."""
    sources = [name, *inputs(table, table[name])]
    return any(IDENTITY in table[source].metadata and not batch.spelling(source) for source in sources)


def fill(batch: Batch, columns: Iterable[StructField], merging: Merging | None) -> None:
    """An update leaves the stored value in place, unless it is generated."""
    listed, kept = list(columns), merging.kept if merging else {}
    for key in (DEFAULT, GENERATED):
        values = {}
        for column in listed:
            if (GENERATED in column.metadata) == (key == GENERATED):
                text = batch.guarded(column.metadata.get(key, "NULL"), for_delta=True).value
                values[column.name] = f"try_cast({sql.enclosed(text)} AS {sql.type_name(column.dataType)})"
                if merging and column.name in kept:
                    values[column.name] = f"IF({merging.exists}, {kept[column.name]}, {values[column.name]})"
        batch.layers.put(values)


def fill_for_rules(batch: Batch, table: StructType, merging: Merging | None) -> None:
    """Let the rules read the default and generated columns. The other columns that the batch lacks stay absent."""
    absent = lacking(batch, table)
    fill(batch, absent.values(), merging)
    for name, column in absent.items():
        if column.metadata.keys() & {DEFAULT, GENERATED} and not is_unknown(batch, table, name):
            batch.add_filled(name, column.dataType, filter(None, map(batch.spelling, inputs(table, column))))
    batch.layers.frame = batch.layers.frame.drop(*(absent.keys() - batch.filled.keys()))
