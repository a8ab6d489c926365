import pytest

from spark_quality.config import loading
from tests.contracts.support import ORDERS, contract_at, saved

HEAD = "id: orders, version: '1'"


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        (
            "quality: [{metric: nullValues, mustBeGreaterThan: 1, mustBeLessThan: 5}]",
            "properties[0].quality[0]: should have exactly one of mustBe, mustNotBe",
        ),
        ("logicalType: map, map: {value: {logicalType: string}}", "properties[0].map: 'key' is a required property"),
        ("items: {properties: [{name: b, logicalType: map}]}", "items.properties[0]: 'map' is a required property"),
        ("enum: [a]", "enum[0]: should be object"),
    ],
)
def test_a_contract_that_the_standard_refuses_is_enforced_with_a_warning(tmp_path, caplog, keys, said):
    path = contract_at(tmp_path / "c.yaml", f"{{name: a, required: true, {keys}}}", top=HEAD)
    assert "a_not_null" in [rule.name for rule in loading.from_dict({"name": "g", "contract": path}).rules]
    (record,) = caplog.records
    assert (record.levelname, record.message.count(f"  - {path}:"), said in record.message) == ("WARNING", 1, True)


def test_valid_contracts_of_each_version_give_no_warning(tmp_path, caplog):
    former = """apiVersion: v3.0.2
kind: DataContract
id: a
version: 1.0.0
schema:
- name: a
  properties:
  - {name: n, required: True, logicalType: number, logicalTypeOptions: {minimum: 0.50, exclusiveMinimum: true}}
  - {name: m, logicalType: number, logicalTypeOptions: {multipleOf: 0.50}}
  - {name: untyped, quality: [{type: library, rule: validValues, validValues: [a]}]}
"""
    assert loading.read_contract(ORDERS).objects
    assert loading.read_contract(saved(tmp_path / "c.yaml", former)).objects
    assert caplog.text == ""


def test_a_warning_quotes_no_value(tmp_path, caplog):
    servers = "servers: [{server: s, type: postgres, host: [hunter2], port: hunter2}], team: hunter2"
    loading.read_contract(contract_at(tmp_path / "c.yaml", "{name: a}", top=f"{HEAD}, {servers}"))
    assert "servers[0].host: should be string" in caplog.text
    assert "hunter2" not in caplog.text
