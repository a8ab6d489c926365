"""The names of a CSV file's columns, or the reason why its first line cannot be the header."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection

from spark_quality import sql
from spark_quality.config.limits import MOST_COLUMNS
from spark_quality.errors import ConfigError
from spark_quality.sources.csv_dialect import Dialect
from spark_quality.sources.expected import Expected
from spark_quality.sources.lines import Survey

_SEPARATORS = {",": '","', ";": '";"', "\t": r'"\t"', "|": '"|"'}
_TITLE = "If a title stands above the header, set the option skipRows to the number of lines above the header"


def line_kind(dialect: Dialect, known: Collection[str], most_bytes: int) -> str:
    """SQL for what a survey notes about each line."""
    sep = sql.text(dialect.sep)
    start = f"substring_index(line, {sep}, 1)"
    name = f"lower(trim(BOTH {sql.text(' ' + dialect.quote)} FROM {start}))"
    return sql.struct(
        {
            "width": dialect.width(),
            "opens": dialect.opens_quote,
            "empty_end": dialect.empty_end(),
            "too_large": f"octet_length(line) > {most_bytes}",
            "spaced": f"startswith(line, concat({start}, {sep}, ' '))",
            "like_header": f"{name} IN ({sql.texts(known)})" if known else "false",
        }
    )


def widths(survey: Survey) -> Counter[int]:
    """How many records have each number of fields."""
    counts: Counter[int] = Counter()
    for kind, count in survey.kinds.items():
        counts[kind.width] += count
    return counts


def numbered(file: str, survey: Survey, dialect: Dialect) -> list[str]:
    """The names of the columns of a file without a header."""
    width = max(widths(survey)) if dialect.pads else widths(survey).most_common(1)[0][0]
    _check_width(file, width)
    return [f"_c{index}" for index in range(width)]


def names(file: str, survey: Survey, dialect: Dialect, expected: Expected) -> list[str]:
    """A name for each field; empty for those that only a trailing separator makes."""
    known = expected.named
    _check_width(file, next(iter(survey.kinds)).width)
    if re.fullmatch(r'"?sep=."?', survey.first, re.IGNORECASE):
        raise ConfigError(f"{file} starts with a sep= line: set the option sep to its separator, and skipRows: 1")
    found = dialect.names(survey.first)
    if found is None or (len(found) == 1 and found[0].lower() not in known):
        _check_separator(file, survey.first, dialect)
    if found is None:
        raise ConfigError(f"{file}: the header has a stray or unclosed quote; check the option quote. {_TITLE}")

    counts = widths(survey)
    usual, rows = counts.most_common(1)[0]
    unlike_the_rest = len(found) == 1 or counts[len(found)] == 1
    if usual > len(found) and rows > 1 and unlike_the_rest:
        raise ConfigError(f"{file}: the header has {len(found)} field(s), but most lines have {usual}. {_TITLE}")
    named = max((index + 1 for index, name in enumerate(found) if name), default=0)
    beyond = [kind for kind in survey.kinds if named < kind.width - kind.empty_end <= len(found)]
    if beyond and (named < 2 or 2 * sum(survey.kinds[kind] for kind in beyond) >= counts.total()):
        column = max(kind.width - kind.empty_end for kind in beyond)
        raise ConfigError(f"{file}: column {column} has values, but no name in the header. {_TITLE}")
    if any(kind.like_header for kind in survey.kinds) and not any(name.lower() in known for name in found):
        raise ConfigError(f"{file}: the first line names none of the expected columns, but a later one does. {_TITLE}")
    if expected.is_no_header(found):
        raise expected.no_header(file)
    if counts.total() > 1 and all(kind.spaced for kind in survey.kinds) and not dialect.spaces_decided:
        raise ConfigError(
            f"{file} has a space after the separator on every line: set the option ignoreLeadingWhiteSpace to true "
            "to drop such spaces, or to false to keep them"
        )

    found = [name or f"_c{index}" for index, name in enumerate(found[:named])] + found[named:]
    seen: dict[str, int] = {}
    for number, name in enumerate(found[:named], 1):
        if (earlier := seen.setdefault(name.lower(), number)) != number:
            raise ConfigError(
                f"{file}: columns {earlier} and {number} have the same name. Rename one, or set the option "
                "header: false if the file has no header"
            )
    return found


def _check_width(file: str, width: int) -> None:
    if width > MOST_COLUMNS:
        raise ConfigError(f"{file} has more than {MOST_COLUMNS:,} columns: check the format, and the option sep")


def _check_separator(file: str, header: str, dialect: Dialect) -> None:
    bare = "".join(header.split(dialect.quote)[::2]) if dialect.quote else header
    other = max(_SEPARATORS, key=bare.count)
    if other in bare and dialect.sep not in bare:
        raise ConfigError(
            f"{file}: the header seems to be separated by {_SEPARATORS[other]}: "
            f"set the option sep: {_SEPARATORS[other]}. {_TITLE}"
        )
