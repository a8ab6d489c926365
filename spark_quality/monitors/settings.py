"""An entry of `monitors`."""

from __future__ import annotations

import hashlib
import re
from datetime import timedelta
from typing import Annotated, Any, Literal

from pydantic import Field, PlainValidator, PositiveFloat, field_validator, model_validator

from spark_quality.monitors.detectors import Detector
from spark_quality.monitors.metrics import METRICS
from spark_quality.rules import durations, literals
from spark_quality.rules.durations import Duration
from spark_quality.settings import Name, Names, Settings, Sql, Text, nearest


def _change(value: Any) -> str:
    typed = str(value).replace(" ", "")
    if (number := literals.number(typed.removesuffix("%"))) is None or number < 0:
        raise ValueError("should be a share of the expected value such as 10%, or an amount in the metric's unit")
    return typed


class Monitor(Settings):
    metric: Name
    column: Name | None = None
    columns_matching: Name | None = None
    expr: Sql | None = None
    rule: Name | None = None
    name: Text = ""
    action: Literal["warn", "stop"] = "warn"
    where: Sql | None = None
    timestamp_column: Name | None = None
    bucket: Duration = "1 day"
    delay: Duration = "0 seconds"
    segment_by: Names = ()
    method: Literal["adaptive", "zscore"] = "adaptive"
    sensitivity: PositiveFloat | None = Field(None, le=30)
    direction: Literal["both", "spike", "drop"] = "both"
    training_period: Duration | None = None
    seasonality: Literal["auto", "none", "day_of_week", "hour_of_day", "hour_of_week"] = "auto"
    min_change: Annotated[str, PlainValidator(_change)] | None = None

    @field_validator("metric")
    @classmethod
    def _is_a_metric(cls, metric: str) -> str:
        if metric not in ("auto", *METRICS):
            raise ValueError(f"unknown metric {metric!r}. {nearest(metric, METRICS)}")
        return metric

    @model_validator(mode="after")
    def _keys_agree(self) -> Monitor:
        given = [key for key in ("column", "columns_matching", "expr", "rule") if getattr(self, key)]
        special: dict[str, list[list[str]]] = {
            "row_count": [[]],
            "failure_rate": [["rule"]],
            "auto": [[], ["columns_matching"]],
        }
        takes = special.get(self.metric, [["column"], ["columns_matching"], ["expr"]])
        if given not in takes:
            wanted = " or ".join(keys[0] for keys in takes if keys) or "no column, expr or rule"
            raise ValueError(f"the metric {self.metric} takes {wanted}")
        if self.expr and not self.name:
            raise ValueError("a monitor with expr needs a name")
        if not self.timestamp_column and {"bucket", "delay"} & self.model_fields_set:
            raise ValueError("bucket and delay need a timestamp_column")
        if "0" in (self.bucket.split()[0], (self.training_period or "1").split()[0]):
            raise ValueError("bucket and training_period should be longer than zero")
        if not self.name:
            each = [
                *([self.bucket.removeprefix("1 ").replace(" ", "_")] if self.timestamp_column else []),
                *self.segment_by,
            ]
            parts = [self.column or self.rule, self.metric, each and f"by_{'_'.join(each)}", "monitor"]
            object.__setattr__(self, "name", "_".join(str(part) for part in parts if part))
        return self

    @field_validator("columns_matching")
    @classmethod
    def _compiles(cls, pattern: str | None) -> str | None:
        try:
            re.compile(pattern or "")
        except (re.error, OverflowError, RecursionError) as error:
            raise ValueError(f"is not a regular expression: {error}") from None
        return pattern

    @property
    def is_a_pattern(self) -> bool:
        """Whether this entry stands for several monitors, which depend on the batch's columns."""
        return self.metric == "auto" or self.columns_matching is not None

    def series(self, zone: str) -> str:
        """What the monitor measures. Its history outlives a change to any other key."""
        buckets = self.timestamp_column and (self.timestamp_column, self.bucket, zone)
        measured = (self.metric, self.column, self.expr, self.rule, self.where, buckets, self.segment_by)
        return hashlib.sha256(repr(measured).encode()).hexdigest()[:12]

    def detector(self) -> Detector:
        period = self.training_period and timedelta(seconds=durations.seconds(self.training_period))
        direction = (
            "spike" if self.metric == "freshness" and "direction" not in self.model_fields_set else self.direction
        )
        kind = METRICS[self.metric].kind
        return Detector(
            kind, self.method, self.sensitivity, direction, period or None, self.seasonality, self.min_change
        )

    def subject(self) -> str:
        of = f" of {self.column or self.rule or ' '.join(str(self.expr).split())}" if self.metric != "row_count" else ""
        words = {"freshness": "age of the newest value", "distribution": "shift in the distribution"}
        return f"the {words.get(self.metric, self.metric.replace('_', ' '))}{of}"
