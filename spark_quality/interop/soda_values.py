"""The parts of a SodaCL check: columns, thresholds, and what makes a value missing or valid."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

from spark_quality import sql
from spark_quality.config.draft import Unsupported
from spark_quality.interop.gx_conditions import constant, joined
from spark_quality.sql.reading import syntax_error, tokens, unbalanced

_NUMBER = r"[+-]?(?:[0-9]{1,40}(?:\.[0-9]{0,40})?|\.[0-9]{1,40})"
_COMPARISON = re.compile(rf"(<=|>=|!=|<>|<|>|=) *({_NUMBER}) *%?")
_BETWEEN = re.compile(rf"(not +)?between +([(\[]?) *({_NUMBER}) *%? +and +({_NUMBER}) *%? *([)\]]?)")
_OPPOSITES = {"<": ">=", "<=": ">", ">": "<=", ">=": "<"}
_KEYS = {">=": "min", ">": "exclusive_min", "<=": "max", "<": "exclusive_max"}
_LETTERS = r"\w\u00C0-\u0233"
_FORMATS = {  # The patterns that Soda accepts. Its `email` differs from the rule `email`.
    "email": rf"^[{_LETTERS}%+.-]+@[{_LETTERS}%.-]+\.\p{{Alpha}}{{2,4}}$",
    "uuid": r"^\p{XDigit}{8}(-\p{XDigit}{4}){3}-\p{XDigit}{12}$",
}
_TESTS = {
    **{f"{kind} values": "{} IN {}" for kind in ("missing", "valid", "invalid")},
    **{f"{kind} {form}": "{} RLIKE {}" for kind in ("missing", "valid", "invalid") for form in ("regex", "format")},
    "valid length": "length({}) = {}",
    "valid min length": "length({}) >= {}",
    "valid max length": "length({}) <= {}",
    "valid min": "{} >= {}",
    "valid max": "{} <= {}",
}


def mapping(value: Any) -> dict[str, Any]:
    if value is not None and not isinstance(value, dict):
        raise Unsupported("its settings should be keys with values")
    return value or {}


def condition(text: Any) -> str:
    """Return the user's SQL as typed, or refuse it if Spark would read it differently."""
    if not isinstance(text, str) or unbalanced(text) or ("${" not in text and syntax_error(text)):
        raise Unsupported(f"{text!r} is not a Spark SQL expression")
    if "${" in text:
        raise Unsupported("it reads a variable; write the value in its place")
    if any(token.text.startswith('"') for token in tokens(text)):
        raise Unsupported("double quotes mean text in Spark and a name elsewhere; write single quotes or backticks")
    return text.strip()


def number(value: Any) -> str:
    if not re.fullmatch(_NUMBER, str(value)):
        raise Unsupported(f"{value!r} is not a plain number")
    return str(value)


def columns(text: str) -> list[str]:
    one = r'"[^"]+"|`[^`]+`|[\w$]+'
    if not re.fullmatch(rf" *(?:{one})(?: *, *(?:{one}))* *", text):
        raise Unsupported(f"{text!r} should be the names of columns")
    return [name.strip('"`') for name in re.findall(one, text)]


