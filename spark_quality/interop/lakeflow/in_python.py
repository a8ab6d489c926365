"""The tables and expectations in a pipeline's Python. The code is parsed, and never run."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from spark_quality.config.draft import Draft, Unsupported
from spark_quality.errors import ConfigError
from spark_quality.interop.lakeflow import in_sql
from spark_quality.interop.lakeflow.constants import Constants
from spark_quality.interop.lakeflow.tables import Pipeline, Table, expectation
from spark_quality.sql.reading import tokens

_ACTIONS = {
    f"expect{how_many}{ending}": action
    for how_many in ("", "_all")
    for ending, action in (("", "warn"), ("_or_drop", "drop"), ("_or_fail", "stop"))
}
_TABLES = ("table", "create_table")
_VIEWS = ("view", "create_view", "temporary_view")
_STREAMING_TABLES = ("create_streaming_table", "create_streaming_live_table", "create_target_table")


def read(path: Path, text: str) -> Pipeline:
    try:
        module = _parsed(text)
        return _Reader(module).pipeline()
    except SyntaxError as error:
        raise ConfigError(f"{path}:{error.lineno or 1}: this is not valid Python: {error.msg}.") from None
    except (ValueError, RecursionError, MemoryError):
        raise ConfigError(f"{path} cannot be read as Python: it has a NUL, or is nested too deeply.") from None


def _parsed(text: str) -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Python warns of an escape such as \d in a condition.
        return ast.parse(re.sub(r"(?m)^(?:[%!]pip|%run|%restart_python|%load_ext|%autoreload)\b.*", "", text))


@dataclass
class _Found:
    """What is said of one table."""

    rules: list[tuple[str, str, str, int]] = field(default_factory=list)  # A name, condition, action and line.
    unread: list[str] = field(default_factory=list)
    schema: str | None = ""  # None if it is not text.

    def add_to(self, draft: Draft) -> None:
        if self.schema is None:
            draft.heading += " Its schema is not text, so no NOT NULL column is imported."
        in_sql.add_all(self.schema or "", tokens(self.schema or ""), draft)
        for name, condition, action, line in self.rules:
            with draft.translating(f"{name} (line {line})"):
                draft.add({"name": str(name), **expectation(condition, action)})
        draft.unsupported += self.unread


class _Reader:
    def __init__(self, module: ast.Module) -> None:
        self.module = module
        nodes = list(ast.walk(module))
        self.aliases = {node.asname: node.name for node in nodes if isinstance(node, ast.alias) and node.asname}
        self.functions = {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
        self.placed: set[ast.AST] = set()

    def pipeline(self) -> Pipeline:
        tables: list[Table] = []
        constants, settled = Constants(), Constants()
        tops = [statement.value if isinstance(statement, ast.Expr) else statement for statement in self.module.body]
        for statement, top in zip(self.module.body, tops, strict=True):
            tables += self.tables_of(top, constants)
            constants.follow(statement)
        # Code in a function or loop runs at a time that cannot be told, so it knows only the names that never change.
        settled.known = {name: value for name, value in constants.known.items() if constants.changes[name] == 1}
        for top in tops:
            tables += [table for node in ast.walk(top) if node is not top for table in self.tables_of(node, settled)]
        strays = [
            f"{self.word(node)} (line {node.lineno}): it does not stand above the function of a table or view"
            for node in ast.walk(self.module)
            if isinstance(node, ast.Call) and self.word(node) in _ACTIONS and node not in self.placed
        ]
        return Pipeline(tables, strays)

    def word(self, node: ast.expr) -> str:
        """The last name of a decorator or called function, whatever its module was imported as."""
        node = node.func if isinstance(node, ast.Call) else node
        if isinstance(node, ast.Name):
            return self.aliases.get(node.id, node.id)
        return node.attr if isinstance(node, ast.Attribute) else ""

    def tables_of(self, node: ast.AST, constants: Constants) -> Iterator[Table]:
        found = _Found()
        if isinstance(node, ast.Call) and self.word(node) in _STREAMING_TABLES:
            for keyword in node.keywords:
                if keyword.arg in _ACTIONS:
                    _take(found, str(keyword.arg), [keyword.value], keyword.lineno, constants)
            yield _table(found, node, f"table_at_line_{node.lineno}", "append", constants)
        elif isinstance(node, ast.FunctionDef):
            words = {self.word(decorator): decorator for decorator in node.decorator_list}
            if not (kind := next((word for word in words if word in (*_TABLES, *_VIEWS, "materialized_view")), None)):
                return
            for decorator in node.decorator_list:
                if isinstance(decorator, ast.Call) and (word := self.word(decorator)) in _ACTIONS:
                    self.placed.add(decorator)
                    named = sorted(decorator.keywords, key=lambda keyword: keyword.arg != "name")
                    _take(found, word, [*decorator.args, *(each.value for each in named)], decorator.lineno, constants)
                elif decorator is not words[kind]:
                    reason = "this decorator may add expectations when the code runs"
                    found.unread.append(f"{self.word(decorator)} (line {decorator.lineno}): {reason}")
            whole = kind == "materialized_view" or self.reads_all(node)
            mode = None if kind in _VIEWS else "overwrite" if whole else "append"
            yield _table(found, words[kind], node.name, mode, constants)

    def reads_all(self, function: ast.FunctionDef) -> bool:
        """Whether the function plainly reads a batch. In doubt its table is appended to, which deletes nothing."""
        nodes = [node for statement in function.body for node in ast.walk(statement)]
        words = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
        calls = {node.func.id for node in nodes if isinstance(node, ast.Call) and isinstance(node.func, ast.Name)}
        queries = [node for node in nodes if isinstance(node, ast.Call) and self.word(node) == "sql"]
        written_out = all(isinstance(text, ast.Constant | ast.JoinedStr) for query in queries for text in query.args)
        streams = any(re.search(r"(?i)(read_?|\b)stream\b", ast.unparse(statement)) for statement in function.body)
        return bool(words & {"read", "table", "sql"}) and written_out and not streams and not calls & self.functions


def _take(found: _Found, word: str, arguments: list[ast.expr], line: int, constants: Constants) -> None:
    label = word
    try:
        if len(arguments) != (1 if "_all" in word else 2):
            raise Unsupported("it takes a name and a condition, or with _all a dict of them")
        if "_all" not in word:
            label = constants.text(arguments[0])
            entries = {label: constants.text(arguments[1])}
        else:
            is_none = isinstance(arguments[0], ast.Constant) and arguments[0].value is None
            entries = {} if is_none else constants.entries(arguments[0])
        found.rules += [(name, condition, _ACTIONS[word], line) for name, condition in entries.items()]
    except Unsupported as error:
        found.unread.append(f"{label} (line {line}): {error}")


def _table(found: _Found, call: ast.expr, name: str, mode: str | None, constants: Constants) -> Table:
    """The table that a call or decorator declares. One whose own name cannot be told keeps `name`, and has no mode."""
    given: dict[str | None, ast.expr] = {}
    if isinstance(call, ast.Call):
        given = {**dict(zip(["name"], call.args, strict=False)), **{each.arg: each.value for each in call.keywords}}
    if None in given:
        found.unread.append(f"line {call.lineno}: the arguments after ** are known only when the code runs")
    if "schema" in given:
        found.schema = None
        with suppress(Unsupported):
            found.schema = constants.text(given["schema"])
    try:
        name = str(constants.text(given["name"])) if "name" in given else name
    except Unsupported:
        mode = None
    return Table(name, mode, bool(found.rules or found.unread), found.add_to)
