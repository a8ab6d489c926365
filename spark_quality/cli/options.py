"""The arguments that commands share, and the gate that they name."""

from __future__ import annotations

import os
from datetime import datetime, timezone
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from spark_quality.errors import ConfigError

if TYPE_CHECKING:
    from spark_quality.gate import Gate

GateFile = Annotated[Path, typer.Argument(metavar="GATE.yml", help="The gate file.", show_default=False)]
Variables = Annotated[
    list[str] | None, typer.Option("--var", metavar="K=V", help="The value of ${K} in the gate file. Repeatable.")
]
AsOf = Annotated[str | None, typer.Option(metavar="TIME", help="The clock reading, as for a backfill.")]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON, and nothing else.")]
Verbose = Annotated[bool, typer.Option("--verbose", help="Show Spark's log and full traces, which may quote rows.")]


def variables_of(pairs: list[str] | None) -> dict[str, str]:
    variables = {}
    for pair in pairs or ():
        name, equals, value = pair.partition("=")
        if not (name and equals):
            raise ConfigError("--var takes NAME=VALUE, as in --var day=2026-01-31")
        variables[name] = value
    return variables


def moment(text: str) -> datetime:
    """A time as typed, in UTC unless it names an offset."""
    try:
        typed = datetime.fromisoformat(text.replace("Z", "+00:00"))
    except ValueError:
        raise ConfigError(f"{text!r} is not a time such as 2026-01-31 or 2026-01-31T08:00") from None
    return typed if typed.tzinfo else typed.replace(tzinfo=timezone.utc)


def check_page(page: Path) -> None:
    """Refuse, before the run, a report path that cannot be written or that could replace a gate file or data."""
    if page.suffix.lower() not in (".html", ".htm"):
        raise ConfigError(f"{page}: the name of a report ends in .html")
    if page.is_dir() or not os.access(page if page.exists() else page.parent, os.W_OK):
        raise ConfigError(f"{page} cannot be written: give a file in a folder that exists")


def load_gate(file: Path, pairs: list[str] | None, *, needs: tuple[str, ...]) -> Gate:
    """Load a gate, and refuse it before Spark starts if it lacks a key that the command needs."""
    from spark_quality.gate import Gate

    gate = Gate.from_yaml(file, variables_of(pairs))
    if missing := [key for key in needs if getattr(gate._spec, key) is None]:
        raise ConfigError("\n".join(f"{file}: {key}: this command needs this key" for key in missing))
    return gate