@dataclass(frozen=True)
class Range:
    """The numbers that meet all `limits`, or with `outside` the others."""

    limits: dict[str, str]
    outside: bool = False

    @staticmethod
    def of(text: str) -> Range:
        if found := _BETWEEN.fullmatch(text):
            low, high = ">" if found[2] == "(" else ">=", "<" if found[5] == ")" else "<="
            if float(found[3]) <= float(found[4]):
                return Range({low: found[3], high: found[4]}, bool(found[1]))
        elif found := _COMPARISON.fullmatch(text):
            operator, limit = found.groups()
            if operator in _OPPOSITES:
                return Range({operator: limit})
            return Range({">=": limit, "<=": limit}, operator != "=")
        raise Unsupported(f"{text!r} is not a fixed threshold such as < 5 or between 1 and 9")

    def others(self) -> Range:
        if len(self.limits) == 1:
            return Range({_OPPOSITES[operator]: number for operator, number in self.limits.items()})
        return Range(self.limits, not self.outside)

    def keys(self) -> dict[str, Any]:
        return {_KEYS[operator]: int(text) if text.isdigit() else text for operator, text in self.limits.items()}

    def excludes(self, value: str) -> str:
        if self.limits.get(">=", "low") == self.limits.get("<="):
            return f"{value} != {self.limits['>=']}"
        return " OR ".join(f"{value} {_OPPOSITES[operator]} {number}" for operator, number in self.limits.items())

    def most(self) -> int | None:
        """The highest count in the range, if it holds every count from 0 to that."""
        numbers = {operator: float(number) for operator, number in self.limits.items()}
        if self.outside or numbers.get(">=", 0) > 0 or numbers.get(">", -1) >= 0:
            return None
        most = numbers["<="] // 1 if "<=" in numbers else -(-numbers["<"] // 1) - 1 if "<" in numbers else -1
        return int(most) if most >= 0 else None


@dataclass(frozen=True)
class Values:
    """A column, and the settings that say which of its values are missing and which are valid."""

    column: str
    settings: dict[str, Any]

    @staticmethod
    def take(column: str, keys: dict[str, Any], shared: dict[str, Any]) -> Values:
        """Move the settings out of a check's keys. The check's lists join the dataset's, and its other settings win."""
        if unknown := shared.keys() - _TESTS.keys():
            raise Unsupported(f"{', '.join(sorted(unknown))} for {column} has no translation")
        own = {key: keys.pop(key) for key in _TESTS if key in keys}
        both = [key for key in own if isinstance(own[key], list) and isinstance(shared.get(key), list)]
        settings = shared | own | {key: own[key] + shared[key] for key in both}
        if "${" in str(settings):
            raise Unsupported("it reads a variable; write the value in its place")
        return Values(column, settings)

    def _tests(self, kind: str) -> list[str]:
        name = sql.name(self.column)
        return [
            _TESTS[key].format(name, _operand(key, value))
            for key, value in self.settings.items()
            if key.startswith(kind)
        ]

    def missing(self) -> str:
        return " OR ".join([f"{sql.name(self.column)} IS NULL", *self._tests("missing")])

    def valid(self) -> str:
        """SQL for whether a value is valid, given that it is not missing."""
        return " AND ".join([*self._tests("valid"), *(f"NOT ({test})" for test in self._tests("invalid"))]) or "true"

    def usable(self) -> str:
        return joined("AND", [f"NOT ({self.missing()})", self.valid()])

    def invalid(self) -> str:
        if self.valid() == "true":
            raise Unsupported("it does not say which values are valid")
        return f"NOT ({self.missing()}) AND NOT ({self.valid()})"

    def rule(self, kind: str) -> dict[str, Any]:
        """A row rule that the `missing` or the `invalid` values break."""
        if kind == "missing":
            absent = {"expr": f"NOT ({self.missing()})"}
            return absent if self._tests("missing") else {"check": "not_null", "column": self.column}
        if list(self.settings) == ["valid values"]:
            return {"check": "in_set", "column": self.column, "values": self.settings["valid values"]}
        if list(self.settings) == ["valid regex"]:
            return {
                "check": "matches",
                "column": self.column,
                "pattern": self.settings["valid regex"],
                "anywhere": True,
            }
        return {"expr": f"{self.missing()} OR ({self.valid()})" if self._tests("missing") else self.valid()}


def _operand(key: str, value: Any) -> str:
    form = key.rpartition(" ")[2]
    if form == "values" and isinstance(value, list) and value:
        return f"({', '.join(map(constant, value))})"
    if form == "regex" and isinstance(value, str):
        return sql.literal(value)
    if form == "format" and str(value) in _FORMATS:
        return sql.literal(_FORMATS[value])
    if form in ("length", "min", "max") and re.fullmatch(_NUMBER, str(value)):
        return str(value)
    raise Unsupported(f"{key}: {value} has no translation")
