"""Install outside the checkout and run a gate file. Each test starts a JVM of its own."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from importlib import metadata
from pathlib import Path
from zipfile import ZipFile

import pytest
from deltalake import DeltaTable

ROOT = Path(__file__).parents[1]
QUICK_START = "-XX:TieredStopAtLevel=1 -XX:+UseParallelGC"


def call(*line, expect=0, **environment):
    done = subprocess.run(line, capture_output=True, text=True, env={**os.environ, **environment})
    assert done.returncode == expect, done.stdout[-3000:] + done.stderr[-3000:]
    return done


@pytest.fixture(autouse=True)
def _beside_a_copy_of_the_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    shutil.copytree(ROOT / "spark_quality", "project/spark_quality", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, "project")
    Path("orders.csv").write_text("id,status\n1,paid\n2,\n")


def save_gate(keys, action):
    rule = {"check": "not_null", "column": "status", "action": action}
    Path("g.yml").write_text(json.dumps({"name": "g", "source": {"path": "orders.csv"}, **keys, "rules": [rule]}))


def statuses(table):
    return DeltaTable(table).to_pyarrow_table(columns=["status"], engine="datafusion")["status"].to_pylist()


def install(requirement):
    """Into a new environment, with the dependencies that the package declares and no others."""
    call(sys.executable, "-m", "venv", "--without-pip", "env")
    call(sys.executable, "-m", "pip", "--python", "env/bin/python", "install", "--no-compile", requirement)
    shutil.rmtree("project")


def lend_spark():
    """Link to this environment's Spark, which is too large to install again."""
    (packages,) = Path("env").glob("lib/*/site-packages")
    for pattern in ("pyspark*", "py4j*", "delta", "delta_spark*", "importlib_metadata*", "zipp*"):
        for path in Path(sysconfig.get_path("purelib")).glob(pattern):
            (packages / path.name).symlink_to(path)


@pytest.mark.slow
def test_a_wheel_runs_a_gate_on_a_local_catalog():
    call(sys.executable, "-m", "build", "--wheel", "--outdir", "dist", "project")
    (wheel,) = Path("dist").glob("*.whl")
    assert {"spark_quality/py.typed", "spark_quality/report/templates/page.css"} < set(ZipFile(wheel).namelist())
    install(wheel)
    save_gate({"target": {"table": "silver.orders"}}, "drop")
    (complaint,) = call("env/bin/spark-quality", "run", "g.yml", expect=1).stderr.splitlines()
    assert 'pip install ".[spark]"' in complaint

    lend_spark()
    ran = call("env/bin/spark-quality", "run", "g.yml", "--json", SPARK_SUBMIT_OPTS=QUICK_START)
    assert json.loads(ran.stdout)["rows"]["dropped"] == 1
    assert all(line.partition(" s  ")[0].strip().replace(".", "").isdigit() for line in ran.stderr.splitlines())
    assert statuses("spark-warehouse/silver.db/orders") == ["paid"]
    assert Path("metastore_db").is_dir()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("job", "shown"),
    [
        ("run_gate.py g.yml", "STOPPED  g: no data was written"),
        ("stream_gate.py g.yml --checkpoint c", "batch 0  STOPPED"),
    ],
    ids=["run", "stream"],
)
def test_a_git_url_runs_a_gate_under_spark_submit(tmp_path, job, shown):
    git = ("git", "-C", "project", "-c", "user.name=test", "-c", "user.email=test@example.com")
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--no-verify", "--message", "All"]):
        call(*git, *step)
    install(f"git+{(tmp_path / 'project').as_uri()}")
    lend_spark()
    save_gate({"source": {"path": "*.csv"}, "target": {"path": "lake/orders"}}, "stop")
    spark = metadata.distribution("pyspark")
    delta = f"io.delta:delta-spark_{spark.version.rpartition('.')[0]}_2.13:{metadata.version('delta-spark')}"
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.databricks.delta.snapshotPartitions": "1",
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
    }
    home = Path(spark.locate_file("pyspark"))
    submitted = call(
        *(home / "bin/spark-submit", "--master", "local[2]", "--packages", delta),
        *(part for key, value in settings.items() for part in ("--conf", f"{key}={value}")),
        *(ROOT / "jobs" / job.split()[0], *job.split()[1:]),
        expect=3,
        SPARK_HOME=str(home),
        PYSPARK_PYTHON=str(tmp_path / "env/bin/python"),
        PYSPARK_DRIVER_PYTHON=str(tmp_path / "env/bin/python"),
        SPARK_SUBMIT_OPTS=QUICK_START,
    )
    assert shown in submitted.stdout
    assert statuses("lake/orders_runs") == ["stopped"]
