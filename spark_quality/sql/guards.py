"""Turn what would fail a user's expression on one row into a fault of that row, as Spark's ANSI mode judges it.

Each operation that can throw is replaced by one that gives NULL, and the rest of the text stays as typed. A CASE
around the original would not do: Spark may evaluate a common subexpression ahead of the CASE that protects it.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from spark_quality import sql
from spark_quality.errors import ConfigError
from spark_quality.sql import patterns, time_formats
from spark_quality.sql.parsing import ARITHMETIC, COMPARISONS, Node, parse
from spark_quality.sql.size import refuse_too_guarded, refusing_too_deep

if TYPE_CHECKING:
    from pyspark.sql.types import DataType

_TRY = {"+": "try_add", "-": "try_subtract", "*": "try_multiply", "/": "try_divide"}
_DIVISIONS = ("/", "%", "div")
_INTEGERS = {"tinyint": 8, "smallint": 16, "int": 32, "bigint": 64, **sql.INTEGER_BITS}
_DECIMALS = ("decimal", "dec", "numeric")
_CASTS = (*_INTEGERS, *_DECIMALS, *sql.FLOATS, *sql.TIMES, "real", "timestamp_ltz", "boolean")
_CAST_CALLS = ("tinyint", "smallint", "int", "bigint", "float", "double", "decimal", "boolean", "date", "timestamp")
_PARSES = ("to_date", "to_timestamp", "unix_timestamp", "to_unix_timestamp")
_TYPED_CALLS = (*_CAST_CALLS, *_PARSES, "element_at", "abs", "mod", "pmod")
# Aggregates and generators: their arguments belong to other rows than their results.
_ACROSS_ROWS = re.compile(
    r"(try_)?(sum|avg)|mean|median|mode|(min|max)(_by)?|count(_if|_min_sketch)?|(first|last|any)(_value)?|some|every"
    r"|(bool|bit)_(and|or|xor)|std|stddev|variance|corr|skewness|kurtosis|(pos)?explode(_outer)?|inline(_outer)?|stack"
    r"|(approx|collect|covar|histogram|regr|stddev|var)_\w+|percentile\w*|\w+agg"
)
_LONGEST_QUOTE = 80
_TOO_LONG = re.compile(rf"raise_error\(('{patterns.CAUSE}')\)")  # As `pattern_calls.bounded` writes it.


@dataclass(frozen=True)
class Guarded:
    value: str  # SQL for the expression's result; NULL on a row with a fault.
    fault: str | None  # SQL for the cause, NULL on a good row; None where nothing can fail.


@dataclass(frozen=True)
class _Safe:
    """A part of the expression, as SQL that does not throw and SQL for its first fault.

    `value` is meaningful only on rows with no fault.
    """

    value: str
    fault: str | None = None
    kind: str = ""
    typed: str = ""


def guard(expression: str, types_of: Callable[[Sequence[str]], Sequence[DataType | None]]) -> Guarded:
    """Guard an expression. `types_of` gives Spark's type of each SQL text, or None, and is called at most twice."""
    with refusing_too_deep(expression):
        return _guard(expression, types_of)


def _guard(expression: str, types_of: Callable[[Sequence[str]], Sequence[DataType | None]]) -> Guarded:
    root = parse(expression)
    operands = list(_operands(root)) if root else []
    if root is None or not (operands or _TOO_LONG.search(expression)):
        return Guarded(expression, None)

    def rewriter(texts: Sequence[str]) -> _Rewriter:
        distinct = list(dict.fromkeys(texts))
        typed = zip(distinct, types_of(distinct) if distinct else (), strict=True)
        kinds = {text: sql.kind(dtype) for text, dtype in typed if dtype is not None}
        return _Rewriter(expression, {node: kinds.get(text, "") for node, text in zip(operands, texts, strict=True)})

    first = rewriter([expression[node.start : node.end] for node in operands])
    safe = first.visit(root)
    if first.computes_with_text:  # The type of `text + 1` depends on ANSI mode; that of its rewritten form does not.
        safe = rewriter([first.values[node] for node in operands]).visit(root)
    if safe.fault is None:
        return Guarded(expression, None)
    return Guarded(f"CASE WHEN {safe.fault} IS NULL THEN {safe.value} END", safe.fault)


def _family(type_name: str) -> str:
    return re.split(r"\W", type_name.lower())[0]


def _is_opaque(node: Node) -> bool:
    return node.kind == "call" and bool(_ACROSS_ROWS.fullmatch(node.detail))


def _operands(node: Node) -> Iterator[Node]:
    """The parts whose types decide whether the operation on them can fail."""
    if _is_opaque(node):
        return
    if node.kind in (*COMPARISONS, "between", "in"):
        if sum(child.kind != "string" for child in node.children) > 1:
            yield from node.children
    elif (
        node.kind in (*ARITHMETIC, "negate", "index", "switch")
        or (node.kind == "cast" and _family(node.detail) in _CASTS)
        or (node.kind == "call" and node.detail in _TYPED_CALLS)
    ):
        yield from node.children
    for child in node.children:
        yield from _operands(child)


