import logging
import os
import sys
import time
import uuid
from contextlib import contextmanager
from importlib import metadata

import pytest
from hypothesis import HealthCheck, settings

os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable, TZ="UTC")
time.tzset()

settings.register_profile("quick", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)
settings.load_profile("quick")

SMALL_AND_QUICK = {
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.memory": "3g",
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseParallelGC -XX:ReservedCodeCacheSize=512m",
    "spark.sql.codegen.cache.maxEntries": "2000",
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.shuffle.partitions": "2",
    "spark.databricks.delta.snapshotPartitions": "1",
    "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
}

# On tables of a few rows, much of the time goes into generating code and planning again. These settings save that.
FOR_TINY_TABLES = {
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.shuffle.partitions": "1",
    "spark.sql.constraintPropagation.enabled": "false",
    "spark.sql.ui.explainMode": "simple",
    "spark.sql.maxPlanStringLength": "200",
}
AS_IN_PRODUCTION = ("chaos", "kafka", "peers", "test_cost.py", "test_pinned.py", "test_write.py", "test_flights.py")

PLATFORMS = ("local", "spark35", "connect", "serverless", "cluster", "s3")


def pytest_addoption(parser):
    parser.addoption("--platform", choices=PLATFORMS, default="local", help="the kind of Spark that the tests get")
    parser.addoption("--steps", type=int, default=8, help="how many steps the model of a table's life takes")
    parser.addoption("--life-seed", type=int, default=7, help="which steps it takes")
    parser.addoption("--matrix", action="store_true", help="run only the tests that are marked for the platform")


def pytest_configure(config):
    if config.getoption("platform") == "spark35" and not metadata.version("pyspark").startswith("3.5."):
        raise pytest.UsageError("This Python has no Spark 3.5: run make matrix-spark35")


def pytest_ignore_collect(collection_path, config):
    return (collection_path == config.rootpath / "tests/matrix" and not config.getoption("matrix")) or None


def pytest_collection_modifyitems(config, items):
    """The nearest `matrix` marker names a test's platforms. A bare one means all that give the tests a session."""
    platform = config.getoption("platform")

    def is_wanted(item):
        marker = item.get_closest_marker("matrix")
        return marker is not None and (platform in marker.args if marker.args else platform != "cluster")

    if config.getoption("matrix"):
        config.hook.pytest_deselected(items=[item for item in items if not is_wanted(item)])
        items[:] = filter(is_wanted, items)


@pytest.fixture(scope="session")
def platform(request):
    return request.config.getoption("platform")


@pytest.fixture(scope="session")
def spark(platform, tmp_path_factory):
    """The one session of the suite."""
    from pyspark.sql import SparkSession

    for noisy in ("SQLQueryContextLogger", "DataFrameQueryContextLogger"):
        logging.getLogger(noisy).disabled = True
    folder = tmp_path_factory.mktemp("spark")
    if platform in ("connect", "serverless"):
        from tests.matrix import servers

        with servers.connect_server(folder, SMALL_AND_QUICK, serverless=platform == "serverless") as url:
            session = SparkSession.builder.remote(url).getOrCreate()
            yield session
            session.stop()
    elif platform == "s3":
        from tests.matrix import s3

        with s3.serving(folder) as bucket, classic_session(bucket, s3.connector()) as session:
            yield session
    else:
        with classic_session({"spark.sql.warehouse.dir": str(folder)}) as session:
            yield session


@contextmanager
def classic_session(more, *packages):
    from delta import configure_spark_with_delta_pip
    from pyspark.sql import SparkSession

    builder = SparkSession.builder.master("local[2]").config(map=SMALL_AND_QUICK | more)
    with configure_spark_with_delta_pip(builder, list(packages)).getOrCreate() as session:
        session.sparkContext.setLogLevel("OFF")
        yield session


@pytest.fixture
def tmp_path(tmp_path, platform):
    """On S3, a place in the bucket."""
    if platform != "s3":
        return tmp_path
    from tests.matrix import s3

    return s3.Place(f"s3a://{s3.BUCKET}/{uuid.uuid4().hex}")


@pytest.fixture(autouse=True)
def tiny_tables(request, platform):
    """Speed up the tests that store tables. The matrix, and tests of rules alone, run on Spark's own settings."""
    stores_tables = {"spark", "tmp_path"} <= set(request.fixturenames)
    if platform != "local" or not stores_tables or set(AS_IN_PRODUCTION) & set(request.path.parts):
        yield
        return
    settings = request.getfixturevalue("spark").conf
    before = {key: settings.get(key) for key in FOR_TINY_TABLES}
    for key, value in FOR_TINY_TABLES.items():
        settings.set(key, value)
    yield
    for key, value in before.items():
        settings.set(key, value)


@pytest.fixture(params=["true", "false"], ids=["ansi", "not_ansi"])
def ansi(request, spark):
    """Run the test with ANSI mode on, and again with it off."""
    spark.conf.set("spark.sql.ansi.enabled", request.param)
    yield
    spark.conf.unset("spark.sql.ansi.enabled")
