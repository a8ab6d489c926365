"""The constraints of one table in the SQL of a Lakeflow (Delta Live Tables) pipeline."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

from spark_quality.config.draft import Draft, Unsupported, text_of
from spark_quality.errors import ConfigError
from spark_quality.settings import nearest
from spark_quality.sql.reading import Token, tokens

_MODIFIERS = ("or", "refresh", "replace", "private", "temporary", "temp", "streaming", "incremental", "materialized")
_ACTIONS = {"": "warn", "on violation drop row": "drop", "on violation fail update": "stop"}
_PART = r"`(?:[^`]|``)+`|(?:[\w-]|\$\{[^}]*\})+"
_NAME = re.compile(rf"(?:{_PART})(?:\.(?:{_PART}))*")


@dataclass(frozen=True)
class _Table:
    name: str
    kind: list[str]  # The words between CREATE and the name.
    body: list[Token]  # What stands in the parentheses after the name.

    @property
    def short_name(self) -> str:
        return str(re.findall(_PART, self.name)[-1]).strip("`")

    @property
    def target(self) -> dict[str, str] | None:
        if "${" in self.name or ("view" in self.kind and "materialized" not in self.kind):
            return None
        appends = "streaming" in self.kind or "incremental" in self.kind
        return {"table": self.name, **({} if appends else {"mode": "overwrite"})}


def translate(path: Path, wanted: str | None = None) -> Draft:
    text = text_of(path)
    found = tokens(text)
    if quote := next((token for token in found if token.text in ("'", '"', "`")), None):
        raise ConfigError(f"{path}:{_line(text, quote)}: this quote is never closed.")
    tables = list(_tables(path, text, found))
    table = _choose(path, tables, wanted)
    advice = "check the target's mode" if table.target else "add a target"
    heading = f"The constraints of {table.name} in {path.name}. Its query and flows are not imported, so {advice}."
    draft = Draft({"name": table.short_name, **({"target": table.target} if table.target else {})}, heading)
    for item in _items(table.body):
        _add(draft, text, item)
    placed = {token for table in tables for token in table.body}
    draft.unsupported += [
        f"{name.identifier} (line {_line(text, name)}): it is not in the column list of a CREATE statement"
        for name, word, after in zip(found, found[1:], found[2:], strict=False)
        if (word.key, after.text) == ("expect", "(") and word not in placed
    ]
    return draft


def _line(text: str, token: Token) -> int:
    return text.count("\n", 0, token.start) + 1


def _closing(found: list[Token], opening: int) -> int | None:
    depth = 0
    for at in range(opening, len(found)):
        depth += {"(": 1, ")": -1}.get(found[at].text, 0)
        if depth == 0:
            return at
    return None


def _tables(path: Path, text: str, found: list[Token]) -> Iterator[_Table]:
    """Find the tables and views that the SQL creates.

    A notebook's cells need no semicolons, so a statement is known by its first words.
    """
    keys = [*(token.key for token in found), ""]
    for start in (at for at, key in enumerate(keys) if key == "create"):
        last = next(at for at in range(start + 1, len(keys)) if keys[at] not in (*_MODIFIERS, "live"))
        at = last + (4 if keys[last + 1 : last + 4] == ["if", "not", "exists"] else 1)
        if keys[last] not in ("table", "view") or at >= len(found) or not (name := _NAME.match(text, found[at].start)):
            continue
        while at < len(found) and found[at].start < name.end():
            at += 1
        end = _closing(found, at) if keys[at] == "(" else at
        if end is None:
            raise ConfigError(f"{path}:{_line(text, found[at])}: this parenthesis is never closed.")
        yield _Table(re.sub(r"(?i)^live\.", "", name[0]), keys[start + 1 : last + 1], found[at + 1 : end])


def _choose(path: Path, tables: list[_Table], wanted: str | None) -> _Table:
    if not tables:
        raise ConfigError(
            f"{path} has no SQL that creates a table or view. For Python, see spark_quality.expectations."
        )
    if wanted:
        full = [table for table in tables if table.name.replace("`", "").lower() == wanted.replace("`", "").lower()]
        chosen = full or [table for table in tables if table.short_name.lower() == wanted.lower()]
    else:
        chosen = [table for table in tables if any(token.key == "expect" for token in table.body)] or tables
    if not chosen:
        raise ConfigError(f"{path} has no table {wanted!r}. {nearest(str(wanted), [table.name for table in tables])}")
    if chosen[1:]:
        names = ", ".join(table.name for table in chosen)
        raise ConfigError(f"{path} defines {names}, and a gate has one table. Choose one with --table.")
    return chosen[0]


def _items(body: list[Token]) -> list[list[Token]]:
    """Split a table's body into its columns and constraints. Parentheses and what they hold become one token."""
    items: list[list[Token]] = [[]]
    at = angles = 0
    while at < len(body):
        token = body[at]
        if token.text == "(":
            at = _closing(body, at) or at
            token = Token("group", "()", token.start, body[at].end)
        if token.kind == "symbol":  # The commas of struct<a: int, b: int> end no column.
            angles += token.text.count("<") - token.text.count(">")
        if token.key == "constraint" or (token.text == "," and not angles):
            items.append([])
            angles = 0
        if token.text != "," and not angles:
            items[-1].append(token)
        at += 1
    return [item for item in items if item]


def _add(draft: Draft, text: str, item: list[Token]) -> None:
    keys = [token.key for token in item]
    if ("not", "null") in pairwise(keys) and keys[0] != "constraint":
        draft.add({"check": "not_null", "column": item[0].identifier, "action": "stop"})
    if keys[0] == "constraint":
        name = item[1].identifier.strip("'\"") if item[1:] else "CONSTRAINT"
        # Lakeflow enforces no key, so there is no check to keep.
        if keys[2:4] not in (["primary", "key"], ["foreign", "key"]) and keys[2:3] != ["references"]:
            with draft.translating(f"{name} (line {_line(text, item[0])})"):
                draft.add({"name": name, **_rule(text, item[2:])})
    elif {("expect", "()"), ("check", "()")} & set(pairwise(keys)):
        draft.unsupported.append(f"line {_line(text, item[0])}: a constraint starts with CONSTRAINT and a name")


def _rule(text: str, words: list[Token]) -> dict[str, Any]:
    form, rest = " ".join(word.key for word in words[:2]), " ".join(word.key for word in words[2:])
    action = {"expect ()": _ACTIONS, "check ()": {"": "stop"}}.get(form, {}).get(rest)
    if action is None:
        raise Unsupported("it should read EXPECT (condition) [ON VIOLATION DROP ROW | FAIL UPDATE]")
    condition = text[words[1].start + 1 : words[1].end - 1].strip()
    if "${" in condition:
        raise Unsupported("it reads a pipeline parameter; write the value in its place")
    return {"expr": condition, "on_null": "fail", "action": action}
