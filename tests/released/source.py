"""Run another copy of the package, such as a release, in this process and its Spark session."""

import io
import shutil
import subprocess
import sys
import tarfile
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

ROOT = Path(__file__).parents[2]
RELEASE = "1c7f229"


def check_out(folder):
    """Put the release's package into the folder. This needs a clone with its history."""
    command = ["git", "archive", RELEASE, "spark_quality"]
    archive = subprocess.run(command, cwd=ROOT, capture_output=True, check=True).stdout
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder)
    return folder


def changed_copy(folder, insertions):
    """Put today's package into the folder. `insertions` maps a file to one of its lines and a new line to follow."""
    package = shutil.copytree(ROOT / "spark_quality", folder / "spark_quality")
    for name, (existing, new) in insertions.items():
        text = (package / name).read_text()
        assert text.count(f"{existing}\n") == 1
        (package / name).write_text(text.replace(f"{existing}\n", f"{existing}\n{new}\n"))
    return folder


def _take_modules():
    return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] == "spark_quality"}


@contextmanager
def imported_from(folder):
    """Within the block, each import of `spark_quality` finds the copy in this folder."""
    own = _take_modules()
    sys.path.insert(0, str(folder))
    try:
        package = import_module("spark_quality")
        assert Path(package.__file__).is_relative_to(folder)
        yield package
    finally:
        sys.path.remove(str(folder))
        _take_modules()
        sys.modules.update(own)
