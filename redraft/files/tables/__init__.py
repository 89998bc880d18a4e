"""Tables in and out: delimited text, JSON Lines and xlsx, as people save them."""

from redraft.files.tables.reading import read_table
from redraft.files.tables.sheet import FILES_COLUMN, Line, Sheet, result_prefix, write_sheet
from redraft.files.tables.table import Table
from redraft.files.tables.writing import as_written, check_destination, write_table

__all__ = [
    "FILES_COLUMN",
    "Line",
    "Sheet",
    "Table",
    "as_written",
    "check_destination",
    "read_table",
    "result_prefix",
    "write_sheet",
    "write_table",
]
