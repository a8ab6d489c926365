"""The batch's columns on their way from what arrived to what the rules see."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime

from pyspark.sql import DataFrame
from pyspark.sql.types import DataType, StructType

from spark_quality import sql
from spark_quality.config.models import ColumnType
from spark_quality.engine.layers import Layers
from spark_quality.errors import ConfigError
from spark_quality.schema import types
from spark_quality.schema.reshape import first_fault, reshape
from spark_quality.schema.values import without_marks
from spark_quality.schema.working_columns import ROW, is_ours
from spark_quality.settings import nearest
from spark_quality.sources import CORRUPT
from spark_quality.spark.errors import analysing, is_analysis_error, safe_message
from spark_quality.sql.fields import Field, find
from spark_quality.sql.guards import Guarded, guard
from spark_quality.sql.pattern_calls import bounded
from spark_quality.sql.portable import in_case_of, portable, prepared
from spark_quality.sql.reading import at_time, column_paths


class Batch:
    def __init__(self, frame: DataFrame, as_of: datetime, *, numbered: bool, carried: Sequence[str] = ()) -> None:
        self.carried = carried  # These working columns pass through untouched.
        self.as_of = as_of
        self.arrived = StructType([field for field in frame.schema.fields if not is_ours(field.name)])
        _refuse_twins(self.arrived)
        self.columns = types.children(self.arrived)
        self.filled: dict[str, DataType] = {}  # Columns that only the target has, with the values that Delta will give.
        self.originals = {name: sql.name(name) for name in self.columns}  # SQL for each value as it arrived.
        self.faults: dict[str, list[str]] = defaultdict(list)  # These working columns say why a column failed.
        self._inherited: dict[str, list[str]] = defaultdict(list)  # The faults of each computed column's inputs.
        self._sources: dict[str, list[str]] = {}  # The columns that each computed or renamed column came from.
        number = [f"monotonically_increasing_id() AS {ROW}"] if numbered else []
        self.layers = Layers(frame.selectExpr(*self.originals.values(), *carried, *number))
        self.malformed = f"{CORRUPT} IS NOT NULL" if CORRUPT in self.columns else "false"

    @property
    def schema(self) -> StructType:
        return types.struct_of(self.columns)

    @property
    def readable(self) -> StructType:
        """The columns that a rule can read."""
        return types.struct_of(self.columns | self.filled)

    @property
    def field_names(self) -> list[str]:
        return types.names(self.readable)

    def add_filled(self, name: str, dtype: DataType, inputs: Iterable[str]) -> None:
        self.filled[name], self._sources[name] = dtype, list(inputs)
        self._inherited[name] = self.faults_of(self._sources[name])

    def shown(self, fields: Iterable[Field]) -> dict[str, str]:
        """SQL for the values that a violation shows. A filled column shows its inputs, which may be sensitive."""
        found = []
        for item in fields:
            is_own = item.column not in self.filled
            found += [item] if is_own else [Field((name,), self.columns[name]) for name in self._sources[item.column]]
        return {item.label: item.shown for item in found}

    def spelling(self, column: str) -> str | None:
        return next((name for name in self.columns if name.lower() == column.lower()), None)

    def evidence(self, column: str) -> dict[str, str]:
        """SQL for the values, as they arrived, that a converted or computed column came from."""
        found = {}
        for name in self._sources.get(column, [column]):
            if name in self.originals:
                found[name] = sql.shown(self.originals[name], self.arrived[name].dataType)
            else:
                found[name] = sql.shown(sql.name(name), self.columns[name])
        return found

    def faults_of(self, columns: Iterable[str]) -> list[str]:
        found = (fault for name in columns for fault in (*self.faults.get(name, ()), *self._inherited.get(name, ())))
        return list(dict.fromkeys(found))

    def sound(self, columns: Iterable[str]) -> str:
        """SQL that is true where the line was read and none of the columns failed."""
        whole = "true" if self.malformed == "false" else f"NOT {self.malformed}"
        return sql.all_of([whole, *(f"{fault} IS NULL" for fault in self.faults_of(columns))])

    def fields_in(self, expression: str) -> list[Field]:
        return fields_in(self.readable, expression)

    def prepared(self, expression: str) -> str:
        return prepared(expression, self.as_of, self.field_names)

    def guarded(self, expression: str, *, for_delta: bool = False) -> Guarded:
        """`for_delta` is for SQL that the table holds, whose patterns Delta will run as they are."""

        names = self.field_names

        def ready(text: str) -> str:
            return in_case_of(names, portable(text))

        text = bounded(at_time(expression, self.as_of), flattens=not for_delta)
        found = guard(text, lambda texts: self._types_of(list(map(ready, texts))))
        return Guarded(ready(found.value), found.fault and ready(found.fault))

    def can_compute(self, expression: str) -> bool:
        """Whether Spark finds all that the expression reads."""
        return self._types_of([self.prepared(expression)]) != [None]

    def _types_of(self, expressions: Sequence[str]) -> Sequence[DataType | None]:
        try:
            selected = self.layers.frame.selectExpr(*map(sql.enclosed, expressions))
            return [field.dataType for field in selected.schema.fields]
        except Exception as error:
            if not is_analysis_error(error):
                raise
        half = len(expressions) // 2
        return [*self._types_of(expressions[:half]), *self._types_of(expressions[half:])] if half else [None]

    def rename(self, renames: Mapping[str, str]) -> None:
        for before, now in ((self.spelling(old), self.spelling(new)) for old, new in renames.items()):
            if before and now and before != now:
                self._join(before, now)
        after = types.renamed(self.schema, {old.lower(): new for old, new in renames.items()}, [])
        pairs = zip(self.schema.fields, after.fields, strict=True)
        changed = [(old, new) for old, new in pairs if sql.columns([old]) != sql.columns([new])]
        values = {new.name: f"CAST({sql.name(old.name)} AS {sql.type_name(new.dataType)})" for old, new in changed}
        self._replace(values, {}, gone=tuple(old.name for old, _ in changed))
        self._sources.update({new.name: [old.name] for old, new in changed})
        self.columns = types.children(after)

    def _join(self, old: str, new: str) -> None:
        """At a changeover, some records of a batch use the old name and others the new."""
        dtype = self.columns[old if sql.kind(self.columns[new]) == "void" else new]
        if (earlier := reshape(sql.name(old), self.columns[old], dtype)) is None:
            raise ConfigError(f"schema.renames: the batch has both {old} and {new}, in types that do not match.")
        differs = f"{sql.shown(earlier.value, dtype)} != {sql.shown(sql.name(new), self.columns[new])}"
        fault = first_fault([earlier.fault, f"IF({differs}, {sql.text(f'differs from its old name {old}')}, NULL)"])
        self._replace({new: f"coalesce({sql.name(new)}, {earlier.value})"}, {new: fault}, gone=(old,))
        self._sources[new], self.columns[new] = [new, old], dtype
        del self.columns[old]

    def declare(
        self, declared: Mapping[str, ColumnType], absent: Collection[str], kept: Collection[str] = ()
    ) -> list[str]:
        """Apply `schema.columns`, and return the optional columns that the batch lacks, in lower case.

        A column in `absent`, which the target has, may be missing from the batch. An optional one that is missing
        becomes NULL, unless it is in `kept`, and so takes its value from the target.
        """
        try:
            wanted = types.parsed(self.layers.frame.sparkSession, [column.type for column in declared.values()])
        except Exception as error:
            raise ConfigError(f"schema.columns: {safe_message(error)}") from None
        read = {path[0].lower() for column in declared.values() for path in column_paths(column.expr or "")}
        lacking = [key.lower() for key, column in declared.items() if column.optional and not self.spelling(key)]
        plain, settings, nulls = {}, {}, {}
        for (key, column), dtype in zip(declared.items(), wanted, strict=True):
            if column.expr is None and (name := self.spelling(key)):
                plain[name], settings[name] = self._with_own_fields(name, dtype), column
            elif column.optional and (key.lower() not in kept or key.lower() in read):
                nulls[key] = dtype
            elif column.expr is None and key.lower() not in absent:
                choices = nearest(key, (name for name in self.columns if name != CORRUPT))
                raise ConfigError(
                    f"schema.columns: the batch has no column {key!r}. {choices} "
                    "If a batch may lack it, set optional: true on it."
                )
        self.convert(plain, settings)
        self._replace({name: sql.null(dtype) for name, dtype in nulls.items()}, {})
        self.columns.update(nulls)
        for (key, column), dtype in zip(declared.items(), wanted, strict=True):
            if column.expr is not None:
                name = self._compute(self.spelling(key) or key, column.expr)
                self.convert({name: self._with_own_fields(name, dtype)}, {name: column})
        return lacking

    def _with_own_fields(self, name: str, declared: DataType) -> DataType:
        """A field that the declared type leaves out is kept, so that it shows as drift."""
        known = {place.key for place, _ in types.walk(declared)} | {()}
        merged: DataType = types.overlaid(self.columns[name], declared, lambda place: place.key not in known)
        return merged

    def _compute(self, name: str, expression: str) -> str:
        inputs = [field.column for field in self.fields_in(expression)]
        sound, inherited = self.sound(inputs), self.faults_of(inputs)
        with analysing(f"schema.columns.{name}"):
            guarded = self.guarded(expression)
            fault = guarded.fault and f"IF({sound}, concat('cannot be computed: ', {guarded.fault}), NULL)"
            self._replace({name: f"IF({sound}, {sql.enclosed(guarded.value)}, NULL)"}, {name: fault})
            self.columns[name] = self.layers.frame.schema[name].dataType
        self._inherited[name] += inherited
        self._sources[name] = [source for column in inputs for source in self._sources.get(column, [column])]
        return name

    def convert(self, wanted: Mapping[str, DataType], declared: Mapping[str, ColumnType] | None = None) -> None:
        declared = declared or {}
        plain = {
            name: without_marks(sql.name(name), column.decimal or ".", column.thousands)
            for name, column in declared.items()
            if (column.decimal or column.thousands) and sql.kind(self.columns[name]) == "string"
        }
        self._replace({name: text.value for name, text in plain.items()}, {name: plain[name].fault for name in plain})
        values, faults = {}, {}
        for name, dtype in wanted.items():
            formats = declared[name].formats if name in declared else ()
            converted = reshape(sql.name(name), self.columns[name], dtype, formats)
            if converted is None:
                have = self.columns[name].simpleString()
                raise ConfigError(f"schema.columns.{name}: {have} has no conversion to {dtype.simpleString()}.")
            if converted.value != sql.name(name):
                values[name], faults[name] = converted.value, converted.fault
        self._replace(values, faults)
        self.columns.update(wanted)

    def _replace(self, values: Mapping[str, str], faults: Mapping[str, str | None], gone: tuple[str, ...] = ()) -> None:
        working = {}
        for name in (*values, *gone):
            if self.originals.get(name) == sql.name(name):
                self.originals[name] = self.layers.new_name()
                working[self.originals[name]] = sql.name(name)
        for name, fault in faults.items():
            if fault:
                self.faults[name].append(self.layers.new_name())
                working[self.faults[name][-1]] = fault
        self.layers.put({**values, **working}, without=gone)

    def cause(self, column: str) -> str:
        return f"concat({sql.text(f'{column} ')}, {first_fault(self.faults[column])})"


def fields_in(schema: StructType, expression: str) -> list[Field]:
    """The fields that an expression reads."""
    found = {}
    for path in column_paths(expression):
        fields = (find(schema, sql.path(path[:length])) for length in range(len(path), 0, -1))
        if field := next(filter(None, fields), None):
            found[field.label] = field
    return list(found.values())


def _refuse_twins(schema: StructType) -> None:
    for dtype in (schema, *(inner for _, inner in types.walk(schema))):
        seen: dict[str, str] = {}
        for field in dtype.fields if isinstance(dtype, StructType) else ():
            if field.name.lower() in seen:
                first = seen[field.name.lower()]
                raise ConfigError(f"The batch has two columns named {first!r} and {field.name!r}. Rename or drop one.")
            seen[field.name.lower()] = field.name
