"""Delta's commit on a local file system is atomic only within one JVM. Two processes can both write one version, which
loses a commit or leaves a log that fails its checksum. So they take turns."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from pyspark.sql import SparkSession

from spark_quality.spark import jvm


@contextmanager
def held(spark: SparkSession, path: str | None) -> Iterator[None]:
    """Lock the folder of a local table. The lock ends with its process. A file system that has no locks gets none."""
    with ExitStack() as stack:
        if folder := jvm.local_folder(spark, path):
            with suppress(ImportError, OSError):
                import fcntl

                os.makedirs(folder, exist_ok=True)
                stack.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
                fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
