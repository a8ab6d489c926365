import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from spark_quality.cli import exits, options, output
from spark_quality.report.wording import counted, printable

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Compare and export data contracts, without Spark.")


@app.command()
def diff(
    old: Annotated[Path, typer.Argument(metavar="OLD", help="The version in use.", show_default=False)],
    new: Annotated[Path, typer.Argument(metavar="NEW", help="The proposed version.", show_default=False)],
    variables: options.Variables = None,
    as_json: options.Json = False,
) -> None:
    """List the changes between two ODCS contracts, gate files, Avro schemas or JSON Schemas.

    Exits with 3 if one breaks consumers or producers.
    """
    from spark_quality.contracts.diff.files import changes_between

    with exits.reporting():
        changes = changes_between(old, new, options.variables_of(variables))
        breaking = sum(bool(change.breaks) for change in changes)
        if as_json:
            typer.echo(json.dumps({"breaking": bool(breaking), "changes": list(map(asdict, changes))}, indent=2))
        else:
            for change in sorted(changes, key=lambda change: not change.breaks):
                verdict = f"breaks {' and '.join(change.breaks)}" if change.breaks else "compatible"
                typer.echo(printable(": ".join(filter(None, [verdict, change.path, change.change]))))
            typer.echo(f"{counted(len(changes), 'change')} to fields and rules, {breaking:,} breaking")
        raise typer.Exit(exits.STOPPED if breaking else exits.DONE)


@app.command()
def export(file: options.GateFile, variables: options.Variables = None) -> None:
    """Print a gate's columns and rules as an ODCS contract."""
    from spark_quality.contracts.diff.files import read_gate
    from spark_quality.contracts.export import Export

    with exits.reporting():
        contract = Export(read_gate(file, options.variables_of(variables)))
        typer.echo(contract.as_yaml(), nl=False)
        for note in contract.notes():
            output.tell(note, "yellow")
