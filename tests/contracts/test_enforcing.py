from datetime import datetime, timezone

import spark_quality as sq
from tests.contracts.support import ORDERS, contract_at
from tests.support import frame, gate_at


def item(sku="'a'", link="'urn:a%20b'"):
    return f"named_struct('sku', {sku}, 'link', {link})"


GOOD = {
    "country": "'NO'",
    "code": "'123'",
    "amount": "'1.05'",
    "placed": "'31.01.2026'",
    "customer": "1",
    "address": "named_struct('host', 'a.example')",
    "items": f"array({item()})",
}
CASES = [  # The id, what differs from a good row, and the rules that it breaks.
    (0, {}, []),
    (1, dict.fromkeys(GOOD.keys() - {"code"}, "NULL"), []),
    (2, {}, ["id_unique"]),
    (2, {"country": "'DEU'"}, ["id_unique", "country_in_set", "country_length"]),
    (3, {"code": r"'123\n'", "amount": "'0'"}, ["code_matches", "amount_between"]),
    (4, {"code": "'n/a'", "amount": "'1.01'"}, ["code_matches", "code_not_in_set", "amount_multiple_of"]),
    (5, {"code": "NULL", "amount": "'x'"}, ["code_not_in_set", "amount_type"]),
    (6, {"placed": "'31.12.2019'", "customer": "9"}, ["placed_between", "customer_references"]),
    (7, {"address": "named_struct('host', NULL)", "items": "array()"}, ["address.host_not_null", "items_array_size"]),
    (8, {"items": f"array({item()}, {item('NULL', repr('a b'))})"}, ["items[].sku_not_null", "items[].link_format"]),
    (9, {"items": f"array({item()}, {item()})"}, ["items_unique_items"]),
    (10, {"address": "named_struct('host', '-a')", "placed": "'2026-01-31'"}, ["address.host_format", "placed_type"]),
]


def test_each_part_of_the_contract_fails_on_bad_data_alone(spark):
    rows = (", ".join([str(key), *(GOOD | changes).values()]) for key, changes, _ in CASES)
    result = sq.Gate(name="orders", contract=ORDERS).dry_run(
        frame(spark, ", ".join(["id", *GOOD]), *rows),
        references={"customers": frame(spark, "customer_id", "1")},
        as_of=datetime(2026, 2, 10, tzinfo=timezone.utc),
    )
    found = result.violations.select("id", "_dq_violations.rule").collect()
    assert sorted((key, sorted(rules)) for key, rules in found) == sorted((k, sorted(r)) for k, _, r in CASES if r)
    failed = {"codes", "largest", "by_name", "placed_freshness"}
    passed = {"few_codes", "repeats", "row_count", "contract_fields", "id_not_null"}
    assert {name: result.rules[name].status for name in failed | passed} == {
        **dict.fromkeys(failed, "failed"),
        **dict.fromkeys(passed, "passed"),
    }


def test_a_batch_that_lacks_a_contracted_field_stops(spark, tmp_path):
    changes = {"items": "array(named_struct('link', 'a:b'))"}
    columns = {key: value for key, value in (GOOD | changes).items() if key != "country"}
    batch = frame(spark, ", ".join(["id", *columns]), ", ".join(["1", *columns.values()]))
    result = gate_at(tmp_path / "orders", contract=ORDERS).dry_run(batch)
    assert result.status == "stopped"
    assert result.stop_reasons[0].endswith("it lacks country, items[].sku")


def test_a_contract_of_fields_alone_passes_a_batch_that_has_them(spark, tmp_path):
    gate = sq.Gate(name="orders", contract=contract_at(tmp_path / "c.yaml", "{name: id, logicalType: integer}"))
    assert gate.dry_run(spark.range(2)).rules["contract_fields"].status == "passed"


NESTED = {  # A physical type, a value in which @ is a struct and % its field, and the path of that field.
    "a": ("struct<value:bigint>", "@", "value"),
    "b": ("ARRAY<STRUCT<value INT64>>", "array(@)", "[].value"),
    "c": ("map<string,struct<value:bigint,z:int>>", "map('k', named_struct('z', 1, %))", "[].value"),
    "d": ("struct<x:array<array<struct<value:bigint>>>>", "named_struct('x', array(array(@)))", "x[][].value"),
    "e": (
        "array<map<string,map<int,array<struct<value:int>>>>>",
        "array(map('k', map(1, array(@))))",
        "[][][][].value",
    ),
}


def test_the_fields_that_only_a_physical_type_names_are_required_at_every_depth(spark, tmp_path):
    properties = [f"{{name: {name}, physicalType: '{kind}'}}" for name, (kind, *_) in NESTED.items()]
    properties += ["{name: f, physicalType: 'map<struct<value:int>,int>'}"]
    gate = sq.Gate(name="orders", contract=contract_at(tmp_path / "c.yaml", ", ".join(properties)))

    def stops(field, key="'value', 1"):
        values = ", ".join(value for _, value, _ in NESTED.values()).replace("@", "named_struct(%)").replace("%", field)
        return gate.dry_run(frame(spark, "a, b, c, d, e, f", f"{values}, map(named_struct({key}), 1)")).stop_reasons

    (of_key,) = stops("'value', 1", key="'other', 1")
    assert of_key.startswith("f_has_type")
    (of_fields,) = stops("'other', 'x'")
    lacking = ", ".join(f"{name}{'.' * (path[0] != '[')}{path}" for name, (*_, path) in NESTED.items())
    assert of_fields.endswith(f"it lacks {lacking}")


def test_named_formats_and_a_propertys_own_enum_are_enforced(spark, tmp_path):
    properties = """{name: day, logicalType: date, logicalTypeOptions: {format: date}},
    {name: code, enum: [{value: a}], quality: [{id: few, metric: invalidValues, mustBeLessThan: 2},
    {id: fewer, metric: invalidValues, mustBeLessThan: 1, unit: percent}]}"""
    gate = sq.Gate(name="orders", contract=contract_at(tmp_path / "c.yaml", properties))
    found = gate.dry_run(frame(spark, "day, code", "'2026-01-31', 'b'", "'31.01.2026', 'a'", "NULL, NULL")).rules
    assert [found[name].status for name in ("day_type", "few", "fewer")] == ["failed", "passed", "failed"]
