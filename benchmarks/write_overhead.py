"""Time the gate beside a plain Delta append of the same rows, in one warm session with a 2 GB driver."""

import argparse
import compileall
import os
import subprocess
import sys
import tempfile
from itertools import count
from pathlib import Path

import orders
from pyspark.sql import functions as F

import spark_quality as sq
from spark_quality import rules
from spark_quality.spark import local_spark

GATE = Path(__file__).with_name("orders.yml")


def append(frame, path, **options):
    frame.write.format("delta").mode("append").options(**options).save(str(path))


def by_hand(batch, path, **marker):
    """The usual job: persist, count, and write three tables. With a marker on each write, a retry is safe."""
    broken = {action: " OR ".join(f"NOT ({rule})" for rule in own) for action, own in orders.CONDITIONS.items()}
    cases = " ".join(f"WHEN {broken[key]} THEN '{key}'" for key in ("stop", "quarantine", "drop", "flag", "warn"))
    judged = batch.withColumn("outcome", F.expr(f"CASE {cases} ELSE 'pass' END")).persist()
    if "stop" in dict(judged.groupBy("outcome").count().collect()):
        sys.exit("A stop rule failed.")
    append(judged.where("outcome = 'quarantine'"), f"{path}_quarantine", **marker)
    append(judged.where("outcome = 'flag'"), f"{path}_flagged", **marker)
    append(judged.where("outcome NOT IN ('quarantine', 'drop')"), path, **marker)
    judged.unpersist(True)


def stored(frame, folder):
    frame.write.parquet(f"{folder}/input")
    return frame.sparkSession.read.parquet(f"{folder}/input")


def check_routing(spark, table, rows, bad):
    share = rows // orders.CYCLE * bad
    expected = {"": rows - 3 * share, "_quarantine": 2 * share, "_flagged": share}
    found = {suffix: spark.read.format("delta").load(f"{table}{suffix}").count() for suffix in expected}
    if found != expected:
        sys.exit(f"The tables of {table} hold {found}, but should hold {expected}.")


def twenty_rules(spark, folder, rows, rounds, warm_up, *, bad=1, hand=False, small=False):
    batch, ids = stored(orders.rows(spark, rows, bad), folder), count()
    gate = sq.Gate.from_yaml(GATE, {"lake": f"{folder}/gate"})
    contestants = {
        "plain": lambda: append(batch, f"{folder}/plain"),
        "gate": lambda: gate.write(batch, run_id=str(next(ids))),
    }
    if hand:
        keeping = sq.Gate.from_dict({"extends": [str(GATE)], "snapshot": "local"}, {"lake": f"{folder}/snapshot"})
        contestants["snapshot"] = lambda: keeping.write(batch, run_id=str(next(ids)))
        contestants["hand"] = lambda: by_hand(batch, f"{folder}/hand/orders")
    if small:
        turns = count()
        contestants["idempotent"] = lambda: by_hand(
            batch, f"{folder}/idempotent/orders", txnAppId="job", txnVersion=next(turns)
        )
        # A query with no rows leaves a checkpoint. Its batches are then handed over as Spark would hand them.
        handler = sq.Gate.from_yaml(GATE, {"lake": f"{folder}/micro-batch"}).foreach_batch(checkpoint=f"{folder}/at")
        query = spark.readStream.format("rate").option("rowsPerSecond", 1).load().writeStream.format("noop")
        query.option("checkpointLocation", f"{folder}/at").start().stop()
        numbers = count()
        contestants["micro-batch"] = lambda: handler(batch, next(numbers))
    found = orders.medians(contestants, rounds, warm_up)
    for name in found.keys() - {"plain"}:
        check_routing(spark, f"{folder}/{name}/orders", rows * (rounds + warm_up), bad)
    return found


def many_rules(spark, folder):
    """Five rules on each of 100 columns. One row in 50 breaks one."""
    values = (f"IF(id % 5000 = {at}, -1, pmod(xxhash64(id, {at}), 1000)) AS c{at}" for at in range(100))
    batch, ids, checks = stored(spark.range(300_000).selectExpr(*values), folder), count(), []
    for name in batch.columns:
        checks += [rules.NotNull(column=name), rules.Between(column=name, min=0)]
        checks += [rules.Between(name=f"{name}_small", column=name, max=1000, action="flag")]
        checks += [
            rules.NotInSet(column=name, values=[5000, 6000]),
            rules.Expr(name=f"{name}_x", expr=f"{name} != 7000"),
        ]
    gate = sq.Gate(name="wide", target={"path": f"{folder}/gate"}, rules=checks)
    contestants = {
        "plain": lambda: append(batch, f"{folder}/plain"),
        "gate": lambda: gate.write(batch, run_id=str(next(ids))),
        "planning": lambda: gate.check(batch).schema,
    }
    return orders.medians(contestants, 2, 1)


def commands(_, folder):
    def run(*arguments):
        return lambda: subprocess.run(
            [sys.executable, "-m", "spark_quality", *arguments], capture_output=True, check=True
        )

    compileall.compile_dir(Path(sq.__file__).parent, quiet=1)  # As pip does for an installed package.
    gate = Path(folder, "calls.yml")  # Its SQL needs the full parser.
    gate.write_text(f"extends: [{GATE}]\nrules: [{{name: short, expr: length(name) < 99}}]")
    lines = {"--help": run("--help"), "validate": run("validate", GATE), "with calls": run("validate", gate)}
    return orders.medians(lines, 9, 1)


CASES = {
    "large": lambda spark, folder: twenty_rules(spark, folder, 3_000_000, 3, 2, hand=True),
    "half-bad": lambda spark, folder: twenty_rules(spark, folder, 3_000_000, 2, 2, bad=25),
    "small": lambda spark, folder: twenty_rules(spark, folder, 10_000, 7, 3, small=True),
    "wide": many_rules,
    "huge": lambda spark, folder: twenty_rules(
        spark, folder, 30_000_000, 1, 0
    ),  # Run it after a case that warms the JVM.
    "commands": commands,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"of {', '.join(CASES)}; default: all")
    cases = parser.parse_args().cases or list(CASES)
    if unknown := set(cases) - set(CASES):
        parser.error(f"unknown case {unknown.pop()}")
    os.environ["SPARK_DRIVER_MEMORY"] = "2g"
    try:
        spark = local_spark.start()
    except sq.SparkQualityError as error:
        sys.exit(str(error))
    print(f"Spark {spark.version}, {os.cpu_count()} cores")
    for case in cases:
        print(case, flush=True)
        with tempfile.TemporaryDirectory() as folder:
            found = CASES[case](spark, folder)
        print(f"  JVM heap after a collection: {orders.heap_after_gc(spark):.0f} MB")
        for name, seconds in found.items():
            ratio = f"{seconds / found['plain']:6.2f} times the plain append" if "plain" in found else ""
            print(f"  median   {name:12}{seconds:7.2f} s{ratio}", flush=True)
    spark.stop()


if __name__ == "__main__":
    main()
