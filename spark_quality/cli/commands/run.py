from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from spark_quality.cli import exits, options, output, session
from spark_quality.errors import ConfigError, JobStopped
from spark_quality.spark.errors import safe_message


def run(
    file: options.GateFile,
    run_id: Annotated[str | None, typer.Option(metavar="ID", help="Name the batch, so that it lands once.")] = None,
    rerun: Annotated[bool, typer.Option("--rerun", help="Repeat a landed run of an overwrite or merge gate.")] = False,
    variables: options.Variables = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Store nothing, and list the bad records.")] = False,
    limit: Annotated[int | None, typer.Option(metavar="N", min=1, help="With --dry-run, judge only N rows.")] = None,
    as_of: options.AsOf = None,
    report: Annotated[Path | None, typer.Option(metavar="FILE.html", help="Write a report, also on a stop.")] = None,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Read the gate's source, judge it, and route its rows."""
    from spark_quality.cli import records

    with exits.reporting(verbose=verbose, as_json=as_json):
        if limit and not dry_run:
            raise ConfigError("--limit goes with --dry-run: a real run takes the whole batch")
        if rerun and run_id is None:
            raise ConfigError("--rerun goes with --run-id, which names the run to repeat")
        if report:
            options.check_page(report)
        clock = None if as_of is None else options.moment(as_of)
        gate = options.load_gate(file, variables, needs=("source",) if dry_run else ("source", "target"))
        with session.spark_for(gate, verbose=verbose, writes=not dry_run) as spark:
            from spark_quality.runs import failures, kinds
            from spark_quality.runs.inputs import read_source

            output.log.info("Reading %s", gate._spec.source)
            request = kinds.Request(run_id=run_id, source=str(gate._spec.source))
            with nullcontext() if dry_run else failures.announced(spark, gate._spec, request=request):
                batch = read_source(spark, gate._spec)
            try:
                if dry_run:
                    result = gate.dry_run(batch.limit(limit) if limit else batch, as_of=clock)
                else:
                    result = gate.write(batch, run_id=run_id, rerun=rerun, as_of=clock, source=str(gate._spec.source))
            except JobStopped as stop:
                result = stop.result
            if result.violations is not None and not as_json:
                output.show(records.render(result.violations, gate._spec))
            output.show_result(result, as_json=as_json)
            if report:
                try:
                    report.write_text(gate.report(spark, result), encoding="utf-8")
                    output.log.info("Wrote %s", report)
                except Exception as error:  # The exit status stays the run's, or a scheduler would repeat it.
                    output.log.warning("The report was not written: %s", safe_message(error))
        exits.finish(result)
