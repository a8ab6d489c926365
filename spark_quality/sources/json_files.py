"""JSON files as one frame.

Spark's own reader rounds long numbers, fails on keys that differ in letter case, and drops whatever follows the
first value of a line. So records are read as text, and their shape is learned from their distinct outlines.
"""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from spark_quality import sql
from spark_quality.errors import ConfigError, SparkQualityError
from spark_quality.sources.json_shape import NUMBER, Pairs, Shape, unmarked
from spark_quality.sources.lines import TextFiles, matches, replaced
from spark_quality.sources.options import Options
from spark_quality.sources.paths import shown

if TYPE_CHECKING:
    from pyspark.sql import DataFrame
    from pyspark.sql.types import StructField

MOST_AMBIGUOUS_OUTLINES = 1000
_NUMBER_TYPES = ("bigint", "decimal(38,0)", "double", "string")
_BODY = r'(?:[^"\\]++|\\.)*+'
_NEXT_NUMBER = (
    rf'\G((?:[^"\dNI-]++|"{_BODY}")*+)(-?(?:0|[1-9]\d*+)(?:\.\d++)?(?:[eE][+-]?\d++)?|NaN|-?Infinity)(?!\s*+:)'
)
_NOT_BLANK = matches("line", r"\S")
_STRICT = {"allowSingleQuotes": "false", "allowNonNumericNumbers": "false", "columnNameOfCorruptRecord": "broken"}
# A record with its values emptied, and runs of equal elements cut to one.
_OUTLINE = replaced(
    replaced("text", rf'("{_BODY}"\s*+:)|("{NUMBER}?){_BODY}(")', "$1$2$3"),
    rf'("{NUMBER}?")(?:,\s*+\1(?=\s*+[,\]]))++',
    "$1",
)


class Parsed(NamedTuple):
    """Parsed JSON records. `columns` and `corrupt` are SQL over `rows`.

    Where no line had a field, the columns are the known ones.
    """

    rows: DataFrame
    columns: dict[str, str]
    corrupt: str


def read(files: TextFiles, options: Options, known: Sequence[StructField]) -> DataFrame:
    multi_line = options.flag("multiLine")
    # The start and the end of a line are enough, and a whole document need not travel to the driver.
    ends = "IF(length(line) > 200, concat(left(line, 100), right(line, 100)), line)"
    lines = files.lines()
    surveys = files.survey(lines.selectExpr("file", "position", "readable", f"{ends} AS line"), _NOT_BLANK)
    for file, survey in surveys.items():
        if not multi_line and re.fullmatch(r"\{|\[|\[\s*\{(.*[^\]])?", survey.first.strip()):
            raise ConfigError(f"{shown(file)} spreads JSON over several lines: set the option multiLine: true")
    if not surveys:
        return files.nothing(known)
    found = parse(lines.where(_NOT_BLANK), known, multi_line=multi_line, as_strings=options.flag("primitivesAsString"))
    return files.frame(found.rows, found.columns, found.corrupt)


def parse(
    lines: DataFrame, known: Sequence[StructField], *, multi_line: bool = False, as_strings: bool = False
) -> Parsed:
    """Read the column `line`. `file` names its origin in errors, and `folders` is carried along as it is."""
    from pyspark.sql.types import StructType

    records = _records(lines)
    shape = Shape(StructType(list(known)))
    ambiguous = _learn(shape, records, multi_line)
    if not shape.members():
        return Parsed(records, {}, "line")
    parsed = _parsed(records, shape, ambiguous)
    if not as_strings:
        _choose_types(shape, parsed)
    return Parsed(parsed, shape.columns("record"), "IF(record IS NULL, line, NULL)")


def _wrapped(text: str, element: str) -> str:
    """SQL that parses a JSON array. `complete` is reached only if nothing is amiss up to the end of the text."""
    schema = sql.text(f"items array<{element}>, complete boolean, broken string")
    return f"""from_json(concat('{{"items":', {text}, ',"complete":true}}'), {schema}, {sql.options(_STRICT)})"""


