from spark_quality.cli import exits
from spark_quality.cli.commands.imports import shared


def gx(file: shared.File, action: shared.Action = "stop", skip_unsupported: shared.Skip = False) -> None:
    """Print a gate file with the expectations of a Great Expectations 0.18 or 1.x suite."""
    from spark_quality.interop.gx import translate

    with exits.reporting():
        shared.show(translate(file, action), skip=skip_unsupported)