def _first(faults: Iterable[str | None]) -> str | None:
    found = [fault for fault in faults if fault]
    return f"coalesce({', '.join(found)})" if len(found) > 1 else next(iter(found), None)


def _when(condition: str, fault: str | None) -> str | None:
    return fault and f"CASE WHEN {condition} THEN {fault} END"


def _fault(condition: str, typed: str, cause: str) -> str | None:
    quote = " ".join(typed.split())
    quote = quote if len(quote) <= _LONGEST_QUOTE else quote[: _LONGEST_QUOTE - 3] + "..."
    return _when(condition, sql.text(f"`{quote}` {cause}"))


def _in_turn(first: _Safe, second: _Safe) -> str | None:
    """The faults of two operands. Spark skips the second where the first is NULL."""
    return _first([first.fault, _when(f"{first.value} IS NOT NULL", second.fault)])


def _branches(conditions: Sequence[_Safe], results: Sequence[_Safe]) -> str | None:
    """The faults of a CASE. `results` has one more item than `conditions` where there is an ELSE."""
    if not any(part.fault for part in (*conditions, *results)):
        return None
    cases = []
    for condition, result in zip(conditions, results, strict=False):
        if condition.fault:
            cases.append((f"{condition.fault} IS NOT NULL", condition.fault))
        cases.append((condition.value, result.fault or "NULL"))
    otherwise = results[-1].fault if len(results) > len(conditions) else None
    return f"CASE {' '.join(f'WHEN {test} THEN {fault}' for test, fault in cases)} ELSE {otherwise or 'NULL'} END"


def _attempt(operand: _Safe, value: str, typed: str, cause: str, kind: str = "") -> _Safe:
    """An operation on one operand, given as SQL that is NULL where it fails."""
    failed = _fault(f"{operand.value} IS NOT NULL AND {value} IS NULL", typed, cause)
    return _Safe(value, _first([operand.fault, failed]), kind, typed)


def _text_as(other: str) -> str | None:
    """The kind to which ANSI mode casts text that meets a value of the other kind."""
    if other in sql.NUMBERS:
        return "long" if other in sql.INTEGER_BITS else "double"
    return other if other in (*sql.TIMES, "boolean") else None


def _coerced(operand: _Safe, kind: str | None) -> _Safe:
    if operand.kind != "string" or kind is None:
        return operand
    cause = "is text that cannot be read as " + {"long": "a whole number", "double": "a number"}.get(kind, f"a {kind}")
    return _attempt(operand, f"try_cast({operand.value} AS {kind})", operand.typed, cause, kind)


def _compare(left: _Safe, operator: str, right: _Safe) -> _Safe:
    left, right = _coerced(left, _text_as(right.kind)), _coerced(right, _text_as(left.kind))
    fault = _first([left.fault, right.fault]) if operator.endswith(("<=>", "FROM")) else _in_turn(left, right)
    return _Safe(f"({left.value} {operator} {right.value})", fault)


def _between(subject: _Safe, low: _Safe, high: _Safe, negation: str) -> _Safe:
    above, below = _compare(subject, ">=", low), _compare(subject, "<=", high)
    fault = _first([above.fault, _when(f"{above.value} IS NOT FALSE", below.fault)])
    return _Safe(f"({negation} ({above.value} AND {below.value}))", fault)


def _member(parts: Sequence[_Safe], negation: str) -> _Safe:
    kinds = {_text_as(part.kind) for part in parts if part.kind not in ("string", "void")}
    subject, *items = (_coerced(part, next(iter(kinds)) if len(kinds) == 1 else None) for part in parts)
    values = [item.value for item in items]
    faults = [subject.fault, _when(f"{subject.value} IS NOT NULL", items[0].fault)]
    for place, item in enumerate(items[1:], 1):
        if item.fault:
            unmatched = f"({subject.value} IN ({', '.join(values[:place])})) IS NOT TRUE"
            faults.append(_when(f"{subject.value} IS NOT NULL AND {unmatched}", item.fault))
    return _Safe(f"({subject.value} {negation} IN ({', '.join(values)}))", _first(faults))


def _switch(subject: _Safe, parts: Sequence[_Safe]) -> _Safe:
    conditions = [_compare(subject, "=", part) for part in parts[:-1:2]]
    results = [*parts[1::2], *parts[2 * len(conditions) :]]
    branches = " ".join(f"WHEN {c.value} THEN {r.value}" for c, r in zip(conditions, results, strict=False))
    otherwise = f" ELSE {results[-1].value}" if len(parts) % 2 else ""
    return _Safe(f"CASE {branches}{otherwise} END", _branches(conditions, results))


