"""The expectations of one table in a Lakeflow (Delta Live Tables) pipeline."""

from __future__ import annotations

import json
import re
from pathlib import Path

from spark_quality.config.draft import Draft, text_of
from spark_quality.errors import ConfigError
from spark_quality.interop.lakeflow import in_python, in_sql
from spark_quality.interop.lakeflow.tables import Table
from spark_quality.settings import nearest

_PYTHON = re.compile(r"^(?:import (?:dlt|pyspark)\b|from (?:dlt|pyspark)[\w.]* import |@\w+\.\w)", re.MULTILINE)


def translate(path: Path, wanted: str | None = None) -> Draft:
    text, suffix = text_of(path), path.suffix.lower()
    text = _code_of(path, text) if suffix == ".ipynb" else text
    pipeline = (in_python if suffix == ".py" or _PYTHON.search(text) else in_sql).read(path, text)
    table = _choose(path, pipeline.tables, wanted)
    advice = "check the target's mode" if table.target else "add a target"
    heading = f"The constraints of {table.name} in {path.name}. Its query and flows are not imported, so {advice}."
    draft = Draft({"name": table.short_name, **({"target": table.target} if table.target else {})}, heading)
    table.add_rules(draft)
    draft.unsupported += pipeline.strays
    return draft


def _code_of(path: Path, text: str) -> str:
    """The code cells of a Jupyter notebook, without those that name another language than the notebook's."""
    try:
        cells = ["".join(cell["source"]) for cell in json.loads(text)["cells"] if cell["cell_type"] == "code"]
    except (ValueError, KeyError, TypeError, RecursionError):
        raise ConfigError(f"{path} is not a Jupyter notebook.") from None
    language = "python" if any(map(_PYTHON.search, cells)) else "sql"
    cells = [re.sub(rf"^\s*%%?{language}\b", "", cell) for cell in cells]
    return "\n".join(cell for cell in cells if not re.match(r"\s*%%?(md|sql|python|sh|scala|r|fs)\b", cell))


def _choose(path: Path, tables: list[Table], wanted: str | None) -> Table:
    if not tables:
        raise ConfigError(f"{path} has no SQL that creates a table or view, and no Python that does.")
    if wanted:
        full = [table for table in tables if table.name.replace("`", "").lower() == wanted.replace("`", "").lower()]
        chosen = full or [table for table in tables if table.short_name.lower() == wanted.lower()]
    else:
        chosen = [table for table in tables if table.has_expectations] or tables
    if not chosen:
        raise ConfigError(f"{path} has no table {wanted!r}. {nearest(str(wanted), [table.name for table in tables])}")
    if chosen[1:]:
        names = ", ".join(table.name for table in chosen)
        raise ConfigError(f"{path} defines {names}, and a gate has one table. Choose one with --table.")
    return chosen[0]
