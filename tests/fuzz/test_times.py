"""Any duration and any time format is read, or is a ConfigError."""

from datetime import timedelta

from hypothesis import strategies as st

from spark_quality import rules
from spark_quality.rules import durations
from spark_quality.sql import time_formats
from spark_quality.sql.reading import unbalanced
from tests.fuzz.budget import fuzz

UNITS = [*durations.SECONDS, *durations.MONTHS, "s", "ss", "min", "h", "d", "m", "y", ""]
PIECES = [
    *["yyyy", "yy", "MM", "MMM", "MMMM", "M", "dd", "d", "HH", "h", "hh", "a", "mm", "ss", "SSS", "XXX", "VV", "EEE"],
    *"[]'-/:. {$\\\n",
    "'T'",
    "''",
]


def test_durations():
    def read(typed):
        text = rules.Freshness(column="a", max_age=typed).max_age
        assert durations.duration(text) == text
        assert timedelta(seconds=durations.seconds(text)) >= timedelta()
        assert not unbalanced(durations.interval(text) + durations.period("a", text))

    counts = st.integers(-1, 10**10) | st.floats() | st.text(st.characters(categories=["N"]), max_size=3)
    typed = st.builds(
        "{}{}{}{}".format, counts, st.text(" \t", max_size=2), st.sampled_from(UNITS), st.text("sS", max_size=1)
    )
    fuzz(read, typed | st.text() | st.timedeltas() | st.none() | st.integers())


def test_time_formats():
    def read(pattern, kind):
        assert not unbalanced(time_formats.read("value", pattern, kind))

    patterns = st.lists(st.sampled_from(PIECES) | st.text(max_size=2), max_size=16).map("".join)
    optional = st.builds(lambda part, times: "yyyy" + f"[{part}]" * times, patterns, st.integers(0, 40))
    kinds = st.sampled_from(["date", "timestamp", "timestamp_ntz"])
    fuzz(read, patterns | patterns.map("yyyy".__add__) | optional, kinds)
