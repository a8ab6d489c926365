"""The shape of JSON records, learned from their outlines, and the SQL that reads records of that shape."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from spark_quality import sql
from spark_quality.sources.lines import replaced
from spark_quality.sources.text import DECIMAL_MARK, UNSENT

# Numbers are parsed as strings that start with this noncharacter, because Spark rounds them even into a string.
NUMBER = "\ufdd0"


class Pairs(list[tuple[str, Any]]):
    """A JSON object, with repeated keys kept."""


def levels(value: Any) -> int:
    """How deep the objects and arrays of a value are nested."""
    if not isinstance(value, list):
        return 0
    return 1 + max(map(levels, (item for _, item in value) if isinstance(value, Pairs) else value), default=0)


def unmarked(value: str) -> str:
    """SQL for a value, or for JSON text, with its numbers as they were written."""
    plain = replaced(value, f'^{NUMBER}|"{NUMBER}([^"]*+)"', "$1")
    return f"IF(contains({value}, '{NUMBER}'), {plain}, {value})"


class Shape:
    """What stands at one place in the records. `known` is the type that is declared for that place, if any.

    With `leaves_open`, an undeclared place that holds only NULL is void, and only `{}` is a map of void.
    """

    def __init__(self, known: Any = None, *, leaves_open: bool, parent: Shape | None = None) -> None:
        self.known, self.leaves_open = known, leaves_open
        self.decimal_mark: str | None = None
        self._spellings: list[str] = parent._spellings if parent else []  # Of all the fields of the records.
        self.seen: set[str] = set()
        self.spellings: list[str] = []
        self.fields: dict[str, Shape] = {}
        self.leaf_type = "string"
        self._declared = sql.kind(known) if known is not None and sql.kind(known) != "void" else None
        self._known_fields = {field.name.lower(): field for field in known} if self._declared == "struct" else {}
        self._item: Shape | None = None

    @property
    def item(self) -> Shape:
        """The shape of an array's elements, or of a map's values."""
        if self._item is None:
            self._item = self._child(getattr(self.known, "elementType", getattr(self.known, "valueType", None)))
        return self._item

    @property
    def name(self) -> str:
        return self.spellings[0]

    def size(self) -> int:
        """How many fields the records have, at all depths."""
        return len(self._spellings)

    def _child(self, known: Any) -> Shape:
        return Shape(known, leaves_open=self.leaves_open, parent=self)

    def _field(self, key: str) -> Shape:
        if (shape := self.fields.get(key.lower())) is None:
            declared = self._known_fields.get(key.lower())
            shape = self.fields[key.lower()] = self._child(declared.dataType if declared else None)
            shape.spellings = [declared.name] if declared else []
            shape.decimal_mark = declared.metadata.get(DECIMAL_MARK) if declared else None
        if key not in shape.spellings:
            shape.spellings.append(key)
            self._spellings.append(key)
        return shape

    def learn(self, value: Any) -> bool:
        """Add a value to the shape. Return False if an object in it has a key twice, which would lose one value."""
        if isinstance(value, Pairs):
            if self._declared == "map":
                self.seen.add("map")
                keys, sound = {key for key, _ in value}, [self.item.learn(item) for _, item in value]
            else:
                self.seen.add("struct")
                keys, sound = {key.lower() for key, _ in value}, [self._field(key).learn(item) for key, item in value]
            return all(sound) and len(keys) == len(value)
        if isinstance(value, list):
            self.seen.add("array")
            sound = [self.item.learn(item) for item in value]
            return all(sound)
        if value is not None:
            self.seen.add("boolean" if isinstance(value, bool) else "number" if value == NUMBER else "string")
        return True

    @property
    def kind(self) -> str:
        """`struct`, `array`, `map`, or what the values of a leaf are: `number`, `boolean` or `string`."""
        if self._declared in sql.CONTAINERS and (not self.seen or self._declared in self.seen):
            return self._declared
        kind = next(iter(self.seen)) if len(self.seen) == 1 else "string"
        if self._declared == "variant" or (kind == "struct" and not self.fields):
            return "string"
        return kind if kind in sql.CONTAINERS or not self._declared else "string"

    def members(self) -> list[Shape]:
        """The fields of a struct: those seen, or where there were none, those declared."""
        if not self.fields:
            for field in self._known_fields.values():
                if UNSENT not in field.metadata:
                    self._field(field.name)
        return list(self.fields.values())

    def parsed_type(self, *, numbered: bool = False) -> str:
        """The type to parse into, with a field for each spelling; `numbered` lets SQL tell them apart."""
        match self.kind:
            case "struct":
                fields = (
                    f"{f'f{index}_{variant}' if numbered else sql.name(key)}: {shape.parsed_type(numbered=numbered)}"
                    for index, shape in enumerate(self.members())
                    for variant, key in enumerate(shape.spellings)
                )
                return f"struct<{', '.join(fields)}>"
            case "array":
                return f"array<{self.item.parsed_type(numbered=numbered)}>"
            case "map":
                return f"map<string, {self.item.parsed_type(numbered=numbered)}>"
        return "string"

    def _parts(self, value: str) -> Iterator[tuple[Shape, str]]:
        for index, shape in enumerate(self.members()):
            variants = [f"{value}.f{index}_{variant}" for variant in range(len(shape.spellings))]
            yield shape, f"coalesce({', '.join(variants)})" if variants[1:] else variants[0]

    def columns(self, value: str, depth: int = 0) -> dict[str, str]:
        """SQL for each field of a parsed struct."""
        return {shape.name: shape.finished(part, depth) for shape, part in self._parts(value)}

    def finished(self, value: str, depth: int) -> str:
        """SQL that gives a parsed value its names and types."""
        item = f"item{depth}"
        match self.kind:
            case "struct":
                return f"IF({value} IS NULL, NULL, {sql.struct(self.columns(value, depth))})"
            case "array":
                return f"transform({value}, {item} -> {self.item.finished(item, depth + 1)})"
            case "map":
                return f"transform_values({value}, (key, {item}) -> {self.item.finished(item, depth + 1)})"
            case "string":
                return self._text(value)
        return f"try_cast(replace({value}, '{NUMBER}') AS {self.leaf_type})"

    def _text(self, value: str) -> str:
        if self.leaves_open and not self._declared and self.seen <= {"struct"}:
            return f"IF({value} IS NULL, NULL, CAST(map() AS map<string, void>))" if self.seen else "NULL"
        if self.decimal_mark:  # The point of a JSON number must not pass for the column's mark of thousands.
            number = f"replace({unmarked(value)}, '.', {sql.text(self.decimal_mark)})"
            return f"IF(startswith({value}, '{NUMBER}'), {number}, {value})"
        return unmarked(value)

    def leaves(self, value: str, depth: int = 0) -> Iterator[tuple[Shape, str]]:
        """Each leaf that may get a type, with SQL for an array of its values in one record."""
        item = f"item{depth}"
        if self.kind == "struct":
            for shape, part in self._parts(value):
                yield from shape.leaves(part, depth)
        elif self.kind in sql.CONTAINERS:
            items = f"coalesce({f'map_values({value})' if self.kind == 'map' else value}, array())"
            for leaf, values in self.item.leaves(item, depth + 1):
                yield leaf, f"flatten(transform({items}, {item} -> {values}))"
        elif self.kind != "string":
            yield self, f"array(replace({value}, '{NUMBER}'))"
