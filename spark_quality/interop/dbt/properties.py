"""Find a model, seed, snapshot or source table in a dbt properties file."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from spark_quality import sql
from spark_quality.config import document
from spark_quality.config.draft import text_of
from spark_quality.errors import ConfigError
from spark_quality.interop.dbt.tables import JINJA, versioned
from spark_quality.interop.dbt.translation import Keys
from spark_quality.settings import nearest

_CHECKED = ("columns", "constraints", "data_tests", "freshness")  # A typo in one of these keys would lose its checks.


@dataclass(frozen=True)
class Node:
    """A model, seed, snapshot or source table.

    `names` are the names that `ref()` or `source()` know it by, the fullest first. Only a source has `table`.
    """

    names: tuple[str, ...]
    entry: Keys
    table: str | None = None


def nodes_in(path: Path) -> list[Node]:
    text_of(path)
    try:
        read = document.read(path)
    except ConfigError as error:
        raise ConfigError(
            re.sub(r"a gate file is a mapping.*", "this is not a dbt properties file", str(error))
        ) from None
    if read.errors:
        raise ConfigError("\n".join(read.errors))
    models = [entry for kind in ("models", "seeds", "snapshots") for entry in named(read.data, kind)]
    nodes = [node for model in models for node in _versions(model)]
    return nodes + [
        _source(source, table) for source in named(read.data, "sources") for table in named(source, "tables")
    ]


def chosen(nodes: list[Node], name: str) -> Node:
    """Find the node with this name. A source's table also matches by its bare name, if no model has that name."""
    found = [node for node in nodes if name in node.names] or [
        node for node in nodes if node.table and str(node.entry["name"]) == name
    ]
    if found[1:]:
        raise ConfigError(f"{name} names more than one table: {', '.join(node.names[0] for node in found)}.")
    if not found:
        names = [known for node in nodes for known in node.names]
        raise ConfigError(f"The file has no model, seed, snapshot or source table {name!r}. {nearest(name, names)}")
    return found[0]


def items(entry: Keys, key: str) -> list[Any]:
    if not isinstance(found := entry.get(key) or [], list):
        raise ConfigError(f"{_place(entry, key)} should be a list, with a dash before each item.")
    return found


def named(entry: Keys, key: str, name: str = "name") -> list[Keys]:
    if not all(isinstance(item, dict) and item.get(name) is not None for item in items(entry, key)):
        raise ConfigError(f"Each item of {_place(entry, key)} should be a mapping with the key {name}.")
    return items(entry, key)


def mapping(entry: Keys, key: str) -> Keys:
    if not isinstance(found := entry.get(key) or {}, dict):
        raise ConfigError(f"{_place(entry, key)} should be a mapping of keys to values.")
    return found


def tests_of(entry: Keys) -> list[Any]:
    for key in entry.keys() - {"tests", "data_tests"}:
        if re.fullmatch(r"(?i)(data.?)?tests?", key):
            raise ConfigError(f"{_place(entry, key)}: unknown key. Did you mean 'data_tests'?")
        for close in get_close_matches(key.lower(), _CHECKED, n=1, cutoff=0.8) if key not in _CHECKED else ():
            raise ConfigError(f"{_place(entry, key)}: unknown key. Did you mean {close!r}?")
    return items(entry, "tests") + items(entry, "data_tests")


def settings(entry: Keys) -> Keys:
    """An entry's properties merged with its `config`, since most may stand in either place."""
    return entry | mapping(entry, "config")


def _place(entry: Keys, key: str) -> str:
    return f"{key} of {entry['name']}" if "name" in entry else key


def _versions(model: Keys) -> Iterator[Node]:
    name, versions = str(model["name"]), named(model, "versions", "v")
    if not versions:
        yield Node((name,), model)
        return
    labels = [str(version["v"]) for version in versions]
    is_numeric = all(re.fullmatch(r"\d+(\.\d+)?", label) for label in labels)
    latest = str(model.get("latest_version", max(labels, key=float) if is_numeric else max(labels)))
    for label, version in zip(labels, versions, strict=True):
        listed = items(version, "columns")
        choice = next((item for item in listed if isinstance(item, dict) and "name" not in item), {})
        own = named({"columns": [item for item in listed if item is not choice]}, "columns")
        include, exclude = choice.get("include", "all"), items(choice, "exclude")
        inherited = [
            column
            for column in named(model, "columns")
            if (include in ("all", "*") or column["name"] in items(choice, "include")) and column["name"] not in exclude
        ]
        entry = model | {
            "columns": inherited + own,
            "tests": None,
            "data_tests": tests_of(version if version.keys() & {"tests", "data_tests"} else model),
            "constraints": version.get("constraints") or model.get("constraints"),
            "config": mapping(model, "config") | mapping(version, "config"),
        }
        yield Node((versioned(name, label), *[name] * (label == latest)), entry)


def _source(source: Keys, table: Keys) -> Node:
    above, own = settings(source), settings(table)
    name = f"{source['name']}.{table['name']}"
    address = (source.get("database"), source.get("schema", source["name"]), table.get("identifier", table["name"]))
    parts = [str(part) for part in address if part]
    stated = ".".join(part if re.fullmatch(r"\w+", part) else sql.name(part) for part in parts)
    switched_off = "freshness" in own and own["freshness"] is None
    inherited = {
        "loaded_at_field": own.get(
            "loaded_at_field", None if "loaded_at_query" in own else above.get("loaded_at_field")
        ),
        "freshness": None if switched_off else mapping(above, "freshness") | mapping(own, "freshness"),
        "quote_columns": (mapping(source, "quoting") | mapping(table, "quoting")).get("column"),
    }
    return Node(
        (name,), table | {"config": mapping(table, "config") | inherited}, name if JINJA.search(stated) else stated
    )
