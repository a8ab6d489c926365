"""A data quality gate for Apache Spark and Delta Lake.

The public interface is the names below and those of `spark_quality.rules`, `.expectations` and `.testing`.
Every other module is internal. Of the objects that calls return, the documented attributes are public.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from spark_quality.errors import ConfigError, JobStopped, RunConflict, SchemaDriftError, SparkQualityError
from spark_quality.results import RunResult
from spark_quality.spark.session import spark_session

if TYPE_CHECKING:
    from spark_quality import rules
    from spark_quality.gate import Gate
else:

    def __getattr__(name):
        """These two need pydantic, whose import takes longer than all the rest of `spark-quality --help`."""
        if name == "rules":
            return import_module("spark_quality.rules")
        if name == "Gate":
            return import_module("spark_quality.gate").Gate
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return __all__


__all__ = [
    "ConfigError",
    "Gate",
    "JobStopped",
    "RunConflict",
    "RunResult",
    "SchemaDriftError",
    "SparkQualityError",
    "rules",
    "spark_session",
]
