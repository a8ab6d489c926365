"""The changes between two Avro schemas. The `avro` package's compatibility checker says whom each breaks.

A change breaks consumers if the old schema cannot read what the new one writes, and producers if the new schema cannot
read what the old one writes.
"""

from __future__ import annotations

import json
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from avro import compatibility, constants, errors, name, schema

from spark_quality.contracts.diff.changes import Change
from spark_quality.contracts.diff.directions import BOTH, CONSUMERS, NOBODY, PRODUCERS, Sides, of_types

NAMED = ("record", "enum", "fixed")


class _Names(name.Names):
    """A type that the file does not define stands as a record with no fields, and so is compared by its name."""

    def has_name(self, name_attr: str, space_attr: str | None = None) -> bool:
        if name_attr not in constants.VALID_TYPES and not super().has_name(name_attr, space_attr):
            schema.RecordSchema(name_attr, self.default_namespace, [], self, validate_names=False)
        return super().has_name(name_attr, space_attr)


def _plain(node: dict[str, Any]) -> Any:
    """Respell what other Avro libraries take and the checker does not: `{"type": "Address"}`, and an error."""
    if node.get("type") == "error" and "fields" in node:
        return {**node, "type": "record"}
    return node["type"] if "name" not in node and node.get("type", "null") not in constants.VALID_TYPES else node


def parsed(data: Any) -> schema.Schema:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # The package warns of each logical type that it does not know.
            plain = json.loads(json.dumps(data), object_hook=_plain)
            return schema.make_avsc_object(plain, _Names(validate_names=False), False, False)
    except errors.AvroException as error:
        raise ValueError(str(error)) from None


def compare(old: schema.Schema, new: schema.Schema) -> list[Change]:
    return list(dict.fromkeys(_Comparison().of_types(old, new, "", BOTH)))


def _reads(reader: Any, writer: Any) -> bool:
    checker = compatibility.ReaderWriterCompatibilityChecker()  # type: ignore[no-untyped-call]
    return checker.get_compatibility(reader, writer).compatibility is compatibility.SchemaCompatibilityType.compatible


def _broken(among: Sides, reads: Callable[[Any, Any], bool], old: Any, new: Any) -> Sides:
    return tuple(side for side in among if not (reads(old, new) if side in CONSUMERS else reads(new, old)))


def _branches(kind: Any) -> list[Any]:
    return list(kind.schemas) if kind.type == "union" else [kind]


def _logical(kind: Any) -> str:
    if (logical := kind.props.get("logicalType")) == "decimal":
        return f"decimal({kind.props.get('precision')},{kind.props.get('scale', 0)})"
    return str(logical or "")


def _label(kind: Any) -> str:
    def one(branch: Any) -> str:
        stored = f"{branch.type} {branch.fullname}" if branch.type in NAMED else branch.type
        return f"{_logical(branch)} in {stored}" if _logical(branch) else str(stored)

    return " or ".join(map(one, _branches(kind)))


def _paired(old: list[Any], new: list[Any]) -> Iterator[tuple[Any, Any]]:
    """Take from both lists the branches that stand for each other: by type and name, and then by type."""
    for key in (lambda kind: (kind.type, getattr(kind, "fullname", "")), lambda kind: kind.type):
        for was in list(old):
            if (now := next((kind for kind in new if key(kind) == key(was)), None)) is not None:
                old[:], new[:] = [kind for kind in old if kind is not was], [kind for kind in new if kind is not now]
                yield was, now


def _of_meaning(was: Any, now: Any, path: str) -> Iterator[Change]:
    """The checker looks at stored types alone, but the same number means another time in another logical type."""
    before, after = _logical(was), _logical(now)
    if before != after:
        decimals = [label.partition(",")[2] for label in (before, after) if label.startswith("decimal(")]
        same_scale = len(decimals) == 2 and decimals[0] == decimals[1]
        sides = of_types(frozenset([before]), frozenset([after])) if same_scale else BOTH
        yield Change(path, f"logical type changed from {before or 'none'} to {after or 'none'}", sides)


