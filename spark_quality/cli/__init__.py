"""The `spark-quality` command. To add a command, write a file in `commands/` and list its function here."""

import atexit
import gc
import io
import sys
from typing import Annotated

import typer

from spark_quality.cli.commands import (
    audit,
    certify,
    constraints,
    contract,
    doctor,
    history,
    imports,
    init,
    monitor,
    quarantine,
    run,
    stream,
    validate,
)

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)

for command in (
    init.init,
    run.run,
    stream.stream,
    validate.validate,
    audit.audit,
    history.history,
    history.report,
    certify.certify,
    constraints.constraints,
    doctor.doctor,
):
    app.command()(command)
app.add_typer(quarantine.app, name="quarantine")
app.add_typer(monitor.app, name="monitor")
app.add_typer(contract.app, name="contract")
app.add_typer(imports.app, name="import")


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib import metadata

        typer.echo(f"spark-quality {metadata.version('spark-quality')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """A data quality gate for Apache Spark and Delta Lake.

    Exit status: 0 done, 1 failed, 2 bad usage or gate file, 3 stopped by a rule or by the schema, or a breaking change
    or an anomaly was found.
    """


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A character that the terminal lacks must not fail a run that has landed.
        sys.stdout.reconfigure(errors="backslashreplace")
    atexit.register(gc.freeze)  # Python's last collections would take a tenth of a short command's time.
    app(prog_name="spark-quality")