def _arithmetic(left: _Safe, operator: str, right: _Safe, typed: str) -> _Safe:
    if {left.kind, right.kind} <= {"string", *sql.NUMBERS}:
        left, right = _coerced(left, _text_as(right.kind) or "double"), _coerced(right, _text_as(left.kind) or "double")
    a, b, kinds = left.value, right.value, {left.kind, right.kind}
    faults = [_in_turn(right, left) if operator in (*_DIVISIONS, "pmod") else _in_turn(left, right)]
    divisor = b
    is_constant = re.fullmatch(r"[0.]*[1-9][\d.]*", right.typed)
    if operator in (*_DIVISIONS, "pmod") and right.kind in sql.NUMBERS and not is_constant:
        faults.append(_fault(f"{b} = 0 AND {a} IS NOT NULL", typed, "divides by zero"))
        refused = f"{b} = 0"
        if operator == "div" and left.kind == "long" and right.kind in sql.INTEGER_BITS:
            overflows = f"{b} = -1 AND {a} = {-(2**63)}"
            faults.append(_fault(overflows, typed, "overflows"))
            refused += f" OR {overflows}"
        divisor = f"IF({refused}, NULL, {b})"
    is_exact = kinds <= {*sql.INTEGER_BITS, "decimal"} and (operator != "/" or "decimal" in kinds)
    if operator in _TRY and is_exact:
        value = f"{_TRY[operator]}({a}, {b})"
        faults.append(_fault(f"{value} IS NULL AND {a} IS NOT NULL AND {b} IS NOT NULL", typed, "overflows"))
    else:
        value = f"pmod({a}, {divisor})" if operator == "pmod" else f"({a} {operator} {divisor})"
    return _Safe(value, _first(faults))


def _change_sign(function: str, operand: _Safe, typed: str) -> _Safe:
    operand = _coerced(operand, "double")
    if bits := sql.INTEGER_BITS.get(operand.kind):
        lowest = f"{operand.value} = {-(2 ** (bits - 1))}"
        fault = _first([operand.fault, _fault(lowest, typed, "overflows")])
        return _Safe(f"({function}(IF({lowest}, NULL, {operand.value})))", fault)
    return _Safe(f"({function}({operand.value}))", operand.fault)


def _cast(operand: _Safe, target: str, typed: str) -> _Safe | None:
    family = _family(target)
    if operand.kind == "string" and family in _CASTS:
        cause = f"meets text that is not a valid {target.lower()}"
    elif operand.kind in (*sql.NUMBERS, "timestamp") and family in (*_INTEGERS, *_DECIMALS):
        if sql.INTEGER_BITS.get(operand.kind, 128) <= _INTEGERS.get(family, 0):
            return None
        if operand.kind in sql.FLOATS and family in _DECIMALS:  # Spark makes NaN and infinity NULL, with no error.
            operand = replace(operand, value=f"IF(abs({operand.value}) < double('Infinity'), {operand.value}, NULL)")
        cause = "overflows"
    elif operand.kind in sql.FLOATS and family == "timestamp":
        cause = "meets a number that is not finite"
    else:
        return None
    return _attempt(operand, f"try_cast({operand.value} AS {target})", typed, cause)


def _parse_time(function: str, operand: _Safe, pattern: _Safe | None, typed: str) -> _Safe | None:
    in_seconds = "unix" in function
    if pattern is None and not in_seconds:
        return _cast(operand, function.removeprefix("to_"), typed)
    if operand.kind != "string" and (operand.kind not in sql.INTEGER_BITS or in_seconds):
        return None
    literal = "'yyyy-MM-dd HH:mm:ss'"
    pattern = pattern or _Safe(literal, typed=literal)
    text = f"CAST({operand.value} AS STRING)"
    moment = f"try_to_timestamp({text}, {pattern.value})"
    # try_to_timestamp throws on near misses under one timeParserPolicy, so it is only for patterns with no exact regex.
    if quoted := re.fullmatch(r"""'((?:[^'\\]|\\')*)'|"([^"\\]*)\"""", pattern.typed):
        letters = (quoted[1] or quoted[2] or "").replace("\\'", "'")
        if not re.search(r"S{7}|(?<!y)y(?!y)", letters):
            with suppress(ConfigError):
                moment = time_formats.read(text, letters, "timestamp", padded=False)
    value = moment if function == "to_timestamp" else f"{function}({moment})"
    failed = f"{moment} IS NULL AND {operand.value} IS NOT NULL AND {pattern.value} IS NOT NULL"
    return _Safe(
        value, _first([_in_turn(operand, pattern), _fault(failed, typed, "meets text that is not in its format")])
    )


