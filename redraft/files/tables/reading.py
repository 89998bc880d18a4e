"""Reading a table, whatever its extension claims."""

import re
import zipfile
import zlib
from pathlib import Path
from xml.etree.ElementTree import ParseError

from redraft.errors import InvalidRequest
from redraft.files.tables.delimited import read_delimited
from redraft.files.tables.grid import build_table, filled, find_header, sample_of
from redraft.files.tables.json_lines import read_json_lines
from redraft.files.tables.table import MAX_TABLE_BYTES, Table, Wanted, listed
from redraft.files.tables.workbook import Workbook
from redraft.files.text import decode, read_bytes, with_newlines

_JSON_START = re.compile(r'\s*(?:\[\s*)?\{\s*"')
_MARKUP_START = re.compile(r"\s*<(?:\?xml|!doctype|html|table)", re.IGNORECASE)
_FENCE = re.compile(r"\s*```\w* *\n")
_DAMAGED = (
    zipfile.BadZipFile, zlib.error, ParseError, EOFError, OSError, LookupError, ValueError,
    ArithmeticError, RuntimeError,
)  # fmt: skip


def read_table(
    path: Path,
    encoding: str | None = None,
    wanted: Wanted | None = None,
    data: bytes | None = None,
    match: bool = True,
) -> Table:
    """Read delimited text, JSON Lines or xlsx, or raise InvalidRequest with the place and cause.

    `wanted` has the column names that the caller will use, each with whether it is required;
    `task` is always among them. They show which row is the header, and which sheet the data.
    Given the file's `data`, `path` is only its name. Without `match`, no column is paired with one.
    """
    wanted = {"task": None, **(wanted or {})}
    data = read_bytes(path, MAX_TABLE_BYTES) if data is None else data
    if data.startswith(b"PK\x03\x04"):
        table = _read_workbook(path, data, wanted)
    else:
        guesses: list[str] = []
        text = with_newlines(decode(data, str(path), encoding, guesses.append))
        del data
        table = _read_text(path, text, wanted)
        fix = "give --encoding" if match else "save it as UTF-8 or xlsx"
        table.notices += (f"{guess} If that is wrong, {fix}." for guess in guesses)
    if not table.rows:
        found = f"only a header ({listed(table.columns)})" if table.columns else "nothing in it"
        raise InvalidRequest(f"{path} has no rows, {found}.")
    table.match(wanted if match else {})
    return table


def _read_text(path: Path, text: str, wanted: Wanted) -> Table:
    if (fence := _FENCE.match(text)) and text.rstrip().endswith("\n```"):
        text = "\n" * fence[0].count("\n") + text[fence.end() :].rstrip().removesuffix("```")
    if _MARKUP_START.match(text):
        raise InvalidRequest(f"{path} is HTML or XML; save it as CSV or xlsx.")
    if path.suffix.lower() in (".jsonl", ".ndjson", ".json") or _JSON_START.match(text):
        return read_json_lines(path, text)
    return read_delimited(path, text, wanted)


def _read_workbook(path: Path, data: bytes, wanted: Wanted) -> Table:
    try:
        book = Workbook(path, data)
        sheets = _rank_sheets(book, wanted)
        if not sheets:
            return Table(path)
        table = build_table(path, book.records(sheets[0]), wanted, padded=True)
    except InvalidRequest:
        raise
    except _DAMAGED:
        raise InvalidRequest(
            f"{path} is damaged, or is not an xlsx workbook; save it again as xlsx or CSV."
        ) from None
    if sheets[1:]:
        table.notices.append(f"{path}: read the sheet {sheets[0]!r}, not {listed(sheets[1:])}.")
    if book.hidden_rows:
        table.notices.append(f"{path}: hidden rows ({book.hidden_rows:,}) are included.")
    return table


def _rank_sheets(book: Workbook, wanted: Wanted) -> list[str]:
    """Those with anything in them: by wanted names, then tables before notes, then in order."""
    scores = {}
    for sheet in list(book.sheets)[:100]:
        try:
            # A sheet of too many rows must still be ranked, or a lesser one would be read.
            sample = sample_of(book.records(sheet, any_length=len(book.sheets) > 1))
        except InvalidRequest:
            scores[sheet] = (0, True)  # if it is the one, reading it says what is wrong
            continue
        if sample:
            at, matched = find_header(sample, wanted)
            is_table = len(filled(sample[at][1])) > 1 and len(sample) > at + 1
            scores[sheet] = (matched, is_table)
    return sorted(scores, key=lambda sheet: scores[sheet], reverse=True)
