"""The one place that masks: which columns are sensitive, what stands for their values, and credentials in paths."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar

from spark_quality import sql
from spark_quality.sql.reading import column_paths, tokens

T = TypeVar("T")
Steps = tuple[str, ...]  # A path in lower case. The empty one is the whole row.

MASK = "***"  # It stands in the place of a sensitive value.

_DEEPEST = 64  # The steps of a path that are compared.
_RAW_INPUT = ("_corrupt_record", "_kafka_key")
# A password may hold a slash, so `name:8020/...@` is told from one by its port. A bucket has no port.
_LOGIN = r"(?:(?<=s3://)|(?<=s3[an]://)|(?<=://)(?![^/@]*:\d{1,5}[/\s]))[^/@:\[]*:(?! )[^@]*@(?:[^/@\s]*@)*"
_SIGNED_QUERY = r"\?(?:[^?\s]*&)?(?:sig|(?:x-\w+-)?signature)=\S*"


class Sensitive:
    """The columns and paths whose values are masked.

    They are the listed ones, all that those are computed from, and all that is computed from any of these, each under
    every name that a rename gives it. Raw input may hold any of them.
    """

    def __init__(self, listed: Iterable[str], renames: Mapping[str, str], computed: Mapping[str, str]) -> None:
        self._synonyms: dict[tuple[int, str], str] = {}  # By depth, a step and another that names the same.
        self._marked: set[Steps] = set()
        self._holders: set[Steps] = set()  # The marked paths and all that hold one.
        if not (names := list(listed)):
            return
        renamed = [(_steps(old), _steps(new)) for old, new in renames.items()]
        for old, new in renamed:  # A rename changes the last step of a path.
            depth = len(old) - 1
            if (one := self._settled(depth, old[-1])) != (other := self._settled(depth, new[-1])):
                self._synonyms[depth, one] = other
        # Or it changes the whole name of a flat column with dots in it.
        flat = [pair for old, new in renamed if old[:-1] != new[:-1] for pair in ((old, new), (new, old))]
        inputs = [(_steps(name), read) for name, expression in computed.items() for read in _read_by(expression)]
        self._spread(map(_steps, names), [*flat, *inputs])
        self._spread([*self._marked, *map(_steps, _RAW_INPUT)], [*flat, *((read, name) for name, read in inputs)])

    def __contains__(self, label: str) -> bool:
        """Whether a column or path is marked, lies in a marked one, or holds one."""
        return bool(self._marked) and self._touches(self._path(_steps(label)))

    def read_by(self, expression: str) -> bool:
        return bool(self._marked) and any(self._touches(self._path(read)) for read in _read_by(expression))

    def _settled(self, depth: int, step: str) -> str:
        """The one name that stands for all names of a step."""
        passed = []
        while (depth, step) in self._synonyms:
            passed.append((depth, step))
            step = self._synonyms[depth, step]
        self._synonyms.update(dict.fromkeys(passed, step))
        return step

    def _path(self, steps: Steps) -> Steps:
        return tuple(self._settled(depth, step) for depth, step in enumerate(steps))

    def _touches(self, path: Steps) -> bool:
        return path in self._holders or any(path[:length] in self._marked for length in range(len(path)))

    def _spread(self, starts: Iterable[Steps], links: Iterable[tuple[Steps, Steps]]) -> None:
        """Mark the paths, and then the end of each link whose start is sensitive, until none is left."""
        by_column: dict[Steps, list[tuple[Steps, Steps]]] = defaultdict(list)
        for start, end in links:
            by_column[self._path(start)[:1]].append((self._path(start), self._path(end)))
        waiting = set(map(self._path, starts))
        while waiting:
            path = waiting.pop()
            self._marked.add(path)
            self._holders.update(path[:length] for length in range(len(path) + 1))
            for column in (path[:1], ()):
                waiting.update(end for start, end in by_column[column] if self._touches(start))
                by_column[column] = [link for link in by_column[column] if not self._touches(link[0])]


def _steps(label: str) -> Steps:
    return tuple(re.sub(r"\[]|`", "", label.lower()).split("."))[:_DEEPEST]


def _read_by(expression: str) -> list[Steps]:
    """The paths that an expression reads. A star, as in `hash(*)`, reads the whole row."""
    keys = [token.key for token in tokens(expression)]
    for call, before, key in zip(["", "", *keys], ["", *keys], keys, strict=False):
        if key == "*" and before in ("(", ",") and call != "count":
            return [()]
    return [_steps(".".join(path).removesuffix(".*")) for path in column_paths(expression)]


def masked(values: Mapping[str, T], sensitive: Callable[[str], bool]) -> dict[str, T | str]:
    """Values by column or path, with the mask in the place of each sensitive one."""
    return {label: MASK if sensitive(label) else value for label, value in values.items()}


def masked_sql(expressions: Mapping[str, str], sensitive: Callable[[str], bool]) -> dict[str, str]:
    """The same for SQL expressions, so that Spark never returns or stores the sensitive values."""
    return {label: sql.text(MASK) if sensitive(label) else text for label, text in expressions.items()}


def without_credentials(text: str) -> str:
    """A path, or a message that quotes one, without its `user:password@` and its signed query."""
    return re.sub(f"{_LOGIN}|{_SIGNED_QUERY}", "", text, flags=re.IGNORECASE)
