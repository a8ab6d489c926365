"""The calls that judge rows and write no data: check, dry_run, split and audit."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime

from pyspark.sql import DataFrame, SparkSession

from spark_quality import alerts
from spark_quality.config.models import GateSpec
from spark_quality.engine.merging import CHANGE_FEED
from spark_quality.engine.plan import build
from spark_quality.engine.routing import Routes
from spark_quality.errors import ConfigError, SparkQualityError
from spark_quality.lake.journal import Journal
from spark_quality.lake.record import RunRecord
from spark_quality.lake.target import TargetTable
from spark_quality.results import RuleResult, RunResult
from spark_quality.runs import failures, inputs
from spark_quality.runs.evaluation import evaluated, new_id
from spark_quality.runs.inputs import References
from spark_quality.runs.writing import refuse_own_source


@dataclass(frozen=True)
class Parts:
    """`valid` is what the target would get. `invalid` is every other row, as it arrived, with its violations."""

    valid: DataFrame
    invalid: DataFrame
    result: RunResult


def check(
    spec: GateSpec, frame: DataFrame, per_rule: bool, references: References, as_of: datetime | None
) -> DataFrame:
    if per_rule and (clash := {rule.name.lower() for rule in spec.rules} & {"outcome", "violations"}):
        raise ConfigError(f"per_rule would give two columns named _dq_{clash.pop()}. Give that rule another name.")
    plan = build(inputs.task(spec, frame, references, as_of, numbered=False))
    return Routes(plan).annotated(plan.batch.layers.settle(), per_rule=per_rule)


def dry_run(spec: GateSpec, frame: DataFrame, references: References, as_of: datetime | None) -> RunResult:
    task = inputs.task(spec, frame, references, as_of, for_target=spec.target is not None)
    if spec.target is not None:
        table = TargetTable(frame.sparkSession, spec.target)
        task = replace(task, stored=table.describe())
        refuse_own_source(task, table)
    with evaluated(task) as found:
        violations = found.lasting(lambda rows: found.routes.annotated(rows.where(found.routes.bad)))
        return found.result(new_id(), dry_run=True, violations=violations)


@contextmanager
def split(spec: GateSpec, frame: DataFrame, references: References, as_of: datetime | None) -> Iterator[Parts]:
    with evaluated(inputs.task(spec, frame, references, as_of)) as found:
        result, routes = found.result(new_id()), found.routes
        if found.stops:
            raise found.stopped(result)
        invalid = routes.annotated(found.rows.where(routes.blocked))
        yield Parts(found.for_target(), invalid, result)


def audit(spec: GateSpec, spark: SparkSession, references: References, as_of: datetime | None) -> RunResult:
    with failures.alerting(spec, kind="audit"):
        result = _audit(spec, spark, references, as_of)
    alerts.announce(spec, result)
    return result


def _unstored(spec: GateSpec, rows: DataFrame) -> dict[str, RuleResult]:
    """The rules on columns that batches have and the target never gets."""
    excluded, skipped = {name.lower() for name in (*spec.schema_policy.exclude, *CHANGE_FEED)}, {}
    for rule in spec.rules:
        for name in rule._reads() - set(map(str.lower, rows.columns)):
            if name in excluded or name.startswith("_kafka_"):
                reason = f"the target does not store {name}"
                skipped[rule.name] = RuleResult(rule.name, rule.check, rule.action, "skipped", reason=reason)
    return skipped


def _audit(spec: GateSpec, spark: SparkSession, references: References, as_of: datetime | None) -> RunResult:
    journal = Journal(spark, spec)
    target = journal.target
    if not target.exists():
        raise SparkQualityError(f"The target {target} does not exist, so there is nothing to audit.")
    version = target.version()
    task = inputs.task(spec, target.read(version), references, as_of, converts=False)
    # The stored rows are the batch, so `scope: target` has nothing more to look at.
    task = replace(task, surroundings=replace(task.surroundings, target=lambda: None))
    unstored = _unstored(spec, task.frame)
    with evaluated(
        replace(task, rules=[rule for rule in spec.rules if rule.name not in unstored]), keep=False
    ) as found:
        violations = found.routes.annotated(found.rows.where(found.routes.bad))
        result = found.result(new_id(), kind="audit", target_version=version, violations=violations)
        result = replace(result, rules={**result.rules, **unstored})
        about = {"attempt_id": result.run_id, "target": str(target), "rules_fingerprint": spec._fingerprint}
        journal.store(RunRecord.from_result(result, **about, **found.evidence()))
        return result
