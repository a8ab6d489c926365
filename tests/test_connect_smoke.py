"""One run over a real Spark Connect server. `make matrix` runs the behaviour tests there."""

import json
import os
import subprocess
import sys

import pytest

from tests.conftest import SMALL_AND_QUICK
from tests.matrix import servers
from tests.support import ids, stored

GATE = """
name: orders
source: {sql: SELECT id FROM range(3)}
target: {path: t}
rules: [{check: between, column: id, max: 1}]
"""


@pytest.mark.slow
def test_the_command_writes_over_spark_connect(tmp_path):
    (tmp_path / "g.yml").write_text(GATE)
    with servers.connect_server(tmp_path, SMALL_AND_QUICK) as url:
        # In a process of its own, since PySpark cannot hold a classic session and a remote one at once.
        command = [sys.executable, "-m", "spark_quality", "run", tmp_path / "g.yml", "--run-id", "a", "--json"]
        ran = subprocess.run(command, env=os.environ | {"SPARK_REMOTE": url}, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    assert json.loads(ran.stdout)["rows"]["written"] == 2
    assert (ids(stored(tmp_path / "t")), ids(stored(tmp_path / "t_quarantine"), "record")) == ([0, 1], ['{"id":2}'])
