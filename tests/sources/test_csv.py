import csv
import gzip
import io
import random

import pytest

from spark_quality import sources
from spark_quality.config.models import Source
from spark_quality.errors import ConfigError, SparkQualityError

CLEAN = 'id,name\n007,"Zoë, ""Z"""\n8,\n'
ROWS = [("007", 'Zoë, "Z"'), ("8", None)]


def test_files_as_people_save_them_give_the_same_rows(load, split):
    saved = {
        "a_clean.csv": CLEAN,
        "bom.csv": "\ufeff" + CLEAN,
        "crlf [1] 100%.csv": CLEAN.replace("\n", "\r\n"),
        "cr.csv": CLEAN.replace("\n", "\r"),
        "no_last_break.csv": CLEAN.rstrip(),
        "packed.csv.gz": gzip.compress(CLEAN.encode()),
        "empty_rows.csv": "\n,\n" + CLEAN.replace("\n", '\n\n \n,\n"",""\n'),
        "repeated_header.csv": CLEAN.replace("8,", "id,name\n8,"),
        "case_and_spaces.csv": CLEAN.replace("id,name", ' ID , "Name" '),
        "order.csv": 'name,id\n"Zoë, ""Z""",007\n"",8\n',
        "trailing_separator.csv": CLEAN.replace("\n", ",\n"),
    }
    frame = load({**saved, "empty.csv": "", "only_header.csv": "id,name\n"})
    assert frame.columns == ["id", "name", sources.CORRUPT]
    assert split(frame) == (sorted(ROWS * len(saved), key=repr), [])
    assert sources.is_text(frame.limit(1).select("id"))


@pytest.mark.usefixtures("ansi")
def test_a_malformed_line_costs_one_row_in_every_query(load, split):
    bad = ["2", "3,a,b", '4,"never closed', '6,"a"b']
    frame = load({"a.csv": "\n".join(["id,name", '1,5" disk', *bad[:3], "5,x", bad[3], '7,"two\r\n\r\nbreaks"'])})
    assert split(frame) == ([("1", '5" disk'), ("5", "x"), ("7", "two\n\nbreaks")], bad)
    assert frame.where(f"{sources.CORRUPT} IS NOT NULL").count() == 4
    assert len(frame.inputFiles()) == 1


def test_whatever_python_writes_comes_back(load, split):
    pick = random.Random(1)
    rows = [
        (str(n), *("".join(pick.choices("a ,\t\"\n\\#'é", k=pick.randrange(5))) for _ in "ab")) for n in range(3000)
    ]
    rows.append(("long", '"x\n' * 20_000, ""))
    text = io.StringIO()
    csv.writer(text, delimiter="\t").writerows([("id", "two\nlines", "a.`b`"), *rows])
    frame = load({"a.csv": text.getvalue()}, sep="\t")
    assert frame.columns[:3] == ["id", "two\nlines", "a.`b`"]
    assert split(frame) == (sorted((tuple(value or None for value in row) for row in rows), key=repr), [])


def test_a_file_that_spark_splits_keeps_its_order(spark, load, split):
    rows = [(str(n), "a\nb\nc") for n in range(200)]
    spark.conf.set("spark.sql.files.maxPartitionBytes", "500")
    try:
        frame = load({"a.csv": "Title\nid,name\n" + "".join(f'{n},"{name}"\n' for n, name in rows)}, skipRows=1)
        assert split(frame) == (sorted(rows, key=repr), [])
    finally:
        spark.conf.unset("spark.sql.files.maxPartitionBytes")


