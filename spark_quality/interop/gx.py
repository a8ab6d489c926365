"""A Great Expectations 0.18 or 1.x suite, as its JSON file holds it."""

from __future__ import annotations

import json
from decimal import Decimal
from pathlib import Path
from typing import Any

from pydantic import ValidationError, validate_call

from spark_quality import sql
from spark_quality.config.draft import Draft, Unsupported, text_of
from spark_quality.errors import ConfigError
from spark_quality.interop import gx_conditions
from spark_quality.interop.gx_rules import EXPECTATIONS
from spark_quality.rules.base import CHECKS, RowRule

_FOR_READERS = ("id", "meta", "notes", "description", "rendered_content", "ge_cloud_id", "expectation_context")
_FOR_RESULTS = ("batch_id", "result_format", "catch_exceptions", "include_config", "success_on_last_run")
_FORMER_KEYS = {"expectation_type": "type", "expectation_suite_name": "name"}  # As 0.18 calls them.
# 0.18 writes these out even where they are off, and only then do they change no verdict.
_SWITCHES = ("parse_strings_as_datetimes", "allow_cross_type_comparisons", "auto")


def translate(path: Path, action: str = "stop") -> Draft:
    """Translate a suite into a draft gate. `action` is for the row rules whose failure is critical."""
    try:
        suite = json.loads(text_of(path))
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{path} is not valid JSON: {error}") from None
    suite = _renamed(suite)
    entries = suite.get("expectations")
    entries = list(map(_renamed, entries)) if isinstance(entries, list) else None
    if entries is None or not all("type" in entry and isinstance(entry.get("kwargs"), dict) for entry in entries):
        raise ConfigError(f"{path} is not a Great Expectations suite: its expectations each have a type and kwargs.")
    draft = Draft({"name": str(suite.get("name") or path.stem)}, f"The suite in {path.name}. Add a target to write.")
    for entry in entries:
        column = entry["kwargs"].get("column")
        with draft.translating(f"{entry['type']}{f' on {column}' if column else ''}"):
            _add(draft, entry, action)
    return draft


def _renamed(given: Any) -> dict[str, Any]:
    return {_FORMER_KEYS.get(key) or key: value for key, value in given.items()} if isinstance(given, dict) else {}


def _add(draft: Draft, entry: dict[str, Any], action: str) -> None:
    build = EXPECTATIONS.get(str(entry["type"]).lower())
    if build is None:
        raise Unsupported("no rule has this meaning")
    beside = {key: entry[key] for key in entry if key not in ("type", "kwargs")}
    given = {key: value for key, value in (beside | entry["kwargs"]).items() if value is not None}
    given = {key: value for key, value in given.items() if not (key in _SWITCHES and value is False)}
    if entry["kwargs"].get("exact_match", True) is None:  # Profilers write this, and it is not the default.
        given["exact_match"] = False
    if '"$PARAMETER"' in json.dumps(entry["kwargs"]):
        raise Unsupported("it reads a suite parameter; write the value in its place")
    severity, mostly = str(given.pop("severity", "critical")).lower(), given.pop("mostly", 1)
    if severity not in ("critical", "warning", "info"):
        raise Unsupported("severity should be critical, warning or info")
    if not (isinstance(mostly, int | float) and 0 <= mostly <= 1):
        raise Unsupported("mostly should be a number from 0 to 1")
    where = gx_conditions.as_sql(given.pop("row_condition", ""), given.pop("condition_parser", None))
    try:
        rule = validate_call(build)(**{key: given[key] for key in given if key not in _FOR_READERS + _FOR_RESULTS})
    except ValidationError as error:
        faults = {str(next(iter(problem["loc"]), "kwargs")): problem["msg"].lower() for problem in error.errors()}
        raise Unsupported("; ".join(f"{key}: {fault}" for key, fault in faults.items())) from None

    on_rows = issubclass(CHECKS[rule.get("check", "expr")], RowRule)
    if mostly < 1 and not on_rows:
        raise Unsupported("mostly needs a rule on rows")
    tolerated = f"{((1 - Decimal(str(mostly))) * 100).normalize():f}%" if mostly < 1 else None
    # `mostly` is a share of the values that are present, except where NULL itself is judged.
    present = tolerated and "column" in given and not entry["type"].endswith("_be_null")
    filters = [where, rule.pop("where", None), present and f"{sql.name(given['column'])} IS NOT NULL"]
    rule["where"] = gx_conditions.joined("AND", [item for item in filters if item]) or None
    description = given.get("description")
    if severity != "critical":
        note = f"This warns of any such row, and the suite only of more than {tolerated}." if tolerated else ""
        draft.add({**rule, "action": "warn", "description": description}, note)
    else:
        taken = "stop" if not on_rows else "warn" if tolerated and action == "stop" else action
        draft.add({**rule, "action": taken, "stop_above": tolerated, "description": description})
