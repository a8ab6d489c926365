"""A digest of the files behind a frame, by which a retry sees that its input has changed."""

from __future__ import annotations

import hashlib
import json
import re
from typing import TYPE_CHECKING
from urllib.parse import unquote

from spark_quality.sources.paths import is_under, literal
from spark_quality.spark.plans import input_files

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

CHECKSUM_UP_TO = 32 * 2**20
# Spark and Delta never write such a name twice. An upload called <uuid>.csv may well be replaced.
_IMMUTABLE = re.compile(r"/(?=part-|[^/]*\.parquet$)[^/]*[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}[^/]*$")


def fingerprint(frame: DataFrame, *, ignoring: str | None = None) -> str:
    """A digest of the files that the frame reads, without those under `ignoring`; empty if there are none."""
    skipped = {ignoring, unquote(ignoring)} if ignoring else set()
    files = sorted(
        file for file in set(map(unquote, input_files(frame))) if not any(is_under(file, at) for at in skipped)
    )
    if not files:
        return ""
    states: list[tuple[object, ...]] = []
    if mutable := [literal(file) for file in files if not _IMMUTABLE.search(file)]:
        stored = frame.sparkSession.read.format("binaryFile").option("recursiveFileLookup", "true").load(mutable)
        rows = stored.selectExpr("path", "length", "unix_micros(modificationTime)").collect()
        if sum(row["length"] for row in rows) <= CHECKSUM_UP_TO:
            rows = stored.selectExpr("path", "sha2(content, 256)").collect()
        states = sorted(map(tuple, rows))
    return hashlib.sha256(json.dumps([files, states]).encode()).hexdigest()[:32]
