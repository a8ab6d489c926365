"""What the readers of a pipeline's SQL and Python find."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from spark_quality.config.draft import Draft, Unsupported

NAME_PART = r"`(?:[^`]|``)+`|(?:[\w-]|\$\{[^}]*\})+"


@dataclass(frozen=True)
class Table:
    name: str
    mode: str | None  # A view has none, nor has a table whose name is not known.
    has_expectations: bool
    add_rules: Callable[[Draft], None]

    @property
    def short_name(self) -> str:
        return str([self.name, *re.findall(NAME_PART, self.name)][-1]).strip("`")

    @property
    def target(self) -> dict[str, str] | None:
        if "${" in self.name or self.mode is None:
            return None
        return {"table": self.name, **({} if self.mode == "append" else {"mode": self.mode})}


@dataclass(frozen=True)
class Pipeline:
    tables: list[Table]
    strays: list[str]  # The expectations that belong to no table, each with the reason.


def expectation(condition: str, action: str) -> dict[str, Any]:
    if "${" in condition:
        raise Unsupported("it reads a pipeline parameter; write the value in its place")
    return {"expr": condition.strip(), "on_null": "fail", "action": action}
