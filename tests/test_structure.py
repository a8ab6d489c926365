"""A new rule, write mode or listener is one new file and one line, and the checks of `make lint` can fail."""

from importlib import import_module

import pytest

from tests import structure
from tests.released import source
from tests.support import ids, stored

NEW_FILES = {
    "rules/even.py": """
from spark_quality.rules.base import ColumnRule

__all__ = ["Even"]

class Even(ColumnRule):
    check = "even"

    def _test(self, value, dtype, scope):
        return f"{value} % 2 = 0"

    def _sentence(self):
        return f"{self.column} must be even"
""",
    "lake/modes/negated.py": """
def write(target, rows, record, marker):
    target.commit(rows.frame.selectExpr("-id AS id"), "append", record, marker, {})
""",
    "diary.py": """
heard = []

def listen(event):
    heard.append(event)
    raise RuntimeError("a secret")
""",
}
NEW_LINES = {
    "rules/__init__.py": ("from spark_quality.rules.keys import *", "from spark_quality.rules.even import *"),
    "config/modes.py": ('    "append": Mode(),', '    "negated": Mode(),'),
    "runs/events.py": ("LISTENERS = [", '    "spark_quality.diary",'),
}


def test_a_rule_a_write_mode_and_a_listener_are_added(spark, tmp_path, caplog):
    folder = source.changed_copy(tmp_path / "code", NEW_LINES)
    for name, code in NEW_FILES.items():
        (folder / "spark_quality" / name).write_text(code)
    with source.imported_from(folder) as sq:
        target = {"path": tmp_path / "t", "mode": "negated"}
        gate = sq.Gate(name="g", target=target, rules=[{"check": "even", "column": "id", "action": "drop"}])
        assert "Even" in sq.rules.__all__
        gate.dry_run(spark.range(5))
        result = gate.write(spark.range(5), run_id="a")
        started, decided, finished = import_module("spark_quality.diary").heard
    assert ids(stored(tmp_path / "t")) == [-4, -2, 0]
    assert [type(event).__name__ for event in (started, decided, finished)] == ["Started", "Decided", "Finished"]
    assert (started.run_id, decided.result.target_version, finished.result) == ("a", None, result)
    assert ("RuntimeError" in caplog.text, "a secret" in caplog.text) == (True, False)


def test_a_circle_of_imports_is_named():
    assert list(structure.circles({"a": {"b"}, "b": {"c"}})) == []
    (fault,) = structure.circles({"a": {"b"}, "b": {"c"}, "c": {"a"}})
    assert "a -> b -> c" in fault


@pytest.mark.parametrize("code", ["frame._jdf", "spark.sparkContext.master", "import py4j", "from py4j.x import y"])
def test_a_call_to_the_jvm_is_found(code):
    assert len(list(structure.jvm_calls("file.py", f"spark.sql('')\n{code}"))) == 1