def _records(lines: DataFrame) -> DataFrame:
    """A row for each line, or for each element of an array: `line` as it was, and `text` with its numbers marked."""
    is_list = matches("line", r"^\s*+\[")
    each = "explode(IF(listed, list.items, array(text)))"
    return (
        lines.selectExpr("file", "folders", "line", replaced("line", _NEXT_NUMBER, f'$1"{NUMBER}$2"') + " AS text")
        .selectExpr("*", f"IF({is_list}, {_wrapped('text', 'string')}, NULL) AS list")
        .selectExpr("*", sql.is_true("list.complete AND list.broken IS NULL") + " AS listed")
        .selectExpr("file", "folders", "IF(listed, NULL, line) AS line", f"{each} AS text")
        .selectExpr("file", "folders", f"coalesce(line, {unmarked('text')}, 'null') AS line", "text")
    )


def _learn(shape: Shape, records: DataFrame, multi_line: bool) -> list[str]:
    """Teach the shape every outline, and return the outlines that have a key twice and so are not read as records."""
    from pyspark.sql.functions import expr

    objects = records.where(matches("text", r"^\s*+\{")).selectExpr("file", f"{_OUTLINE} AS outline")
    outlines = objects.groupBy("outline").agg(expr("min(file)")).sortWithinPartitions("outline")
    ambiguous = []
    for outline, file in outlines.toLocalIterator():
        try:
            if not shape.learn(json.loads(outline, object_pairs_hook=Pairs)):
                ambiguous.append(outline)
        except RecursionError:
            raise SparkQualityError(f"{shown(file)} has a record that is nested too deeply") from None
        except json.JSONDecodeError as error:
            if multi_line and error.msg == "Extra data" and outline[error.pos] == "{":
                raise ConfigError(f"{shown(file)} holds several JSON values: remove the option multiLine") from None
        if len(ambiguous) > MOST_AMBIGUOUS_OUTLINES:
            raise SparkQualityError(f"{shown(file)} has many records with a key twice, in any letter case")
    return ambiguous


def _parsed(records: DataFrame, shape: Shape, ambiguous: Sequence[str]) -> DataFrame:
    """Add `record`: a struct with numbered fields and strings as leaves, or NULL if the text is no such record."""
    sound = "list.complete AND list.broken IS NULL AND size(list.items) = 1"
    if ambiguous:
        sound += f" AND {_OUTLINE} NOT IN ({sql.texts(ambiguous)})"
    record = f"IF({sound}, CAST(list.items[0] AS {shape.parsed_type(numbered=True)}), NULL)"
    lists = records.selectExpr("*", _wrapped("'[', text, ']'", shape.parsed_type()) + " AS list")
    return lists.selectExpr("line", "folders", f"{record} AS record")


def _choose_types(shape: Shape, parsed: DataFrame) -> None:
    """Give each undeclared leaf of numbers the first type that keeps every digit of every value."""
    numbers = {}
    for leaf, values in shape.leaves("record"):
        if leaf.kind == "boolean":
            leaf.leaf_type = "boolean"
        else:
            numbers[leaf] = values
    if not numbers:
        return

    def digits(number: str) -> str:
        return f"trim(BOTH '0' FROM {replaced(number, '[eE].*|[^0-9]', '')})"

    double = "try_cast(n AS double)"
    # Any 15 digits survive a double of normal size, even where Java does not print it in its shortest form.
    short = f"length({digits('n')}) <= 15 AND abs({double}) BETWEEN 1e-307 AND 1e308"
    printed = f"CAST({double} AS string)"
    exact = f"n = {printed} OR ({short}) OR {digits('n')} = {digits(printed)}"
    whole = "NOT (contains(n, '.') OR contains(lower(n), 'e') OR contains(lower(n), 'n'))"
    # A bit for each type that the value rules out. The commonest cases come first, and need no pattern.
    unfit = sql.first_case(
        [
            ("n IS NULL", "0"),
            (f"length(n) <= 15 AND {whole}", "0"),
            (
                f"length(replace(n, '-')) <= 38 AND {whole}",
                f"IF(try_cast(n AS bigint) IS NULL, 1, 0) + IF({exact}, 0, 4)",
            ),
        ],
        f"IF({exact}, 3, 7)",
    )
    totals = [f"bit_or(aggregate({values}, 0, (bits, n) -> bits | {unfit}))" for values in numbers.values()]
    for leaf, bits in zip(numbers, parsed.selectExpr(*totals).collect()[0], strict=True):
        leaf.leaf_type = next(name for bit, name in enumerate(_NUMBER_TYPES) if not (bits or 0) >> bit & 1)
