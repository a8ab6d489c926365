"""What all `quality` entries share: a name, a severity and the operators that judge a measured value."""

from __future__ import annotations

from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from spark_quality.contracts.constraints import Spot
from spark_quality.contracts.translation import Translation, Unenforceable
from spark_quality.rules import literals

OPERATORS = {  # Each operator's SQL, and the bound keys of a rule that mean the same.
    "mustBe": ("= {}", ("min", "max")),
    "mustNotBe": ("<> {}", ()),
    "mustBeGreaterThan": ("> {}", ("exclusive_min",)),
    "mustBeGreaterOrEqualTo": (">= {}", ("min",)),
    "mustBeLessThan": ("< {}", ("exclusive_max",)),
    "mustBeLessOrEqualTo": ("<= {}", ("max",)),
    "mustBeBetween": ("BETWEEN {} AND {}", ("min", "max")),
    "mustNotBeBetween": ("NOT BETWEEN {} AND {}", ()),
}
_MILD = ("info", "warning", "warn", "low", "minor", "trivial")


def number_of(value: Any) -> Decimal:
    if (number := literals.number(str(value))) is None:
        raise Unenforceable(f"{value!r} is not a number")
    return number


@dataclass
class Entry:
    out: Translation
    entry: dict[str, Any]
    spot: Spot | None

    def limits(self) -> dict[str, list[Decimal]]:
        found = {}
        for operator in (key for key in OPERATORS if key in self.entry):
            given = self.entry[operator]
            found[operator] = list(map(number_of, given if isinstance(given, list) else [given]))
            if len(found[operator]) != OPERATORS[operator][0].count("{}"):
                raise Unenforceable(f"{operator} has the wrong number of values")
        if not found and ("rule" not in self.entry or self.entry["rule"] == "rowCount"):
            raise Unenforceable("it has no operator, such as mustBe")
        return found or {"mustBe": [Decimal(0)]}

    def bounds(self) -> dict[str, Any] | None:
        """The entry's operators as the bounds of a rule, or None if they do not form one range."""
        bounds: dict[str, Any] = {}
        for operator, numbers in self.limits().items():
            keys = OPERATORS[operator][1]
            if not keys or {key[-3:] for key in keys} & {key[-3:] for key in bounds}:
                return None
            bounds |= {key: int(n) if n == int(n) else f"{n:f}" for key, n in zip(keys, numbers * 2, strict=False)}
        return bounds

    def holds(self, value: str) -> str:
        tests = (OPERATORS[key][0].format(*(f"{n:f}" for n in numbers)) for key, numbers in self.limits().items())
        return " AND ".join(f"{value} {test}" for test in tests)

    def shared(self, default: str | None = None) -> dict[str, Any]:
        name = self.entry.get("id") or self.entry.get("name")
        return {
            "name": name or (f"{self.spot.path}_{default}" if default and self.spot else default),
            "action": "warn" if str(self.entry.get("severity")).lower() in _MILD else None,
            "description": self.entry.get("description"),
        }

    def measure(self, default: str, value: str, rows: str | None = None, **keys: Any) -> None:
        """Judge an aggregate of the batch, or else a value of other `rows`."""
        bounds = self.bounds()
        value = value if bounds else self.holds(value)
        check, text = ("query", {"sql": f"SELECT {value} FROM {rows}"}) if rows else ("aggregate", {"expr": value})
        self.out.add(check, **text, **(bounds or {}), **keys, **self.shared(default))
