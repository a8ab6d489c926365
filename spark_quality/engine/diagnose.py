"""Say what made the evaluation of a batch fail: a rule, a computed column or the input itself."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from spark_quality.engine.bisection import culprit, failure
from spark_quality.engine.measure import measure
from spark_quality.engine.plan import build
from spark_quality.engine.task import Task
from spark_quality.errors import SparkQualityError
from spark_quality.spark.errors import safe_message, spark_has_ended


@contextmanager
def naming_the_cause(task: Task) -> Iterator[None]:
    """Turn an error from Spark in the block into a `SparkQualityError` that says where it arose."""
    try:
        yield
    except SparkQualityError:
        raise
    except Exception as error:
        raise _runtime_error(task, error) from None


def _runtime_error(task: Task, error: Exception) -> SparkQualityError:
    where = "the rules"
    if (bare := failure(task, (), _executed)) and spark_has_ended(bare):
        where = "the run"
    elif bare is None:
        where = f"rule {rule.name}" if (rule := culprit(task, _executed)) else "the run"
    else:
        unconverted = replace(task, converts=False, for_target=False)
        computed = [name for name, column in task.spec.schema_policy.columns.items() if column.expr]
        if failure(unconverted, (), _executed) is not None:
            where = "the input"
        elif computed:
            where = f"schema.columns ({', '.join(computed)})"
    return SparkQualityError(f"Gate {task.spec.name}: {where} failed, and nothing was written: {safe_message(error)}")


def _executed(task: Task) -> None:
    built = build(task)
    built.batch.layers.settle().write.format("noop").mode("overwrite").save()
    if built.batch_checks:
        measure(built, built.narrow())
