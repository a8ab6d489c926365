"""Rules on the single values of one column."""

from __future__ import annotations

import re
import warnings
from decimal import Decimal
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import Field, field_validator, model_validator

from spark_quality import sql
from spark_quality.rules import literals
from spark_quality.rules.base import ColumnRule, Scope, Unfit
from spark_quality.rules.bounds import NEEDS_A_BOUND, Bounds, CountBounds, Scalar
from spark_quality.settings import Text
from spark_quality.sql import patterns

if TYPE_CHECKING:
    from pyspark.sql.types import DataType

__all__ = ["ArraySize", "Between", "InSet", "Length", "Matches", "MultipleOf", "NotBlank", "NotInSet", "NotNull"]


# Spark's patterns are Java's. Of Python's complaints, only these hold for Java too.
_BROKEN_IN_JAVA_TOO = ("missing )", "unbalanced parenthesis", "unterminated character set", "bad escape (end of")


def as_string(value: str, dtype: DataType) -> str:
    if sql.kind(dtype) in sql.CONTAINERS:
        raise Unfit(f"it needs single values, not {dtype.simpleString()}; use a path such as items[] or address.city")
    return f"CAST({value} AS STRING)"


def whole_match(text: str, pattern: str) -> str:
    whole = rf"\A(?:{pattern})\z"  # `$` would let a last line feed through.
    return f"{text} RLIKE {sql.text(whole)}"


class NotNull(ColumnRule):
    """The value is present."""

    check: ClassVar[str] = "not_null"

    def _test(self, value: str, dtype: DataType, scope: Scope) -> str:
        return f"{value} IS NOT NULL"

    def _sentence(self) -> str:
        return f"{self.column} must not be null"


class NotBlank(ColumnRule):
    """The value is present and holds more than white space."""

    check: ClassVar[str] = "not_blank"

    def _test(self, value: str, dtype: DataType, scope: Scope) -> str:
        text = as_string(value, dtype)
        visible = sql.text(r"(?U)\S")
        # Most values start with a visible ASCII character, and need no regular expression.
        return sql.is_true(f"({text} >= '!' AND {text} < '~') OR {text} RLIKE {visible}")

    def _sentence(self) -> str:
        return f"{self.column} must not be blank"


class Between(Bounds, ColumnRule):
    """The value is within the bounds. Numbers are compared exactly, NaN fails every bound, and text is read as the
    kind of value that the bound is."""

    check: ClassVar[str] = "between"

    @model_validator(mode="after")
    def _has_a_bound(self) -> Between:
        if not self._bounds():
            raise ValueError(NEEDS_A_BOUND)
        return self

    def _test(self, value: str, dtype: DataType, scope: Scope) -> str:
        return self._within(value, dtype)

    def _sentence(self) -> str:
        return f"{self.column} must be {self._range()}"


class InSet(ColumnRule):
    """The value is one of `values`, which are read as the column's type."""

    check: ClassVar[str] = "in_set"

    values: tuple[Scalar, ...] = Field(min_length=1)

    @field_validator("values", mode="before")
    @classmethod
    def _in_a_fixed_order(cls, values: Any) -> Any:
        return sorted(values, key=str) if isinstance(values, set | frozenset) else values

    def _test(self, value: str, dtype: DataType, scope: Scope) -> str:
        members = [member for text in self.values if (member := literals.member(text, dtype))]
        return f"{value} IN ({', '.join(members)})" if members else f"IF({value} IS NULL, NULL, false)"

    def _sentence(self) -> str:
        more = f" or {len(self.values) - 8} others" if len(self.values) > 8 else ""
        return (
            f"{self.column} must be {'one' if self.check == 'in_set' else 'none'} of {', '.join(self.values[:8])}{more}"
        )


class NotInSet(InSet):
    """The value is none of `values`."""

    check: ClassVar[str] = "not_in_set"

    def _test(self, value: str, dtype: DataType, scope: Scope) -> str:
        return f"NOT ({super()._test(value, dtype, scope)})"


class Length(CountBounds, ColumnRule):
    """The number of characters, or of bytes in a binary value, is within the bounds."""

    check: ClassVar[str] = "length"

    def _test(self, value: str, dtype: DataType, scope: Scope) -> str:
        return self._within(f"length({value if sql.kind(dtype) == 'binary' else as_string(value, dtype)})")

    def _sentence(self) -> str:
        return f"the length of {self.column} must be {self._range()}"


class ArraySize(CountBounds, ColumnRule):
    """The number of elements in the array or map is within the bounds."""

    check: ClassVar[str] = "array_size"

    def _test(self, value: str, dtype: DataType, scope: Scope) -> str:
        if sql.kind(dtype) not in ("array", "map"):
            raise Unfit(f"it needs an array or a map, not {dtype.simpleString()}")
        return f"IF({value} IS NULL, NULL, {self._within(f'size({value})')})"

    def _sentence(self) -> str:
        return f"the size of {self.column} must be {self._range()}"


class MultipleOf(ColumnRule):
    """The number is a whole multiple of `factor`. A float stands for the decimal that prints it, to 18 places."""

    check: ClassVar[str] = "multiple_of"

    factor: Decimal = Field(gt=0, max_digits=38)

    def _test(self, value: str, dtype: DataType, scope: Scope) -> str:
        divides = f"{literals.decimal(value, dtype, 18)} % {self.factor:f}BD = 0"
        return f"IF({value} IS NULL, NULL, {sql.is_true(divides)})"

    def _sentence(self) -> str:
        return f"{self.column} must be a multiple of {self.factor:f}"


class Matches(ColumnRule):
    """The whole value matches a Java regular expression, or with `anywhere: true` some part of it does."""

    check: ClassVar[str] = "matches"

    pattern: Text
    anywhere: bool = False

    @field_validator("pattern")
    @classmethod
    def _compiles(cls, pattern: str) -> str:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                re.compile(pattern)
        except (OverflowError, RecursionError):
            raise ValueError("has a number that is too large, or groups that are nested too deeply") from None
        except re.error as error:
            backwards = re.fullmatch(r"bad character range \w-\w", error.msg)
            if error.msg.startswith(_BROKEN_IN_JAVA_TOO) or backwards or pattern[:1] in "*+?":
                raise ValueError(f"is not a regular expression: {error}") from None
        return pattern

    def _test(self, value: str, dtype: DataType, scope: Scope) -> str:
        text, pattern = as_string(value, dtype), patterns.flattened(self.pattern)
        if limit := patterns.limit(pattern):
            scope.cannot_judge(sql.first_case([(limit.exceeded_in(scope.field(self.column)), sql.text(limit.cause))]))
            text = f"IF({limit.exceeded_by(text)}, NULL, {text})"
        return f"{text} RLIKE {sql.text(pattern)}" if self.anywhere else whole_match(text, pattern)

    def _sentence(self) -> str:
        return f"{self.column} must {'contain a match of' if self.anywhere else 'match'} {self.pattern}"
