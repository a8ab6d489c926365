import ipaddress
import json
import random
from datetime import datetime, timezone

import phonenumbers
import pytest
from pyspark.sql import functions as F

import spark_quality as sq
from spark_quality import rules, sql
from spark_quality.testing import Case, assert_outcomes
from tests.support import breakers, frame

pytestmark = pytest.mark.matrix("spark35", "connect")

NOON = datetime(2026, 1, 31, 12, tzinfo=timezone.utc)
UUID = "123e4567-e89b-42d3-a456-426614174000"
# For each rule: texts that pass, and texts that fail.
TEXTS = [
    ({"check": "not_in_set", "values": ["n/a", 0]}, ["N/A", ""], ["n/a", "0"]),
    ({"check": "length", "min": 2, "max": 3}, ["ab", "éé😀"], ["a", "abcd", ""]),
    ({"check": "matches", "pattern": r"\d$", "anywhere": True}, ["a1"], ["1a"]),
    ({"check": "multiple_of", "factor": 0.05}, ["0.15", "-3", "1e2"], ["0.16", "x", "NaN"]),
    ({"check": "parses_as", "type": "int"}, ["7", " 7 "], ["1.5", "3e10", "x"]),
    ({"check": "parses_as", "type": "date", "formats": "dd/MM/yyyy"}, ["29/02/2024"], ["31/02/2024", "2024-02-29"]),
    ({"check": "not_in_future", "tolerance": "5min"}, ["2026-01-31 12:05:00"], ["2026-01-31 12:05:01", "soon"]),
    ({"check": "max_age", "age": "1 month"}, ["2025-12-31 12:00:00"], ["2025-12-31", "old"]),
    (
        {"check": "email"},
        ["a+b@example.com", "o'x.y@mail.example.co.uk", "josé@bücher.de"],
        ["a@example", "a..b@example.com", "a@b@example.com", "a b@example.com", "a@-x.com", "a@example.com\n", "a@1.2"],
    ),
    (
        {"check": "url"},
        ["https://example.com/a?b=%20#c", "HTTP://u:p@localhost:8080", "http://[::1]/", "http://192.0.2.1"],
        [
            "example.com",
            "ftp://example.com",
            "http://",
            "http://a b",
            "http://x/a b",
            "http://x:70000",
            "http://999.1.1.1",
        ],
    ),
    ({"check": "uuid"}, [UUID, UUID.upper()], [f"{UUID}\n", UUID.replace("-", ""), UUID[:-1] + "g"]),
    ({"check": "uuid", "version": 1}, [UUID.replace("42d3", "12d3")], [UUID]),
    ({"check": "ip_address", "version": 4}, ["192.0.2.1"], ["::1", "256.0.0.1", "01.2.3.4"]),
    ({"check": "iso_currency"}, ["USD", "EUR"], ["UDS", "usd"]),
    ({"check": "iso_country"}, ["NO", "GB"], ["UK", "NOR"]),
    ({"check": "iso_country", "letters": 3}, ["NOR"], ["NO"]),
    ({"check": "iso_language"}, ["de"], ["xx", "DE"]),
    ({"check": "phone", "country": "us"}, ["(201) 555-0123", "+1 201.555.0123"], ["555-0123", "+44 7400 123456", "x"]),
]


def test_texts(spark, ansi):
    checks = [{**rule, "name": f"r{at}", "column": "s", "where": f"k = {at}"} for at, (rule, _, _) in enumerate(TEXTS)]
    cases = [(at, text, text in bad) for at, (_, good, bad) in enumerate(TEXTS) for text in (*good, *bad, None)]
    rows = (f"{n}, {at}, {'NULL' if text is None else sql.text(text)}" for n, (at, text, _) in enumerate(cases))
    failed = {n for found in breakers(frame(spark, "id, k, s", *rows), *checks, as_of=NOON).values() for n in found}
    assert [(TEXTS[at][0], text) for n, (at, text, bad) in enumerate(cases) if bad != (n in failed)] == []


