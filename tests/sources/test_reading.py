import os

import pytest

from spark_quality import sources
from spark_quality.config.models import Source
from spark_quality.errors import ConfigError, SparkQualityError
from spark_quality.sources import identity
from tests.support import assert_rows


def test_delta_table_and_query(spark, tmp_path):
    path = str(tmp_path / "a table")
    spark.range(1, numPartitions=1).write.format("delta").save(path)
    frame = sources.read(spark, Source(path=path, options={"versionAsOf": 0}))
    assert not sources.is_text(frame)
    assert sources.fingerprint(frame).with_paths
    assert sources.fingerprint(frame, ignoring=path).with_paths == ""
    with pytest.raises(ConfigError, match="format: delta"):
        sources.read(spark, Source(path=path, format="parquet"))

    spark.range(2).createOrReplaceTempView("source_view")
    with pytest.raises(SparkQualityError, match="Cannot read a SQL query"):
        sources.read(spark, Source(sql="DROP VIEW source_view"))
    for source in (
        Source(table="source_view"),
        Source(sql="WITH v AS (SELECT id FROM source_view) SELECT * FROM v;\n"),
    ):
        assert sources.read(spark, source).count() == 2
    assert sources.fingerprint(spark.table("source_view")).with_paths == ""


def test_parquet_keeps_the_columns_of_every_file(spark, tmp_path):
    for columns in ("1 AS a", "2 AS A, 3 AS b"):
        spark.sql(f"SELECT {columns}").write.mode("append").parquet(str(tmp_path))
    frame = sources.read(spark, Source(path=tmp_path, format="parquet"))
    assert_rows(frame.toDF("a", "b"), "a, b", "1, NULL", "2, 3")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"path": "no.csv"}, r"no\.csv does not exist"),
        ({"path": "*.json"}, "matches no file"),
        ({"path": "no"}, "does not exist"),
        ({"path": "."}, "not a Delta table: set format"),
        ({"path": "_hidden.csv"}, "Spark skips names"),
        ({"path": ".", "format": "parquet"}, r"a\.csv is damaged"),
        ({"path": "a.csv", "options": {"encoding": "shift_jis"}}, "single-byte"),
        ({"path": "a.parquet", "options": {"ignoreCorruptFiles": True}}, "loses rows"),
        ({"table": "nowhere"}, "The table nowhere does not exist"),
    ],
)
def test_what_cannot_be_read_is_one_line(spark, tmp_path, monkeypatch, settings, message):
    monkeypatch.chdir(tmp_path)
    for name in ("a.csv", "_hidden.csv"):
        (tmp_path / name).write_text("id\n1\n")
    with pytest.raises(SparkQualityError, match=message) as caught:
        sources.read(spark, Source(**settings))
    assert "\n" not in str(caught.value)


def test_fingerprint_follows_content_and_for_large_files_the_time(spark, tmp_path, monkeypatch):
    file = tmp_path / "a [1] 5%.csv"

    def digest(content, time):
        file.write_text(content)
        os.utime(file, (time, time))
        return sources.fingerprint(spark.read.schema("id string").csv(str(tmp_path))).with_paths

    assert digest("1", 100) == digest("1", 200) != digest("2", 200)
    monkeypatch.setattr(identity, "CHECKSUM_UP_TO", 0)
    assert digest("1", 100) == digest("2", 100) != digest("2", 200)
    assert sources.is_text(spark.read.schema("id int").csv(str(tmp_path)))
