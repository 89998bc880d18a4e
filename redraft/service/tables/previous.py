"""The rows of an earlier batch, or of its output file.

While the batch is stored, it says how each row stands, and the file adds only what a person has
changed in it. After that the file's records say. A status cell approves nothing.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from redraft.errors import InvalidRequest, NotFound
from redraft.files.tables import Table, as_written, read_table
from redraft.files.tables.table import listed, loose
from redraft.schemas.request import BatchRequest, TableFile, TableRequest
from redraft.schemas.result import Result, Usage
from redraft.schemas.teams import stored_id
from redraft.service.tables import sheets
from redraft.service.tables.edits import edit_in
from redraft.service.tables.matching import Earlier
from redraft.service.tables.output import CAUSES, PREFIX, RESULT
from redraft.service.tables.record import Record, digest, mark_of, record_in
from redraft.service.tables.rows import Rows
from redraft.store import Store
from redraft.store.results import parsed_output
from redraft.store.rows import RowView
from redraft.template import as_text


class Previous(NamedTuple):
    rows: Sequence[Earlier] = ()
    origin: str = ""
    """The same for every output of one batch."""
    batch_id: str | None = None
    """That batch, if it is still stored."""


def read_previous(store: Store, asked: BatchRequest | TableRequest, rows: Rows) -> Previous:
    """Each id that it is given, in a file's cells too, is taken for one of the team's own."""
    if (given := asked.previous) is None:
        return Previous()
    try:
        if isinstance(given, TableFile):
            return _of_file(store, given, rows, asked.team)
        given = stored_id(asked.team, given)
        made = store.batches.get(given).created_at.timestamp()
        found = [each for each in _of_batch(store, given, rows).values() if each.cells]
        return Previous(found, f"{given} {made}", given)
    except (InvalidRequest, NotFound) as error:
        raise InvalidRequest(f"previous: {error}") from None


def _of_batch(store: Store, batch_id: str, rows: Rows) -> dict[int, Earlier]:
    """By the index that a record has. A deleted row has no cells."""
    found = {}
    entries = sheets.entries(store, batch_id, sheets.load(store, batch_id))
    for place, (line, view, row) in enumerate(entries):
        if view:
            mark = line.mark or mark_of(line.cells, rows.reads, line.files)
            earlier = Earlier(
                view, line.cells, line.number or row + 1, line.reads or rows.reads, mark
            )
            found[row if row >= 0 else -2 - place] = earlier
    return found


def _of_file(store: Store, file: TableFile, rows: Rows, team: str | None) -> Previous:
    hints = dict.fromkeys(["output", "status", f"{PREFIX}record", *rows.table.columns], False)
    table = read_table(Path(file.name), None, hints, file.data, match=False)
    rows.table.remarks += table.told(recode="save it as UTF-8 or xlsx")
    output = _Output(table, rows.reads, team)
    records = output.records
    origins = sorted({(each.batch_id, each.batch_made) for each in records if each})
    stored = {
        (batch_id, made): _of_batch(store, batch_id, rows)
        for batch_id, made in origins
        if (batch := store.batches.find(batch_id)) and batch.created_at.timestamp() == made
    }
    found: list[tuple[int, Earlier]] = []
    for index, (cells, record) in enumerate(zip(table.rows, records, strict=True)):
        if not record and output.cell(cells, "status").strip().lower() == "skipped":
            continue
        live = stored.get(record[:2], {}).pop(record.index_in_batch, None) if record else None
        earlier = live if live and live.cells else output.earlier(cells, record, store)
        earlier.view, earlier.number = (live or earlier).view, table.numbers[index]
        try:
            text, fields = output.cell(cells, "output"), output.fields(cells)
            earlier.edit = edit_in(text, fields, record, live.view.result.output if live else None)
        except InvalidRequest as error:
            raise InvalidRequest(f"{table.place(index)}: {error}") from None
        found.append((record.index_in_batch if record else index, earlier))
    only = origins[0] if len(origins) == 1 else None
    # Taking a line out of the file has it written again, but undoes no person's decision.
    for row, each in stored.get(only, {}).items() if only else ():
        if each.cells and row >= 0 and _concerns_a_person(each.view):
            found.append((row, each))
    if any(each.view.result.recipe_version is None for _, each in found) and not all(records):
        rows.table.remarks.append(
            f"{table.path}: a text whose record is missing or damaged is reviewed as a draft."
        )
    return Previous(
        [each for _, each in sorted(found, key=lambda pair: pair[0])],
        " ".join(f"{name} {made}" for name, made in origins)
        or digest(" ".join(sorted(f"{e.mark} {e.view.result.output}" for _, e in found))),
        only[0] if only and only in stored else None,
    )


def _concerns_a_person(view: RowView) -> bool:
    result = view.result
    return bool(view.held or view.carried or result.waiting or result.approved_by == "person")


def _named(table: Table, name: str, prefixes: Sequence[int]) -> str | None:
    """Redraft's column of that name, even if the header was typed again in another way."""
    for column in (PREFIX * times + name for times in prefixes):
        alike = [each for each in reversed(table.columns) if loose(each) == loose(column)]
        if alike:
            return column if column in alike else alike[0]
    return None


