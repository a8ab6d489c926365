import subprocess

import pytest

from tests.released import source


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    """A folder with the package as it was released."""
    try:
        return source.check_out(tmp_path_factory.mktemp("release"))
    except (subprocess.CalledProcessError, FileNotFoundError):
        pytest.skip(f"This needs git, and a clone that has the commit {source.RELEASE}")
