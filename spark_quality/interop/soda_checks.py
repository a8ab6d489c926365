"""The rules for one SodaCL check."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from spark_quality import sql
from spark_quality.config.draft import Draft, Unsupported
from spark_quality.interop.gx_conditions import joined
from spark_quality.interop.soda_values import Range, Values, columns, condition, mapping

_METRIC = re.compile(r"(\w+|failed rows) *(?:\(([^)]*)\))? *((?:[<>=!]|(?:not +)?between).*)?")
_REFERENCE = re.compile(r"values in \(?(.+?)\)? must exist in ([\w.]+) +\(?(.+?)\)?")
_SAME_COUNT = re.compile(r"row_count same as ([\w.]+)")
_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
AGGREGATES = {
    **{name: f"{name}({{}})" for name in ("min", "max", "avg", "sum", "stddev", "stddev_pop", "stddev_samp")},
    **{name: f"{name}({{}})" for name in ("variance", "var_pop", "var_samp")},
    **{f"{name}_length": f"{name}(length({{}}))" for name in ("min", "max", "avg")},
    "valid_count": "count({})",
}
_SCHEMA = {
    "when required column missing": "columns",
    "when forbidden column present": "without",
    "when wrong column type": "types",
}
_TYPES = {
    **dict.fromkeys(("string", "text", "varchar", "character varying"), "string"),
    **{"integer": "int", "double precision": "double", "numeric": "decimal", "timestamptz": "timestamp"},
    **{name: name for name in ("tinyint", "smallint", "int", "bigint", "float", "double", "decimal", "boolean")},
    **{name: name for name in ("date", "timestamp", "timestamp_ntz", "binary")},
}


@dataclass
class Check:
    """One check being translated. Each of `keys` is removed once translated, so any left at the end are unknown."""

    draft: Draft
    keys: dict[str, Any]
    filters: list[str]
    shared: dict[str, dict[str, Any]]
    action: str

    def add(self, line: str) -> None:
        description, other = self.keys.pop("name", None), None
        if found := _REFERENCE.fullmatch(line):
            other, rules = found[2], [self._reference(columns(found[1]), found[2], columns(found[3]))]
        elif (found := _SAME_COUNT.fullmatch(line)) and not self.filters:
            other, rules = found[1], [{"check": "reconcile", "to": found[1], "action": "stop"}]
        elif line == "schema":
            rules, self.filters = [self._schema(level, body) for level, body in self._levels()], []
        elif found := _METRIC.fullmatch(line):
            rules = list(self._metric(found[1], columns(found[2]) if found[2] else [], found[3]))
        else:
            raise Unsupported("no rule has this meaning")
        if self.keys:
            raise Unsupported(f"{', '.join(self.keys)} has no translation here")
        if not rules:
            raise Unsupported("it has no threshold")
        for rule in rules:
            self.draft.add({**rule, "where": joined("AND", self.filters) or None, "description": description})
        if other:
            self.draft.keys.setdefault("references", {})[other] = {"table": other}

    def _levels(self) -> list[tuple[str, Any]]:
        return [
            (action, self.keys.pop(key)) for key, action in (("fail", "stop"), ("warn", "warn")) if key in self.keys
        ]

    def _thresholds(self, typed: str | None) -> list[tuple[str, str, bool]]:
        """Each action and threshold, and whether the threshold says what passes or, after `when`, what fails."""
        if typed:
            return [("stop", typed.strip(), True)]
        return [(action, str(text).removeprefix("when").strip(), False) for action, text in self._levels()]

    def _reference(self, own: list[str], table: str, theirs: list[str]) -> dict[str, Any]:
        rule = {"check": "references", "columns": own, "to": table, "fields": theirs, "action": self.action}
        if own[1:]:  # A key that is only partly NULL has no match.
            self.filters.append(" OR ".join(f"{sql.name(column)} IS NOT NULL" for column in own))
            rule["on_null"] = "fail"
        return rule

    def _schema(self, action: str, body: Any) -> dict[str, Any]:
        rule: dict[str, Any] = {"name": named("schema", action), "check": "has_columns", "action": action}
        for key, value in mapping(body).items():
            if key not in _SCHEMA or re.search("[*%]", str(value)):
                raise Unsupported(f"{key}{' with a wildcard' * (key in _SCHEMA)} has no translation")
            rule[_SCHEMA[key]] = value
        return {**rule, "types": spark_types(mapping(rule.get("types")))}

    def _metric(self, metric: str, names: list[str], typed: str | None) -> Iterator[dict[str, Any]]:
        if metric == "failed rows" and not (typed or self.keys.keys() & {"warn", "fail"}):
            typed = "= 0"
        name = "_".join([*names, metric.replace(" ", "_")])
        if metric == "freshness" and len(names) == 1:
            for action, text, passes in self._thresholds(typed):
                age = {"column": names[0], "max_age": _age(text, passes)}
                yield {"name": named(name, action), "check": "freshness", **age, "action": action}
            return
        value, on_rows = self._measure(metric, names)
        for level, text, passes in self._thresholds(typed):
            allowed = Range.of(text) if passes else Range.of(text).others()
            yield from Measure(name, metric, value, on_rows).rules(level, allowed, self.action)

    def _measure(self, metric: str, names: list[str]) -> tuple[str, dict[str, Any]]:
        """The SQL aggregate and, where that counts bad rows, the row rule that they break."""
        kind, _, unit = metric.rpartition("_")
        if metric == "row_count" and not names:
            return "count(1)", {}
        if metric == "failed rows" and "fail condition" in self.keys:
            bad = condition(self.keys.pop("fail condition"))
            bad = sql.enclosed(bad) if "--" in bad else f"({bad})"
            return f"count_if({bad})", {"expr": f"NOT {bad}"}
        if f"{metric} expression" in self.keys:
            return condition(self.keys.pop(f"{metric} expression")), {}
        if kind == "duplicate" and unit in ("count", "percent") and names:
            # Soda reads the whole table, but `where` does not choose among the stored rows.
            unique = {"check": "unique", "columns": names, "scope": None if self.filters else "target"}
            keys = ", ".join(map(sql.name, names))
            present = " AND ".join(f"{sql.name(name)} IS NOT NULL" for name in names)
            repeated = f"SELECT 1 FROM batch WHERE {present} GROUP BY {keys} HAVING count(1) > 1"
            return _in_unit(f"(SELECT count(1) FROM ({repeated}))", unit, "(SELECT count(1) FROM batch)"), unique
        if len(names) == 1:
            values = Values.take(names[0], self.keys, self.shared.get(names[0].lower(), {}))
            if kind in ("missing", "invalid") and unit in ("count", "percent"):
                bad = values.missing() if kind == "missing" else values.invalid()
                return _in_unit(f"count_if({bad})", unit, "count(1)"), values.rule(kind)
            if metric in AGGREGATES:
                column = sql.name(names[0])
                counted = f"IF({values.usable()}, {column}, NULL)" if values.settings else column
                return AGGREGATES[metric].format(counted), {}
        if any(key.endswith(" query") for key in self.keys):
            raise Unsupported("its query reads stored tables; write a `query` rule that reads `batch`")
        raise Unsupported("no rule has this meaning")


@dataclass(frozen=True)
class Measure:
    """A metric's SQL aggregate and, where that counts bad rows, the row rule that they break."""

    name: str
    metric: str
    value: str
    on_rows: dict[str, Any]

    def rules(self, level: str, allowed: Range, action: str) -> Iterator[dict[str, Any]]:
        """The rules for one threshold, whose `level` is stop or warn. `action` is for the rows that fail it."""
        caps_rows, label = self.on_rows and allowed.most() is not None, named(self.name, level)
        if caps_rows and allowed.most() == 0 and not self.metric.endswith("_percent"):
            yield {"name": label, **self.on_rows, "action": action if level == "stop" else level}
            return
        yield {"name": label, **_bounded(self.metric, self.value, allowed), "action": level}
        if caps_rows and level == "stop" and action != "stop":
            yield {"name": f"{label}_rows", **self.on_rows, "action": action}


