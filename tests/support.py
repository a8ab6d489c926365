"""Small frames with no Python worker, and an independent look at what was stored."""

from datetime import datetime, timezone

from chispa import assert_df_equality
from deltalake import DeltaTable

import spark_quality as sq
from spark_quality.lake.record import RunRecord


def frame(spark, columns, *rows):
    """Rows are SQL tuples, as in frame(spark, "id, name", "1, 'a'", "2, NULL")."""
    return spark.sql(f"SELECT * FROM VALUES {', '.join(f'({row})' for row in rows)} AS t({columns})")


def assert_same(found, expected):
    """The frames have the same columns, types and rows. The rows may come in any order."""

    def in_order(rows):  # chispa's own ordering fails on a map.
        return rows.selectExpr("*", "to_json(struct(*)) AS as_text").orderBy("as_text").drop("as_text")

    assert_df_equality(found, expected, transforms=[in_order], ignore_nullable=True, ignore_metadata=True)


def assert_rows(found, columns, *rows):
    """The frame has exactly these columns and rows, which are given as for `frame`."""
    assert_same(found, frame(found.sparkSession, columns, *rows))


def run_record(**more):
    times = dict.fromkeys(("started_at", "finished_at", "as_of"), datetime(2026, 1, 31, tzinfo=timezone.utc))
    names = {"gate": "orders", "run_id": "a", "attempt_id": "first", "kind": "write", "status": "succeeded"}
    return RunRecord(**(names | times | more))


def gate_at(path, *rules, target=None, **settings):
    return sq.Gate(name="orders", target={"path": str(path), **(target or {})}, rules=list(rules), **settings)


def stored(path, suffix=""):
    """A table's rows as `deltalake` reads them; none where there is no table."""
    location = f"{path}{suffix}"
    return (
        DeltaTable(location).to_pyarrow_dataset().to_table().to_pylist() if DeltaTable.is_deltatable(location) else []
    )


def version(path, suffix=""):
    location = f"{path}{suffix}"
    return DeltaTable(location).version() if DeltaTable.is_deltatable(location) else None


def ids(rows, column="id"):
    return sorted(row[column] for row in (rows if isinstance(rows, list) else rows.collect()))


def breakers(df, *rules, references=None, as_of=None, **settings):
    """For each rule that some row broke, the ids of those rows."""
    checked = sq.Gate(name="test", rules=list(rules), **settings).check(df, references=references, as_of=as_of)
    found = {}
    for row in checked.select("id", "_dq_violations").collect():
        for violation in row[1]:
            found.setdefault(violation.rule, []).append(row.id)
    return {rule: sorted(found[rule]) for rule in found}
