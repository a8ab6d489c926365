from typing import Annotated

import typer

from spark_quality.cli import exits
from spark_quality.cli.commands.imports import shared


def lakeflow(
    file: shared.File,
    table: Annotated[
        str | None, typer.Option(metavar="NAME", help="The table or view, where several have expectations.")
    ] = None,
    skip_unsupported: shared.Skip = False,
) -> None:
    """Print a gate file with the expectations of a table in a Lakeflow pipeline's SQL or Python."""
    from spark_quality.interop.lakeflow import translate

    with exits.reporting():
        shared.show(translate(file, table), skip=skip_unsupported)
