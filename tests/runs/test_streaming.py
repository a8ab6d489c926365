import shutil
import time

import pytest
from pyspark.errors import StreamingQueryException

import spark_quality as sq
from spark_quality.rules import Between, References, RowCount, Unique
from tests.support import frame, gate_at, ids, stored, version


@pytest.mark.matrix
def test_a_stream_stops_before_a_bad_batch_and_an_operator_gets_it_past(spark, tmp_path, platform):
    source, path, known = str(tmp_path / "in"), tmp_path / "t", str(tmp_path / "known")
    rules = [Between(column="id", max=99, action="stop"), Unique(column="id", scope="target")]
    gate = gate_at(
        path, *rules, References(column="id", to="known"), references={"known": {"path": known, "format": "parquet"}}
    )

    def arrive(*keys, at=source):
        frame(spark, "id", *keys).coalesce(1).write.mode("append").parquet(at)

    def drain(**options):
        stream = spark.readStream.schema("id int").option("maxFilesPerTrigger", 1).parquet(source)
        writer = gate.write_stream(stream, checkpoint=tmp_path / "first", **options)
        writer.trigger(availableNow=True).start().awaitTermination()

    arrive(1, 2, 3, at=known)
    for keys in ((1, 9), (1, 2), (3, 100), (4,)):
        arrive(*keys)
        time.sleep(platform == "s3")  # Files are taken in the order of their times, which S3 keeps in whole seconds.
    with pytest.raises(StreamingQueryException, match=r"(?s)id must be at most 99.*quarantine_batches=\[2\]"):
        drain()
    assert ids(stored(path)) == [1, 2]
    assert not (tmp_path / "first/commits/2").exists()

    arrive(4, at=known)
    drain(quarantine_batches=[2])
    for name in ("3", ".3.crc"):  # As after a crash between the gate's commit and the checkpoint's.
        (tmp_path / "first/commits" / name).unlink()
    drain()
    assert ids(stored(path)) == [1, 2, 4]
    assert ids(gate.quarantined(spark)) == [1, 3, 9, 100]
    assert ids(stored(path, "_runs"), "status") == ["stopped", *["succeeded"] * 4]


def test_a_new_checkpoint_loses_nothing_and_empty_batches_trip_no_rule(spark, tmp_path, caplog):
    (tmp_path / "checkpoint").mkdir()
    handler = gate_at(tmp_path / "t", RowCount(min=1)).foreach_batch(checkpoint=tmp_path / "checkpoint")
    with pytest.raises(sq.ConfigError, match="not this query's checkpoint"):
        handler(spark.range(1), 0)
    for query in ("one", "two"):
        (tmp_path / "checkpoint/metadata").write_text(f'{{"id": "{query}"}}')
        assert handler(spark.range(1), 0).rows.written == 1
        assert handler(spark.range(0), 1) is None
    for rows in (1, 3):
        assert handler(spark.range(rows), 0).already_committed
        assert ("has landed with a row count of 1 and now has" in caplog.text) == (rows == 3)
    assert (ids(stored(tmp_path / "t")), version(tmp_path / "t")) == ([0, 0], 2)


@pytest.mark.matrix("spark35", "connect")
def test_a_second_frame_or_an_older_checkpoint_fails_the_query(spark, tmp_path):
    source, path, checkpoint = str(tmp_path / "in"), tmp_path / "t", tmp_path / "checkpoint"
    handler = gate_at(path).foreach_batch(checkpoint=checkpoint)

    def drain(function):
        writer = spark.readStream.schema("id int").parquet(source).writeStream.foreachBatch(function)
        writer.option("checkpointLocation", str(checkpoint)).trigger(availableNow=True).start().awaitTermination()

    frame(spark, "id", 1, 2).write.parquet(source)
    with pytest.raises(StreamingQueryException, match=r"(?s)called twice in batch 0.*one call.*two gates"):
        # The same frame again is a retry, and only the last call is refused.
        drain(lambda rows, number: [handler(rows.where(f"id = {key}"), number) for key in (1, 1, 2)])
    for log in ("offsets", "sources"):  # The checkpoint is now as it was before its first batch.
        shutil.rmtree(checkpoint / log)
    frame(spark, "id", 3).write.mode("overwrite").parquet(source)
    with pytest.raises(StreamingQueryException, match=r"(?s)older than the target.*Put the newest checkpoint back"):
        drain(handler)
    assert (ids(stored(path)), ids(stored(path, "_runs"), "status")) == ([1], ["failed", "failed", "succeeded"])
