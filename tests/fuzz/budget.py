"""Run a fuzz target until it has used FUZZ_SECONDS of CPU time."""

import os
import time
from contextlib import suppress

from hypothesis import given, settings
from hypothesis import strategies as st

from spark_quality import SparkQualityError

SECONDS = float(os.environ.get("FUZZ_SECONDS", 600))


def fuzz(target, *strategies):
    """Each input must end in a result or in one of our errors. Hypothesis shrinks and prints one that does not."""
    tried = 0

    @settings(derandomize=False, max_examples=200, print_blob=True)
    @given(st.tuples(*strategies))
    def attempt(inputs):
        nonlocal tried
        tried += 1
        with suppress(SparkQualityError):
            target(*inputs)

    end = time.process_time() + SECONDS
    while time.process_time() < end:
        attempt()
    print(f"{tried:,} inputs")
