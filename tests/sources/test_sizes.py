import gzip

import pytest

from spark_quality.errors import ConfigError

RECORD = '{"text": "' + "x" * 1000 + '"}'
ARRAY = f"[{','.join([RECORD] * 1100)}]"
LINES = f"{RECORD}\r\n" * 1100


@pytest.mark.matrix("spark35", "connect")
@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("a.json", ARRAY, {"multiLine": True, "maxDocumentMB": 1}, "in one piece, and has more than 1 MB"),
        ("a.json.gz", gzip.compress(ARRAY.encode()), {"multiLine": True, "maxDocumentMB": 1}, "in one piece"),
        ("a.json", LINES + ARRAY, {"maxDocumentMB": 1}, "a line of more than 1 MB"),
        ("a.json.gz", gzip.compress(ARRAY.encode()), {"maxDocumentMB": 1}, "a line of more than 1 MB"),
        ("a.csv", LINES.encode("utf-16"), {"encoding": "utf-16", "maxDocumentMB": 1}, "Save it as UTF-8"),
        ("a.json", f'{{"items": {ARRAY}}}', {"maxRecordMB": 1}, "record of more than 1 MB.*recordsKey"),
        ("a.csv", "a,b\n1," + "x" * 2**20, {"maxRecordMB": 1}, "record of more than 1 MB"),
    ],
    ids=["document", "packed document", "line", "packed line", "utf-16", "json record", "csv record"],
)
def test_what_is_too_large_is_refused(load, name, content, options, message):
    with pytest.raises(ConfigError, match=f"{name} .*{message}"):
        load({name: content}, **options)


@pytest.mark.slow
def test_a_large_file_of_small_lines_has_no_limit(load):
    files = {"a.json": "\ufeff" + LINES, "b.json.gz": gzip.compress(LINES.encode())}
    assert load(files, maxDocumentMB=1).where("length(text) = 1000").count() == 2200


@pytest.mark.slow
def test_large_documents_take_turns(load):
    frame = load({"a.json": ARRAY, "b.json": ARRAY}, multiLine=True, maxDocumentMB=2)
    assert frame.selectExpr("spark_partition_id() AS task").groupBy("task").count().collect() == [(0, 2200)]
