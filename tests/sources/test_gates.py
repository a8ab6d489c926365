"""What a gate's settings do to the reading of its files."""

import json
import random
from decimal import Decimal

import pytest
from pyspark.sql import types as T
from pyspark.sql.functions import expr

import spark_quality as sq
from spark_quality import sources
from spark_quality.rules import Between, NotNull
from spark_quality.runs import source_stream
from spark_quality.runs.inputs import read_source
from tests.support import assert_rows, gate_at, stored

EUROS = {"type": "decimal(18,3)", "decimal": ",", "thousands": "."}


@pytest.fixture
def arrive(spark, tmp_path):
    """Save a file, and return a gate that has it as its source, and the batch."""

    def arrive(name, content, *rules, options=None, **settings):
        (tmp_path / name).write_text(content)
        source = {"path": str(tmp_path / name), "options": options or {}}
        gate = gate_at(tmp_path / "t", *rules, source=source, **settings)
        return gate, read_source(spark, gate._spec)

    return arrive


def table(spark, tmp_path):
    return spark.read.format("delta").load(str(tmp_path / "t"))


def messages(result):
    return {row.id: row._dq_violations[0].message for row in result.violations.collect()}


def test_a_first_row_is_never_quoted_as_a_header(spark, tmp_path, arrive):
    with pytest.raises(sq.ConfigError, match=r"a\.csv seems to have no header") as caught:
        arrive("a.csv", "1,ann@example.com\n2,bob@example.com", NotNull(column="id"), sensitive=["email"])
    assert "ann@" not in str(caught.value)
    own = spark.read.csv(str(tmp_path / "a.csv"), header=True)
    with pytest.raises(sq.ConfigError, match="no header") as caught:
        gate_at(tmp_path / "t", NotNull(column="id"), sensitive=["email"]).dry_run(own)
    assert "ann@" not in str(caught.value)


@pytest.mark.parametrize(
    ("first_line", "settings", "is_refused"),
    [
        ("1,ann@example.com,web", {"sensitive": ["email"]}, True),
        ("1,ann@example.com,email", {"sensitive": ["email"]}, True),
        ("ID,email,a,b,c", {"sensitive": ["email"]}, False),
        ("id,phone", {"sensitive": ["email"]}, False),
        ("1,ann@example.com,web", {}, False),
        ("1,ann@example.com,web", {"schema": {"on_new_column": "ignore"}}, True),
        ("id,a,b", {"schema": {"on_new_column": "add"}}, False),
    ],
)
def test_which_first_lines_are_no_header(first_line, settings, is_refused):
    columns = [T.StructField(name, T.StringType()) for name in ("id", "email", "channel")]
    expected = sources.Expected.of(sq.Gate(name="g", **settings)._spec, columns)
    assert expected.is_no_header(first_line.split(",")) == is_refused


def test_the_message_for_a_short_row_names_the_option(arrive):
    gate, batch = arrive("a.csv", "id,note\n1,a\n2")
    assert "padShortRows: true" in messages(gate.dry_run(batch))[None]


@pytest.mark.matrix("spark35")
def test_numbers_with_marks(spark):
    pick = random.Random(5)
    numbers = [Decimal(pick.randrange(-(10**digits), 10**digits)) / 1000 for digits in range(1, 16) for _ in range(9)]
    good = {f"{number:,}".translate(str.maketrans(",.", ".,")): number for number in numbers}
    good |= {"5,2": Decimal("5.2"), "1234": 1234, " 1.234,50 ": Decimal("1234.5"), "12.34.567": 1234567, " ": None}
    bad = ["1.5", "1,234.50", "0.123", "1.23,4", "1.2345", "1,2,3", ".123", "1 234", ",", "1,2345"]
    rows = ", ".join(f"('{text}')" for text in (*good, *bad))
    batch = spark.sql(f"SELECT text AS id, text AS n, '1\u202f234.5' AS m FROM VALUES {rows} AS t(text)")
    gate = sq.Gate(name="g", schema={"columns": {"n": EUROS, "m": {"type": "double", "thousands": " "}}})
    with gate.split(batch) as parts:
        assert {row.id: (row.n, row.m) for row in parts.valid.collect()} == {
            text: (n, 1234.5) for text, n in good.items()
        }
        assert (
            parts.invalid.where("id = '1.5'").first()._dq_violations[0].message
            == "n is not a number written like 1.234,5"
        )


def test_a_json_number_is_not_read_by_the_marks(arrive):
    lines = '{"id": 1, "n": 1.234}\n{"id": 2, "n": "1.234"}'
    gate, batch = arrive("a.json", lines, Between(column="n", max=2), schema={"columns": {"n": EUROS}})
    assert list(messages(gate.dry_run(batch))) == [2]


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ({"type": "string", "decimal": ","}, "for number types"),
        ({"type": "int", "thousands": "."}, "must differ"),
        ({"type": "int", "expr": "1", "optional": True}, "cannot be optional"),
    ],
)
def test_keys_that_do_not_go_together(column, message):
    with pytest.raises(sq.ConfigError, match=message):
        sq.Gate(name="g", schema={"columns": {"a": column}})


def test_a_gate_without_the_new_keys_keeps_the_fingerprint_of_the_first_release():
    gate = sq.Gate(name="g", schema={"columns": {"a": "int", "d": {"type": "date", "formats": "d.M.yyyy"}}})
    assert gate._spec._fingerprint == "a67825c31e158cc67c687ba34aebd5d2"


