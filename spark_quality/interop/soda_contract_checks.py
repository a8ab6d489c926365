"""The rules for one check of a Soda 4 contract. Unlike in SodaCL, no figure is rounded, and duplicates are rows."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from spark_quality import sql
from spark_quality.config.draft import Draft, Unsupported
from spark_quality.interop.gx_conditions import joined
from spark_quality.interop.soda_checks import AGGREGATES, Measure, named, spark_types
from spark_quality.interop.soda_values import Range, Values, condition, mapping, number

Keys = dict[str, Any]

FOR_READERS = ("description", "qualifier", "attributes", "check_attributes", "owner", "soda_agent", "soda_runner")
_OF_TYPES = ("data_type", "character_maximum_length", "numeric_precision", "numeric_scale", "datetime_precision")
_SETTINGS = {  # SodaCL's word for each setting that says which values are missing or valid.
    **{f"{kind}_values": f"{kind} values" for kind in ("missing", "valid", "invalid")},
    **{f"{kind}_format": f"{kind} regex" for kind in ("missing", "valid", "invalid")},
    **{
        f"valid_{key}": f"valid {key.replace('_', ' ')}" for key in ("length", "min_length", "max_length", "min", "max")
    },
}
_SIGNS = {"greater_than": ">", "greater_than_or_equal": ">=", "less_than": "<", "less_than_or_equal": "<="}
_COMPARISONS = {"must_be": "=", "must_not_be": "!=", **{f"must_be_{words}": sign for words, sign in _SIGNS.items()}}
_SECONDS = {"minute": 60, "hour": 3600, "day": 86400}


def listed(owner: Keys, key: str) -> list[Any]:
    if not isinstance(found := owner.get(key) or [], list):
        raise Unsupported(f"{key} should be a list, with a dash before each item")
    return found


def table_of(dataset: Any) -> tuple[str, str]:
    """The short and the full name of a table. A dataset's first part is its data source."""
    parts = dataset.split("/") if isinstance(dataset, str) else [""]
    if not all(parts) or "${" in dataset:
        raise Unsupported("dataset should read source/database/schema/table, with no variable that lacks a default")
    return parts[-1], ".".join(part if part.isidentifier() else sql.name(part) for part in parts[1:] or parts)


def _range(threshold: Keys) -> Range:
    if len(threshold) != 1:
        raise Unsupported("its threshold should have one comparison, such as must_be")
    ((key, limit),) = threshold.items()
    if key in _COMPARISONS:
        return Range.of(f"{_COMPARISONS[key]} {number(limit)}")
    if key not in ("must_be_between", "must_be_not_between"):
        raise Unsupported(f"{key} has no translation")
    limits = {_SIGNS.get(words, "?"): number(value) for words, value in mapping(limit).items()}
    if sorted(sign[0] for sign in limits) != ["<", ">"]:
        raise Unsupported(f"{key} needs a greater_than and a less_than, each with or without _or_equal")
    if key == "must_be_between":
        return Range(limits)
    # These limits say what passes: a value below the one, or above the other.
    gap = {sign: limit for one in limits.items() for sign, limit in Range(dict([one])).others().limits.items()}
    return Range(gap, outside=True)