@pytest.mark.parametrize(
    ("content", "options", "rows"),
    [
        (
            "Report\n\nid;name\n1;€\n2;NA".encode("cp1252"),
            {"skipRows": 2, "delimiter": ";", "encoding": "windows-1252", "nullValue": "NA"},
            [("1", "€"), ("2", None)],
        ),
        ("id\tname\r\n1\t上\r\n".encode("utf-16"), {"SEP": "\\t", "encoding": "UTF-16"}, [("1", "上")]),
        (
            "# it's\nid||name\n1|| 'a||\\'b'\n#2||x",
            {"sep": "||", "quote": "'", "escape": "\\", "comment": "#", "ignoreLeadingWhiteSpace": True},
            [("1", "a||'b")],
        ),
        ('1,"a\n2,b"', {"header": False, "quote": ""}, [("1", '"a'), ("2", 'b"')]),
        ("1\n2\n3,c", {"header": False, "padShortRows": True}, [("1", None), ("2", None), ("3", "c")]),
        ("code\nAA\ncode\n", {}, [("AA",), ("code",)]),
    ],
)
def test_options(load, split, content, options, rows):
    assert split(load({"a.csv": content}, **options)) == (rows, [])


@pytest.mark.parametrize(
    ("content", "remedy"),
    [
        ("id;name\n1,5;secret\n2,5;b", 'sep: ";"'),
        ('"id"\t"name"\n1\tsecret', r'sep: "\t"'),
        ("sep=;\nid;name", "skipRows: 1"),
        ("secret\n\n" + CLEAN, "skipRows"),
        ("secret,\n" + CLEAN, "skipRows"),
        ("secret\n\nID\n1", "skipRows"),
        ("secret,,,\ncode,city,amount,\n1,Oslo,5,", "skipRows"),
        ('secret,2024,"",,\ncode,city,amount,"",\n1,Oslo,5,,', "skipRows"),
        pytest.param("secret," * 5000 + "id", "5,000 columns", id="wide"),
        ("id, name\n1, secret", "ignoreLeadingWhiteSpace"),
        ("secret,Secret\n1,2", "columns 1 and 2"),
        (CLEAN.encode("cp1252"), "encoding"),
        ("id,name\n1,2".encode("utf-16-le"), "encoding"),
    ],
)
def test_a_file_that_would_be_misread_is_named_with_the_remedy(load, content, remedy):
    with pytest.raises(ConfigError, match=r"^/.*a folder\d+/b\.csv[^\n]*$") as caught:
        load({"a.csv": CLEAN, "b.csv": content}, "id int")
    assert remedy in str(caught.value)
    assert "secret" not in str(caught.value)


def test_short_rows_are_filled_on_request(load, split):
    pick = random.Random(2)
    rows = [(str(n), *pick.choices([None, None, "a", 'b,"', "c\nd"], k=3)) for n in range(200)]
    text = io.StringIO()
    short = (row[: max(at + 1 for at, value in enumerate(row) if value)] for row in rows)
    csv.writer(text).writerows([("id", "a", "b", "c"), *short])
    bad = ["x,1,2,3,4", 'y,"1"2']
    frame = load({"a.csv": text.getvalue() + "\n".join(bad)}, padShortRows=True)
    assert split(frame) == (sorted(rows, key=repr), bad)


def test_other_text_does_not_pass_for_utf_16(load):
    with pytest.raises(ConfigError, match="encoding"):
        load({"a.csv": "id,name\n1,2\n"}, encoding="utf-16")


def test_folders_are_columns_and_one_header_is_one_plan(spark, load, split, capsys):
    frame = load({f"shop={n:03}/a[{n}].csv": f"ID\tx\n{n}\t" for n in range(12)}, "id int", sep="\t")
    assert frame.columns == ["id", "x", "shop", sources.CORRUPT]
    assert split(frame)[0][0] == ("0", None, "000")
    frame.explain()
    assert capsys.readouterr().out.count("FileScan") == 1

    folder = sources.paths.shown(frame.inputFiles()[0]).rsplit("/", 2)[0]
    source = Source(path=folder, format="csv", options={"sep": "\t"})
    assert split(sources.read(spark, source, paths=[f"{folder}/shop=007/a[7].csv"])) == ([("7", None, "007")], [])


def test_empty_input(load):
    frame = load({"a.csv": "\n"}, "id int")
    assert (frame.columns, frame.count()) == (["id", sources.CORRUPT], 0)
    with pytest.raises(SparkQualityError, match="is empty"):
        load({"a.csv": ""})
    with pytest.raises(ConfigError, match="recursiveFileLookup"):
        load({"2024/a.csv": CLEAN})
