import json
import subprocess
import sys

import pytest
import yaml

from tests.contracts.support import ORDERS, contract_at, run, saved

NOBODY, CONSUMERS, PRODUCERS, BOTH = set(), {"consumers"}, {"producers"}, {"consumers", "producers"}


def broken(old, new):
    ran = run("contract", "diff", old, new, "--json")
    found = json.loads(ran.stdout)
    sides = {side for change in found["changes"] for side in change["breaks"]}
    assert found["changes"]
    assert (ran.exit_code, found["breaking"]) == (3 if sides else 0, bool(sides))
    return sides


def both_ways(old, new):
    return [broken(old, new), broken(new, old)]


TIGHTER, UNKNOWN, HARMLESS, OPTIONAL = [PRODUCERS, CONSUMERS], [BOTH, BOTH], [NOBODY, NOBODY], [NOBODY, CONSUMERS]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("", "required: true", TIGHTER),
        ("", "unique: true", TIGHTER),
        ("enum: [{value: a}, {value: b}]", "enum: [{value: a}]", TIGHTER),
        ("enum: [{value: a}]", "enum: [{value: b}]", UNKNOWN),
        ("physicalType: bigint", "physicalType: int", TIGHTER),
        ("physicalType: 'decimal(12,2)'", "physicalType: 'decimal(10,2)'", TIGHTER),
        ("physicalType: 'varchar(9)'", "physicalType: 'varchar(5)'", TIGHTER),
        ("logicalType: string", "logicalType: date", UNKNOWN),
        ("", "physicalName: b", [CONSUMERS, CONSUMERS]),
        ("logicalTypeOptions: {maximum: 10}", "logicalTypeOptions: {maximum: 9}", TIGHTER),
        ("logicalTypeOptions: {maximum: 9}", "logicalTypeOptions: {exclusiveMaximum: 9}", TIGHTER),
        ("logicalTypeOptions: {minimum: '2020-01-01'}", "logicalTypeOptions: {minimum: '2021-01-01'}", TIGHTER),
        ("logicalTypeOptions: {pattern: a}", "logicalTypeOptions: {pattern: b}", UNKNOWN),
        (
            "quality: [{metric: nullValues, mustBeLessThan: 9}]",
            "quality: [{metric: nullValues, mustBeLessThan: 5}]",
            TIGHTER,
        ),
        ("", "quality: [{metric: nullValues, mustBe: 0, severity: warning}]", HARMLESS),
        ("", "quality: [{type: text, description: Good}]", HARMLESS),
        ("", "quality: [{type: custom, engine: soda, implementation: x}]", UNKNOWN),
        ("relationships: [{to: t.a}]", "relationships: [{to: t.b}]", UNKNOWN),
        ("items: {properties: [{name: x}]}", "items: {properties: [{name: x, required: true}]}", TIGHTER),
        ("", "}, {name: b, logicalType: array, logicalTypeOptions: {maxItems: 2}", OPTIONAL),
        ("", "}, {name: b, properties: [{name: x, required: true}]", OPTIONAL),
        ("", "}, {name: b, required: true", TIGHTER),
    ],
)
def test_contracts(tmp_path, old, new, expected):
    files = (contract_at(tmp_path / f"{n}.yaml", f"{{name: a, {keys}}}") for n, keys in enumerate([old, new]))
    assert both_ways(*files) == expected


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("{check: not_null, column: a, action: flag}", "{check: not_null, column: a}", TIGHTER),
        ("{check: not_null, column: a}", "{check: not_null, column: a, action: stop}", [PRODUCERS, NOBODY]),
        ("{check: not_null, column: a}", "{check: not_null, column: a, stop_above: 5%}", [PRODUCERS, NOBODY]),
        ("{check: not_null, column: a, where: b}", "{check: not_null, column: a}", TIGHTER),
        ("{check: not_in_set, column: a, values: [1]}", "{check: not_in_set, column: a, values: [1, 2]}", TIGHTER),
        ("{check: freshness, column: a, max_age: 2d}", "{check: freshness, column: a, max_age: 36h}", TIGHTER),
        ("{check: unique, column: a}", "{check: unique, column: a, scope: target}", TIGHTER),
        ("{name: r, expr: a > 1}", "{name: r, expr: a > 2}", UNKNOWN),
        ("{name: r, expr: a > 1, action: warn}", "{name: r, expr: a > 2, action: warn}", HARMLESS),
    ],
)
def test_gate_files(tmp_path, old, new, expected):
    head = "name: g\nsource: {path: '${unset}'}\ntarget: {path: '${unset}'}"
    files = (saved(tmp_path / f"{n}.yml", f"{head}\nrules: [{rule}]") for n, rule in enumerate([old, new]))
    assert both_ways(*files) == expected


