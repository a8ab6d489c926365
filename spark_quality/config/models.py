"""The keys of a gate file."""

from __future__ import annotations

import datetime
import os
import re
import zoneinfo
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, NonNegativeInt, ValidationInfo, field_validator, model_validator

from spark_quality import redaction, sql
from spark_quality.config.alerts import Alert
from spark_quality.config.modes import MODES, ModeName
from spark_quality.errors import ConfigError
from spark_quality.monitors.metrics import METRICS
from spark_quality.monitors.settings import Monitor
from spark_quality.rules.base import FLAGGING, RowRule
from spark_quality.settings import Name, Names, Settings, Sql, Text, Threshold, TypeName, nearest
from spark_quality.sql import time_formats

_FORMATS = {"csv": "csv", "tsv": "csv", "json": "json", "jsonl": "json", "ndjson": "json", "parquet": "parquet"}
_NUMBER_TYPE = r" *(?:decimal|float|double|(?:tiny|small|big)?int|byte|short|long)"


def format_of(path: str) -> str | None:
    """The format that a file's name shows."""
    return _FORMATS.get(re.sub(r"\.(gz|bz2)$", "", path.lower()).rpartition(".")[2])


def absolute(path: str, folder: str = "") -> str:
    if re.match(r"[A-Za-z][\w+.-]+:/", path):
        return path.rstrip("/")
    return os.path.abspath(os.path.join(folder, os.path.expanduser(path)))


def _table_name(table: str) -> str:
    sql.name_parts(table)
    return table


Path = Annotated[Name, AfterValidator(lambda path: absolute(path))]
TableName = Annotated[Name, AfterValidator(_table_name)]


class Address(Settings):
    """A Delta table, by name or by path."""

    table: TableName | None = None
    path: Path | None = None

    @model_validator(mode="after")
    def _has_one_address(self) -> Address:
        if (self.table is None) == (self.path is None):
            raise ValueError("give either table or path")
        return self

    def beside(self, suffix: str) -> Address:
        if self.table is None:
            return Address(path=f"{self.path}{suffix}")
        return Address(table=f"{self.table[:-1]}{suffix}`" if self.table.endswith("`") else self.table + suffix)

    def __str__(self) -> str:
        return self.table or redaction.without_credentials(str(self.path))


class Target(Address):
    mode: ModeName = "append"
    replace_where: Sql | None = None
    keys: Names = ()
    order_by: Names = ()
    delete_when: Sql | None = None
    partition_by: Names = ()
    cluster_by: Names = ()
    properties: dict[str, Text] = Field(default_factory=dict)
    flag_column: Name | None = "_dq_flags"

    @model_validator(mode="after")
    def _keys_agree(self) -> Target:
        if self.replace_where and not self.replaces:
            raise ValueError("replace_where needs mode: overwrite")
        if self.is_keyed and not self.keys:
            raise ValueError(f"mode: {self.mode} needs keys")
        if not self.is_keyed and (self.keys or self.order_by or self.delete_when):
            raise ValueError("keys, order_by and delete_when need mode: merge")
        if self.partition_by and self.cluster_by:
            raise ValueError("give partition_by or cluster_by, not both")
        return self

    @property
    def is_keyed(self) -> bool:
        return MODES[self.mode].keyed

    @property
    def replaces(self) -> bool:
        return MODES[self.mode].replaces

    @property
    def only_adds(self) -> bool:
        """Whether writing a batch twice would double its rows."""
        return not (self.is_keyed or self.replaces)


class Kafka(Settings):
    servers: Name
    topic: Name


class Source(Settings):
    path: Path | None = None
    table: TableName | None = None
    sql: Name | None = None
    kafka: Kafka | None = None
    format: Literal["delta", "parquet", "csv", "json"] | None = None
    options: dict[str, Text] = Field(default_factory=dict, repr=False)

    @model_validator(mode="after")
    def _has_one_origin(self) -> Source:
        if sum(origin is not None for origin in (self.path, self.table, self.sql, self.kafka)) != 1:
            raise ValueError("give one of path, table, sql and kafka")
        if self.format and self.path is None:
            raise ValueError("format goes with path")
        return self

    @property
    def file_format(self) -> str | None:
        return self.path and (self.format or format_of(self.path) or "delta")

    def __str__(self) -> str:
        if self.kafka:
            return f"the Kafka topic {self.kafka.topic}"
        return self.table or (redaction.without_credentials(self.path) if self.path else "a SQL query")


