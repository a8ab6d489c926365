"""Rules as decorators of a function that returns a DataFrame, in the style of Lakeflow's expectations.

A condition is SQL text or a Column. A row for which it is false or NULL breaks the expectation.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar, cast

from spark_quality.errors import ConfigError
from spark_quality.gate import Gate
from spark_quality.rules import Expr

if TYPE_CHECKING:
    from pyspark.sql import Column, DataFrame

    from spark_quality.results import RunResult
    from spark_quality.rules.base import Action

__all__ = [
    "expect",
    "expect_all",
    "expect_all_or_drop",
    "expect_all_or_fail",
    "expect_all_or_quarantine",
    "expect_or_drop",
    "expect_or_fail",
    "expect_or_quarantine",
    "table",
]

_Arguments = ParamSpec("_Arguments")
_Function = TypeVar("_Function", bound=Callable[..., Any])


def table(
    *, target: Mapping[str, Any], name: str | None = None, **keys: Any
) -> Callable[[Callable[_Arguments, DataFrame]], Callable[_Arguments, RunResult]]:
    """Make each call of the function write its DataFrame through a gate, and return the `RunResult`.

    The keywords are those of `Gate`, and `name` defaults to the function's. Expectations may stand above or below.
    """

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        known = _Declared.of(function)
        if known.keys is not None:
            raise ConfigError(f"{known.name} has @table twice, and a gate writes one table.")
        return replace(known, keys={"name": name or known.name, "target": target, **keys}).as_function()

    return decorate


def expect(name: str, condition: str | Column) -> Callable[[_Function], _Function]:
    """Count the rows that break the condition, and write them."""
    return expect_all({name: condition})


def expect_or_drop(name: str, condition: str | Column) -> Callable[[_Function], _Function]:
    """Count the rows that break the condition, and store them nowhere."""
    return expect_all_or_drop({name: condition})


def expect_or_quarantine(name: str, condition: str | Column) -> Callable[[_Function], _Function]:
    """Send the rows that break the condition to the quarantine."""
    return expect_all_or_quarantine({name: condition})


def expect_or_fail(name: str, condition: str | Column) -> Callable[[_Function], _Function]:
    """Write no data and raise `JobStopped` if a row breaks the condition."""
    return expect_all_or_fail({name: condition})


def expect_all(conditions: Mapping[str, str | Column]) -> Callable[[_Function], _Function]:
    """Apply `expect` to each name and condition."""
    return _expecting(conditions, "warn")


def expect_all_or_drop(conditions: Mapping[str, str | Column]) -> Callable[[_Function], _Function]:
    """Apply `expect_or_drop` to each name and condition."""
    return _expecting(conditions, "drop")


def expect_all_or_quarantine(conditions: Mapping[str, str | Column]) -> Callable[[_Function], _Function]:
    """Apply `expect_or_quarantine` to each name and condition."""
    return _expecting(conditions, "quarantine")


def expect_all_or_fail(conditions: Mapping[str, str | Column]) -> Callable[[_Function], _Function]:
    """Apply `expect_or_fail` to each name and condition."""
    return _expecting(conditions, "stop")


def _expecting(conditions: Mapping[str, str | Column], action: Action) -> Callable[[_Function], _Function]:
    if not isinstance(conditions, Mapping):
        raise ConfigError(f"Expectations are a dict of names and conditions, not {type(conditions).__name__}.")
    rules = [Expr(name=name, expr=condition, action=action, on_null="fail") for name, condition in conditions.items()]

    def decorate(function: _Function) -> _Function:
        known = _Declared.of(function)
        return cast(_Function, replace(known, rules=(*rules, *known.rules)).as_function())

    return decorate


@dataclass(frozen=True)
class _Declared:
    """The user's function, and what the decorators have said about it so far."""

    function: Callable[..., Any]
    rules: tuple[Expr, ...] = ()
    keys: Mapping[str, Any] | None = None

    @staticmethod
    def of(function: Callable[..., Any]) -> _Declared:
        # Another decorator's functools.wraps copies the attribute, and that decorator must not be passed over.
        owner, declared = getattr(function, "_declared", (None, None))
        return declared if declared and owner is function else _Declared(function)

    @property
    def name(self) -> str:
        return getattr(self.function, "__name__", type(self.function).__name__)

    def as_function(self) -> Callable[..., Any]:
        gate = self.keys and Gate(**{**self.keys, "rules": [*self.rules, *(self.keys.get("rules") or ())]})

        @functools.wraps(self.function)
        def write(*arguments: Any, **keywords: Any) -> RunResult:
            if not gate:
                raise ConfigError(
                    f"Nothing would check the expectations of {self.name}. "
                    "Put @table(target=...) next to them, with no other decorator in between."
                )
            frame = self.function(*arguments, **keywords)
            if not hasattr(frame, "sparkSession"):
                raise ConfigError(f"{self.name} should return a Spark DataFrame, not {type(frame).__name__}.")
            return gate.write(frame)

        vars(write)["_declared"] = (write, self)
        return write
