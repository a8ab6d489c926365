"""What a machine needs to run Spark. Each lack is one line with its remedy."""

import os
import re
import shutil
import subprocess
from importlib.util import find_spec

from spark_quality.errors import SparkQualityError

_OLDEST_JAVA = 17
_GET_JAVA = f"install a JDK, version {_OLDEST_JAVA} or later, and put it on PATH or point JAVA_HOME at it."


def need_package(module: str) -> None:
    if find_spec(module) is None:
        raise SparkQualityError(
            f'Spark with Delta is not installed (no module {module}): run pip install ".[spark]" '
            "in the spark-quality checkout, or use spark-submit."
        )


def need_java() -> None:
    """Look for Java where Spark's launcher does."""
    home = os.environ.get("JAVA_HOME")
    java = shutil.which("java", path=os.path.join(home, "bin") if home else None)
    answer = java and subprocess.run([java, "-version"], capture_output=True, text=True, errors="replace").stderr
    version = re.search(r'version "(?:1\.)?(\d+)', answer or "")
    if version is None:
        raise SparkQualityError(f"No working Java is {'in JAVA_HOME' if home else 'on PATH'}: {_GET_JAVA}")
    if int(version[1]) < _OLDEST_JAVA:
        raise SparkQualityError(f"Java {version[1]} is too old for Spark: {_GET_JAVA}")
