"""SQL that puts values in order. Among the versions of a merge key, NULL is the oldest.

Text, as from a CSV file, is ordered by what it holds: numbers as numbers, ISO dates and times in time order, and words
as text. Other spellings of numbers and dates have no order that could be told, and neither has a mix of the three.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from spark_quality import sql
from spark_quality.sql.fields import Field

# What a text holds. Each is a bit, so that `|` tells what several texts hold together.
_NUMBER = 1
_PADDED = 2  # Digits with leading zeros: a number among numbers, and a code among words.
_LOCAL_TIME = 4
_ZONED_TIME = 8
_WORD = 16
_UNCLEAR = 32
_NUMBERS, _TIMES, _WORDS = _NUMBER | _PADDED, _LOCAL_TIME | _ZONED_TIME, _WORD | _PADDED

_DAY = "[0-9]{4}-[0-9]{2}-[0-9]{2}"
_CLOCK = "[T ][0-9]{2}:[0-9]{2}(?::[0-9]{2}(?:[.][0-9]{1,9})?)?"
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?"
_CURRENCY = "(?:[$€£¥₹]|usd|eur|gbp|chf)"
_FIGURES = "[-+]?[0-9][0-9,. ]*"
_UNCLEAR_FORMS = (
    "[0-9]{1,2}[-/.][0-9]{1,2}[-/.](?:[0-9]{4}|[0-9]{2})(?:[t, ].*)?",  # 12/30/2025
    "[0-9]{1,2}[-/][0-9]{4}",  # 12/2025
    "[0-9]{4}[-/.](?:[0-9][-/.][0-9]{1,2}|[0-9]{2}[-/.][0-9])(?:[t ].*)?",  # 2025-1-5
    f"(?:[a-z]{{3,9}},? )?(?:[0-9]{{1,2}}[-/. ]*)?{_MONTH}[-/., ]*[0-9]{{1,4}}(?:[-/., ].*)?",  # 30 Dec 2025
    "(?:[-/.0-9]{8,10}[t ])?(?:[0-9]:[0-9]{2}(?::[0-9.]+)?|[0-9][0-9:]* ?[ap]m)",  # 9:30 and 11:30 PM
    "[-+]?[0-9]{1,3}(?:[,. \u00a0\u202f\u2019][0-9]{3}){1,12}(?:[,.][0-9]+)?|[-+]?[0-9]+,[0-9]+",  # 1,234.50 and 5,2
    f"[-+]?{_CURRENCY} ?{_FIGURES}|{_FIGURES}(?:%|{_CURRENCY})|[(]{_FIGURES}[)]",  # $5, 10% and (12.50)
)
_UNCLEAR_TEXT = f"(?i)^ *(?:{'|'.join(_UNCLEAR_FORMS)}) *$"
_PLAIN_NUMBER = "^ *[-+]?(?:[0-9]{1,28}(?:[.][0-9]*)?|[.][0-9]+|[0-9](?:[.][0-9]+)?[eE][-+]?[0-9]{1,2}) *$"
_HEX = "^[0-9a-fA-F]+$"  # Such texts of one length are in order as text, though some of them are all digits.
_ISO_TIME = f"^ *{_DAY}(?:{_CLOCK}(?: ?(?:Z|UTC|[-+][0-9]{{2}}(?::?[0-9]{{2}})?))?)? *$"

Namer = Callable[[str], str]  # Computes SQL beforehand, and names its result.


@dataclass(frozen=True)
class Order:
    """How to sort the rows of a window's partition."""

    values: list[str]
    fault: str | None  # SQL for why a row has no place in the order; None where every row has one.

    def within(self, partition: str) -> str:
        """The PARTITION BY clause that sets the rows with a fault apart."""
        return f"{partition}, {self.fault} IS NULL" if self.fault else partition


def is_text(field: Field) -> bool:
    """Whether the field is a string with no collation. A collation sets its own order, and most have no RLIKE."""
    return field.dtype.simpleString() == "string"