class ColumnType(Settings):
    type: TypeName
    formats: Names = ()
    expr: Sql | None = None
    optional: bool = False
    decimal: Literal[".", ","] | None = None
    thousands: Literal[".", ",", " ", "'", "_"] | None = None

    @model_validator(mode="after")
    def _keys_agree(self) -> ColumnType:
        if self.optional and self.expr:
            raise ValueError("a column with an expr is always there, so it cannot be optional")
        if (self.decimal or self.thousands) and not re.match(_NUMBER_TYPE, self.type, re.IGNORECASE):
            raise ValueError("decimal and thousands are for number types")
        if self.thousands == (self.decimal or "."):
            raise ValueError('decimal and thousands must differ, as in decimal: "," and thousands: "."')
        return self

    @model_validator(mode="before")
    @classmethod
    def _from_a_bare_type(cls, value: Any) -> Any:
        return {"type": value} if isinstance(value, str) else value

    @field_validator("formats")
    @classmethod
    def _are_for_times(cls, formats: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
        if formats and info.data.get("type", "date").lower() not in sql.TIMES:
            raise ValueError("formats are for date, timestamp and timestamp_ntz")
        try:
            for pattern in formats:
                time_formats.read("value", pattern, info.data.get("type", "timestamp").lower())
        except ConfigError as error:
            raise ValueError(str(error)) from None
        return formats


class SchemaPolicy(Settings):
    columns: dict[Name, ColumnType] = Field(default_factory=dict)
    exclude: Names = ()
    on_new_column: Literal["stop", "add", "ignore"] = "stop"
    on_missing_column: Literal["warn", "stop"] = "warn"
    on_type_change: Literal["stop", "widen", "convert"] = "stop"
    renames: dict[Name, Name] = Field(default_factory=dict)


@dataclass(frozen=True)
class Origin:
    """What a command needs to load a gate again. Gates are equal wherever they came from."""

    file: str | None = field(default=None, compare=False)
    variables: dict[str, str] = field(default_factory=dict, compare=False)
    secrets: tuple[str, ...] = field(default=(), compare=False)  # The names of the variables that are left out.


class GateSpec(Settings):
    name: Name
    formerly: Names = ()
    source: Source | None = None
    target: Target | None = None
    quarantine: Address | None = None
    flagged: Address | None = None
    runs: Address | None = None
    references: dict[Name, Source] = Field(default_factory=dict)
    schema_policy: SchemaPolicy = Field(default_factory=SchemaPolicy, alias="schema")
    stop_above: Threshold | None = None
    stop_min_rows: NonNegativeInt = 0
    allow_empty: bool = False
    require_certified: bool = False
    sensitive: Names = ()
    snapshot: Literal["auto", "local", "table"] = "auto"
    rules: tuple[Any, ...] = ()  # The loader builds each rule, since `check` chooses the class.
    monitors: tuple[Monitor, ...] = ()
    timezone: Name = "UTC"
    alerts: tuple[Alert, ...] = ()

    # Set by the loader: digests of what judges rows, and of the variables that were filled in.
    _fingerprint: str = ""
    _variables: str = ""
    _origin: Origin = Origin()

    @field_validator("monitors", mode="before")
    @classmethod
    def _with_auto(cls, monitors: Any) -> Any:
        listed = [monitors] if isinstance(monitors, str) else monitors or []
        return (
            [{"metric": item} if isinstance(item, str) else item for item in listed]
            if isinstance(listed, list)
            else listed
        )

    @field_validator("timezone")
    @classmethod
    def _is_a_zone(cls, name: str) -> str:
        if name != "UTC" and name not in (known := zoneinfo.available_timezones()):
            raise ValueError(f"unknown time zone {name!r}. {nearest(name, sorted(known))}")
        return name

    @model_validator(mode="after")
    def _monitors_fit(self, info: ValidationInfo) -> GateSpec:
        """A monitor on a column that the gate itself lists is refused. On any other sensitive one it is skipped."""
        own = redaction.Sensitive(set(self.sensitive) - set((info.context or {}).get("inherited", ())), {}, {})
        rules = [rule.name for rule in self.rules if isinstance(rule, RowRule)]
        taken = {rule.name.lower() for rule in self.rules}
        for monitor in self.monitors:
            if shown := _shown_by(monitor, own):
                raise ValueError(f"monitors: {shown} is sensitive, and {monitor.name} would store its values")
            if monitor.rule and monitor.rule not in (*rules, "malformed_record") and not monitor.rule.endswith("_type"):
                raise ValueError(f"monitors: no row rule is named {monitor.rule!r}. {nearest(monitor.rule, rules)}")
            if not monitor.is_a_pattern and monitor.name.lower() in taken:
                raise ValueError(f"monitors: another is also named {monitor.name}; give one a name of its own")
            taken.add(monitor.name.lower())
        return self

    @property
    def names(self) -> tuple[str, ...]:
        """Every name that the gate has had. Its markers keep the first, so that they outlive a change of name."""
        return (*(name for name in dict.fromkeys(self.formerly) if name != self.name), self.name)

    @property
    def zone(self) -> datetime.tzinfo:
        return datetime.timezone.utc if self.timezone == "UTC" else zoneinfo.ZoneInfo(self.timezone)

    @property
    def flag_column(self) -> str | None:
        """The column that carries the flags, where a rule can flag."""
        can_flag = any(rule.action in FLAGGING for rule in self.rules)
        return (self.target.flag_column if self.target else "_dq_flags") if can_flag else None

    @cached_property
    def _masked(self) -> redaction.Sensitive:
        computed = {name: column.expr for name, column in self.schema_policy.columns.items() if column.expr}
        return redaction.Sensitive(self.sensitive, self.schema_policy.renames, computed)

    def is_sensitive(self, label: str) -> bool:
        """Whether the values of a column or path are masked."""
        return label in self._masked

    def reason_to_skip(self, monitor: Monitor) -> str | None:
        """Why a monitor must not run, if its points would give sensitive values away."""
        shown = _shown_by(monitor, self._masked, ("freshness",))
        return shown and f"{shown} is sensitive, and the monitor would store its values"

    def side_table(self, role: Literal["quarantine", "flagged", "runs"]) -> Address | None:
        if role == "flagged" and self.flagged is None and role in self.model_fields_set:
            return None
        given: Address | None = getattr(self, role)
        return given or (self.target and self.target.beside(f"_{role}"))


def _shown_by(monitor: Monitor, sensitive: redaction.Sensitive, more_metrics: tuple[str, ...] = ()) -> str | None:
    """The first sensitive column or expression whose values are in the monitor's segments or figures."""
    shows = monitor.metric in more_metrics or (monitor.metric != "auto" and METRICS[monitor.metric].shows_values)
    if shows and monitor.expr and sensitive.read_by(monitor.expr):
        return " ".join(monitor.expr.split())
    names = (*monitor.segment_by, monitor.column if shows else None)
    return next((name for name in names if name and name in sensitive), None)
