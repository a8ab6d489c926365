"""The values in a Python file that can be told without running it: text, and dicts of text."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from spark_quality.config.draft import Unsupported

Value = str | dict[str, str]

_LONGEST = 1_000_000  # A few lines that each double a text would fill the memory.
_READERS = ("get", "items", "keys", "values", "copy", "join", "format", "print", "len", "str", "list", "dict")
_UNKNOWN = "its value is known only when the code runs; write it out in the file"


class _Number(str):
    """A number as an f-string would show it. It is no text to join with +."""


class Constants:
    """The names that a file's top-level statements have set so far."""

    def __init__(self) -> None:
        self.known: dict[str, Value] = {}
        self.changes: Counter[str] = Counter()  # The number of statements that set or change each name.
        self.rebound: set[str] = set()  # A function may set these names at any time.
        self.handed_on: set[str] = set()  # Other code may change these dicts at any time.

    def text(self, node: ast.expr) -> str:
        if not isinstance(value := self.value(node), str):
            raise Unsupported("a name or condition should be text")
        return value

    def entries(self, node: ast.expr) -> dict[str, str]:
        if not isinstance(value := self.value(node), dict):
            raise Unsupported("it should be a dict of names and conditions")
        return value

    def value(self, node: ast.expr) -> Value:
        match node:
            case ast.Constant(str(text)):
                return text
            case ast.Constant(int() | float() as number):
                return _Number(number)
            case ast.Name(name) if name in self.known:
                return self.known[name]
            case ast.Subscript(owner, key):
                if (entry := self.entries(owner).get(self.text(key))) is not None:
                    return entry
            case ast.FormattedValue(inner, -1, None):
                return self.text(inner)
            case ast.JoinedStr(parts):
                return _joined(list(map(self.text, parts)))
            case ast.BinOp(left, ast.Add(), right):
                if not isinstance(second := self.text(right), _Number):
                    return _joined([self.text(left), second])
            case ast.BinOp(left, ast.BitOr(), right):
                return self.entries(left) | self.entries(right)
            case ast.Dict(keys, values):
                found: dict[str, str] = {}
                for part, item in zip(keys, values, strict=True):
                    found |= {self.text(part): self.text(item)} if part else self.entries(item)
                return found
        raise Unsupported(_UNKNOWN)

    def follow(self, statement: ast.stmt) -> None:
        """Take in a top-level statement. A name that it may change in any other way than these is forgotten."""
        changed: dict[str, Value] = {}
        with suppress(Unsupported):
            match statement:
                case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                    changed[name] = self.value(value)
                case ast.Assign([ast.Subscript(ast.Name(name) as owner, key)], value):
                    changed[name] = self.entries(owner) | {self.text(key): self.text(value)}
                case ast.Expr(ast.Call(ast.Attribute(ast.Name(name) as owner, "update"), [value], [])):
                    changed[name] = self.entries(owner) | self.entries(value)
        bound, handed_on = set(_bound(statement)), set(_handed_on(statement)) - changed.keys()
        self.changes.update(bound | changed.keys())
        self.rebound.update(name for node in ast.walk(statement) if isinstance(node, ast.Global) for name in node.names)
        if isinstance(statement, ast.FunctionDef):  # The names that it binds are its own.
            bound, handed_on = {statement.name}, handed_on - bound
        self.handed_on |= handed_on
        self.handed_on |= {name for name in changed if isinstance(getattr(statement, "value", None), ast.Name)}
        for name in bound:
            self.known.pop(name, None)
        self.known |= changed
        for name in (self.rebound | self.handed_on) & self.known.keys():
            if name in self.rebound or isinstance(self.known[name], dict):
                del self.known[name]


def _bound(statement: ast.stmt) -> Iterator[str]:
    for node in ast.walk(statement):
        match node:
            case ast.Name(name, ast.Store() | ast.Del()) | ast.arg(name) | ast.FunctionDef(name) | ast.ClassDef(name):
                yield name
            case ast.alias(name, alias):
                yield alias or name


def _handed_on(statement: ast.stmt) -> Iterator[str]:
    """The names whose dict the statement changes, or hands to code that might."""
    for user in ast.walk(statement):
        for node in ast.iter_child_nodes(user):
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load) and not _only_reads(user):
                yield node.id


def _joined(texts: list[str]) -> str:
    if sum(map(len, texts)) > _LONGEST:
        raise Unsupported(f"it has more than {_LONGEST:,} characters")
    return "".join(texts)


def _only_reads(user: ast.AST) -> bool:
    match user:
        case ast.Call(ast.Attribute(_, name) | ast.Name(name)) | ast.Attribute(_, name) | ast.keyword(str(name)):
            return name in _READERS or name.startswith("expect")
        case ast.Subscript(_, _, context):
            return isinstance(context, ast.Load)
        case ast.Dict(keys):
            return None in keys
    return isinstance(user, ast.BinOp | ast.FormattedValue | ast.Compare | ast.For | ast.comprehension)
