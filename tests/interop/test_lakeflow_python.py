import json
from pathlib import Path

import pytest

from spark_quality import ConfigError
from spark_quality.interop.lakeflow import translate

NOTEBOOK = (Path(__file__).with_name("samples") / "pipeline.py.txt").read_text()
TABLE = "@dlt.table\n@dlt.expect('fine', 'y')\n@dlt.expect_all(rules)\ndef t(): pass\n"


@pytest.fixture
def imported(tmp_path):
    def run(text, table=None, name="pipeline.py"):
        (tmp_path / name).write_text(text)
        return translate(tmp_path / name, table)

    return run


def rules(draft):
    return [(rule["name"], rule.get("expr"), rule["action"]) for rule, _ in draft.rules]


def test_decorators_and_the_constants_that_they_name_become_rules(imported):
    draft = imported(NOTEBOOK, "orders")
    assert (draft.keys, draft.unsupported) == ({"name": "orders", "target": {"table": "shop.orders"}}, [])
    assert rules(draft) == [
        ("id_not_null", None, "stop"),
        ("known status", r"status RLIKE '\w' OR status IS NULL", "warn"),
        ("positive", "amount > 0", "drop"),
        ("small", "amount < 100", "drop"),
        ("dated", "day IS NOT NULL", "drop"),
        ("bounded", "id < 4", "stop"),
    ]


@pytest.mark.parametrize(
    ("table", "target", "expected"),
    [
        ("daily", {"table": "daily", "mode": "overwrite"}, [("other", "x", "warn")]),
        ("recent", None, []),
        ("through_a_helper", {"table": "through_a_helper"}, []),
        ("totals", {"table": "totals", "mode": "overwrite"}, []),
        ("changes", {"table": "changes"}, [("other", "x", "stop")]),
    ],
)
def test_the_kind_of_table_sets_the_target(imported, table, target, expected):
    draft = imported(NOTEBOOK, table)
    assert (draft.keys.get("target"), rules(draft)) == (target, expected)


def test_a_jupyter_notebook_is_read_in_either_language(imported):
    def notebook(*cells):
        code = [{"cell_type": "code", "source": cell.splitlines(keepends=True)} for cell in ("%md it's", *cells)]
        return json.dumps({"cells": [{"cell_type": "markdown", "source": "It's prose"}, *code]})

    python = imported(notebook(*NOTEBOOK.split("# COMMAND ----------")), "orders", "p.ipynb")
    assert python.rules == imported(NOTEBOOK, "orders").rules
    sql = imported(notebook("%sql\nCREATE LIVE TABLE t (CONSTRAINT a EXPECT (x))"), name="p.ipynb")
    assert rules(sql) == [("a", "x", "warn")]


@pytest.mark.parametrize(
    "before",
    [
        "rules = get_rules('a')",
        "rules = {'a': col('x') > 1}",
        "rules = {'a': 'x'}\nif strict: rules['b'] = 'z'",
        "rules = {'a': 'x'}\nextend(rules)",
        "rules = {'a': 'x'}\nrules.pop('a')",
        "rules = {'a': 'x'}\nsame = rules\nsame['b'] = 'z'",
        "def extend(): rules['b'] = 'z'\nrules = {'a': 'x'}\nextend()",
        "def reset():\n global n\n n = 2\nn = 1\nreset()\nrules = {'a': f'x > {n}'}",
        "n = 1\nfor n in (2, 3): pass\nrules = {'a': f'x > {n}'}",
        "n = 1 + 2\nrules = {'a': f'x > {n}'}",
        "a = 'xx'\n" + "a = a + a\n" * 40 + "rules = {'a': a}",
    ],
    ids=lambda text: text[:50],
)
def test_a_value_that_only_a_run_would_give_is_listed_and_never_guessed(imported, before):
    draft = imported(f"{before}\n{TABLE}")
    assert (rules(draft), [item.split()[0] for item in draft.unsupported]) == ([("fine", "y", "warn")], ["expect_all"])


def test_a_table_in_a_function_knows_only_the_names_that_never_change(imported):
    made = "def make(name, low):\n @dlt.table(name=name)\n @dlt.expect('a', OK)\n @dlt.expect('b', low)\n def t(): pass"
    draft = imported(f"OK = 'x'\nlow = 'y'\n{made}")
    assert (draft.keys, rules(draft), len(draft.unsupported)) == ({"name": "t"}, [("a", "x", "warn")], 1)


def test_an_expectation_that_may_be_missed_is_listed(imported):
    draft = imported(f"rules = {{}}\n@checked\n{TABLE}dlt.expect('late', 'x')(t)")
    assert [item.partition(":")[0] for item in draft.unsupported] == ["checked (line 2)", "expect (line 7)"]


@pytest.mark.parametrize(
    ("text", "name", "said"),
    [("x = 1\ndef (", "p.py", "p.py:2: this is not valid Python"), ("[]", "p.ipynb", "not a Jupyter notebook")],
)
def test_bad_input_is_explained(imported, text, name, said):
    with pytest.raises(ConfigError, match=said):
        imported(text, name=name)
