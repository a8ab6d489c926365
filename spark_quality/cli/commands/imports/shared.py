"""What the formats of `spark-quality import` share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from spark_quality.errors import ConfigError

if TYPE_CHECKING:
    from spark_quality.config.draft import Draft

File = Annotated[Path, typer.Argument(metavar="FILE", help="The file to translate.", show_default=False)]
Skip = Annotated[bool, typer.Option("--skip-unsupported", help="Go on without what cannot be translated.")]


def _known(action: str) -> str:
    from spark_quality.rules.base import ACTIONS
    from spark_quality.settings import nearest

    if action not in ACTIONS:
        raise typer.BadParameter(nearest(action, ACTIONS))
    return action


Action = Annotated[
    str, typer.Option(callback=_known, help="The action, such as quarantine, of rules that fail the other tool's run.")
]


def show(draft: "Draft", *, skip: bool) -> None:
    from spark_quality.cli import output

    listed = "".join(f"\n  - {item}" for item in draft.unsupported)
    if listed and not skip:
        raise ConfigError(f"These cannot be translated:{listed}\nPass --skip-unsupported to go on without them.")
    typer.echo(draft.as_yaml(), nl=False)
    if listed:
        output.tell(f"Left out, and listed in the file:{listed}", "yellow")
