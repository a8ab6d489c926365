"""Files as decoded lines of text, and a survey of each file."""

from __future__ import annotations

import codecs
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

from spark_quality import sql
from spark_quality.config.models import Source
from spark_quality.config.source_options import Options
from spark_quality.errors import ConfigError, SparkQualityError
from spark_quality.sources import sizes
from spark_quality.sources.paths import shown
from spark_quality.sources.text import CORRUPT, UNSENT, marked

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession
    from pyspark.sql.types import StructField

IN_ORDER = "PARTITION BY file ORDER BY position"
_WIDE = {"utf-16": "UTF-16", "utf-16-le": "UTF-16LE", "utf-16-be": "UTF-16BE", "utf-32": "UTF-32"}
_BOM = "\ufeff"


def exactly(text: str) -> str:
    """A regular expression for just this text."""
    return "".join(f"\\x{{{ord(character):x}}}" for character in text)


def matches(value: str, pattern: str) -> str:
    return f"({value} RLIKE {sql.text(pattern)})"


def replaced(value: str, pattern: str, replacement: str) -> str:
    return f"regexp_replace({value}, {sql.text(pattern)}, {sql.text(replacement)})"


def is_utf8(spark: SparkSession, raw: str) -> str:
    old = spark.version.startswith("3.")
    return f"encode({raw}, 'UTF-8') = CAST({raw} AS BINARY)" if old else f"is_valid_utf8({raw})"


def lossless_text(spark: SparkSession, data: str) -> str:
    """SQL for bytes as text; or as `hex:` and their digits, if they are not UTF-8 or themselves start that way."""
    text = f"CAST({data} AS STRING)"
    plain = f"{is_utf8(spark, text)} AND NOT startswith({text}, 'hex:')"
    return f"IF({plain}, {text}, concat('hex:', hex(CAST({data} AS BINARY))))"


def after(lines: DataFrame, count: int) -> DataFrame:
    """Leave out the first lines of each file."""
    if not count:
        return lines
    return lines.selectExpr("*", f"row_number() OVER ({IN_ORDER}) AS number").where(f"number > {count}").drop("number")


@dataclass
class Survey:
    """One file: its first line that counts, how many lines are of each kind, and the kind of the last.

    The kinds are in the order in which they first occur.
    """

    first: str = ""
    last: Any = None
    kinds: Counter[Any] = field(default_factory=Counter)


