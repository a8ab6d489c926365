from typing import Annotated

import typer

from spark_quality.cli import exits
from spark_quality.cli.commands.imports import shared


def soda(
    file: shared.File,
    dataset: Annotated[str | None, typer.Option(metavar="NAME", help="The dataset, where several have checks.")] = None,
    action: shared.Action = "stop",
    skip_unsupported: shared.Skip = False,
) -> None:
    """Print a gate file with the checks of a Soda 4 contract, or of one dataset in SodaCL."""
    from spark_quality.interop.soda import translate

    with exits.reporting():
        shared.show(translate(file, dataset, action), skip=skip_unsupported)
