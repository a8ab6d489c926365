"""Count everything that the verdict needs in one query, apart from batch rules with a query of their own."""

from __future__ import annotations

from pyspark.sql import DataFrame

from spark_quality import sql
from spark_quality.engine.checks import any_set
from spark_quality.engine.decide import Measured, Tally
from spark_quality.engine.plan import Plan
from spark_quality.engine.routing import Routes
from spark_quality.results import RowCounts
from spark_quality.schema.working_columns import is_ours


def measure(plan: Plan, snapshot: DataFrame, marked: DataFrame | None = None) -> Measured:
    """Measure the batch. `marked`, if given, holds the rows with a rule bit set, and the rest are only counted."""
    routes = Routes(plan)
    rows = {"input": "true", **{name: getattr(routes, name) for name in Routes.COUNTED}}
    bits = {
        item.check.name: (any_set([item.unjudged]), item.failed, any_set([item.faulty])) for item in plan.bits.marked
    }
    conditions = [*rows.values(), routes.copied, *(condition for three in bits.values() for condition in three)]
    batch_checks = {batch_check.rule.name: batch_check.probe.aggregates for batch_check in plan.batch_checks}
    conditions = list(dict.fromkeys(condition for condition in conditions if condition != "false"))
    aggregates = list(dict.fromkeys(text for named in batch_checks.values() for text in named.values()))
    # Most rows share a few patterns of rule bits, so the conditions are tested once for each pattern.
    keys = [*plan.bits.columns, *(name for name in (plan.delete, plan.superseded) if is_ours(name))]
    patterns = (snapshot if marked is None else marked).groupBy(*keys).count()
    if marked is not None:  # All rows count as clean, and the marked ones are taken off again.
        clean = ["0L"] * len(keys)
        patterns = patterns.union(snapshot.selectExpr(*clean, "count(1)")).union(marked.selectExpr(*clean, "-count(1)"))
    totals = patterns.selectExpr(f"array({', '.join(f'sum(IF({text}, count, 0L))' for text in conditions)})")
    if aggregates:
        totals = totals.crossJoin(sql.grouped(snapshot, [], {f"c{at}": text for at, text in enumerate(aggregates)}))
    ((sums, *values),) = totals.collect()
    counts, found = dict(zip(conditions, sums, strict=True)), dict(zip(aggregates, values, strict=True))

    def count(condition: str) -> int:
        return int(counts.get(condition) or 0)

    tallies = {
        name: Tally(count("true") - count(unjudged), count(failed), count(faulty))
        for name, (unjudged, failed, faulty) in bits.items()
    }
    measured = {name: {key: found[text] for key, text in named.items()} for name, named in batch_checks.items()}
    for batch_check in plan.batch_checks:
        if batch_check.probe.query:
            measured[batch_check.rule.name] = batch_check.probe.query(snapshot).collect()[0].asDict()
    return Measured(
        RowCounts(**{name: count(text) for name, text in rows.items()}), count(routes.copied), tallies, measured
    )
