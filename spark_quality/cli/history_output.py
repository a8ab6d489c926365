"""What `history` prints."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from rich.console import Group, RenderableType
from rich.table import Column, Table
from rich.text import Text

from spark_quality.report import wording
from spark_quality.report.terminal import literal

if TYPE_CHECKING:
    from spark_quality.history.summary import Backlog, Count, History

_LEVELS = "▁▂▃▄▅▆▇█"
_DRAWN = 24


def render(history: History) -> RenderableType:
    return Group(*_sections(history))


def _sections(history: History) -> Iterator[RenderableType]:
    writes, rows = wording.counted(history.writes, "run"), wording.counted(history.total.input, "row")
    yield literal(f"{history.gate}: {writes}, {rows}", "bold")
    if history.runs:
        yield from ("", _runs(history))
    if history.rules:
        yield from ("", _rules(history))
    if history.worsening:
        yield Text("\nGetting worse", "bold red")
        for name, change in history.worsening.items():
            yield literal(f"  {name}: {wording.worsening_sentence(change)}")
    if history.rule_changes:
        yield Text("\nChanges to the rules", "bold")
        for item in history.rule_changes:
            said = wording.rule_change_sentence(item.added, item.removed)
            yield literal(f"  {item.at:%Y-%m-%d %H:%M}  {item.rules_fingerprint[:8]}  {said}")
    yield from ("", _backlog(history.backlog))


def _table(*titles: str, numbers: Sequence[str]) -> Table:
    columns = (Column(title, justify="right" if title in numbers else "left", overflow="fold") for title in titles)
    return Table(*columns, box=None, header_style="dim")


def _runs(history: History) -> Table:
    places = ("input", "written", "quarantined", "dropped")
    table = _table("as of (UTC)", "run", "status", *places, "rules", numbers=places)
    for run in history.runs:
        status = literal(wording.run_status(run), "green" if run.status == "succeeded" else "red")
        counts = (f"{getattr(run.rows, place):,}" for place in places)
        fingerprint = Text((run.rules_fingerprint or "")[:8], "dim")
        table.add_row(f"{run.as_of:%Y-%m-%d %H:%M}", literal(run.run_id), status, *counts, fingerprint)
    return table


def _rules(history: History) -> Table:
    table = _table("rule", "pass rate", "latest", "failures by run", numbers=("pass rate", "latest"))
    for name, trend in sorted(history.rules.items(), key=lambda item: -item[1].total.failure_rate):
        table.add_row(literal(name), _passed(trend.total), _passed(trend.counts[-1]), _bars(trend.counts[-_DRAWN:]))
        for source, count in trend.by_source.items() if trend.sources > 1 and trend.total.failed else ():
            table.add_row(literal(f"  from {source or 'no source'}", "dim"), Text(_passed(count), "dim"))
    return table


def _passed(count: Count) -> str:
    return wording.share(count.evaluated - count.failed, count.evaluated)


def _bars(counts: Sequence[Count]) -> Text:
    top = max(count.failure_rate for count in counts)
    levels = (_LEVELS[round(7 * count.failure_rate / top)] if count.evaluated else " " for count in counts)
    return Text("".join(levels) if top else "", "yellow")


def _backlog(backlog: Backlog) -> Text:
    said = f"Backlog: {wording.counted(backlog.pending, 'pending record')}"
    if backlog.oldest:
        ages = ", ".join(f"{count:,} {age}" for age, count in backlog.by_age.items() if count)
        said += f" ({ages}), the oldest from {backlog.oldest:%Y-%m-%d %H:%M}"
    return Text(said, "bold")
