"""Walk one schema object of a contract."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from spark_quality.contracts import constraints, links, properties, quality, types, validation
from spark_quality.contracts.constraints import Spot
from spark_quality.contracts.standard import Contract, Property, SchemaObject
from spark_quality.contracts.translation import Gap, Translation
from spark_quality.errors import ConfigError
from spark_quality.settings import nearest
from spark_quality.sql.fields import EACH, Steps

_SENSITIVE = ("restricted", "confidential", "sensitive", "secret", "pii", "personal")


def choose(contract: Contract, wanted: str | None, hints: Sequence[str] = ()) -> SchemaObject:
    """The wanted object, or else the only one, or else the first that a hint names."""
    objects = contract.objects
    if wanted is None and len(objects) <= 1:
        return objects[0] if objects else SchemaObject(name="contract")
    for name in [wanted] if wanted else hints:
        if found := next((table for table in objects if table.is_called(name)), None):
            return found
    fault = (
        f"has no object {wanted!r}"
        if wanted
        else "has several objects, so name one with the key object, or with --object"
    )
    raise ConfigError(f"the contract {fault}. {nearest(wanted or '', [table.name for table in objects])}")


def _walk(item: Property, steps: Steps, named: Steps) -> Iterator[tuple[Spot, Spot]]:
    """Each property under its stored name and under its logical one. A measure is computed, so it is no column."""
    if item.semantic_type != "measure":
        yield Spot(item, steps), Spot(item, named)
        for part in item.properties:
            yield from _walk(part, (*steps, part.stored_name), (*named, part.name))
        if item.items:
            yield from _walk(item.items, (*steps, EACH), (*named, EACH))


def translate(contract: Contract, table: SchemaObject, out: Translation) -> Translation:
    columns = map(properties.spelled_out, table.properties)
    pairs = [pair for item in columns for pair in _walk(item, (item.stored_name,), (item.name,))]
    spots = [spot for spot, _ in pairs]
    if any("" in spot.steps for spot in spots):
        raise ConfigError(f"a property of {table.name} has no name")
    by_name = {named.path.lower(): spot for spot, named in pairs} | {spot.path.lower(): spot for spot in spots}
    out.refuse_unknown("contract", contract)
    out.refuse_unknown(table.name, table)
    for spot in spots:
        _add_field(out, spot)
        constraints.add(out, spot)
    if spots:
        paths = [path for field, kind in out.fields.items() for path in (field, *properties.in_values(field, kind))]
        out.add("has_columns", name="contract_fields", columns=[path for path in paths if path[-2:] != "[]"])
    elif not table.quality:
        out.gaps.append(Gap(table.name, "it describes no properties, so there is nothing to enforce", None))
    if key := sorted((spot for spot in spots if spot.item.primary_key), key=lambda s: s.item.primary_key_position):
        with out.enforcing(f"{table.name} primaryKey", [spot.path for spot in key]):
            out.unique([spot.single() for spot in key])
    for level in contract.sla_properties:
        links.add_service_level(out, contract, table, by_name, level)
    for owner in (*spots, None):
        element = owner.item if owner else table
        for link in element.relationships:
            links.add_relationship(out, contract, table, owner, link)
        for entry in element.quality:
            quality.add(out, table, by_name, owner, entry)
    return out


def _add_field(out: Translation, spot: Spot) -> None:
    item, path = spot.item, spot.path
    kind = types.whole(item)
    shape = "struct" if item.properties else "array" if item.items else None
    out.fields[path] = shape or kind or item.physical_type or item.logical_type
    out.refuse_unknown(path, item)
    if str(item.classification).lower() in _SENSITIVE:
        out.sensitive.append(path)
    if item.logical_type not in (None, *validation.logical_types()):
        out.gaps.append(Gap(f"{path} logicalType", f"ODCS has no type {item.logical_type}", item.logical_type))
    for side, part in item.map.items():
        plain = {"logical_type", "physical_type", "name", "id", "physical_name"}
        if said := part.model_dump(exclude_defaults=True, exclude=plain | (part.model_extra or {}).keys()):
            out.gaps.append(Gap(f"{path} map {side}", "only the types of a map's keys and values are enforced", said))
    if any("struct<" in key.lower() for key in properties.map_types(kind)[:1]):  # No path leads into a map's keys.
        out.add("has_columns", name=f"{path}_has_type", types={path: [kind]})
    if kind and len(spot.steps) == 1:
        out.columns[path] = kind
    elif kind is None and item.logical_type in ("array", "vector", "map"):
        family = "map" if item.logical_type == "map" else "array"
        out.add("has_columns", name=f"{path}_is_{family}", types={path: [family]})
