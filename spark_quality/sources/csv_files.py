"""CSV files as one frame of strings, with the columns of each file matched by name.

Spark's own reader matches the files of a folder by position, and which lines it calls malformed depends on the
columns that a query needs. So lines are read as text and parsed whole.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from spark_quality import sql
from spark_quality.config.source_options import Options
from spark_quality.errors import ConfigError
from spark_quality.sources import csv_header, sizes
from spark_quality.sources.csv_dialect import Dialect
from spark_quality.sources.expected import Expected
from spark_quality.sources.lines import IN_ORDER, Survey, TextFiles, after
from spark_quality.sources.paths import shown

if TYPE_CHECKING:
    from pyspark.sql import DataFrame
    from pyspark.sql.types import StructField

MOST_HEADERS = 100
LONGEST_HEADER = 500_000
MOST_LINES_IN_A_VALUE = 100_000
_PAD = "some lines have too few fields; if they leave out their empty last ones, set the option padShortRows: true"


class Layout(NamedTuple):
    """A file's column names, header line, and whether its records span lines. Files with one layout share a plan."""

    names: tuple[str, ...]
    header: str | None
    multi_line: bool


def read(files: TextFiles, options: Options, known: Sequence[StructField], expected: Expected) -> DataFrame:
    dialect = Dialect(options, "\t" if re.search(r"\.tsv(\.\w+)?$", str(files.source.path).lower()) else ",")
    spelling = {column.name.lower(): column.name for column in known}
    expected = replace(expected, named=expected.named.union(spelling))
    surveys, multi_line = _surveys(files, options, dialect, expected)
    layouts = _layouts(files, options, dialect, expected, surveys, multi_line)
    if not layouts:
        return files.nothing(known)
    columns = {name.lower(): name for layout in reversed(layouts) for name in layout.names if name}
    order = list(dict.fromkeys(name.lower() for layout in layouts for name in layout.names if name))

    parts = []
    for layout, group in layouts.items():
        lines = after(files.lines(group if len(layouts) > 1 else None), options.count("skipRows"))
        records = (_records(lines, dialect) if layout.multi_line else lines).where(dialect.counts)
        parts.append(_parsed(records, layout, dialect, order))
    while len(parts) > 1:
        parts = [*parts[2:], parts[0].union(parts[1])]
    named = {spelling.get(name, columns[name]): f"c{index}" for index, name in enumerate(order)}
    short = (
        min(csv_header.widths(surveys[file])) < len(layout.names) for layout in layouts for file in layouts[layout]
    )
    return files.frame(parts[0], named, "corrupt", _PAD if not dialect.pads and any(short) else "")


def _surveys(
    files: TextFiles, options: Options, dialect: Dialect, expected: Expected
) -> tuple[dict[str, Survey], set[str]]:
    """A survey of each file's records, and the files in which a record may span lines."""
    skip, most = options.count("skipRows"), sizes.record_bytes(options)
    kind = csv_header.line_kind(dialect, expected.named, most)

    def surveyed(records: DataFrame) -> dict[str, Survey]:
        found = files.survey(records, dialect.counts, kind, LONGEST_HEADER // 2)
        for file, survey in found.items():
            if any(kind.too_large for kind in survey.kinds):
                raise sizes.large_record(file, most, "")
        return found

    surveys, multi_line = surveyed(after(files.lines(), skip)), set()
    if options.flag("multiLine", True):
        multi_line = {file for file, survey in surveys.items() if any(kind.opens for kind in survey.kinds)}
    if multi_line:
        surveys |= surveyed(_records(after(files.lines(multi_line), skip), dialect))
    return surveys, multi_line


def _layouts(
    files: TextFiles,
    options: Options,
    dialect: Dialect,
    expected: Expected,
    surveys: dict[str, Survey],
    multi_line: set[str],
) -> dict[Layout, list[str]]:
    has_header = options.flag("header", True)
    layouts: dict[Layout, list[str]] = {}
    for file, survey in surveys.items():
        if not has_header:
            names = csv_header.numbered(shown(file), survey, dialect)
        elif len(survey.first) < LONGEST_HEADER:
            names = csv_header.names(shown(file), survey, dialect, expected)
        else:
            raise ConfigError(f"{shown(file)} has a header of {LONGEST_HEADER:,} characters or more: check the format")
        layout = Layout(tuple(names), survey.first if has_header else None, file in multi_line)
        layouts.setdefault(layout, []).append(file)
    if len(layouts) > MOST_HEADERS:
        raise ConfigError(
            f"{files.source} has more than {MOST_HEADERS} different headers: set the option header: false if the "
            "files have none, or skipRows if they start with a title"
        )
    return layouts


def _records(lines: DataFrame, dialect: Dialect) -> DataFrame:
    """Join the lines of records with quoted line breaks. A quote that is never closed costs only its own line.

    A file is cut into runs of lines wherever no quote can be open, and each run is then split by the grammar.
    """
    from pyspark.sql.functions import expr

    opened = f"CASE WHEN {dialect.may_end_in_quote} THEN number WHEN NOT {dialect.closes_nothing} THEN 0 END"
    before = f"last(opened, true) OVER ({IN_ORDER} ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)"
    continues = f"open_since > 0 AND number - open_since < {MOST_LINES_IN_A_VALUE}"
    text = r"concat(array_join(sort_array(collect_list(struct(number, line))).line, '\n'), '\n')"
    pieces = f"posexplode(regexp_extract_all(text, {sql.text(dialect.record)}, 1)) AS (piece, line)"
    return (
        lines.selectExpr("*", f"row_number() OVER ({IN_ORDER}) AS number")
        .selectExpr("*", f"{opened} AS opened")
        .selectExpr("*", f"{before} AS open_since")
        .selectExpr("*", f"max(IF({continues}, NULL, number)) OVER ({IN_ORDER} ROWS UNBOUNDED PRECEDING) AS run")
        .groupBy("file", "run", "folders")
        .agg(expr(text).alias("text"))
        .selectExpr("file", "run", "folders", pieces)
        .selectExpr("file", "struct(run, piece) AS position", "line", "true AS readable", "folders")
    )


def _parsed(records: DataFrame, layout: Layout, dialect: Dialect, order: Sequence[str]) -> DataFrame:
    """Parse records into the columns c0, c1 and so on in the given order, then `folders` and `corrupt`."""
    if layout.header is not None and sum(map(bool, layout.names)) == 1:
        records = after(records, 1)  # In a file of one column, a value may equal the header.
    elif layout.header is not None:
        records = records.where(f"line NOT IN ({sql.texts([layout.header, chr(0xFEFF) + layout.header])})")
    place = {name.lower(): f"fields.c{index}" for index, name in enumerate(layout.names)}
    unnamed = [f"fields.c{index} <> ''" for index, name in enumerate(layout.names) if not name]
    return records.selectExpr("line", "folders", f"{dialect.parsed(len(layout.names))} AS fields").selectExpr(
        *(f"{place.get(name, 'CAST(NULL AS STRING)')} AS c{index}" for index, name in enumerate(order)),
        "folders",
        f"IF({sql.any_of(['fields IS NULL', *unnamed])}, line, NULL) AS corrupt",
    )
