"""A batch's results, a page at a time."""

from itertools import islice

from redraft.errors import InvalidRequest
from redraft.schemas.batch import ResultPage, RowName
from redraft.schemas.result import Status
from redraft.service.tables import sheets
from redraft.store import Store
from redraft.template import as_text

_NAME_LENGTH = 200


def results_page(
    store: Store, batch_id: str, cursor: str | None, limit: int, status: Status | None
) -> ResultPage:
    """The cursor is the index of the page's first row."""
    batch = store.batches.get(batch_id)
    if cursor and not (cursor.isdecimal() and len(cursor) < 10):
        raise InvalidRequest(
            f"cursor: {cursor[:60]!r} is not a cursor; pass the one that the last page gave."
        )
    start = int(cursor or 0)
    wanted = store.batches.rows_with(batch, status, start) if status else range(start, batch.total)
    rows = list(islice(wanted, limit + 1))
    shown, results, names = rows[:limit], [], []
    sheet, views = sheets.load(store, batch_id, shown), store.rows.read(batch_id, shown)
    metadata = (sheet.about.options or {}).get("metadata")
    for row, line, view in zip(shown, sheet.lines, views, strict=True):
        if status in (None, view.result.status):
            # A kept row's Result names the batch that made it.
            place = line.place(batch_id, row)
            own = {"row": place} | ({} if metadata is None else {"metadata": metadata})
            results.append(view.result.model_copy(update=own))
            texts = (as_text(cell)[:_NAME_LENGTH].strip() for cell in line.cells.values())
            name = " · ".join(filter(None, texts))[:_NAME_LENGTH]
            names.append(RowName(row=place.number, name=name))
    return ResultPage(results=results, rows=names, cursor=str(rows[-1]) if rows[limit:] else None)
