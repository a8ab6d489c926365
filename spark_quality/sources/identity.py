"""A digest of the files behind a frame, by which a retry sees that its input has changed."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from spark_quality.config.fingerprint import digest
from spark_quality.sources.paths import is_under, literal
from spark_quality.spark.plans import input_files

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

CHECKSUM_UP_TO = 32 * 2**20
# Spark and Delta never write such a name twice. An upload called <uuid>.csv may well be replaced.
_IMMUTABLE = re.compile(r"/(?=part-|[^/]*\.parquet$)[^/]*[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}[^/]*$")
_PARTITION = re.compile(r"[^/]+=[^/]*(?=/)")  # Such a folder is a column, so it counts as content.


@dataclass(frozen=True)
class Fingerprint:
    """Both digests are empty if the frame reads no file."""

    with_paths: str = ""
    contents: str = ""  # It stays the same when files move. Its two halves are of the loose files and of the others.
    written_once: Sequence[str] = ()

    def has_same_loose_files(self, stored: str | None) -> bool:
        """Compare the files that can change in place. The first release stored no `contents`."""
        return self.contents.partition("/")[0] == (stored or digest([])).partition("/")[0]


def fingerprint(frame: DataFrame, *, ignoring: str | None = None) -> Fingerprint:
    """Digest the files that the frame reads, without those under `ignoring`."""
    skipped = {ignoring, unquote(ignoring)} if ignoring else set()
    files = sorted(
        file for file in set(map(unquote, input_files(frame))) if not any(is_under(file, at) for at in skipped)
    )
    if not files:
        return Fingerprint()
    states: list[tuple[Any, ...]] = []
    if mutable := [literal(file) for file in files if not _IMMUTABLE.search(file)]:
        stored = frame.sparkSession.read.format("binaryFile").option("recursiveFileLookup", "true").load(mutable)
        rows = stored.selectExpr("path", "length", "unix_micros(modificationTime)").collect()
        if sum(row["length"] for row in rows) <= CHECKSUM_UP_TO:
            rows = stored.selectExpr("path", "sha2(content, 256)").collect()
        states = sorted(map(tuple, rows))
    written_once = list(filter(_IMMUTABLE.search, files))
    loose = sorted((_PARTITION.findall(path), *state) for path, *state in states)
    named = sorted((_PARTITION.findall(file), file.rpartition("/")[2]) for file in written_once)
    return Fingerprint(digest([files, states]), f"{digest(loose)}/{digest(named)}", written_once)
