"""A large input in fixed files is read twice, and only its bad rows are kept in between."""

import json
import shutil

import pytest
from pyspark.sql import functions as F

import spark_quality as sq
from spark_quality.engine.plan import build
from spark_quality.rules import Aggregate, Between, Expr, Matches, NotNull, RowCount, Unique
from spark_quality.runs import inputs, kinds, pipeline, snapshot
from spark_quality.spark import pinned
from tests.support import assert_same, gate_at, stored

pytestmark = pytest.mark.matrix("spark35")

RULES = [
    NotNull(column="id", action="stop"),
    Between(column="id", max=17, action="drop"),
    Between(name="early", column="id", min=2, action="flag_and_quarantine"),
    Matches(column="code", pattern="c[0-3]", where="id % 2 = 0", action="flag"),
    Expr(name="divides", expr="10 / (id - 5) > 0", action="warn"),
    RowCount(min=20),
    Aggregate(function="sum", column="id", min=190, max=190),
]


@pytest.fixture(autouse=True)
def any_size(monkeypatch):
    monkeypatch.setattr(pinned, "FEWEST_BYTES", 0)


@pytest.fixture(scope="module")
def files(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pinned")
    rows = spark.range(20).selectExpr("id", "concat('c', id % 5) AS code", "IF(id = 7, 'x', '1') AS n")
    rows.write.parquet(str(folder / "parquet"))
    rows.write.format("delta").save(str(folder / "delta"))
    rows.write.json(str(folder / "json"))
    shutil.copy(next((folder / "parquet").glob("*.parquet")), folder / "orders.parquet")
    return folder


def is_pinned(batch, *rules):
    spec = sq.Gate(name="g", rules=[*RULES, *rules])._spec
    return snapshot.is_pinned(spec, batch, build(inputs.task(spec, batch, None, None)).narrow())


def test_only_what_gives_the_same_rows_again_is_pinned(spark, files):
    parquet, delta = spark.read.parquet(str(files / "parquet")), str(files / "delta")
    assert is_pinned(parquet.where("id > 1").select("code", "id"))
    assert is_pinned(spark.read.format("delta").option("versionAsOf", 0).load(delta))
    others = {
        "latest version": spark.read.format("delta").load(delta),
        "text": spark.read.json(str(files / "json")),
        "replaceable": spark.read.parquet(str(files / "orders.parquet")),
        "forgiving": spark.read.option("ignoremissingfiles", "true").parquet(str(files / "parquet")),
        "table": spark.catalog.createTable("pinned_files", str(files / "parquet")),
        "computed": parquet.withColumn("n", F.col("n").cast("int")),
        "moving": parquet.where("CAST(id AS TIMESTAMP) < CAST('now' AS TIMESTAMP)"),
        "random": parquet.withColumn("r", F.rand()),
        "sampled": parquet.where("rand() < 0.5"),
        "clock": parquet.withColumn("t", F.current_timestamp()),
        "udf": parquet.withColumn("u", F.udf(str)("id")),
        "limit": parquet.limit(5),
        "join": parquet.join(spark.range(5), "id"),
    }
    assert [name for name, batch in others.items() if is_pinned(batch)] == []
    spark.sql("DROP TABLE pinned_files")
    rules = [
        Unique(column="id"),
        Expr(name="now", expr="CAST(id AS TIMESTAMP) < TIMESTAMP 'now'"),
        Expr(name="r", expr="rand() < 0.5"),
        Expr(name="t", expr=F.current_date().isNotNull()),
    ]
    assert [rule.name for rule in rules if is_pinned(parquet, rule)] == []


def test_it_routes_and_counts_as_a_snapshot_does(spark, files, tmp_path):
    batch, found = spark.read.parquet(str(files / "parquet")), []
    assert is_pinned(batch)
    for kind in ("auto", "local"):
        path = tmp_path / kind
        gate = gate_at(path, *RULES, snapshot=kind, schema={"columns": {"n": "int"}}, monitors=["row_count"])
        result = gate.write(batch)
        sides = [stored(path, suffix) for suffix in ("_quarantine", "_flagged")]
        records = [sorted((json.loads(row["record"])["id"], str(row["violations"])) for row in side) for side in sides]
        target = sorted(stored(path), key=lambda row: row["id"])
        found.append((result.rows, result.rules, target, records, stored(path, "_runs")[0]["metrics"][0]["value"]))
    assert found[0] == found[1]
    assert (result.rows.written, result.rows.quarantined, result.rows.dropped, result.rows.flagged) == (16, 2, 2, 4)


def test_the_second_read_computes_each_broken_rule_once_and_no_other(spark, files):
    batch = spark.read.parquet(str(files / "parquet"))
    rules = [Matches(column="code", pattern="c[0-3]"), Matches(name="all", column="code", pattern="c.")]
    kind = kinds.Kind(keeps=kinds.WRITE.keeps)
    for own, written in ((rules, 16), ([], 20)):
        with pipeline.run(sq.Gate(name="g", rules=own)._spec, batch, kind, kinds.Request()) as outcome:
            found = outcome.judged
            assert found.for_target()._jdf.queryExecution().optimizedPlan().toJSON().count(".RLike") == bool(own)
            assert (found.rows.count(), found.for_target().count(), found.measured.rows.written) == (
                20 - written,
                written,
                written,
            )


def test_the_parts_of_a_split_outlive_the_files(spark, files, tmp_path):
    shutil.copytree(files / "parquet", tmp_path / "landed")
    with sq.Gate(name="g").split(spark.read.parquet(str(tmp_path / "landed"))) as parts:
        shutil.rmtree(tmp_path / "landed")
        assert_same(parts.valid, spark.read.parquet(str(files / "parquet")))
