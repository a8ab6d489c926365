"""The errors that users catch. No message holds a row's values."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from spark_quality.results import RunResult


class SparkQualityError(Exception):
    """The base of every error of this library, and the error of a run that failed."""


class ConfigError(SparkQualityError):
    """The gate is wrong, or does not fit the data or the call. No row was written."""


class RunConflict(SparkQualityError):
    """The run clashes with what has happened to the target, so none of its rows were written."""


class JobStopped(SparkQualityError):
    """A rule stopped the run. Only its record was stored; `result` has the reasons and counts."""

    def __init__(self, result: RunResult, advice: str = "") -> None:
        reasons = "".join(f"\n  - {reason}" for reason in result.stop_reasons)
        said = f"Gate {result.gate} stopped run {result.run_id}, and no data was written:{reasons}"
        super().__init__(f"{said}\n{advice}".rstrip())
        self.result, self._advice = result, advice

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.result, self._advice)


class SchemaDriftError(JobStopped):
    """The batch's schema differs from the target's in a way that the gate does not allow; see `result.drift`."""
