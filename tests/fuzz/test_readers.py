"""Any bytes that the CSV or JSON reader is given end in rows, or in one of our errors."""

import os
import time
from contextlib import suppress

from hypothesis import given, seed, settings
from hypothesis import strategies as st
from pyspark.sql.types import StructType

import spark_quality as sq
from spark_quality import sources
from spark_quality.config.models import Source

SECONDS = float(os.environ.get("FUZZ_SECONDS", "600"))

CSV_FILES = [
    'id,name,amount\n1,"Zoë, ""Z""",5.20\n2,,\n3,"two\nlines",7\n',
    '\ufeffid;name;amount\r\n1;Köln;"1.234,50"\r\n2;Oslo\r\n',
    "Sales report,,,\nid,city,amount,\n1,Oslo,5,\n# the end\n",
    "id\tto.city\t`a b`\n1\t'it\\'s'\t${x}\n",
]
CSV_OPTIONS = {
    "sep": [";", "\\t", "||", " ", "\\", "é"],
    "quote": ["", "'", "$"],
    "escape": ["\\"],
    "comment": ["#"],
    "header": [False],
    "skipRows": [1],
    "padShortRows": [True],
    "multiLine": [False],
    "nullValue": ["NA"],
    "ignoreLeadingWhiteSpace": [True],
    "encoding": ["windows-1252", "utf-16"],
}
JSON_FILES = [
    '{"id": 1, "to": {"city": "Köln"}, "items": [{"n": 1.50}]}\n{"ID": 2e3, "items": [], "meta": {}}\n',
    '[\n {"id": 1, "name": "a \\"b\\" \\u00e9"},\n {"id": null, "tags": [[true], [-0.0, NaN]]}\n]',
    '{"count":2,"items":[\n{"id":1,"":{"a.b":1}},\n{"id":99999999999999999999,"`":"${x}"}\n]}\n',
]
JSON_OPTIONS = {
    "multiLine": [True],
    "recordsKey": ["items", "to.city", "`"],
    "primitivesAsString": [True],
    "encoding": ["windows-1252", "utf-16"],
}
PIECES = [
    *",;\"'`\\\n\r\t {}[]:.-e0\0\x1f\x85\u2028\ufeff\ufdd0İß😀",
    *("null", "true", '""', "[]", "{}", '"id":', "${a}", "\\ud800", "\\u0000", "_corrupt_record", "_dq_row", "_c0"),
]
KNOWN = ["", "id int", "id int, to struct<city: string>, items array<struct<n: double>>, meta map<string, int>"]


@st.composite
def mutated(draw, files):
    data = bytearray(draw(st.sampled_from(files)).encode())
    pieces = st.one_of(st.sampled_from(PIECES).map(str.encode), st.sampled_from(PIECES).map(str.encode), st.just(b""))
    for _ in range(draw(st.integers(0, 4))):
        at, length = draw(st.integers(0, len(data))), draw(st.sampled_from([0, 0, 1, 2, 8]))
        data[at : at + length] = draw(st.one_of(pieces, st.binary(max_size=2), st.just(bytes(data[at : at + 12]) * 2)))
    return bytes(data)


def fuzz(spark, folder, file_format, files, choices):
    known = [spark.createDataFrame([], columns).schema if columns else StructType() for columns in KNOWN]
    pairs = st.sampled_from([(name, value) for name, values in choices.items() for value in values])
    contents = st.one_of(mutated(files), mutated(files), mutated(files), st.binary(max_size=60))
    gate, end = sq.Gate(name="fuzz"), time.monotonic() + SECONDS
    policies = st.sampled_from([sources.Expected(), sources.Expected(on_new_column="add")])

    @settings(max_examples=20, derandomize=False, print_blob=True)
    @given(contents, st.lists(pairs, max_size=2).map(dict), st.sampled_from(known), policies)
    def reads(content, options, columns, expected):
        (folder / "data").write_bytes(content)
        source = Source(path=folder / "data", format=file_format, options=options)
        with suppress(sq.SparkQualityError):
            frame = sources.read(spark, source, columns, expected=expected)
            assert frame.columns[-1] == sources.CORRUPT
            gate.check(frame).write.format("noop").mode("overwrite").save()

    while time.monotonic() < end:
        seed(time.time_ns())(reads)()


def test_csv(spark, tmp_path):
    fuzz(spark, tmp_path, "csv", CSV_FILES, CSV_OPTIONS)


def test_json(spark, tmp_path):
    fuzz(spark, tmp_path, "json", JSON_FILES, JSON_OPTIONS)
