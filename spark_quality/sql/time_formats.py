"""Read text by a datetime pattern such as `dd.MM.yyyy`, without Spark's own parser.

That parser throws on near misses, even in try_to_timestamp, and its answers depend on timeParserPolicy. Here a pattern
becomes a regex whose groups are put in ISO order and cast.
"""

from __future__ import annotations

import re
from itertools import groupby

from spark_quality import sql
from spark_quality.errors import ConfigError

YEAR = r"(?!0000)\d{4}"
OFFSET = r"Z|[+-]\d\d(?::?\d\d)?"

_MONTHS = "january february march april may june july august september october november december"
_SHORT_MONTHS = [month[:3] for month in _MONTHS.split()]
_CLOCK = {"M": "month", "d": "day", "H": "hour", "m": "minute", "s": "second"}
_FIELDS = {
    **dict.fromkeys(("y", "yyyy"), ("year", YEAR)),
    "yy": ("year", r"\d\d"),
    **{letter: (field, r"\d\d?") for letter, field in _CLOCK.items()},
    **{letter * 2: (field, r"\d\d") for letter, field in _CLOCK.items()},
    "MMM": ("month", f"(?i:{'|'.join(_SHORT_MONTHS)})"),
    "MMMM": ("month", f"(?i:{_MONTHS.replace(' ', '|')})"),
    "h": ("hour", "1[0-2]|0?[1-9]"),
    "hh": ("hour", "1[0-2]|0[1-9]"),
    "a": ("half of the day", "[AaPp][Mm]"),
    **{"S" * width: ("fraction", rf"\d{{1,{min(width, 6)}}}0{{0,{max(width - 6, 0)}}}") for width in range(1, 10)},
    **{letter * width: ("zone", OFFSET) for letter in "XxZ" for width in range(1, 4)},
    "VV": ("zone", r"[A-Za-z]+/[\w/+-]+|UTC|GMT|" + OFFSET),
}
_PIECE = re.compile(r"'(?:[^']|'')*'|([A-Za-z])\1*|.", re.DOTALL)


def read(value: str, pattern: str, kind: str, *, padded: bool = True) -> str:
    """SQL for the text as a date, timestamp or timestamp_ntz, or NULL. `padded` allows space around it."""
    try:
        readings = [_read(value, pieces, kind, r"\s*" if padded else "") for pieces in _variants(pattern)]
    except ValueError as error:
        raise ConfigError(f"The format {pattern!r} {error}.") from None
    return readings[0] if len(readings) == 1 else f"coalesce({', '.join(readings)})"


def _variants(pattern: str) -> list[list[str]]:
    """The pattern's pieces, once for each choice of its [optional] sections."""
    levels: list[list[list[str]]] = [[[]]]
    for match in _PIECE.finditer(pattern):
        if match[0] == "[":
            levels.append([[]])
            continue
        endings = [*levels.pop(), []] if match[0] == "]" and len(levels) > 1 else [[match[0]]]
        levels[-1] = [start + ending for start in levels[-1] for ending in endings]
        if len(levels[-1]) > 256 or len(pattern) > 500:
            raise ValueError("is past the limit of 500 characters, or of 256 ways to choose its optional sections")
    if len(levels) > 1:
        raise ValueError("has a [ that is not closed")
    return levels[0]


def _shape(pieces: list[str]) -> tuple[str, dict[str, str]]:
    """The regex for a pattern's pieces, and the pattern letters of each field, in the order of the regex's groups."""
    regex, fields, loose = "", {}, False
    for piece in pieces:
        if piece in _FIELDS:
            field, shape = _FIELDS[piece]
            if field in fields:
                raise ValueError(f"has the {field} twice (MM is the month, mm the minute)")
            if piece in ("M", "d", "H", "h", "m", "s"):
                if loose:
                    raise ValueError("has fields of one or two digits with nothing between them")
                loose = True
            regex, fields[field] = f"{regex}({shape})", piece
        elif re.fullmatch(r"[A-Za-z]+|['\]{}#]", piece):
            raise ValueError(f"has {piece}, which is not a field such as yyyy, MM, dd, HH, mm or ss, nor quoted text")
        else:
            literal = (piece[1:-1].replace("''", "'") or "'") if piece[0] == "'" else piece
            regex, loose = regex + re.escape(literal), False
    return regex, fields


def _read(value: str, pieces: list[str], kind: str, space: str) -> str:
    shape, fields = _shape(pieces)
    if "year" not in fields:
        raise ValueError("has no year")
    if "day" in fields and "month" not in fields:
        raise ValueError("has a day but no month (MM is the month, mm the minute)")
    if "minute" in fields and "hour" not in fields:
        raise ValueError("has a minute but no hour (MM is the month, mm the minute)")
    if fields.get("hour", "").startswith("h") != ("half of the day" in fields):
        raise ValueError("needs HH for a 24-hour clock, or both hh and a for a 12-hour clock")
    if "zone" in fields and kind != "timestamp":
        raise ValueError(f"has a time zone, which a {kind} cannot hold")
    regex = sql.text(rf"^{space}{shape}{space}\z")
    groups = {field: number for number, field in enumerate(fields, 1)}

    def part(prefix: str, field: str, default: str = "") -> list[tuple[bool, str]]:
        """Pieces of the ISO text, each either SQL (true) or a part of a regex replacement (false)."""
        if field not in fields:
            return [(False, prefix + default)]
        found = f"regexp_extract({value}, {regex}, {groups[field]})"
        if fields[field].startswith("MMM"):
            number = f"find_in_set(lower(left({found}, 3)), {sql.text(','.join(_SHORT_MONTHS))})"
        elif fields[field].startswith("h"):
            half = f"upper(regexp_extract({value}, {regex}, {groups['half of the day']}))"
            number = f"try_cast({found} AS INT) % 12 + IF({half} = 'PM', 12, 0)"
        else:
            return [(False, f"{prefix}${groups[field]}")]
        return [(False, prefix), (True, f"CAST({number} AS STRING)")]

    parts = part("20" if fields["year"] == "yy" else "", "year") + part("-", "month", "1") + part("-", "day", "1")
    parts += part(" ", "hour", "0") + part(":", "minute", "0") + part(":", "second", "0")
    parts += part(".", "fraction", "0") + part("", "zone")
    texts = []
    for is_sql, run in groupby(parts, key=lambda piece: piece[0]):
        text = "".join(piece for _, piece in run)
        texts.append(text if is_sql else f"regexp_replace({value}, {regex}, {sql.text(text)})")
    iso, fits = f"concat({', '.join(texts)})", f"{value} RLIKE {regex}"
    if kind == "date" and "hour" in fields:
        fits += f" AND {iso} RLIKE ' [0:.]+$'"
    return f"CASE WHEN {fits} THEN try_cast({iso} AS {kind}) END"
