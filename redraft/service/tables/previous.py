"""The rows of an earlier batch, or of its output file.

While the batch is stored, it says how each row stands, and the file adds only what a person has
changed in it. After that the file's records say. A status cell approves nothing.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from redraft.errors import InvalidRequest, NotFound, at
from redraft.files.tables.reading import read_table
from redraft.files.tables.table import SPREADSHEET_ERROR, Table, listed, loose
from redraft.files.tables.writing import as_written
from redraft.schemas.request import TableFile
from redraft.schemas.result import Result, Usage
from redraft.schemas.teams import stored_id
from redraft.service.tables import sheets
from redraft.service.tables.matching import Earlier
from redraft.service.tables.output import CAUSES, FIELD, ORIGIN, PREFIX, RESULT, fields
from redraft.service.tables.record import Record, digest, field_mark, mark_of, plain, readings, was
from redraft.service.tables.rows import Rows
from redraft.store import Store
from redraft.store.results import parsed_output
from redraft.store.rows import RowView
from redraft.template import as_text

_PREFIXES = range(10, -1, -1)


class Previous(NamedTuple):
    rows: Sequence[Earlier] = ()
    origin: str = ""
    """The same for every output of one batch."""
    batch_id: str | None = None
    """That batch, if it is still stored."""


def read_previous(store: Store, given: str | TableFile, rows: Rows, team: str | None) -> Previous:
    """Each id that it is given, in a file's cells too, is taken for one of the team's own."""
    try:
        if isinstance(given, TableFile):
            return _of_file(store, given, rows, team)
        batch = store.batches.get(stored_id(team, given))
        found = [each for each in _of_batch(store, batch.batch_id, rows.reads) if each.cells]
        return Previous(found, f"{batch.batch_id} {batch.created_at.timestamp()}", batch.batch_id)
    except (InvalidRequest, NotFound) as error:
        raise InvalidRequest(f"previous: {error}") from None


def _of_batch(store: Store, batch_id: str, reads: Sequence[str]) -> Iterator[Earlier]:
    for line, view, index in sheets.entries(store, batch_id):
        if not line.mark:  # Redraft 0.1 kept none
            line.reads, line.mark = reads, mark_of(line.cells, reads, line.files)
        if view:
            yield Earlier(**vars(line), view=view, index=index)


def _of_file(store: Store, file: TableFile, rows: Rows, team: str | None) -> Previous:
    hints = dict.fromkeys(["output", "status", f"{PREFIX}record", *rows.table.columns])
    table = read_table(Path(file.name), None, hints, file.data, match=False)
    rows.table.notices += table.notices
    output, found = _Output(table, team), list[Earlier]()
    origins = sorted({(each.batch_id, each.batch_made) for each in output.records if each})
    stored = [
        (batch_id, made)
        for batch_id, made in origins
        if (batch := store.batches.find(batch_id)) and batch.created_at.timestamp() == made
    ]
    live = {
        (batch_id, made, each.index): each
        for batch_id, made in stored
        for each in _of_batch(store, batch_id, rows.reads)
        if each.index >= 0
    }
    for index, record in enumerate(output.records):
        own = output.cells(index, output.own)
        if not record and own["status"].strip().lower() == "skipped":
            continue
        now = live.pop(record[:3], None) if record else None
        earlier = now if now and now.cells else output.earlier(store, index, rows.reads)
        earlier.view, earlier.number = (now or earlier).view, table.numbers[index]
        with at(table.place(index)):
            edit = _edit_in(own["output"], output.cells(index, output.fields), record)
        current = now.view.result.output if now else None
        earlier.edit = None if edit and current and was(edit, current) else edit
        found.append(earlier)
    only = stored[0][0] if stored and len(origins) == 1 else None
    if only:  # taking a line out of the file has it written again, but undoes no person's decision
        found += (each for each in live.values() if each.cells and _concerns_a_person(each.view))
    if not (all(output.records) or all(each.view.result.recipe_version for each in found)):
        rows.table.notices.append(
            f"{table.path}: a text whose record is missing or damaged is reviewed as a draft."
        )
    origin = " ".join(f"{batch_id} {made}" for batch_id, made in origins)
    origin = origin or digest(" ".join(sorted(f"{e.mark} {e.view.result.output}" for e in found)))
    return Previous(sorted(found, key=lambda each: each.index), origin, only)


def _concerns_a_person(view: RowView) -> bool:
    result = view.result
    return bool(view.held or view.carried or result.waiting or result.approved_by == "person")


class _Output:
    """It finds Redraft's columns, although the table may have its own of the same names."""

    def __init__(self, table: Table, team: str | None) -> None:
        self._table, self._team = table, team
        others = (*CAUSES, *ORIGIN, "attachments", "record")
        self.own = {name: self._named(name, _PREFIXES[:-1]) for name in others}
        found = (Record.of(as_text(cells.get(self.own["record"]))) for cells in table.rows)
        self.records = [r and r._replace(batch_id=stored_id(team, r.batch_id)) for r in found]
        both = (n for n in _PREFIXES if self._named("output", [n]) and self._named("status", [n]))
        times = next((each.prefixes for each in self.records if each), next(both, None))
        if times is None or not self._named("output", [times]):
            raise InvalidRequest(
                f"{table.path} is no output of a batch: it needs the columns output and status, "
                f"and has {listed(table.columns)}."
            )
        self.own |= {name: self._named(name, [times]) for name in RESULT}
        parts = ((*column.partition("."), column) for column in table.columns)
        start = loose(PREFIX * times + "output")
        self.fields = {path: c for head, dot, path, c in parts if dot and loose(head) == start}
        results = {*self.own.values(), *self.fields.values()}
        self._inputs = [column for column in table.columns if column not in results]

    def cells(self, index: int, columns: Mapping[str, str]) -> dict[str, str]:
        cells = self._table.rows[index]
        return {name: as_written(as_text(cells.get(column))) for name, column in columns.items()}

    def earlier(self, store: Store, index: int, reads: Sequence[str]) -> Earlier:
        """As far as the file tells."""
        own, record = self.cells(index, self.own), self.records[index]
        given = ((column, self._table.rows[index].get(column)) for column in self._inputs)
        cells = {name: as_written(v) if isinstance(v, str) else v for name, v in given}
        mark, text = mark_of(cells, reads, own["attachments"]), own["output"].strip() or None
        run_id = record.run_id if record else "".join(own["run_id"].split())
        run_id = stored_id(self._team, run_id or f"unknown-{mark}")
        if record is None:
            view = RowView(Result(run_id=run_id, status="failed", output=text))  # until judged
            if own["reason"] == "rejected" and not text:
                view = RowView(Result(run_id=run_id, status="denied", reason="rejected"), held=True)
            elif own["status"] == "waiting":  # a person may have replied since
                live = store.rows.of_runs([run_id]).get(run_id)
                view = live if live and _concerns_a_person(live) else view
            return Earlier(cells, reads=reads, mark=mark, view=view, index=index)
        result = Result(
            **record._replace(run_id=run_id)._asdict(),  # it takes the fields that it has
            output=text,
            data=parsed_output(text),
            unmet=own["unmet"].splitlines(),
            error=own["error"] or None,
            usage=Usage(cost_usd=record.cost_usd),
        )
        return Earlier(
            cells,
            reads=record.reads or reads,
            mark=record.mark or mark,
            view=RowView(result, record.carried, record.held),
            index=record.index_in_batch,
            recorded_key=record.key,
        )

    def _named(self, name: str, prefixes: Sequence[int]) -> str:
        """Redraft's column of that name, even if the header was typed again in another way."""
        for column in (PREFIX * times + name for times in prefixes):
            if alike := [each for each in self._table.columns if loose(each) == loose(column)]:
                return column if column in alike else alike[-1]
        return ""


