"""The Spark session of a command: the one that its surroundings give, or else a local one."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from spark_quality import sql
from spark_quality.cli import options
from spark_quality.spark import local_spark
from spark_quality.spark.errors import unless_spark_has_ended
from spark_quality.spark.session import given

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

    from spark_quality.config.models import Address, GateSpec
    from spark_quality.gate import Gate

_QUOTE_ROWS = ("SQLQueryContextLogger", "DataFrameQueryContextLogger")


@contextmanager
def spark_for(*gates: Gate, verbose: bool, writes: bool = False) -> Iterator[SparkSession]:
    """Yield the given Spark session, or else start a local one.

    `writes` lets a local catalog gain the schemas that the gate's tables stand in.
    """
    spark = given()
    for name in _QUOTE_ROWS:
        logging.getLogger(name).disabled = True
    if not verbose:
        logging.root.addFilter(_is_not_from_py4j)  # It logs a trace for each call to a JVM that has ended.
    if spark:
        yield spark
        return
    specs = [gate._spec for gate in gates]
    kafka = any(spec.source and spec.source.kafka for spec in specs)
    spark = local_spark.start(catalog=any(map(_uses_catalog, specs)), kafka=kafka, verbose=verbose)
    try:
        for spec in specs if writes else ():
            _create_schemas(spark, spec)
        yield spark
    finally:
        with unless_spark_has_ended():
            spark.stop()


@contextmanager
def opened(file: Path, variables: list[str] | None, verbose: bool) -> Iterator[tuple[Gate, SparkSession]]:
    """A gate with a target, and a session for it."""
    gate = options.load_gate(file, variables, needs=("target",))
    with spark_for(gate, verbose=verbose) as spark:
        yield gate, spark


def _is_not_from_py4j(record: logging.LogRecord) -> bool:
    return "py4j" not in Path(record.pathname).parts


def _own_tables(spec: GateSpec) -> list[Address]:
    return [table for table in (spec.target, spec.quarantine, spec.flagged, spec.runs) if table]


def _uses_catalog(spec: GateSpec) -> bool:
    sources = [source for source in (spec.source, *spec.references.values()) if source]
    return any(table.table for table in _own_tables(spec)) or any(source.table or source.sql for source in sources)


def _create_schemas(spark: SparkSession, spec: GateSpec) -> None:
    schemas = {sql.path(sql.name_parts(table.table)[:-1]) for table in _own_tables(spec) if table.table}
    for schema in sorted(filter(None, schemas)):
        spark.sql(f"CREATE SCHEMA IF NOT EXISTS {schema}")
