"""The limits of docs/limits.md. Input past them is tried in a process with little memory and little CPU time."""

import json
import resource
import subprocess
import sys
from pathlib import Path

import pytest
from pyspark.sql.types import IntegerType

import spark_quality as sq
from spark_quality.config import limits
from spark_quality.sql import size
from spark_quality.sql.guards import guard

ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(9))
DEEP_ALIASES = "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(100))
COLUMNS = [f"c{number}" for number in range(limits.MOST_RULES + 1)]


def expr(text):
    return json.dumps({"rules": [{"name": "r", "expr": text}]})[1:-1]


# The rest of a gate file, and what its refusal says. None stands for a gate that loads.
FILES = {
    "aliases": (ALIASES, "more than 200,000 keys and values"),
    "texts": (f"a: &a {'x' * 100_000}\nb: [{'*a, ' * 20_000}]", "more than 5,000,000 characters"),
    "brackets": (f"a: {'[' * 5000}{']' * 5000}", "nested more than 64 deep"),
    "unclosed": (f"a: {'[' * 1_000_000}", "nested more than 64 deep"),
    "dashes": (f"a:\n{'- ' * 100_000}x", "nested more than 64 deep"),
    "deep_aliases": (DEEP_ALIASES, "nested more than 64 deep"),
    "merges": (f"a: &a {{{', '.join(COLUMNS)}}}\nb: {{<<: [{'*a, ' * 5000}]}}", "more than 200,000 keys"),
    "large": ("#" * limits.MOST_BYTES, "5,000,000 bytes"),
    "large_bases": ("extends: [half0.yml, half1.yml]", "5,000,000 bytes"),
    "chain": ("extends: chain0.yml", "the limit is 100 bases"),
    "diamonds": ("extends: twice0.yml", None),
    "rules": (f"rules: [{{check: not_null, columns: {COLUMNS}}}]", "5,001 rules and monitors"),
    "repeated": (f"rules: [{{check: in_set, columns: {COLUMNS[1:]}, values: {COLUMNS}}}]", "more than 200,000 keys"),
    "errors": ("".join(f"{name}: 1\n" for name in COLUMNS), "There are more errors"),
    "number": (f"stop_min_rows: {'9' * 5000}", "stop_min_rows: "),
    "variables": (f"formerly: '{'${a:-' * 100_000}'", None),
    "sql_long": (expr("a" * 200_001), "longer than 200,000 characters"),
    "sql_deep": (expr(f"{'(' * 5000}a{')' * 5000}"), "more than 64 deep"),
    "sql_cases": (expr(f"{'CASE WHEN a THEN ' * 65}b{' END' * 65}"), "more than 64 deep"),
    "sql_chain": (expr(f"{'a + ' * 5000}1 > 0"), "more than 300 operators"),
    "sql_chains": (expr(f"(({'a + ' * 200}1){' + a' * 200}) > 0"), "more than 300 operators"),
    "sql_widest": (expr(f"{'abs(' * 64}a{')' * 64} > 0 OR {'a = -1 OR ' * 2000}a IN ({'-1, ' * 2000}0)"), None),
    "format": (f"schema: {{columns: {{a: {{type: date, formats: 'yyyy{'[-]' * 60}'}}}}}}", "past the limit of"),
    "contract": ("contract: aliases.yml", "more than 200,000 keys and values"),
}
TRY_EACH = """
import json, sys
from pathlib import Path
from spark_quality import ConfigError, Gate
from spark_quality.config import document, loading

def said(load, *arguments, **options):
    try:
        load(*arguments, **options)
    except ConfigError as error:
        return str(error)[-300:]

shared, deep, circle = ["x"], [], []
for _ in range(50):
    shared = [shared, shared]
for _ in range(100_000):
    deep = [deep]
circle.append(circle)
found = {name: said(loading.from_file, f"{name}.yml", thorough=True) for name in sys.argv[1:]}
found |= {name: said(Gate.from_dict, {"rules": globals()[name]}) for name in ("shared", "deep", "circle")}
print(json.dumps({**found, "imported": said(document.read, Path("aliases.yml"))}))
"""
OTHERS = {"shared": "200,000 keys", "deep": "64 deep", "circle": "64 deep", "imported": "200,000 keys"}


def capped():
    resource.setrlimit(resource.RLIMIT_AS, (2**29, 2**29))
    resource.setrlimit(resource.RLIMIT_CPU, (15, 15))  # For all cases together.


@pytest.fixture(scope="module")
def refusals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    texts = {name: f"name: g\n{text}" for name, (text, _) in FILES.items()}
    texts |= {f"half{n}": f"#{'x' * 3_000_000}\nallow_empty: true" for n in range(2)}
    texts |= {f"chain{n}": f"extends: chain{n + 1}.yml" for n in range(101)}
    texts |= {f"twice{n}": f"extends: [twice{n + 1}.yml, twice{n + 1}.yml]\nsensitive: s{n}" for n in range(40)}
    texts["twice40"] = "rules: [{check: '${kind:-email}', column: a}]"
    for name, text in texts.items():
        (folder / f"{name}.yml").write_text(text)
    line = [sys.executable, "-c", TRY_EACH, *FILES]
    tried = subprocess.run(line, cwd=folder, capture_output=True, text=True, preexec_fn=capped)
    assert tried.returncode == 0, tried.stderr[-2000:]
    return json.loads(tried.stdout)


@pytest.mark.parametrize("name", [*FILES, *OTHERS])
def test_input_past_a_limit_is_refused_with_that_limit(refusals, name):
    expected = OTHERS.get(name) or FILES[name][1]
    assert (refusals[name] is None) == (expected is None), refusals[name]
    assert (expected or "") in str(refusals[name])


def test_a_shared_base_is_read_once(tmp_path, monkeypatch):
    for name, text in {"g": "name: g\nextends: [a.yml, b.yml]", "a": "extends: b.yml", "b": "stop_above: 1"}.items():
        (tmp_path / f"{name}.yml").write_text(text)
    opened, original = [], Path.open
    monkeypatch.setattr(Path, "open", lambda path, *a, **k: opened.append(path.name) or original(path, *a, **k))
    sq.Gate.from_yaml(tmp_path / "g.yml")
    assert [name for name in opened if name.endswith(".yml")] == ["g.yml", "a.yml", "b.yml"]


@pytest.mark.parametrize(
    ("text", "message"),
    [(f"{'a % (' * 60}a{')' * 60}", "guards pass the limit"), (f"{'(' * 2000}a{')' * 2000}", "more than 64 deep")],
    ids=["doubling", "deep"],
)
def test_sql_that_cannot_be_guarded_is_refused(text, message):
    with pytest.raises(sq.ConfigError, match=message):
        guard(text, lambda texts: [IntegerType()] * len(texts))


def test_a_batch_with_too_many_columns_is_refused(spark):
    fields = ", ".join(f"c{number}: int" for number in range(limits.MOST_COLUMNS))
    with pytest.raises(sq.ConfigError, match="5,001 columns and nested fields, and the limit is 5,000"):
        sq.Gate(name="g").check(spark.sql(f"SELECT CAST(NULL AS struct<{fields}>) AS wide"))


def test_the_page_states_each_limit():
    page = (Path(__file__).parents[2] / "docs/limits.md").read_text()
    figures = [value for module in (limits, size) for name, value in vars(module).items() if name.startswith("MOST_")]
    assert [figure for figure in figures if f" {figure:,} " not in page] == []
