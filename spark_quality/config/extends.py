"""Lay a gate file over the files that it extends."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from spark_quality.config import document, variables
from spark_quality.config.document import Document
from spark_quality.config.limits import MOST_BASES, Extent
from spark_quality.config.models import absolute
from spark_quality.errors import ConfigError
from spark_quality.rules.base import CHECKS, Rule
from spark_quality.settings import Place, Problem, as_text

_ADDRESS_KEYS = {"path", "table", "sql", "kafka"}
_TABLES = ("source", "target", "quarantine", "flagged", "runs")


def resolve(
    own: Document, folder: Path, values: Mapping[str, str], chain: tuple[Path, ...] = (), extent: Extent | None = None
) -> Document:
    """Merge a document with the files that it extends. Each path starts at the folder of the file that holds it."""
    return _Bases(values, extent or Extent()).under(own, folder, chain)


@dataclass
class _Bases:
    values: Mapping[str, str]
    extent: Extent
    named: int = 0
    resolved: dict[tuple[Path, str], Document] = field(default_factory=dict)

    def under(self, own: Document, folder: Path, chain: tuple[Path, ...]) -> Document:
        own.shown = variables.shown(own.data, self.values)
        problems: list[Problem] = []
        names = variables.fill(own.data.pop("extends", None) or [], self.values, problems, ("extends",))
        names = names if isinstance(names, list) else [names]
        where = own.line_of(("extends",)) or "extends"
        if problems:
            raise ConfigError(f"{where}: {problems[0]}")
        self.named += len(names)
        if self.named > MOST_BASES:
            raise ConfigError(f"{where}: extends: the limit is {MOST_BASES} bases, with those that the bases name")
        _anchor_paths(own.data, folder, self.values)
        merged = Document()
        for name in names:
            path = folder / str(name)
            if not os.path.isfile(path):
                raise ConfigError(f"{where}: extends: there is no file {path}")
            if path.resolve() in chain:
                raise ConfigError(f"{where}: extends: {name} extends this file in turn")
            if (key := (path.resolve(), os.path.abspath(path.parent))) not in self.resolved:
                self.resolved[key] = self.under(document.read(path, self.extent), path.parent, (*chain, key[0]))
            _overlay(merged, self.resolved[key], self.values)
        _overlay(merged, own, self.values)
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


def _overlay(base: Document, top: Document, values: Mapping[str, str]) -> None:
    """`top` and the parts that `base` shares with other documents stay as they are."""
    base.errors = list(dict.fromkeys((*base.errors, *top.errors)))
    base.shown |= {name: shown and base.shown.get(name, True) for name, shown in top.shown.items()}
    data = dict(top.data)
    if data.get("rules", ()) is None:  # `rules` is null when all of its entries are commented out.
        del data["rules"]
    names = [variables.fill(part["name"], values, []) for part in (base.data, data) if "name" in part]
    if names[1:] and names[0] != names[1]:  # Another gate's past is not this gate's.
        base.data.pop("formerly", None)
    base.inherited = _joined(base.inherited, top.inherited)
    if base.data.get("sensitive") and data.get("sensitive") is not None:
        base.inherited = _joined(base.inherited, base.data["sensitive"])
        data["sensitive"] = _joined(data["sensitive"], base.data["sensitive"])
    moved: dict[Place, int] = {}
    if isinstance(base.data.get("rules"), list) and isinstance(data.get("rules"), list):
        rules = base.data["rules"] = list(base.data["rules"])
        inherited = {_name_of(rule): index for index, rule in enumerate(rules)}
        shared = {id(rule): index for index, rule in enumerate(rules)}  # A base can be reached by several ways.
        for index, rule in enumerate(data.pop("rules")):
            slot = moved["rules", index] = shared.get(id(rule), inherited.pop(_name_of(rule), len(rules)))
            rules[slot : slot + 1] = [rule]
        taken = {("rules", slot) for slot in moved.values()}
        base.lines = {place: line for place, line in base.lines.items() if place[:2] not in taken}
    base.data = _merged(base.data, data)
    for place, line in top.lines.items():
        base.lines[("rules", moved[place[:2]], *place[2:]) if place[:2] in moved else place] = line


def _joined(*parts: Any) -> list[Any]:
    """The entries of lists or single values that have not been checked yet, each once."""
    entries = (entry for part in parts for entry in (part if isinstance(part, list) else [part]))
    return list({repr(entry): entry for entry in entries}.values())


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
