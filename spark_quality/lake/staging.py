"""Keep a frame's rows in a temporary Delta table."""

from __future__ import annotations

import logging
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql.types import DataType

from spark_quality import sql
from spark_quality.config.models import Address
from spark_quality.lake.table import Table
from spark_quality.schema import types
from spark_quality.spark.errors import safe_message

log = logging.getLogger("spark_quality")


@contextmanager
def staged(frame: DataFrame, target: Address | None) -> Iterator[DataFrame]:
    """Stage in a managed table, since DROP is the only portable way to delete files."""
    spark, name = frame.sparkSession, f"spark_quality_staging_{uuid.uuid4().hex}"
    home = [name] if target and target.path else sql.name_parts(target.table)[:-1] if target and target.table else []
    table = Table(spark, Address(table=sql.path([*home, name])))
    plain = _plain_names(frame.schema)
    try:
        if home == [name]:
            table.run(f"CREATE SCHEMA {name} LOCATION {sql.literal(f'{target and target.path}_{name}')}")
        rows = frame.selectExpr(*map(types.by_position, frame.schema.fields, plain.fields))
        rows.write.format("delta").option("delta.dataSkippingNumIndexedCols", "0").saveAsTable(table.name)
        yield table.read().selectExpr(*map(types.by_position, plain.fields, frame.schema.fields))
    finally:
        try:
            table.run(f"DROP TABLE IF EXISTS {table.name}")
            if home == [name]:
                table.run(f"DROP SCHEMA IF EXISTS {name} CASCADE")
        except Exception as error:
            log.warning("The staging table %s is left behind: %s", table, safe_message(error))


def _plain_names(dtype: DataType) -> Any:
    """Delta refuses some names, and a staged row needs none."""

    def renumbered(inner: DataType) -> DataType:
        parts = enumerate(types.children(inner).values())
        return types.struct_of({f"c{index}": part for index, part in parts}) if sql.kind(inner) == "struct" else inner

    return types.mapped(dtype, renumbered)
