"""A sign-off is a run record of its own kind, with the fingerprint of the rules and the schema policy."""

from __future__ import annotations

from dataclasses import replace
from datetime import datetime

from pyspark.sql import DataFrame

from spark_quality.config.models import GateSpec
from spark_quality.errors import ConfigError, JobStopped, SchemaDriftError
from spark_quality.lake.journal import Journal
from spark_quality.lake.record import RunRecord
from spark_quality.results import RunResult
from spark_quality.runs import calls
from spark_quality.runs.inputs import References


def certify(spec: GateSpec, frame: DataFrame, by: str, references: References, as_of: datetime | None) -> RunResult:
    if not by or not by.strip():
        raise ConfigError("A sign-off needs the name of who signs.")
    journal = Journal(frame.sparkSession, spec)
    result = replace(calls.dry_run(spec, frame, references, as_of), kind="certify")
    if result.status == "stopped":
        error = SchemaDriftError if any(item.action == "stopped" for item in result.drift) else JobStopped
        raise error(result, "The gate was not certified.")
    about = {"attempt_id": result.run_id, "target": str(journal.target), "rules_fingerprint": spec._fingerprint}
    journal.store(RunRecord.from_result(result, certified_by=by, **about))
    return result
