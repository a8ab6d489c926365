"""The sides that the listed changes break are those that the avro package finds for the schemas as wholes."""

import json
import random

import avro.errors
import avro.schema
from avro.compatibility import ReaderWriterCompatibilityChecker

from spark_quality.contracts.diff import avro_schemas

PRIMITIVES = ["null", "int", "long", "double", "string", "bytes"]


def some_type(pick, name="T", depth=0):
    """`pick` chooses one of some options. Two schemas differ where their picks do."""
    kind = pick([*PRIMITIVES, "enum", "fixed", "T", *["record", "array", "map", "union"] * 2 * (depth < 3)])
    kind, own = kind if depth else "record", f"{name}{pick(['', 'x']) if depth else ''}"
    named = {"type": kind, "name": own, "aliases": pick([[], [name, f"{name}x"]])}
    if kind == "record":
        fields = [
            {"name": field, "type": some_type(pick, f"{name}{at}", depth + 1), "aliases": pick([[], [], ["a"], ["c"]])}
            | pick([{}, {"default": None}])
            for at, field in enumerate(pick(["a", "ab", "cb", "abc"]))
        ]
        return {**named, "fields": fields}
    if kind == "union":
        return [some_type(pick, f"{name}{at}", depth + 1) for at in range(pick([1, 2, 3]))]
    if kind in ("array", "map"):
        return {"type": kind, "items" if kind == "array" else "values": some_type(pick, name, depth + 1)}
    if kind == "enum":
        return {**named, "symbols": list(pick(["A", "AB", "AC"])), **pick([{}, {"default": "A"}])}
    return {**named, "size": pick([4, 8])} if kind == "fixed" else kind


def schema_of(seed, slips):
    steady, slip = random.Random(seed), random.Random(-seed)

    def pick(options):
        chosen = steady.random()
        return slip.choice(options) if slip.random() < slips else options[int(chosen * len(options))]

    return some_type(pick)


def test_the_verdict_is_the_checkers():
    verdicts = []
    for seed in range(1, 800):
        given = [schema_of(seed, slips) for slips in (0, 0.1)]
        try:
            old, new = (avro.schema.parse(json.dumps(schema)) for schema in given)
        except avro.errors.SchemaParseException:  # A union has a type twice, or another union.
            continue
        expected = {
            side
            for side, reader, writer in (("consumers", old, new), ("producers", new, old))
            if ReaderWriterCompatibilityChecker().get_compatibility(reader, writer).incompatibilities
        }
        changes = avro_schemas.compare(*map(avro_schemas.parsed, given))
        assert {side for change in changes for side in change.breaks} == expected, given
        verdicts.append(frozenset(expected))
    assert len(set(verdicts)) == 4
