"""Find the version that a RESTORE by timestamp went back to. Its commit names only the time, and not its zone."""

from __future__ import annotations

from contextlib import suppress
from datetime import datetime, timezone

from spark_quality import sql
from spark_quality.lake.history import Commit
from spark_quality.lake.table import Table

_OFFSETS = sorted(range(-14 * 3_600_000, 14 * 3_600_000 + 1, 900_000), key=abs)  # Those of all zones, in milliseconds.


def version_restored(table: Table, commit: Commit) -> int | None:
    """Each zone gives a candidate, the session's first. The right one has the files that the RESTORE left."""
    with suppress(Exception):  # The log no longer holds those versions, or another writer spells the time otherwise.
        text = str(commit.restored_time)
        in_utc = datetime.strptime(text[:23], "%Y-%m-%d %H:%M:%S.%f").replace(tzinfo=timezone.utc)
        history = table.spark.sql(f"DESCRIBE HISTORY {table.name}").where(f"version < {commit.version}")
        in_session = f"unix_millis(CAST({sql.text(text)} AS TIMESTAMP_LTZ))"
        rows = history.selectExpr("version", "unix_millis(timestamp) AS at", f"{in_session} AS named").collect()
        moments = [rows[0].named, *(round(in_utc.timestamp() * 1000) + offset for offset in _OFFSETS)]
        candidates = (max((row.version for row in rows if row.at <= moment), default=None) for moment in moments)
        files = set(table.read(commit.version).inputFiles())
        for version in dict.fromkeys(candidates):
            if version is not None and set(table.read(version).inputFiles()) == files:
                return int(version)
    return None