def test_an_optional_column_may_be_missing(spark, tmp_path, arrive):
    gate, batch = arrive("a.csv", "id\n1", schema={"columns": {"coupon": "int"}})
    with pytest.raises(sq.ConfigError, match=r"Choose from: id\. .*optional: true"):
        gate.dry_run(batch)
    columns = {"coupon": {"type": "int", "optional": True}, "off": {"type": "int", "expr": "coalesce(coupon, 0)"}}
    rule = Between(column="coupon", min=1, action="stop")
    gate = gate_at(tmp_path / "t", rule, schema={"columns": columns, "on_missing_column": "stop"})
    gate.write(batch)
    assert_rows(table(spark, tmp_path), "id, coupon, off", "'1', int(NULL), 0")
    again = gate.dry_run(batch)
    assert (again.drift, again.rows.written) == ((), 1)


@pytest.mark.slow
def test_a_merge_keeps_an_optional_column_that_the_batch_lacks(spark, tmp_path, arrive):
    optional, merge = {"type": "int", "optional": True}, {"mode": "merge", "keys": ["id"]}
    gate, batch = arrive("a.csv", "id,n,coupon\n1,a,5", target=merge, schema={"columns": {"coupon": optional}})
    gate.write(batch)
    schema = {"columns": {"coupon": optional, "later": optional}, "on_missing_column": "stop"}
    gate, batch = arrive("b.csv", "id,n\n1,b", target=merge, schema=schema)
    assert gate.write(batch).drift == ()
    assert stored(tmp_path / "t") == [{"id": "1", "n": "b", "coupon": 5}]


DAY_1 = {"id": 1, "items": [], "meta": {}, "note": None, "to": {"zip": 1, "tags": []}}
DAY_2 = {"id": 2, "items": [{"n": 1}], "meta": {"a": True}, "note": 5, "to": {"zip": 2, "tags": [3]}}


@pytest.mark.matrix("spark35", "connect")
def test_an_empty_value_fixes_no_type(spark, tmp_path, arrive):
    settings = {"schema": {"on_new_column": "add"}}
    gate, batch = arrive("a.json", json.dumps(DAY_1), NotNull(column="meta"), NotNull(column="to.tags"), **settings)
    assert {item.column for item in gate.write(batch).drift} == {"items", "meta", "note", "to.tags"}
    assert stored(tmp_path / "t") == [{"id": 1, "to": {"zip": 1}}]
    gate, batch = arrive("b.json", json.dumps(DAY_2), **settings)
    assert {item.column: item.new_type for item in gate.dry_run(batch).drift if item.action == "added"} == {
        "items": "array<struct<n:bigint>>",
        "meta": "struct<a:boolean>",
        "note": "bigint",
        "to.tags": "array<bigint>",
    }


@pytest.mark.slow
def test_nor_does_its_replay(spark, tmp_path, arrive):
    settings = {"schema": {"on_new_column": "add"}}
    lines = "\n".join(json.dumps(DAY_1 | {"id": n}) for n in (-1, -2))
    gate, batch = arrive("a.json", lines, Between(column="id", min=0), **settings)
    gate.write(batch)
    assert gate.export(spark, tmp_path / "pending.csv") == 2
    assert gate.replay(spark, fix=lambda rows: rows.withColumn("id", expr("id + 1"))).rows.written == 1
    assert table(spark, tmp_path).columns == ["id", "to"]
    gate.write(arrive("b.json", json.dumps(DAY_2), **settings)[1])
    assert gate.replay(spark, fix=lambda rows: rows.withColumn("id", expr("id + 2"))).rows.written == 1
    assert sorted(stored(tmp_path / "t"), key=lambda row: row["id"]) == [
        {"id": 0, "items": None, "meta": None, "note": None, "to": {"zip": 1, "tags": None}},
        DAY_1 | {"meta": {"a": None}},
        DAY_2,
    ]


@pytest.mark.slow
def test_a_replay_has_the_new_keys_and_can_split_a_short_row(spark, tmp_path, arrive):
    gate, batch = arrive("a.csv", 'id,n,note\n1,"1.234,5",a\n2,7', schema={"columns": {"n": EUROS["type"]}})
    assert gate.write(batch).rows.quarantined == 2
    gate = gate_at(tmp_path / "t", schema={"columns": {"n": EUROS, "coupon": {"type": "int", "optional": True}}})
    assert gate.replay(spark).rows.written == 1
    fields = {name: expr(f"from_csv(_corrupt_record, 'id string, n string').{name}") for name in ("id", "n")}
    gate.replay(spark, fix=lambda rows: rows.withColumns({**fields, "_corrupt_record": expr("NULL")}))
    assert {row["id"]: row["n"] for row in stored(tmp_path / "t")} == {"1": Decimal("1234.5"), "2": 7}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("a.csv", 'id,n,note\n1,"1.234,5"', {"padShortRows": True}),
        (
            "a.json",
            '{"items": [\n{"id": 1, "n": "1.234,5", "note": null}\n]}',
            {"multiLine": True, "recordsKey": "items"},
        ),
    ],
    ids=["csv", "json"],
)
def test_a_stream_of_files_has_the_same_options(spark, tmp_path, name, content, options):
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / name).write_text(content)
    source = {"path": str(tmp_path / "in"), "format": name[2:], "options": options}
    columns = {"id": "int", "n": EUROS, "coupon": {"type": "int", "optional": True}}
    gate = gate_at(tmp_path / "t", source=source, schema={"columns": columns})
    how = {"quarantine_batches": (), "every": None, "is_interrupted": lambda: False}
    list(source_stream.run(spark, gate._spec, str(tmp_path / "checkpoint"), **how))
    assert stored(tmp_path / "t") == [{"id": 1, "n": Decimal("1234.5"), "note": None, "coupon": None}]
