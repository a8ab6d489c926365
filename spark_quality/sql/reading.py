"""Find names, strings and clock readings in a user's SQL. The text is only ever cut and spliced, never printed anew."""

from __future__ import annotations

import re
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from itertools import pairwise
from typing import Any

from spark_quality import sql
from spark_quality.errors import ConfigError

_TOKEN = re.compile(
    r"""(?P<comment>--[^\n]*|/\*.*?\*/)
      | (?P<string>[rR]'[^']*'|[rR]"[^"]*"|'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")
      | (?P<quoted>`(?:[^`]|``)*`)
      | (?P<number>(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?(?i:BD|[LSYFD])?(?!\w))
      | (?P<word>\w+)
      | (?P<symbol><=>|>>>|::|->|=>|<=|>=|<>|!=|==|\|\||<<|>>|\S)""",
    re.VERBOSE | re.DOTALL,
)
_BINARY = ("and", "or", "=", "==", "!=", "<>", "<", "<=", ">", ">=", "<=>", "+", "-", "*", "/", "%", "||")
_SYNTAX = ("not", "case", "when", "then", "else", "end", "in", "is", "like", "between", "select", "from", "where")
_PLAIN_WORDS = ("and", "or", "not", "is", "null", "in", "like", "ilike", "rlike", "between", "true", "false")
_TAKES_A_UNIT = re.compile(r"(date|time|timestamp)_?(add|diff)")
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|[01][0-7]{2}|.)", re.DOTALL)
_ESCAPED = {"0": "\0", "b": "\b", "n": "\n", "r": "\r", "t": "\t", "Z": "\x1a", "%": "\\%", "_": "\\_"}
_CLOCKS = {
    "now": "TIMESTAMP",
    "current_timestamp": "TIMESTAMP",
    "localtimestamp": "TIMESTAMP_NTZ",
    "current_date": "DATE",
    "curdate": "DATE",
}


@dataclass(frozen=True)
class Token:
    kind: str  # string, quoted, number, word or symbol
    text: str
    start: int
    end: int

    @property
    def key(self) -> str:
        return self.text.lower()

    @property
    def identifier(self) -> str:
        return sql.unshielded(self.text[1:-1]).replace("``", "`") if self.kind == "quoted" else self.text


def tokens(text: str) -> list[Token]:
    found = (Token(str(match.lastgroup), match.group(), *match.span()) for match in _TOKEN.finditer(text))
    return [token for token in found if token.kind != "comment"]


def string_value(literal: str) -> str:
    """The value of a string token, as Spark reads it by default."""
    if literal[0] in "rR":
        return literal[2:-1]

    def meant(escape: re.Match[str]) -> str:
        code = escape[1]
        if len(code) == 1:
            return _ESCAPED.get(code, code)
        return chr(int(code, 8) if code.isdigit() else min(int(code[1:], 16), 0x10FFFF))

    return _ESCAPE.sub(meant, literal[1:-1]).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def column_paths(text: str) -> list[tuple[str, ...]]:
    """The dotted names in an expression or a query that may be columns. The caller keeps those that the data has.

    A bare name in a subquery is among them, since only Spark knows the columns of the subquery's own table.
    """
    return list(_column_paths(text))


@lru_cache(maxsize=4096)
def _column_paths(text: str) -> tuple[tuple[str, ...], ...]:
    found = tokens(text.rstrip().rstrip(";"))
    paths = _dotted_names(found)
    quoted = {token.identifier for token in found if token.kind == "quoted"}
    if _is_plain(found):
        return tuple(path for path in paths if path[0].lower() not in _PLAIN_WORDS or path[0] in quoted)
    import sqlglot  # Slow to import.

    try:
        tree = sqlglot.parse_one(f"SELECT {sql.enclosed(' '.join(token.text for token in found))}", read="spark")
    except (sqlglot.errors.SqlglotError, RecursionError):
        return tuple(paths)
    names = [[sql.unshielded(part.name).lower() for part in c.parts] for c in tree.find_all(sqlglot.exp.Column)]
    bare, heads = {name[0] for name in names if not name[1:]} | _arguments(found, tree), {name[0] for name in names}
    tables = {table.alias_or_name.lower(): table.name.lower() for table in tree.find_all(sqlglot.exp.Table)}
    columns = []
    for path in (path for path in paths if path[0].lower() in (heads | bare if path[1:] else bare)):
        table = tables.get(path[0].lower()) if path[1:] else None
        columns += [path] if table is None else [path[1:]] if table == "batch" else []
    return tuple(dict.fromkeys(columns))


