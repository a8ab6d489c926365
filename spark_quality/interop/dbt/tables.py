"""From `ref()` and `source()` to tables. The calls are parsed; no Jinja is ever rendered."""

from __future__ import annotations

import ast
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from spark_quality import sql
from spark_quality.config.draft import Unsupported

JINJA = re.compile(r"\{[{%#]|^\s*(env_var|var|doc)\s*\(.+\)\s*$")
_CALL = r"(?:ref|source)\s*\([^()]*\)"
_BRACED = re.compile(rf"\{{\{{-?\s*({_CALL})\s*-?\}}\}}")


@dataclass
class Tables:
    """The tables that dbt's names stand for. A dbt name is `model`, `model_v2` or `source.table`."""

    mapped: Mapping[str, str]
    sources: Mapping[str, str]
    own: tuple[str, ...]  # The names of the model that is imported.
    asked: set[str] = field(default_factory=set)

    def table(self, name: str) -> str:
        aliases = self.own if name in self.own else (name,)
        self.asked.update(aliases)
        found = next((self.mapped[key] for key in aliases if key in self.mapped), self.sources.get(name, name))
        sql.name_parts(found)
        return found

    def in_sql(self, name: str) -> str:
        return sql.path(sql.name_parts(self.table(name)))

    def without_jinja(self, value: Any) -> Any:
        """Remove Jinja from a value.

        A whole `{{ ref() }}` loses its braces; one inside SQL becomes the table's name.
        """
        if isinstance(value, dict):
            return {key: self.without_jinja(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.without_jinja(item) for item in value]
        if not isinstance(value, str):
            return value
        if whole := _BRACED.fullmatch(value.strip()):
            return whole[1]
        if JINJA.search(text := _BRACED.sub(lambda call: self.in_sql(name_of(call[1])), value)):
            raise Unsupported("it holds Jinja other than ref() and source(), which is never run")
        return text


def name_of(text: str) -> str:
    """The dbt name in a call, or a table's name as it was typed."""
    if re.fullmatch(r"(\w+|`[^`]+`)(\.(\w+|`[^`]+`))*", text := text.strip()):
        return text
    try:
        call: Any = ast.parse(text, mode="eval").body if re.fullmatch(_CALL, text) else None
        names = [ast.literal_eval(part) for part in call.args]
        keywords = {word.arg: ast.literal_eval(word.value) for word in call.keywords}
    except (SyntaxError, ValueError, TypeError, AttributeError):
        names = []
    if names and all(isinstance(name, str) and name for name in names):
        if call.func.id == "source" and len(names) == 2 and not keywords:
            return ".".join(names)
        if call.func.id == "ref" and len(names) <= 2 and set(keywords) in (set(), {"v"}, {"version"}):
            return versioned(names[-1], *keywords.values())
    raise Unsupported(f"{text!r} is not a table's name, or ref() or source() with names in quotes")


def versioned(name: str, version: object = None) -> str:
    return name if version is None else f"{name}_v{str(version).replace('.', '_')}"