@dataclass
class Check:
    """One check being translated. Each of `keys` is removed once translated, so any left at the end are unknown."""

    draft: Draft
    keys: Keys
    column: Keys  # It is empty for a check of the dataset.
    filters: list[Any]
    action: str

    def add(self, kind: str, columns: list[Keys]) -> None:
        known = ("name", "checks", "optional", "valid_reference_data", *_OF_TYPES, *_SETTINGS, *FOR_READERS)
        if unknown := [key for key in self.column if key not in known]:
            raise Unsupported(f"its column's {', '.join(unknown)} has no translation")
        if "${" in str([self.keys, {**self.column, "checks": None}]):
            raise Unsupported("it reads a variable that has no default; write the value in its place")
        description, threshold = self.keys.pop("name", None), dict(mapping(self.keys.pop("threshold", None)))
        self.filters = [] if kind == "schema" else list(map(condition, self.filters))
        references = dict(self.draft.keys.get("references", {}))
        if kind == "schema":
            rules = [self._schema(columns, threshold)]
        elif kind == "freshness":
            rules = list(self._freshness(threshold))
        else:
            rules = list(self._measured(kind, threshold, references))
        if self.keys:
            raise Unsupported(f"{', '.join(self.keys)} has no translation here")
        for rule in rules:
            where = joined("AND", [*self.filters, *filter(None, [rule.get("where")])]) or None
            self.draft.add({**rule, "where": where, "description": description})
        self.draft.keys |= {"references": references} if references else {}

    def _levels(self, threshold: Keys, default: Keys) -> Iterator[tuple[str, Range]]:
        second = threshold.pop("additional", None)
        for given in [threshold, *([dict(mapping(second))] if second else [])]:
            level = _level(given)
            yield level, _range(given or default)

    def _schema(self, columns: list[Keys], threshold: Keys) -> Keys:
        _level(threshold)  # Soda fails a schema check at either level.
        if threshold:
            raise Unsupported("a schema's threshold has only a level")
        extra, any_order = (self.keys.pop(f"allow_{key}", False) for key in ("extra_columns", "other_column_order"))
        typed = {str(column["name"]): column["data_type"] for column in columns if column.get("data_type")}
        return {
            "name": "schema",
            "check": "has_columns",
            "columns": [str(column["name"]) for column in columns],
            "only": str(extra).lower() != "true" or None,
            "ordered": str(any_order).lower() != "true" or None,
            "types": spark_types(typed),
            "action": "stop",
        }

    def _freshness(self, threshold: Keys) -> Iterator[Keys]:
        column = self.keys.pop("column", self.column.get("name"))
        unit = _SECONDS.get(str(threshold.pop("unit", "hour")).removesuffix("s"))
        for level, allowed in self._levels(threshold, {}):
            if not unit or allowed.outside or [sign[0] for sign in allowed.limits] != ["<"]:
                raise Unsupported("its threshold should be an upper limit in minutes, hours or days")
            seconds = int(Decimal(next(iter(allowed.limits.values()))) * unit)
            word = next((word for word, length in reversed(_SECONDS.items()) if seconds % length == 0), "second")
            age = {"column": column, "max_age": f"{seconds // _SECONDS.get(word, 1)} {word}s"}
            yield {"name": named(f"{column}_freshness", level), "check": "freshness", **age, "action": level}

    def _measured(self, kind: str, threshold: Keys, references: Keys) -> Iterator[Keys]:
        unit = threshold.pop("metric", "count")
        if kind not in ("missing", "invalid", "duplicate", "failed_rows", "row_count", "aggregate", "metric"):
            raise Unsupported("no rule has this meaning")
        counts_rows = kind in ("missing", "invalid", "duplicate", "failed_rows")
        if unit != "count" and not (counts_rows and unit == "percent"):
            raise Unsupported(f"{kind} is not measured in {unit}")
        default = {"must_be": 0} if counts_rows else {"must_be_greater_than": 0} if kind == "row_count" else {}
        levels = list(self._levels(threshold, default))
        label = str(self.keys.get("function", kind))
        name = f"{self.column['name']}_{label}" if self.column else label
        if kind == "invalid" and (other := self._setting("valid_reference_data")):
            values = self._values()
            yield from self._references(name, mapping(other), values, levels, references)
            if values.valid() == "true":
                return
            value, rows, on_rows = f"count_if({values.invalid()})", "count(1)", values.rule(kind)
        else:
            value, rows, on_rows = self._measure(kind)
        if unit == "percent":
            value = f"coalesce(try_divide(100D * ({value}), {rows}), 0)"
        measure = Measure(name, f"rows_{unit}" if counts_rows else kind, value, on_rows)
        for level, allowed in levels:
            yield from measure.rules(level, allowed, self.action)

    def _measure(self, kind: str) -> tuple[str, str, Keys]:
        """The SQL aggregate, the count of which it is a percentage, and the row rule that the counted rows break."""
        if kind == "row_count":
            return "count(1)", "", {}
        if kind == "metric" and "expression" in self.keys:
            return condition(self.keys.pop("expression")), "", {}
        if kind == "failed_rows" and "expression" in self.keys:
            bad = condition(self.keys.pop("expression"))
            bad = sql.enclosed(bad) if "--" in bad else f"({bad})"
            return f"count_if({bad})", "count(1)", {"expr": f"NOT {bad}"}
        if any(key.endswith("query") for key in self.keys):
            raise Unsupported("its query reads stored tables; write a `query` rule that reads `batch`")
        unique = {"check": "unique", "scope": None if self.filters else "target"}
        if kind == "duplicate" and not self.column and (names := list(map(str, listed(self.keys, "columns")))):
            del self.keys["columns"]
            distinct = f"count(DISTINCT struct({', '.join(map(sql.name, names))}))"
            return f"count(1) - {distinct}", "count(1)", {**unique, "columns": names, "nulls_equal": True}
        if not self.column or kind not in ("missing", "invalid", "duplicate", "aggregate"):
            raise Unsupported("no rule has this meaning")
        values = self._values()
        if kind in ("missing", "invalid"):
            return (
                f"count_if({values.missing() if kind == 'missing' else values.invalid()})",
                "count(1)",
                values.rule(kind),
            )
        column, missing = sql.name(values.column), values.missing()
        present = None if missing == f"{column} IS NULL" else f"NOT ({missing})"
        if kind == "duplicate":
            value = f"IF({present}, {column}, NULL)" if present else column
            on_rows = {**unique, "column": values.column, "where": present}
            return f"count({value}) - count(DISTINCT {value})", f"count({value})", on_rows
        function = str(self.keys.pop("function", None))
        if function not in AGGREGATES:
            raise Unsupported(f"the function {function} has no translation")
        if present and values.valid() != "true":  # Soda then leaves out only what is both missing and invalid.
            present = f"{present} OR ({values.valid()})"
        return AGGREGATES[function].format(f"IF({present}, {column}, NULL)" if present else column), "", {}

    def _setting(self, key: str) -> Any:
        """A check's setting replaces that of its column."""
        return self.keys.pop(key, self.column.get(key))

    def _values(self) -> Values:
        given = {key: value for key in _SETTINGS if (value := self._setting(key)) is not None}
        given |= {key: mapping(value).get("regex") for key, value in given.items() if key.endswith("_format")}
        return Values(str(self.column.get("name", "")), {_SETTINGS[key]: value for key, value in given.items()})

    def _references(
        self, name: str, other: Keys, values: Values, levels: list[tuple[str, Range]], references: Keys
    ) -> Iterator[Keys]:
        if any(set(allowed.limits.values()) != {"0"} or allowed.most() != 0 for _, allowed in levels):
            raise Unsupported("valid_reference_data is translated only where no value may be invalid")
        if other.keys() != {"dataset", "column"}:
            raise Unsupported("valid_reference_data should have a dataset and a column")
        _, table = table_of(other["dataset"])
        references[table] = {"table": table}
        rule = {"check": "references", "column": values.column, "to": table, "field": other["column"]}
        rule["where"] = f"NOT ({values.missing()})" if any("missing" in key for key in values.settings) else None
        for level, _ in levels:
            action = self.action if level == "stop" else level
            yield {"name": named(f"{name}_reference", level), **rule, "action": action}


def _level(threshold: Keys) -> str:
    """Take the level out of a threshold, and give its action."""
    if (level := threshold.pop("level", "fail")) not in ("fail", "warn"):
        raise Unsupported("level should be fail or warn")
    return "stop" if level == "fail" else "warn"