DECIMAL = "logicalType: decimal, precision: 9, scale: 2"


def typed(kind, keys):
    return f"{{name: b, type: {{type: {kind}, {keys}}}}}"


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("", "{name: b, type: ['null', string], default: null}", HARMLESS),
        ("", "{name: b, type: ['null', string]}", TIGHTER),
        ("{name: b, type: long, default: 0}", "{name: b, type: long}", HARMLESS),
        ("{name: a, type: long}", "{name: b, type: long, aliases: [a]}", [CONSUMERS, PRODUCERS]),
        ("{name: a, type: long, default: 0}", "{name: b, type: long, aliases: [a]}", HARMLESS),
        ("{name: b, type: string}", "{name: b, type: bytes}", HARMLESS),
        ("{name: b, type: other.Address}", "{name: b, type: {type: other.Place}}", UNKNOWN),
        (typed("bytes", DECIMAL), typed("fixed, name: F, size: 8", DECIMAL), UNKNOWN),
        (typed("bytes", DECIMAL), typed("bytes", DECIMAL.replace("scale: 2", "scale: 3")), UNKNOWN),
        (typed("bytes", DECIMAL), typed("bytes", DECIMAL.replace("precision: 9", "precision: 8")), TIGHTER),
        (typed("fixed, size: 8", "name: F"), typed("fixed, size: 8", "name: G"), UNKNOWN),
        (
            typed("fixed, size: 8", "name: F"),
            typed("fixed, size: 8", "name: G, aliases: [shop.F]"),
            [CONSUMERS, PRODUCERS],
        ),
        ("{name: b, type: ['null', long]}", "{name: b, type: long}", TIGHTER),
        ("{name: b, type: {type: array, items: long}}", "{name: b, type: {type: array, items: int}}", TIGHTER),
        ("{name: b, type: long}", "{name: b, type: {type: long, logicalType: timestamp-millis}}", UNKNOWN),
        (
            "{name: b, type: {type: enum, name: E, symbols: [A, B]}}",
            "{name: b, type: {type: enum, name: E, symbols: [A]}}",
            TIGHTER,
        ),
    ],
)
def test_avro(tmp_path, old, new, expected):
    def schema(field):
        fields = yaml.safe_load(f"[{{name: next, type: ['null', shop.Order]}}, {field}]")
        return {"type": "record", "name": "Order", "namespace": "shop", "fields": fields}

    from_registry = {"subject": "orders-value", "version": 1, "schema": json.dumps(schema(old))}
    assert both_ways(saved(tmp_path / "old.json", from_registry), saved(tmp_path / "new.avsc", schema(new))) == expected


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("type: number", "type: integer", TIGHTER),
        ("anyOf: [{type: string, maxLength: 2}, {type: 'null'}]", "type: string, maxLength: 2", TIGHTER),
        ("minimum: 1", "minimum: 1, exclusiveMinimum: true", TIGHTER),
        ("enum: [1, '1']", "const: 1", TIGHTER),
        ("properties: {x: {}}", "properties: {x: {}}, required: [x]", TIGHTER),
        ("properties: {}", "properties: {x: {type: string}}", OPTIONAL),
        ("additionalProperties: false", "additionalProperties: false, properties: {x: {}}", [CONSUMERS, CONSUMERS]),
        ("$ref: one.json", "$ref: other.json", UNKNOWN),
        ("not: {type: string}", "not: {type: number}", UNKNOWN),
    ],
)
def test_json_schema(tmp_path, old, new, expected):
    def schema(keys):
        node = {"properties": {"a": {"items": {"$ref": "#/$defs/a"}}, "next": {"$ref": "#/$defs/node"}}}
        return {"$ref": "#/$defs/node", "$defs": {"node": node, "a": yaml.safe_load(f"{{{keys}}}")}}

    assert both_ways(*(saved(tmp_path / f"{n}.json", schema(keys)) for n, keys in enumerate([old, new]))) == expected


