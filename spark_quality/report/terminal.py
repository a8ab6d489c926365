"""A result for the terminal, in colour or as plain text."""

from __future__ import annotations

import io
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from rich.console import Console, Group, RenderableType
from rich.table import Column, Table
from rich.text import Text

from spark_quality.report import wording

if TYPE_CHECKING:
    from spark_quality.results import RunResult

UNWRAPPED = 10_000  # A console width at which no line breaks.
_STYLES = {"good": "green", "caution": "yellow", "bad": "red", "quiet": "dim"}


def literal(text: str, style: str = "") -> Text:
    """Text that is shown as it is: neither markup nor control codes in it take effect."""
    return Text(wording.printable(text), style)


def as_text(result: RunResult) -> str:
    return plain(render(result))


def plain(renderable: RenderableType) -> str:
    """Render as text for a log, without colour, wrapping or trailing spaces."""
    page = io.StringIO()
    Console(file=page, width=UNWRAPPED, color_system=None, force_jupyter=False).print(renderable)
    return "\n".join(line.rstrip() for line in page.getvalue().splitlines())


def render(result: RunResult) -> RenderableType:
    return Group(*_sections(result))


def _sections(result: RunResult) -> Iterator[RenderableType]:
    word, meaning, tone = wording.verdict(result)
    gate = literal(f"  {result.gate}", "bold")
    yield Text.assemble((word, f"bold {_STYLES[tone]}"), gate, literal(meaning and f": {meaning}"))
    yield literal(wording.details(result), "dim")
    yield ""
    yield _rows(result)
    if result.stop_reasons:
        yield from _listed("Stop reasons", result.stop_reasons, "red")
    if anomalies := wording.anomalies(result):
        yield from _listed("Anomalies", anomalies, "yellow")
    if result.notes:
        yield from _listed(wording.notes_title(result), result.notes, "yellow")
    if result.drift:
        yield from _listed("Schema drift", map(wording.drift_sentence, result.drift), "yellow")
    if result.rules:
        yield Text(f"\nRules: {wording.rules_summary(result)}", "bold")
        yield _rules(result)


def _listed(title: str, sentences: Iterable[str], style: str) -> Iterator[Text]:
    yield Text(f"\n{title}", f"bold {style}")
    yield from (literal(f"  - {sentence}") for sentence in sentences)


def _rows(result: RunResult) -> Table:
    table = Table(Column(), Column(justify="right"), Column(justify="right"), box=None, show_header=False)
    for line in wording.row_lines(result):
        colour = "bold" if line.tone == "quiet" else _STYLES[line.tone]
        table.add_row(line.label, Text(f"{line.rows:,}", colour), Text(line.share, "dim"))
    return table


def _rules(result: RunResult) -> Table:
    table = Table(
        Column("status", no_wrap=True),
        Column("rows", justify="right", no_wrap=True),
        Column("share", justify="right", no_wrap=True),
        Column("action", no_wrap=True),
        Column("rule", overflow="fold"),
        box=None,
        header_style="dim",
    )
    for line in wording.rule_lines(result):
        rule = literal(line.name)
        if line.note:
            rule = Text.assemble(rule, "\n  ", literal(line.note, "dim"))
        table.add_row(Text(line.status, _STYLES[line.tone]), line.failed, line.share, line.action, rule)
    return table
