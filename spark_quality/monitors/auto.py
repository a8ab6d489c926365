"""Turn `auto` and `columns_matching` into single monitors."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from pyspark.sql.types import DataType

from spark_quality import sql
from spark_quality.config.models import GateSpec
from spark_quality.monitors.metrics import METRICS
from spark_quality.monitors.query import KINDS
from spark_quality.monitors.settings import Monitor
from spark_quality.rules.base import RowRule

_AUTO_COLUMNS = 50


def expanded(spec: GateSpec, columns: Mapping[str, DataType]) -> list[Monitor]:
    """The gate's single monitors. One that the gate lists itself wins over a generated one of the same name."""
    found = {monitor.name.lower(): monitor for monitor in spec.monitors if not monitor.is_a_pattern}
    for pattern in (monitor for monitor in spec.monitors if monitor.is_a_pattern):
        shared = pattern.model_dump(exclude_unset=True, exclude={"name", "metric", "columns_matching"})
        for keys in _chosen(spec, pattern, columns):
            monitor = Monitor.model_validate(shared | keys)
            if "name" in pattern.model_fields_set:
                stem = monitor.name.removesuffix("_monitor") if pattern.metric == "auto" else monitor.column
                monitor = monitor.model_copy(update={"name": f"{stem}_{pattern.name}"})
            found.setdefault(monitor.name.lower(), monitor)
    return list(found.values())


def _chosen(spec: GateSpec, pattern: Monitor, columns: Mapping[str, DataType]) -> Iterator[dict[str, str]]:
    kinds = {name: sql.kind(dtype) for name, dtype in columns.items()}
    kinds = {name: kind for name, kind in kinds.items() if re.fullmatch(pattern.columns_matching or ".*", name, re.I)}
    if pattern.metric != "auto":
        metric = METRICS[pattern.metric]
        for name, kind in kinds.items():
            if kind in KINDS.get(metric.reads, (kind,)) and not (metric.shows_values and spec.is_sensitive(name)):
                yield {"metric": pattern.metric, "column": name}
        return
    yield {"metric": "row_count"}
    if times := [name for name, kind in kinds.items() if kind.startswith("timestamp")]:
        yield {"metric": "freshness", "column": times[0]}
    for name, kind in list(kinds.items())[:_AUTO_COLUMNS]:
        yield {"metric": "null_rate", "column": name}
        if kind in ("string", "boolean", "decimal", *sql.FLOATS) and not spec.is_sensitive(name):
            yield {"metric": "distribution" if kind in ("string", "boolean") else "mean", "column": name}
    judged = (rule for rule in spec.rules if isinstance(rule, RowRule) and rule.action != "stop")
    yield from ({"metric": "failure_rate", "rule": rule.name} for rule in judged)
