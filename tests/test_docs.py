"""Run the examples of README.md and docs/*.md. Each page's blocks run in order, in an empty working folder.

- `python`: runs in the page's one namespace, which starts with `spark`.
- `yaml`: must load as a gate. It may leave out `name`, or be only a list of rules; a `${variable}` with no default
  gets a word as its value. If its first line is a comment with a file name, as in `# orders.yml`, it is saved there.
- `console`: each line `$ spark-quality ...` runs. It must exit with 0, or with N if it ends in `# exit N`, and print
  the lines shown under it, apart from those that hold `...`.
- A block in any language is saved to a file whose name follows the language, as in "```csv orders.csv".
- Other languages, such as `sh`, `sql` and `text`, do not run. Nor does a block with `norun` after its language.
"""

import re
import textwrap
from pathlib import Path

import pytest
import yaml
from typer.testing import CliRunner

from spark_quality.cli import app
from spark_quality.config import loading

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^ *```(?P<language>\w+) *(?P<label>\S*)\n(?P<code>.*?)^ *```$", re.MULTILINE | re.DOTALL)
EXAMPLE_URLS = {"ALERT_URL": "json://127.0.0.1/example", "WEBHOOK_URL": "http://127.0.0.1/example"}  # Never called.
SLOW = ("start.md", "history.md", "README.md", "review.md", "streaming.md")


def load_gate(code, monkeypatch):
    keys = yaml.compose(code)
    if isinstance(keys, yaml.SequenceNode):
        code = f"name: example\nrules:\n{code}"
    elif all(key.value != "name" for key, _ in keys.value):
        code = f"name: example\n{code}"
    for name in re.findall(r"\$\{env:(\w+)\}", code):
        monkeypatch.setenv(name, EXAMPLE_URLS.get(name, "example"))
    Path("block.yml").write_text(code)
    loading.from_file("block.yml", dict.fromkeys(re.findall(r"\$\{(\w+)\}", code), "example"), thorough=True)


def run_commands(code):
    for example in re.split(r"^\$ spark-quality ", code, flags=re.MULTILINE)[1:]:
        typed, *shown = example.splitlines()
        line, _, status = typed.partition("# exit")
        ran = CliRunner().invoke(app, line, catch_exceptions=False)
        assert ran.exit_code == int(status or 0), ran.output
        assert [text for text in shown if "..." not in text and text not in ["", *ran.output.splitlines()]] == []


@pytest.mark.parametrize(
    "page", [pytest.param(page, id=page.name, marks=[pytest.mark.slow] * (page.name in SLOW)) for page in PAGES]
)
def test_the_examples_run(page, request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = page.read_text()
    blocks = [block for block in BLOCK.finditer(text) if block["label"] != "norun"]
    needs_spark = any(block["language"] in ("python", "console") for block in blocks)
    namespace = {"spark": request.getfixturevalue("spark")} if needs_spark else {}
    for block in blocks:
        code = textwrap.dedent(block["code"])
        if file := block["label"] or "".join(re.findall(r"\A# ([\w/-]+\.ya?ml)\n", code)):
            Path(file).parent.mkdir(parents=True, exist_ok=True)
            Path(file).write_text(code)
        if block["language"] == "yaml":
            load_gate(code, monkeypatch)
        elif block["language"] == "console":
            run_commands(code)
        elif block["language"] == "python":
            exec(compile("\n" * text.count("\n", 0, block.start("code")) + code, str(page), "exec"), namespace)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", BLOCK.sub("", page.read_text()))
    assert [link for link in links if not (page.parent / link).exists()] == []
