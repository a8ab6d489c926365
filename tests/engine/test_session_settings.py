import random
from contextlib import contextmanager
from datetime import datetime, timezone

import pytest
from pyspark.sql import functions as F

import spark_quality as sq
from spark_quality import rules, sql
from spark_quality.runs import constraints, inputs
from spark_quality.schema import encoding, types
from spark_quality.sql.portable import portable
from tests.support import breakers, frame, gate_at, stored

pytestmark = pytest.mark.matrix("spark35", "connect")

NOON = datetime(2026, 1, 31, 12, tzinfo=timezone.utc)
SETTINGS = {
    "escapes": {"parser.escapedStringLiterals": "true"},
    "case": {"caseSensitive": "true"},
    "old_times": {"legacy.timeParserPolicy": "LEGACY"},
    "strict_times": {"legacy.timeParserPolicy": "EXCEPTION"},
    "double_quotes": {"ansi.enabled": "true", "ansi.doubleQuotedIdentifiers": "true"},
    "keywords": {"ansi.enabled": "true", "ansi.enforceReservedKeywords": "true"},
    "no_variables": {"variable.substitute": "false"},
    "size": {"ansi.enabled": "false", "legacy.sizeOfNull": "true"},
    "intervals": {"legacy.interval.enabled": "true"},
    "java8": {"datetime.java8API.enabled": "true"},
}
AT_ONCE = {key: value for name in SETTINGS if name != "no_variables" for key, value in SETTINGS[name].items()} | {
    **SETTINGS["old_times"],
    **SETTINGS["keywords"],
}
EACH = [pytest.param(AT_ONCE, id="at_once")]
EACH += [pytest.param(settings, id=name, marks=pytest.mark.slow) for name, settings in SETTINGS.items()]
RULES = [
    rules.Matches(column="code", pattern=r"\d+"),
    rules.InSet(column="note", values=["it's", "a\\b", "${cur}"]),
    rules.NotBlank(column="note"),
    rules.Email(column="note"),
    rules.ValidJson(column="code"),
    rules.ArraySize(column="v", max=1),
    rules.NotNull(column="v[]"),
    rules.Between(column="a.b (c)", min=1),
    rules.Between(column="ts", max="2026-01-31T12:00:00Z"),
    rules.Between(name="text_time", column="iso", max="2026-01-31T12:00:00Z"),
    rules.NotInFuture(column="ts"),
    rules.MaxAge(column="iso", age="1 day"),
    rules.ParsesAs(column="local", type="date", formats=["dd.MM.yyyy"]),
    rules.Compare(column="code", operator="<", other="iso"),
    rules.Unique(column="a.b (c)", keep="last", order_by=["ISO"]),
    rules.Gapless(column="ts", step="1 day"),
    rules.Expr(name="sql_pattern", expr=r"CODE RLIKE '^\\d+$' AND note IN ('it\'s', '${cur}')"),
    rules.Expr(name="sql_time", expr="ts <= now() AND to_date(`local`, 'dd.MM.yyyy') IS NOT NULL AND v[0] > 0"),
]
BATCH_RULES = [
    rules.Freshness(column="ts", max_age="1 hour", action="warn"),
    rules.NoGaps(column="ts", action="warn"),
    rules.RowCount(min=2, group_by=["a.b (c)"], action="warn"),
    rules.Query(name="q", sql=r"SELECT count_if(code RLIKE '\\d') = 2 FROM batch", action="warn"),
]


@contextmanager
def configured(spark, settings):
    """The time zone is not UTC, so that a time which loses its zone shows."""
    for key, value in {**settings, "session.timeZone": "Asia/Tokyo"}.items():
        spark.conf.set(f"spark.sql.{key}", value)
    try:
        yield
    finally:
        for key in settings:
            spark.conf.unset(f"spark.sql.{key}")
        spark.conf.set("spark.sql.session.timeZone", "UTC")


@pytest.fixture(scope="module")
def batch(spark):
    return frame(
        spark,
        "id, code, note, v, `a.b (c)`, ts, iso, `local`",
        r"1, '123', 'it\'s', array(1), 1, TIMESTAMP '2026-01-31 11:00:00.123456Z', '2026-01-31 11:00', '31.01.2026'",
        r"2, 'ddd', 'a\\b', NULL, 1, TIMESTAMP '2026-01-31 13:00:00Z', '2026-01-31T14:00:00+01:00', '31.02.2026'",
        r"3, '7', '$\u007Bcur}', array(1, NULL), 0, TIMESTAMP '1500-01-01 00:00:00Z', '2026-01-30T11:00Z', '1.1.2026'",
    )


def judged(batch):
    result = sq.Gate(name="g", rules=[*RULES, *BATCH_RULES]).dry_run(batch, as_of=NOON)
    broken = {row.id: [item.rule for item in row._dq_violations] for row in result.violations.collect()}
    return broken, {name: (rule.status, rule.message) for name, rule in result.rules.items()}


@pytest.fixture(scope="module")
def by_default(spark, batch):
    with configured(spark, {}):
        return judged(batch)


@pytest.mark.parametrize("settings", EACH)
def test_verdicts_are_the_same_as_by_default(spark, batch, by_default, settings):
    with configured(spark, settings):
        assert judged(batch) == by_default