def disagreements(spark, rule, texts, is_valid):
    found = breakers(frame(spark, "id, s", *(f"{n}, {sql.text(text)}" for n, text in enumerate(texts))), rule)
    assert 0 < len(found[rule.name]) < len(texts)
    return [text for n, text in enumerate(texts) if is_valid(text) == (n in found[rule.name])]


def parses(function):
    def is_valid(text):
        try:
            function(text)
        except ValueError:
            return False
        return True

    return is_valid


def test_addresses_and_json_agree_with_python(spark):
    chance = random.Random(7)
    groups = ["", "0", "1f", "FFFF", "1f", "0", "abc", "12345", "192.0.2.1"]
    addresses = [
        ":".join(chance.choices(groups, [2, 3, 3, 3, 3, 3, 3, 0.2, 1], k=chance.randint(1, 9))) for _ in range(600)
    ]
    assert disagreements(spark, rules.IpAddress(column="s"), addresses, parses(ipaddress.ip_address)) == []
    pieces = ["{", "}", "[", "]", ",", ":", '"a"', "'a'", "1", "01", "null", " ", '{"a":1}', "[1]", '"e":', "x"]
    texts = ["".join(chance.choices(pieces, k=chance.randint(0, 4))) for _ in range(600)] + [
        '1,"e":1}',
        '{"a":1,"a":2}',
    ]
    assert disagreements(spark, rules.ValidJson(column="s"), texts, parses(json.loads)) == []


def test_phone_agrees_with_phonenumbers_on_its_examples(spark):
    def is_valid(region, text):
        try:
            return phonenumbers.is_valid_number_for_region(phonenumbers.parse(text, region), region)
        except phonenumbers.NumberParseException:
            return False

    cases, forms = [], (phonenumbers.PhoneNumberFormat.NATIONAL, phonenumbers.PhoneNumberFormat.INTERNATIONAL)
    for region in sorted(phonenumbers.SUPPORTED_REGIONS):
        for kind in sorted(phonenumbers.supported_types_for_region(region)):
            example = phonenumbers.example_number_for_type(region, kind)
            for text in (phonenumbers.format_number(example, form) for form in forms):
                cases += [(region, form) for form in (text, f"{text}7", text[:-1])]
    listed = F.split(F.lit("\n".join(f"{region}{text}" for region, text in cases)), "\n")
    df = spark.range(1).select(F.posexplode(listed)).selectExpr("pos id", "left(col, 2) c", "substr(col, 3) s")
    failed = set(breakers(df, rules.Phone(column="s", country_column="c"))["s_phone"])
    differing = [case for n, case in enumerate(cases) if is_valid(*case) == (n in failed)]
    print(f"{len(differing)} of {len(cases)} differ")
    assert len(differing) <= len(cases) // 100, differing[:40]


def test_typed_values(spark, ansi):
    df = frame(
        spark,
        "id, a, b, f, d, items",
        "1, 2147483647, -1L, 0.3D, DATE '2026-01-31', array(1)",
        "2, 1, 1L, double('NaN'), DATE '2026-02-01', array()",
        "3, NULL, 0L, 0.35D, DATE '2026-01-28', NULL",
    )
    assert breakers(
        df,
        rules.Compare(column="a", operator=">", other="b"),
        rules.Compare(column="f", operator=">", other="b"),
        rules.MultipleOf(column="f", factor=0.1),
        rules.NotInFuture(column="d"),
        rules.MaxAge(column="d", age="2d"),
        rules.ArraySize(column="items", min=1),
        {"check": "not_null", "columns": ["a", "items"], "name": "given"},
        as_of=NOON,
    ) == {
        **{name: [2] for name in ("a_b_compare", "f_b_compare", "d_not_in_future", "items_array_size")},
        **{name: [3] for name in ("d_max_age", "a_given", "items_given")},
        "f_multiple_of": [2, 3],
    }


