import json
import random
from decimal import Decimal

import pytest

from spark_quality import sources
from spark_quality.errors import ConfigError


@pytest.mark.usefixtures("ansi")
def test_a_broken_line_costs_one_row_in_every_query(load, split):
    bad = ['{"id": 2', "text", '{"id": 3}{"id": 4}', '{"id": 5},{"id": 6}', '{"id": 7}}', "null", "12", '{"id": 007}']
    bad += ['{"id": 8, "id": 9}', '{"id": 8, "ID": 9}', "{'id': 1}", '{"id": 1, "to": 1.50}', '[{"id": 1}] x', "{1: 2}"]
    lines = ['\ufeff{"id": 1, "to": {"city": "Köln"}}', "", *bad, '[{"Id": 2}, {"id": 3, "TO": {"City": "x"}}]', "[]"]
    frame = load({"a.jsonl": "\r\n".join(lines)}, "id int, to struct<city: string>")
    assert frame.columns == ["id", "to", sources.CORRUPT]
    assert split(frame) == ([("1", ("Köln",)), ("2", None), ("3", ("x",))], sorted(bad))
    assert frame.where(f"{sources.CORRUPT} IS NOT NULL").count() == len(bad)
    assert sources.is_text(frame.select("id"))
    assert len(frame.inputFiles()) == 1


@pytest.mark.usefixtures("ansi")
def test_no_digit_is_lost(load):
    cases = {
        "declared": ("1.10", "12345678901234567890.123456789", "string", ["1.10", "12345678901234567890.123456789"]),
        "whole": ("-1", "9007199254740993", "bigint", [-1, 9007199254740993]),
        "big": ("1", "9" * 30, "decimal(38,0)", [1, Decimal("9" * 30)]),
        "real": ("2e23", "0.30000000000000004", "double", [2e23, 0.30000000000000004]),
        "edge": ("0.0", "-Infinity", "double", [0, float("-inf")]),
        "fine": ("1", "0.1234567890123456789", "string", ["1", "0.1234567890123456789"]),
        "both": ("0.5", "9007199254740993", "string", ["0.5", "9007199254740993"]),
        "huge": ("1", "1e999", "string", ["1", "1e999"]),
        "mixed": ('"a \\"1.0\\" 2"', '{"x":1.10}', "string", ['a "1.0" 2', '{"x":1.10}']),
        "nested": (
            '[{"x": [1, 2]}]',
            '[{"X": [0.5]}, null]',
            "array<struct<x:array<double>>>",
            [[([1, 2],)], [([0.5],), None]],
        ),
        "a.`b` 1": ("true", "null", "boolean", [True, None]),
    }
    lines = ["{" + ", ".join(f'"{name}": {case[n]}' for name, case in cases.items()) + "}" for n in (0, 1)]
    frame = load({"a.json": "\n".join(lines)}, "DECLARED decimal(38,9)")
    rows = frame.collect()
    for index, (name, (*_, dtype, values)) in enumerate(cases.items()):
        assert (name, frame.dtypes[index][1].lower(), [row[index] for row in rows]) == (name, dtype, values)


def test_known_columns_give_the_shape(load, split):
    known = "a struct<x: int, y: array<date>>, b array<struct<n: int>>, m map<string, int>, s string, gone int"
    frame = load({"a.json": '{"a": null, "b": [{"N": 1, "new": 2}], "m": {"k": 1, "K": "x"}, "s": {"z": true}}'}, known)
    assert dict(frame.dtypes[:-1]) == {
        "a": "struct<x:string,y:array<string>>",
        "b": "array<struct<n:string,new:bigint>>",
        "m": "map<string,string>",
        "s": "struct<z:boolean>",
    }
    assert split(frame) == ([(None, [("1", 2)], {"k": "1", "K": "x"}, (True,))], [])


