import re

import pytest
import yaml

from spark_quality import ConfigError
from spark_quality.config import loading
from spark_quality.contracts.patterns import matching
from spark_quality.contracts.translation import demand, entry_of
from tests.contracts.support import ORDERS, contract_at, run, saved


def load(path, **keys):
    return loading.from_dict({"name": "gate", "contract": path, **keys})


def rules_of(spec):
    return {rule.name: entry_of(rule) for rule in spec.rules if rule.name != "contract_fields"}


@pytest.mark.parametrize(
    ("keys", "kind", "rules"),
    [
        ("logicalType: number, physicalType: 'NUMBER(10, 2)'", "decimal(10,2)", []),
        ("logicalType: date, physicalType: timestamp", "timestamp", []),
        ("logicalType: timestamp, logicalTypeOptions: {timezone: false}", "timestamp_ntz", []),
        ("logicalType: object, physicalType: Name", None, []),
        ("logicalType: map, map: {key: {logicalType: string}, value: {logicalType: date}}", "map<string, date>", []),
        ("physicalType: 'VARCHAR(5)', logicalTypeOptions: {maxLength: 9}", "string", ["{check: length, max: 5}"]),
        (
            "logicalType: integer, logicalTypeOptions: {format: u8}",
            "smallint",
            ["{check: between, min: '0', max: '255'}"],
        ),
        ("logicalTypeOptions: {minimum: 1, exclusiveMinimum: true}", None, ["{check: between, exclusive_min: '1'}"]),
        ("logicalTypeOptions: {maximum: 1, exclusiveMaximum: false}", None, ["{check: between, max: '1'}"]),
        ("logicalTypeOptions: {minimum: 5, exclusiveMinimum: 1}", None, ["{check: between, min: '5'}"]),
        ("logicalType: date, physicalType: text", "string", ["{check: parses_as, type: date}"]),
        ("logicalType: date, logicalTypeOptions: {format: date}", "date", []),
        ("logicalType: date, logicalTypeOptions: {format: date-time}", "timestamp", []),
        ("logicalType: timestamp, logicalTypeOptions: {format: date-time}", "timestamp", []),
        (
            "logicalType: date, physicalType: text, logicalTypeOptions: {format: date-time}",
            "string",
            ["{check: parses_as, type: timestamp}"],
        ),
        ("enum: [{value: a}], quality: [{metric: invalidValues, mustBe: 0}]", None, ["{check: in_set, values: [a]}"]),
        (
            "logicalTypeOptions: {pattern: a}, quality: [{metric: invalidValues, mustBe: 0}]",
            None,
            ["{check: matches, pattern: a, anywhere: true}"],
        ),
        (
            """physicalType: "struct<x: varchar(2) NOT NULL COMMENT 'a, b', y: int>", properties: [{name: y}]""",
            "struct<`y`: int, `x`: string>",
            ["{check: not_null, column: a.x}", "{check: length, column: a.x, max: 2}"],
        ),
        ("required: 'True', quality: [{metric: nullValues, mustBeLessThan: 1}]", None, ["{check: not_null}"]),
        ("quality: [{rule: validValues, validValues: [a, null]}]", None, ["{check: in_set, values: [a]}"]),
        ("quality: [{rule: duplicateCount, mustBe: 0, severity: info}]", None, ["{check: unique, action: warn}"]),
    ],
)
def test_a_property_gives_its_type_and_rules(tmp_path, keys, kind, rules):
    spec = load(contract_at(tmp_path / "c.yaml", f"{{name: a, {keys}}}"))
    assert [column.type for column in spec.schema_policy.columns.values()] == [kind] * bool(kind)
    found = [{key: rule[key] for key in rule if key != "name"} for rule in rules_of(spec).values()]
    assert found == [{"column": "a", **yaml.safe_load(rule)} for rule in rules]


