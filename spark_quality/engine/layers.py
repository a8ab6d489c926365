"""Add working columns to a frame in few projections, so that the plan's depth does not grow with the rules."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping
from itertools import count

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_quality import sql
from spark_quality.spark.errors import is_analysis_error


def is_analysed(frame: Callable[[], DataFrame]) -> bool:
    """Whether Spark can analyse a frame."""
    try:
        return frame().schema is not None
    except Exception as error:
        if not is_analysis_error(error):
            raise
    return False


class Layers:
    def __init__(self, frame: DataFrame) -> None:
        self.frame = frame
        self._numbers = count()
        self._waiting: dict[int, dict[str, str | Column]] = defaultdict(dict)
        self._known: dict[str, str] = {}

    def new_name(self) -> str:
        return f"_dq_{next(self._numbers)}"

    def add(self, expression: str | Column, level: int = 0) -> str:
        """Name an expression. It may read the columns of lower levels, and is in the frame after `settle`."""
        if isinstance(expression, str) and expression in self._known:
            return self._known[expression]
        name = self.new_name()
        self._waiting[level][name] = expression
        if isinstance(expression, str):
            self._known[expression] = name
        return name

    def settle(self) -> DataFrame:
        for _, added in sorted(self._waiting.items()):
            texts = [f"{item} AS {name}" for name, item in added.items() if isinstance(item, str)]
            columns = [item.alias(name) for name, item in added.items() if not isinstance(item, str)]
            self.frame = self.frame.select("*", *columns) if columns else self.frame
            self.frame = self.frame.selectExpr("*", *texts) if texts else self.frame
        self._waiting.clear()
        self._known.clear()
        return self.frame

    def put(self, columns: Mapping[str, str], without: tuple[str, ...] = ()) -> None:
        """Replace or add columns, all computed from the frame as it stands."""
        if columns:
            gone = {name.lower() for name in (*columns, *without)}
            kept = [sql.name(name) for name in self.settle().columns if name.lower() not in gone]
            self.frame = self.frame.selectExpr(
                *kept, *(f"{text} AS {sql.name(name)}" for name, text in columns.items())
            )

    def join(self, other: DataFrame, condition: str) -> None:
        """Add the columns of a frame that has at most one match for each row."""
        self.frame = self.frame.join(other, F.expr(condition), "left")
