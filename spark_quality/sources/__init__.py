"""Reading a gate's source and its reference lists."""

from spark_quality.sources.expected import Expected, named_columns
from spark_quality.sources.identity import Fingerprint, fingerprint
from spark_quality.sources.nanoseconds import implied_types
from spark_quality.sources.reading import read
from spark_quality.sources.text import ADVICE, CORRUPT, DECIMAL_MARK, UNSENT, is_foreign_csv, is_text

__all__ = [
    "ADVICE",
    "CORRUPT",
    "DECIMAL_MARK",
    "UNSENT",
    "Expected",
    "Fingerprint",
    "fingerprint",
    "implied_types",
    "is_foreign_csv",
    "is_text",
    "named_columns",
    "read",
]
