"""Submitting a batch, and resuming one by submitting it again."""

from itertools import islice

from pydantic import JsonValue

from redraft.errors import Conflict, InvalidRequest
from redraft.files.attachments import text_of
from redraft.files.tables import Sheet
from redraft.schemas.attachments import Attachment
from redraft.schemas.batch import ResultPage, RowName
from redraft.schemas.fleet import Catalog
from redraft.schemas.request import RESUMING_OPTIONS, BatchRequest
from redraft.schemas.result import OPEN_STATUSES, Status
from redraft.schemas.state import Row
from redraft.service.admission.parsing import each_row, identity
from redraft.service.admission.repeating import options_json
from redraft.service.admission.rows import RowPlans
from redraft.service.deletion import finish_deleting
from redraft.service.projection import sample_of
from redraft.service.runs import new_id
from redraft.service.tables import sheets
from redraft.store import Store
from redraft.store.batches import RowState, chunks, row_run_id
from redraft.store.runs import NewRun


def submit_batch(store: Store, request: BatchRequest, catalog: Catalog) -> tuple[str, bool]:
    """The batch's id, and whether it is new. Every row is validated before any is started."""
    plans, batch_id = RowPlans(request, catalog), request.batch_id or new_id()
    each_row(request.rows, plans.validate)
    sheet = sheets.plain_sheet(request.rows, sheets.properties_of(plans.resolved.recipe))
    return batch_id, start(store, batch_id, request, plans, sheet)


def start(
    store: Store, batch_id: str, request: BatchRequest, plans: RowPlans, sheet: Sheet
) -> bool:
    resolved = plans.resolved
    content_hash = identity(request, RESUMING_OPTIONS)
    created = store.batches.open(
        batch_id,
        content_hash=content_hash,
        recipe=resolved.recipe.name,
        options=options_json(request),
        total=len(request.rows),
        max_cost_usd=request.max_cost_usd,
        retention_seconds=resolved.catalog.retention_seconds,
    )
    sheets.keep_layout(store, batch_id, sheet)
    lines = sheet.to_run
    # With no money left, a restarted row would only lose the draft that it has.
    limit = request.max_cost_usd
    may_restart = limit is None or (store.batches.get(batch_id).cost_usd or 0) < limit
    left_stopped = False
    sample = request.sample and set(sample_of(batch_id, len(request.rows), request.sample))
    for rows in chunks(len(request.rows)):
        new, files = [], list[Attachment]()
        for index, state in zip(rows, store.batches.row_states(batch_id, rows), strict=True):
            if sample and index not in sample:
                continue
            row = Row(batch_id=batch_id, index=index)
            again = _restarts(store, row, state, request.retry_failed)
            if state.status is None or (again and may_restart):
                cells = request.rows[index]
                new.append(_new_row(store, plans, cells, row, state, content_hash))
                files += plans.files_of(cells)
            left_stopped |= again and not may_restart
        with store.attachments.keeping(files, text_of):
            runs = store.runs.create(new)
        for run, _ in runs:
            if run.request_hash != content_hash:
                raise Conflict(f"A run that is not of this batch has the id {run.id!r}.")
        sheets.keep_lines(store, batch_id, lines, rows)
        if store.batches.is_being_deleted(batch_id):
            finish_deleting(store, batch_id, len(request.rows))
            raise Conflict(f"Batch {batch_id!r} was being deleted. Send it again to start anew.")
    if left_stopped:
        store.batches.stop_at_cost(batch_id)
    return created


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
    ids = store.batches.run_ids(batch_id, rows[:limit])
    results, names = [], []
    found = dict(zip(ids, store.views.named_results(ids), strict=True))
    stand_ins = store.batches.stand_ins(batch_id, [each for each in ids if not found[each]])
    for row, run_id in zip(rows, ids, strict=False):
        result, name = found[run_id] or (stand_ins[run_id], "")
        if status in (None, result.status):
            results.append(result)
            names.append(RowName(row=row + 1, name=name))
    return ResultPage(results=results, rows=names, cursor=str(rows[-1]) if rows[limit:] else None)


def _restarts(store: Store, row: Row, state: RowState, retry_failed: bool) -> bool:
    if state.resumable or not retry_failed or state.status in (None, "success", *OPEN_STATUSES):
        return state.resumable
    if state.status != "denied":
        return True
    # A person's "no" stands: a second try could pass without being shown to anyone.
    ended = store.runs.load(row_run_id(row.batch_id, row.index, state.tries))
    return ended.run.reason != "rejected"


def _new_row(
    store: Store,
    plans: RowPlans,
    cells: dict[str, JsonValue],
    row: Row,
    state: RowState,
    content_hash: str,
) -> NewRun:
    resolved, task, inputs, draft, files = plans.of(cells)
    run_id = row_run_id(row.batch_id, row.index, state.tries + (state.status is not None))
    new = resolved.new_run(
        run_id,
        content_hash,
        task=task,
        inputs=inputs,
        draft=draft,
        files=files,
        priority="batch",
        row=row,
    )
    if resolved.options is not plans.resolved.options:  # it has checks of its own
        new = new._replace(options=options_json(resolved.options, only={"checks"}))
    if state.status is None:
        return new
    return new._replace(also=store.batches.replacing(row.batch_id, row.index, state))
