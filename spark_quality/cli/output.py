"""Results go to standard output; progress and errors go to standard error.

Rich is imported where it draws: `--help` and `validate` would spend a tenth of their time on it.
"""

from __future__ import annotations

import json
import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import typer

from spark_quality.report.wording import printable

if TYPE_CHECKING:
    from rich.console import RenderableType

    from spark_quality.results import RunResult

log = logging.getLogger("spark_quality")


def show(renderable: RenderableType) -> None:
    from rich.console import Console

    from spark_quality.report import terminal

    console = Console()
    if console.is_terminal:
        console.print(renderable)
    else:
        typer.echo(terminal.plain(renderable))


def show_result(result: RunResult, *, as_json: bool) -> None:
    from spark_quality.report import terminal

    if as_json:
        typer.echo(json.dumps(result.to_dict(), indent=2))
    else:
        show(terminal.render(result))


def tell(message: str, style: str) -> None:
    from rich.console import Console
    from rich.text import Text

    console = Console(file=sys.stderr, soft_wrap=True)
    for line in message.split("\n"):
        console.print(Text(printable(line), style))


class _Progress(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.started = time.monotonic()

    def emit(self, record: logging.LogRecord) -> None:
        style = "yellow" if record.levelno >= logging.WARNING else "dim"
        tell(f"{time.monotonic() - self.started:6.1f} s  {record.getMessage()}", style)


@contextmanager
def progress() -> Iterator[None]:
    """Show the steps that the library logs, each with the time since the command began."""
    handler, level = _Progress(), log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