def spark_types(given: dict[str, Any]) -> dict[str, list[str]] | None:
    """The key `types` of `has_columns`, for the names that warehouses give to the columns' types."""
    types = {column: str(name).lower() for column, name in given.items()}
    if unknown := [name for name in types.values() if name not in _TYPES and not name.startswith("decimal(")]:
        raise Unsupported(f"no one Spark type stands for {', '.join(unknown)}")
    return {column: [_TYPES.get(name, name)] for column, name in types.items()} or None


def named(name: str, action: str) -> str:
    return f"{name}_warn" if action == "warn" else name


def _in_unit(count: str, unit: str, rows: str) -> str:
    return count if unit == "count" else f"coalesce(bround(try_divide(100 * {count}, {rows}), 2), 0)"


def _bounded(metric: str, value: str, allowed: Range) -> dict[str, Any]:
    test, bounds = (allowed.excludes(f"({value})"), {}) if allowed.outside else (value, allowed.keys())
    if metric in ("duplicate_count", "duplicate_percent"):
        return {"check": "query", "sql": f"SELECT {test}", **bounds}
    if metric == "row_count" and bounds and all(isinstance(bound, int) for bound in bounds.values()):
        low = bounds["exclusive_min"] + 1 if "exclusive_min" in bounds else bounds.get("min")
        high = bounds["exclusive_max"] - 1 if "exclusive_max" in bounds else bounds.get("max")
        return {"check": "row_count", "min": low, "max": high}
    # Soda gives no verdict on a metric with no value.
    return {
        "check": "aggregate",
        "expr": test,
        **bounds,
        "on_null": None if metric.endswith(("_count", "_percent")) else "pass",
    }


def _age(text: str, passes: bool) -> str:
    found = re.fullmatch(rf"{'<' if passes else '>'}=? *((?:\d{{1,9}}[dhms] *)+)", text)
    if found is None:
        raise Unsupported(f"{text!r} is not an upper limit on the age, such as 1d or 2h30m")
    seconds = sum(int(count) * _SECONDS[unit] for count, unit in re.findall(r"(\d+)(\w)", found[1]))
    unit = next(unit for unit, length in _SECONDS.items() if seconds % length == 0)
    return f"{seconds // _SECONDS[unit]}{unit.replace('m', 'min')}"