def test_documents_of_many_lines(load, split):
    files = {
        "list.json": '\ufeff[\n {"n": 1.10},\n {"n": 2},\n 3.0, null\n]',
        "one.json": json.dumps({"n": 3}, indent=2),
        "torn.json": '[\n{"n": 4},',
    }
    frame = load(files, multiLine=True, primitivesAsString=True)
    assert split(frame) == ([("1.10",), ("2",), ("3",)], ["3.0", files["torn.json"], "null"])


def test_an_array_gives_its_elements_as_they_were_written(load, split):
    pick = random.Random(3)
    texts = ["".join(pick.choices('[]{},:"\\ 1é\n', k=pick.randrange(8))) for _ in range(8000)]
    document = json.dumps([{"n": n, "v": [{"s": text}]} for n, text in enumerate(texts)], indent=1)
    frame = load({"a.json": document[:-1] + ', {"n": 1.0.0} , "x", {} {}]'}, multiLine=True)
    good, bad = split(frame)
    assert ([(n, v[0].s) for n, v in sorted(good)], bad) == (list(enumerate(texts)), ['"x"', '{"n": 1.0.0}', "{} {}"])


def test_records_under_a_key(load, split):
    bad = ['{"error": "busy"}', '{"data": {"items": [{"n": 8}], "items": [{"n": 9}]}}', '{"data": {"items": [{"n": 7},']
    pages = [
        '{"items": [{"n": 0}], "note": "\\"data\\": [", "data": {"of": {"items": [1]}, "Items": [{"n": 1}, {"n": 2}]}}',
        '{"data": {"items": [{"n": 3}], "next": [{"n": 0}]}, "more": [{"n": 0}]}',
        '{"data": {"items": []}}',
        '{"data": {"items": null}}',
    ]
    frame = load({"a.json": "\n".join([*pages, *bad])}, recordsKey="data.items")
    assert split(frame) == ([(1,), (2,), (3,)], sorted(bad))
    wrapped = '{"count":2,"items":[\n{"n":1},\n{"n":2}\n]}\n'
    assert split(load({"a.json": wrapped}, recordsKey="items", multiLine=True)) == ([(1,), (2,)], [])


def test_a_record_that_is_cut_short_or_too_deep_costs_one_row(load, split):
    deep = ['{"a":' * levels + "1" + "}" * levels for levels in (33, 20_000)]
    bad = ['{"n": 1, "a": [', *deep, '{"s": "' + '\\"' * 200_000]
    assert split(load({"a.json": "\n".join([*bad, '{"n": 2}'])})) == ([(2,)], sorted(bad))


def test_the_deepest_record_loads(load):
    frame = load({"a.json": '{"a":[' * 16 + "1" + "]}" * 16})
    assert frame.selectExpr(".".join(["a[0]"] * 16)).first()[0] == 1


def test_nothing_but_broken_lines(load, split):
    assert split(load({"a.json": "id,name"})) == ([], ["id,name"])


@pytest.mark.parametrize(
    ("content", "options", "remedy"),
    [
        ('[\n{"n": 1}\n]', {}, "multiLine: true"),
        ('{\n"n": 1\n}', {}, "multiLine: true"),
        ('{"count":3,"items":[\n{"n":1},\n{"n":2},\n{"n":3}\n]}', {}, "multiLine: true.*recordsKey"),
        ('{"count":3,"items":[\n{"n":1},\n{"n":2},\n{"n', {}, "multiLine: true"),
        ('{"n": 1,\n "m": 2}', {}, "multiLine: true"),
        ('{"items": [{"n": 1}]}', {"recordsKey": "item"}, "no array under the key item"),
        pytest.param(json.dumps({"m": dict.fromkeys(range(5000))}), {}, "declare it as a map", id="wide"),
        ('{"n": 1}\n{"n": 2}', {"multiLine": True}, "remove the option multiLine"),
        (('{"n": "' + "x" * 200 + "é" + "x" * 200 + '"}').encode("cp1252"), {}, "encoding"),
    ],
)
def test_a_file_that_would_be_misread_is_named_with_the_remedy(load, content, options, remedy):
    with pytest.raises(ConfigError, match=rf"a\.json .*{remedy}"):
        load({"a.json": content}, **options)
