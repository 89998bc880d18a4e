"""Writing a table: whole or not at all, and with no cell that a spreadsheet would run."""

import csv
import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from redraft.errors import InvalidRequest
from redraft.files.tables.table import Shown
from redraft.template import as_text

Rows = Iterable[Mapping[str, Any]]

_SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".xlsx")
_FORMULA = re.compile(r"[\t\r]|[\s\x00-\x1f]*+[-=+@＝＋－＠]")
_PLAIN_NUMBER = re.compile(r"[-+](?:\d[\d.,]*+(?:[eE][-+]?\d+)?%?)?")
_MAX_XLSX_CELL = 32_767


def check_destination(path: Path, source: Path | None = None) -> None:
    """Refuse now, before any spend, what `write_table` would fail on later."""
    if source and path.exists() and source.exists() and path.samefile(source):
        raise InvalidRequest(f"The output {path} is the input file; give --out another name.")
    if path.suffix.lower() not in _SUFFIXES:
        raise InvalidRequest(
            f"The output {path} has no known extension; end it in .csv, .tsv, .jsonl or .xlsx."
        )
    if path.exists() and not path.is_file():
        raise InvalidRequest(f"The output {path} is not a regular file; give --out another name.")
    try:
        tempfile.TemporaryFile(dir=os.path.dirname(os.path.realpath(path))).close()
    except OSError as error:
        raise InvalidRequest(f"Cannot write {path}: {error.strerror}.") from None


def write_table(path: Path, columns: Sequence[str], rows: Rows, raw: bool = False) -> None:
    """The extension picks the format. An existing file is replaced only by a complete one.

    `raw` delimited text is for a program to read: a spreadsheet might run its cells.
    """
    suffix, target = path.suffix.lower(), Path(os.path.realpath(path))
    try:
        with tempfile.TemporaryDirectory(prefix=".redraft-", dir=target.parent) as folder:
            partial = Path(folder, "partial")
            if suffix == ".xlsx":
                _write_xlsx(partial, columns, rows)
            elif suffix in (".jsonl", ".ndjson"):
                _write_json_lines(partial, columns, rows)
            else:
                _write_delimited(partial, columns, rows, tabs=suffix == ".tsv", raw=raw)
            with partial.open("r+b") as file:
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, partial)
            partial.replace(target)
    except OSError as error:
        if error.strerror is None:  # not the disk's: it came from whatever yields the rows
            raise
        raise InvalidRequest(f"Cannot write {path}: {error.strerror}.") from None


def _write_delimited(path: Path, columns: Sequence[str], rows: Rows, tabs: bool, raw: bool) -> None:
    spelt = as_text if raw else _inert
    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        writer = csv.writer(file, delimiter="\t" if tabs else ",")
        writer.writerow(map(spelt, columns))
        writer.writerows([spelt(row.get(column)) for column in columns] for row in rows)


def _inert(value: Any) -> str:
    """A leading apostrophe is how a spreadsheet is told that a cell is text."""
    text = as_text(value)
    runs = _FORMULA.match(text) and not _PLAIN_NUMBER.fullmatch(text.strip(" "))
    return f"'{text}" if runs else text


def as_written(cell: str) -> str:
    """A cell that is read back, without the apostrophe that made it inert."""
    return cell[1:] if cell.startswith("'") and _inert(cell[1:]) == cell else cell


def _write_json_lines(path: Path, columns: Sequence[str], rows: Rows) -> None:
    encode = json.JSONEncoder(ensure_ascii=False).encode

    def spell(value: Any) -> str:
        return value if isinstance(value, Shown) and value.format is None else encode(value)

    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        for row in rows:
            line = ", ".join(f"{encode(c)}: {spell(row[c])}" for c in columns if c in row)
            for mark in "\x85\u2028\u2029":  # some readers would break the line there
                line = line.replace(mark, f"\\u{ord(mark):04x}")
            file.write(f"{{{line}}}\n")


def _write_xlsx(path: Path, columns: Sequence[str], rows: Rows) -> None:
    import xlsxwriter
    from xlsxwriter.exceptions import FileCreateError

    try:
        with xlsxwriter.Workbook(path, {"constant_memory": True, "tmpdir": path.parent}) as book:
            _fill_sheet(book, columns, rows)
    except FileCreateError as error:
        raise error.args[0] from None


def _fill_sheet(book: Any, columns: Sequence[str], rows: Rows) -> None:
    sheet, bold = book.add_worksheet("Results"), book.add_format({"bold": True})
    formats: dict[str | None, Any] = {None: None}
    sheet.freeze_panes(1, 0)
    for index, column in enumerate(columns):
        sheet.set_column(index, index, 80 if column.endswith("output") else 16)
        sheet.write_string(0, index, column, bold)
    for number, row in enumerate(rows, 1):
        for index, column in enumerate(columns):
            value = row.get(column)
            if isinstance(value, Shown) and value.format is not None:
                if value.format not in formats:
                    formats[value.format] = book.add_format({"num_format": value.format})
                sheet.write_number(number, index, value.number, formats[value.format])
            elif type(value) in (int, float) and abs(value or 0) < 10**15:
                sheet.write_number(number, index, value)
            elif text := as_text(value):
                if len(text) > _MAX_XLSX_CELL:
                    raise InvalidRequest(
                        f"Row {number + 1}, column {column!r} has {len(text):,} characters, and an "
                        f"xlsx cell holds {_MAX_XLSX_CELL:,}. Write .csv or .jsonl instead."
                    )
                sheet.write_string(number, index, text)