@pytest.mark.parametrize("settings", EACH)
def test_a_record_is_stored_and_read_back_as_by_default(spark, batch, settings):
    ends = "array(TIMESTAMP '0001-01-01 00:00:00Z', TIMESTAMP '9999-12-31 23:59:59.999999Z') AS ends"
    days = "array(DATE '0001-01-01', DATE '9999-12-31', CAST(ts AS DATE)) AS days"
    rows = batch.selectExpr("*", "CAST(ts AS TIMESTAMP_NTZ) AS wall", "map(id, ts) AS m", ends, days)
    own = rows.schema

    def encoded(values):
        return f"{encoding.encoded(values, own)} AS record"

    texts = rows.selectExpr(encoded({name: sql.name(name) for name in own.names})).collect()
    with configured(spark, settings):
        records = rows.selectExpr(encoded({name: sql.name(name) for name in own.names}))
        (schema,) = types.parsed(spark, [sql.type_name(own)])
        parsed = records.selectExpr(f"{encoding.parsed('record', schema)} AS r")
        assert records.collect() == texts == parsed.selectExpr(encoded(encoding.columns("r", schema))).collect()


@pytest.mark.parametrize(
    ("key", "value", "column"),
    [
        ("timestampType", "TIMESTAMP_NTZ", "a"),
        ("parser.quotedRegexColumnNames", "true", "a.b"),
        ("variable.substitute", "false", "a_${b}"),
    ],
)
def test_a_setting_that_cannot_work_is_named(spark, key, value, column):
    df = spark.range(1).toDF(column)
    with configured(spark, {key: value}), pytest.raises(sq.ConfigError, match=f"sets spark.sql.{key} to {value}"):
        sq.Gate(name="g").check(df)


def test_plain_names_are_no_regular_expressions(spark):
    with configured(spark, {"parser.quotedRegexColumnNames": "true"}):
        assert breakers(frame(spark, "id, v", "1, 1", "2, NULL"), rules.NotNull(column="v")) == {"v_not_null": [2]}


def test_any_text_and_any_name_stay_as_they_are(spark):
    rng = random.Random(0)
    pieces = ["\\", "'", '"', "`", "${", "}", "$", "{", "env:HOME", "a", "n", "u0041", " ", "\n", "\u00e9", "--", "%"]
    texts = sorted({"".join(rng.choices(pieces, k=rng.randrange(1, 7))) for _ in range(150)})
    for settings in ({}, SETTINGS["escapes"]):
        with configured(spark, settings):
            ours = spark.range(1).selectExpr(*(f"{sql.text(text)} AS {sql.name(text)}" for text in texts))
            assert ours.columns == list(ours.first()) == texts
            typed = spark.range(1).selectExpr(*(portable(sql.literal(text)) for text in texts))
            assert list(typed.first()) == texts


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{}, AT_ONCE], ids=["by_default", "at_once"])
def test_a_file_is_merged_and_replayed_whatever_its_names_and_the_settings(spark, tmp_path, settings):
    price, file = "price_${cur}", tmp_path / "in.csv"
    lines = [f"id,seq,region,{price},code,at", "1,9,eu,5,12,2026-01-31 10:00:00", "2,9,eu,-5,34,2026-01-31 10:00:00.5"]
    file.write_text("\n".join([*lines, "3,9,eu,5,${x},", "1,10,eu,6,56,"]))
    target = {"mode": "merge", "keys": ["ID"], "order_by": ["SEQ"], "partition_by": ["REGION"]}
    gate = gate_at(
        tmp_path / "t",
        rules.Expr(name="priced", expr=f"`{price}` > 0"),
        rules.Matches(column="code", pattern=r"\d+"),
        rules.Unique(column="CODE", scope="target", where="REGION = 'eu'"),
        target={**target, "properties": {"delta.columnMapping.mode": "name"}},
        source={"path": str(file)},
        schema={"columns": {"id": "int", price: "int", "at": "timestamp"}},
        monitors=[
            {"metric": "mean", "column": "price_$${cur}", "where": r"code RLIKE '\\d'", "timestamp_column": "at"}
        ],
    )
    with configured(spark, settings):
        assert gate.write(inputs.read_source(spark, gate._spec)).rows.quarantined == 2
        assert sorted(row["code"] for row in gate.quarantined(spark).select("code").collect()) == ["${x}", "34"]
        fixed = gate.replay(spark, fix=lambda rows: rows.withColumn(price, F.lit("7")))
        assert fixed.rows.written == 1
        again = frame(
            spark,
            f"ID, Seq, Region, {sql.name(price.upper())}, Code",
            "1, '11', 'eu', 8, '56'",
            "4, '1', 'eu', 8, '34'",
        )
        assert gate.write(again.withColumn("at", F.lit(NOON))).rows.quarantined == 1
        assert "orders" in gate.report(spark)
    rows = spark.read.format("delta").load(str(tmp_path / "t")).collect()
    assert {row.id: (row[price], row.at.isoformat()) for row in rows} == {
        1: (8, "2026-01-31T12:00:00"),
        2: (7, "2026-01-31T01:00:00.500000"),
    }
    assert all(f"`{price}`" in row["record_schema"].lower() for row in stored(tmp_path / "t", "_quarantine"))


@pytest.mark.slow
def test_a_constraint_with_a_backslash_stays_present_and_is_never_misread(spark, tmp_path):
    gate = gate_at(tmp_path / "t", rules.Matches(column="code", pattern=r"\d+"))
    df = frame(spark, "id, code", "1, '12'")
    df.write.format("delta").save(str(tmp_path / "t"))
    check = r"coalesce(CAST(`code` AS STRING) RLIKE '\\A(?:\\d+)\\z', true)"
    spark.sql(f"ALTER TABLE delta.`{tmp_path}/t` ADD CONSTRAINT dq_code_matches CHECK ({check})")

    def states(**more):
        return [item.state for item in constraints.implied(spark, gate._spec, **more)]

    assert states() == ["present"]
    with configured(spark, SETTINGS["escapes"]):
        with pytest.raises(sq.ConfigError, match="escapedStringLiterals, so Delta would misread"):
            gate.dry_run(df)
        assert states(apply=True) == ["added"]
        assert gate.write(df).rows.written == 1
    assert states() == ["present"]
