"""The shapes of the mappings that `Gate(...)` takes, so that an editor completes their keys. See docs/gate-file.md."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

Path = str | os.PathLike[str]
Names = str | Sequence[str]


class Table(TypedDict, total=False):
    table: str
    path: Path


class Target(Table, total=False):
    mode: str
    replace_where: str
    keys: Names
    order_by: Names
    delete_when: str
    partition_by: Names
    cluster_by: Names
    properties: Mapping[str, Any]
    flag_column: str | None


class Source(Table, total=False):
    sql: str
    kafka: Mapping[str, str]
    format: Literal["delta", "parquet", "csv", "json"]
    options: Mapping[str, Any]


class Schema(TypedDict, total=False):
    columns: Mapping[str, str | Mapping[str, Any]]
    exclude: Names
    on_new_column: Literal["stop", "add", "ignore"]
    on_missing_column: Literal["warn", "stop"]
    on_type_change: Literal["stop", "widen", "convert"]
    renames: Mapping[str, str]