def _is_plain(found: list[Token]) -> bool:
    """Whether each word is a column, a function or an operator."""
    return not any(
        after.text in ("->", "=>", "::")
        or _TAKES_A_UNIT.fullmatch(token.key)
        or (
            (token.kind != "symbol" or token.text in ")]")
            and after.kind != "symbol"
            and not {token.key, after.key} & set(_PLAIN_WORDS)
        )
        or token.key in ("case", "select", "interval", "distinct")
        for token, after in pairwise(found)
    )


def _arguments(found: list[Token], tree: Any) -> set[str]:
    """The names that are a whole argument of a call. sqlglot takes some for keywords, as in trunc(day, unit)."""
    from sqlglot import exp

    names = {
        token.identifier.lower()
        for call, before, token, after in zip([found[0], *found], found, found[1:], found[2:], strict=False)
        if before.text in ("(", ",") and after.text in (",", ")") and not _TAKES_A_UNIT.fullmatch(call.key)
    }
    return names - {name.name.lower() for function in tree.find_all(exp.Lambda) for name in function.expressions}


def _dotted_names(found: list[Token]) -> list[tuple[str, ...]]:
    paths: list[tuple[str, ...]] = []
    extends = False
    for before, token, after in zip([None, *found], found, [*found[1:], None], strict=False):
        if token.kind in ("word", "quoted"):
            is_call = after is not None and after.text == "("
            is_typed_literal = after is not None and after.kind == "string"
            if before is not None and before.text == ".":
                if extends:
                    paths[-1] += (token.identifier,)
                continue
            extends = not (is_call or is_typed_literal or (before is not None and before.key in ("as", "::")))
            if extends:
                paths.append((token.identifier,))
        elif token.text != ".":
            extends = False
    return list(dict.fromkeys(paths))


def at_time(text: str, as_of: datetime) -> str:
    """Put one fixed moment in the place of now(), current_date and their synonyms."""
    found = tokens(text)
    for index in reversed(range(len(found))):
        token = found[index]
        if token.kind != "word" or token.key not in _CLOCKS or (index and found[index - 1].text == "."):
            continue
        called = [following.text for following in found[index + 1 : index + 3]] == ["(", ")"]
        if called or token.key.startswith("current_"):
            end = found[index + 2].end if called else token.end
            text = f"{text[: token.start]}CAST({sql.timestamp(as_of)} AS {_CLOCKS[token.key]}){text[end:]}"
    return text


def unbalanced(text: str) -> bool:
    """Whether the text could reach outside the parentheses that it is put in."""
    depth = 0
    for token in tokens(text):
        depth += {"(": 1, ")": -1}.get(token.text, 0)
        if depth < 0 or token.text in (";", "'", '"', "`"):
            return True
    return depth != 0


def condition(where: str) -> str:
    """A user's condition, safe to join to others."""
    if not isinstance(where, str) or not where.strip() or unbalanced(where):
        raise ConfigError("where should be one SQL condition, with its quotes and parentheses closed.")
    return sql.enclosed(where)


def syntax_error(text: str) -> str | None:
    """What is wrong with an expression, as far as that can be told without Spark."""
    shape = "".join(
        "+" if item.key in _BINARY else "?" if item.kind == "symbol" or item.key in _SYNTAX else "v"
        for item in tokens(text)
    )
    if re.fullmatch(r"v(\+v)*", shape):  # Only values with operators between them.
        return None
    import sqlglot  # Slow to import.

    try:
        sqlglot.parse_one(f"SELECT {sql.enclosed(text)}", read="spark")
    except (sqlglot.errors.SqlglotError, RecursionError) as error:
        is_too_deep = isinstance(error.__context__ or error, RecursionError)  # Spark reads deeper than sqlglot.
        return None if is_too_deep else f"{text!r} is not a SQL expression"
    return None