def test_the_listing_names_the_object_and_the_side(tmp_path):
    text = ORDERS.read_text().replace('{value: "NO"}, ', "").replace("value: 4,", "value: 5,")
    assert run("contract", "diff", ORDERS, saved(tmp_path / "new.yaml", text)).stdout.splitlines() == [
        'breaks producers: orders.country: rule country_in_set: values lost ["NO"]',
        "breaks consumers: orders.placed: rule placed_freshness: max_age changed from 4 days to 5 days",
        "2 changes to fields and rules, 2 breaking",
    ]


def test_a_table_may_gain_its_schema_but_not_another_name(tmp_path):
    tables = ("orders", "silver.orders", "gold.orders")
    bare, silver, gold = (contract_at(tmp_path / name, "{name: a}", f"physicalName: {name}") for name in tables)
    assert run("contract", "diff", bare, silver).exit_code == 0
    assert broken(silver, gold) == BOTH


def test_a_gate_equals_its_export(tmp_path):
    gate = saved(tmp_path / "g.yml", run("odcs", ORDERS, "--object", "orders").stdout)
    exported = saved(tmp_path / "c.yaml", run("contract", "export", gate).stdout)
    assert run("contract", "diff", gate, exported).stdout.startswith("0 changes")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"type": ', "valid JSON"),
        ('{"type": "record", "name": "A", "fields": [{"name": "a"}]}', "not a well-formed schema"),
        ('{"$ref": "#/nowhere"}', "not a well-formed schema"),
        ('{"schemaType": "PROTOBUF", "schema": "message A {}"}', "not an Avro or JSON schema"),
        ('{"type": "object"}', "cannot be compared"),
    ],
)
def test_bad_input_is_bad_usage(tmp_path, content, message):
    ran = run("contract", "diff", ORDERS, saved(tmp_path / "new.json", content))
    assert (ran.exit_code, message in ran.output) == (2, True)


def test_it_needs_no_spark():
    code = "import sys; sys.modules['pyspark'] = None; from spark_quality.cli.commands.contract import app; app()"
    ran = subprocess.run([sys.executable, "-c", code, "diff", ORDERS, ORDERS], capture_output=True, text=True)
    assert (ran.returncode, ran.stdout) == (0, "0 changes to fields and rules, 0 breaking\n")


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        ("target: {path: /t, mode: overwrite}", UNKNOWN),
        ("target: {path: /u}", UNKNOWN),
        ("target: {path: /t}\nmonitors: [{metric: row_count, action: stop}]", UNKNOWN),
        ("target: {path: /t}\nmonitors: [row_count]", HARMLESS),
    ],
)
def test_the_settings_of_gate_files(tmp_path, new, expected):
    files = (saved(tmp_path / f"{n}.yml", f"name: g\n{keys}") for n, keys in enumerate(["target: {path: /t}", new]))
    assert both_ways(*files) == expected


def test_one_gate_in_two_folders_is_unchanged(tmp_path):
    files = (saved(tmp_path / folder / "g.yml", "name: g\ntarget: {path: lake/t}") for folder in ("old", "new"))
    assert json.loads(run("contract", "diff", *files, "--json").stdout)["changes"] == []
