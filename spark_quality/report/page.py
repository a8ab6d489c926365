"""The HTML report: one file with its styles and charts inline, no script and no request."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime, timezone
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from spark_quality.report import charts, wording

if TYPE_CHECKING:
    from spark_quality.history.summary import History


def render(histories: Sequence[History]) -> str:
    templates = Environment(
        loader=PackageLoader("spark_quality.report"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals.update(wording=wording, charts=charts)
    return templates.get_template("page.html").render(histories=histories)


def _shown(value: Any) -> Any:
    if isinstance(value, datetime):
        return f"{value.astimezone(timezone.utc):%Y-%m-%d %H:%M}"
    if isinstance(value, int):
        return f"{value:,}"
    return wording.printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value