class TextFiles:
    """The files of a source, listed once, so that every pass sees the same ones."""

    def __init__(
        self, spark: SparkSession, source: Source, places: Sequence[str], listing: Mapping[str, str], options: Options
    ) -> None:
        self.source = source
        self._spark = spark
        self._encoding = _encoding(options)

        def load(*strings: str, **more: str) -> DataFrame:
            schema = ", ".join(f"{sql.name(name)} string" for name in ("_dq_line", *strings))
            reader = spark.read.format("text").schema(schema).options(**{**listing, **more})
            return reader.load(list(places))

        # Lines are split as bytes, which would cut the characters of UTF-16 in half.
        self._whole = self._encoding in _WIDE or (source.file_format == "json" and options.flag("multiLine"))
        self._split = self._whole and not (source.file_format == "json" and options.flag("multiLine"))
        self._raw = load(wholetext=str(self._whole))
        names = self._raw.columns[1:]
        if names:  # Read again as strings, or the folder code=007 would give 7.
            self._raw = load(*names, wholetext=str(self._whole))
        self.folders = {name: f"folders[{index}]" for index, name in enumerate(names)}
        if not self._raw.inputFiles():
            if re.search(r"/[_.][^/]*$", places[0]):
                raise SparkQualityError(f"{source} gives no file: Spark skips names that start with _ or a dot")
            if load(recursiveFileLookup="true").inputFiles():
                raise ConfigError(f"{source} has files only in subfolders: set the option recursiveFileLookup: true")
        listed = partial(spark.read.format("binaryFile").options(**listing).load, list(places))
        is_json = source.file_format == "json"
        self._at_once = sizes.documents_at_once(self._raw, listed, load, options, whole=self._whole, is_json=is_json)

    def lines(self, files: Collection[str] | None = None) -> DataFrame:
        """The lines of the given files, or of all, in the columns file, position, line, readable and folders."""
        raw = self._raw if files is None else self._raw.where(f"_metadata.file_path IN ({sql.texts(files)})")
        line, readable = self._decoded("_dq_line")
        if self._whole:
            line = f"IF(startswith({line}, '{_BOM}'), substring({line}, 2), {line})"
        frame = raw.selectExpr(
            "_metadata.file_path AS file",
            "named_struct('block', _metadata.file_block_start, 'line', monotonically_increasing_id()) AS position",
            f"{line} AS line",
            f"{readable} AS readable",
            f"array({', '.join(map(sql.name, self.folders))}) AS folders",
        )
        if self._at_once:
            frame = frame.coalesce(self._at_once)
        if self._split:
            pieces = "posexplode(split(line, '\r\n?|\n')) AS (position, line)"
            return frame.selectExpr("file", pieces, "readable", "folders")
        return frame

    def _decoded(self, raw: str) -> tuple[str, str]:
        """SQL for the text of some bytes, and for whether they are valid in the encoding."""
        data = f"CAST({raw} AS BINARY)"
        if self._encoding == "utf-8":
            return raw, is_utf8(self._spark, raw)
        if self._encoding in _WIDE:
            line = f"decode({data}, '{_WIDE[self._encoding]}')"
            # Almost any bytes pass for UTF-16, but those of another encoding give no ASCII character.
            return line, matches(line, f"^{_BOM}?\\z|[ -~\\n]") + f" AND NOT contains({line}, '\ufffd')"
        # Spark 4 knows one single-byte encoding. The others are the same bytes under other characters.
        upper = bytes(range(128, 256))
        line = f"decode({data}, 'ISO-8859-1')"
        if (table := upper.decode(self._encoding, "replace")) != upper.decode("latin-1"):
            line = f"translate({line}, {sql.texts([upper.decode('latin-1'), table])})"
        return line, f"NOT contains({line}, '\ufffd')"

    def survey(self, lines: DataFrame, counts: str, kind: str, kept: int) -> dict[str, Survey]:
        """Look at every file in one pass. `counts` and `kind` are SQL: whether a line counts, and what it is.

        Of a first line of more than twice `kept` characters, that many of its start and its end are returned.
        """
        from pyspark.sql.functions import expr

        ends = f"IF(length(line) > {2 * kept}, concat(left(line, {kept}), right(line, {kept})), line)"
        groups = (
            lines.where(f"NOT readable OR {counts}")
            .selectExpr("file", "readable", f"IF(readable, {kind}, NULL) AS kind", "position", f"{ends} AS line")
            .groupBy("file", "readable", "kind")
            .agg(
                expr("count(*)"),
                expr("min(IF(readable, struct(position, line), NULL)) AS first"),
                expr("max(position) AS last"),
            )
            .collect()
        )
        surveys: dict[str, Survey] = {}
        for file, readable, line_kind, count, first, _ in sorted(
            groups, key=lambda row: (row.file, row.readable, row.first)
        ):
            if not readable or (file not in surveys and "\0" in first.line):
                raise ConfigError(
                    f"{shown(file)} is not {self._encoding} text: set the option encoding to the one it was saved in, "
                    "such as windows-1252 or utf-16"
                )
            surveys.setdefault(file, Survey(first.line)).kinds[line_kind] = count
        for group in sorted(groups, key=lambda row: row.last):
            surveys[group.file].last = group.kind
        return surveys

    def frame(self, rows: DataFrame, columns: Mapping[str, str], corrupt: str, advice: str = "") -> DataFrame:
        """The finished frame: the files' own columns, those that their folders stand for, and the corrupt text."""
        own = {name.lower() for name in columns}
        if CORRUPT in own:
            raise SparkQualityError(f"{self.source} has a column {CORRUPT}, a name that is kept for malformed lines")
        folders = {name: value for name, value in self.folders.items() if name.lower() not in own}
        return marked(rows, {**columns, **folders, CORRUPT: corrupt}, advice)

    def nothing(self, known: Sequence[StructField]) -> DataFrame:
        """An empty frame for files that have no line. It has every known column, so that it does not count as drift."""
        known = [column for column in known if UNSENT not in column.metadata]
        if all(sql.kind(column.dataType) == "void" for column in known):
            raise SparkQualityError(f"{self.source} is empty, so its columns are unknown")
        columns = {column.name: sql.null(column.dataType) for column in known}
        return self.frame(self.lines().where("line IS NULL"), columns, "line")


def _encoding(options: Options) -> str:
    try:
        name = codecs.lookup(options.given.get("encoding", "utf-8")).name.removesuffix("-sig")
        if name == "utf-8" or name in _WIDE:
            return name
        bytes(1).decode(name, "replace")  # Refuses codecs that are not for text, such as base64.
        each = [codecs.getincrementaldecoder(name)("replace").decode(bytes([byte])) for byte in range(256)]
        if all(each) and each[:128] == list(map(chr, range(128))):
            return name
    except (LookupError, ValueError):
        pass
    options.refuse("encoding", "should be utf-8, utf-16, utf-32 or a single-byte encoding such as windows-1252")
