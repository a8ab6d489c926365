"""The tables and constraints in a pipeline's SQL."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

from spark_quality.config.draft import Draft, Unsupported
from spark_quality.errors import ConfigError
from spark_quality.interop.lakeflow.tables import NAME_PART, Pipeline, Table, expectation
from spark_quality.sql.reading import Token, tokens

_MODIFIERS = ("or", "refresh", "replace", "private", "temporary", "temp", "streaming", "incremental", "materialized")
_ACTIONS = {"": "warn", "on violation drop row": "drop", "on violation fail update": "stop"}
_NAME = re.compile(rf"(?:{NAME_PART})(?:\.(?:{NAME_PART}))*")


def read(path: Path, text: str) -> Pipeline:
    found = tokens(text)
    if quote := next((token for token in found if token.text in ("'", '"', "`")), None):
        raise ConfigError(f"{path}:{_line(text, quote)}: this quote is never closed.")
    tables, placed = [], set()
    for name, kind, body in _tables(path, text, found):
        is_view = "view" in kind and "materialized" not in kind
        mode = None if is_view else "append" if "streaming" in kind or "incremental" in kind else "overwrite"
        tables.append(Table(name, mode, any(token.key == "expect" for token in body), partial(add_all, text, body)))
        placed.update(body)
    strays = [
        f"{name.identifier} (line {_line(text, name)}): it is not in the column list of a CREATE statement"
        for name, word, after in zip(found, found[1:], found[2:], strict=False)
        if (word.key, after.text) == ("expect", "(") and word not in placed
    ]
    return Pipeline(tables, strays)


def add_all(text: str, body: list[Token], draft: Draft) -> None:
    """Add the rules for a list of columns and constraints."""
    for item in _items(body):
        _add(draft, text, item)


def _line(text: str, token: Token) -> int:
    return text.count("\n", 0, token.start) + 1


def _closing(found: list[Token], opening: int) -> int | None:
    depth = 0
    for at in range(opening, len(found)):
        depth += {"(": 1, ")": -1}.get(found[at].text, 0)
        if depth == 0:
            return at
    return None


def _tables(path: Path, text: str, found: list[Token]) -> Iterator[tuple[str, list[str], list[Token]]]:
    """Each table or view that the SQL creates: its name, the words before that, and what the parentheses after it hold.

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
        yield re.sub(r"(?i)^live\.", "", name[0]), keys[start + 1 : last + 1], found[at + 1 : end]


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
    return expectation(text[words[1].start + 1 : words[1].end - 1], action)