def _element(array: _Safe, index: _Safe, typed: str, *, from_one: bool) -> _Safe | None:
    if array.kind != "array" or index.kind not in sql.INTEGER_BITS:
        return None
    a, i = array.value, index.value
    inside = f"{i} <> 0 AND {i} >= -size({a}) AND {i} <= size({a})" if from_one else f"{i} >= 0 AND {i} < size({a})"
    place = f"IF({inside}, {i}, NULL)"
    outside = _fault(f"{a} IS NOT NULL AND NOT ({inside})", typed, "has an index outside the array")
    # Avoid a[place]: Spark 3.5 in ANSI mode assumes that it is never NULL if the array holds no NULL.
    return _Safe(f"{'try_element_at' if from_one else 'get'}({a}, {place})", _first([_in_turn(array, index), outside]))


def _call(name: str, arguments: Sequence[_Safe], typed: str) -> _Safe | None:
    match name, arguments:
        case _, [operand] if name in _CAST_CALLS:
            return _cast(operand, name, typed)
        case _, [operand, *pattern] if name in _PARSES and len(pattern) < 2:
            return _parse_time(name, operand, next(iter(pattern), None), typed)
        case "abs", [operand]:
            return _change_sign(name, operand, typed)
        case (("mod" | "pmod"), [left, right]):
            return _arithmetic(left, "%" if name == "mod" else name, right, typed)
        case "element_at", [array, index]:
            return _element(array, index, typed, from_one=True)
        case "if", [too_long, error, value] if cause := _TOO_LONG.fullmatch(error.typed):
            fault = _first([too_long.fault, _when(too_long.value, cause[1])])
            return _Safe(f"IF({too_long.value}, NULL, {value.value})", fault)
    return None


def _reached(node: Node, parts: Sequence[_Safe]) -> str | None:
    """The faults in the parts of an operation that cannot fail itself, on the rows where Spark evaluates them."""
    name = node.detail if node.kind == "call" else node.kind
    if name in ("case", "if"):
        conditions = parts[:-1:2]
        return _branches(conditions, [*parts[1::2], *parts[2 * len(conditions) :]])
    if name == "nvl2" and len(parts) == 3:
        return _branches([replace(parts[0], value=f"{parts[0].value} IS NOT NULL")], parts[1:])
    if goes_on := {"and": "NOT FALSE", "or": "NOT TRUE", **dict.fromkeys(("coalesce", "nvl", "ifnull"), "NULL")}.get(
        name
    ):
        return _first(
            _when(sql.all_of(f"{earlier.value} IS {goes_on}" for earlier in parts[:place]), part.fault)
            if place
            else part.fault
            for place, part in enumerate(parts)
            if part.fault
        )
    return _first(part.fault for part in parts)


class _Rewriter:
    def __init__(self, text: str, kinds: Mapping[Node, str]) -> None:
        self.text, self.kinds = text, kinds
        self.values: dict[Node, str] = {}
        self.computes_with_text = False

    def visit(self, node: Node) -> _Safe:
        typed = self.text[node.start : node.end]
        parts = [] if _is_opaque(node) else [self.visit(child) for child in node.children]
        safe = self._operation(node, parts, typed)
        if safe is None or safe.fault is None:
            safe = _Safe(self._spliced(node, parts), _reached(node, parts))
        refuse_too_guarded(self.text, len(safe.value) + len(safe.fault or ""))
        self.values[node] = safe.value
        return replace(safe, kind=self.kinds.get(node, ""), typed=typed)

    def _spliced(self, node: Node, parts: Sequence[_Safe]) -> str:
        text, at = "", node.start
        for child, part in zip(node.children, parts, strict=False):
            if part.fault:
                text, at = f"{text}{self.text[at : child.start]} {part.value} ", child.end
        text += self.text[at : node.end]
        return text if node.kind in ("leaf", "number", "string", "group", "call") else f"({text})"

    def _operation(self, node: Node, parts: Sequence[_Safe], typed: str) -> _Safe | None:
        if node.kind in ARITHMETIC or node.detail in ("mod", "pmod"):
            self.computes_with_text |= any(part.kind == "string" for part in parts)
        match node.kind, parts:
            case operator, [left, right] if operator in ARITHMETIC:
                return _arithmetic(left, operator, right, typed)
            case operator, [left, right] if operator in COMPARISONS:
                return _compare(left, node.detail or operator, right)
            case "between", [subject, low, high]:
                return _between(subject, low, high, node.detail)
            case "in", [_, _, *_]:
                return _member(parts, node.detail)
            case "switch", [subject, *rest]:
                return _switch(subject, rest)
            case "negate", [operand]:
                return _change_sign("-", operand, typed)
            case "cast", [operand]:
                return _cast(operand, node.detail, typed)
            case "index", [array, index]:
                return _element(array, index, typed, from_one=False)
            case "call", _:
                return _call(node.detail, parts, typed)
        return None
