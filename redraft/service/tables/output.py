"""A batch's results: as its table with each row's result and record, a page, or a summary."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from redraft.errors import InvalidRequest
from redraft.files.tables.writing import write_table
from redraft.schemas.batch import STOPS, Batch, ModelShare, ResultPage, RowName, Summary
from redraft.schemas.result import ENDINGS, Result, Status, cost_sum
from redraft.schemas.teams import id_seen_by
from redraft.service.tables import sheets
from redraft.service.tables.record import Record, field_mark, key_of, text_marks
from redraft.service.tables.sheets import Entry, Line, Sheet
from redraft.store import Store
from redraft.template import as_text
from redraft.text.markup import leaves

PREFIX = "redraft_"
RESULT = ("output", "status", "reason", "score", "iterations", "cost_usd", "run_id")
CAUSES = ("unmet", "error")
ORIGIN = ("approved_by", "recipe_version")
FIELD = "output."
_MOST_FIELDS = 200
_NAME_LENGTH = 200
_COMMONEST = 5

FieldPath = tuple[str, ...]


def write(
    store: Store,
    batch_id: str,
    path: Path,
    raw: bool = False,
    lines: Sequence[Line] = (),
    seen_by: str | None = None,
) -> Summary:
    """With the results so far. Unless it is `raw`, no cell can run as a formula.

    Whoever has the table gives its `lines`, since the store has none of a deleted row.
    """
    batch, sheet = store.batches.get(batch_id), sheets.load(store, batch_id)
    tally = _Tally(batch, sheet)
    entries: Iterable[Entry] = map(tally.add, sheets.entries(store, batch_id, lines))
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
        held = _held(entry, batch, sheet.key, prefixes, seen_by)
        return entry.line.cells | {column: held.get(name) for column, name in added.items()}

    write_table(path, [*sheet.columns, *added], map(cells, entries), raw=raw)
    return tally.summary()


def summarise(store: Store, batch_id: str) -> Summary:
    tally = _Tally(store.batches.get(batch_id), sheets.load(store, batch_id))
    for entry in sheets.entries(store, batch_id):
        tally.add(entry)
    return tally.summary()


def results_page(
    store: Store, batch_id: str, cursor: str | None, limit: int, status: Status | None
) -> ResultPage:
    """The cursor is the index of the page's first row."""
    batch, options = store.batches.get(batch_id), sheets.load(store, batch_id).options
    if cursor and not (cursor.isdecimal() and len(cursor) < 10):
        raise InvalidRequest(
            f"cursor: {cursor[:60]!r} is not a cursor; pass the one that the last page gave."
        )
    start = int(cursor or 0)
    wanted = store.batches.rows_with(batch, status, start) if status else range(start, batch.total)
    rows, results, names = list(islice(wanted, limit + 1)), [], []
    lines = sheets.lines_of(store, batch_id, rows[:limit])
    for line, view in zip(lines, store.rows.read(batch_id, rows[:limit]), strict=True):
        if status in (None, view.result.status):
            # A kept row's Result names the batch that made it.
            own = {"metadata": options["metadata"]} if options else {}
            results.append(view.result.model_copy(update={**own, "row": line.place(batch_id)}))
            texts = (as_text(cell)[:_NAME_LENGTH].strip() for _, cell in leaves(line.cells))
            name = " · ".join(filter(None, texts))[:_NAME_LENGTH]
            names.append(RowName(row=line.number, name=name))
    return ResultPage(results=results, rows=names, cursor=str(rows[-1]) if rows[limit:] else None)


def fields(data: Any, path: FieldPath = ()) -> Iterator[tuple[FieldPath, Any]]:
    """Each value of an object at any depth, and an object before its own. A list is one value."""
    for name, value in data.items() if isinstance(data, dict) else ():
        yield (*path, name), value
        yield from fields(value, (*path, name))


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
        (free(ORIGIN), ORIGIN),
        (plain, nested),
        (free(["record"]), ["record"]),
    ]
    return {prefix + name: name for prefix, names in groups for name in names}


