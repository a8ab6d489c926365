"""The rules for a contract's `quality` entries."""

from __future__ import annotations

import re
from typing import Any

from open_data_contract_standard import model

from spark_quality import sql
from spark_quality.contracts import patterns, types
from spark_quality.contracts.constraints import Spot, allowed
from spark_quality.contracts.entries import OPERATORS, Entry, number_of
from spark_quality.contracts.standard import DESCRIPTIVE, SchemaObject
from spark_quality.contracts.translation import Translation, Unenforceable
from spark_quality.rules import literals
from spark_quality.settings import keys_of
from spark_quality.sql.reading import tokens, unbalanced

ENGINE = "spark-quality"
_KEYS = {*keys_of(model.DataQuality), *DESCRIPTIVE, "validValues"}
_ARGUMENTS = {
    "nullValues": (),
    "missingValues": ("missingValues",),
    "invalidValues": ("validValues", "pattern"),
    "duplicateValues": ("properties",),
    "rowCount": (),
}
_FORMER = {"duplicateCount": "duplicateValues", "validValues": "invalidValues", "nullCheck": "nullValues"}


def add(
    out: Translation, table: SchemaObject, spots: dict[str, Spot], spot: Spot | None, entry: dict[str, Any]
) -> None:
    """Add the rules for one `quality` entry.

    `spot` is the property that has the entry, and `spots` has every property under each of its names.
    """
    entry = {key: value for key, value in entry.items() if value is not None}
    kind = str(entry.get("type", "sql" if "query" in entry else "library"))
    what = entry.get("id") or entry.get("name") or entry.get("metric") or entry.get("rule") or kind
    with out.enforcing(f"{spot.path if spot else table.name} quality {what}", _substance(entry)):
        if unknown := [key for key in entry if key not in _KEYS]:
            raise Unenforceable(f"ODCS has no key {', '.join(unknown)}")
        if kind == "library":
            _Quality(out, entry, spot).library(spots)
        elif kind == "sql":
            _Quality(out, entry, spot).query(table)
        elif entry.get("engine") == ENGINE and isinstance(entry.get("implementation"), dict):
            out.restore(entry["implementation"])
        else:
            engine = entry.get("engine")
            raise Unenforceable(f"it is written for {engine}" if engine else f"its type is {kind}, which does not run")


def _substance(entry: dict[str, Any]) -> dict[str, Any]:
    return entry if entry.get("type") == "text" else {key: entry[key] for key in entry if key not in DESCRIPTIVE}


