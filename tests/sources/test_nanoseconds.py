import json
import random
from datetime import datetime, timedelta, timezone

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.sql.functions import expr

import spark_quality as sq
from spark_quality import sources
from spark_quality.config.models import Source
from spark_quality.runs.inputs import read_source
from spark_quality.spark import footers
from tests.support import gate_at, ids, stored

pytestmark = pytest.mark.matrix("spark35", "connect")

NAIVE, UTC = pa.timestamp("ns"), pa.timestamp("ns", "UTC")


def save(file, **columns):
    file.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), file)


def test_every_digit_arrives_at_any_depth_and_in_any_zone(spark, tmp_path):
    pick = random.Random(4)
    counts = [0, -1, 2**63 - 1, -(2**63) + 1, *(pick.randrange(-(2**63), 2**63) for _ in range(300))]
    texts = [f"{datetime(1970, 1, 1) + timedelta(seconds=n // 10**9):%Y-%m-%dT%H:%M:%S}.{n % 10**9:09}" for n in counts]
    nested = pa.array([{"n": n, "at": [n]} for n in counts], pa.struct({"n": pa.int64(), "at": pa.list_(UTC)}))
    kind = pa.array(["a"] * len(counts)).dictionary_encode()
    save(tmp_path / "day=1" / "a b.parquet", at=pa.array(counts, NAIVE), inner=nested, kind=kind)
    save(tmp_path / "day=2" / "b.parquet", at=pa.array([1, None], pa.timestamp("us")), n=pa.array([7, 7], pa.uint32()))
    spark.conf.set("spark.sql.session.timeZone", "Asia/Tokyo")
    try:
        frame = sources.read(spark, Source(path=tmp_path, format="parquet"))
        rows = frame.collect()
    finally:
        spark.conf.set("spark.sql.session.timeZone", "UTC")
    assert {row.inner.n: (row.at, *row.inner.at, row.kind) for row in rows if row.day == 1} == {
        n: (text, f"{text}Z", "a") for n, text in zip(counts, texts, strict=True)
    }
    assert {(row.at, row.n) for row in rows if row.day == 2} == {("1970-01-01 00:00:00.000001", 7), (None, 7)}
    implied = "struct<at:timestamp_ntz,inner:struct<n:bigint,at:array<timestamp>>>"
    assert sources.implied_types(frame.schema).simpleString() == implied


@pytest.mark.matrix("spark35")
def test_a_footer_reads_the_same_on_spark_connect(spark, tmp_path):
    kinds = [NAIVE, UTC, pa.timestamp("ms"), pa.timestamp("us", "UTC"), pa.date32(), pa.decimal128(5, 2), pa.bool_()]
    kinds += [pa.int8(), pa.uint8(), pa.uint64(), pa.int64(), pa.float32(), pa.binary(), pa.large_string(), pa.null()]
    kinds += [pa.map_(pa.string(), UTC), pa.list_(pa.struct({"at": NAIVE})), pa.duration("ns")]
    save(tmp_path / "a.parquet", **{f"c{at}": pa.array([None], kind) for at, kind in enumerate(kinds)})
    listed = spark.read.format("binaryFile").load(str(tmp_path))
    ((_, ours),), ((_, sparks),) = footers._by_arrow(listed), footers._by_jvm(listed)
    assert (ours.schema.simpleString(), ours.nanoseconds) == (sparks.schema.simpleString(), sparks.nanoseconds)


def test_digits_beyond_microseconds_are_a_violation(spark, tmp_path):
    save(tmp_path / "a.parquet", id=[1, 2, 3], seen=pa.array([1000, 1001, None], UTC))
    settings = {"source": {"path": str(tmp_path / "a.parquet")}, "schema": {"renames": {"seen": "at"}}}
    gate = gate_at(tmp_path / "t", **settings)
    result = gate.dry_run(read_source(spark, gate._spec))
    (bad,) = result.violations.collect()
    assert (bad.seen, bad._dq_violations[0].message) == (
        "1970-01-01T00:00:00.000001001Z",
        "at has digits beyond microseconds",
    )
    assert result.rows.written == 2

    cut = {"columns": {"seen": {"type": "timestamp", "expr": "try_cast(seen AS timestamp)"}}}
    gate = sq.Gate(name="cut", source=settings["source"], schema=cut)
    assert gate.dry_run(read_source(spark, gate._spec)).rows.written == 3


@pytest.mark.slow
def test_such_a_record_is_kept_whole_and_can_be_replayed(spark, tmp_path):
    save(tmp_path / "a.parquet", id=[1, 2], at=pa.array([1000, 2001], UTC), local=pa.array([0, 0], NAIVE))
    gate = gate_at(tmp_path / "t", source={"path": str(tmp_path / "a.parquet")})
    gate.write(read_source(spark, gate._spec))
    (record,) = stored(tmp_path / "t", "_quarantine")
    assert json.loads(record["record"])["at"] == "1970-01-01T00:00:00.000002001Z"
    assert gate.replay(spark).rows.written == 0
    gate.replay(spark, fix=lambda rows: rows.withColumn("at", expr("try_cast(at AS timestamp)")))
    rows, start = stored(tmp_path / "t"), datetime(1970, 1, 1)
    assert ids(rows, "at") == [start.replace(microsecond=n, tzinfo=timezone.utc) for n in (1, 2)]
    assert ids(rows, "local") == [start, start]
