"""How a batch's schema differs from a table's, at every depth. No policy is applied here."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Literal

from pyspark.sql.types import DataType

from spark_quality import sql
from spark_quality.schema import types
from spark_quality.schema.types import Place


@dataclass(frozen=True)
class Change:
    kind: Literal["added", "missing", "type_changed"]
    place: Place
    old: DataType | None
    new: DataType | None


def compare(batch: DataType, table: DataType, place: Place = types.TOP) -> Iterator[Change]:
    if not types.same_container(batch, table):
        fits_any = sql.kind(batch) == "void" or (
            types.is_empty_object(batch) and sql.kind(table) in ("struct", "string")
        )
        if not fits_any and sql.type_name(batch) != sql.type_name(table):
            yield Change("type_changed", place, table, batch)
        return
    own, names = types.children(batch), types.spellings(batch)
    for name, stored in types.children(table).items():
        if (mine := names.pop(name.lower(), None)) is None:
            yield Change("missing", place.below(table, name), stored, None)
        else:
            yield from compare(own[mine], stored, place.below(table, name))
    for name in names.values():
        yield Change("added", place.below(batch, name), None, own[name])


def likely_one_name(old: str, new: str) -> bool:
    """Whether one name reads as a respelling, an abbreviation or an extension of the other."""
    words = [sorted(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())) for name in (old, new)]
    short, long = sorted((re.sub(r"[\W_]", "", name.lower()) for name in (old, new)), key=len)
    if words[0] == words[1] or set(words[0]) < set(words[1]) or set(words[1]) < set(words[0]):
        return True
    if re.sub(r"\d", "", short) == re.sub(r"\d", "", long):
        return short == long  # line1 and line2 are siblings.
    letters = iter(long)
    abbreviates = len(short) >= 3 and short[0] == long[0] and all(letter in letters for letter in short)
    return abbreviates or SequenceMatcher(None, short, long).ratio() >= 0.8
