"""What one schema object of a contract adds to a gate, and what of it cannot be enforced."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from spark_quality.errors import ConfigError
from spark_quality.rules.base import CHECKS, RowRule, Rule

if TYPE_CHECKING:
    from spark_quality.contracts.standard import Part

RESPONSE = ("name", "action", "stop_above", "message", "description", "tags")  # These keys change no verdict.


class Unenforceable(Exception):
    """No rule keeps the meaning of a check. The message says why."""


@dataclass(frozen=True)
class Gap:
    label: str
    reason: str
    source: Any  # The check as the contract has it, so that two versions can be compared.

    def __str__(self) -> str:
        return f"{self.label}: {self.reason}"


def built(entry: Mapping[str, Any]) -> Rule:
    if (kind := CHECKS.get(str(entry.get("check")))) is None:
        raise Unenforceable(f"there is no check {entry.get('check')!r}")
    return kind(**{key: value for key, value in entry.items() if key != "check"})


def entry_of(rule: Rule) -> dict[str, Any]:
    """A rule as a gate file would hold it, in one spelling and without defaults."""
    return {"name": rule.name, "check": rule.check, **rule.model_dump(mode="json", exclude_defaults=True)}


def demand(entry: Mapping[str, Any]) -> dict[str, Any]:
    """What a rule asks of the data."""
    return {key: value for key, value in entry.items() if key not in RESPONSE}


@dataclass
class Translation:
    action: str | None = None  # The action of row rules.
    scope: str | None = "target"  # The scope of `unique` rules.
    merge_keys: frozenset[str] = frozenset()
    fields: dict[str, str | None] = field(default_factory=dict)  # Each path, and its type where it has one.
    columns: dict[str, Any] = field(default_factory=dict)
    references: dict[str, dict[str, str]] = field(default_factory=dict)
    sensitive: list[str] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    # Each rule and its demand, by the rule's name.
    _rules: dict[str, tuple[dict[str, Any], Any]] = field(default_factory=dict)

    @property
    def rules(self) -> list[dict[str, Any]]:
        """The rules, with `has_columns` first."""
        return sorted((entry for entry, _ in self._rules.values()), key=lambda entry: entry["check"] != "has_columns")

    @contextmanager
    def enforcing(self, label: str, source: Any) -> Iterator[None]:
        """Translate one check in the block, whole or not at all."""
        before = dict(self._rules)
        try:
            yield
        except (Unenforceable, ConfigError, ValueError, OverflowError, RecursionError) as error:
            self._rules = before
            self.gaps.append(Gap(label, "; ".join(str(error).splitlines()), source))

    def refuse_unknown(self, label: str, part: Part) -> None:
        self.gaps += [Gap(f"{label} {key}", "ODCS has no such key", value) for key, value in part.unknown().items()]

    def add(self, check: str, **keys: Any) -> None:
        """Add a rule, unless it only repeats another. Keys that are None are left out."""
        entry = self._with_action({"check": check, **{key: value for key, value in keys.items() if value is not None}})
        asked = demand(entry_of(rule := built(entry)))
        twins = [other for other, known in self._rules.values() if known == asked]
        if "name" in entry or all(other.get("action") != entry.get("action") for other in twins):
            self._put(entry, rule, asked)

    def restore(self, entry: dict[str, Any]) -> None:
        """Take a rule that was exported whole, in the place of the constraint that stands for it."""
        asked = demand(entry_of(rule := built(entry)))
        self._rules = {name: pair for name, pair in self._rules.items() if pair[1] != asked}
        self._put(self._with_action(entry), rule, None)

    def unique(self, columns: list[str], **keys: Any) -> None:
        """Add a `unique` rule, unless the columns include the merge keys.

        A merge keeps its own keys unique, and may be sent several versions of a row.
        """
        if not (self.merge_keys and self.merge_keys <= {column.lower() for column in columns}):
            self.add("unique", **key_of(columns), scope=self.scope, **keys)

    def _with_action(self, entry: dict[str, Any]) -> dict[str, Any]:
        applies = self.action and "action" not in entry and issubclass(CHECKS[entry["check"]], RowRule)
        return {**entry, "action": self.action} if applies else entry

    def _put(self, entry: dict[str, Any], rule: Rule, asked: Any) -> None:
        name, number = rule.name, 1
        while name.lower() in self._rules:
            name = f"{rule.name}_{(number := number + 1)}"
        self._rules[name.lower()] = ({"name": name, **{key: entry[key] for key in entry if key != "name"}}, asked)


def key_of(names: list[str], word: str = "column") -> dict[str, Any]:
    return {f"{word}s": names} if names[1:] else {word: names[0]}