@pytest.mark.parametrize(
    ("pattern", "keys"),
    [
        (r"^a$|\$[$]", {"pattern": r"^a\z|\$[$]", "anywhere": True}),
        (r"[[&&\]]", {"pattern": r"[\[\&\&\]]", "anywhere": True}),
        ("^(?:a|b)$", {"pattern": "a|b"}),
        ("^(?:a)|(b)$", {"pattern": r"^(?:a)|(b)\z", "anywhere": True}),
    ],
)
def test_a_pattern_keeps_its_meaning_in_java(pattern, keys):
    assert matching(pattern) == keys


@pytest.mark.parametrize(
    ("level", "age"), [("1.5, unit: h", "5400 seconds"), ("PT5M", "5 minutes"), ("2, unit: yr", "2 years")]
)
def test_latency_is_freshness(tmp_path, level, age):
    top = f"slaProperties: [{{property: latency, value: {level}}}]"
    spec = load(contract_at(tmp_path / "c.yaml", "{name: day, logicalType: date, partitioned: true}", top=top))
    assert demand(rules_of(spec)["day_freshness"]) == {"check": "freshness", "column": "day", "max_age": age}


def test_what_cannot_be_enforced_is_listed_or_left_out_with_a_warning(tmp_path, caplog):
    path = contract_at(
        tmp_path / "c.yaml",
        """{name: a, requierd: true, required: true, logicalTypeOptions: {format: iban, pattern: '('}},
        {name: b, items: {unique: true}, relationships: [{to: 'other.yaml#/schema/x/properties/y'}, {to: orders.a}]}""",
        """quality: [{type: text},
        {type: custom, engine: soda, implementation: x},
        {metric: rowCount}, {id: extra, metric: rowCount, mustBe: 1, arguments: {where: x}},
        {id: stored, type: sql, query: select count(*) from db.orders, mustBe: 0}]""",
        "slaProperties: [{property: retention, value: 3}, {property: latency, value: 1, unit: d, element: t.x}]",
    )
    with pytest.raises(ConfigError) as error:
        load(path)
    labels = [
        *("a requierd", "a format", "a pattern", "b[] unique", "SLA retention", "SLA latency t.x"),
        *("b relationship to other.yaml#/schema/x/properties/y", "b relationship to orders.a"),
        *(f"orders quality {name}" for name in ("text", "custom", "rowCount", "extra", "stored")),
    ]
    assert re.findall(r"  - (.+?): ", str(error.value)) == labels
    assert list(rules_of(load({"path": path, "skip_unsupported": True}))) == ["a_not_null"]
    assert all(label in caplog.text for label in labels)
    assert run("odcs", path).exit_code == 2
    assert run("odcs", path, "--skip-unsupported").stdout.count("# Not translated") == len(labels)


def test_the_gates_own_rules_columns_and_references_win():
    spec = load(
        {"path": ORDERS, "object": "ORDERS", "action": "flag"},
        schema={"columns": {"AMOUNT": "double"}},
        references={"customers": {"table": "mine"}},
        rules=[{"check": "not_null", "columns": ["ID", "code"], "action": "drop"}],
    )
    actions = {rule.name.lower(): rule.action for rule in spec.rules}
    expected = {"id_not_null": "drop", "id_unique": "flag", "code_not_in_set": "warn", "contract_fields": "stop"}
    assert len(actions) == len(spec.rules)
    assert actions.items() >= expected.items()
    assert (spec.schema_policy.columns["AMOUNT"].type, "amount" in spec.schema_policy.columns) == ("double", False)
    assert spec.references["customers"].table == "mine"


def test_uniqueness_follows_the_target(tmp_path):
    path = contract_at(tmp_path / "c.yaml", "{name: id, primaryKey: true}")
    assert rules_of(load(path, target={"table": "t"}))["id_unique"]["scope"] == "target"
    assert list(rules_of(load(path, target={"table": "t", "mode": "merge", "keys": "ID"}))) == ["id_not_null"]


