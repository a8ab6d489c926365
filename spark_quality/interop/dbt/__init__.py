"""Translate the tests, contract and constraints of one dbt model into a gate."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from spark_quality.config.draft import Draft, Unsupported
from spark_quality.errors import ConfigError
from spark_quality.interop.dbt import properties
from spark_quality.interop.dbt.config import NO_VERDICT, Config
from spark_quality.interop.dbt.tables import Tables
from spark_quality.interop.dbt.translation import Test
from spark_quality.interop.dbt.uses import Use, is_off, uses_in

_WORDING = {
    "unexpected_keyword_argument": "unknown argument",
    "extra_forbidden": "unknown config",
    "missing_keyword_only_argument": "this argument is required",
}


def translate(path: Path, model: str, mapped: Mapping[str, str] | None = None, action: str = "stop") -> Draft:
    """Translate one model into a draft gate.

    `mapped` gives tables for dbt's names. `action` is the action of the row rules whose severity is error.
    """
    nodes = properties.nodes_in(path)
    node = properties.chosen(nodes, model)
    tables = Tables(mapped or {}, {each.names[0]: each.table for each in nodes if each.table}, node.names)
    try:
        draft = Draft({"name": node.names[0], "target": {"table": tables.table(node.names[0]), **_mode(node)}})
    except ValueError as error:
        raise ConfigError(str(error)) from None
    disabled = []
    for use in uses_in(node.entry):
        if is_off(use.config.get("enabled")):
            disabled.append(use.label)
            continue
        with draft.translating(use.label):
            try:
                _translate(use, draft, tables, node, action)
            except ValueError as error:
                raise Unsupported(_reason(error)) from None
    remarks = {"Disabled in dbt": disabled, "Mapped but not used": sorted(tables.mapped.keys() - tables.asked)}
    draft.heading = f"From {node.names[0]} in {path.name}."
    draft.heading += "".join(f" {what}: {'; '.join(names)}." for what, names in remarks.items() if names)
    return draft


def _mode(node: properties.Node) -> dict[str, Any]:
    """The target's `mode` key.

    A model that is built anew each time is an overwrite, whose keys may be stored already.
    """
    return {"mode": "overwrite"} if properties.settings(node.entry).get("materialized") == "table" else {}


def _translate(use: Use, draft: Draft, tables: Tables, node: properties.Node, action: str) -> None:
    if use.translator is None:
        raise Unsupported("there is no translation for it")
    given = {key: value for key, value in use.config.items() if key not in NO_VERDICT and value is not None}
    config = Config.model_validate(tables.without_jinja(given))
    shared = {"name": use.rule_name, "description": use.description or None, "tags": list(config.tags) or None}
    test = Test(draft, tables, node.entry, config, shared, action)
    if ignored := [key for key in NO_VERDICT if key in use.config]:
        test.notes.append(f"Without effect here: {', '.join(ignored)}.")
    test.run(use.translator, tables.without_jinja(use.arguments))
    if test.references:
        draft.keys["references"] = test.references


def _reason(error: ValueError) -> str:
    if not isinstance(error, ValidationError):
        return str(error)
    reasons = []
    for item in error.errors():
        message = _WORDING.get(
            item["type"], item["msg"].removeprefix("Value error, ").replace("Input should", "should")
        )
        reasons.append(f"{'.'.join(map(str, item['loc']))}: {message}".removeprefix(": "))
    return "; ".join(reasons)
