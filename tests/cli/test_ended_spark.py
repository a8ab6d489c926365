"""What is said when the JVM dies. Each case needs a Spark of its own."""

import subprocess
import sys

import pytest

# The rule's condition is asked for during the run, and ends the JVM that this process started.
JOB = """
import psutil, sys
import spark_quality as sq
from spark_quality.cli import main

class Fatal(sq.rules.Custom):
    check = "fatal"

    def condition(self):
        for jvm in psutil.Process().children():
            jvm.kill()
            jvm.wait()
        return "id / id > 0"

if sys.argv[1] == "run":
    main()
gate = sq.Gate.from_yaml("g.yml")
try:
    gate.dry_run(sq.spark_session().range(3))
except sq.SparkQualityError as error:
    print(error)
"""


@pytest.mark.slow
@pytest.mark.parametrize("arguments", [["run", "g.yml"], ["python"]], ids=["command", "python"])
def test_a_dead_jvm_is_named_with_its_remedy(tmp_path, arguments):
    (tmp_path / "in.csv").write_text("id\n1\n")
    (tmp_path / "g.yml").write_text("{name: g, source: {path: in.csv}, target: {path: t}, rules: [{check: fatal}]}")
    ended = subprocess.run([sys.executable, "-c", JOB, *arguments], cwd=tmp_path, capture_output=True, text=True)
    is_command = arguments[0] == "run"
    said = ended.stderr if is_command else ended.stdout
    assert ended.returncode == int(is_command), ended.stderr
    assert [word for word in ("Spark ended", "SPARK_DRIVER_MEMORY", "--verbose") if word not in said] == []
    assert [word for word in ("Traceback", "Connection refused") if word in said] == []
    assert not is_command or "of gate g failed: Spark ended" in said.splitlines()[-1]
