"""A batch's output file: its table, with each row's result and record."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from redraft.files.tables import write_table
from redraft.schemas.batch import STOPS, Batch, Summary
from redraft.schemas.result import ENDINGS
from redraft.service.tables import sheets
from redraft.service.tables.matching import key_of
from redraft.service.tables.record import Record, field_mark, text_marks
from redraft.service.tables.sheets import Entry, Sheet
from redraft.service.tables.summary import Tally
from redraft.store import Store

PREFIX = "redraft_"
RESULT = ("output", "status", "reason", "score", "iterations", "cost_usd", "run_id")
CAUSES = ("unmet", "error")
FIELD = "output."
_ORIGIN = ("approved_by", "recipe_version")
_MOST_FIELDS = 200

FieldPath = tuple[str, ...]


def write(
    store: Store, batch_id: str, path: Path, raw: bool = False, sheet: Sheet | None = None
) -> Summary:
    """With the results so far. Unless it is `raw`, no cell can run as a formula."""
    batch, sheet = store.batches.get(batch_id), sheet or sheets.load(store, batch_id)
    tally = Tally(batch, sheet)
    entries: Iterable[Entry] = map(tally.add, _as_they_will_end(store, batch, sheet))
    top, nested = sheet.properties or [], list[str]()
    if sheet.properties is not None:
        entries = list(entries)
        found = dict.fromkeys(p for e in entries if e.view for p, _ in fields(e.view.result.data))
        top = top or [path[0] for path in found if len(path) == 1][:_MOST_FIELDS]
        parents = {path[:-1] for path in found}
        nested = [".".join(p) for p in found if p[1:] and p not in parents][:_MOST_FIELDS]
    added = _columns(sheet, top, nested)
    prefixes = next(iter(added)).count(PREFIX)

    def cells(entry: Entry) -> dict[str, Any]:
        held = _held(entry, batch, sheet, prefixes) if entry.view else {"status": "skipped"}
        return entry.line.cells | {column: held.get(name) for column, name in added.items()}

    write_table(path, [*sheet.columns, *added], map(cells, entries), raw=raw)
    return tally.summary()


def summarise(store: Store, batch_id: str) -> Summary:
    batch, sheet = store.batches.get(batch_id), sheets.load(store, batch_id)
    tally = Tally(batch, sheet)
    for entry in _as_they_will_end(store, batch, sheet):
        tally.add(entry)
    return tally.summary()


def fields(data: Any, path: FieldPath = ()) -> Iterator[tuple[FieldPath, Any]]:
    """Each value of an object at any depth, and an object before its own. A list is one value."""
    for name, value in data.items() if isinstance(data, dict) else ():
        yield (*path, name), value
        yield from fields(value, (*path, name))


def _as_they_will_end(store: Store, batch: Batch, sheet: Sheet) -> Iterator[Entry]:
    """Workers end a stopped batch's rows one by one, with no call; there is no need to wait."""
    reason = STOPS[batch.stopped][0] if batch.stopped in STOPS else None
    for line, view, row in sheets.entries(store, batch.batch_id, sheet):
        if reason and view and view.result.status == "queued":
            ended = view.result.model_copy(update={"status": ENDINGS[reason][0], "reason": reason})
            view = view._replace(result=ended)
        yield Entry(line, view, row)


def _columns(sheet: Sheet, top: Sequence[str], nested: Sequence[str]) -> dict[str, str]:
    """Each added column, with what it holds. A group is prefixed if the input has a name of it."""
    taken = {name.strip().casefold() for name in sheet.columns}

    def free(names: Sequence[str], prefix: str = PREFIX) -> str:
        while any(f"{prefix}{name}".casefold() in taken for name in names):
            prefix += PREFIX
        return prefix

    top, nested = ([FIELD + name for name in names] for names in (top, nested))
    plain = free([*RESULT, *top, *nested], "")
    groups = [
        (plain, RESULT),
        (free(CAUSES), CAUSES),
        (plain, top),
        (free(["attachments"], plain + PREFIX), ["attachments"] if sheet.has_files else []),
        (free(_ORIGIN), _ORIGIN),
        (plain, nested),
        (free(["record"]), ["record"]),
    ]
    return {prefix + name: name for prefix, names in groups for name in names}


def _held(entry: Entry, batch: Batch, sheet: Sheet, prefixes: int) -> dict[str, Any]:
    line, view, row = entry
    assert view is not None
    result, text = view.result, view.result.output
    values = {".".join(path): value for path, value in fields(result.data)}
    facts: dict[str, Any] = {name: getattr(result, name) for name in (*RESULT[1:5], *_ORIGIN)}
    facts |= {"run_id": result.run_id, "cost_usd": result.usage.cost_usd}
    record = Record(
        batch_id=batch.batch_id,
        batch_made=batch.created_at.timestamp(),
        index_in_batch=row,
        prefixes=prefixes,
        key=key_of(line.cells, sheet.about.key),
        reads=line.reads,
        mark=line.mark,
        text=text_marks(text or ""),
        fields=[field_mark(*each) for each in values.items()],
        carried=view.carried,
        held=view.held,
        **facts,
    )
    return {
        **facts,
        **{FIELD + path: value for path, value in values.items()},
        "output": line.before + text.strip() + line.after if text and any(line[1:3]) else text,
        "unmet": "\n".join(result.unmet) or None,
        "error": result.error,
        "attachments": line.files,
        "record": record.cell(),
    }
