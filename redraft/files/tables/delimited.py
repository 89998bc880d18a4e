"""CSV and its relatives: whichever separator the file really has."""

import csv
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from redraft.errors import InvalidRequest
from redraft.files.tables.grid import Record, build_table, filled, find_header, sample_of
from redraft.files.tables.table import MAX_CELLS, MAX_TABLE_BYTES, Table, Wanted, too_many_cells
from redraft.files.text import lines

_SEPARATORS = (",", ";", "\t", "|")
_NONE = "\0"  # decoded text has no NUL, so this splits nothing
_SEP_LINE = re.compile(r'"?sep=([^\n"\w])"?[,;\t ]*\n', re.IGNORECASE)
_SAMPLE_CHARACTERS = 2_000_000


def read_delimited(path: Path, text: str, wanted: Wanted) -> Table:
    csv.field_size_limit(MAX_TABLE_BYTES)  # its default of 128 KB is below a request's limit
    if declared := _SEP_LINE.match(text):
        text = text[declared.end() :]
    start = text[:_SAMPLE_CHARACTERS]
    separator = declared[1] if declared else _find_separator(path, start, wanted)
    if text.count(separator) + text.count("\n") > 2 * MAX_CELLS:
        raise too_many_cells(path)
    sample = sample_of(_records(start, separator))
    header = sample[find_header(sample, wanted)[0]][1] if sample else []
    # After "a, b" in the header, a space belongs to the separator, and a quote may follow it.
    spaced = any(cell.startswith(" ") for cell in header[1:])
    try:
        records = _records(text, separator, skipinitialspace=spaced, strict=True)
        table = build_table(path, records, wanted, padded=False)
    except csv.Error as error:
        table = _without_quoting(path, text, separator, wanted, *error.args)
    others = (sample_of(_records(start, each)) for each in ",;\t")
    if separator == _NONE and any(cells[1:] for rows in others for _, cells in rows):
        table.notices.append(f"{path} has one column, so each line was read whole.")
    return table


def _records(text: str, separator: str, **dialect: Any) -> Iterator[Record]:
    number = 0
    try:
        for number, cells in enumerate(csv.reader(lines(text), delimiter=separator, **dialect), 1):
            yield number, cells
    except csv.Error:
        raise csv.Error(number + 1) from None  # the reader counts lines, not rows


def _without_quoting(path: Path, text: str, separator: str, wanted: Wanted, number: int) -> Table:
    """Databases write tab-separated files in which a quotation mark is only a character."""
    records = partial(_records, text, separator, quoting=csv.QUOTE_NONE)
    if separator == "\t" and len({len(cells) for _, cells in records() if cells}) == 1:
        table = build_table(path, records(), wanted, padded=False)
        table.notices.append(
            f"{path}: row {number} is not quoted as CSV is, so every quotation mark in the file "
            "was read as text."
        )
        return table
    raise InvalidRequest(
        f"{path}, row {number}: a cell's opening quotation mark is not closed at the cell's end. "
        'Close it, and write a quotation mark inside a quoted cell twice ("").'
    )


def _find_separator(path: Path, text: str, wanted: Wanted) -> str:
    """The one that shows the wanted names, or else gives the most regular table."""
    scores = {}
    for separator in _SEPARATORS:
        if sample := sample_of(_records(text, separator, skipinitialspace=True)):
            at, matched = find_header(sample, wanted)
            header = sample[at][1]
            regular = sum(len(cells) == len(header) for _, cells in sample[at:]) / len(sample)
            scores[separator] = (matched, len(header) > 1, regular, len(filled(header)))
    ranked = sorted(scores, key=lambda separator: scores[separator], reverse=True)
    if not ranked or not scores[ranked[0]][1]:
        return _NONE
    tied = [separator for separator in ranked if scores[separator] == scores[ranked[0]]]
    if "\t" in tied:  # nobody types a tab into a column's name
        return "\t"
    if len(tied) > 1:
        raise InvalidRequest(
            f"{path} could be separated by {tied[0]!r} or by {tied[1]!r}. "
            f"Say which in a first line, such as sep={tied[1]}"
        )
    return ranked[0]