def test_the_path_starts_at_the_file_that_holds_it_and_the_fingerprint_follows_the_contract(tmp_path):
    def fingerprint(keys):
        path = contract_at(tmp_path / "base" / "c.yaml", f"{{name: a, {keys}}}")
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
        return loading.from_file(gate, {"kind": "int"})._fingerprint

    saved(tmp_path / "base" / "base.yml", "contract: c.yaml")
    own = "name: g\nextends: base/base.yml\ncontract: {action: drop}\nschema: {columns: {b: '${kind}'}}"
    gate = saved(tmp_path / "g.yml", own)
    assert fingerprint("required: true") == fingerprint("required: true, description: Words")
    assert len(set(map(fingerprint, ["required: true", "required: false", "logicalType: date", "unique: true"]))) == 4
    assert loading.from_file(gate, {"kind": "int"}).rules[-1].action == "drop"


def test_a_contracts_text_is_never_a_variable(tmp_path):
    path = contract_at(tmp_path / "c.yaml", "{name: a, enum: [{value: '${env:HOME}'}]}")
    imported = saved(tmp_path / "g.yml", run("odcs", path).stdout)
    assert load(path).rules[-1].values == loading.from_file(imported).rules[-1].values == ("${env:HOME}",)


def test_the_import_is_the_same_gate(tmp_path):
    imported = loading.from_file(
        saved(tmp_path / "g.yml", run("odcs", ORDERS, "--object", "orders").stdout), thorough=True
    )
    direct = load(ORDERS, target={"table": "lake.orders"})
    assert (imported._fingerprint, imported.references) == (direct._fingerprint, direct.references)


@pytest.mark.parametrize(
    ("key", "content", "message"),
    [
        ("nowhere.yaml", "", "g.yml:2: contract: there is no file .*nowhere.yaml"),
        ("{path: c.yaml, objekt: a}", "", "contract.objekt: unknown key. Did you mean 'object'"),
        ("[c.yaml]", "", "contract: should be a mapping"),
        ("c.yaml", "apiVersion: v2.2.0\nkind: DataContract", "c.yaml:1: this is not an ODCS contract"),
        ("c.yaml", "@\nschema: [{name: a}, {name: b}]", "several objects.*Choose from: a, b"),
        ("{path: c.yaml, object: order}", "@\nschema: [{name: orders}]", "Did you mean 'orders'"),
        ("c.yaml", "@\nschema: [{name: a, properties: [{name: x, required: 7}]}]", r"c.yaml:3: schema\[0\].*required"),
        ("c.yaml", "@\nschema: [{name: a, properties: [{required: true}]}]", "has no name"),
        ("c.yaml", "@\nschema: []\nschema: []", "this key is repeated"),
        ("c.yaml", "@\nschema: []", "nothing to enforce"),
    ],
)
def test_bad_input_is_explained(tmp_path, key, content, message):
    saved(tmp_path / "c.yaml", content.replace("@", "apiVersion: v3.0.2\nkind: DataContract"))
    with pytest.raises(ConfigError, match=message):
        loading.from_file(saved(tmp_path / "g.yml", f"name: g\ncontract: {key}"))


def test_a_restricted_property_is_sensitive_there_and_back(tmp_path):
    properties = "{name: a, logicalType: string, classification: Restricted}, {name: b, classification: public}"
    path = contract_at(tmp_path / "c.yaml", properties)
    gate = saved(tmp_path / "g.yml", "name: g\ncontract: c.yaml\nsensitive: c")
    assert loading.from_file(gate).sensitive == ("c", "a")
    exported = run("contract", "export", gate).stdout
    assert "ODCS has no place for: sensitive c" in exported
    assert load(saved(path, exported)).sensitive == ("a",)
    with pytest.raises(ConfigError, match="data contract and not a gate file"):
        loading.from_file(path)