class _Quality(Entry):
    def library(self, spots: dict[str, Spot]) -> None:
        metric = str(self.entry.get("metric") or self.entry.get("rule"))
        metric, arguments = _FORMER.get(metric, metric), self.entry.get("arguments", {})
        if metric not in _ARGUMENTS or not isinstance(arguments, dict):
            raise Unenforceable(f"the metrics are {', '.join(_ARGUMENTS)}, and their arguments are a mapping")
        arguments = arguments | {key: self.entry[key] for key in ("validValues",) if key in self.entry}
        if metric == "invalidValues" and not arguments and self.spot:  # The property itself says what is valid.
            own = {"validValues": self.spot.item.enum, "pattern": self.spot.item.logical_type_options.get("pattern")}
            arguments = {key: value for key, value in own.items() if value is not None}
        unit, bounds = self.entry.get("unit", "rows"), self.bounds() or {}
        if unknown := [key for key in arguments if key not in _ARGUMENTS[metric]]:
            raise Unenforceable(f"{metric} has no argument {', '.join(unknown)}")
        if unit != "rows" and (unit != "percent" or metric == "rowCount"):
            raise Unenforceable(f"{metric} is not measured in {unit}")
        if metric == "rowCount":
            return self.row_count(bounds)
        none = bounds in ({"max": 0}, {"min": 0, "max": 0}) or (unit, bounds) == ("rows", {"exclusive_max": 1})
        name, rows = re.sub("[A-Z]", r"_\g<0>", metric).lower(), None
        if metric == "duplicateValues":
            key = self.key(arguments, spots)
            columns = [spot.single() for spot in key]
            if none:
                return self.out.unique(columns, **self.shared())
            parts = [sql.path(map(str, spot.steps)) for spot in key]
            rows = f"(SELECT {sql.all_of(f'{part} IS NOT NULL' for part in parts)} AS known, count(1) AS copies"
            rows += f" FROM batch GROUP BY {', '.join(parts)})"
            count, total = "count_if(known AND copies > 1)", "sum(copies)"
        else:
            tests = self.tests(metric, arguments)
            if none:
                for rule, _ in tests:
                    self.out.add(**rule, **self.shared())
                return None
            count, total = f"count_if(NOT {sql.all_of(valid for _, valid in tests)})", "count(1)"
        return self.measure(
            name, count if unit == "rows" else f"try_divide(100 * {count}, {total})", rows, on_null="pass"
        )

    def row_count(self, bounds: dict[str, Any]) -> None:
        if not bounds or not all(isinstance(bound, int) and bound >= 0 for bound in bounds.values()):
            return self.measure("row_count", "count(1)")
        steps = {"exclusive_min": 1, "exclusive_max": -1}
        limits = {key[-3:]: bound + steps.get(key, 0) for key, bound in bounds.items()}
        return self.out.add("row_count", **limits, **self.shared())

    def key(self, arguments: dict[str, Any], spots: dict[str, Spot]) -> list[Spot]:
        names = [str(name).lower() for name in allowed(arguments.get("properties", []))]
        if not (names or self.spot) or not spots.keys() >= set(names):
            raise Unenforceable("arguments.properties should name properties of the object")
        return [spots[name] for name in names] or list(filter(None, [self.spot]))

    def tests(self, metric: str, arguments: dict[str, Any]) -> list[tuple[dict[str, Any], str]]:
        """The tests that a valid row passes, each as a row rule and as SQL."""
        if self.spot is None or (metric == "invalidValues" and not arguments):
            raise Unenforceable(
                f"{metric} needs {'validValues, a pattern or an enum' if self.spot else 'to be on a property'}"
            )
        numeric, spot = types.is_number(self.spot.item), self.spot
        listed = allowed(arguments.get("validValues", arguments.get("missingValues", [])))
        values = [value for value in listed if not numeric or literals.number(str(value)) is not None]
        texts = list(map(literals.scalar, values))
        members = ", ".join(f"{number_of(text):f}" for text in texts) if numeric else ", ".join(map(sql.literal, texts))
        value = "{0}" if numeric else "CAST({0} AS STRING)"
        found: list[tuple[dict[str, Any], str, str]] = []  # A rule, and the SQL before and after its own literals.
        if "validValues" in arguments:
            found.append(({"check": "in_set", "values": values}, f"{{0}} IS NULL OR {value} IN", f"({members})"))
            if not values:
                raise Unenforceable("validValues has no value of the property's type")
        elif values:
            rule = {"check": "not_in_set", "values": values, "on_null": "fail"}
            found.append((rule, f"{{0}} IS NOT NULL AND {value} NOT IN", f"({members})"))
        elif metric != "invalidValues":
            found.append(({"check": "not_null"}, "{0} IS NOT", "NULL"))
        if "pattern" in arguments:
            rule, java = patterns.matching(arguments["pattern"]), sql.literal(patterns.in_java(arguments["pattern"]))
            found.append(({"check": "matches", **rule}, "{0} IS NULL OR CAST({0} AS STRING) RLIKE", java))

        def holds(start: str, end: str) -> str:
            return spot.field.holds(lambda value: f"({start.format(value)} {end})")

        return [({**rule, "column": spot.path}, holds(start, end)) for rule, start, end in found]

    def query(self, table: SchemaObject) -> None:
        text = re.sub(r"\$?\{(object|table|model)\}", "batch", str(self.entry.get("query", "")).strip().rstrip(";"))
        if spot := self.spot:
            column = sql.path(map(str, spot.steps))
            text = re.sub(r"\$?\{(property|column|field)\}", lambda _: spot.single() and column, text)
        found = tokens(text)
        if unbalanced(text) or any(token.text == "{" for token in found):
            raise Unenforceable("its query is not one statement, or has a placeholder other than {object}, {property}")
        before = ["", *(token.text for token in found)]
        words = {token.identifier.lower() for token, last in zip(found, before, strict=False) if last != "."}
        aliases = sorted(words & {table.name.lower(), table.stored_name.lower()} - {"batch"})
        if not aliases and "batch" not in words:
            raise Unenforceable(f"its query would not read the batch; write {{object}} or {table.name} as its table")
        if aliases:
            named = ", ".join(f"{sql.name(name)} AS (SELECT * FROM batch)" for name in aliases)
            text = f"WITH {named} SELECT * FROM {sql.enclosed(text)}"
        rows = f"{sql.enclosed(text)} AS found(value)"
        truths = [(key, value) for key in OPERATORS if isinstance(value := self.entry.get(key), bool)]
        if truths and truths[0][0] in ("mustBe", "mustNotBe") and len(OPERATORS.keys() & self.entry.keys()) == 1:
            wanted = (truths[0][0] == "mustBe") == truths[0][1]
            self.out.add("query", sql=text if wanted else f"SELECT NOT value FROM {rows}", **self.shared("query"))
        elif bounds := self.bounds():
            self.out.add("query", sql=text, **bounds, **self.shared("query"))
        else:
            self.measure("query", "value", rows)
