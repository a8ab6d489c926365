"""Parse a Spark SQL expression into a tree of spans of the text as typed. Unknown syntax is not entered."""

from __future__ import annotations

import re
from dataclasses import dataclass

from spark_quality.sql.reading import Token, tokens

COMPARISONS = ("=", "==", "<>", "!=", "<", "<=", ">", ">=", "<=>")
ARITHMETIC = ("+", "-", "*", "/", "%", "div")

_LIKES = ("like", "ilike", "rlike", "regexp")
_LEVELS = (  # Operators by precedence, from the loosest to the tightest.
    ("or",),
    ("and",),
    ("not", "!", "is", "in", "between", *_LIKES),
    COMPARISONS,
    ("|",),
    ("^",),
    ("&",),
    ("<<", ">>", ">>>"),
    ("+", "-", "||"),
    ("*", "/", "%", "div"),
    ("[", ".", "::", "collate"),
)
_POWER = {operator: power for power, level in enumerate(_LEVELS, 1) for operator in level}
_QUERIES = ("select", "with", "from", "values", "table")
_BEFORE_A_PREDICATE = (
    *("(", "[", ",", "->", "=>", "and", "or", "not", "!", "case", "when", "then", "else"),
    *("select", "distinct", "all", "from", "where", "on", "by", "having", "qualify"),
)
_UNIT = re.compile(r"(year|month|week|day|hour|minute|(milli|micro|nano)?second)s?")


@dataclass(frozen=True, eq=False)
class Node:
    """A span of the expression's text.

    `kind` is an operator, or one of leaf, number, string, group, query, call, cast, negate, index, case, switch and
    other.
    """

    kind: str
    start: int
    end: int
    children: tuple[Node, ...] = ()
    detail: str = ""  # A call's name, a cast's type, `not` before BETWEEN or IN, or the words that stand for <=>.


class _Unknown(Exception):
    """The tokens are not an expression that this parser knows."""


def parse(text: str) -> Node | None:
    found = tokens(text)
    return _part(text, found) if found else None


def arguments_at(text: str, found: list[Token], at: int) -> list[tuple[int, int]]:
    """Where the arguments stand whose parenthesis opens at a token, if one does."""
    try:
        return [(node.start, node.end) for node in _Parser(text, found[at:]).arguments()]
    except _Unknown:
        return []


def operands_at(text: str, found: list[Token], at: int) -> list[tuple[int, int]]:
    """Where the two operands of a predicate such as RLIKE stand, also inside a lambda or a query."""
    first = last = at - (at > 0 and found[at - 1].key in ("not", "!"))
    depth = 0
    while first:
        key = "" if first > 1 and found[first - 2].key == "." else found[first - 1].key
        if key in ("end", "case") and not any(token.key == "case" for token in found[:first]):
            key = ""  # It is a column.
        if not depth and key in _BEFORE_A_PREDICATE:
            break
        depth += (key in (")", "]", "end")) - (key in ("(", "[", "case"))
        first -= 1
    try:
        right = _Parser(text, found[at + 1 :]).expression(_POWER["is"])
    except _Unknown:
        return []
    return [(found[first].start, found[last - 1].end), (right.start, right.end)] if first < last else []


def _part(text: str, found: list[Token]) -> Node:
    """Parse the tokens as one expression. Other syntax, such as a lambda or `year FROM day`, gives a childless node."""
    if not found:
        raise _Unknown
    parser = _Parser(text, found)
    try:
        node = parser.expression()
        if not parser.peek():
            return node
    except _Unknown:
        pass
    return Node("other", found[0].start, found[-1].end)


