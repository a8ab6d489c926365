"""The commands under `spark-quality quarantine`."""

import json
from collections.abc import Callable
from dataclasses import asdict
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import Annotated, Any

import typer

from spark_quality import sql
from spark_quality.cli import exits, options, output, session
from spark_quality.errors import ConfigError
from spark_quality.report.wording import counted
from spark_quality.sql import reading

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Review, replay and remove quarantined records.")

Where = Annotated[str | None, typer.Option(metavar="SQL", help="A condition on the record's own columns.")]
Run = Annotated[str | None, typer.Option(metavar="ID", help="Only the records of this run.")]
Rule = Annotated[str | None, typer.Option(metavar="NAME", help="Only the records that broke this rule.")]
Since = Annotated[str | None, typer.Option(metavar="TIME", help="From this time (2026-01-31, in UTC) or age (7d).")]
Until = Annotated[str | None, typer.Option(metavar="TIME", help="Before this time or age.")]
By = Annotated[str | None, typer.Option(metavar="NAME", help="Who resolves them. Default: Spark's current user.")]


def _age(text: str) -> timedelta | None:
    from spark_quality.rules import durations

    try:  # A gate file takes a bare unit for one of it. Here it is more likely "${DAYS}d" with DAYS unset.
        return timedelta(seconds=durations.seconds(durations.duration(text))) if text.strip()[:1].isdigit() else None
    except ValueError:
        return None


def _moment(text: str | None) -> datetime | None:
    if text is None:
        return None
    age = _age(text)
    return options.moment(text) if age is None else datetime.now(timezone.utc) - age


def _condition(where: Where, run_id: Run, rule: Rule, since: Since, until: Until) -> str | None:
    terms = [reading.condition(where)] if where is not None else []
    terms += [f"_dq_run_id = {sql.text(run_id)}"] if run_id is not None else []
    terms += [f"array_contains(_dq_violations.rule, {sql.text(rule)})"] if rule is not None else []
    for operator, moment in ((">=", _moment(since)), ("<", _moment(until))):
        terms += [f"_dq_recorded_at {operator} {sql.timestamp(moment)}"] if moment else []
    return " AND ".join(terms) or None


