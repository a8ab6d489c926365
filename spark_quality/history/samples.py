"""A few records for each rule that a run broke, with sensitive values masked."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from spark_quality import sql
from spark_quality.config.models import GateSpec
from spark_quality.history.summary import Sample
from spark_quality.lake.record import RunRecord
from spark_quality.lake.side_tables import SideTable
from spark_quality.redaction import masked
from spark_quality.report.wording import shortened
from spark_quality.schema import encoding, types

Samples = dict[str, tuple[Sample, ...]]

_PER_RULE = 4
_LONGEST_RECORD, _LONGEST_VALUE, _COLUMNS = 100_000, 80, 30


def of_violations(spec: GateSpec, violations: DataFrame) -> Samples:
    """Pick sample records for each rule from the violations of a dry run."""
    own = violations.selectExpr(*(sql.name(name) for name in violations.columns if not name.startswith("_dq_"))).schema
    record = encoding.encoded({name: sql.name(name) for name in own.names}, types.storable(own))
    rows = violations.selectExpr(f"{record} AS record", "_dq_violations AS violations")
    return _picked(spec, rows.selectExpr("*", "monotonically_increasing_id() AS record_id"))


def of_record(spark: SparkSession, spec: GateSpec, run: RunRecord) -> Samples:
    """Pick sample records for each rule from what a run has stored.

    The records behind a stop that no single rule caused are under the empty name.
    """
    if run.status != "succeeded":
        stops = {stop.rule or "": stop.records[:_PER_RULE] for stop in run.stop_reasons if stop.records}
        return {name: tuple(_of_stop(spec, name, text) for text in texts) for name, texts in stops.items()}
    rows = SideTable.of(spark, spec, "quarantine").rows().select("attempt_id", "record_id", "record", "violations")
    if spec.side_table("flagged"):
        rows = rows.union(SideTable.of(spark, spec, "flagged").rows().select(*rows.columns))
    return _picked(spec, rows.where(f"attempt_id = {sql.text(run.attempt_id)}"))


def sample(spec: GateSpec, record: str | None, values: Mapping[str, str | None]) -> Sample:
    """A record as a masked sample. `values` are the fields that the rule read; a whole column shows as it arrived."""
    nested, exact = json.loads(record or "{}"), json.loads(record or "{}", parse_float=str)
    others = {name: _text(nested[name] if isinstance(value, dict | list) else value) for name, value in exact.items()}
    spellings = {label.lower(): name for name in others for label in (sql.name(name), name)}
    guilty = {}
    for label, value in values.items():
        name = spellings.get(label.lower(), label)
        guilty[name] = others.pop(name, value)

    def shown(fields: Mapping[str, str | None]) -> dict[str, str | None]:
        shown = {name: text and shortened(text, _LONGEST_VALUE) for name, text in list(fields.items())[:_COLUMNS]}
        return masked(shown, spec.is_sensitive)

    return Sample(shown(guilty), shown(others))


def _picked(spec: GateSpec, rows: DataFrame) -> Samples:
    record = f"IF(length(record) <= {_LONGEST_RECORD}, record, NULL) AS record"
    # The hash spreads the samples over the batch. A record that is in both side tables has one rank.
    rank = "dense_rank() OVER (PARTITION BY rule ORDER BY xxhash64(record_id), record_id) AS rank"
    ranked = rows.selectExpr("record_id", record, "inline(violations)").selectExpr("rule", "record", "values", rank)
    found: dict[str, dict[int, Sample]] = defaultdict(dict)
    for row in ranked.where(f"rank <= {_PER_RULE}").collect():
        found[row["rule"]][row["rank"]] = sample(spec, row["record"], row["values"] or {})
    return {rule: tuple(samples.values()) for rule, samples in found.items()}


def _of_stop(spec: GateSpec, name: str, record: str) -> Sample:
    """A sample of a stop's record. It is stored without its violations, so the rule says which columns to mark."""
    read = {column for rule in spec.rules if rule.name == name for column in rule._reads()}
    return sample(spec, record, {column: None for column in json.loads(record) if column.lower() in read})


def _text(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else json.dumps(value, ensure_ascii=False)