def is_unclear(text: str) -> bool:
    """Whether the text spells a number or a date in a way that has no order."""
    return bool(re.match(_UNCLEAR_TEXT, text)) and not re.match(_PLAIN_NUMBER, text)


def _held(text: str) -> str:
    """SQL for what a text holds, which is NULL for NULL."""
    zone = f"IF({text} RLIKE ':.*[-+ZU]', {_ZONED_TIME}, {_LOCAL_TIME})"
    return (
        f"CASE WHEN {text} RLIKE '{_PLAIN_NUMBER}' THEN IF({text} RLIKE '^[-+ ]*0[0-9]', {_PADDED}, {_NUMBER}) "
        f"WHEN {text} RLIKE '{_ISO_TIME}' THEN IF({_instant(text)} IS NULL, {_UNCLEAR}, {zone}) "
        f"WHEN {text} RLIKE '{_UNCLEAR_TEXT}' THEN {_UNCLEAR} WHEN {text} IS NOT NULL THEN {_WORD} END"
    )


def cause(*labels: str) -> str:
    """SQL for the sentence of a fault."""
    return sql.text(
        f"the text in {' and '.join(labels)} has no clear order, since it is not all plain numbers, all ISO times or "
        "all words. Give it a type in schema.columns"
    )


def _instant(text: str, kind: str = "TIMESTAMP_LTZ") -> str:
    return f"try_cast({text} AS {kind})"


def _keys(text: str) -> dict[int, list[str]]:
    """What orders a text, for each family. A later key decides only where the one before it is too coarse."""
    fraction = f"rpad(regexp_extract({text}, '[.]([0-9]+)', 1), 9, '0')"
    return {
        _NUMBERS: [f"try_cast({text} AS DOUBLE)", f"try_cast({text} AS DECIMAL(38, 10))"],
        _LOCAL_TIME: [_instant(text, "TIMESTAMP_NTZ"), fraction],
        _TIMES: [_instant(text), fraction],
    }


def _only(holds: str, family: int | str) -> str:
    return f"({holds} | {family}) = {family}"


def sortable(fields: Sequence[Field], partition: str, by_row: Namer, by_window: Namer) -> Order:
    """What to sort a partition by. Where its texts differ, those outside their largest family have a fault."""
    values, faults = [], []
    for place, field in enumerate(fields):
        if not is_text(field):
            values.append(field.value)
            continue
        text, holds = field.value, by_row(_held(field.value))
        over = f"OVER ({', '.join([partition, *(earlier.value for earlier in fields[:place])])})"
        counted = (f"count_if({_only(holds, bits)}) {over}" for bits in (_NUMBER, _TIMES, _WORD, _ZONED_TIME))
        numbers, times, words, zoned = map(by_window, counted)
        width = f"IF({text} RLIKE '{_HEX}', length({text}), -length({text}))"
        least, most = (by_window(f"{end}({width}) {over}") for end in ("min", "max"))
        are_hex = f"{words} > 0 AND {least} = {most} AND {least} > 0"
        family = f"IF({times} > {numbers}, {_TIMES}, {_NUMBERS})"
        family = f"IF({words} > greatest({numbers}, {times}) OR {are_hex}, {_WORDS}, {family})"
        is_chosen = {
            _NUMBERS: f"{family} = {_NUMBERS}",
            _LOCAL_TIME: f"{family} = {_TIMES} AND {zoned} = 0",
            _TIMES: f"{family} = {_TIMES} AND {zoned} > 0",
        }
        values += [f"IF({is_chosen[bits]}, {key}, NULL)" for bits, keys in _keys(text).items() for key in keys]
        values.append(f"IF({family} = {_WORDS}, {text}, NULL)")
        differ = " != ".join(by_window(f"{end}({text}) {over}") for end in ("min", "max"))
        faults.append((f"{differ} AND NOT ({are_hex} OR {_only(holds, family)})", cause(field.label)))
    return Order(values, sql.first_case(faults) if faults else None)