def _edit_in(text: str, cells: Mapping[str, str], record: Record | None) -> str | None:
    """What a person made of the text, as opposed to what a spreadsheet did to it.

    `cells` are the row's `output.` columns, by their paths.
    """
    for cell in filter(SPREADSHEET_ERROR.fullmatch, (text, *cells.values())):
        raise InvalidRequest(f"{cell} is a spreadsheet's error, not a text. Correct the cell.")
    marks = set(map(digest, readings(text)))
    edited = record is not None and record.text[0] not in marks
    if record and edited and marks.intersection(record.text):
        raise InvalidRequest(
            "the file was saved in an encoding that has spoilt this text. Use a copy in UTF-8 or "
            f"xlsx, or give the batch's id, {record.batch_id}."
        )
    data = parsed_output(text) if text.strip() else {}
    values = {".".join(path): (path, value) for path, value in fields(data)}
    spelt = {loose(name): name for name in values}  # a header may have been typed again
    cells = {n if n in values else spelt.get(loose(n), n): cell for n, cell in cells.items()}
    changed = {
        name: cell
        for name, cell in cells.items()
        if not was(cell, values.get(name, (None, None))[1])
        # Beside an edit of the whole text, a field may merely be as it was written.
        and not (edited and record and (not cell or field_mark(name, cell) in record.fields))
    }
    if not changed:
        return plain(text) if edited else None
    if not (record and isinstance(data, dict)):
        raise InvalidRequest(
            f"the column {FIELD + next(iter(changed))!r} differs from what 'output' holds, and "
            f"the two cannot be joined. Put the edit in 'output', and delete the {FIELD!r} columns."
        )
    for name in sorted(changed, key=len):  # an object before its own fields
        path, old = values.get(name, (tuple(name.split(".")), ""))
        _put(data, path, _typed(plain(changed[name]), old))
    return plain(json.dumps(data, ensure_ascii=False))


def _put(data: dict[str, Any], path: tuple[str, ...], value: Any) -> None:
    for name in path[:-1]:
        if not isinstance(data.get(name), dict):
            data[name] = {}
        data = data[name]
    data[path[-1]] = value


def _typed(cell: str, old: Any) -> Any:
    """A value keeps its type if it can. If it cannot, it is text, and a check says so."""
    if isinstance(old, str) and old:
        return cell
    value = parsed_output(cell)
    if value is None and type(old) in (int, float):
        value = parsed_output(next(readings(cell)))
    return value if value is not None or (not cell and old != "") else cell
