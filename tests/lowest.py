"""For `make lowest`. As a program it prints the lowest versions that we allow; as a plugin it skips tests on Spark."""

import re
from importlib import metadata

import pytest

NOT_FOR_USERS = re.compile(r"""extra == ['"](test|matrix|lint)['"]""")


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    code = getattr(getattr(item, "function", None), "__code__", None)
    if "spark" in item.fixturenames or (code and "getfixturevalue" in code.co_names):
        pytest.skip("it needs a JVM")


if __name__ == "__main__":
    for requirement in metadata.requires("spark-quality"):
        if (bound := re.search(r">=([\d.]+)", requirement.partition(";")[0])) and not NOT_FOR_USERS.search(requirement):
            print(f"{re.match(r'[A-Za-z0-9._-]+', requirement)[0]}=={bound[1]}")
