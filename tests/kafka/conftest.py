"""A real Kafka broker on loopback. Spark's launcher fetches its jars and runs its classes, with no Spark session."""

import os
import socket
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

import pyspark
import pytest

from spark_quality.spark import local_spark

KAFKA = "org.apache.kafka:kafka_2.13:4.1.0"
SETTINGS = """
process.roles=broker,controller
node.id=1
listeners=PLAINTEXT://127.0.0.1:{0},CONTROLLER://127.0.0.1:{1}
advertised.listeners=PLAINTEXT://127.0.0.1:{0}
controller.listener.names=CONTROLLER
controller.quorum.voters=1@127.0.0.1:{1}
offsets.topic.replication.factor=1
log.dirs={2}
"""


def launcher(main, *arguments):
    home = Path(os.environ.get("SPARK_HOME") or Path(pyspark.__file__).parent)
    line = [home / "bin/spark-submit", "--packages", KAFKA, "--class", main, "spark-internal", *arguments]
    return {"args": line, "env": {**os.environ, "SPARK_HOME": str(home)}, "stderr": subprocess.STDOUT}


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    """The broker's address."""
    folder = tmp_path_factory.mktemp("kafka")
    with ExitStack() as stack:
        ports = [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(2)]
    settings, log = folder / "server.properties", folder / "broker.log"
    settings.write_text(SETTINGS.format(*ports, folder / "data"))
    with log.open("w") as output:
        formatting = launcher("kafka.tools.StorageTool", "format", "-t", "c3BhcmstcXVhbGl0eS0wMQ", "-c", settings)
        assert subprocess.run(**formatting, stdout=output).returncode == 0, log.read_text()[-3000:]
        process = subprocess.Popen(**launcher("kafka.Kafka", settings), stdout=output)
    try:
        for _ in range(600):
            with socket.socket() as probe:
                if process.poll() is not None or probe.connect_ex(("127.0.0.1", ports[0])) == 0:
                    break
            time.sleep(0.2)
        assert process.poll() is None, log.read_text()[-3000:]
        yield f"127.0.0.1:{ports[0]}"
    finally:
        process.kill()
        process.wait()


@pytest.fixture(scope="session")
def kafka_spark():
    """The command's own local Spark, with the connector."""
    session = local_spark.start(kafka=True)
    yield session
    session.stop()


@pytest.fixture
def send(kafka_spark, broker):
    """Send (key, value) pairs in order. Each part is text, bytes or None."""

    def literal(part):
        data = part.encode() if isinstance(part, str) else part
        return "CAST(NULL AS BINARY)" if data is None else f"X'{data.hex()}'"

    def send(topic, *messages):
        rows = ", ".join(f"({literal(key)}, {literal(value)})" for key, value in messages)
        writer = kafka_spark.sql(f"SELECT * FROM VALUES {rows} AS t(key, value)").coalesce(1).write.format("kafka")
        writer.option("kafka.bootstrap.servers", broker).option("topic", topic).save()

    return send
