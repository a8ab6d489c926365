"""Whether a changed type or rule lets more data through, which breaks consumers, or less, which breaks producers."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from spark_quality.contracts.translation import demand
from spark_quality.rules import durations, literals
from spark_quality.rules.base import BLOCKING, CHECKS

Sides = tuple[str, ...]
NOBODY: Sides = ()
CONSUMERS: Sides = ("consumers",)
PRODUCERS: Sides = ("producers",)
BOTH = CONSUMERS + PRODUCERS

_WIDENING = (("tinyint", "smallint", "int", "bigint"), ("tinyint", "smallint", "int", "double"), ("float", "double"))
_STRICTER = {
    "on_null": "fail",
    "scope": "target",
    "exactly_one": True,
    "nulls_equal": True,
    "only": True,
    "ordered": True,
}
_LOOSER = {"on_null": "pass", "anywhere": True}


def _sides(*, looser: bool, stricter: bool) -> Sides:
    return CONSUMERS * looser + PRODUCERS * stricter


def _fits(narrow: str, wide: str) -> bool:
    one, other = (re.fullmatch(r"decimal\((\d+),(\d+)\)", name) for name in (narrow, wide))
    if one and other:
        return int(one[2]) <= int(other[2]) and int(one[1]) - int(one[2]) <= int(other[1]) - int(other[2])
    chains = (*_WIDENING, ("integer", "number"))
    return narrow == wide or any(narrow in chain and wide in chain[chain.index(narrow) :] for chain in chains)


def of_types(old: frozenset[str], new: frozenset[str]) -> Sides:
    """The sides that a change of a field's types breaks. An empty set stands for any type."""

    def within(inner: frozenset[str], outer: frozenset[str]) -> bool:
        return not outer or (bool(inner) and all(any(_fits(one, other) for other in outer) for one in inner))

    return _sides(looser=not within(new, old), stricter=not within(old, new))


def _action(rule: Mapping[str, Any]) -> str:
    kind = CHECKS.get(rule["check"])
    return str(rule.get("action") or (kind.model_fields["action"].default if kind else "stop"))


def is_binding(rule: Mapping[str, Any]) -> bool:
    """Whether the rule can keep data out of the table."""
    return _action(rule) in BLOCKING or "stop_above" in rule


def of_rule(old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[tuple[str, Any, Any, Sides]]:
    """Yield each key that differs, its old and new value, and the sides that the change breaks.

    Where the old value is `...`, the new value describes the whole change.
    """
    was, now = _action(old), _action(new)
    if was != now:
        stricter = (now in BLOCKING and was not in BLOCKING) or now == "stop"
        yield "action", was, now, _sides(looser=was in BLOCKING and now not in BLOCKING, stricter=stricter)
    if (limits := [rule.get("stop_above") for rule in (old, new)])[0] != limits[1]:
        alike = len({"%" in str(limit) for limit in limits if limit is not None}) == 1
        first, second = (float("inf" if limit is None else str(limit).rstrip("%")) for limit in limits)
        looser = (not alike or second > first) and now not in BLOCKING
        yield "stop_above", limits[0], limits[1], _sides(looser=looser, stricter=not alike or second < first)
    for key, earlier, later, sides in _of_demands(demand(old), demand(new)):
        yield key, earlier, later, tuple(side for side in sides if is_binding(old if side in CONSUMERS else new))


def _of_demands(old: dict[str, Any], new: dict[str, Any]) -> Iterator[tuple[str, Any, Any, Sides]]:
    for side, sign in (("min", 1), ("max", -1)):
        was, now = ({key: rule.pop(key) for key in (side, f"exclusive_{side}") if key in rule} for rule in (old, new))
        if was != now and (sides := _of_bound(was, now, sign)):
            yield side, _bound_words(was), _bound_words(now), sides
    for key in (key for key in old | new if old.get(key) != new.get(key)):
        earlier, later = old.get(key), new.get(key)
        if key == "values":
            one, other = ({json.dumps(value): value for value in rule[key]} for rule in (old, new))
            ways = (CONSUMERS, PRODUCERS) if old["check"] == "in_set" else (PRODUCERS, CONSUMERS)
            for verb, own, rest, sides in (("gained", other, one, ways[0]), ("lost", one, other, ways[1])):
                if values := [own[text] for text in own if text not in rest]:
                    yield f"values {verb}", ..., values, sides
        elif key in ("max_age", "age") and earlier and later:
            first, second = durations.mean_seconds(earlier), durations.mean_seconds(later)
            yield key, earlier, later, _sides(looser=second > first, stricter=second < first)
        elif key in _STRICTER or key in _LOOSER:
            stricter = later == _STRICTER.get(key, ...) or earlier == _LOOSER.get(key, ...)
            yield key, earlier, later, _sides(looser=not stricter, stricter=stricter)
        elif key == "where" and not (earlier and later):
            yield key, earlier, later, _sides(looser=bool(later), stricter=bool(earlier))
        elif key not in ("column", "columns") or str(earlier).lower() != str(later).lower():
            yield key, earlier, later, BOTH


def _bound_words(bound: Mapping[str, Any]) -> str:
    return ", ".join(f"{value}{' (exclusive)' * ('_' in key)}" for key, value in bound.items()) or "none"


def _of_bound(old: Mapping[str, Any], new: Mapping[str, Any], sign: int) -> Sides:
    if not (old and new) or len(old) + len(new) > 2:
        return _sides(looser=bool(old), stricter=bool(new))
    for read in (literals.number, literals.moment):
        pair: list[Any] = [
            (read(str(value)), sign * ("_" in key)) for side in (old, new) for key, value in side.items()
        ]
        if all(value is not None for value, _ in pair) and len({not getattr(v, "tzinfo", 0) for v, _ in pair}) == 1:
            rise = sign * ((pair[1] > pair[0]) - (pair[1] < pair[0]))
            return _sides(looser=rise < 0, stricter=rise > 0)
    return BOTH