def together(one: str, other: str) -> str:
    """SQL for what two texts hold together."""
    are_numbers = f"{one} RLIKE '{_PLAIN_NUMBER}' AND {other} RLIKE '{_PLAIN_NUMBER}'"
    are_hex = f"length({one}) = length({other}) AND concat({one}, {other}) RLIKE '{_HEX}' AND NOT ({are_numbers})"
    return f"IF({are_hex}, {_WORD}, {_held(one)} | {_held(other)})"


def compared(one: str, operator: str, other: str, holds: str) -> str:
    """SQL that compares two texts, given what they hold together."""
    ours, theirs = _keys(one), _keys(other)
    tests = {family: f"{packed(ours[family])} {operator} {packed(theirs[family])}" for family in ours}
    if operator in ("=", "!="):  # A leading zero marks a code, and the keys do not hold more than ten decimals.
        is_code = f"{holds} != {_NUMBER} OR concat({one}, ' ', {other}) RLIKE '[.][0-9]{{10,}}[1-9]'"
        digits = (f"regexp_replace({text}, '([.][0-9]*[1-9])0+$', '$1')" for text in (one, other))
        tests[_NUMBERS] = f"IF({is_code}, {f' {operator} '.join(digits)}, {tests[_NUMBERS]})"
    cases = ((_only(holds, family), test) for family, test in tests.items())
    return sql.first_case(cases, f"{one} {operator} {other}")


def is_unordered(one: str, operator: str, other: str, holds: str) -> str:
    """SQL that is true where `compared` has no answer. Texts that cannot be one value are unequal without an order."""
    if operator in ("=", "!="):
        digits = " = ".join(f"regexp_replace({text}, '[^1-9]', '')" for text in (one, other))
        alike = " = ".join(f"translate({text}, '123456789', '000000000')" for text in (one, other))
        unknown = f"IF({holds} = {_UNCLEAR}, {digits} AND NOT {alike}, {holds} > {_UNCLEAR} AND {holds} & {_WORD} = 0)"
    else:
        unknown = f"NOT {sql.any_of(_only(holds, family) for family in (_NUMBERS, _TIMES, _WORDS))}"
    return sql.is_true(f"{one} != {other} AND {unknown}")


def packed(values: Sequence[str]) -> str:
    """SQL for one struct that sorts as the list of values does. Its fields are o0, o1 and so on."""
    return sql.struct({f"o{index}": value for index, value in enumerate(values)})


def is_older(fields: Sequence[Field], first: Sequence[str], second: Sequence[str], named: Namer = str) -> str:
    """SQL for whether the first version of a row is older than the second. It is never NULL."""
    if not any(map(is_text, fields)):
        return f"({packed(first)} < {packed(second)})"
    one, other = first[0], second[0]

    def before(a: str, b: str) -> str:
        if not is_text(fields[0]):
            return is_older(fields[:1], [a], [b])
        return f"coalesce({compared(a, '<', b, named(together(one, other)))}, {b} IS NOT NULL)"

    if not fields[1:]:
        return before(one, other)
    return (
        f"({before(one, other)} OR (NOT {before(other, one)} AND {is_older(fields[1:], first[1:], second[1:], named)}))"
    )


def fault_between(fields: Sequence[Field], first: Sequence[str], second: Sequence[str], named: Namer) -> str | None:
    """SQL for why two versions of a row have no order. None where they always have one."""
    faults = []
    for place, (field, one, other) in enumerate(zip(fields, first, second, strict=True)):
        if is_text(field):
            ties = [f"{a} <=> {b}" for a, b in zip(first[:place], second, strict=False)]
            unordered = is_unordered(one, "<", other, named(together(one, other)))
            faults.append((sql.all_of([*ties, unordered]), cause(field.label, "the stored row")))
    return sql.first_case(faults) if faults else None
