"""The brackets and strings of JSON, as regular expressions for Spark.

They cut a document into its records as they were written, with no copy of the document for each. Every repetition is
possessive: Java then needs no stack for a long text, and never backtracks.
"""

from __future__ import annotations

from collections.abc import Sequence

from spark_quality import sql
from spark_quality.sources.lines import exactly, matches

MOST_LEVELS = 32  # Of objects and arrays within one record.
BODY = r'(?:[^"\\]++|\\[\s\S])*+'  # What stands between the quotes of a string.


def _balanced(levels: int) -> str:
    """Text that closes each bracket that it opens."""
    deeper = rf"|[\[{{]{_balanced(levels - 1)}[\]}}]" if levels else ""
    return rf'(?:[^"\[\]{{}}]++|"{BODY}"{deeper})*+'


_BALANCED = _balanced(2 * MOST_LEVELS)  # So that a record that is too deep seldom costs its whole document.
# An element of an array or a member of an object, without the space after it.
_ITEM = rf'(?:\s*+(?:[^"\[\]{{}},\s]++|"{BODY}"|[\[{{]{_BALANCED}[\]}}]))++'

_PAIRED = " AND ".join(
    f"octet_length(replace(line, '{one}')) = octet_length(replace(line, '{other}'))" for one, other in ("{}", "[]")
)
# SQL for whether `line` is `whole`, is whole up to a `comma`, `opens` or `closes` a bracket of another line, or else.
# Counting brackets spares the usual line the pattern.
LINE_KIND = (
    f"CASE IF({_PAIRED}, '', regexp_extract(line, {sql.text(f'^{_BALANCED}(.?)')}, 1)) "
    "WHEN '' THEN IF(endswith(rtrim(line), ','), 'comma', 'whole') "
    "WHEN '[' THEN 'opens' WHEN '{' THEN 'opens' WHEN ']' THEN 'closes' WHEN '}' THEN 'closes' ELSE 'else' END"
)


class RecordArray:
    """SQL about the array of records in the column `line`: the line itself, or what stands under a path of keys."""

    def __init__(self, keys: Sequence[str] = ()) -> None:
        self.keys, before, after = keys, r"^\s*+", r"\s*+\z"
        for key in keys:
            member = rf'\s*+"(?iu:{exactly(key)})"\s*+:'
            before += rf"\{{(?:(?!{member}){_ITEM}\s*+,)*+{member}\s*+"
            after = rf"(?:\s*+,(?!{member}){_ITEM})*+\s*+\}}{after}"
        none = "|null" if keys else ""
        self.starts = matches("line", rf"{before}(?:\[{none})")
        self.is_whole = matches("line", rf"{before}(?:\[(?:{_ITEM}(?:\s*+,{_ITEM})*+)?+\s*+\]{none}){after}")
        each = rf"(?:{before}\[|\G(?!^)\s*+,)\s*+({_ITEM})"
        self.elements = f"regexp_extract_all(line, {sql.text(each)}, 1)"
