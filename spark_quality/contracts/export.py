"""Write a gate as an ODCS 3.1 contract.

A rule becomes a constraint of the standard where one has its meaning. Where none has, or the rule has more to say,
such as its action, it is also written whole as a custom check, which `contract:` reads back.
"""

from __future__ import annotations

import re
from collections import Counter
from typing import Any

from spark_quality.config.draft import comments, dumped
from spark_quality.config.models import GateSpec
from spark_quality.contracts import patterns
from spark_quality.contracts.constraints import BOUNDS, COUNTS, FORMATS
from spark_quality.contracts.properties import below, described
from spark_quality.contracts.quality import ENGINE
from spark_quality.contracts.translation import demand, entry_of
from spark_quality.rules import durations, literals
from spark_quality.rules.base import BLOCKING, Rule

_OPTIONS = {  # For each check, the logical types that take it, and the option for each of its keys.
    "length": (("string",), COUNTS["length"]),
    "array_size": (("array",), COUNTS["array_size"]),
    "between": (("integer", "number", "date", "timestamp"), BOUNDS),
    "multiple_of": (("integer", "number"), {"multipleOf": "factor"}),
}
_NAME = r"[A-Za-z_][\w-]*"


class Export:
    def __init__(self, spec: GateSpec) -> None:
        self.spec, policy = spec, spec.schema_policy
        self.excluded = {name.lower() for name in policy.exclude}
        self.name = re.sub(r"[^\w-]|^(?=[\d-])", "_", spec.name, flags=re.ASCII)
        self.table: dict[str, Any] = {"name": self.name, "logicalType": "object", "physicalType": "table"}
        if spec.target and spec.target.table and "${" not in spec.target.table:
            self.table["physicalName"] = spec.target.table
        self.properties: list[dict[str, Any]] = []
        self.paths: dict[str, dict[str, Any]] = {}
        self.quality: list[dict[str, Any]] = []
        self.links: list[dict[str, Any]] = []
        self.levels: list[dict[str, Any]] = []
        self.only_custom: list[str] = []
        for name, column in policy.columns.items():
            item = self._declare(name, described(column.type))
            if item and len(column.formats) == 1:
                item["logicalTypeOptions"] = {"format": column.formats[0]}
        for position, name in enumerate(spec.target.keys if spec.target else (), start=1):
            if item := self.paths.get(name.lower()) or self._declare(name, {}):
                item |= {"primaryKey": True, "primaryKeyPosition": position}
        self.demands = Counter(str(demand(entry_of(rule))) for rule in spec.rules)
        for rule in spec.rules:
            self._add(rule)
        for name in spec.sensitive:
            self.paths.get(name.lower(), {})["classification"] = "restricted"

    def notes(self) -> list[str]:
        """Notes on the parts of the gate that other readers of the contract do not get."""
        spec, columns = self.spec, self.spec.schema_policy.columns
        settings: list[str] = [
            key for key in ("stop_above", "stop_min_rows", "monitors") if key in spec.model_fields_set
        ]
        settings += [f"sensitive {name}" for name in spec.sensitive if name.lower() not in self.paths]
        settings += [
            f"schema.{key}" for key in spec.schema_policy.model_dump(exclude_defaults=True, exclude={"columns"})
        ]
        settings += [f"schema.columns.{name}.expr" for name in columns if columns[name].expr]
        settings += [f"schema.columns.{name}.formats" for name in columns if columns[name].formats[1:]]
        settings += [
            f"schema.columns.{name}.{key}"
            for name in columns
            for key in ("optional", "decimal", "thousands")
            if getattr(columns[name], key)
        ]
        said = {
            f"Written as custom checks, which only {ENGINE} runs": self.only_custom,
            "ODCS has no place for": settings,
        }
        return [f"{words}: {', '.join(names)}" for words, names in said.items() if names]

    def as_yaml(self) -> str:
        parts = {"properties": self.properties, "relationships": self.links, "quality": self.quality}
        table = self.table | {key: value for key, value in parts.items() if value}
        contract = {"apiVersion": "v3.1.0", "kind": "DataContract", "id": self.name, "name": self.spec.name}
        keys = {**contract, "version": "1.0.0", "status": "draft", "schema": [table]}
        text = dumped(keys | ({"slaProperties": self.levels} if self.levels else {}), flow=False)
        return "\n".join([*comments(self.notes()), text.replace("$${", "${"), ""])  # A contract has no variables.

    def _declare(self, name: str, kind: dict[str, Any]) -> dict[str, Any] | None:
        if name.lower() in self.excluded:
            return None
        self.properties.append(item := {"name": name, **kind})
        self.paths |= {path.lower(): part for path, part in below(name, item)}
        return item

    def _property(self, path: str) -> dict[str, Any] | None:
        """Find the property at a path, or declare it if the name is plain.

        An undeclared name with a dot gives None: without its type, it may be a column or a path.
        """
        return self.paths.get(path.lower()) or (None if re.search(r"[.\[`]", path) else self._declare(path, {}))

    def _add(self, rule: Rule) -> None:
        entry = entry_of(rule)
        asked = demand(entry)
        is_standard = rule.action in BLOCKING and self._as_standard(asked)
        usual = "contract_fields" if rule.check == "has_columns" else rule._default_name()
        if not is_standard:
            self.only_custom.append(rule.name)
        # Import replaces a constraint with any custom check that asks the same, so rules that ask the same are all
        # written whole.
        if not is_standard or entry != {**asked, "name": usual} or self.demands[str(asked)] > 1:
            severity = "error" if rule.action in BLOCKING else "warning"
            said = {"type": "custom", "description": rule.description or rule._message(), "severity": severity}
            self.quality.append({**said, "engine": ENGINE, "implementation": entry})

    def _as_standard(self, asked: dict[str, Any]) -> bool:
        check, keys = asked["check"], {key: asked[key] for key in asked if key not in ("check", "column", "columns")}
        columns = asked.get("columns") or ([asked["column"]] if "column" in asked else [])
        if check == "row_count" and keys.keys() <= {"min", "max"}:
            return _appended(self.quality, metric="rowCount", **_operator(keys.get("min"), keys.get("max")))
        items = [item for column in columns if (item := self._property(column))]
        if not items or len(items) < len(columns):
            return False
        if check == "has_columns":
            return not keys
        if check == "unique":
            return self._unique(keys, columns, items)
        if check == "references" and keys.keys() <= {"to", "field", "fields"}:
            fields = keys.get("fields") or ([keys["field"]] if "field" in keys else columns)
            origin, to = [f"{self.name}.{name}" for name in columns], [f"{keys['to']}.{name}" for name in fields]
            link = {"from": origin, "to": to} if to[1:] else {"from": origin[0], "to": to[0]}
            plain = all(re.fullmatch(rf"{_NAME}\.{_NAME}", pointer, re.ASCII) for pointer in (*origin, *to))
            return plain and keys["to"].lower() != self.name.lower() and _appended(self.links, **link)
        if check == "freshness" and keys.keys() == {"max_age"} and re.fullmatch(_NAME, columns[0]):
            count, unit = durations.parts(keys["max_age"])
            level = {"property": "latency", "value": count, "unit": f"{unit}s", "element": f"{self.name}.{columns[0]}"}
            return _appended(self.levels, **level)
        return _on_values(items[0], check, keys)

    def _unique(self, keys: dict[str, Any], columns: list[str], items: list[dict[str, Any]]) -> bool:
        """Write a `unique` rule as a constraint, and return whether that worked.

        ODCS means unique in the whole table.
        """
        target = self.spec.target
        batch_is_table = target is None or (target.replaces and not target.replace_where)
        if keys != {"scope": "target"} and (keys or not batch_is_table):
            return False
        if items[1:]:
            return _appended(self.quality, metric="duplicateValues", arguments={"properties": columns}, mustBe=0)
        items[0]["unique"] = True
        return True


