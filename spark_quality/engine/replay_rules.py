"""The checks that only replayed records get."""

from __future__ import annotations

from spark_quality import sql
from spark_quality.engine.checks import Check, RuleBits
from spark_quality.engine.conform import Batch
from spark_quality.engine.merging import Merging
from spark_quality.rules.neighbours import NeighbourRule
from spark_quality.schema.working_columns import IN_TARGET, MOVED, STILL_BROKEN
from spark_quality.sql.fields import find


def earlier_verdict(batch: Batch, rule: NeighbourRule) -> Check:
    """A check that repeats a rule's earlier verdict, since a replay lacks the record's original neighbours."""
    values = {item.label: item.shown for name in rule._subjects() if (item := find(batch.schema, name))}
    stands = f"array_contains({STILL_BROKEN}, {sql.text(rule.name)})"
    return Check(rule.name, rule.check, rule._message(), rule.action, applies=stands, broken="true", values=values)


def merge_checks(bits: RuleBits, merging: Merging) -> list[Check]:
    """The row of a flag_and_quarantine copy is in the target already, so a replay may only mend that row.

    Any other stored row may be newer than the record, unless the table holds its order.
    """
    demands = {
        "copy_key": (f"{MOVED} OR NOT {merging.exists}", "a copy must keep the key of a row that is in the target"),
        "copy_mended": (bits.earned("flag_and_quarantine"), "a copy must pass the rules that quarantine a copy"),
    }
    checks = [Check(name, "replay", text, applies=IN_TARGET, broken=broken) for name, (broken, text) in demands.items()]
    if not merging.order_is_stored:
        text = "without a stored target.order_by, a replay must not replace a row, which may be newer than the record"
        checks.append(Check("new_key", "replay", text, applies=f"NOT {IN_TARGET}", broken=merging.exists))
    return checks
