"""What the target itself demands of a row. Each demand is a quarantine rule, so that one row cannot fail the write."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from pyspark.sql.types import StructField, StructType

from spark_quality import sql
from spark_quality.config.models import Target
from spark_quality.engine import filling
from spark_quality.engine.checks import Check
from spark_quality.engine.conform import Batch, fields_in
from spark_quality.engine.merging import Merging
from spark_quality.errors import ConfigError
from spark_quality.schema import types
from spark_quality.schema.policy import Fit
from spark_quality.schema.stored import DECLARED_TEXT, DEFAULT, GENERATED, IDENTITY, StoredTable
from spark_quality.spark.errors import analysing
from spark_quality.spark.parser_settings import NO_ESCAPES, reads_no_escapes
from spark_quality.sql.fields import find
from spark_quality.sql.portable import portable


def read_and_lacking(batch: Batch, fit: Fit, stored: StoredTable | None) -> list[str]:
    """The columns that the batch lacks, and whose stored values a constraint may depend on."""
    texts = [*stored.constraints.values(), *(c.metadata.get(GENERATED, "") for c in fit.table.fields)] if stored else []
    read = dict.fromkeys(item.column for text in texts for item in fields_in(fit.table, text))
    return [name for name in read if not batch.spelling(name) and GENERATED not in fit.table[name].metadata]


def checks(
    batch: Batch, fit: Fit, target: Target, stored: StoredTable | None, applies: str, merging: Merging | None
) -> list[Check]:
    """The checks that the target demands. `applies` is SQL for the rows on their way to it."""
    conditions = {}
    if target.replace_where:
        conditions["replace_where"] = (target.replace_where, "the row must be within target.replace_where")
    for name, text in (stored.constraints if stored else {}).items():
        conditions[f"constraint_{name}"] = (text, f"the table's constraint {name} must be true")
    for column in fit.table.fields:
        if GENERATED in column.metadata and batch.spelling(column.name):
            text = f"{sql.name(column.name)} <=> {sql.enclosed(column.metadata[GENERATED])}"
            conditions[f"{column.name}_generated"] = (text, f"{column.name} must be what the table generates")
    lacking = filling.lacking(batch, fit.table)
    generated = [name for name, column in lacking.items() if GENERATED in column.metadata and not column.nullable]
    if conditions or generated:
        filling.fill(batch, (column for name, column in lacking.items() if name not in batch.filled), merging)
    found = list(_partitions(batch, stored.partitions if stored else target.partition_by, applies))
    for name, (text, sentence) in conditions.items():
        read = fields_in(fit.table if stored else batch.schema, text)
        if not any(filling.is_unknown(batch, fit.table, item.column) for item in read if item.column in lacking):
            found.append(_condition(batch, name, text, f"{sentence}: {' '.join(text.split())}", applies))
    for column in fit.table.fields:
        if column.name not in lacking:
            own = StructField(str(batch.spelling(column.name)), column.dataType, column.nullable, column.metadata)
            found += [*_not_null(StructType([own]), (), applies), *_lengths(own, applies)]
        elif column.name in generated and not filling.is_unknown(batch, fit.table, column.name):
            found += _not_null(StructType([column]), (), applies)
        elif not column.nullable and not column.metadata.keys() & {GENERATED, IDENTITY, DEFAULT}:
            sentence = f"a new row needs {column.name}, which the table declares NOT NULL"
            rows = sql.all_of([applies, f"NOT {merging.exists}" if merging else "true"])
            found.append(Check(f"{column.name}_required", "constraint", sentence, applies=rows, broken="true"))
    return found


def _partitions(batch: Batch, columns: Sequence[str], applies: str) -> Iterator[Check]:
    for name in filter(None, map(batch.spelling, columns)):
        if sql.kind(batch.columns[name]) == "string":
            sentence = f"the partition column {name} must not be empty, since Delta would store NULL"
            broken, values = f"{sql.name(name)} <=> ''", {name: sql.name(name)}
            yield Check(f"{name}_partition", "constraint", sentence, applies=applies, broken=broken, values=values)


def _condition(batch: Batch, name: str, text: str, sentence: str, applies: str) -> Check:
    """A check that a condition is true. A NULL result is a violation, as it is in Delta."""
    if name != "replace_where" and portable(text) != text and reads_no_escapes(batch.layers.frame.sparkSession):
        raise ConfigError(
            f"The session sets {NO_ESCAPES}, so Delta would misread the backslashes in the target's {name}. Unset it."
        )
    with analysing(f"target.{name}"):
        guarded = batch.guarded(text, for_delta=name != "replace_where")
        holds = batch.layers.add(f"IF({applies}, {sql.is_true(sql.enclosed(guarded.value))}, true)")
        cause = f"concat({sql.text(f'{sentence}; ')}, {guarded.fault})"
        fault = guarded.fault and batch.layers.add(f"IF({applies}, {cause}, NULL)")
        if name == "replace_where":
            batch.layers.settle().schema  # noqa: B018 (Spark Connect analyses only when asked.)
    values = batch.shown(batch.fields_in(text))
    return Check(name, "constraint", sentence, applies=applies, broken=f"NOT {holds}", fault=fault, values=values)


def _not_null(struct: StructType, parents: tuple[str, ...], applies: str) -> Iterator[Check]:
    for column in struct.fields:
        parts = (*parents, column.name)
        label = ".".join(parts)
        if not column.nullable:
            sentence, broken = f"the table declares {label} NOT NULL", f"{sql.path(parts)} IS NULL"
            yield Check(
                f"{label}_required", "constraint", sentence, applies=applies, broken=broken, values={label: "NULL"}
            )
        if isinstance(column.dataType, StructType):
            yield from _not_null(column.dataType, parts, applies)


def _lengths(column: StructField, applies: str) -> Iterator[Check]:
    """Spark shows char and varchar as string, and keeps the declared type as text beside the column."""
    declared = column.metadata.get(DECLARED_TEXT)
    if declared is None:
        return
    schema = StructType([column])
    limits = re.findall(r"(?:^|[<:,] ?)(?:(?:var)?char\((\d+)\)|string)(?=$|[,> ])", declared)
    strings = [place for place, dtype in types.walk(schema) if sql.kind(dtype) == "string"]
    for place, limit in zip(strings, limits, strict=False):
        if limit and (field := find(schema, place.label)):
            fits = field.holds(f"coalesce(length({{}}) <= {limit}, true)".format)
            sentence = f"the table takes at most {limit} characters in {place.label}"
            values = {place.label: field.shown}
            yield Check(
                f"{place.label}_length", "constraint", sentence, applies=applies, broken=f"NOT {fits}", values=values
            )
