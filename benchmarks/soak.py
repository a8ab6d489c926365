"""Send many micro-batches through `write_stream`, and compare what they cost early and late."""

import argparse
import json
import os
import statistics
import sys
import tempfile
from collections import defaultdict
from contextlib import suppress
from itertools import count
from pathlib import Path

import orders
import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable
from pyspark.sql import SparkSession

import spark_quality as sq
from spark_quality.spark import local_spark

ROWS = 10_000
ROUNDS, WARM_UP = 11, 4  # A new stream's tenth batch is the middle one of the rounds.
WINDOW = 50  # One cycle of Delta's automatic compaction.
AUDIT_TABLES = ("quarantine", "flagged", "runs")
# Of each 100 rows, one is quarantined and one is flagged.
CYCLE, QUARANTINED, FLAGGED = 100, 0, 1
RULES = [
    {"check": "not_null", "column": "id", "action": "stop"},
    {"check": "between", "column": "amount", "min": 0},
    {"check": "in_set", "column": "status", "values": ["paid"], "action": "flag"},
]

Figures = dict[str, float]


def deliver(folder: Path, number: int) -> None:
    """The file is moved into place, so that the stream never sees half of it."""
    ids = range(number * ROWS, (number + 1) * ROWS)
    amounts = [-1 if key % CYCLE == QUARANTINED else key % 97 for key in ids]
    statuses = ["unknown" if key % CYCLE == FLAGGED else "paid" for key in ids]
    pq.write_table(pa.table({"id": list(ids), "amount": amounts, "status": statuses}), folder / "next.parquet")
    (folder / "next.parquet").rename(folder / "inbox" / f"{number}.parquet")


def megabytes(folder: Path) -> float:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):  # Spark's cleaner works meanwhile.
                total += os.path.getsize(os.path.join(parent, name))
    return total / 2**20


def gauges(spark: SparkSession, folder: Path) -> Figures:
    figures = {
        "persisted RDDs, peak": spark.sparkContext._jsc.getPersistentRDDs().size(),
        "local disk in MB, peak": megabytes(folder / "local"),
    }
    for role in AUDIT_TABLES:
        figures[f"{role}: live files, peak"] = len(DeltaTable(folder / f"orders_{role}").file_uris())
    for role in AUDIT_TABLES:
        figures[f"{role}: files until VACUUM"] = len(list((folder / f"orders_{role}").glob("*.parquet")))
    return figures


def started(spark: SparkSession, folder: Path):
    """A running stream, and a function that takes it through one more batch."""
    (folder / "inbox").mkdir(parents=True)
    gate = sq.Gate(name="orders", target={"path": str(folder / "orders")}, rules=RULES)
    stream = spark.readStream.schema("id bigint, amount bigint, status string").parquet(str(folder / "inbox"))
    query, numbers = gate.write_stream(stream, checkpoint=folder / "checkpoint").start(), count()

    def step() -> None:
        deliver(folder, number := next(numbers))
        while not (folder / "checkpoint" / "commits" / str(number)).exists():
            query.processAllAvailable()
        (folder / "inbox" / f"{number}.parquet").unlink()  # Or Spark would list every old file for each batch.

    return query, step


def soak(spark: SparkSession, folder: Path, step, batches: int) -> Figures:
    """Figures for the last WINDOW of these batches. GC is forced only at the end, as it also clears the local disk."""
    seconds, peaks = [], defaultdict(float)
    for number in range(batches):
        seconds.append(orders.timed(step))
        if (number + 1) % 10 == 0:
            print(f"  ten more batches at {statistics.mean(seconds[-10:]):.2f} s each", flush=True)
        if number >= batches - WINDOW:
            for name, value in gauges(spark, folder).items():
                peaks[name] = max(peaks[name], value)
    return {
        "seconds, median": statistics.median(seconds[-WINDOW:]),
        "JVM heap in MB": orders.heap_after_gc(spark),
        **peaks,
    }


def beside_a_new_stream(spark: SparkSession, folder: Path, step) -> float:
    """A machine's speed drifts, and a JVM warms up. So the old stream is timed in turns with a new one."""
    new, first_steps = started(spark, folder)
    times = orders.medians({"new": first_steps, "old": step}, ROUNDS, WARM_UP)
    new.stop()
    for table in folder.glob("orders*"):  # So that the new stream leaves nothing in the old one's figures.
        path = spark._jvm.org.apache.hadoop.fs.Path(str(table))
        spark._jvm.org.apache.spark.sql.delta.DeltaLog.invalidateCache(spark._jsparkSession, path)
    return times["old"] / times["new"]


def plain_appends(spark: SparkSession, old: Path, new: Path) -> float:
    """How much the age of a table's log slows Delta itself."""
    rows = spark.range(ROWS).selectExpr("id", "id % 97 AS amount", "'paid' AS status")
    writer = rows.coalesce(1).write.format("delta").mode("append")
    times = orders.medians(
        {"new": lambda: writer.save(str(new)), "old": lambda: writer.save(str(old))}, ROUNDS, WARM_UP
    )
    return times["old"] / times["new"]


def check_rows(folder: Path, batches: int) -> None:
    def column(suffix: str, name: str) -> list:
        return DeltaTable(folder / f"orders{suffix}").to_pyarrow_dataset().to_table([name])[name].to_pylist()

    def records(suffix: str) -> list[int]:
        return [json.loads(record)["id"] for record in column(suffix, "record")]

    ids = range(batches * ROWS)
    comparisons = {
        "target": (column("", "id"), [key for key in ids if key % CYCLE != QUARANTINED]),
        "quarantine": (records("_quarantine"), list(ids[QUARANTINED::CYCLE])),
        "flagged": (records("_flagged"), list(ids[FLAGGED::CYCLE])),
        "runs": (column("_runs", "rows_input"), [ROWS] * batches),
    }
    for table, (stored, expected) in comparisons.items():
        if sorted(stored) != expected:
            sys.exit(f"The {len(stored):,} rows of the {table} table are not the {len(expected):,} that were due.")
    print(f"All {len(ids):,} rows arrived once, and each batch has one run record.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batches", type=int, default=1000)
    batches = parser.parse_args().batches
    if batches < 300:
        parser.error("--batches is at least 300")
    stages = [100, 300, batches] if batches >= 400 else [100, batches]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ.update(SPARK_DRIVER_MEMORY="2g", SPARK_LOCAL_DIRS=str(folder / "local"))
        try:
            spark = local_spark.start()
        except sq.SparkQualityError as error:
            sys.exit(str(error))
        print(f"{batches} batches of {ROWS:,} rows, Spark {spark.version}, {os.cpu_count()} cores", flush=True)
        with spark:
            (old, step), done, found = started(spark, folder), 0, {}
            for stage in stages:
                print(f"Up to batch {stage}", flush=True)
                found[stage] = soak(spark, folder, step, stage - done)
                found[stage]["time beside a new stream"] = beside_a_new_stream(spark, folder / f"new{stage}", step)
                done = stage + ROUNDS + WARM_UP
                print(" ", found[stage], flush=True)
            old.stop()
            check_rows(folder, done)
            plain = plain_appends(spark, folder / "orders", folder / "plain")
    print(f"{f'the {WINDOW} batches up to':32}{''.join(f'{stage:10}' for stage in stages)}")
    for figure in found[batches]:
        print(f"{figure:32}{''.join(f'{found[stage][figure]:10.4g}' for stage in stages)}")
    print(f"A plain append to the old stream's target takes {plain:.2f} times as long as one to a new table.")


if __name__ == "__main__":
    main()
