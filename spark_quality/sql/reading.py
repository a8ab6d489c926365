"""Find names and clock readings in a user's SQL. The text is only ever cut and spliced, never printed anew."""

from __future__ import annotations

import re
from dataclasses import dataclass
from datetime import datetime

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
        return self.text[1:-1].replace("``", "`") if self.kind == "quoted" else self.text


def tokens(text: str) -> list[Token]:
    found = (Token(str(match.lastgroup), match.group(), *match.span()) for match in _TOKEN.finditer(text))
    return [token for token in found if token.kind != "comment"]


def column_paths(text: str) -> list[tuple[str, ...]]:
    """The dotted names in an expression that may be columns. The caller keeps those that the data has."""
    found = tokens(text)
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
