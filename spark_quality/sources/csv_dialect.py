"""The grammar of a CSV file, as regular expressions for Spark."""

from __future__ import annotations

import csv
import re

from spark_quality import sql
from spark_quality.config.source_options import Options
from spark_quality.sources.lines import exactly, matches, replaced


class Dialect:
    """The regular expressions for one set of CSV options.

    Every repetition is possessive: Java then needs no stack for a long value, and never backtracks.
    """

    def __init__(self, options: Options, default_sep: str) -> None:
        self.sep = options.given.get("sep", default_sep).replace("\\t", "\t")
        self.quote = options.character("quote", '"')
        self.escape = options.character("escape") or self.quote
        self.comment = options.character("comment")
        if not self.sep or set(self.sep) & {self.quote, self.escape, "\n", "\r"}:
            options.refuse("sep", "should not be empty, nor hold the quote, the escape or a line break")
        self._trims = options.flag("ignoreLeadingWhiteSpace")
        self.pads = options.flag("padShortRows")
        self.spaces_decided = "ignoreLeadingWhiteSpace" in options.given
        self._parser = {
            **options.only("nullValue", "emptyValue"),
            "sep": self.sep.replace("\\", "\\\\"),
            "quote": self.quote,
            "escape": self.escape,
            "ignoreLeadingWhiteSpace": str(self._trims),
            "ignoreTrailingWhiteSpace": str(options.flag("ignoreTrailingWhiteSpace")),
        }

        sep, quote, escape = exactly(self.sep), exactly(self.quote or "\0"), exactly(self.escape or "\0")
        space = rf"(?:(?!{sep})[ \t])*+"
        opening, closing = (space if self._trims else "") + quote, quote + space
        escaped = quote * 2 if quote == escape else rf"{escape}[\s\S]?"
        inner = f"(?:[^{quote}{escape}]++|{escaped})*+"
        plain = rf"[^{sep}\n]*+" if len(self.sep) == 1 else rf"(?:(?!{sep})[^\n])*+"
        field = f"(?:{opening}{inner}{closing}|(?!{opening}){plain})"
        opens = rf"(?:{field}{sep})*+{opening}{inner}\z"
        comment = rf"{exactly(self.comment)}[^\n]*+|" if self.comment else ""
        self._sep, self._field, self._quoted = sep, field, f"(^|{sep}){opening}{inner}{closing}"
        self._has_quote = f"contains(line, {sql.text(self.quote)})" if self.quote else "false"

        # SQL about the column `line`.
        blank = matches("line", rf"^(?:\s|{sep}|{quote}{quote}(?={sep}|\z))*+\z")
        self.counts = f"NOT {blank}" + (f" AND NOT startswith(line, {sql.text(self.comment)})" if comment else "")
        self.opens_quote = f"({self._has_quote} AND {matches('line', '^' + opens)})"
        self.may_end_in_quote = f"({self._has_quote} AND {matches('line', f'^(?:{inner}{closing}{sep})?{opens}')})"
        self.closes_nothing = matches("line", rf"^{inner}\z")
        # A well-formed record of any number of lines, or else one line.
        self.record = rf"({comment}{field}(?:{sep}{field})*+(?=\n)|[^\n]*+)\n"

    def _pieces(self, text: str) -> str:
        removed = f"octet_length({text}) - octet_length(replace({text}, {sql.text(self.sep)}))"
        return f"(({removed}) DIV {len(self.sep.encode())} + 1)"

    def width(self) -> str:
        """SQL for the number of fields in `line`."""
        unquoted = replaced("line", self._quoted, "$1")
        return f"IF({self._has_quote}, {self._pieces(unquoted)}, {self._pieces('line')})"

    def empty_end(self) -> str:
        """SQL for the number of empty fields at the end of `line`."""
        endings = (self.sep, self.sep + self.quote * 2)
        has_one = sql.any_of(f"endswith(line, {sql.text(ending)})" for ending in endings)
        # A pattern for the end of the line would be tried anew from each separator.
        backwards = f"^(?:(?:{exactly(self.quote * 2)})?+{exactly(self.sep[::-1])})*+"
        end = f"reverse(regexp_extract(reverse(line), {sql.text(backwards)}, 0))"
        return f"IF({has_one}, {self._pieces(end)} - 1, 0)"

    def parsed(self, width: int) -> str:
        """SQL for the fields of `line` as a struct of c0, c1 and so on; NULL if it is malformed."""
        fewest = 1 if self.pads else width
        whole = matches("line", rf"^{self._field}(?:{self._sep}{self._field}){{{fewest - 1},{width - 1}}}+\z")
        schema = ", ".join(f"c{index} string" for index in range(width))
        fits = f"IF({self._has_quote}, {whole}, {self._pieces('line')} {'<=' if self.pads else '='} {width})"
        return f"IF({fits}, from_csv(line, '{schema}', {sql.options(self._parser)}), NULL)"

    def names(self, header: str) -> list[str] | None:
        """The names in a header, without the spaces around them; None if a quote is left open."""
        # Python's reader takes a separator of one character, and no space after a closing quote.
        one, quote = "\x1f", re.escape(self.quote)
        header = header.lstrip("\ufeff").replace(self.sep, one)
        rows = csv.reader(
            [re.sub(rf"(?<={quote}) +(?={one}|\Z)", "", header)],
            delimiter=one,
            quotechar=self.quote or None,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            escapechar=None if self.escape == self.quote else self.escape,
            skipinitialspace=True,
            strict=True,
        )
        try:
            return [name.replace(one, self.sep).strip() for name in next(rows)]
        except csv.Error:
            return None
