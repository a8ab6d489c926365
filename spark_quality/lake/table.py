"""One Delta table, reached by name or by path through SQL and DataFrame calls alone."""

from __future__ import annotations

import json
import math
import random
import re
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from pyspark.sql import DataFrame, Row, SparkSession
from pyspark.sql.functions import lit

from spark_quality import sql
from spark_quality.config.models import Address
from spark_quality.errors import ConfigError
from spark_quality.lake import local_lock
from spark_quality.lake.history import Commit
from spark_quality.spark import delta_log
from spark_quality.spark.errors import error_conditions

T = TypeVar("T")

TRIES = 20
_MARKER_PREFIX = "spark-quality:"
_CONFLICT = re.compile(
    r"Concurrent(?:Append|DeleteRead|DeleteDelete|Transaction|Write)Exception|(?:Metadata|Protocol)ChangedException"
    r"|DELTA_CONCURRENT_|DELTA_(?:METADATA|PROTOCOL)_CHANGED"
)
_ABSENT = ("PATH_NOT_FOUND", "DELTA_MISSING_DELTA_TABLE", "DELTA_PATH_DOES_NOT_EXIST", "DELTA_TABLE_NOT_FOUND")


@dataclass(frozen=True)
class Marker:
    """Delta skips a write whose marker has already been committed with this version or a higher one."""

    app: str
    version: int

    @classmethod
    def named(cls, *parts: str, version: int) -> Marker:
        # Spark fills in ${...} in session settings, which is where a MERGE finds its marker.
        return cls(_MARKER_PREFIX + json.dumps(parts).replace("$", "\\u0024"), version)

    @property
    def parts(self) -> list[str]:
        """What `named` was given: a purpose, then a gate or an attempt, and so on. Others' markers have no parts."""
        return json.loads(self.app.removeprefix(_MARKER_PREFIX)) if self.app.startswith(_MARKER_PREFIX) else []

    @property
    def options(self) -> dict[str, str]:
        return {"txnAppId": self.app, "txnVersion": str(self.version)}


def retrying(commit: Callable[[], T]) -> T:
    """Repeat a commit that lost to another writer. A conflict proves that nothing was committed."""
    for attempt in range(1, TRIES):
        try:
            return commit()
        except Exception as error:
            if not _CONFLICT.search(f"{type(error).__name__} {str(error)[:2000]}"):
                raise
            time.sleep(random.uniform(0, min(0.25 * attempt, 3)))
    return commit()


@contextmanager
def as_view(frame: DataFrame) -> Iterator[str]:
    view = f"_dq_{uuid.uuid4().hex}"
    frame.createOrReplaceTempView(view)
    try:
        yield view
    finally:
        frame.sparkSession.catalog.dropTempView(view)


def changed(result: Sequence[Row]) -> int:
    return int(result[0].num_affected_rows or 0) if result else 0


def properties(pairs: Mapping[str, str]) -> str:
    return f"({', '.join(f'{sql.literal(key)} = {sql.literal(value)}' for key, value in pairs.items())})"


