"""A result as a piece of HTML for a notebook: inline styles, no scripts, no requests."""

from __future__ import annotations

import html
from collections.abc import Iterable
from typing import TYPE_CHECKING

from spark_quality.report import wording

if TYPE_CHECKING:
    from spark_quality.results import RunResult

# Mid-tones that read on light and dark themes. Everything else keeps the notebook's own colours.
_COLOURS = {"good": "#23914b", "caution": "#bb7a00", "bad": "#dd403a", "quiet": "#80858c"}
_QUIET = f"color:{_COLOURS['quiet']}"
_CELL = "padding:4px 12px;vertical-align:top;text-align:left"
_NUMBER = f"{_CELL};text-align:right;font-variant-numeric:tabular-nums"


def as_html(result: RunResult) -> str:
    word, meaning, tone = wording.verdict(result)
    title = _text("b", word, f"color:{_COLOURS[tone]};margin-right:10px") + _text("b", result.gate)
    counts = "".join(map(_count, wording.row_lines(result)))
    parts = [
        _tag("div", title + _text("span", meaning and f": {meaning}"), "font-size:16px"),
        _text("div", wording.details(result), _QUIET),
        _tag("div", counts, "display:flex;flex-wrap:wrap;gap:8px 28px;margin:12px 0"),
        _listed("Stop reasons", result.stop_reasons),
        _listed("Anomalies", wording.anomalies(result)),
        _listed(wording.notes_title(result), result.notes),
        _listed("Schema drift", map(wording.drift_sentence, result.drift)),
        _rules(result) if result.rules else "",
    ]
    return _tag("div", "".join(parts), "font:13px/1.5 system-ui,sans-serif")


def _tag(name: str, markup: str, style: str = "") -> str:
    return f'<{name} style="{style}">{markup}</{name}>' if style else f"<{name}>{markup}</{name}>"


def _text(name: str, text: str, style: str = "") -> str:
    return _tag(name, html.escape(wording.printable(text)), style)


def _count(line: wording.RowLine) -> str:
    number = _text("div", f"{line.rows:,}", f"font-size:20px;font-weight:600;color:{_COLOURS[line.tone]}")
    return _tag("div", number + _text("span", f"{line.label.strip()} ") + _text("span", line.share, _QUIET))


def _listed(title: str, sentences: Iterable[str]) -> str:
    items = "".join(_text("li", sentence) for sentence in sentences)
    return items and _text("b", title) + _tag("ul", items, "margin:2px 0 12px")


def _rules(result: RunResult) -> str:
    titles = {"status": _CELL, "rule": _CELL, "action": _CELL, "rows": _NUMBER, "share": _NUMBER}
    rows = ["".join(_text("th", title, style) for title, style in titles.items())]
    for line in wording.rule_lines(result):
        colour = _COLOURS[line.tone]
        rows.append(
            _text("td", line.status, f"{_CELL};color:{colour};border-left:3px solid {colour}")
            + _tag("td", _text("code", line.name) + _text("div", line.note, _QUIET), _CELL)
            + _text("td", line.action, _CELL)
            + _text("td", line.failed, _NUMBER)
            + _text("td", line.share, _NUMBER)
        )
    table = _tag("table", "".join(_tag("tr", row) for row in rows), "border-collapse:collapse;margin:4px 0")
    return _text("b", f"Rules: {wording.rules_summary(result)}") + table
