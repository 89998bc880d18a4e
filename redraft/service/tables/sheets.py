"""A batch's table, kept with it: all that its output holds apart from the results."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

from pydantic import ConfigDict, TypeAdapter

from redraft.files.tables.table import Shown
from redraft.schemas.attachments import Attached
from redraft.schemas.batch import Reuse
from redraft.schemas.result import Result, RowPlace
from redraft.store import Store
from redraft.store.rows import RowView


@dataclass(eq=False)
class Line:
    """It is stored as a list, so a new field goes last."""

    cells: dict[str, Any]
    """By column, as typed. A row that was deleted has none."""
    before: str = ""
    after: str = ""
    """With `before`, the white space to put around the output."""
    files: str | None = None
    """A fingerprint of its files."""
    number: int = 0
    key: str | None = None
    reads: Sequence[str] = ()
    """The inputs on which its text depends."""
    mark: str | None = None
    """A fingerprint of those, and of its files."""

    def place(self, batch_id: str) -> RowPlace:
        return RowPlace(batch_id=batch_id, number=self.number, key=self.key)

    def stored(self) -> str:
        """JSON would keep only the text of a number that is shown in its file's own way."""
        shown = {c: [v.number, v.format] for c, v in self.cells.items() if isinstance(v, Shown)}
        return json.dumps([shown, *(getattr(self, each.name) for each in fields(Line))])


class Sheet(NamedTuple):
    """A table's layout, and how it was submitted. This too is stored as a list."""

    columns: Sequence[str] = ()
    properties: Sequence[str] | None = ()
    """Those of a JSON output that get columns. Empty for whichever it has; None if it is text."""
    has_files: bool = False
    settled: Sequence[int] = ()
    """The places of the lines that are no rows of the batch."""
    options: dict[str, Any] | None = None
    files: Sequence[Attached] = ()
    names: dict[str, str] | None = None
    """The input that each column fills. None for rows that came from no file."""
    key: str | None = None
    criteria: Sequence[str] = ()
    reuse: Reuse | None = None


class Entry(NamedTuple):
    line: Line
    view: RowView | None
    """None if it was skipped."""
    row: int = -1
    """Its index in the batch."""


Settled = dict[int, Entry]
"""The skipped lines, by their places. Redraft 0.1 kept the Results that it reused here too."""

_sheet = TypeAdapter(Sheet, config=ConfigDict(defer_build=True))


def keep(store: Store, batch_id: str, sheet: Sheet, settled: Settled) -> None:
    aside = {}
    for place, (line, view, _) in settled.items():
        result = view and view.result.model_dump_json()
        aside[f"settled:{place}"] = f"[{line.stored()}, {json.dumps(result)}]"
    store.rows.put_sheet(batch_id, aside | {"layout": _sheet.dump_json(sheet).decode()})


def keep_lines(store: Store, batch_id: str, lines: Sequence[Line], rows: Sequence[int]) -> None:
    """Those of these rows, but for any that has been deleted."""
    ids = store.batches.run_ids(batch_id, rows)
    deleted = store.batches.deleted(batch_id, ids)
    kept = (row for row, run_id in zip(rows, ids, strict=True) if run_id not in deleted)
    store.rows.put_sheet(batch_id, {str(row): lines[row].stored() for row in kept})


def load(store: Store, batch_id: str) -> Sheet:
    [layout] = store.rows.sheet(batch_id, ["layout"])
    return _sheet.validate_json(layout or "[]")


def lines_of(store: Store, batch_id: str, rows: Sequence[int]) -> list[Line]:
    stored = store.rows.sheet(batch_id, list(map(str, rows)))
    return [_line(row, json.loads(each or "[]")) for row, each in zip(rows, stored, strict=True)]


def settled_in(store: Store, batch_id: str) -> Settled:
    found, places = Settled(), load(store, batch_id).settled
    stored = store.rows.sheet(batch_id, [f"settled:{place}" for place in places])
    for place, each in zip(places, stored, strict=True):
        line, result = json.loads(each) if each else ([], None)
        view = result and RowView(Result.model_validate_json(result))
        found[place] = Entry(_line(place, line), view)
    return found


def entries(store: Store, batch_id: str, lines: Sequence[Line] = ()) -> Iterator[Entry]:
    """Every line of the table, in order."""
    rows = range(store.batches.get(batch_id).total)
    settled, lines = settled_in(store, batch_id), lines or lines_of(store, batch_id, rows)
    own = map(Entry, lines, store.rows.read(batch_id, rows), rows)
    return (settled.get(place) or next(own) for place in range(len(rows) + len(settled)))


def _line(row: int, stored: list[Any]) -> Line:
    """Nothing is stored for a row that was deleted, or is still being submitted."""
    shown, cells, *rest = stored or [{}, {}]
    line = Line(cells | {c: Shown(cells[c], *number) for c, number in shown.items()}, *rest)
    line.number = line.number or row + 1
    return line
