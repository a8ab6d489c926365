"""What a run id means after it may have landed. No Spark runs here."""

from dataclasses import replace

import pytest

from spark_quality import ConfigError, RunConflict
from spark_quality.lake import undoing
from spark_quality.lake.history import Commit
from spark_quality.lake.standing import Landing
from spark_quality.runs.retry import Asked, decide
from tests.support import run_record

ASKED = Asked(target="lake/t", target_id="t1", only_adds=True, variables="v", files="f")
LANDED = run_record(target="lake/t", target_id="t1", target_version=3, variables_fingerprint="v", files_fingerprint="f")
MERGE, RERUN = {"only_adds": False}, {"rerun": True}


def restore(version, to):
    return Commit(version, "RESTORE", restored=to)


CASES = {
    # name: (what is asked, the landed record, later commits, state, error, part of its message)
    "a new id": ({}, None, [], "fresh", None, ""),
    "a retry": ({}, {}, [Commit(4, "WRITE"), Commit(5, "OPTIMIZE")], "landed", None, ""),
    "other variables": ({"variables": "w"}, {}, [], "conflict", RunConflict, "other variables"),
    "other files": ({"files": ""}, {}, [], "conflict", RunConflict, "only to rows that it did not have"),
    "other files in a merge": (MERGE | {"files": "g"}, {}, [], "conflict", RunConflict, "or rerun=True"),
    "a stream compares no input": (
        {"variables": None, "files": None},
        {"files_fingerprint": ""},
        [],
        "landed",
        None,
        "",
    ),
    "a moved target": ({"target": "lake/u"}, {}, [], "landed", None, ""),
    "a dropped target": ({"target_id": None}, {}, [], "fresh", None, ""),
    "a target made again": (RERUN | {"target_id": "t2"}, {}, [], "fresh", None, ""),
    "quarantined whole": ({}, {"target_id": None, "target_version": None}, [], "landed", None, ""),
    "rerun of a merge": (MERGE | RERUN | {"files": "g"}, {}, [], "fresh", None, ""),
    "rerun of an append": (RERUN, {}, [], "conflict", ConfigError, "would double"),
    "rerun of a new append": (RERUN, None, [], "conflict", ConfigError, "would double"),
    "restored to before": ({}, {}, [restore(4, 2)], "undone", RunConflict, "rerun=True"),
    "restored to the run": ({}, {}, [Commit(4, "WRITE"), restore(5, 3)], "landed", None, ""),
    "restored and back": ({}, {}, [restore(4, 2), restore(5, 3)], "landed", None, ""),
    "restored to a restore": ({}, {}, [restore(4, 2), restore(5, 3), restore(6, 4)], "undone", RunConflict, "RESTORE"),
    "replaced": ({}, {}, [Commit(4, "CREATE OR REPLACE TABLE AS SELECT")], "undone", RunConflict, "REPLACE"),
    "replaced and restored": ({}, {}, [Commit(4, "REPLACE TABLE"), restore(5, 3)], "landed", None, ""),
    "truncated": ({}, {}, [Commit(4, "TRUNCATE")], "undone", RunConflict, "rerun=True"),
    "cloned over": ({}, {}, [Commit(4, "CLONE")], "undone", RunConflict, "rerun=True"),
    "all deleted": ({}, {}, [Commit(4, "DELETE", condition='["true"]')], "undone", RunConflict, "rerun=True"),
    "some deleted": ({}, {}, [Commit(4, "DELETE", condition='["(id#1 = 2)"]')], "landed", None, ""),
    "a restored stream": ({"streams": True}, {}, [restore(4, 2)], "undone", RunConflict, "new checkpoint"),
    "rerun after a truncate": (RERUN, {}, [Commit(4, "TRUNCATE")], "fresh", None, ""),
    "rerun after a restore": (RERUN, {}, [restore(4, 2)], "fresh", None, ""),
}


@pytest.mark.parametrize(("asked", "landed", "since", "state", "error", "said"), CASES.values(), ids=CASES)
def test_each_case(asked, landed, since, state, error, said):
    fate = undoing.fate(0, 3, undoing.among(since, 0))
    decision = decide(replace(ASKED, **asked), None if landed is None else Landing(replace(LANDED, **landed), fate))
    assert (decision.state, decision.error and type(decision.error)) == (state, error)
    assert said in str(decision.error)
    assert (decision.standing is not None) == (state == "landed" or "already landed with other" in str(decision.error))
