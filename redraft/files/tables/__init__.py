"""Tables in and out: delimited text, JSON Lines and xlsx, as people save them."""

from redraft.files.tables.reading import read_table
from redraft.files.tables.table import Table
from redraft.files.tables.writing import as_written, check_destination, write_table

__all__ = ["Table", "as_written", "check_destination", "read_table", "write_table"]
