"""List what changed between two versions of a contract, and whom it breaks.

A change that lets new kinds of data through breaks consumers. One that turns away data that was valid breaks
producers. Where the direction cannot be told, it counts as both.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from spark_quality.contracts.diff.directions import (
    BOTH,
    CONSUMERS,
    NOBODY,
    PRODUCERS,
    Sides,
    is_binding,
    of_rule,
    of_types,
)
from spark_quality.contracts.translation import demand
from spark_quality.report.wording import shortened

Entry = dict[str, Any]
_NEED_A_VALUE = ("not_null", "not_blank", "required", "freshness", "aggregate", "no_gaps")


@dataclass
class Promises:
    """What one table or message type holds."""

    table: str | None = None
    # Each path and its types; an empty set means any type.
    fields: dict[str, frozenset[str]] = field(default_factory=dict)
    rules: list[Entry] = field(default_factory=list)
    others: dict[str, Any] = field(default_factory=dict)  # Settings that are compared only for equality.
    remarks: dict[str, Any] = field(default_factory=dict)  # Like `others`, but a change breaks nobody.
    closed: bool = True  # Whether `fields` lists every field.
    exact_case: bool = False


@dataclass(frozen=True)
class Version:
    family: str
    objects: dict[str, Promises]
    avro: Any = None  # An Avro schema, which is compared whole.


@dataclass(frozen=True)
class Change:
    path: str
    change: str
    breaks: Sides


def compare(old: Version, new: Version) -> list[Change]:
    if len(old.objects) == len(new.objects) == 1:
        return list(_of_object(*old.objects.values(), *new.objects.values()))
    changes = [Change(name, "object removed", CONSUMERS) for name in old.objects if name not in new.objects]
    for name, promises in new.objects.items():
        found = _of_object(old.objects[name], promises) if name in old.objects else [Change("", "object added", NOBODY)]
        changes += [Change(f"{name}.{item.path}".rstrip("."), item.change, item.breaks) for item in found]
    return changes


def _shown(value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return shortened(" ".join(text.split()), 120)


def _types(kinds: frozenset[str]) -> str:
    return " or ".join(sorted(kinds)) or "any type"


def _lies_in(path: str, others: set[str]) -> bool:
    return any(path[: step.start()] in others for step in re.finditer(r"[.\[(]", path))


def _added(old: Promises, new: Promises, path: str) -> Change:
    said = f"field added ({_types(new.fields[path])})"
    if {"check": "no other fields", "column": path.rpartition(".")[0]} in old.rules:
        return Change(path, f"{said}, which the old schema forbids", CONSUMERS)
    return Change(path, said if new.exact_case else f"{said}; a gate stops batches that lack it", NOBODY)


def _of_object(old: Promises, new: Promises) -> Iterator[Change]:
    fold: Callable[[str], str] = str if old.exact_case else str.lower
    before, after = ({fold(path): (path, kinds) for path, kinds in side.fields.items()} for side in (old, new))
    gone, come = before.keys() - after.keys(), after.keys() - before.keys()
    # A contract often leaves out the catalog and the schema.
    parts = zip(*(reversed(fold(side.table or "").split(".")) for side in (old, new)), strict=False)
    if old.table and new.table and any(one != other for one, other in parts):
        yield Change("", f"table changed from {old.table} to {new.table}", BOTH)
    for key, (path, kinds) in (before | after).items():
        if _lies_in(key, gone | come):
            continue
        if key in gone:
            yield Change(path, "field removed", CONSUMERS)
        elif key in come:
            yield _added(old, new, path)
        elif (earlier := before[key][1]) != kinds:
            yield Change(path, f"type changed from {_types(earlier)} to {_types(kinds)}", of_types(earlier, kinds))
    yield from _of_rules(old, new, come if old.closed else set(), gone if new.closed else set(), fold)


def _of_rules(
    old: Promises, new: Promises, unseen: set[str], unsaid: set[str], fold: Callable[[str], str]
) -> Iterator[Change]:
    """List the changes between the rules of two versions.

    Nobody has sent an `unseen` field yet, so a new rule on it breaks only if it demands a value. The change to an
    `unsaid` field is reported already, so the removal of its rules is not.
    """
    for was, now in _pairs(old.rules, new.rules, fold):
        rule = now or was
        path = rule.get("column") or ", ".join(rule.get("columns") or rule.get("types", ()))
        label = rule.get("name", rule["check"])
        if not now and (fold(path) in unsaid or _lies_in(fold(path), unsaid)):
            continue
        if was and now:
            for key, earlier, later, sides in of_rule(was, now):
                said = _shown(later) if earlier is ... else f"changed from {_shown(earlier)} to {_shown(later)}"
                yield Change(path, f"rule {label}: {key} {said}", sides)
            continue
        demands = rule["check"] in _NEED_A_VALUE or rule.get("on_null") == "fail" or rule.get("nulls_equal")
        harmless = bool(now) and (_lies_in(fold(path), unseen) or (fold(path) in unseen and not demands))
        sides = NOBODY if harmless or not is_binding(rule) else PRODUCERS if now else CONSUMERS
        keys = {key: value for key, value in demand(rule).items() if key not in ("check", "column", "columns")}
        yield Change(path, f"rule {label} {'added' if now else 'removed'}{f' {_shown(keys)}' if keys else ''}", sides)
    for label, verb in _differences(old.others, new.others):
        subject = fold(label.partition(" ")[0])
        sides = NOBODY if subject in unseen | unsaid or _lies_in(subject, unseen | unsaid) else BOTH
        yield Change("", f"{label} {verb}{', with an effect that cannot be told' * bool(sides)}", sides)
    yield from (Change("", f"{label} {verb}", NOBODY) for label, verb in _differences(old.remarks, new.remarks))


def _differences(old: Entry, new: Entry) -> Iterator[tuple[str, str]]:
    for label in (label for label in old | new if old.get(label) != new.get(label)):
        yield label, "removed" if label not in new else "changed" if label in old else "added"


def _pairs(old: list[Entry], new: list[Entry], fold: Callable[[str], str]) -> Iterator[tuple[Entry, Entry]]:
    """Pair old rules with new ones: first by what they ask, then by name, then by check and columns."""

    def subject(rule: Entry) -> Any:
        columns = sorted(map(fold, rule.get("columns") or [rule.get("column", "")]))
        return rule["check"], *columns, *(rule.get(key) for key in ("where", "function"))

    ways: list[Callable[[Entry], Any]] = [
        lambda rule: json.dumps({**rule, "name": None}, sort_keys=True),
        lambda rule: json.dumps(demand(rule), sort_keys=True),
        lambda rule: (rule["check"], rule["name"].lower()) if "name" in rule else object(),
        lambda rule: subject(rule) if rule["check"] not in ("expr", "query") else object(),
    ]
    for way in ways:
        waiting: dict[Any, list[Entry]] = {}
        for rule in old:
            waiting.setdefault(way(rule), []).append(rule)
        unmatched = []
        for rule in new:
            if twins := waiting.get(way(rule)):
                yield twins.pop(0), rule
            else:
                unmatched.append(rule)
        old, new = [rule for rules in waiting.values() for rule in rules], unmatched
    yield from ((rule, {}) for rule in old)
    yield from (({}, rule) for rule in new)
