"""The gate's calls on one batch. Each picks a kind of run, and takes what it returns from the pipeline's outcome."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from pyspark.sql import DataFrame, SparkSession

from spark_quality.config.models import GateSpec
from spark_quality.engine.merging import CHANGE_FEED
from spark_quality.engine.plan import build
from spark_quality.engine.routing import Routes
from spark_quality.errors import ConfigError, JobStopped, SchemaDriftError, SparkQualityError
from spark_quality.lake.record import REPLAY
from spark_quality.lake.tables import GateTables
from spark_quality.results import RuleResult, RunResult
from spark_quality.runs import failures, inputs, kinds, pipeline
from spark_quality.runs.kinds import Kind, Request


@dataclass(frozen=True)
class Parts:
    """`valid` is what the target would get. `invalid` is every other row, as it arrived, with its violations."""

    valid: DataFrame
    invalid: DataFrame
    result: RunResult


def check(spec: GateSpec, frame: DataFrame, request: Request, *, per_rule: bool) -> DataFrame:
    """Compile the rules and return a lazy frame. No run is started."""
    if per_rule and (clash := {rule.name.lower() for rule in spec.rules} & {"outcome", "violations"}):
        raise ConfigError(f"per_rule would give two columns named _dq_{clash.pop()}. Give that rule another name.")
    plan = build(inputs.task(spec, frame, request.references, request.as_of, numbered=False))
    return Routes(plan).annotated(plan.batch.layers.settle(), per_rule=per_rule)


def write(spec: GateSpec, frame: DataFrame, request: Request) -> RunResult:
    if str(request.run_id).startswith(REPLAY):
        raise ConfigError(f"Run ids that start with {REPLAY} are kept for replays.")
    return _result(spec, frame, kinds.WRITE, request)


def dry_run(spec: GateSpec, frame: DataFrame, request: Request) -> RunResult:
    return _result(spec, frame, kinds.DRY_RUN, request)


def certify(spec: GateSpec, frame: DataFrame, request: Request) -> RunResult:
    """A sign-off is a run record of its own kind, with the fingerprint of the rules and the schema policy."""
    if not request.by or not request.by.strip():
        raise ConfigError("A sign-off needs the name of who signs.")
    result = _result(spec, frame, kinds.CERTIFY, request)
    if result.status == "stopped":
        error = SchemaDriftError if any(item.action == "stopped" for item in result.drift) else JobStopped
        raise error(result, "The gate was not certified.")
    return result


@contextmanager
def split(spec: GateSpec, frame: DataFrame, request: Request) -> Iterator[Parts]:
    with pipeline.run(spec, frame, kinds.SPLIT, request) as outcome:
        found = outcome.judged
        yield Parts(found.for_target(), found.routes.annotated(found.rows.where(found.routes.blocked)), outcome.result)


def audit(spec: GateSpec, spark: SparkSession, request: Request) -> RunResult:
    with failures.announced(spark, spec, kinds.AUDIT.name):
        target = GateTables(spark, spec).target
        if not target.exists():
            raise SparkQualityError(f"The target {target} does not exist, so there is nothing to audit.")
        version = target.version()
        rows = target.read(version)
        request = replace(request, target_version=version, skipped=_unstored(spec, rows))
    return _result(spec, rows, kinds.AUDIT, request)


def _result(spec: GateSpec, frame: DataFrame, kind: Kind, request: Request) -> RunResult:
    with pipeline.run(spec, frame, kind, request) as outcome:
        return outcome.result


def _unstored(spec: GateSpec, rows: DataFrame) -> dict[str, RuleResult]:
    """The results of the rules on columns that batches have and the target never gets."""
    excluded, skipped = {name.lower() for name in (*spec.schema_policy.exclude, *CHANGE_FEED)}, {}
    for rule in spec.rules:
        for name in rule._reads() - set(map(str.lower, rows.columns)):
            if name in excluded or name.startswith("_kafka_"):
                reason = f"the target does not store {name}"
                skipped[rule.name] = RuleResult(rule.name, rule.check, rule.action, "skipped", reason=reason)
    return skipped
