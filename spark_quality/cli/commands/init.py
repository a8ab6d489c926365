import os
import re
from datetime import datetime, timezone
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from spark_quality import sql
from spark_quality.cli import exits, options, output, session
from spark_quality.errors import ConfigError
from spark_quality.report.wording import counted

if TYPE_CHECKING:
    from spark_quality.config.models import Source

_SECRET = re.compile(r"secret|password|token|credential|\.key\b|\.sas\b", re.IGNORECASE)


def init(
    source: Annotated[
        str, typer.Argument(metavar="SOURCE", help="A CSV, JSON, Parquet or Delta path.", show_default=False)
    ],
    table: Annotated[bool, typer.Option("--table", help="SOURCE is the name of a table.")] = False,
    file_format: Annotated[
        str | None,
        typer.Option("--format", metavar="FORMAT", help="csv, json, parquet or delta, if the name hides it."),
    ] = None,
    pairs: Annotated[
        list[str] | None, typer.Option("--option", metavar="K=V", help="An option of the source. Repeatable.")
    ] = None,
    name: Annotated[str | None, typer.Option("--name", metavar="NAME", help="The gate's name.")] = None,
    file: Annotated[
        Path | None, typer.Option("--output", metavar="FILE", help="Write a new file, instead of printing it.")
    ] = None,
    verbose: options.Verbose = False,
) -> None:
    """Profile data, and suggest a gate file with types and rules."""
    from spark_quality import sources
    from spark_quality.config.draft import literal
    from spark_quality.config.models import absolute
    from spark_quality.config.source_options import Options
    from spark_quality.gate import Gate
    from spark_quality.profiling import gate_file, personal

    with exits.reporting(verbose=verbose):
        if file:
            _check_new(file)
        given = {"table" if table else "path": source, "format": file_format, "options": _options(pairs or [])}
        given = {key: value for key, value in given.items() if value}
        gate = Gate.from_dict(literal({"name": "init" if name is None else name, "source": given}))
        origin = gate._spec.source
        assert origin is not None
        if origin.file_format in ("csv", "json"):
            Options(origin)
        with session.spark_for(gate, verbose=verbose) as spark:
            from spark_quality.profiling.measuring import measure

            output.log.info("Reading %s", origin)
            try:
                frame = sources.read(spark, origin)
            except ConfigError as error:
                raise ConfigError(f"{error}\nGive init an option as --option K=V, and a format as --format.") from None
            if any(map(personal.is_address, frame.columns)):
                raise ConfigError(
                    f"{origin} has an email address as a column name. With no header: --option header=false"
                )
            output.log.info("Profiling")
            profile = measure(frame, datetime.now(timezone.utc))

        name, folder = name or _name_of(origin), str(file.parent) if file else "."
        target = f"lake/{_slug(name)}"
        target += "_checked" if absolute(target, folder) == origin.path else ""
        made = gate_file.compose(profile, name, _as_written(given, folder), target, is_csv=origin.file_format == "csv")
        if file:
            with file.open("x", encoding="utf-8") as stream:
                stream.write(made.text)
        else:
            typer.echo(made.text.encode(), nl=False)
        found = f"{counted(profile.rows, 'row')}, {counted(len(made.defects), 'likely defect')}"
        output.log.info("%s", f"Wrote {file}: {found}" if file else found)
        for defect in made.defects:
            output.tell(f"  - {defect}", "yellow")


def _check_new(file: Path) -> None:
    if os.path.lexists(file):
        raise ConfigError(f"{file} exists, and init never replaces a file: give another --output")
    if not (file.parent.is_dir() and os.access(file.parent, os.W_OK)):
        raise ConfigError(f"{file} cannot be written: give a file in a folder that exists")


def _options(pairs: list[str]) -> dict[str, str]:
    parts = [pair.partition("=") for pair in pairs]
    if not all(key and equals for key, equals, _ in parts):
        raise ConfigError("--option takes NAME=VALUE, as in --option nullValue=NA")
    if len({key for key, _, _ in parts}) < len(parts):
        raise ConfigError("--option names one option twice")
    return {key: value for key, _, value in parts}


def _slug(text: str) -> str:
    return re.sub(r"\W+", "_", text).strip("_") or "data"


def _name_of(source: "Source") -> str:
    """The table's own name, or the last part of the path that has one: `orders/*.csv` gives `orders`."""
    if source.table:
        return _slug(sql.name_parts(source.table)[-1])
    stems = [re.split(r"[.*?\[{]", part)[0] for part in str(source).split("/")]
    return _slug(next(filter(None, reversed(stems)), ""))


def _as_written(source: dict[str, Any], folder: str) -> dict[str, Any]:
    """The source without secrets, and with a relative path that starts at the gate file's folder."""
    from spark_quality.redaction import without_credentials

    written = dict(source)
    if path := source.get("path"):
        is_fixed = re.match(r"[/~]|[A-Za-z][\w+.-]+:/", path)
        written["path"] = without_credentials(path) if is_fixed else os.path.relpath(path, folder)
    kept = {key: value for key, value in written.pop("options", {}).items() if not _SECRET.search(key)}
    if kept != source.get("options", {}) or without_credentials(path or "") != (path or ""):
        output.log.warning("Secrets are left out of the file: add them to its source as ${env:NAME}")
    return {**written, "options": kept} if kept else written