class Table:
    def __init__(self, spark: SparkSession, address: Address) -> None:
        self.spark, self.address = spark, address
        self.name = sql.path(sql.name_parts(address.table) if address.table else ["delta", str(address.path)])

    def __str__(self) -> str:
        return str(self.address)

    def exists(self) -> bool:
        return self.spark.catalog.tableExists(self.name) if self.address.table else self.opened() is not None

    def opened(self) -> DataFrame | None:
        """The table's rows, or None if there is no table. Asking first whether it exists would list its log again."""
        if self.address.table:
            return self.read() if self.spark.catalog.tableExists(self.name) else None
        try:
            return rows if (rows := self.read()).schema else None
        except Exception as error:
            if set(_ABSENT) & set(error_conditions(error)) or "DELTA_SCHEMA_NOT_SET" in str(error):
                return None
            raise

    def read(self, version: int | None = None) -> DataFrame:
        reader = self.spark.read if version is None else self.spark.read.option("versionAsOf", version)
        return reader.table(self.name) if self.address.table else reader.format("delta").load(self.address.path)

    def committing(self, commit: Callable[[], T]) -> T:
        with local_lock.held(self.spark, self.address.path):
            return retrying(commit)

    def ask(self, query: str) -> list[Row]:
        return self.spark.sql(query).collect()

    def run(self, statement: str) -> list[Row]:
        """Commit a statement that changes the table."""
        return self.committing(lambda: self.spark.sql(statement).collect())

    def merge(self, source: DataFrame, clauses: str) -> int:
        """MERGE a frame `s` into this table `t`, and return the number of rows changed."""
        with as_view(source) as view:
            return changed(self.run(f"MERGE INTO {self.name} AS t USING {view} AS s {clauses}"))

    def detail(self) -> Row:
        (row,) = self.ask(f"DESCRIBE DETAIL {self.name}")
        if row.format != "delta":
            raise ConfigError(f"{self} is a {row.format} table, and a gate writes only Delta tables.")
        return row

    def history(self, after: int, *, most: float = math.inf) -> list[Commit]:
        """The commits after a version that the log still holds, oldest first. Each one read costs a file.

        If there are more than `most`, only the newest few are returned.
        """
        if (infos := delta_log.commit_infos(self.read(), after)) is not None:
            return [Commit.from_info(version, info) for version, info in infos.items()]
        limit = 4
        while True:
            rows = sorted(self.ask(f"DESCRIBE HISTORY {self.name} LIMIT {limit}"), key=lambda row: row.version)
            if len(rows) < limit or rows[0].version <= after + 1 or rows[-1].version - after > most:
                return [Commit.from_info(row.version, row.asDict()) for row in rows if row.version > after]
            limit = rows[-1].version - after + 4

    def version(self) -> int:
        return int(self.ask(f"DESCRIBE HISTORY {self.name} LIMIT 1")[0].version)

    def write(
        self,
        frame: DataFrame,
        mode: str = "append",
        options: Mapping[str, str] | None = None,
        *,
        shortcut: Marker | None = None,
    ) -> None:
        """`shortcut` repeats the marker of a plain append, which may then skip the rebuild of the table's state."""
        if shortcut and self.committing(
            lambda: delta_log.append_with_marker(self.read(), frame, shortcut.app, shortcut.version)
        ):
            return
        if self.address.path:
            self.committing(
                lambda: frame.write.format("delta").mode(mode).options(**(options or {})).save(self.address.path)
            )
            return
        # An overwrite through saveAsTable would replace the table itself.
        writer = frame.writeTo(self.name).options(**(options or {}))
        self.committing(writer.append if mode == "append" else lambda: writer.overwrite(lit(True)))

    def create(
        self,
        columns: str,
        settings: Mapping[str, str],
        partition_by: Sequence[str] = (),
        cluster_by: Sequence[str] = (),
    ) -> None:
        """Create the table unless it exists, or another job is just creating it."""
        clauses = [f"PARTITIONED BY ({', '.join(map(sql.name, partition_by))})"] if partition_by else []
        clauses += [f"CLUSTER BY ({', '.join(map(sql.name, cluster_by))})"] if cluster_by else []
        clauses += [f"TBLPROPERTIES {properties(settings)}"] if settings else []
        for pause in (0.5, 1, 3, None):
            try:
                self.run(f"CREATE TABLE IF NOT EXISTS {self.name} ({columns}) USING delta {' '.join(clauses)}")
            except Exception as error:
                if not self.exists() and (pause is None or not re.search("NON_EMPTY_LOC|ALREADY_EXISTS", str(error))):
                    raise
            if self.exists():
                return
            time.sleep(pause or 0)
        # A job was killed while it created the table. CREATE takes its empty log for a table; a write does not.
        writer: Any = (
            self.spark.range(0)
            .selectExpr(f"inline(CAST(NULL AS array<struct<{columns}>>))")
            .write.format("delta")
            .mode("append")
        )
        writer = writer.options(**{key: value for key, value in settings.items() if key.startswith("delta.")})
        self.committing(lambda: writer.partitionBy(*partition_by).save(self.address.path))
        if settings:
            self.run(f"ALTER TABLE {self.name} SET {clauses[-1]}")
        if cluster_by:
            self.run(f"ALTER TABLE {self.name} {clauses[0]}")
