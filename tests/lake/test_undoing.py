"""What others' commits do to the runs before them."""

from hypothesis import given
from hypothesis import strategies as st

from spark_quality.lake import ownership, undoing
from spark_quality.lake.undoing import Undo

STEPS = st.lists(st.tuples(st.sampled_from(("run", "empty", "restore", "put back")), st.integers(0, 9)), max_size=10)


def lived(steps):
    """The undos of a life, and the fate of each run, found by keeping every version whole."""
    versions, undos, runs, epoch = [{}], [], [], 0
    for what, back in steps:
        version, back = len(versions), back % len(versions)
        if what == "run":
            runs.append((epoch, version))
            versions.append({**versions[-1], runs[-1]: "stands"})
        elif what == "put back":
            versions, epoch = versions[: back + 1], epoch + 1
            undos.append(Undo(epoch, back, back))
        else:
            versions.append(dict.fromkeys(versions[-1], "emptied") if what == "empty" else versions[back])
            undos.append(Undo(epoch, version, None if what == "empty" else back))
    return undos, {run: versions[-1].get(run, "restored") for run in runs}


@given(STEPS)
def test_a_run_has_the_fate_that_the_table_shows(steps):
    undos, fates = lived(steps)
    assert {run: undoing.fate(*run, undos) for run in fates} == fates


def test_sql_gives_the_same_fates(spark):
    kinds = ("run", "empty", "run", "run", "restore", "run", "put back", "run", "run", "restore", "run")
    queries, expected = [], []
    for back in range(6):
        undos, fates = lived([(what, back + at) for at, what in enumerate(kinds)])
        rows = ", ".join(map(str, fates))
        own = f"{back}, epoch, target_version, {undoing.fate_sql(undos)}"
        queries.append(f"SELECT {own} FROM VALUES {rows} AS t(epoch, target_version)")
        expected += [(back, *run, fate) for run, fate in fates.items()]
    assert sorted(map(tuple, spark.sql(" UNION ALL ".join(queries)).collect())) == sorted(expected)
    assert {fate for *_, fate in expected} == {"stands", "restored", "emptied"}


def test_a_target_is_followed_through_moves_and_new_tables():
    seen = {("old", "first"), ("new", "first"), ("new", None), ("other", None), ("other", "third")}
    assert ownership.addresses("new", "second", seen) == ["new", "old"]
    assert ownership.addresses("newer", "first", seen) == ["new", "newer", "old"]
    assert ownership.addresses("unseen", None, seen) == ["unseen"]