class _Parser:
    def __init__(self, text: str, found: list[Token]) -> None:
        self.text, self.tokens, self.at = text, found, 0

    def peek(self, ahead: int = 0) -> str:
        return self.tokens[self.at + ahead].key if self.at + ahead < len(self.tokens) else ""

    def sees(self, *kinds: str, ahead: int = 0) -> bool:
        return bool(self.peek(ahead)) and self.tokens[self.at + ahead].kind in kinds

    def take(self, *keys: str) -> Token:
        if not self.peek() or (keys and self.peek() not in keys):
            raise _Unknown
        self.at += 1
        return self.tokens[self.at - 1]

    def accept(self, *keys: str) -> bool:
        return self.peek() in keys and bool(self.take())

    def node(self, kind: str, start: int, *children: Node, detail: str = "") -> Node:
        return Node(kind, start, self.tokens[self.at - 1].end, children, detail)

    def expression(self, above: int = 0) -> Node:
        left = self.operand()
        while (power := _POWER.get(self.peek(), 0)) > above:
            operator = self.take().key
            if power == _POWER["."]:
                left = self.suffix(left, operator)
            elif power == _POWER["is"]:
                left = self.predicate(left, operator)
            else:
                terms = [left, self.expression(power)]
                while operator in ("and", "or") and self.accept(operator):
                    terms.append(self.expression(power))
                left = self.node(operator, left.start, *terms)
        return left

    def suffix(self, left: Node, operator: str) -> Node:
        if operator == "[":
            index = self.expression()
            self.take("]")
            return self.node("index", left.start, left, index)
        name = self.take()
        if operator == "::" and name.key not in ("array", "map", "struct", "interval"):
            if self.peek() == "(":
                self.bracketed()
            return self.node("cast", left.start, left, detail=self.text[name.start : self.tokens[self.at - 1].end])
        if operator == "::":
            raise _Unknown
        if operator == "." and self.peek() == "(":  # A function in a schema.
            self.bracketed()
            return self.node("leaf", left.start)
        return self.node("other", left.start, left)

    def predicate(self, left: Node, operator: str) -> Node:
        negation = "not" if operator in ("not", "!") else ""
        if negation:
            operator = self.take("in", "between", *_LIKES).key
        if operator == "in":
            items = self.arguments()
            kind = "other" if any(item.kind == "query" for item in items) else "in"
            return self.node(kind, left.start, left, *items, detail=negation)
        if operator == "is":
            spelling = "IS NOT DISTINCT FROM" if self.accept("not") else "IS DISTINCT FROM"
            if self.take("null", "true", "false", "unknown", "distinct").key != "distinct":
                return self.node("other", left.start, left)
            self.take("from")
            return self.node("<=>", left.start, left, self.expression(_POWER["is"]), detail=spelling)
        if operator in _LIKES and self.accept("any", "some", "all"):
            return self.node("other", left.start, left, *self.arguments())
        right = self.expression(_POWER["is"])
        if operator == "between":
            self.take("and")
            return self.node("between", left.start, left, right, self.expression(_POWER["is"]), detail=negation)
        if self.accept("escape"):
            self.take()
        return self.node("other", left.start, left, right)

    def operand(self) -> Node:
        token = self.take()
        key, start = token.key, token.start
        if token.kind == "number" or (key == "-" and self.sees("number") and self.take()):
            return self.node("number", start)
        if key in ("-", "+", "~"):
            return self.node("negate" if key == "-" else "other", start, self.expression(_POWER["*"]))
        if key in ("not", "!"):
            return self.node("other", start, self.expression(_POWER["and"]))
        if key == "(":
            self.at -= 1
            parts = self.arguments()
            return self.node("group" if len(parts) == 1 else "other", start, *parts)
        if key == "case":
            return self.case(start)
        if key == "interval" and self.interval():
            return self.node("leaf", start)
        if token.kind == "symbol":
            raise _Unknown
        if self.peek() == "(":
            return self.call(token)
        while self.sees("string"):  # DATE '2024-01-01', or 'one' 'text'.
            self.take()
        return self.node("string" if token.kind == "string" else "leaf", start)

    def interval(self) -> bool:
        first = self.at
        while True:
            sign = int(self.peek() in ("+", "-"))
            if not (self.sees("number", "string", ahead=sign) and _UNIT.fullmatch(self.peek(sign + 1))):
                return self.at > first
            self.at += sign + 2
            if self.accept("to"):
                self.take()

    def case(self, start: int) -> Node:
        parts = [] if self.peek() == "when" else [self.expression()]
        kind = "switch" if parts else "case"
        while self.accept("when"):
            parts.append(self.expression())
            self.take("then")
            parts.append(self.expression())
        if self.accept("else"):
            parts.append(self.expression())
        self.take("end")
        return self.node(kind, start, *parts)

    def call(self, name: Token) -> Node:
        if name.key in ("cast", "try_cast"):
            inside = _Parser(self.text, self.bracketed())
            try:
                value = inside.expression()
                inside.take("as")
                target = self.text[inside.take().start : inside.tokens[-1].end]
            except _Unknown:
                return self.node("leaf", name.start)
            return self.node("cast" if name.key == "cast" else "other", name.start, value, detail=target)
        arguments = self.arguments()
        call = self.node("call", name.start, *arguments, detail=name.identifier.lower())
        while self.accept("filter", "within", "ignore", "respect", "over"):
            if self.peek() != "(":
                self.take()
            if self.peek() == "(":
                self.bracketed()
            call = self.node("leaf", name.start)
        return call

    def bracketed(self) -> list[Token]:
        """The tokens inside the parentheses that open here."""
        self.take("(")
        first, depth = self.at, 1
        while depth:
            depth += {"(": 1, ")": -1}.get(self.take().key, 0)
        return self.tokens[first : self.at - 1]

    def arguments(self) -> list[Node]:
        inside = self.bracketed()
        if not inside:
            return []
        if inside[0].key in _QUERIES and len(inside) > 1 and inside[1].key != ",":
            return [Node("query", inside[0].start, inside[-1].end)]
        parts: list[list[Token]] = [[]]
        depth = 0
        for token in inside:
            depth += {"(": 1, ")": -1}.get(token.key, 0)
            if token.key == "," and not depth:
                parts.append([])
            else:
                parts[-1].append(token)
        return [_part(self.text, part) for part in parts]
