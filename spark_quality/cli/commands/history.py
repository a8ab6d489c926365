import json
from pathlib import Path
from typing import Annotated

import typer

from spark_quality.cli import exits, options, output, session


def history(
    file: options.GateFile,
    last: Annotated[int, typer.Option(metavar="N", min=1, max=10_000, help="Runs to list. Rates cover all.")] = 20,
    variables: options.Variables = None,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Show the runs, each rule's pass rate, the rules that are getting worse, and the backlog."""
    from spark_quality.cli import history_output

    with exits.reporting(verbose=verbose):
        gate = options.load_gate(file, variables, needs=("target",))
        with session.spark_for(gate, verbose=verbose) as spark:
            from spark_quality.history.gathering import gather

            found = gather(spark, gate._spec, last=last)
        if as_json:
            typer.echo(json.dumps(found.to_dict(), indent=2))
        else:
            output.show(history_output.render(found))


def report(
    files: Annotated[list[Path], typer.Argument(metavar="GATE.yml...", help="The gate files.", show_default=False)],
    page: Annotated[Path, typer.Option("--output", "-o", metavar="FILE.html", help="The file to write.")] = Path(
        "report.html"
    ),
    variables: options.Variables = None,
    verbose: options.Verbose = False,
) -> None:
    """Write the history of one or more gates as one HTML file."""
    with exits.reporting(verbose=verbose):
        options.check_page(page)
        gates = [options.load_gate(file, variables, needs=("target",)) for file in files]
        with session.spark_for(*gates, verbose=verbose) as spark:
            from spark_quality.history.gathering import for_report
            from spark_quality.report.page import render

            page.write_text(render([for_report(spark, gate._spec) for gate in gates]), encoding="utf-8")
        typer.echo(f"Wrote {page}")
