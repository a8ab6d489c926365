"""The checks that only replayed records get."""

from __future__ import annotations

from collections.abc import Mapping

from spark_quality import sql
from spark_quality.engine.checks import Check, RuleBits
from spark_quality.engine.conform import Batch
from spark_quality.engine.merging import Merging
from spark_quality.engine.task import Task
from spark_quality.rules.neighbours import NeighbourRule
from spark_quality.schema.encoding import LONGEST_TEXT
from spark_quality.schema.working_columns import IN_TARGET, MOVED, RECORD_ID, STILL_BROKEN, UNREADABLE
from spark_quality.spark.errors import analysing
from spark_quality.sql.fields import find
from spark_quality.sql.reading import tokens

KIND = "replay"  # The `check` of those below that no gate file names.


def earlier_verdict(batch: Batch, rule: NeighbourRule) -> Check:
    """A check that repeats a rule's earlier verdict, since a replay lacks the record's original neighbours."""
    values = {item.label: item.shown for name in rule._subjects() if (item := find(batch.schema, name))}
    stands = f"array_contains({STILL_BROKEN}, {sql.text(rule.name)})"
    return Check(rule.name, rule.check, rule._message(), rule.action, applies=stands, broken="true", values=values)


def record_checks(batch: Batch, task: Task) -> list[Check]:
    """A record must be whole. It must lie within the rows that its run replaced, and outside those of later runs."""
    whole = f"the record must be readable, with no text of more than {LONGEST_TEXT:,} characters"
    checks = [Check("record_readable", KIND, whole, broken=UNREADABLE)]
    turns, renames = task.overwrites.turns, task.spec.schema_policy.renames
    conditions = {turn: _renamed(text, renames) for turn, text in task.overwrites.conditions.items() if text != "true"}
    if not conditions:
        return checks
    numbers = ", ".join(f"{sql.text(attempt)}, {turn}" for attempt, turn in turns.items())
    own = batch.layers.add(f"try_element_at(map({numbers}), regexp_replace({RECORD_ID}, '-[0-9]+$', ''))")
    with analysing("The replace_where of an earlier run"):
        holds = {turn: sql.is_true(sql.enclosed(batch.guarded(text).value)) for turn, text in conditions.items()}
        outside = sql.any_of(f"{own} = {turn} AND NOT {holds[turn]}" for turn in holds if turn in turns.values())
        replaced = sql.any_of(f"{own} < {turn} AND {test}" for turn, test in holds.items())
        outside, replaced = (batch.layers.add(sql.is_true(test), 1) for test in (outside, replaced))
        batch.layers.settle().schema  # noqa: B018 (Spark Connect analyses only when asked.)
    values = {item.label: item.shown for text in conditions.values() for item in batch.fields_in(text)}
    within = "the row must be within the target.replace_where of its run"
    later = "no later overwrite may have replaced the rows that the record belongs to"
    checks.append(Check("replace_where", "constraint", within, broken=outside, values=values))
    return [*checks, Check("not_overwritten", KIND, later, broken=replaced, values=values)]


def _renamed(text: str, renames: Mapping[str, str]) -> str:
    """A stored condition, with the names that its columns have now."""
    new = {old.lower(): name for old, name in renames.items()}
    for token in reversed(tokens(text)):
        if token.kind in ("word", "quoted") and token.identifier.lower() in new:
            text = f"{text[: token.start]}{sql.name(new[token.identifier.lower()])}{text[token.end :]}"
    return text


def merge_checks(bits: RuleBits, merging: Merging) -> list[Check]:
    """The row of a flag_and_quarantine copy is in the target already, so a replay may only mend that row.

    Any other stored row may be newer than the record, unless the table holds its order.
    """
    demands = {
        "copy_key": (f"{MOVED} OR NOT {merging.exists}", "a copy must keep the key of a row that is in the target"),
        "copy_mended": (bits.earned("flag_and_quarantine"), "a copy must pass the rules that quarantine a copy"),
    }
    checks = [Check(name, KIND, text, applies=IN_TARGET, broken=broken) for name, (broken, text) in demands.items()]
    if not merging.order_is_stored:
        text = "without a stored target.order_by, a replay must not replace a row, which may be newer than the record"
        checks.append(Check("new_key", KIND, text, applies=f"NOT {IN_TARGET}", broken=merging.exists))
    return checks
