"""Show that time and memory grow in step with the input, from a usual size to ten times that."""

import argparse
import json
import os
import sys
import tempfile
import tracemalloc
from pathlib import Path

import orders

import spark_quality as sq
from spark_quality.runs.inputs import read_source
from spark_quality.spark import local_spark


def checks(count, columns):
    kinds = (
        lambda name: {"check": "not_null", "column": name},
        lambda name: {"check": "between", "column": name, "min": 0, "max": 1000},
        lambda name: {"check": "in_set", "column": name, "values": [1, 2, 3], "action": "flag"},
        lambda name: {"expr": f"{name} + 1 != 7000"},
    )
    return [{"name": f"r{at}", **kinds[at % len(kinds)](f"c{at % columns}")} for at in range(count)]


def planning(spark, rules, columns):
    batch = spark.range(1).selectExpr(*(f"id AS c{at}" for at in range(columns)))
    gate = sq.Gate(name="g", rules=checks(rules, columns))
    return lambda: gate.check(batch).schema


def gate_file(_, folder, size):
    """Load a file of rules over a base with as many."""
    for name, head in (("base", ""), ("g", "name: g\nextends: base.yml\n")):
        Path(folder, f"{name}.yml").write_text(
            f"{head}rules:\n" + "".join(f"  - {json.dumps(rule)}\n" for rule in checks(size, 100))
        )
    return lambda: sq.Gate.from_yaml(Path(folder, "g.yml"))


def json_document(spark, folder, size):
    """Read and judge one JSON array of flat records."""
    record = json.dumps({f"c{at}": at for at in range(4)} | {"note": "x" * 350})
    file = Path(folder, "in.json")
    file.write_text("[" + ",\n".join([record] * (size * 10**6 // len(record))) + "]")
    gate = sq.Gate(name="g", source={"path": file, "options": {"multiLine": True}}, rules=checks(3, 4))
    return lambda: gate.dry_run(read_source(spark, gate._spec))


# Each case with its usual size and that size's unit.
CASES = {
    "gate-file": (gate_file, 200, "rules"),
    "rules": (lambda spark, _, size: planning(spark, size, 100), 200, "rules"),
    "columns": (lambda spark, _, size: planning(spark, 20, size), 200, "columns"),
    "json": (json_document, 10, "MB"),
}


def allocated(spark):
    """The MB that the JVM has allocated so far. Its heap's peak would only show when it chose to collect."""
    beans = spark._jvm.java.lang.management.ManagementFactory
    name = spark._jvm.javax.management.ObjectName("java.lang:type=Threading")
    server = spark._jvm.Class.forName("javax.management.MBeanServer")
    types = spark._sc._gateway.new_array(spark._jvm.Class, 2)
    types[0], types[1] = name.getClass(), spark._jvm.Class.forName("java.lang.String")
    arguments = spark._sc._gateway.new_array(spark._jvm.Object, 2)
    arguments[0], arguments[1] = name, "TotalThreadAllocatedBytes"
    return server.getMethod("getAttribute", types).invoke(beans.getPlatformMBeanServer(), arguments) / 2**20


def measured(spark, action):
    """Seconds, then Python's peak and the JVM's allocations in MB. The traced round also warms the JVM."""
    tracemalloc.start()
    action()
    peak = tracemalloc.get_traced_memory()[1] / 2**20
    tracemalloc.stop()
    before = allocated(spark) if spark else 0
    seconds = orders.timed(action)
    return seconds, peak, allocated(spark) - before if spark else 0


def report(spark, case):
    prepare, usual, unit = CASES[case]
    found = []
    for size in (usual, 10 * usual):
        with tempfile.TemporaryDirectory() as folder:
            action = prepare(spark, folder, size)
            if not found:
                action()  # The first call imports and compiles.
            found.append(measured(spark, action))
        seconds, python, jvm = found[-1]
        line = f"{case:10}{size:6,} {unit:8}{seconds:8.2f} s   Python's peak {python:7.1f} MB"
        print(line + (f"   the JVM allocated {jvm:8,.0f} MB" if spark else ""), flush=True)
    growth = ", ".join(f"{large / small:.1f}" for small, large in zip(*found, strict=True) if small)
    print(f"{case:10}grew by the factors {growth}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"of {', '.join(CASES)}; default: all")
    cases = parser.parse_args().cases or list(CASES)
    if unknown := set(cases) - set(CASES):
        parser.error(f"unknown case {unknown.pop()}")
    os.environ["SPARK_DRIVER_MEMORY"] = "2g"
    try:
        spark = local_spark.start() if set(cases) - {"gate-file"} else None
    except sq.SparkQualityError as error:
        sys.exit(str(error))
    for case in cases:
        report(None if case == "gate-file" else spark, case)


if __name__ == "__main__":
    main()