class _Output:
    """It finds Redraft's columns, although the table may have its own of the same names."""

    def __init__(self, table: Table, reads: Sequence[str], team: str | None) -> None:
        self._reads, self._team = reads, team
        column = _named(table, "record", range(10, 0, -1)) or ""
        found = (record_in(as_text(cells.get(column))) for cells in table.rows)
        self.records = [r and r._replace(batch_id=stored_id(team, r.batch_id)) for r in found]
        prefixes = next((each.prefixes for each in self.records if each), None)
        needed = ["output", "status"] if prefixes is None else ["output"]
        tried = range(10, -1, -1) if prefixes is None else [prefixes]
        times = next((n for n in tried if all(_named(table, e, [n]) for e in needed)), None)
        if times is None:
            raise InvalidRequest(
                f"{table.path} is no output of a batch: it needs the columns output and status, "
                f"and has {listed(table.columns)}."
            )
        self._own = {name: _named(table, name, [times]) for name in RESULT}
        for name in (*CAUSES, "attachments", "approved_by", "recipe_version", "record"):
            self._own[name] = _named(table, name, range(10, 0, -1))
        parts = ((*column.partition("."), column) for column in table.columns)
        start = loose(PREFIX * times + "output")
        self._fields = {path: c for head, dot, path, c in parts if dot and loose(head) == start}
        results = {*self._own.values(), *self._fields.values()}
        self._inputs = [column for column in table.columns if column not in results]

    def cell(self, cells: Mapping[str, Any], name: str) -> str:
        return as_written(as_text(cells.get(self._own[name] or "")))

    def fields(self, cells: Mapping[str, Any]) -> dict[str, str]:
        return {path: as_written(as_text(cells.get(c))) for path, c in self._fields.items()}

    def earlier(self, cells: Mapping[str, Any], record: Record | None, store: Store) -> Earlier:
        """As far as the file tells."""
        given = ((column, cells.get(column)) for column in self._inputs)
        inputs = {name: as_written(v) if isinstance(v, str) else v for name, v in given}
        mark = mark_of(inputs, self._reads, self.cell(cells, "attachments"))
        text = self.cell(cells, "output").strip() or None
        run_id = record.run_id if record else "".join(self.cell(cells, "run_id").split())
        run_id = stored_id(self._team, run_id or f"unknown-{mark}")
        if record is None:
            view = RowView(Result(run_id=run_id, status="failed", output=text))  # until judged
            if self.cell(cells, "reason") == "rejected" and not text:
                view = RowView(Result(run_id=run_id, status="denied", reason="rejected"), held=True)
            elif self.cell(cells, "status") == "waiting":  # a person may have replied since
                live = store.rows.of_runs([run_id]).get(run_id)
                view = live if live and _concerns_a_person(live) else view
            return Earlier(view, inputs, 0, self._reads, mark)
        result = Result(
            **record._replace(run_id=run_id)._asdict(),  # it takes the fields that it has
            output=text,
            data=parsed_output(text),
            unmet=self.cell(cells, "unmet").splitlines(),
            error=self.cell(cells, "error") or None,
            usage=Usage(cost_usd=record.cost_usd),
        )
        view, reads = RowView(result, record.carried, record.held), record.reads or self._reads
        return Earlier(view, inputs, 0, reads, record.mark or mark, record.key)