def _held(
    entry: Entry, batch: Batch, key: str | None, prefixes: int, team: str | None
) -> dict[str, Any]:
    line, view, row = entry
    if view is None:
        return {"status": "skipped"}
    result, text = view.result, view.result.output
    values = {".".join(path): value for path, value in fields(result.data)}
    facts: dict[str, Any] = {name: getattr(result, name) for name in (*RESULT[1:5], *ORIGIN)}
    facts["cost_usd"] = result.usage.cost_usd
    record = Record(
        batch_id=batch.batch_id,
        batch_made=batch.created_at.timestamp(),
        index_in_batch=row,
        prefixes=prefixes,
        key=key_of(line.cells, key),
        reads=line.reads,
        mark=line.mark,
        text=text_marks(text or ""),
        fields=[field_mark(*each) for each in values.items()],
        run_id=result.run_id,
        carried=view.carried,
        held=view.held,
        **facts,
    )
    spaced = text and (line.before or line.after) and line.before + text.strip() + line.after
    return {
        **facts,
        **{FIELD + path: value for path, value in values.items()},
        "output": spaced or text,
        "run_id": id_seen_by(team, result.run_id),
        "unmet": "\n".join(result.unmet) or None,
        "error": result.error,
        "attachments": line.files,
        "record": record.cell(),
    }


class _Tally:
    """What a batch came to, added up as its results stream past."""

    def __init__(self, batch: Batch, sheet: Sheet) -> None:
        self._batch, self._reuse, self._criteria = batch, sheet.reuse, set(sheet.criteria)
        self._counts, self._unmet, self._rows = Counter[Status](), Counter[str](), Counter[str]()
        self._reason = STOPS[batch.stopped][0] if batch.stopped in STOPS else None
        self._error: str | None = None
        self._models: dict[str, ModelShare] = {}

    def add(self, entry: Entry) -> Entry:
        """Returns it as it will end: workers end a stopped batch's rows one by one, with no call,
        and there is no need to wait."""
        self._rows.update(total=1, skipped=entry.view is None)
        if (view := entry.view) is None:
            return entry
        if self._reason and view.result.status == "queued":
            ending = {"status": ENDINGS[self._reason][0], "reason": self._reason}
            view = view._replace(result=view.result.model_copy(update=ending))
        self._counts[view.result.status] += 1
        if view.run_batch == self._batch.batch_id:
            self._add_own(view.result, view.carried in ("edit", "person"))
        return entry._replace(view=view)

    def _add_own(self, result: Result, by_a_person: bool) -> None:
        for name, used in result.models.items():
            so_far = self._models.get(name) or ModelShare()
            self._models[name] = ModelShare(
                rows=so_far.rows + (name == result.model),
                calls=so_far.calls + used.calls,
                cost_usd=cost_sum(so_far.cost_usd, used.cost_usd),
            )
        to_sign = result.waiting and result.waiting.kind == "approval" and not result.unmet
        passed = result.status == "success" or bool(result.status == "waiting" and to_sign)
        stopped = self._reason is not None and result.reason == self._reason
        self._rows.update(
            tried=not stopped and result.status not in ("queued", "running"),
            passed=passed,
            approved=result.status == "success",
            passed_first_draft=passed and result.iterations == 1 and not result.unmet,
            retriable=result.ended
            and not (passed or stopped or by_a_person or result.reason == "rejected"),
        )
        # A check's words differ from row to row ("312 characters"), so it counts by its type.
        kinds = (u if u in self._criteria else u.partition(": ")[0] for u in result.unmet)
        self._unmet.update(dict.fromkeys(kinds, 1))
        tried = result.usage.model_calls or self._batch.stopped == "outage"
        own_error = result.error and (result.reason, result.error) not in STOPS.values()
        if own_error and tried and (stopped or result.status == "failed"):
            self._error = self._error or f"{result.run_id}: {result.error}"

    def summary(self) -> Summary:
        batch, cost, approved = self._batch, self._batch.cost_usd, self._rows.pop("approved", 0)
        return Summary(
            batch_id=batch.batch_id,
            name=batch.name,
            counts=self._counts,
            stopped=batch.stopped,
            unmet=dict(self._unmet.most_common(_COMMONEST)),
            cost_usd=cost,
            cost_per_approved_usd=cost / approved if cost is not None and approved else None,
            models=self._models,
            first_error=self._error,
            **dict(self._reuse or {}),
            **self._rows,
        )
