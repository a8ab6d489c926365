from pathlib import Path
from typing import Annotated

import typer

from spark_quality.cli import exits, options
from spark_quality.errors import ConfigError
from spark_quality.report.wording import counted, printable


def validate(
    files: Annotated[list[Path], typer.Argument(metavar="GATE.yml...", help="The gate files.", show_default=False)],
    variables: options.Variables = None,
) -> None:
    """Report every error in gate files, without starting Spark."""
    from spark_quality.config import loading

    with exits.reporting():
        values = options.variables_of(variables)
        faults = []
        for file in files:
            try:
                spec = loading.from_file(file, values, thorough=True)
                for source in (spec.source, *spec.references.values()):
                    if source and source.file_format in ("csv", "json"):
                        from spark_quality.config.source_options import Options

                        Options(source)
            except ConfigError as error:
                faults.append(str(error))
            else:
                typer.echo(printable(f"{file}: valid, gate {spec.name} with {counted(len(spec.rules), 'rule')}"))
        if faults:
            raise ConfigError("\n".join(faults))
