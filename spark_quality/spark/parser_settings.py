"""The session's parser settings that the gate's SQL cannot be made independent of."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from spark_quality.errors import ConfigError
from spark_quality.spark.capabilities import session_setting

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

NO_ESCAPES = "spark.sql.parser.escapedStringLiterals"
_TIMESTAMP_TYPE = "spark.sql.timestampType"
# A setting, its value, the names that it cannot take, and why.
_AGAINST_NAMES = (
    ("spark.sql.parser.quotedRegexColumnNames", "true", r"\W", "Spark takes the name {!r} for a regular expression"),
    ("spark.sql.variable.substitute", "false", r"\$\{", "the gate cannot quote the name {!r}"),
)


def _is_set(spark: SparkSession, key: str, value: str) -> bool:
    return str(session_setting(spark, key)).strip().lower() == value


def reads_no_escapes(spark: SparkSession) -> bool:
    return _is_set(spark, NO_ESCAPES, "true")


def refuse_unfit(spark: SparkSession, names: Iterable[str]) -> None:
    """Refuse a session in which columns of these names would be misread, or times would lose their zone."""
    if _is_set(spark, _TIMESTAMP_TYPE, "timestamp_ntz"):
        raise ConfigError(
            f"The session sets {_TIMESTAMP_TYPE} to TIMESTAMP_NTZ, so the times that the gate judges and stores would "
            "lose their zone. Unset it, and give a column the type timestamp_ntz in schema.columns."
        )
    listed = list(names)
    for key, value, unfit, reason in _AGAINST_NAMES:
        name = next((name for name in listed if re.search(unfit, name)), None)
        if name is not None and _is_set(spark, key, value):
            raise ConfigError(f"The session sets {key} to {value}, so {reason.format(name)}. Unset it.")
