"""A rule's `column`: an exact name in any letter case or, failing that, a path such as `items[].sku`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from spark_quality import sql

if TYPE_CHECKING:
    from pyspark.sql.types import DataType, StructType

EACH = None  # The step into every element of an array.
Steps = tuple[str | None, ...]


@dataclass(frozen=True)
class Field:
    """A place in a row. Under an array it stands for many values."""

    steps: Steps
    dtype: DataType

    @property
    def column(self) -> str:
        return str(self.steps[0])

    @property
    def label(self) -> str:
        return "".join("[]" if step is EACH else f".{step}" for step in self.steps)[1:]

    @property
    def repeated(self) -> bool:
        return EACH in self.steps

    @property
    def value(self) -> str:
        """SQL for the value, or for the array of values of a repeated field."""
        return self._walk(lambda value: value, "transform({0}, {1} -> {2})", "{1}")

    @property
    def shown(self) -> str:
        return f"to_json({self.value})" if self.repeated else sql.shown(self.value, self.dtype)

    def holds(self, test: Callable[[str], str]) -> str:
        """SQL that is true where `test` is true of every value. Below a NULL parent there is nothing to test."""
        return self._walk(test, "({0} IS NULL OR forall({0}, {1} -> {2}))", "({0} IS NULL OR {1})")

    def _walk(self, leaf: Callable[[str], str], over_array: str, into_struct: str) -> str:
        def below(value: str, depth: int) -> str:
            if depth == len(self.steps):
                return leaf(value)
            step = self.steps[depth]
            if step is None:
                element = f"_dq_x{depth}"
                return over_array.format(value, element, below(element, depth + 1))
            return into_struct.format(value, below(f"{value}.{sql.name(step)}", depth + 1))

        return below(sql.name(self.column), 1)


def find(schema: StructType, column: str, *, in_maps: bool = False) -> Field | None:
    """With `in_maps`, `[]` also leads to a map's values. Such a field gives its type, but no SQL."""
    return _find(schema, sql.unshielded(column).lower(), (), ("array", "map") if in_maps else ("array",))


def _find(struct: Any, wanted: str, steps: Steps, repeated: tuple[str, ...]) -> Field | None:
    # Longest name first, so that a flat column `a.b` wins over the field b of a struct a.
    for field in sorted(struct.fields, key=lambda field: -len(field.name)):
        for spelling in (field.name.lower(), sql.unshielded(sql.name(field.name)).lower()):
            if not wanted.startswith(spelling):
                continue
            rest, dtype, here = wanted[len(spelling) :], field.dataType, (*steps, field.name)
            while sql.kind(dtype) in repeated and rest.startswith(("[]", ".")):
                dtype = dtype.elementType if sql.kind(dtype) == "array" else dtype.valueType
                rest, here = rest.removeprefix("[]"), (*here, EACH)
            if not rest:
                return Field(here, dtype)
            if rest[0] == "." and sql.kind(dtype) == "struct" and (found := _find(dtype, rest[1:], here, repeated)):
                return found
    return None
