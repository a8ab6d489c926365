"""How long a value a Java regular expression can take before it overflows the stack, which would end the JVM.

Java calls itself again for each round of a repeated group that has alternatives or inner quantifiers. A pattern is
read here only as far as is needed to count those calls.
"""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, field, replace
from functools import lru_cache

from spark_quality import sql
from spark_quality.sql.fields import Field

_CALLS = 6000  # A stack of 1 MB holds about 7,200 of Java's interpreted calls. The rest is left to Spark.
_MOST_WIDE = 2000  # Any other repetition takes a call only where a character of 32 bits meets one of 16.
_DEEPEST = 50
_TOO_LONG = "a value is too long for its pattern, whose repeated group takes at most"
_WIDE = "emoji or other characters beyond U+FFFF"
_TOKEN = re.compile(
    r"""(?P<flags>\(\?[a-zA-Z-]*\))
      | (?P<open>\((?:\?(?:[a-zA-Z-]*:|<?[=!]|>|<\w+>))?)
      | (?P<count>(?:[?*+]|\{\d+(?:,\d*)?\})[?+]?)
      | (?P<quote>\\Q.*?(?:\\E|\Z))
      | (?P<edge>[$^]|\\b\{g\}|\\[bBAGzZ])
      | (?P<varying>\\[RX1-9]|\\k<\w+>)
      | (?P<one>\\(?:[pPxN]\{[^}]*\}|[pPc].|x\w\w|u[dD][89abAB]\w\w\\u\w{4}|u\w{4}|0[0-3]?[0-7]{1,2}|.)|.)""",
    re.VERBOSE | re.DOTALL,
)
_IN_CLASS = re.compile(r"\\Q.*?(?:\\E|\Z)|\\.|\[\^?\]?|.", re.DOTALL)
_MAY_BE_WIDE = re.compile(r"^\.|\^|\\[pPDWSHVNxu]|[\U00010000-\U0010ffff]")
_LOOKS = ("(?=", "(?!", "(?<=", "(?<!")


@dataclass(frozen=True)
class Limit:
    most: int
    only_wide: bool = False  # Only the characters beyond U+FFFF count.

    def exceeded_by(self, text: str) -> str:
        """SQL that is true where the text is past the limit."""
        if not self.only_wide:
            return f"length({text}) > {self.most}"
        wide = sql.text(r"[^\x{10000}-\x{10FFFF}]+")
        return f"length({text}) > {self.most} AND length(regexp_replace({text}, {wide}, '')) > {self.most}"

    def exceeded_in(self, place: Field) -> str:
        """SQL that is true where any value of a field is past the limit, and never NULL."""
        return "NOT " + place.holds(lambda value: f"NOT {sql.is_true(self.exceeded_by(f'CAST({value} AS STRING)'))}")

    @property
    def cause(self) -> str:
        return f"{_TOO_LONG} {self.most:,} {_WIDE if self.only_wide else 'characters'}"


CAUSE = rf"{_TOO_LONG} [\d,]+ (?:characters|{re.escape(_WIDE)})"
UNKNOWN = Limit(500)  # For a pattern that cannot be read before the run.


@dataclass(frozen=True)
class _Item:
    """A character, a group with its alternatives or another token, with the quantifier that follows it."""

    kind: str
    text: str  # Of a group, only its opening.
    flags: str
    branches: list[list[_Item]] = field(default_factory=list)
    count: str = ""

    @property
    def rounds(self) -> tuple[int, float]:
        if not self.count.startswith("{"):
            return {"": (1, 1), "?": (0, 1), "*": (0, math.inf), "+": (1, math.inf)}[self.count[:1]]
        low, comma, high = self.count[1:].partition("}")[0].partition(",")
        return int(low[:10]), int(high[:10]) if high else math.inf if comma else int(low[:10])

    def __str__(self) -> str:
        return f"{self.text}{_spelled(self.branches) + ')' if self.kind == 'open' else ''}{self.count}"


@dataclass(frozen=True)
class _Cost:
    """A match holds at most `most` calls on the stack, and at most `calls` plus `rate` for each character."""

    calls: float = 1
    most: float = 1
    rate: float = 0
    shortest: int = 0
    is_fixed: bool = True  # It has one way to match, so Java repeats it in a loop.
    is_wide: bool = False  # It may match a character of 32 bits.
    repeats_wide: bool = False


def _spelled(branches: list[list[_Item]]) -> str:
    return "|".join("".join(map(str, branch)) for branch in branches)


def _parsed(pattern: str) -> list[list[_Item]] | None:
    """The pattern's alternatives, without the space and comments of (?x). None where its groups nest too deeply."""
    levels, flags, at = [_Item("open", "", "", [[]])], "", 0
    while match := _TOKEN.match(pattern, at):
        kind, text, start, at = str(match.lastgroup), match[0], at, match.end()
        branch = levels[-1].branches[-1]
        if "x" in flags and (text.isspace() or text == "#"):
            at = (pattern.find("\n", at) + 1 or len(pattern)) if text == "#" else at
        elif kind == "count" and branch:
            branch[-1] = replace(branch[-1], count=branch[-1].count + text)
        elif text == "|":
            levels[-1].branches.append([])
        elif text == ")" and levels[1:]:
            flags = levels.pop().flags
        else:
            if text == "[":
                at = _end_of_class(pattern, start)
            branch.append(_Item(kind, pattern[start:at], flags, [[]] if kind == "open" else []))
            levels += [branch[-1]] if kind == "open" else []
            if switch := re.fullmatch(r"\(\?([a-zA-Z]*)-?([a-zA-Z]*)[:)]", text):
                flags = "".join(set(flags + switch[1]) - set(switch[2]))
        if len(levels) > _DEEPEST:
            return None
    return levels[0].branches


