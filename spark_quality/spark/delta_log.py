"""Shortcuts through open-source Delta's own classes, for what its SQL does only with Spark jobs.

Each function takes a newly read table. Those classes are no public interface, and Spark Connect and other vendors'
Deltas do not show them. So each function gives None where it cannot answer, and its caller then takes the public way.
"""

from __future__ import annotations

import json
import logging
import re
import time
from collections.abc import Callable
from typing import Any, TypeVar

from pyspark.sql import DataFrame

from spark_quality.spark.capabilities import is_connect

T = TypeVar("T")

log = logging.getLogger("spark_quality")

MOST_COMMITS = 12  # The log's files are read in turn, so DESCRIBE HISTORY is quicker for more.
_DELTA = "org.apache.spark.sql.delta"


def _through_index(table: DataFrame, action: Callable[[Any], T | None]) -> T | None:
    """Give the action the table's file index, which leads to its log."""
    if is_connect(table):
        return None
    try:
        index = table._jdf.queryExecution().analyzed().collectLeaves().head().relation().location()
        return action(index) if index.getClass().getName() == f"{_DELTA}.files.TahoeLogFileIndex" else None
    except Exception as error:
        log.debug("A shortcut through Delta's log failed with %s", type(error).__name__)
        return None


def commit_infos(table: DataFrame, after: int) -> dict[int, dict[str, Any]] | None:
    """The `commitInfo` of each version after this one, from the first line of its file in the log.

    The result is None unless all can be read. Old files are cleaned away, a catalog may keep the newest to itself,
    and other writers need not put the `commitInfo` first.
    """

    def read(index: Any) -> dict[int, dict[str, Any]] | None:
        versions, delta_log, found = range(after + 1, index.version() + 1), index.deltaLog(), {}
        if len(versions) > MOST_COMMITS:
            return None
        store, folder, settings = delta_log.store(), delta_log.logPath(), delta_log.newDeltaHadoopConf()
        for version in versions:
            lines = store.readAsIterator(folder.suffix(f"/{version:020}.json"), settings)
            try:
                found[version] = json.loads(lines.next())["commitInfo"]
            finally:
                lines.close()
        return found

    return _through_index(table, read)


def detail(table: DataFrame) -> dict[str, Any] | None:
    """Five columns of DESCRIBE DETAIL. That command also counts the files, for which it rebuilds the table's state."""

    def read(index: Any) -> dict[str, Any]:
        snapshot = index.snapshotAtAnalysis()
        metadata = json.loads(snapshot.metadata().json())["metaData"]
        features = snapshot.protocol().implicitlyAndExplicitlySupportedFeatures().iterator()
        names = []
        while features.hasNext():
            names.append(features.next().name())
        return {
            "id": metadata["id"],
            "location": index.deltaLog().dataPath().toString(),
            "properties": metadata["configuration"],
            "partitionColumns": metadata["partitionColumns"],
            "tableFeatures": sorted(names),
        }

    return _through_index(table, read)


def marker_version(table: DataFrame, app: str) -> int | None:
    """The version of a marker, or -1 if the table has none. This needs the table's state, as a marked write does."""

    def read(index: Any) -> int:
        found = index.getSnapshot().transactions().get(app)
        return int(found.get()) if found.isDefined() else -1

    return _through_index(table, read)


def known_markers(table: DataFrame) -> dict[str, int] | None:
    """All markers with their versions, from the log's checksum file, which has them if there are at most 100."""
    return _through_index(table, lambda index: _known_markers(index.getSnapshot()))


def _known_markers(snapshot: Any) -> dict[str, int] | None:
    if (checksum := snapshot.checksumOpt()).isEmpty() or (known := checksum.get().setTransactions()).isEmpty():
        return None
    found = re.findall(r"(?m)^SetTransaction\((.*),(\d+),(?:None|Some\(\d+\))\)$", known.get().mkString("\n"))
    return {app: int(version) for app, version in found} if len(found) == known.get().size() else None


def append_with_marker(table: DataFrame, rows: DataFrame, app: str, version: int) -> bool | None:
    """Make the commit of an append with `txnAppId` and `txnVersion`, but look the marker up in `known_markers`.

    After None the rows may or may not be committed. An ordinary append with the same marker is right in both cases.
    """

    def append(index: Any) -> bool | None:
        jvm: Any = table.sparkSession._jvm
        transaction = index.deltaLog().startTransaction()
        markers, schema = _known_markers(transaction.snapshot()), transaction.metadata().schema()
        needs_catalog = re.search("catalog|coordinated", transaction.protocol().toString())
        if markers is None or needs_catalog or schema.catalogString() != rows._jdf.schema().catalogString():
            return None
        if markers.get(app, -1) < version:
            operation = _write_operation(jvm)
            getattr(transaction.readTxn(), "$plus$eq")(app)  # A rival's commit of this marker is then a conflict.
            transaction.updateSetTransaction(app, version, jvm.scala.Option.apply(int(time.time() * 1000)))
            transaction.commit(transaction.writeFiles(rows._jdf), operation)
        return True

    return _through_index(table, append)


def _write_operation(jvm: Any) -> Any:
    """What the history shows for an append. Versions of Delta differ in how many options follow the mode."""
    name = f"{_DELTA}.DeltaOperations$Write"
    (constructor,) = jvm.org.apache.spark.util.Utils.getContextOrSparkClassLoader().loadClass(name).getConstructors()
    options = [jvm.scala.Option.empty()] * (constructor.getParameterCount() - 1)
    return getattr(jvm, name)(jvm.org.apache.spark.sql.SaveMode.Append, *options)
