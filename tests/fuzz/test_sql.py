"""Any text is read and guarded as SQL, or is a ConfigError. No JVM is needed: the operands get made-up types."""

from datetime import datetime, timezone
from itertools import cycle, islice

from hypothesis import strategies as st
from pyspark.sql import types

from spark_quality.sql import reading, size
from spark_quality.sql.guards import guard
from tests.fuzz.budget import fuzz

NOW = datetime(2026, 1, 31, tzinfo=timezone.utc)
LEAVES = ["a", "b.c", "`x y`", "0", "1.5", "-1", "'s'", "'yyyy-MM-dd'", "NULL", "now()", "current_date", "*", "r'\\'"]
CALLS = [
    "abs",
    "int",
    "date",
    "decimal",
    "to_date",
    "to_timestamp",
    "unix_timestamp",
    "element_at",
    "mod",
    "pmod",
    "if",
    "nvl2",
    "coalesce",
    "sum",
    "cast",
]
OPERATORS = [
    "+",
    "-",
    "*",
    "/",
    "%",
    "div",
    "=",
    "<=>",
    "<",
    "AND",
    "OR",
    "||",
    "LIKE",
    "RLIKE",
    "IS",
    "IN",
    "BETWEEN",
    "NOT",
    "::",
    ".",
    "->",
    "AS",
    ",",
    "COLLATE",
    "ESCAPE",
    "OVER",
]
FORMS = [
    *("({0})", "-{0}", "NOT {0}", "{0}[{1}]", "{0} BETWEEN {1} AND {2}", "{0} NOT IN ({1}, {2})", "{0}::int"),
    *("CASE WHEN {0} THEN {1} ELSE {2} END", "CASE {0} WHEN {1} THEN {2} END", "CASE {0} END", "CASE {0} ELSE {1} END"),
    *("cast({0} AS decimal(5, 1))", "{0} IS NOT DISTINCT FROM {1}", "(SELECT {0} FROM t)", "{0} + INTERVAL 1 DAY"),
]
LOOSE = [*LEAVES, *CALLS, *OPERATORS, *"()[]'\"`;\\{}$", "CASE", "WHEN", "THEN", "ELSE", "END", "INTERVAL", "--", "/*"]
TYPES = [
    *(None, types.IntegerType(), types.LongType(), types.StringType(), types.DoubleType(), types.DecimalType(38, 2)),
    *(
        types.DateType(),
        types.TimestampType(),
        types.BooleanType(),
        types.NullType(),
        types.ArrayType(types.LongType()),
    ),
]


def compounds(inner):
    return st.one_of(
        st.builds(str.format, st.sampled_from(FORMS), inner, inner, inner),
        st.builds("{} {} {}".format, inner, st.sampled_from(OPERATORS), inner),
        st.builds("{}({})".format, st.sampled_from(CALLS), st.lists(inner, max_size=4).map(", ".join)),
    )


def repeated(form, times):
    text = "a"
    for _ in range(times):
        text = form.format(text, "b", "1")
    return text


SOUP = st.lists(st.sampled_from(LOOSE) | st.text(max_size=3), max_size=12).map(" ".join)
DEEP = st.builds(repeated, st.sampled_from([*FORMS, "abs({0})", "{0} + {1}", "{1} / ({0})"]), st.integers(0, 400))
EXPRESSIONS = st.recursive(st.sampled_from(LEAVES), compounds, max_leaves=12)


def test_the_guard():
    def read(text, dtypes):
        size.past_a_limit(text)
        reading.unbalanced(text)
        reading.column_paths(text)
        reading.syntax_error(text)
        guard(reading.at_time(text, NOW), lambda texts: list(islice(cycle(dtypes), len(texts))))

    texts = st.one_of(EXPRESSIONS, EXPRESSIONS.map("({})".format), SOUP, compounds(SOUP), DEEP)
    fuzz(read, texts, st.lists(st.sampled_from(TYPES), min_size=1, max_size=5))