def _end_of_class(pattern: str, start: int) -> int:
    depth = 0
    for piece in _IN_CLASS.finditer(pattern, start):
        depth += {"[": 1, "]": -1}.get(piece[0][0], 0)
        if not depth:
            return piece.end()
    return len(pattern)


def _in_turn(costs: list[_Cost]) -> _Cost:
    return _Cost(
        sum(cost.calls for cost in costs),
        sum(cost.most for cost in costs),
        max((cost.rate for cost in costs), default=0),
        sum(cost.shortest for cost in costs),
        all(cost.is_fixed for cost in costs),
        any(cost.is_wide for cost in costs),
        any(cost.repeats_wide for cost in costs),
    )


def _any_of(costs: list[_Cost]) -> _Cost:
    every, around = _in_turn(costs), 4 if costs[1:] else 2
    return replace(
        every,
        calls=around + max(cost.calls for cost in costs),
        most=around + max(cost.most for cost in costs),
        shortest=min(cost.shortest for cost in costs),
        is_fixed=every.is_fixed and not costs[1:],
    )


def _branches(branches: list[list[_Item]]) -> list[_Cost]:
    costs = []
    for branch in branches:
        # Java matches a run of plain letters in one call.
        plain = [item.text.isalnum() and not item.count for item in branch]
        parts = zip(map(_cost, branch), plain, [False, *plain], strict=False)
        costs.append(_in_turn([replace(cost, calls=0, most=0) if a and b else cost for cost, a, b in parts]))
    return costs


def _cost(item: _Item) -> _Cost:
    (low, high), each = item.rounds, _branches(item.branches)
    if each:
        once = _any_of(each)
        if item.text in _LOOKS:
            return replace(once, shortest=0, is_fixed=True, is_wide=False)
    else:
        is_wide = item.kind == "one" and bool(_MAY_BE_WIDE.search(item.text) or "U" in item.flags)
        once = _Cost(shortest=int(item.kind == "one"), is_fixed=item.kind != "varying", is_wide=is_wide)
    if not item.count:
        return once
    repeated = replace(once, shortest=once.shortest * low, is_fixed=once.is_fixed and low == high)
    if item.kind == "one" and high == math.inf and not item.count[1:].endswith(("?", "+")):
        return repeated
    if once.is_fixed or high <= 1 or item.count[1:].endswith("+"):
        may_recur = once.is_wide and high > _MOST_WIDE and not item.count[1:].endswith(("?", "+"))
        more = 2 if each else 1
        return replace(
            repeated, calls=once.calls + more, most=once.most + more, repeats_wide=once.repeats_wide or may_recur
        )
    around = 1 + once.calls - max(cost.calls for cost in each) if each else 0
    rate = max((cost.calls + around) / max(cost.shortest, 1) + cost.rate for cost in each or [once])
    return replace(repeated, calls=once.calls + 2, most=(once.most + 1) * high + 1, rate=rate)


@lru_cache(maxsize=1024)
def limit(pattern: str) -> Limit | None:
    """The longest value that the pattern is sure to take, or None where it takes any."""
    if (branches := _parsed(pattern)) is None:
        return Limit(_DEEPEST)
    cost = _any_of(_branches(branches))
    if cost.rate and cost.most > _CALLS:
        most = max(int((_CALLS - max(cost.calls - 100, 0)) / cost.rate), 1)
        unit = 10 ** max(len(str(most)) - 2, 0)
        return Limit(min(most // unit * unit, 2 * _MOST_WIDE if cost.repeats_wide else most))
    return Limit(_MOST_WIDE, only_wide=True) if cost.repeats_wide else None


@lru_cache(maxsize=1024)
def flattened(pattern: str, *, captures: bool = False) -> str:
    """The same pattern with a character class for each group of single characters, if it has a limit as it is.

    With `captures`, its groups keep their numbers and contents.
    """
    branches = _parsed(pattern)
    if branches is None or limit(pattern) is None or _spelled(branches) != pattern:
        return pattern
    keeps = captures or bool(re.search(r"\\[1-9k]", pattern))
    return _spelled([[_flat(item, keeps) for item in branch] for branch in branches])


def _flat(item: _Item, keeps_groups: bool) -> _Item:
    branches = [[_flat(inner, keeps_groups) for inner in branch] for branch in item.branches]
    singles = [only for only, *more in filter(None, branches) if only.kind == "one" and not only.count and not more]
    if not singles or len(singles) < len(branches) or not re.fullmatch(r"\((\?:|\?<\w+>)?", item.text):
        return replace(item, branches=branches)
    one = replace(singles[0], text=f"[{''.join(map(_as_class, singles))}]")
    return replace(item, branches=[[one]]) if keeps_groups and item.text != "(?:" else replace(one, count=item.count)


def _as_class(item: _Item) -> str:
    if item.text == ".":
        return r"\s\S" if "s" in item.flags else r"[^\n]" if "d" in item.flags else r"[^\n\r\x85\u2028\u2029]"
    if item.text[0] in "[\\":
        return item.text
    return item.text if item.text.isalnum() else rf"\x{{{ord(item.text):X}}}"
