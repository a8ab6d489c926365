from typing import Annotated

import typer

from spark_quality.cli import exits
from spark_quality.cli.commands.imports import shared

Object = Annotated[
    str | None, typer.Option("--object", metavar="NAME", help="The schema object, if there are several.")
]


def odcs(file: shared.File, wanted: Object = None, skip: shared.Skip = False) -> None:
    """Print the gate file for a data contract (ODCS 3.0 to 3.2)."""
    from spark_quality.contracts.as_gate_file import translate

    with exits.reporting():
        shared.show(translate(file, wanted), skip=skip)
