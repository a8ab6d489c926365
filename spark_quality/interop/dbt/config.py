"""A test's config, and how many failures it lets pass."""

from __future__ import annotations

import re
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, NonNegativeInt, PlainValidator, model_validator

from spark_quality.interop.dbt.arguments import Expression
from spark_quality.settings import Names, Settings

NO_VERDICT = (
    *("store_failures", "store_failures_as", "database", "schema", "alias", "meta", "sql_header", "docs"),
    *("group", "static_analysis", "databricks_compute", "snowflake_warehouse", "query_tag"),
)


def _tolerated(condition: Any) -> int:
    typed = "".join(str(condition).split())
    if typed in ("!=0", "<>0"):
        return 0
    if match := re.fullmatch(r">(\d+)|>=([1-9]\d*)", typed):
        return int(match[1]) if match[1] else int(match[2]) - 1
    raise ValueError("only != 0, > N and >= N have a translation")


def _folded(value: Any) -> str:
    return "".join(str(value).lower().split())


class Config(Settings):
    """A test's config. `error_if` and `warn_if` hold the largest number of failures that does not trigger them."""

    severity: Annotated[Literal["error", "warn"], BeforeValidator(_folded)] = "error"
    error_if: Annotated[int, PlainValidator(_tolerated)] = 0
    warn_if: Annotated[int, PlainValidator(_tolerated)] = 0
    where: Expression | None = None
    limit: NonNegativeInt | None = None
    fail_calc: Annotated[Literal["count(*)", "count(1)"], BeforeValidator(_folded)] = "count(*)"
    enabled: bool = True
    tags: Names = ()

    @property
    def levels(self) -> dict[str, int]:
        """The failures that each action tolerates, the strongest action first."""
        if self.severity == "warn":
            return {"warn": self.warn_if}
        return {"stop": self.error_if} | ({"warn": self.warn_if} if self.warn_if < self.error_if else {})

    @model_validator(mode="after")
    def _can_fail(self) -> Config:
        if self.limit is not None and self.limit <= max(self.levels.values()):
            raise ValueError("its limit keeps dbt from ever reaching its threshold")
        return self
