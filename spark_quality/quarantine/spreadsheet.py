"""A CSV file that survives a spreadsheet. Cells that a spreadsheet would reinterpret get a leading apostrophe."""

from __future__ import annotations

import csv
import io
import os
import re
import unicodedata
from collections.abc import Iterable, Sequence
from decimal import Decimal, InvalidOperation
from pathlib import Path

from spark_quality.errors import ConfigError

ID, PROBLEM = "_dq_record_id", "_dq_problem"
MAX_ROWS = 100_000
_MAX_BYTES = 256 * 2**20

_PLAIN = re.compile(r"0|[1-9]\d{0,10}|[^\W\d](?:[^\x00-\x1f]*\S)?")
_LOOKS_TYPED = re.compile(
    r"(?i)true|false|wahr|falsch|vrai|faux|(?:jan|feb|ma[ryi]|apr|ju[nl]|aug|sep|o[ck]t|nov|de[cz])[a-z]*\W*\d.*"
)


def protected(value: str | None) -> str:
    if value is None:
        return ""
    return value if _PLAIN.fullmatch(value) and not _LOOKS_TYPED.fullmatch(value) else f"'{value}"


def value_of(cell: str) -> str | None:
    return cell.lstrip()[1:] if cell.lstrip().startswith("'") else cell.strip() or None


def is_unchanged(cell: str, exported: str | None) -> bool:
    def plain(text: str | None) -> str | None:
        return text and unicodedata.normalize("NFC", re.sub(r"\r\n?", "\n", text))

    return plain(value_of(cell)) == plain(exported)


def looks_reformatted(cell: str, exported: str | None) -> bool:
    """Whether a changed cell has lost its apostrophe, and may be a spreadsheet's reading of the exported value.

    A number shows that plainly, as 7 does 007. Of a date, share or formula, no reading can be told from an edit.
    """
    if not exported or not cell.strip() or cell.lstrip().startswith("'") or protected(exported) == exported:
        return False
    try:
        new, old = Decimal(cell.replace(",", ".")), Decimal(exported)
        rounded = "e" in cell.lower() or len(old.as_tuple().digits) > 15
        return (
            abs(new - old) <= abs(old) * Decimal("0.01" if "e" in cell.lower() else "1e-14") if rounded else new == old
        )
    except InvalidOperation:
        return protected(cell.strip()) != cell.strip() or cell.strip().isdigit()


def write(path: str | os.PathLike[str], header: Sequence[str], rows: Iterable[Sequence[str | None]]) -> None:
    """Write a new CSV file, with a byte-order mark for Excel. An existing file may hold edits, and is not replaced."""
    try:
        with open(path, "x", encoding="utf-8-sig", newline="") as file:
            csv.writer(file, quoting=csv.QUOTE_ALL).writerows(map(protected, row) for row in (header, *rows))
    except OSError as error:
        raise ConfigError(f"Cannot write {path}: {error.strerror}.") from None


def read(path: str | os.PathLike[str]) -> dict[str, dict[str, str]]:
    """Each record's cells by column name in lower case."""
    try:
        if Path(path).stat().st_size > _MAX_BYTES:
            raise ConfigError(f"{path} is larger than {_MAX_BYTES >> 20} MB. Export and replay it in parts.")
        text = Path(path).read_bytes().decode("utf-8-sig")
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.") from None
    header = re.search(rf"""(?im)(?:^|(?<=\r))(?:[^\r\n]*?([,;\t|]))?[ "']*{ID}[ "]*([,;\t|])?""", text)
    if header is None:
        raise ConfigError(f"{path} has no column {ID}. Start from a file of `quarantine export`, saved as CSV UTF-8.")
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    lines = io.StringIO(text[header.start() :], newline="")
    reader = csv.reader(lines, delimiter=header[2] or header[1] or ",", skipinitialspace=True, strict=True)
    try:
        return _records(path, reader, len(text[: header.start()].splitlines()))
    except csv.Error as error:
        raise ConfigError(f"{path}, line {reader.line_num}: the quotes do not pair up ({error}).") from None


def _records(path: object, reader: Iterable[list[str]], above: int) -> dict[str, dict[str, str]]:
    names: list[str] = []
    records: dict[str, dict[str, str]] = {}
    for number, cells in enumerate(reader, start=above + 1):
        if not names:
            names = [(value_of(cell) or "").lower() for cell in cells]
            if twice := [name for name in names if name and names.count(name) > 1]:
                raise ConfigError(f"{path} has the column {twice[0]!r} twice.")
        elif any(cell.strip() for cell in cells):
            named = max(index for index, name in enumerate(names) if name) + 1
            unnamed = [cell for cell, name in zip(cells, [*names, *[""] * len(cells)], strict=False) if not name]
            if len(cells) < named or any(cell.strip() for cell in unnamed):
                raise ConfigError(f"{path}, row {number}: its cells do not match the header. Is the file cut short?")
            row = {name: cell for name, cell in zip(names, cells, strict=False) if name not in ("", PROBLEM)}
            record = value_of(row.pop(ID))
            if record is None or record in records:
                raise ConfigError(f"{path}, row {number}: its {ID} is empty or repeated. Rows cannot be added.")
            records[record] = row
            if len(records) > MAX_ROWS:
                raise ConfigError(f"{path} has more than {MAX_ROWS:,} rows. Replay it in parts.")
    return records
