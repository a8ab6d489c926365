"""The rules for the parts of a contract that point at properties: relationships and service levels."""

from __future__ import annotations

import re

from spark_quality import sql
from spark_quality.contracts import types
from spark_quality.contracts.constraints import Spot
from spark_quality.contracts.entries import number_of
from spark_quality.contracts.standard import Contract, Element, Relationship, SchemaObject, ServiceLevel
from spark_quality.contracts.translation import Translation, Unenforceable, key_of
from spark_quality.rules import durations

_UNITS = {"yr": "year", "yrs": "year", "hr": "hour", "hrs": "hour", "m": "minute"}


def _located(contract: Contract, pointer: str) -> tuple[SchemaObject, str]:
    """The object and stored path that a pointer names. An object that the contract lacks is taken by its name."""
    if "#" in pointer.lstrip("#") or ":" in pointer:
        raise Unenforceable(f"{pointer} lies in another contract, which is not read")
    by_id = "/" in pointer
    steps = pointer.strip("#/").split("/")[1::2] if by_id else pointer.split(".")
    if len(steps) < 2:
        raise Unenforceable(f"{pointer} should name an object and a property")
    among: list[Element] = list(contract.objects)
    found: list[Element] = []
    for step in steps:
        named = [item for item in among if by_id and item.id == step] or [
            item for item in among if item.is_called(step)
        ]
        if not named and (by_id or (found and found[-1].properties)):
            raise Unenforceable(f"the contract has no {pointer}")
        found.append(named[0] if named else SchemaObject(name=step))
        among = list((getattr(found[-1], "items", None) or found[-1]).properties)
    assert isinstance(found[0], SchemaObject)
    return found[0], ".".join(item.stored_name for item in found[1:])


def add_relationship(
    out: Translation, contract: Contract, table: SchemaObject, spot: Spot | None, link: Relationship
) -> None:
    with out.enforcing(f"{spot.path if spot else table.name} relationship to {', '.join(link.to)}", link.origin):
        if link.type != "foreignKey" or link.unknown():
            raise Unenforceable("only a foreignKey with from and to is enforced")
        origins = [(table, spot.path)] if spot else [_located(contract, pointer) for pointer in link.origin]
        targets = [_located(contract, pointer) for pointer in link.to]
        if len(origins) != len(targets) or len({other.name for other, _ in targets}) != 1:
            raise Unenforceable("from and to should list as many properties, each of one object")
        other = targets[0][0]
        if other is table or any(owner is not table for owner, _ in origins):
            raise Unenforceable(f"it should lead from {table.name} to another object")
        columns, fields = ([path for _, path in side] for side in (origins, targets))
        sql.name_parts(other.stored_name)
        out.add("references", **key_of(columns), to=other.name, **key_of(fields, "field"))
        out.references[other.name] = {"table": other.stored_name}


def add_service_level(
    out: Translation, contract: Contract, table: SchemaObject, spots: dict[str, Spot], level: ServiceLevel
) -> None:
    """Add the check for a service level that data can break. Other levels, such as availability, are skipped."""
    is_latency = level.property.lower() in ("latency", "ly", "freshness")
    if not is_latency and level.property.lower() not in ("retention", "re", "frequency", "fy"):
        return
    for element in (part.strip() for part in (level.element or contract.sla_default_element or "").split(",")):
        with out.enforcing(f"SLA {level.property} {element}".strip(), (level.value, level.unit)):
            owner, path = (table, element) if element.lower() in ("", *spots) else _located(contract, element)
            if owner is not table and owner in contract.objects:
                continue
            if not is_latency:
                raise Unenforceable("it is about the table over time, and not about one batch")
            dated = {spot.path for spot in spots.values() if spot.item.partitioned and _is_time(spot)}
            spot = spots.get((path or (dated.pop() if len(dated) == 1 else "")).lower())
            if owner is not table or spot is None:
                raise Unenforceable(f"its element should be a date or time of {table.name}")
            out.add("freshness", column=spot.single(), max_age=_length(level))


def _is_time(spot: Spot) -> bool:
    return types.scalar(spot.item) in sql.TIMES


def _length(level: ServiceLevel) -> str:
    typed = f"{level.value} {level.unit}".lower()
    if (match := re.fullmatch(r"(?:pt|p(?=\d+[dwy]))?([\d.]+) *([a-z]+) *", typed)) is None:
        raise Unenforceable("it needs a number and a unit, such as 4 and d")
    count, (_, unit) = number_of(match[1]), durations.parts(durations.duration(_UNITS.get(match[2], match[2])))
    if count != int(count) and unit not in durations.SECONDS:
        raise Unenforceable(f"it needs a whole number of {unit}s")
    whole = count == int(count)
    return durations.duration(f"{int(count)} {unit}" if whole else f"{int(count * durations.SECONDS[unit])} seconds")