def _appended(entries: list[dict[str, Any]], /, **entry: Any) -> bool:
    entries.append(entry)
    return True


def _operator(low: int | None, high: int | None) -> dict[str, Any]:
    if low is None or high is None:
        return {"mustBeLessOrEqualTo": high} if low is None else {"mustBeGreaterOrEqualTo": low}
    return {"mustBe": low} if low == high else {"mustBeBetween": [low, high]}


def _plain(text: Any) -> Any:
    """A number as YAML holds one, or None where that would round it."""
    number = literals.number(str(text))
    if number is None or number == int(number):
        return None if number is None else int(number)
    return float(number) if literals.number(repr(float(number))) == number else None


def _on_values(item: dict[str, Any], check: str, keys: dict[str, Any]) -> bool:
    logical, options = item.get("logicalType"), {}
    if check == "not_null" and not keys:
        item["required"] = True
        return True
    if check == "in_set" and keys.keys() == {"values"}:
        values = list(map(_plain, keys["values"])) if logical in ("integer", "number") else keys["values"]
        return None not in values and _valid(item, validValues=values)
    if check == "matches" and keys.keys() <= {"pattern", "anywhere"}:
        options = {"pattern": patterns.for_contract(keys["pattern"], anywhere="anywhere" in keys)}
        if options["pattern"] and logical != "string":
            return _valid(item, **options)
    elif check in _OPTIONS and logical in _OPTIONS[check][0] and keys.keys() <= set(_OPTIONS[check][1].values()):
        typed = str if logical in ("date", "timestamp") else _plain
        options = {option: typed(keys[key]) for option, key in _OPTIONS[check][1].items() if key in keys}
    elif logical == "string":
        options = {"format": next((name for name, rule in FORMATS.items() if rule == {"check": check, **keys}), None)}
    if not options or None in options.values() or options.keys() & item.get("logicalTypeOptions", {}).keys():
        return False
    item.setdefault("logicalTypeOptions", {}).update(options)
    return True


def _valid(item: dict[str, Any], **arguments: Any) -> bool:
    return _appended(item.setdefault("quality", []), metric="invalidValues", arguments=arguments, mustBe=0)