@app.command("list")
def list_records(
    file: options.GateFile,
    where: Where = None,
    run_id: Run = None,
    rule: Rule = None,
    since: Since = None,
    until: Until = None,
    flagged: Annotated[bool, typer.Option("--flagged", help="List the flagged records instead.")] = False,
    top: Annotated[int, typer.Option(metavar="N", min=1, max=1000, help="Values to show for each rule.")] = 10,
    variables: options.Variables = None,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Group the pending records by rule and offending value."""
    from spark_quality.cli import quarantine_output

    with exits.reporting(verbose=verbose):
        condition = _condition(where, run_id, rule, since, until)
        with session.opened(file, variables, verbose) as (gate, spark):
            from spark_quality.quarantine.backlog import listed

            backlog = listed(spark, gate._spec, condition, flagged=flagged, top=top)
        if as_json:
            typer.echo(json.dumps(asdict(backlog), indent=2))
        else:
            output.show(quarantine_output.backlog(backlog, "flagged" if flagged else "pending"))


@app.command()
def export(
    file: options.GateFile,
    sheet: Annotated[Path, typer.Argument(metavar="FILE.csv", help="A new file.", show_default=False)],
    where: Where = None,
    run_id: Run = None,
    rule: Rule = None,
    since: Since = None,
    until: Until = None,
    variables: options.Variables = None,
    verbose: options.Verbose = False,
) -> None:
    """Write the pending records to a file, to edit in a spreadsheet and pass to replay --from."""
    with exits.reporting(verbose=verbose):
        condition = _condition(where, run_id, rule, since, until)
        with session.opened(file, variables, verbose) as (gate, spark):
            typer.echo(f"Exported {counted(gate.export(spark, sheet, where=condition), 'record')} to {sheet}")


def _fix(pairs: list[str]) -> Callable[[Any], Any]:
    settings = [[part.strip() for part in pair.partition("=")[::2]] for pair in pairs]
    if any(not name or not value or reading.unbalanced(value) for name, value in settings):
        raise ConfigError("""--set takes COLUMN=SQL, as in --set "currency='USD'" """.rstrip())

    def fix(records: Any) -> Any:
        from pyspark.sql.functions import expr

        return records.withColumns({name: expr(sql.enclosed(value)) for name, value in settings})

    return fix


@app.command()
def replay(
    file: options.GateFile,
    where: Where = None,
    run_id: Run = None,
    rule: Rule = None,
    since: Since = None,
    until: Until = None,
    sets: Annotated[list[str] | None, typer.Option("--set", metavar="COLUMN=SQL", help="Correct a column.")] = None,
    sheet: Annotated[Path | None, typer.Option("--from", metavar="FILE.csv", help="An edited export.")] = None,
    afresh: Annotated[bool, typer.Option("--afresh", help="Leave out the corrections of earlier replays.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Store nothing, and list what would still fail.")] = False,
    by: By = None,
    variables: options.Variables = None,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Send pending records through today's rules, and load those that pass."""
    from spark_quality.cli import records

    with exits.reporting(verbose=verbose, as_json=as_json):
        condition, fix = _condition(where, run_id, rule, since, until), _fix(sets) if sets else None
        with session.opened(file, variables, verbose) as (gate, spark):
            result = gate.replay(spark, where=condition, fix=fix, edits=sheet, afresh=afresh, dry_run=dry_run, by=by)
            if result.violations is not None and not as_json:
                output.show(records.render(result.violations, gate._spec))
            output.show_result(result, as_json=as_json)


@app.command()
def discard(
    file: options.GateFile,
    note: Annotated[str, typer.Option(metavar="TEXT", help="Why.", show_default=False)],
    where: Where = None,
    run_id: Run = None,
    rule: Rule = None,
    since: Since = None,
    until: Until = None,
    by: By = None,
    variables: options.Variables = None,
    verbose: options.Verbose = False,
) -> None:
    """Mark pending records as discarded."""
    with exits.reporting(verbose=verbose):
        if (condition := _condition(where, run_id, rule, since, until)) is None:
            raise ConfigError("Choose the records to discard; for all that are pending, pass --where true")
        with session.opened(file, variables, verbose) as (gate, spark):
            typer.echo(f"Discarded {counted(gate.discard(spark, where=condition, note=note, by=by), 'record')}")


@app.command()
def purge(
    file: options.GateFile,
    older_than: Annotated[str, typer.Option(metavar="AGE", help="Such as 90d, 12h or '6 months'.", show_default=False)],
    pending: Annotated[bool, typer.Option("--pending", help="Delete old pending records too.")] = False,
    runs: Annotated[bool, typer.Option("--runs", help="Delete the old run records that nothing needs.")] = False,
    variables: options.Variables = None,
    verbose: options.Verbose = False,
) -> None:
    """Delete old resolved records, flagged records and stop samples."""
    from spark_quality.cli import quarantine_output

    with exits.reporting(verbose=verbose):
        if (age := _age(older_than)) is None:
            raise ConfigError("--older-than takes a number and a unit, as in 90d, 12h or '6 months'")
        with session.opened(file, variables, verbose) as (gate, spark):
            output.show(quarantine_output.removed(gate.purge(spark, older_than=age, pending=pending, runs=runs)))


@app.command()
def erase(
    file: options.GateFile,
    where: Annotated[str, typer.Option(metavar="SQL", help="A condition on the record's own columns.")],
    variables: options.Variables = None,
    verbose: options.Verbose = False,
) -> None:
    """Delete matching records from quarantine, flagged and stop samples, whatever their status."""
    from spark_quality.cli import quarantine_output

    with exits.reporting(verbose=verbose), session.opened(file, variables, verbose) as (gate, spark):
        output.show(quarantine_output.removed(gate.erase(spark, where=where)))
        typer.echo("The target is not touched.")
