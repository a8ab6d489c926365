"""Find the version that a RESTORE by timestamp went back to. Its commit names only the time, and not its zone."""

from __future__ import annotations

from contextlib import suppress
from datetime import datetime, timezone

from spark_quality import sql
from spark_quality.lake.history import Commit
from spark_quality.lake.table import Table

_OFFSETS = sorted(range(-14 * 3_600_000, 14 * 3_600_000 + 1, 900_000), key=abs)  # Those of all zones, in milliseconds.


def version_restored(table: Table, commit: Commit) -> int | None:
    """Each zone gives a candidate, the session's first. The right one has the files that the RESTORE left.

    Delta refuses to read old versions, so one that cannot be compared is taken where no other fits.
    """
    text = str(commit.restored_time)
    try:
        in_utc = datetime.strptime(text[:23], "%Y-%m-%d %H:%M:%S.%f").replace(tzinfo=timezone.utc)
    except ValueError:
        return None  # Another writer spells the time otherwise.
    history = table.spark.sql(f"DESCRIBE HISTORY {table.name}").where(f"version < {commit.version}")
    in_session = f"unix_millis(CAST({sql.text(text)} AS TIMESTAMP_LTZ))"
    rows = history.selectExpr("version", "unix_millis(timestamp) AS made", f"{in_session} AS named").collect()
    moments = [*(row.named for row in rows[:1]), *(round(in_utc.timestamp() * 1000) + offset for offset in _OFFSETS)]
    found = (max((row.version for row in rows if row.made <= moment), default=None) for moment in moments)
    files, unread = _files(table, commit.version), []
    for version in (int(version) for version in dict.fromkeys(found) if version is not None):
        if files is None or (own := _files(table, version)) is None:
            unread.append(version)
        elif own == files:
            return version
    return next(iter(unread), None)


def _files(table: Table, version: int) -> set[str] | None:
    with suppress(Exception):  # The version is past the table's retention, or its log is no longer whole.
        return set(table.read(version).inputFiles())
    return None
