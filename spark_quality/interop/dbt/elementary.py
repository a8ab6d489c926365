"""The anomaly and schema tests of Elementary. Its anomaly tests become monitors with `method: zscore`."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any, Literal

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat

from spark_quality.config import loading
from spark_quality.config.draft import Unsupported, literal
from spark_quality.interop.dbt import properties
from spark_quality.interop.dbt.arguments import Column, Columns, DatePart, Expression, Term, Texts, spark_type
from spark_quality.interop.dbt.translation import Keys, Test, Translator
from spark_quality.settings import Settings, Text

_ON_ANY = {"null_count": "null_count", "null_percent": "null_rate"}
_BY_DEFAULT = {
    **_ON_ANY,
    **{name: name for name in ("min_length", "max_length", "missing_count", "min", "max", "variance")},
    **{"average_length": "mean_length", "missing_percent": "missing_rate", "average": "mean"},
    **{"zero_count": "zero_or_null_count", "zero_percent": "zero_or_null_rate", "standard_deviation": "stddev"},
    **{"count_true": "true_count", "count_false": "false_count"},
}
# Each of these metrics is 100% minus another metric, so it has that metric's score with the opposite sign.
_MIRRORED = {f"not_{name}": _BY_DEFAULT[name] for name in ("null_percent", "missing_percent", "zero_percent")}
_METRICS = {**_BY_DEFAULT, **_MIRRORED, "sum": "sum"}
_OPPOSITE = {"both": "both", "spike": "drop", "drop": "spike"}


class _Period(Settings):
    period: DatePart
    count: NonNegativeInt = 1

    def __str__(self) -> str:
        return f"{self.count} {self.period}{'s' * (self.count != 1)}"


class _SmallChanges(Settings):
    spike_failure_percent_threshold: NonNegativeFloat | None = None
    drop_failure_percent_threshold: NonNegativeFloat | None = None


class _Shared(Settings):
    timestamp_column: Column | None = None
    where_expression: Expression | None = None
    anomaly_sensitivity: PositiveFloat | None = None
    sensitivity: PositiveFloat | None = None
    anomaly_direction: Literal["both", "spike", "drop"] = "both"
    time_bucket: _Period = _Period(period="day")
    training_period: _Period | None = None
    days_back: NonNegativeInt | None = None
    detection_delay: _Period | None = None
    seasonality: Literal["day_of_week", "hour_of_day", "hour_of_week"] | None = None
    ignore_small_changes: _SmallChanges = _SmallChanges()
    # Each bucket is judged once, when it is complete. Elementary itself never reads the last of these.
    detection_period: _Period | None = None
    backfill_days: NonNegativeInt | None = None
    min_training_set_size: NonNegativeInt | None = None
    fail_on_zero: Literal[False] = False
    exclude_detection_period_from_training: Literal[False] = False

    def sides(self) -> dict[str, float | None]:
        """The smallest change that counts in each direction. If only one has a floor, Elementary ignores the other."""
        small = self.ignore_small_changes
        floors = {"spike": small.spike_failure_percent_threshold, "drop": small.drop_failure_percent_threshold}
        if self.anomaly_direction != "both" or floors["spike"] == floors["drop"]:
            return {self.anomaly_direction: floors.get(self.anomaly_direction, floors["spike"])}
        return {side: floor for side, floor in floors.items() if floor is not None}


def _name(term: Term) -> str:
    if term.plain is None:
        raise Unsupported(f"{term} is an expression, and a monitor needs a column there; see schema.columns")
    return str(term.plain)


def _shared(test: Test, given: Mapping[str, Any]) -> _Shared:
    of_model = properties.mapping(properties.settings(test.model), "elementary")
    inherited = {key: value for key, value in of_model.items() if key in _Shared.model_fields and value is not None}
    return _Shared.model_validate({**test.tables.without_jinja(inherited), **given})


def _watch(test: Test, measures: Mapping[str, Keys], shared: _Shared, dimensions: tuple[Term, ...] = ()) -> None:
    """Add the monitors of one anomaly test. `measures` maps each of Elementary's metric names to a monitor's keys."""
    ((action, tolerated), *_) = test.config.levels.items()
    if tolerated:
        raise Unsupported("a monitor has no count of failures for a threshold")
    test.narrow(shared.where_expression)
    common: Keys = {"method": "zscore", "action": action, "where": test.where(), "seasonality": shared.seasonality}
    common["sensitivity"] = shared.anomaly_sensitivity or shared.sensitivity
    common["training_period"] = shared.training_period or (shared.days_back and f"{shared.days_back} days") or None
    common["segment_by"] = list(map(_name, dimensions)) or None
    if shared.timestamp_column:
        common |= {"timestamp_column": _name(shared.timestamp_column), "bucket": shared.time_bucket}
        common["delay"] = shared.detection_delay
    monitors = list(test.draft.keys.get("monitors", ()))
    for own, keys in measures.items():
        for direction, floor in ({"spike": None} if "freshness" in own else shared.sides()).items():
            if own in _MIRRORED and floor is not None:
                raise Unsupported(f"ignore_small_changes has no translation for {own}")
            side = {"direction": (_OPPOSITE[direction] if own in _MIRRORED else direction).replace("both", "") or None}
            side["min_change"] = None if floor is None else f"{floor:g}%"
            stem = test.shared["name"] + (f"_{own}" if len(measures) > 1 else "")
            name = next(name for name in _numbered(stem) if all(name != known["name"] for known in monitors))
            entry = {"name": name, **keys, **common, **side}
            monitors.append({k: str(v) if isinstance(v, _Period) else v for k, v in entry.items() if v is not None})
    loading.from_dict({"name": "draft", "monitors": literal(monitors)})
    test.draft.keys["monitors"] = monitors


def _numbered(stem: str) -> Iterator[str]:
    yield stem
    yield from (f"{stem}_{number}" for number in range(2, 10**6))


def volume(test: Test, *, dimensions: Columns = (), **rest: Any) -> None:
    _watch(test, {"row_count": {"metric": "row_count"}}, _shared(test, rest), dimensions)


def dimension(test: Test, *, dimensions: Columns, **rest: Any) -> None:
    volume(test, dimensions=dimensions, **rest)


def table(
    test: Test, *, table_anomalies: Texts | None = None, freshness_column: Column | None = None, **rest: Any
) -> None:
    shared, measures = _shared(test, rest), {}
    for name in table_anomalies or ["row_count"]:
        if name not in ("row_count", "freshness"):
            raise Unsupported(f"the table monitor {name} has no translation")
        if (column := freshness_column or shared.timestamp_column) is None and name == "freshness":
            raise Unsupported("freshness needs a timestamp_column")
        measures[name] = {"metric": name, "column": _name(column) if column and name == "freshness" else None}
    _watch(test, measures, shared)


def event_freshness(
    test: Test, *, event_timestamp_column: Column, update_timestamp_column: Column | None = None, **rest: Any
) -> None:
    event, update = event_timestamp_column, update_timestamp_column
    lag = {"metric": "max", "expr": f"timestampdiff(SECOND, {event}, {update})"}
    shared = _shared(test, rest).model_copy(update={"timestamp_column": update})
    _watch(test, {"freshness": lag if update else {"metric": "freshness", "column": _name(event)}}, shared)


def _metrics(names: list[str] | None) -> dict[str, str]:
    if unknown := [name for name in names or () if name not in _METRICS]:
        raise Unsupported(f"the column monitor {unknown[0]} has no translation")
    return {name: _METRICS[name] for name in names or _BY_DEFAULT}


def column(
    test: Test, *, column_name: Column, column_anomalies: Texts | None = None, dimensions: Columns = (), **rest: Any
) -> None:
    """Add the monitors of a `column_anomalies` test.

    If the test lists no metrics, the column's type decides which apply, and only the run knows that type.
    """
    name, measures = _name(column_name), {}
    for own, metric in _metrics(column_anomalies).items():
        applies = column_anomalies or own in _ON_ANY
        measures[own] = {"metric": metric, **({"column": name} if applies else {"columns_matching": re.escape(name)})}
    _watch(test, measures, _shared(test, rest), dimensions)


def all_columns(
    test: Test,
    *,
    column_anomalies: Texts | None = None,
    exclude_prefix: Text | None = None,
    exclude_regexp: Text | None = None,
    dimensions: Columns = (),
    **rest: Any,
) -> None:
    excluded = "".join(f"(?!{start})" for start in (re.escape(exclude_prefix or ""), exclude_regexp) if start)
    chosen = {"columns_matching": f"{excluded}.*"}
    measures = {own: {"metric": metric, **chosen} for own, metric in _metrics(column_anomalies).items()}
    _watch(test, measures, _shared(test, rest), dimensions)


def schema_changes(test: Test) -> None:
    policy = ("stop", "stop", "stop") if "stop" in test.config.levels else ("add", "warn", "convert")
    keys = dict(zip(("on_new_column", "on_missing_column", "on_type_change"), policy, strict=True))
    test.draft.keys["schema"] = {**test.draft.keys.get("schema", {}), **keys}


def from_baseline(test: Test, *, fail_on_added: bool = False, enforce_types: bool = False) -> None:
    columns = {str(item["name"]): item.get("data_type") for item in properties.named(test.model, "columns")}
    if enforce_types and None in columns.values():
        raise Unsupported("enforce_types needs a data_type on each column")
    types = {name: spark_type(str(dtype)) for name, dtype in columns.items() if dtype}
    test.add({"check": "has_columns", "columns": list(columns), "only": fail_on_added or None, "types": types or None})


TESTS: dict[str, Translator] = {
    "volume_anomalies": volume,
    "dimension_anomalies": dimension,
    "table_anomalies": table,
    "freshness_anomalies": lambda test, **rest: table(test, table_anomalies=["freshness"], **rest),
    "event_freshness_anomalies": event_freshness,
    "column_anomalies": column,
    "all_columns_anomalies": all_columns,
    "schema_changes": schema_changes,
    "schema_changes_from_baseline": from_baseline,
}
