"""Reading a gate's source and its reference lists."""

from spark_quality.sources.identity import Fingerprint, fingerprint
from spark_quality.sources.reading import read
from spark_quality.sources.text import CORRUPT, UNSENT, is_text

__all__ = ["CORRUPT", "UNSENT", "Fingerprint", "fingerprint", "is_text", "read"]
