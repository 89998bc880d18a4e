"""A batch's table, kept with it: all that its output holds apart from the results."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pydantic import Field

from redraft.files.tables.table import Shown
from redraft.schemas.attachments import Attached
from redraft.schemas.base import Made
from redraft.schemas.batch import Reuse
from redraft.schemas.result import Result, RowPlace
from redraft.store import Store
from redraft.store.rows import RowView

_LAYOUT = "layout"


class Line(NamedTuple):
    cells: dict[str, Any]
    """By column, as typed."""
    before: str = ""
    after: str = ""
    """With `before`, the white space to put around the output."""
    files: str | None = None
    """A fingerprint of its files."""
    number: int | None = None
    key: str | None = None
    reads: Sequence[str] = ()
    """The inputs on which its text depends."""
    mark: str | None = None
    """A fingerprint of those, and of its files."""

    def place(self, batch_id: str, index: int) -> RowPlace:
        return RowPlace(batch_id=batch_id, number=self.number or index + 1, key=self.key)


class About(Made):
    """How the batch was submitted."""

    options: dict[str, Any] | None = None
    files: list[Attached] = Field(default_factory=list)
    names: dict[str, str] | None = None
    """The input that each column fills. None for rows that came from no file."""
    key: str | None = None
    criteria: list[str] = Field(default_factory=list)
    reuse: Reuse | None = None


@dataclass
class Sheet:
    columns: list[str]
    lines: list[Line]
    """One for each row of the batch."""
    properties: list[str] | None
    """Those of a JSON output that get columns. Empty for whichever it has; None if it is text."""
    has_files: bool = False
    settled: dict[int, tuple[Line, Result | None]] = field(default_factory=dict)
    """The skipped lines, by their place among all. Redraft 0.1 kept reused Results here too."""
    about: About = field(default_factory=About)


class Entry(NamedTuple):
    line: Line
    view: RowView | None
    """None if it was skipped."""
    row: int = -1
    """Its index in the batch."""


def entries(store: Store, batch_id: str, sheet: Sheet) -> Iterator[Entry]:
    """Every line of the table, in order."""
    rows = range(len(sheet.lines))
    own = map(Entry, sheet.lines, store.rows.read(batch_id, rows), rows)
    for place in range(len(rows) + len(sheet.settled)):
        if place in sheet.settled:
            line, result = sheet.settled[place]
            yield Entry(line, RowView(result) if result else None)
        else:
            yield next(own)


def keep_layout(store: Store, batch_id: str, sheet: Sheet) -> None:
    fields = {
        f"settled:{n}": f"[{stored(line)}, {json.dumps(result and result.model_dump_json())}]"
        for n, (line, result) in sheet.settled.items()
    }
    layout = [sheet.columns, sheet.properties, sheet.has_files, sorted(sheet.settled)]
    about = sheet.about.model_dump(mode="json")
    store.sheets.put(batch_id, fields | {_LAYOUT: json.dumps([*layout, about])})


def keep_lines(store: Store, batch_id: str, sheet: Sheet, rows: range) -> None:
    """Those of these rows, but for any that has been deleted."""
    ids = store.batches.run_ids(batch_id, rows)
    deleted = store.batches.deleted(batch_id, ids)
    kept = (row for row, run_id in zip(rows, ids, strict=True) if run_id not in deleted)
    store.sheets.put(batch_id, {str(row): stored(sheet.lines[row]) for row in kept})


def load(store: Store, batch_id: str, rows: Sequence[int] | None = None) -> Sheet:
    """Given `rows`, it has only their lines."""

    def read(names: Sequence[str]) -> list[Any]:
        return [each and json.loads(each) for each in store.sheets.get(batch_id, names)]

    total, [layout] = store.batches.get(batch_id).total, read([_LAYOUT])
    columns, properties, has_files, places, *about = layout or [[], [], False, []]
    places, rows = (places, range(total)) if rows is None else ([], rows)
    settled = {
        place: (_line(line), Result.model_validate_json(body) if body else None)
        for place, each in zip(places, read([f"settled:{n}" for n in places]), strict=True)
        for line, body in [each or (None, None)]
    }
    lines = list(map(_line, read(list(map(str, rows)))))
    return Sheet(columns, lines, properties, has_files, settled, About(**dict(*about)))


def stored(line: Line) -> str:
    """JSON would keep only the text of a number that is shown in its file's own way."""
    shown = {c: [v.number, v.format] for c, v in line.cells.items() if isinstance(v, Shown)}
    return json.dumps([shown, *line])


def _line(stored: list[Any] | None) -> Line:
    """None for a row that was deleted, or is still being submitted."""
    shown, cells, *rest = stored or [{}, {}]
    return Line(cells | {c: Shown(cells[c], *number) for c, number in shown.items()}, *rest)
