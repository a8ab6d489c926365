"""What all rules share. A rule holds its parameters, its SQL and its sentence, and runs nothing."""

from __future__ import annotations

import logging
import re
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Protocol, get_args

from pydantic import ValidationError, model_validator

from spark_quality.settings import InvalidSettings, Name, Names, Settings, Sql, Text, Threshold, problems_of
from spark_quality.sql.reading import column_paths

if TYPE_CHECKING:
    from pyspark.sql import Column, DataFrame
    from pyspark.sql.types import DataType, StructType

    from spark_quality.sql.fields import Field
    from spark_quality.sql.ordering import Order

log = logging.getLogger("spark_quality")

Action = Literal["warn", "flag", "flag_and_quarantine", "drop", "quarantine", "stop"]
ACTIONS: tuple[Action, ...] = get_args(Action)  # A row takes the last of the actions that it earns.
FLAGGING = ("flag", "flag_and_quarantine")
BLOCKING = ("drop", "quarantine", "stop")

CHECKS: dict[str, type[Rule]] = {}


class Unfit(Exception):
    """The rule cannot be applied to this data. The engine adds the rule's name."""


class Scope(Protocol):
    """What a rule can ask of the batch while it builds its SQL."""

    def field(self, column: str) -> Field:
        """Look up a column or path that the rule reads."""

    def single(self, column: str) -> Field:
        """Look up a column or path that must have a single value in each row."""

    def clock(self) -> datetime:
        """The run's `as_of`."""

    def converted(self, value: str, dtype: DataType, into: str, formats: Sequence[str] = ()) -> str:
        """SQL for a value in another type, or NULL where it does not convert."""

    def expression(self, expression: str | Column) -> str:
        """SQL for a user's condition."""

    def applies(self) -> str:
        """SQL that is true for the rows that the rule judges. Ask for the fields first."""

    def cannot_judge(self, cause: str) -> None:
        """Quarantine the rows for which the SQL `cause` gives a sentence. Ask for the fields first."""

    def computed(self, expression: str) -> str:
        """Compute SQL on the row's own columns once, and return the name of its result."""

    def window(self, expression: str) -> str:
        """Compute a window function, and return the name of its result."""

    def sortable(self, fields: Sequence[Field], partition: str) -> Order:
        """What a window over this partition sorts by. Text with no place in that order is not judged."""

    def copies_in_reference(self, reference: str, keys: Sequence[Field], fields: Sequence[str]) -> str:
        """SQL for the number of the reference's rows that hold this row's key."""

    def values_of_reference(self, reference: str, key: Field, field: str, *, once: bool) -> str:
        """SQL for an array of the values that the reference holds (exactly once, if asked)."""

    def merged_row(self, keys: Sequence[Field]) -> str | None:
        """SQL that is equal for the rows of which a merge keeps only the latest.

        None if the write is not a merge with `order_by`, or if `keys` include the merge keys.
        """

    def held_by_target(self, keys: Sequence[Field]) -> str:
        """SQL that is true where a stored row that this write leaves in place has this row's key."""


class BatchScope(Scope, Protocol):
    """What a batch rule can ask of the batch, in addition to `Scope`."""

    def counts(self) -> str:
        """SQL that is true for the rows that the rule measures. Ask for the fields first."""

    def aggregate(self, expression: str) -> str:
        """SQL for a user's aggregate."""

    def type_of(self, aggregate: str) -> DataType: ...

    def is_sensitive(self, column: str) -> bool: ...

    def schema(self) -> StructType: ...

    def is_one_of(self, dtype: DataType, names: Sequence[str]) -> bool: ...

    def reference(self, name: str, where: str | None) -> DataFrame: ...

    def field_of(self, reference: str, column: str) -> Field: ...

    def comparable(self, key: Field, reference: str, column: str) -> tuple[str, str]:
        """SQL for a field of the batch and for a column of a reference, in one type."""

    def query(self, text: str, without: Sequence[str] = ()) -> Callable[[DataFrame], DataFrame]:
        """A user's query, as a function of the rows."""


