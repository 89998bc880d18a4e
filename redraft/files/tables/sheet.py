"""A batch's output file: all of it that is known beforehand, and writing it with the results."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from redraft.files.tables.writing import write_table
from redraft.schemas.result import Result

FILES_COLUMN = "redraft_attachments"
"""In the output, after the results' prefix: a fingerprint of the row's files, for --previous."""

_ADDED = ("output", "status", "reason", "score", "iterations", "cost_usd", "run_id")
_CAUSES = ("unmet", "error")
_ORIGIN = ("approved_by", "recipe_version")
_PREFIX = "redraft_"
_MOST_PROPERTIES = 200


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
        objects = (each.data for each in results if each and isinstance(each.data, dict))
        properties = list(dict.fromkeys(chain.from_iterable(objects)))[:_MOST_PROPERTIES]
    added = _result_columns(sheet.columns, properties or (), sheet.has_files)
    rows = (
        line.cells | _result_cells(added, _spaced(result, line), line.files)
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


def _result_columns(
    given: Iterable[str], properties: Iterable[str] = (), has_files: bool = False
) -> dict[str, str]:
    """Each added column, with what it holds. A group is prefixed if the input has a name of it."""
    taken = {name.strip().casefold() for name in given}
    fields = [f"output.{name}" for name in properties]
    plain = _free_prefix([*_ADDED, *fields], taken, "")
    groups = [
        (plain, _ADDED),
        (_free_prefix(_CAUSES, taken, _PREFIX), _CAUSES),
        (plain, fields),
        (plain + _PREFIX, ["attachments"] if has_files else []),
        (_free_prefix(_ORIGIN, taken, _PREFIX), _ORIGIN),
    ]
    return {prefix + name: name for prefix, names in groups for name in names}


def _free_prefix(names: Sequence[str], taken: set[str], prefix: str) -> str:
    while any(f"{prefix}{name}".casefold() in taken for name in names):
        prefix += _PREFIX
    return prefix


def result_prefix(columns: Sequence[str]) -> str | None:
    """That of the latest result columns in an output file; None if it has none."""
    prefixes = (_PREFIX * times for times in range(10, -1, -1))
    return next((p for p in prefixes if f"{p}output" in columns and f"{p}status" in columns), None)


def _result_cells(
    columns: Mapping[str, str], result: Result | None, files: str | None
) -> dict[str, Any]:
    """A row with no result was skipped."""
    if result is None:
        return {column: "skipped" if name == "status" else None for column, name in columns.items()}
    return {
        c: files if name == "attachments" else _cell(name, result) for c, name in columns.items()
    }


def _cell(name: str, result: Result) -> Any:
    if name.startswith("output."):
        data = result.data if isinstance(result.data, dict) else {}
        return data.get(name.removeprefix("output."))
    if name == "unmet":
        return "\n".join(result.unmet) or None
    return getattr(result.usage if name == "cost_usd" else result, name)
