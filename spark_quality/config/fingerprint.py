"""Digests of what judges a batch, and of what chose its rows."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import Any

from spark_quality.config.models import GateSpec
from spark_quality.rules import Custom


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:32]


def of_rules(spec: GateSpec, raw: Mapping[str, Any], typed_rules: Sequence[Any]) -> str:
    """A digest of the rules, monitors, thresholds and schema policy, with variables as they were typed."""

    def as_typed(settled: dict[str, Any], typed: Any) -> dict[str, Any]:
        items = typed.items() if isinstance(typed, dict) else ()
        return {**settled, **{key: value for key, value in items if "${" in str(value)}}

    rules = []
    for rule, typed in zip_longest(spec.rules, typed_rules):  # A contract's rules come last, and have no variables.
        fields = type(rule).model_fields
        given = {key: value for key, value in rule if str(value) != str(fields[key].default)}
        given |= {"condition": rule.condition()} if isinstance(rule, Custom) else {}
        settled = as_typed({**given, "check": rule.check}, typed)
        rules.append({key: value for key, value in settled.items() if key not in ("description", "tags")})
    typed_monitors = raw["monitors"] if isinstance(raw.get("monitors"), list) else ()
    for monitor, typed in zip_longest(spec.monitors, typed_monitors):
        rules.append(as_typed(monitor.model_dump(exclude_defaults=True), typed))
    thresholds = {"stop_above": spec.stop_above, "stop_min_rows": spec.stop_min_rows}
    thresholds = as_typed(thresholds, {key: raw.get(key) for key in thresholds})
    policy = as_typed(spec.schema_policy.model_dump(exclude_defaults=True), raw.get("schema"))
    return digest([sorted(map(digest, rules)), thresholds, policy])


def of_variables(variables: Mapping[str, str], raw: Mapping[str, Any], filled: Mapping[str, Any]) -> str:
    """A digest of the variables, and of the environment values that choose the rows.

    The rest of the environment is left out: a secret may change between two attempts.
    """
    choosing = [("source", "sql"), ("source", "table"), ("target", "replace_where")]
    from_env = [filled[block][key] for block, key in choosing if "${env:" in str(dict(raw.get(block) or {}).get(key))]
    return digest([variables, *from_env])
