"""How results and errors become messages and an exit status."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

import typer

from spark_quality.cli import output
from spark_quality.errors import ConfigError, JobStopped, SparkQualityError
from spark_quality.results import RunResult
from spark_quality.spark.errors import safe_message

DONE, FAILED, BAD_USAGE, STOPPED = 0, 1, 2, 3


def finish(result: RunResult) -> NoReturn:
    raise typer.Exit({"succeeded": DONE, "failed": FAILED, "stopped": STOPPED}[result.status])


@contextmanager
def reporting(*, verbose: bool = False, as_json: bool = False) -> Iterator[None]:
    """Wrap the body of a command: show its progress, and end it in order on a stop or an error."""
    try:
        with output.progress():
            yield
    except (typer.Exit, typer.Abort, BrokenPipeError):
        raise
    except JobStopped as stop:
        output.show_result(stop.result, as_json=as_json)
        finish(stop.result)
    except Exception as error:
        if verbose:
            _print_trace(error)
        output.tell(str(error) if isinstance(error, SparkQualityError) else safe_message(error), "red")
        raise typer.Exit(BAD_USAGE if isinstance(error, ConfigError) else FAILED) from None


def _print_trace(error: BaseException) -> None:
    """Print a traceback, including the causes that the library hides because they may quote rows."""
    link: BaseException | None = error
    while link is not None:
        link.__suppress_context__ = False
        link = link.__context__
    traceback.print_exception(error)
