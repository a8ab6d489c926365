"""What the quarantine commands print."""

from __future__ import annotations

from typing import TYPE_CHECKING

from rich.console import Group, RenderableType
from rich.text import Text

from spark_quality.cli.records import values_line
from spark_quality.report.terminal import literal
from spark_quality.report.wording import counted

if TYPE_CHECKING:
    from spark_quality.quarantine.backlog import Listing
    from spark_quality.quarantine.removal import Removed


def backlog(found: Listing, state: str) -> RenderableType:
    lines = [Text(counted(found.records, f"{state} record"), "bold")]
    for group in found.groups:
        title = literal(f"{group.rule}: {counted(group.rows, 'row')}", "bold yellow")
        lines += [Text(), Text.assemble(title, literal(f"  {group.message}", "dim"))]
        for item in group.offenders:
            guess = literal(f"  did you mean {item.suggestion}?" if item.suggestion else "", "green")
            lines += [Text.assemble(literal(f"  {values_line(item.values)}: {counted(item.rows, 'row')}"), guess)]
        if more := group.distinct - len(group.offenders):
            lines.append(Text(f"  and {counted(more, 'other value')}", "dim"))
    return Group(*lines)


def removed(found: Removed) -> RenderableType:
    records = f"{counted(found.quarantined, 'quarantined record')}, {found.flagged:,} flagged"
    lines = [Text(f"Deleted {records} and {counted(found.samples, 'stop sample')}.")]
    lines += [Text(f"Deleted {counted(found.runs, 'run record')}.")] if found.runs else []
    if found.vacuum:
        lines.append(Text("Old versions of the tables still hold them. Once a table's retention time has passed"))
        lines.append(Text("(delta.deletedFileRetentionDuration, 7 days by default), run:"))
        lines += [literal(f"  {statement}") for statement in found.vacuum]
    return Group(*lines)
