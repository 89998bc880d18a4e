"""A row's record: one cell of the output that says what made the row and who decided on it.

It holds fingerprints and no text. It is opaque, so that a spreadsheet cannot reformat it, and has
a checksum, so that a find-and-replace cannot turn it into another.
"""

import re
from base64 import b64decode, b64encode
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import partial
from typing import Any, Literal, NamedTuple
from unicodedata import normalize

from pydantic import TypeAdapter
from pydantic_core import to_json

from redraft.files.tables.table import loose
from redraft.files.tables.writing import as_written
from redraft.files.text import with_newlines
from redraft.schemas.result import Reason, Status
from redraft.schemas.state import Carried
from redraft.service.admission.parsing import short_hash
from redraft.template import Values, as_text

EVERY_INPUT = "*"
Key = tuple[str, str]
"""The key's column, and a fingerprint of its value."""

_NUMBER = re.compile(r"[-+]?\d{1,30}(?:\.\d{1,30})?(?:[eE][-+]?\d{1,2})?")
_DATES = (
    "%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y", "%d.%m.%Y", "%d.%m.%y",
    "%d-%b-%Y", "%d-%b-%y", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y",
)  # fmt: skip
_DAY_ZERO = date(1899, 12, 30)


class Record(NamedTuple):
    batch_id: str
    batch_made: float
    """It tells apart two batches that had one id."""
    index_in_batch: int
    prefixes: int
    """How often `redraft_` stands before the name of the column `output`."""
    key: Key | None
    reads: Sequence[str]
    mark: str | None
    text: list[str]
    """See `text_marks`."""
    fields: list[str]
    """See `field_mark`."""
    run_id: str
    status: Status
    reason: Reason | None
    approved_by: Literal["judges", "person"] | None
    recipe_version: str | None
    score: int | None
    iterations: int
    cost_usd: float | None
    carried: Carried | None
    held: bool

    def cell(self) -> str:
        body = b64encode(to_json(self)).decode().rstrip("=")
        return f"r1.{body}.{short_hash(body, 3)}"

    @staticmethod
    def of(cell: str) -> "Record | None":
        match cell.strip().split("."):
            case ["r1", body, checksum] if checksum == short_hash(body, 3):
                with suppress(ValueError):
                    return _record.validate_json(b64decode(body + "=="))
        return None


_record = TypeAdapter(Record)
digest = partial(short_hash, size=6)


def mark_of(inputs: Mapping[str, Any], reads: Sequence[str], files: str | None) -> str:
    """The same whichever format held the inputs, and however their columns were spelt."""
    named = [(loose(name), as_text(value)) for name, value in inputs.items()]
    if EVERY_INPUT not in reads:
        values, by_name = Values(inputs), dict(named)
        named = [(loose(n), values.get(n) or by_name.get(loose(n), "")) for n in reads]
    texts = sorted((name, plain(text)) for name, text in named if text.strip())
    return short_hash(to_json([texts, files or None]).decode(), 8)


def key_of(cells: Mapping[str, Any], column: str | None) -> Key | None:
    return (loose(column), digest(text)) if column and (text := key_text(cells, column)) else None


def key_text(cells: Mapping[str, Any], column: str) -> str:
    if column not in cells:
        column = next((each for each in cells if loose(each) == loose(column)), column)
    return plain(as_written(as_text(cells.get(column))))


def plain(cell: str) -> str:
    cell = with_newlines(normalize("NFC", cell)).strip()
    return cell.lower() if cell in ("TRUE", "FALSE") else cell


def readings(cell: str) -> Iterator[str]:
    """What it may have been before a spreadsheet rewrote its numbers, dates and guards."""
    cell = plain(cell.lstrip("'"))
    if len(cell) < 30 and cell[-1:].isdigit():
        bare = re.sub(r"[\s']", "", cell)
        for grouped, point in (",.", ".,"):
            whole = re.sub(rf"(?<=\d)[{grouped}](?=\d{{3}}(?!\d))", "", bare)
            if grouped not in whole and _NUMBER.fullmatch(number := whole.replace(point, ".")):
                yield str(Decimal(number).normalize())
        for form in _DATES if not _NUMBER.fullmatch(cell) else ():
            with suppress(ValueError):
                yield str(datetime.strptime(cell, form).date())
        if len(cell) == 5 and cell.isdecimal():
            yield str(_DAY_ZERO + timedelta(int(cell)))
    yield cell


def was(cell: str, value: Any) -> bool:
    """Whether the cell is that value, perhaps as a spreadsheet saved it."""
    return next(readings(as_text(value))) in readings(cell)


def text_marks(text: str) -> list[str]:
    """That of the text, then those of what a wrong encoding would make of it."""
    spoilt = (text.encode(e, "replace").decode("cp1252", "replace") for e in ("cp1252", "utf-8"))
    return [digest(next(readings(form))) for form in dict.fromkeys([text, *spoilt])]


def field_mark(path: str, value: Any) -> str:
    return short_hash(f"{path} {next(readings(as_text(value)))}", 3)
