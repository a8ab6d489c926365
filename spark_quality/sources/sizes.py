"""Refuse text that is too large to hold in one piece, before Spark tries to."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TYPE_CHECKING

from spark_quality import sql
from spark_quality.config.source_options import Options
from spark_quality.errors import ConfigError
from spark_quality.sources.paths import shown
from spark_quality.spark import plans

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

MOST_DOCUMENT_MB = 128  # A file that is read whole, or one line. The option maxDocumentMB sets it.
MOST_RECORD_MB = 32  # One CSV or JSON record. The option maxRecordMB sets it.
MB = 2**20

_BEST_COMPRESSION = 1032  # Of gzip.
_COMPRESSED = r"\.(gz|bz2|deflate|lz4|snappy|zst)$"
# Hadoop passes over a longer line, and never holds it.
_LONGEST_LINE = "mapreduce.input.linerecordreader.line.maxlength"


def record_bytes(options: Options) -> int:
    return options.count("maxRecordMB", MOST_RECORD_MB) * MB


def large_record(file: str, most: int, advice: str) -> ConfigError:
    return ConfigError(
        f"{shown(file)} has a record of more than {most // MB} MB. {advice}Give Spark more memory before you raise "
        "the option maxRecordMB"
    )


def documents_at_once(
    raw: DataFrame,
    listed: Callable[[], DataFrame],
    lines: Callable[..., DataFrame],
    options: Options,
    *,
    whole: bool,
    is_json: bool,
) -> int | None:
    """Refuse a document that is too large, and say how many of the others fit in memory together; None for all.

    A document is a `whole` file, or else a line. `raw` is the files' text, `listed` reads them as `binaryFile`, and
    `lines` reads their text again with the options that it is given.
    """
    most = options.count("maxDocumentMB", MOST_DOCUMENT_MB) * MB
    unpacks = (whole or is_json) and any(re.search(_COMPRESSED, file) for file in raw.inputFiles())
    total = plans.file_bytes(raw)
    if total is not None and total * (_BEST_COMPRESSION if unpacks else 1) <= most:
        return None
    sizes: dict[str, int] = dict(map(tuple, listed().select("_metadata.file_path", "_metadata.file_size").collect()))

    def measured(files: list[str], ending: int, **more: str) -> dict[str, int]:
        """The bytes in those lines of each file that are within the limit. `ending` is what a line's end takes."""
        if not files:
            return {}
        text = lines(**{_LONGEST_LINE: str(min(most, 2**31 - 4))}, **more)
        text = text.where(f"_metadata.file_path IN ({sql.texts(files)})")
        added = {"bytes": f"sum(octet_length(_dq_line) + {ending})"}
        return dict(map(tuple, sql.grouped(text, ["_metadata.file_path"], added).collect()))

    if unpacks:
        packed = [file for file in sizes if re.search(_COMPRESSED, file) and sizes[file] * _BEST_COMPRESSION > most]
        sizes |= measured(packed, 1, lineSep="}" if is_json else "\n")
    large = sorted(file for file, size in sizes.items() if size > most)
    if not whole:
        large = [file for file in large if unpacks or not re.search(_COMPRESSED, file)]
        read = measured(large, 2)
        large = [file for file in large if sizes[file] - read.get(file, 0) > 4]  # A byte-order mark is not counted.
    if large:
        fact = "is read in one piece, and has" if whole else "has a line of"
        advice = "Write one record on each line" if is_json else "Save it as UTF-8" if whole else "Check its format"
        raise ConfigError(
            f"{shown(large[0])} {fact} more than {most // MB} MB. {advice}, or give Spark more memory and raise the "
            "option maxDocumentMB"
        )
    return max(1, most // max(sizes.values(), default=1)) if whole and sum(sizes.values()) > most else None
