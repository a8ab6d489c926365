"""The gates and the history of lake.zip, a lake that the first release stored.

`python -m tests.released.lake` makes the file again, with the code of that commit.
"""

import shutil
import tempfile
import zipfile
from contextlib import suppress
from datetime import datetime, timezone
from importlib import import_module
from pathlib import Path

from pyspark.sql.functions import lit

from tests.released import source

FILE = Path(__file__).with_name("lake.zip")
RULES = [
    {"check": "not_null", "column": "id", "action": "stop"},
    {"check": "between", "column": "amount", "min": 0},
    {"check": "between", "column": "amount", "max": 99, "action": "flag", "name": "modest"},
]
_GATES = {
    "orders": {"monitors": ["row_count"], "require_certified": True},
    "customers": {"target": {"mode": "merge", "keys": ["id"], "order_by": ["seen"]}},
    "clicks": {},
}


class Killed(BaseException):
    """No handler runs for it, as for a kill."""


def gate(sq, folder, name):
    """The three gates share their side tables. `sq` is the package, of the release or of today."""
    sides = {role: {"path": f"{folder}/{role}"} for role in ("quarantine", "flagged", "runs")}
    target = {"path": f"{folder}/{name}", **_GATES[name].get("target", {})}
    return sq.Gate(**{"name": name, "rules": RULES, **sides, **_GATES[name], "target": target})


def rows(spark, *pairs, seen=1):
    """Each pair is SQL for an id and an amount."""
    values = ", ".join(f"({pair})" for pair in pairs)
    return spark.sql(f"SELECT int(id), int(amount), {seen} AS seen FROM VALUES {values} AS t(id, amount)")


def day(number):
    return {"run_id": f"day {number}", "as_of": datetime(2026, 1, number, tzinfo=timezone.utc)}


def mended(records):
    return records.withColumn("amount", lit(1))


def stream(clicks, folder, batch):
    batch.coalesce(1).write.format("delta").mode("append").save(f"{folder}/inbox")
    arriving = batch.sparkSession.readStream.format("delta").load(f"{folder}/inbox")
    clicks.write_stream(arriving, checkpoint=f"{folder}/checkpoint").trigger(
        availableNow=True
    ).start().awaitTermination()


def killed(write, before):
    """Call `write`, and end it just before it writes to the table whose path ends like this."""
    table = import_module("spark_quality.lake.table").Table
    real = table.write

    def dying(self, *arguments, **options):
        if str(self).endswith(before):
            raise Killed
        real(self, *arguments, **options)

    table.write = dying
    try:
        write()
    except Killed:
        return
    finally:
        table.write = real
    raise AssertionError(f"Nothing was written to {before}")


def fill(sq, spark, folder):
    orders, customers, clicks = (gate(sq, folder, name) for name in _GATES)
    orders.certify(rows(spark, "1, 5"), by="steward")
    orders.write(rows(spark, "1, 5", "2, -2", "3, -3", "4, -4", "5, 500"), **day(1))
    with suppress(sq.JobStopped):
        orders.write(rows(spark, "6, 5", "NULL, 5"), **day(2))
    orders.replay(spark, where="id = 2", fix=mended, by="steward")
    orders.discard(spark, where="id = 3", note="a test order", by="steward")
    killed(lambda: orders.write(rows(spark, "7, 5", "8, -8"), **day(3)), before="/orders")
    killed(lambda: orders.write(rows(spark, "9, 5", "10, -10"), **day(4)), before="/runs")
    customers.write(rows(spark, "1, 5", "2, 5", "3, -3"), **day(1))
    customers.write(rows(spark, "1, 6", seen=2), **day(2))
    stream(clicks, folder, rows(spark, "1, 5", "2, -2"))


def unpacked(folder):
    shutil.unpack_archive(FILE, folder)
    return folder


def main():
    from tests.conftest import classic_session

    with tempfile.TemporaryDirectory(prefix="lake") as scratch, classic_session({}) as spark:
        folder = Path(scratch, "lake")
        with source.imported_from(source.check_out(Path(scratch))) as sq:
            fill(sq, spark, folder)
        with zipfile.ZipFile(FILE, "w", zipfile.ZIP_DEFLATED) as archive:
            for file in sorted(folder.rglob("[!.]*")):  # Hadoop's checksums start with a dot, and are not needed.
                archive.write(file, file.relative_to(folder))


if __name__ == "__main__":
    main()
