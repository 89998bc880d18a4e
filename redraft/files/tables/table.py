"""A table in memory, its limits, and how its columns meet a recipe's placeholders."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, Self
from unicodedata import category

from redraft.errors import InvalidRequest, TooLarge
from redraft.schemas.base import MAX_BATCH_ROWS
from redraft.template import fault_in_name, paths_of
from redraft.text.characters import nfc

MAX_TABLE_BYTES = 250_000_000
MAX_COLUMNS = 1_000
MAX_CELLS = 10_000_000

Wanted = Mapping[str, bool | None]
"""The names in use, each with whether it is required. With None, it is not even missed."""

SPREADSHEET_ERROR = re.compile(r"#(N/A|REF!|VALUE!|DIV/0!|NAME\?|NUM!|NULL!|SPILL!|CALC!)")


class Shown(str):
    """A number as its file shows it ("007", "39.50"), which is written back as a number."""

    __slots__ = ("format", "number")
    number: float
    format: Any
    """Its xlsx number format; None if it came from JSON."""

    def __new__(cls, text: str, number: float, format: str | None = None) -> Self:
        shown = super().__new__(cls, text)
        shown.number, shown.format = number, format
        return shown


@dataclass
class Table:
    path: Path
    columns: list[str] = field(default_factory=list)
    rows: list[dict[str, Any]] = field(default_factory=list)
    """By column, as typed. Only JSON gives values that are not text."""
    numbers: list[int] = field(default_factory=list)
    """Where each row is in the file."""
    unit: str = "row"
    """What `numbers` count: a spreadsheet's rows, lines or records."""
    names: dict[str, str] = field(default_factory=dict)
    """The wanted name of each column that has one."""
    notices: list[str] = field(default_factory=list)
    """What was guessed or left out, for the user to see."""

    def place(self, index: int) -> str:
        return f"{self.path}, {self.unit} {self.numbers[index]}"

    def add(self, number: int, row: dict[str, Any]) -> None:
        if len(self.rows) >= MAX_BATCH_ROWS:
            raise too_many_rows(self.path)
        if len(self.rows) * len(self.columns) > MAX_CELLS or len(self.columns) > MAX_COLUMNS:
            raise too_many_cells(self.path)
        self.rows.append(row)
        self.numbers.append(number)

    def inputs(self, raw: bool = False) -> Iterator[dict[str, Any]]:
        """Each row under the wanted names, without empty cells or, unless `raw`, outer space."""
        for index, row in enumerate(self.rows):
            inputs: dict[str, Any] = {}
            for column, value in row.items():
                if isinstance(value, str):
                    value = nfc(value if raw and value.strip() else value.strip())
                    if column in self.names and SPREADSHEET_ERROR.fullmatch(value):
                        raise InvalidRequest(
                            f"{self.place(index)}, column {column!r}: {value} is a spreadsheet's "
                            "error, not a value; correct the cell"
                        )
                if value is not None and value != "":
                    inputs[self.names.get(column, column)] = value
            yield inputs

    def match(self, wanted: Wanted) -> None:
        """Pair columns with wanted names: "Product Name" serves `product_name`."""
        for name, required in wanted.items():
            found = [column for column in self.columns if loose(column) == loose(name)]
            found = [column for column in found if column == name or column not in wanted]
            # JSON records may each spell a key their own way, so long as none has it twice.
            if len(found) > 1 and any(sum(c in row for c in found) > 1 for row in self.rows):
                if name not in found:
                    raise InvalidRequest(
                        f"{self.path}: the columns {listed(found)} could each be {name!r}; "
                        "rename all but one"
                    )
                found = [name]
            if not found and set(paths_of(name)) & set(self.columns):
                continue  # a dotted path into a record's nested value
            if required and not found:
                if fault := fault_in_name(name):
                    raise InvalidRequest(fault)
                raise InvalidRequest(
                    f"{self.path} has no column {name!r}, which the recipe needs; its columns "
                    f"are {listed(self.columns)}. Add it, or name it in the header row."
                )
            self.names.update(dict.fromkeys(found, name))
            if required is False and not found and name != "task":
                self.notices.append(f"{self.path} has no column {name!r}; it is left empty.")


@lru_cache(10_000)
def loose(name: str) -> str:
    """Vowel signs and currencies count: नाम is not नीम, nor "Price (€)" "Price ($)"."""
    kept = ("L", "N", "M", "Sc")
    return "".join(c for c in nfc(name[:300]).casefold() if category(c).startswith(kept))


def listed(names: list[str], most: int = 12) -> str:
    shown = ", ".join(repr(name[:40]) for name in names[:most])
    return shown + (f" and {len(names) - most} more" if len(names) > most else "")


def too_many_rows(path: Path) -> TooLarge:
    return TooLarge(f"{path} is over the limit of {MAX_BATCH_ROWS:,} rows; split it.")


def too_many_cells(path: Path) -> TooLarge:
    return TooLarge(
        f"{path} is over the limit of {MAX_COLUMNS:,} columns or {MAX_CELLS:,} cells; "
        "split it, or remove the columns that are not needed."
    )
