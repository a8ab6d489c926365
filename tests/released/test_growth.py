"""Stored formats grow by adding, so the first release, today's code and a later release can share their tables."""

from contextlib import contextmanager, nullcontext
from importlib import import_module

import pytest

import spark_quality as sq
from spark_quality.lake import side_tables
from tests.released import lake, source
from tests.released.lake import day, rows
from tests.support import assert_rows, ids, stored

LATER_RELEASE = {
    "lake/record.py": ("    certified_by: str | None = None", '    owner: str | None = "payments"'),
    "lake/side_tables.py": ('    "in_target": "boolean",', '    "ticket": "string",'),
}


def test_the_released_columns_keep_their_places_and_types(release):
    with source.imported_from(release):
        released = import_module("spark_quality.lake.audit").COLUMNS
    for role, columns in released.items():
        today = list(side_tables.COLUMNS[role].items())[: len(columns)]
        assert str(today).replace("`", "") == str(list(columns.items())).replace("`", "")


@pytest.mark.matrix("spark35")
def test_three_releases_take_turns_on_the_same_tables(spark, tmp_path, release):
    folder = lake.unpacked(tmp_path / "lake")
    copies = {"first": release, "later": source.changed_copy(tmp_path / "later", LATER_RELEASE)}

    @contextmanager
    def orders(of):
        with source.imported_from(copies[of]) if of in copies else nullcontext(sq) as package:
            yield lake.gate(package, folder, "orders")

    def write(gate, number):
        return gate.write(rows(spark, f"{number}0, 5", f"{number}1, -1"), **day(number))

    with orders("later") as gate:
        write(gate, 5)
        lake.killed(lambda: write(gate, 6), before="/runs")
    assert "ticket" in stored(folder / "quarantine")[0]
    with orders("first") as gate:
        assert write(gate, 6).already_committed  # It reads a record that has a field it does not know.
        lake.killed(lambda: write(gate, 7), before="/orders")
    with orders("today") as gate:
        assert not write(gate, 7).already_committed
        assert "owner" not in gate.runs(spark).columns
    with orders("first") as gate:
        assert gate.replay(spark, where="id > 50", fix=lake.mended).rows.written == 3
    with orders("later") as gate:
        owners = gate.runs(spark).where("run_id BETWEEN 'day 5' AND 'day 7'").select("run_id", "owner")
        assert_rows(owners, "run_id, owner", "'day 5', 'payments'", "'day 6', NULL", "'day 7', NULL")

    assert ids(stored(folder / "orders")) == [1, 2, 5, 9, 50, 51, 60, 61, 70, 71]
    assert [row["run_id"] for row in stored(folder / "quarantine")].count("day 7") == 1


@pytest.mark.slow
def test_a_restore_is_found_although_the_first_release_has_written_since(spark, tmp_path, release):
    with source.imported_from(release) as package:
        gate = lake.gate(package, tmp_path, "orders")
        gate.certify(rows(spark, "1, 5"), by="steward")
        for number in (1, 2, 3):
            if number == 3:
                spark.sql(f"RESTORE delta.`{tmp_path}/orders` TO VERSION AS OF 1").collect()
            gate.write(rows(spark, f"{number}0, 5", f"{number}1, -1"), **day(number))
    gate = lake.gate(sq, tmp_path, "orders")
    gate.write(rows(spark, "40, 5"), **day(4))
    assert ids(gate.quarantined(spark).where("_dq_status = 'pending'")) == [11, 31]
    with pytest.raises(sq.RunConflict, match="rerun=True"):
        gate.write(rows(spark, "20, 5", "21, -1"), **day(2))
