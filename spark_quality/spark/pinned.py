"""Tell when evaluated rows can be computed a second time, which costs less than a snapshot of them all."""

from __future__ import annotations

import re
from typing import Any

from py4j.protocol import Py4JError
from pyspark.sql import DataFrame

from spark_quality.spark.capabilities import is_connect

FEWEST_BYTES = 32 * 2**20  # Below this, a snapshot costs less than the second plan.

# Spark and Delta put a UUID in the name of each file, and never write it again. Any other may be replaced in place.
_WRITTEN_ONCE = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}[^/]*$")
_MAY_DIFFER = ("PYTHON_UDF", "SCALA_UDF", "CURRENT_LIKE", "PLAN_EXPRESSION")
_MOVING_TIME = re.compile(r"""(?i)['"]\s*(now|today|yesterday|tomorrow)\b""")  # As in TIMESTAMP 'now'.
_BUILT_IN = re.compile(r"org\.apache\.spark\.sql\.(?:catalyst\.|execution\.datasources\.LogicalRelation$)")
_FORGIVING = ("ignoreMissingFiles", "ignoreCorruptFiles")


def is_pinned(batch: DataFrame, evaluated: DataFrame, user_sql: str) -> bool:
    """Whether the rows come from fixed Parquet files or a Delta version, one by one, through built-in functions that
    always give the same. A Spark that does not show its plans gets a snapshot."""
    if is_connect(batch):
        return False
    try:
        return _reads_fixed_files(batch) and not _MOVING_TIME.search(user_sql) and _repeats(evaluated)
    except (Py4JError, AttributeError, TypeError):
        return False


def _relation(plan: Any) -> Any:
    """The files under a plan that only selects and filters."""
    while plan.nodeName() in ("Project", "Filter", "SubqueryAlias"):
        plan = plan.child()
    is_files = plan.nodeName() == "LogicalRelation" and plan.relation().productPrefix() == "HadoopFsRelation"
    return plan.relation() if is_files else None


def _kind(value: Any) -> str:
    return str(value.getClass().getSimpleName())


def _reads_fixed_files(batch: DataFrame) -> bool:
    plan = batch._jdf.queryExecution().analyzed()
    if (files := _relation(plan)) is None:
        return False
    index, spark = files.location(), batch.sparkSession
    listed = (_kind(index), _kind(files.fileFormat())) == ("InMemoryFileIndex", "ParquetFileFormat")
    leaf = plan.collectLeaves().head()
    if not plan.outputSet().subsetOf(leaf.outputSet()) or (listed and leaf.catalogTable().isDefined()):
        return False  # It computes a column, or is a table, whose list of files an INSERT renews.
    if not (listed or (_kind(index) == "TahoeLogFileIndex" and index.isTimeTravelQuery())):
        return False
    if any(files.options().contains(key) or spark.conf.get(f"spark.sql.files.{key}") != "false" for key in _FORGIVING):
        return False
    return (
        files.sizeInBytes() >= FEWEST_BYTES
        and all(map(_BUILT_IN.match, re.findall(r'"class":"([^"]+)"', described := plan.toJSON())))
        and not _MOVING_TIME.search(described)
        and (not listed or all(map(_WRITTEN_ONCE.search, batch.inputFiles())))
    )


def _repeats(evaluated: DataFrame) -> bool:
    query, jvm = evaluated._jdf.queryExecution(), evaluated.sparkSession._jvm
    patterns = jvm and jvm.org.apache.spark.sql.catalyst.trees.TreePattern
    if any(query.analyzed().containsPattern(getattr(patterns, name)()) for name in _MAY_DIFFER):
        return False
    return _relation(query.optimizedPlan()) is not None and bool(query.optimizedPlan().deterministic())
