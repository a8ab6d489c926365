"""JSON files as one frame.

Spark's own reader rounds long numbers, fails on keys that differ in letter case, and drops whatever follows the
first value of a line. So records are read as text, and their shape is learned from their distinct outlines.
"""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from spark_quality import sql
from spark_quality.config.limits import MOST_COLUMNS
from spark_quality.config.source_options import Options
from spark_quality.errors import ConfigError, SparkQualityError
from spark_quality.sources import sizes
from spark_quality.sources.expected import Expected
from spark_quality.sources.json_grammar import BODY, LINE_KIND, MOST_LEVELS, RecordArray
from spark_quality.sources.json_shape import NUMBER, Pairs, Shape, levels
from spark_quality.sources.lines import Survey, TextFiles, matches, replaced
from spark_quality.sources.paths import shown

if TYPE_CHECKING:
    from pyspark.sql import DataFrame
    from pyspark.sql.types import StructField

MOST_UNREAD_OUTLINES = 1000
_WRAPPED = "If the records stand in an array under a key, name that key in the option recordsKey"
_NUMBER_TYPES = ("bigint", "decimal(38,0)", "double", "string")
_NEXT_NUMBER = (
    rf'\G((?:[^"\dNI-]++|"{BODY}")*+)(-?(?:0|[1-9]\d*+)(?:\.\d++)?(?:[eE][+-]?\d++)?|NaN|-?Infinity)(?!\s*+:)'
)
_NOT_BLANK = matches("line", r"\S")
_STRICT = {"allowSingleQuotes": "false", "allowNonNumericNumbers": "false", "columnNameOfCorruptRecord": "broken"}
# A record with its values emptied, and runs of equal elements cut to one.
# A string that is never closed matches too, or each escaped quote in it would start a search to the end.
_OUTLINE = replaced(
    replaced("text", rf'("{BODY}"\s*+:)|("{NUMBER}?){BODY}("|\\?\z)', "$1$2$3"),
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


class Reading(NamedTuple):
    """How lines are read."""

    multi_line: bool = False
    as_strings: bool = False
    array: RecordArray = RecordArray()
    most_bytes: int = sizes.MOST_RECORD_MB * sizes.MB  # Of one record.
    leaves_open: bool = False  # A place that has only empty values gets no type.


def read(files: TextFiles, options: Options, known: Sequence[StructField], expected: Expected) -> DataFrame:
    try:
        array = RecordArray(sql.name_parts(options.given["recordsKey"]) if "recordsKey" in options.given else ())
    except ValueError:
        options.refuse("recordsKey", "should be a key such as items, or a path such as data.items")
    multi_line, as_strings = options.flag("multiLine"), options.flag("primitivesAsString")
    reading = Reading(multi_line, as_strings, array, sizes.record_bytes(options), expected.on_new_column == "add")
    lines = files.lines()
    kind = {"brackets": "'whole'" if multi_line else LINE_KIND, "has_key": array.starts if array.keys else "true"}
    surveys = files.survey(lines, _NOT_BLANK, sql.struct(kind), 100)
    for file, survey in surveys.items():
        if not multi_line and _spans_lines(survey):
            raise ConfigError(
                f"{shown(file)} spreads JSON over several lines: set the option multiLine: true. {_WRAPPED}"
            )
        if not any(kind.has_key for kind in survey.kinds):
            raise ConfigError(
                f"{shown(file)} has no array under the key {'.'.join(array.keys)}: check the option recordsKey"
            )
    if not surveys:
        return files.nothing(known)
    found = parse(lines.where(_NOT_BLANK), known, reading)
    return files.frame(found.rows, found.columns, found.corrupt)


def _spans_lines(survey: Survey) -> bool:
    """Whether the first line opens a value that later lines continue, as a record that was cut short does not."""
    if re.fullmatch(r"\{|\[|\[\s*\{(.*[^\]])?", survey.first.strip()):
        return True
    commas, whole = (sum(n for kind, n in survey.kinds.items() if kind.brackets == name) for name in ("comma", "whole"))
    return next(iter(survey.kinds)).brackets == "opens" and (survey.last.brackets == "closes" or commas > whole)


def parse(lines: DataFrame, known: Sequence[StructField], reading: Reading) -> Parsed:
    """Read the column `line`. `file` names its origin in errors, and `folders` is carried along as it is."""
    from pyspark.sql.types import StructType

    records = _records(lines, reading)
    shape = Shape(StructType(list(known)), leaves_open=reading.leaves_open)
    unread = _learn(shape, records, reading)
    if not shape.members():
        return Parsed(records, {}, "line")
    parsed = _parsed(records, shape, unread)
    if not reading.as_strings:
        _choose_types(shape, parsed)
    return Parsed(parsed, shape.columns("record"), "IF(record IS NULL, line, NULL)")


def _records(lines: DataFrame, reading: Reading) -> DataFrame:
    """A row for each line, or for each element of its array: `line` as it was, and `text` with its numbers marked.

    Nothing after the explode may read the whole line, since Spark would copy it for each element.
    """
    array, marked = reading.array, replaced("line", _NEXT_NUMBER, f'$1"{NUMBER}$2"')
    is_record = f"octet_length(line) <= {reading.most_bytes}{' AND listed' if array.keys else ''}"
    return (
        lines.selectExpr("file", "folders", "line", f"{array.is_whole} AS listed")
        .selectExpr("file", "folders", "listed", f"explode(IF(listed, {array.elements}, array(line))) AS line")
        .selectExpr("file", "folders", "listed", "line", f"IF({is_record}, {marked}, '') AS text")
    )


def _learn(shape: Shape, records: DataFrame, reading: Reading) -> list[str]:
    """Teach the shape every outline. Return the digests of those that are too deep or have a key twice."""
    from pyspark.sql.functions import expr

    is_object = matches("text", r"^\s*+\{")
    cases = [(f"octet_length(line) > {reading.most_bytes}", "NULL"), (is_object, _OUTLINE)]
    objects = records.selectExpr("file", "listed", sql.first_case(cases, "''") + " AS outline")
    outlines = (
        objects.groupBy("outline").agg(expr("min(file)"), expr("bool_and(listed)")).sortWithinPartitions("outline")
    )
    unread = []
    for outline, file, listed in outlines.toLocalIterator():
        if outline is None:
            advice = f"It may be an array that is broken or cut short. {_WRAPPED}. "
            raise sizes.large_record(file, reading.most_bytes, advice)
        try:
            value = json.loads(outline, object_pairs_hook=Pairs)
            is_sound = levels(value) <= MOST_LEVELS and shape.learn(value)
        except RecursionError:
            is_sound = False
        except ValueError as error:
            extra = isinstance(error, json.JSONDecodeError) and error.msg == "Extra data" and outline[error.pos] == "{"
            if reading.multi_line and extra and not listed:
                raise ConfigError(
                    f"{shown(file)} holds several JSON values: put each on one line, and remove the option multiLine"
                ) from None
            continue
        if not is_sound:
            unread.append(hashlib.sha256(outline.encode()).hexdigest())
        if len(unread) > MOST_UNREAD_OUTLINES:
            raise SparkQualityError(
                f"{shown(file)} has many records with a key twice, in any letter case, or over {MOST_LEVELS} levels"
            )
        if shape.size() > MOST_COLUMNS:
            raise ConfigError(
                f"{shown(file)} has more than {MOST_COLUMNS:,} different keys. If an object uses data as its "
                "keys, declare it as a map under schema.columns"
            )
    return unread


def _parsed(records: DataFrame, shape: Shape, unread: Sequence[str]) -> DataFrame:
    """Add `record`: a struct with numbered fields and strings as leaves, or NULL if the text is no such record."""
    # The text is parsed inside an object, whose `complete` is reached only if nothing is amiss up to the end.
    schema = sql.text(f"items array<{shape.parsed_type()}>, complete boolean, broken string")
    wrapped = f"""from_json(concat('{{"items":[', text, '],"complete":true}}'), {schema}, {sql.options(_STRICT)})"""
    sound = "list.complete AND list.broken IS NULL AND size(list.items) = 1"
    if unread:
        sound += f" AND sha2({_OUTLINE}, 256) NOT IN ({sql.texts(unread)})"
    record = f"IF({sound}, CAST(try_element_at(list.items, 1) AS {shape.parsed_type(numbered=True)}), NULL)"
    return records.selectExpr("*", f"{wrapped} AS list").selectExpr("line", "folders", f"{record} AS record")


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
