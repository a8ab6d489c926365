"""The result of a run that ended in an error, and the alert for an error that leaves no record."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from typing import Any

from spark_quality import alerts
from spark_quality.config.models import GateSpec
from spark_quality.errors import SparkQualityError
from spark_quality.results import RunResult
from spark_quality.runs.evaluation import new_id
from spark_quality.runs.inputs import now
from spark_quality.spark.errors import safe_message


def failed(spec: GateSpec, run_id: str, error: Exception, started_at: datetime, about: Mapping[str, Any]) -> RunResult:
    said = str(error) if isinstance(error, SparkQualityError) else safe_message(error)
    times = {"as_of": started_at, "started_at": started_at, "finished_at": now()}
    return RunResult(gate=spec.name, run_id=run_id, status="failed", error=said, **{**times, **about})


@contextmanager
def alerting(spec: GateSpec, run_id: str | None = None, **about: Any) -> Iterator[None]:
    """Announce an error in the block as a failed run, and let it pass. `about` sets fields of the result."""
    started_at = now()
    try:
        yield
    except Exception as error:
        alerts.announce(spec, failed(spec, run_id or new_id(), error, started_at, about))
        raise
