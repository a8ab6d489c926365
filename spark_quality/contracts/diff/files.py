"""Read an ODCS contract, a gate file, or an Avro or JSON schema as the promises that `contract diff` compares."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from spark_quality.config import document, extends, loading
from spark_quality.config.draft import literal, text_of
from spark_quality.config.models import GateSpec, absolute
from spark_quality.config.variables import fill
from spark_quality.contracts import odcs, standard
from spark_quality.contracts.diff import avro_schemas, json_schemas
from spark_quality.contracts.diff.changes import Change, Promises, Version, compare
from spark_quality.contracts.properties import below, described
from spark_quality.contracts.translation import Translation, built, entry_of
from spark_quality.errors import ConfigError
from spark_quality.settings import Problem

_JSON_SCHEMA_KEYS = {"$schema", "$ref", "properties", "type", "allOf", "anyOf", "oneOf"}


def read_gate(path: Path, variables: Mapping[str, str]) -> GateSpec:
    """Load a gate without the parts that say where rows come from and go, whose variables and secrets may be unset."""
    merged = extends.resolve(document.read(path), path.parent, variables, (path.resolve(),))
    for key in ("source", "alerts", "quarantine", "flagged", "runs", "references"):
        merged.data.pop(key, None)
    unset: list[Problem] = []
    fill(merged.data.get("target"), variables, unset)
    if unset:
        merged.data["target"] = literal(merged.data["target"])
    return loading.build(merged, variables)


def changes_between(old_file: Path, new_file: Path, variables: Mapping[str, str]) -> list[Change]:
    try:
        old, new = _read(old_file, variables), _read(new_file, variables)
        if old.family != new.family:
            raise ConfigError(f"The old file is {old.family} and the new one {new.family}, which cannot be compared.")
        return avro_schemas.compare(old.avro, new.avro) if old.avro else compare(old, new)
    except RecursionError:
        raise ConfigError(f"{old_file} or {new_file} is nested too deeply.") from None


def _read(path: Path, variables: Mapping[str, str]) -> Version:
    text, declared = text_of(path), None
    try:
        data = json.loads(text)
        # A registry's API wraps the schema like this.
        if isinstance(data, dict) and isinstance(data.get("schema"), str):
            data, declared = json.loads(data["schema"]), data.get("schemaType", "AVRO")
    except ValueError as error:
        if path.suffix.lower() in (".json", ".avsc") or '"schemaType"' in text:
            raise ConfigError(f"{path} is not an Avro or JSON schema in valid JSON: {error}") from None
        found = document.read(path)
        if found.errors:
            raise ConfigError("\n".join(found.errors)) from None
        data = found.data
    keys = data.keys() if isinstance(data, dict) else set()
    if keys & {"apiVersion", "kind"}:
        return _odcs(standard.parse(data, lambda _: str(path)) if text[:1] == "{" else loading.read_contract(path))
    is_avro = isinstance(data, list) or ("name" in keys and data.get("type") in avro_schemas.NAMED)
    try:
        if is_avro or declared == "AVRO" or path.suffix.lower() == ".avsc":
            return Version("Avro", {}, avro_schemas.parsed(data))
        if declared or keys & _JSON_SCHEMA_KEYS:
            return Version("JSON Schema", {"": json_schemas.promises(data)})
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        fault = f"a field or type lacks the key {error}" if isinstance(error, KeyError) else error
        raise ConfigError(f"{path} is not a well-formed schema: {fault}") from None
    spec = read_gate(path, variables)
    return Version("ODCS or gate", {spec.name: _gate(spec, path.parent)})


def _odcs(contract: standard.Contract) -> Version:
    tables = {}
    for table in contract.objects:
        found = odcs.translate(contract, table, Translation())
        promises = _promises(found.fields, [entry_of(built(entry)) for entry in found.rules], table.stored_name)
        promises.others |= _formats(found.columns)
        promises.others |= {
            f"table of {name}": other["table"] for name, other in found.references.items() if other["table"] != name
        }
        for gap in (gap for gap in found.gaps if gap.source is not None):
            is_prose = isinstance(gap.source, dict) and gap.source.get("type") == "text"
            (promises.remarks if is_prose else promises.others).setdefault(gap.label, []).append(gap.source)
        tables[table.name] = promises
    return Version("ODCS or gate", tables)


def _gate(spec: GateSpec, folder: Path) -> Promises:
    policy, target = spec.schema_policy.model_dump(mode="json", exclude_defaults=True), spec.target
    columns = policy.pop("columns", {})
    rules = list(map(entry_of, spec.rules))
    if target and target.keys:  # Add the rules that a merge enforces by itself.
        implied = Translation()
        for key in target.keys:
            implied.add("not_null", column=key)
        implied.unique(list(target.keys))
        rules += [entry for entry in map(entry_of, map(built, implied.rules)) if entry not in rules]
    promises = _promises(
        {name: column["type"] for name, column in columns.items()}, rules, target.table if target else None
    )
    promises.others |= _formats(columns) | {f"schema.{key}": value for key, value in policy.items()}
    promises.others |= {f"{name} expr": column["expr"] for name, column in columns.items() if "expr" in column}
    promises.others |= spec.model_dump(include={"stop_above", "stop_min_rows"}, exclude_defaults=True)
    if target:
        how = {"mode", "replace_where", "order_by", "delete_when"}
        promises.others |= {
            f"target.{key}": value for key, value in target.model_dump(include=how, exclude_defaults=True).items()
        }
        if target.path:  # A relative path is the same in a copy of the file, wherever that stands.
            promises.others["target.path"] = target.path.removeprefix(absolute(".", str(folder)).rstrip("/") + "/")
    for monitor in spec.monitors:
        (promises.others if monitor.action == "stop" else promises.remarks)[f"monitor {monitor.name}"] = monitor
    return promises


def _formats(columns: Mapping[str, Any]) -> dict[str, Any]:
    given = {name: column for name, column in columns.items() if isinstance(column, dict)}
    return {f"{name} formats": column["formats"] for name, column in given.items() if column.get("formats")}


def _promises(fields: Mapping[str, str | None], rules: list[dict[str, Any]], table: str | None) -> Promises:
    found = Promises(table=table, closed=False)
    for name, kind in fields.items():
        for path, item in below(name, described(kind or "")):
            label = item.get("physicalType", item.get("logicalType")) or ""
            found.fields[path] = frozenset([{"struct": "object"}.get(label, label.replace(" ", ""))] if label else ())
    known = {path.lower() for path in found.fields}
    for rule in rules:
        if rule["check"] == "has_columns" and rule.keys() == {"name", "check", "columns"}:
            found.fields |= {name: frozenset() for name in rule["columns"] if name.lower() not in known}
            found.closed = True
        else:
            found.rules.append(rule)
    return found
