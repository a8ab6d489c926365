import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

import spark_quality as sq
from spark_quality.quarantine import spreadsheet
from spark_quality.quarantine.spelling import closest
from spark_quality.rules import InSet
from tests.support import frame, gate_at, stored

HEADER = [spreadsheet.ID, "Name"]


@given(st.lists(st.none() | st.text(st.characters(codec="utf-8", exclude_characters="\0")), max_size=5))
def test_any_text_comes_back_and_no_cell_is_a_formula(tmp_path_factory, values):
    path = tmp_path_factory.mktemp("sheet") / "out.csv"
    spreadsheet.write(path, HEADER, [(f"r{at}", value) for at, value in enumerate(values)])
    cells = [row["name"] for row in spreadsheet.read(path).values()]
    assert list(map(spreadsheet.value_of, cells)) == values
    assert not any(cell.lstrip().startswith(("=", "+", "-", "@")) for cell in cells)


@pytest.mark.parametrize(
    "saved",
    [
        "_dq_record_id;name\r\nr1;é, b\r\n;\r\n",
        '\ufeffPending records,\n\n NAME , _DQ_RECORD_ID\n"é, b",r1\n',
        "sep=\t\n_dq_record_id\tname\t\nr1\té, b\t\n",
    ],
)
def test_a_file_as_a_spreadsheet_saves_it(tmp_path, saved):
    (tmp_path / "f.csv").write_bytes(saved.encode())
    assert spreadsheet.read(tmp_path / "f.csv") == {"r1": {"name": "é, b"}}


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        (b"_dq_record_id,name\nr1,\xe9\n", "not UTF-8"),
        (b"id,name\nr1,a\n", "no column _dq_record_id"),
        (b"_dq_record_id,name\nr1,a\nr1,b\n", "row 3: its _dq_record_id is empty or repeated"),
        (b"_dq_record_id,name\nr1\n", "row 2: its cells do not match"),
        (b'_dq_record_id,name\nr1,"a\n', "quotes do not pair up"),
    ],
)
def test_an_unusable_file_is_refused_with_its_cause(tmp_path, saved, message):
    (tmp_path / "f.csv").write_bytes(saved)
    with pytest.raises(sq.ConfigError, match=message):
        spreadsheet.read(tmp_path / "f.csv")


def test_a_number_that_a_spreadsheet_has_reformatted_is_noticed():
    pairs = [("7", "007"), ("1.23457E+17", "123456789012345678"), ("1,5", "1.50"), ("8", "007"), ("'7", "007")]
    assert [spreadsheet.looks_reformatted(*pair) for pair in pairs] == [True, True, True, False, False]
    read = [("02-Jan", "1-2"), ("0.05", "5%"), ("#NAME?", "=abc"), ("46053", "2026-01-31"), ("1/31/26", "2026-01-31")]
    assert all(spreadsheet.looks_reformatted(*pair) for pair in read)
    assert not any(spreadsheet.looks_reformatted(*pair) for pair in [("USD", "1-2"), ("", "5%"), ("'6%", "5%")])


def test_the_nearest_allowed_value():
    assert [closest(typed, ["USD", "EUR", "GBP"]) for typed in ("UDS", " eur", "JPY")] == ["USD", "EUR", None]


def test_only_the_edited_cells_change_a_record(spark, tmp_path):
    path, file = tmp_path / "t", tmp_path / "pending.csv"
    gate = gate_at(path, InSet(column="currency", values=("USD",)), sensitive=["email"])
    rest = "'007', '=1+1', TIMESTAMP '2026-01-31 08:00:00.123456', map(1, 'a'), 'secret'"
    gate.write(frame(spark, "id, currency, code, note, at, extra, email", f"1, 'UDS', {rest}", f"2, 'UDS', {rest}"))
    assert gate.export(spark, file) == 2
    with pytest.raises(sq.ConfigError, match="File exists"):
        gate.export(spark, file)
    with file.open(encoding="utf-8-sig", newline="") as lines:
        rows = sorted(csv.DictReader(lines), key=lambda row: row["id"])
    assert [rows[0][name] for name in ("code", "note", "email")] == ["'007", "'=1+1", "'***"]

    def saved(**changes):
        with file.open("w", newline="") as lines:
            writer = csv.DictWriter(lines, rows[0], delimiter=";")
            writer.writeheader()
            writer.writerows([rows[0] | changes, rows[1]])
        return file

    with pytest.raises(sq.ConfigError, match="code has lost its apostrophe"):
        gate.replay(spark, edits=saved(code="7"))
    result = gate.replay(spark, edits=saved(currency="USD"))
    assert (result.rows.written, result.rows.quarantined) == (1, 1)
    (row,) = stored(path)
    assert [row[name] for name in ("id", "currency", "code", "note", "email")] == [1, "USD", "007", "=1+1", "secret"]
    assert (row["at"].microsecond, row["extra"]) == (123456, [(1, "a")])
