"""Lay a gate file over the files that it extends."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from spark_quality.config import document, variables
from spark_quality.config.document import Document
from spark_quality.config.models import absolute
from spark_quality.errors import ConfigError
from spark_quality.rules.base import CHECKS, Rule
from spark_quality.settings import Place, Problem, as_text

_ADDRESS_KEYS = {"path", "table", "sql", "kafka"}
_TABLES = ("source", "target", "quarantine", "flagged", "runs")


def resolve(own: Document, folder: Path, values: Mapping[str, str], chain: tuple[Path, ...] = ()) -> Document:
    """Merge a document with the files that it extends. Each path starts at the folder of the file that holds it."""
    problems: list[Problem] = []
    names = variables.fill(own.data.pop("extends", None) or [], values, problems, ("extends",))
    where = own.line_of(("extends",)) or "extends"
    if problems:
        raise ConfigError(f"{where}: {problems[0]}")
    _anchor_paths(own.data, folder, values)
    merged = Document()
    for name in names if isinstance(names, list) else [names]:
        path = folder / str(name)
        if path.resolve() in chain:
            raise ConfigError(f"{where}: extends: {name} extends this file in turn")
        if not path.is_file():
            raise ConfigError(f"{where}: extends: there is no file {path}")
        _overlay(merged, resolve(document.read(path), path.parent, values, (*chain, path.resolve())))
    _overlay(merged, own)
    return merged


def _anchor_paths(data: dict[str, Any], folder: Path, values: Mapping[str, str]) -> None:
    if isinstance(data.get("contract"), str | os.PathLike):
        data["contract"] = {"path": data["contract"]}
    if isinstance(data.get("contract"), dict) and "path" in data["contract"]:
        data["contract"]["path"] = as_text(data["contract"]["path"])
    blocks = [data.get(key) for key in (*_TABLES, "contract")]
    if isinstance(data.get("references"), dict):
        blocks += data["references"].values()
    for block in blocks:
        if isinstance(block, dict) and isinstance(block.get("path"), str):
            unset: list[Problem] = []
            path = variables.fill(block["path"], values, unset)
            if path and not unset:
                block["path"] = absolute(path, str(folder)).replace("${", "$${")


def _overlay(base: Document, top: Document) -> None:
    base.errors += top.errors
    if top.data.get("rules", ()) is None:  # `rules` is null when all of its entries are commented out.
        del top.data["rules"]
    joins_rules = isinstance(base.data.get("rules"), list) and isinstance(top.data.get("rules"), list)
    moved: dict[Place, int] = {}
    if joins_rules:
        rules = base.data["rules"]
        inherited = {_name_of(rule): index for index, rule in enumerate(rules)}
        for index, rule in enumerate(top.data.pop("rules")):
            slot = moved["rules", index] = inherited.pop(_name_of(rule), len(rules))
            rules[slot : slot + 1] = [rule]
            base.lines = {place: line for place, line in base.lines.items() if place[:2] != ("rules", slot)}
    base.data = _merged(base.data, top.data)
    for place, line in top.lines.items():
        base.lines[("rules", moved[place[:2]], *place[2:]) if place[:2] in moved else place] = line


def _merged(base: Any, top: Any, place: Place = ()) -> Any:
    if not (isinstance(base, dict) and isinstance(top, dict)):
        return top
    is_address = (len(place) == 1 and place[0] in _TABLES) or place[:-1] == ("references",)
    if is_address and (given := _ADDRESS_KEYS & top.keys()) and not given & base.keys():
        base = {key: value for key, value in base.items() if key not in (*_ADDRESS_KEYS, "format", "options")}
    return {**base, **{key: _merged(base.get(key), value, (*place, key)) for key, value in top.items()}}


def _name_of(rule: Any) -> object:
    """The name that the rule will have, read before its variables are filled in and its keys are checked."""
    if isinstance(rule, Rule):
        return rule.name
    if not isinstance(rule, dict):
        return object()
    if rule.get("name") or (kind := CHECKS.get(str(rule.get("check")))) is None:
        return str(rule["name"]) if rule.get("name") else object()
    columns = rule.get("columns") or []
    columns = tuple(map(str, columns if isinstance(columns, list) else [columns]))
    keys: dict[str, Any] = dict.fromkeys(kind.model_fields, "") | {key: str(value) for key, value in rule.items()}
    keys["columns"] = columns
    keys["column"] = keys.get("column") or "_".join(columns)
    return kind.model_construct(**keys)._default_name()