def test_numbers_in_text_keep_their_order(spark, ansi):
    df = frame(
        spark,
        "id, g, at, n",
        *("1, 'numbers', '9', '99'", "2, 'numbers', '10', '100'", "3, 'numbers', '10.5', '100.0'"),
        *("4, 'hex', '0099', 'a'", "5, 'hex', '009A', 'b'", "6, 'hex', '0100', 'c'"),
        *("7, 'ties', '1', '10'", "8, 'ties', '1', '9'", "9, 'ties', NULL, '-1'"),
    )
    assert breakers(
        df,
        rules.Increasing(column="n", order_by="at", group_by="g"),
        rules.Decreasing(column="n", order_by="at", group_by="g", strictly=False),
        rules.Increasing(name="only_where", column="id", order_by="at", where="g = 'numbers'"),
        rules.Unique(column="g", keep="last", order_by=["at", "n"]),
        rules.Unique(name="first", column="g", keep="first", order_by=["at", "n"]),
    ) == {
        "n_increasing": [3],
        "n_decreasing": [2, 5, 6, 7],
        "g_unique": [1, 2, 4, 5, 8, 9],
        "first": [2, 3, 5, 6, 7, 9],
    }


def test_text_with_a_collation_is_sorted_by_it(spark):
    if spark.version.startswith("3."):
        pytest.skip("Collations came with Spark 4.")
    df = frame(spark, "id, s", "1, 'a'", "2, 'B'").selectExpr("id", "0 AS g", "s COLLATE UNICODE AS s")
    assert breakers(
        df, rules.Unique(column="g", keep="last", order_by="s"), rules.Decreasing(column="s", order_by="id")
    ) == {"g_unique": [1], "s_decreasing": [2]}


def test_rows_among_their_neighbours(spark, ansi):
    df = frame(
        spark,
        "id, g, n, lo, hi",
        *("1, 'a', 1, 0, 10", "2, 'a', 2, 2, 3", "3, 'a', NULL, 5, 12", "4, 'a', 2, 12, NULL", "5, 'a', 5, 20, 21"),
        *("6, NULL, 9, 0, 1", "7, NULL, 8, 2, 3", "8, 'b', 1, 5, 4"),
    ).selectExpr("*", "add_months(DATE '2026-01-01', n) AS day")
    assert breakers(
        df,
        rules.Increasing(column="n", order_by="id", group_by="g"),
        rules.Decreasing(column="n", order_by="id", group_by="g", strictly=False),
        rules.Gapless(column="n", group_by="g", where="id != 4"),
        rules.Gapless(column="day", step="month", group_by="g", where="id != 4"),
        rules.NoOverlap(start="lo", end="hi", group_by="g"),
        rules.NoOverlap(name="tiled", start="lo", end="hi", group_by="g", gaps="refused", where="id > 5"),
    ) == {
        "n_increasing": [4, 7],
        "n_decreasing": [2, 5],
        **{name: [5] for name in ("n_gapless", "day_gapless")},
        "lo_hi_no_overlap": [2, 3, 5, 8],
        "tiled": [7, 8],
    }
    values = "CASE id WHEN 0 THEN 1e6 WHEN 1 THEN 500 WHEN 2 THEN double('NaN') ELSE id % 5 END AS x"
    assert breakers(
        spark.range(40).selectExpr("id", values, "0.1D AS flat"),
        *(rules.Outlier(column=column) for column in ("x", "flat")),
        rules.Outlier(name="robust", column="x", method="iqr"),
    ) == {"x_outlier": [0, 2], "robust": [0, 1, 2]}


def test_a_rule_of_one_s_own_and_a_unit_test_of_it(spark):
    class Even(rules.Custom):
        check = "even"
        column: str

        def condition(self):
            return F.col(self.column) % 2 == 0

    gate = sq.Gate(name="g", rules=[{"check": "even", "columns": ["a"], "action": "flag"}, Even(column="b")])
    assert_outcomes(gate, "a int, b int", [Case({"a": 2}), Case({"a": 1, "b": 1}, "quarantine", ["a_even", "b_even"])])
    with pytest.raises(AssertionError, match=r"case 0 \{'a': 1\}: expected pass, got flag\s+a_even: a must pass"):
        assert_outcomes(gate, "a int, b int", [Case({"a": 1})])
