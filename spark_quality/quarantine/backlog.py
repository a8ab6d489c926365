"""Group stored records by rule and offending value, and suggest what each value was meant to be."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import dataclass

from pyspark.sql import SparkSession
from pyspark.sql.functions import expr

from spark_quality import sources, sql
from spark_quality.config.models import GateSpec
from spark_quality.errors import SparkQualityError
from spark_quality.lake import ledger, views
from spark_quality.lake.tables import GateTables
from spark_quality.quarantine import selection
from spark_quality.quarantine.spelling import closest
from spark_quality.redaction import MASK, masked
from spark_quality.rules import InSet, References
from spark_quality.sql.fields import find

log = logging.getLogger("spark_quality")

_MOST_CHOICES = 50_000


@dataclass(frozen=True)
class Offender:
    values: dict[str, str | None]
    rows: int
    suggestion: str | None


@dataclass(frozen=True)
class Group:
    rule: str
    message: str
    rows: int
    distinct: int
    offenders: list[Offender]


@dataclass(frozen=True)
class Listing:
    records: int
    groups: list[Group]


def listed(spark: SparkSession, spec: GateSpec, where: str | None, *, flagged: bool = False, top: int = 10) -> Listing:
    if flagged:
        rows = selection.matching(spec, views.stored_rows(spark, spec, "flagged"), where)
    else:
        rows = selection.pending(ledger.read(GateTables(spark, spec)), spec, where)
    broken = rows.selectExpr("inline(violations)").selectExpr("rule", "message", "map_entries(values) AS fields")
    counted = broken.groupBy("rule", "fields").agg(expr("count(1) AS n"), expr("max(message) AS message"))
    over = "OVER (PARTITION BY rule)"
    totals = (f"sum(n) {over} AS total", f"count(1) {over} AS kinds")
    ranked = counted.selectExpr("*", *totals, "row_number() OVER (PARTITION BY rule ORDER BY n DESC, fields) AS place")
    groups: dict[str, Group] = {}
    choices: dict[str, Sequence[str]] = {}
    for row in ranked.where(f"place <= {top}").orderBy(expr("-total"), "rule", "place").collect():
        if row.rule not in groups:
            groups[row.rule] = Group(row.rule, row.message, row.total, row.kinds, [])
            choices[row.rule] = _allowed(spark, spec, row.rule)
        values = masked(dict(row.fields), spec.is_sensitive)
        first = next(iter(values.values()), None)  # A rule reads its own column first.
        suggestion = closest(first, choices[row.rule]) if first not in (None, MASK) else None
        groups[row.rule].offenders.append(Offender(values, row.n, suggestion))
    return Listing(rows.count(), list(groups.values()))


def _allowed(spark: SparkSession, spec: GateSpec, name: str) -> Sequence[str]:
    rule = next((rule for rule in spec.rules if rule.name == name), None)
    if isinstance(rule, InSet):
        return rule.values
    if not isinstance(rule, References) or rule.to not in spec.references or len(rule._fields()) > 1:
        return ()
    try:
        frame = sources.read(spark, spec.references[rule.to])
    except SparkQualityError as error:
        log.warning("No suggestions for %s: %s", name, error)
        return ()
    if (field := find(frame.schema, rule._fields()[0])) is None or sql.kind(field.dtype) != "string":
        return ()
    values = frame.selectExpr(f"{field.shown} AS v").where("v IS NOT NULL").distinct().take(_MOST_CHOICES + 1)
    return [row.v for row in values] if len(values) <= _MOST_CHOICES else ()
