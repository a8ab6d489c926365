"""A Spark driver that takes orders on standard input and reports each commit on standard output.

A step is named by its side, verb and table, as in "before write target" or "after delete flagged". A thread that
comes to a step which the order holds waits there until it is released or killed.
"""

import json
import os
import sys
import threading
import traceback
from pathlib import Path

from pyspark.sql import SparkSession

from spark_quality.lake.modes import merge
from spark_quality.lake.table import Table
from tests.chaos import jobs

COMMITTING = {"create", "alter", "delete", "update", "merge"}

held_steps = set()
released = threading.Event()


def report(event, value=None):
    os.write(1, f"\n{json.dumps({'event': event, 'value': value})}\n".encode())


def come_to(step):
    report("step", step)
    if step in held_steps and not released.is_set():
        report("held", step)
        released.wait()


def announced(function, verb_of):
    def wrapper(table, *arguments, **options):
        verb = verb_of(*arguments)
        if verb is None:
            return function(table, *arguments, **options)
        come_to(f"before {verb} {Path(str(table)).name}")
        result = function(table, *arguments, **options)
        come_to(f"after {verb} {Path(str(table)).name}")
        return result

    return wrapper


def committing_verb(statement):
    verb = statement.split()[0].lower()
    return verb if verb in COMMITTING else None


def work(spark, queue):
    try:
        for job in queue:
            report("result", jobs.carry_out(spark, job))
    except Exception:
        report("error", traceback.format_exc())
    else:
        report("done")


def main():
    Table.write = announced(Table.write, lambda *_: "write")
    Table.run = announced(Table.run, committing_verb)
    merge.merge = announced(merge.merge, lambda *_: "write")
    spark = SparkSession.builder.config(map=json.loads(sys.argv[1])).getOrCreate()
    spark.sparkContext.setLogLevel("ERROR")
    spark.sql("SELECT 1").collect()
    report("ready")
    for line in sys.stdin:
        order = json.loads(line)
        if order == "release":
            released.set()
            continue
        released.clear()
        held_steps.clear()
        held_steps.update(order["hold"])
        threading.Thread(target=work, args=(spark, order["jobs"]), daemon=True).start()
    os._exit(0)  # The JVM follows, so that an interrupted suite leaves no driver behind.


if __name__ == "__main__":
    main()