@dataclass(frozen=True)
class Probe:
    """Named SQL aggregates, which share the run's one query, or else a query of its own that gives one row."""

    aggregates: Mapping[str, str] = field(default_factory=dict)
    query: Callable[[DataFrame], DataFrame] | None = None


class Rule(Settings):
    check: ClassVar[str]

    name: Text = ""
    action: Action = "quarantine"
    where: Sql | None = None
    on_null: Literal["pass", "fail"] = "pass"
    stop_above: Threshold | None = None
    message: Text | None = None
    description: Text | None = None
    tags: Names = ()

    def __init__(self, /, **settings: Any) -> None:
        try:
            super().__init__(**settings)
        except ValidationError as error:
            raise InvalidSettings(problems_of(error, type(self))) from None
        if not self.name:
            object.__setattr__(self, "name", self._default_name())

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "check" in vars(cls):
            if cls.check in CHECKS and CHECKS[cls.check].__module__.startswith("spark_quality."):
                log.warning(
                    "The class %s replaces the built-in check %r in every gate that this process loads from now on. "
                    "Give it a check of its own, unless that is meant.",
                    cls.__name__,
                    cls.check,
                )
            CHECKS[cls.check] = cls

    def _default_name(self) -> str:
        return "_".join([*self._subjects(), self.check])

    def _message(self) -> str:
        return self.message or self._sentence()

    def _settled(self, condition: str) -> str:
        return f"coalesce({condition}, {str(self.on_null == 'pass').lower()})"

    def _subjects(self) -> Sequence[str]:
        """The columns that the default name starts with."""
        return ()

    def _reads(self) -> set[str]:
        """The columns that the rule seems to read, in lower case, as far as that can be told without the data."""
        values = {key: value for key, value in self if value is not None}
        labels = [values[key] for key in ("column", "other", "start", "end", "country_column") if key in values]
        labels += [label for key in ("columns", "order_by", "group_by") for label in values.get(key, ())]
        texts = [values[key] for key in ("where", "expr") if isinstance(values.get(key), str)]
        labels += [path[0] for text in texts for path in column_paths(text)]
        return {part.lower() for label in labels for part in (label, re.split(r"[.\[]", label)[0])}

    @abstractmethod
    def _sentence(self) -> str:
        """What the rule asks for."""


class RowRule(Rule):
    @abstractmethod
    def _valid(self, scope: Scope) -> str:
        """SQL that is true for a valid row, false for an invalid one, and never NULL."""

    def _message(self) -> str:
        return self.message or self._sentence() + (f" where {' '.join(self.where.split())}" if self.where else "")


class ColumnRule(RowRule):
    """A rule on each value of one column or path."""

    column: Name

    def _subjects(self) -> Sequence[str]:
        return (self.column,)

    def _valid(self, scope: Scope) -> str:
        field = scope.field(self.column)
        return field.holds(lambda value: self._settled(self._test(value, field.dtype, scope)))

    @abstractmethod
    def _test(self, value: str, dtype: DataType, scope: Scope) -> str:
        """SQL that is true for a valid value, and NULL only for NULL."""


class BatchRule(Rule):
    action: Literal["warn", "stop"] = "stop"
    on_null: Literal["pass", "fail"] = "fail"

    @model_validator(mode="after")
    def _has_no_threshold(self) -> BatchRule:
        if self.stop_above is not None:
            raise ValueError("stop_above is for row rules; a batch rule stops with action: stop")
        return self

    @abstractmethod
    def _probe(self, scope: BatchScope) -> Probe:
        """What the rule needs to have measured."""

    @abstractmethod
    def _fault(self, measured: Mapping[str, Any]) -> str | None:
        """What is wrong with the batch, if anything."""

    def _counted(self, measured: Mapping[str, Any]) -> tuple[int, int]:
        """How many were judged and how many failed: the batch as one, or else its groups."""
        return 1, int(bool(self._fault(measured)))
