"""A batch's output file: all of it that is known beforehand, and writing it with the results."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from redraft.files.tables.results import properties_of, result_cells, result_columns
from redraft.files.tables.writing import write_table
from redraft.schemas.result import Result

FILES_COLUMN = "redraft_attachments"
"""In the output, after the results' prefix: a fingerprint of the row's files, for --previous."""


class Line(NamedTuple):
    cells: dict[str, Any]
    """By column, as typed."""
    before: str = ""
    after: str = ""
    """With `before`, the white space to put around the output."""
    files: str | None = None


@dataclass
class Sheet:
    columns: list[str]
    lines: list[Line]
    properties: list[str] | None
    """Those of a JSON output that get columns. Empty for whichever it has; None if it is text."""
    has_files: bool = False
    settled: dict[int, Result | None] = field(default_factory=dict)
    """The lines that get no run: an earlier Result, or None for one that is skipped."""

    @property
    def to_run(self) -> list[Line]:
        return [line for index, line in enumerate(self.lines) if index not in self.settled]


def write_sheet(path: Path, sheet: Sheet, ran: Iterable[Result], raw: bool = False) -> None:
    """`ran` has a Result for each of `sheet.to_run`."""
    results: Iterable[Result | None] = _in_order(sheet, iter(ran))
    properties = sheet.properties
    if properties == []:
        results = list(results)
        properties = properties_of(filter(None, results))
    added = result_columns(sheet.columns, properties or (), sheet.has_files)
    rows = (
        line.cells | result_cells(added, _spaced(result, line), line.files)
        for line, result in zip(sheet.lines, results, strict=True)
    )
    write_table(path, list(dict.fromkeys([*sheet.columns, *added])), rows, raw=raw)


def _in_order(sheet: Sheet, ran: Iterator[Result]) -> Iterator[Result | None]:
    for index in range(len(sheet.lines)):
        yield sheet.settled[index] if index in sheet.settled else next(ran)


def _spaced(result: Result | None, line: Line) -> Result | None:
    if result is None or not result.output or not (line.before or line.after):
        return result
    return result.model_copy(update={"output": line.before + result.output.strip() + line.after})
