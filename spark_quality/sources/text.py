"""The form of a frame read from CSV or JSON, and how to tell one."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from spark_quality.config.models import format_of

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

UNSENT = "spark_quality.unsent"  # Marks a known column that a good record need not have.
CORRUPT = "_corrupt_record"
MARK = "spark_quality.text"
DECIMAL_MARK = "spark_quality.decimal"  # On a known column: what stands before the fraction of its numbers.
ADVICE = "spark_quality.advice"  # On CORRUPT: an option that may make some of its lines well formed.


def marked(frame: DataFrame, columns: Mapping[str, str], advice: str = "") -> DataFrame:
    """Select SQL expressions by name, marked as having come from text."""
    from pyspark.sql.functions import expr

    more = {CORRUPT: {ADVICE: advice}} if advice else {}
    return frame.select(
        [expr(value).alias(name, metadata={MARK: True, **more.get(name, {})}) for name, value in columns.items()]
    )


def is_text(frame: DataFrame) -> bool:
    """Whether the frame's values come from CSV or JSON, whose types say little."""
    return _is_marked(frame) or _has_files_of(frame, "csv", "json")


def is_foreign_csv(frame: DataFrame) -> bool:
    """Whether another reader than the gate's made the frame from CSV files."""
    return not _is_marked(frame) and _has_files_of(frame, "csv")


def _is_marked(frame: DataFrame) -> bool:
    return any(MARK in (field.metadata or ()) for field in frame.schema)


def _has_files_of(frame: DataFrame, *formats: str) -> bool:
    files = [] if frame.isStreaming else frame.inputFiles()
    return bool(files) and all(format_of(file) in formats for file in files)