@dataclass
class _Comparison:
    """In each method, `among` has the sides that the checker has found broken at this place."""

    seen: set[tuple[int, int, Sides]] = field(default_factory=set)  # A type that is used again is listed once.

    def of_types(self, old: Any, new: Any, path: str, among: Sides) -> Iterator[Change]:
        def broken(lost: list[Any], gained: list[Any]) -> Sides:
            sides = CONSUMERS * any(not _reads(old, kind) for kind in gained)
            sides += PRODUCERS * any(not _reads(new, kind) for kind in lost)
            return tuple(side for side in sides if side in among)

        lost, gained = _branches(old), _branches(new)
        pairs = list(_paired(lost, gained))
        if lost or gained:
            yield Change(path, f"type changed from {_label(old)} to {_label(new)}", broken(lost, gained))
        if len(lost) == len(gained) == 1 and _logical(lost[0]) and _logical(gained[0]):
            yield from _of_meaning(lost[0], gained[0], path)
        several = sum(was.type == "record" for was, _ in pairs) > 1
        for was, now in pairs:
            if (key := (id(was), id(now), sides := broken([was], [now]))) not in self.seen:
                self.seen.add(key)
                here = f"{path}({now.name})" if several and now.type == "record" else path
                yield from self.of_one_type(was, now, here, sides)

    def of_one_type(self, was: Any, now: Any, path: str, among: Sides) -> Iterator[Change]:
        yield from _of_meaning(was, now, path)
        if was.type in NAMED and was.fullname != now.fullname:
            sides = _broken(among, compatibility.schema_name_equals, was, now)
            yield Change(path, f"{was.type} {was.fullname} renamed to {now.fullname}", sides)
        if was.type == "fixed" and was.size != now.size:
            yield Change(path, f"size changed from {was.size} to {now.size}", among)
        elif was.type == "enum":
            for verb, own, other, side in (("gained", now, was, CONSUMERS), ("lost", was, now, PRODUCERS)):
                if symbols := [symbol for symbol in own.symbols if symbol not in other.symbols]:
                    fault = compatibility.check_reader_enum_contains_writer_enum(other, own, []).incompatibilities
                    yield Change(path, f"symbols {verb} {json.dumps(symbols)}", side * bool(fault and side[0] in among))
        elif was.type in ("array", "map"):
            inner = [kind.items if was.type == "array" else kind.values for kind in (was, now)]
            yield from self.of_types(inner[0], inner[1], f"{path}[]", among)
        elif was.type == "record":
            yield from self.of_fields(was, now, f"{path}." if path else "", among)

    def of_fields(self, old: Any, new: Any, prefix: str, among: Sides) -> Iterator[Change]:
        """Each side reads by the names and aliases of its own fields, so a pair may be known to one side only."""
        pairs: dict[tuple[str, str], Sides] = {}
        unread: dict[Sides, dict[str, Sides]] = {CONSUMERS: {}, PRODUCERS: {}}
        for side, reader, writer in ((CONSUMERS, old, new), (PRODUCERS, new, old)):
            breaks = side if side[0] in among else NOBODY
            for own in reader.fields:
                if (other := compatibility.lookup_writer_field(writer, own)) is None:
                    unread[side][own.name] = NOBODY if own.has_default else breaks
                else:
                    names = (own.name, other.name) if reader is old else (other.name, own.name)
                    pairs[names] = pairs.get(names, NOBODY) + breaks
        for (before, after), sides in pairs.items():
            was, now = old.fields_dict[before], new.fields_dict[after]
            if before != after:
                missed = unread[CONSUMERS].pop(before, NOBODY) + unread[PRODUCERS].pop(after, NOBODY)
                yield Change(prefix + after, f"field renamed from {before}, with an alias", missed)
            if was.has_default != now.has_default:
                yield Change(prefix + after, f"default {'added' if now.has_default else 'removed'}", NOBODY)
            yield from self.of_types(was.type, now.type, prefix + after, sides)
        for lost, sides in unread[CONSUMERS].items():
            yield Change(prefix + lost, f"field removed{', and it had no default' * bool(sides)}", sides)
        for gained, sides in unread[PRODUCERS].items():
            said = f"field added ({_label(new.fields_dict[gained].type)}){' with no default' * bool(sides)}"
            yield Change(prefix + gained, said, sides)
