"""The routes of batches."""

import re
import tempfile
from asyncio import to_thread
from collections.abc import AsyncIterator, Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO, Literal

from fastapi import APIRouter, Request, Response
from fastapi.responses import StreamingResponse

from redraft.client.core import Core
from redraft.schemas.batch import Batch, BatchPage, Projection, ResultPage, Summary, TableReport
from redraft.schemas.request import TableRequest
from redraft.schemas.teams import as_seen_by
from redraft.service.admission.parsing import parse
from redraft.service.tables.submitting import options_of
from redraft.web.bodies import BATCH, decode, pieces, read_json
from redraft.web.openapi import Cursor, Limit, StatusFilter, gives, starts, submitted, takes
from redraft.web.problems import refusals
from redraft.web.serving import Serving, Shared
from redraft.web.subprocess_jobs import in_child

LIGHT_BYTES = 50_000
"""A body up to this size is quicker to take here than in a process of its own."""
LIGHT_ROWS = 1_000

_MEDIA = {
    "csv": "text/csv",
    "jsonl": "application/jsonl",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}

router = APIRouter(tags=["batches"], responses=refusals(401, 403, 422, 503))
one = APIRouter(prefix="/v1/batches/{batch_id}", responses=refusals(404))


@router.post("/v1/batches", openapi_extra=takes("BatchRequest"), **starts(Batch))
async def submit_batch(request: Request, serving: Shared) -> Response:
    """Start a run for each row, or resume a batch. The body may be 100 MB, and a row 1 MB."""
    start = await _start_of(body := pieces(request, BATCH))
    if len(start) > LIGHT_BYTES:
        batch_id, created = await in_child(serving, Core.submit_batch, start=start, rest=body)
    else:
        handle = await serving.client.submit_batch_request(decode(start))
        batch_id, created = handle.id, handle.created
    batch = await serving.client.batch(batch_id).status()
    return submitted(batch, created, f"/v1/batches/{batch.batch_id}")


@router.post("/v1/tables", responses=refusals(402, 409, 413), openapi_extra=takes("TableRequest"))
async def submit_table(request: Request, serving: Shared) -> TableReport:
    """Check, start or resume a batch from a file, as `redraft batch` does. It may be 75 MB."""
    start = await _start_of(body := pieces(request, BATCH))
    if len(start) <= LIGHT_BYTES:
        # Only to refuse it sooner: a small xlsx can unpack to a lot.
        parse(TableRequest, decode(start))
    return await in_child(serving, Core.submit_table, start=start, rest=body)


@router.get("/v1/batches")
async def list_batches(serving: Shared, cursor: Cursor = None, limit: Limit = 50) -> BatchPage:
    """Newest first."""
    return await serving.client.batches(cursor, limit)


@one.get("")
async def get_batch(batch_id: str, serving: Shared) -> Batch:
    """Counts by status, and the cost so far."""
    return await serving.client.batch(batch_id).status()


@one.get("/results")
async def list_batch_results(
    batch_id: str,
    serving: Shared,
    status: StatusFilter = None,
    cursor: Cursor = None,
    limit: Limit = 100,
) -> ResultPage:
    """Each row's Result so far, in row order."""
    return await serving.client.batch(batch_id).page(cursor, limit, status=status)


@one.get("/projection", responses=refusals(409))
async def project_batch(batch_id: str, serving: Shared) -> Projection:
    """The whole batch's cost, time and pass rate, going by the rows of its `sample`."""
    return await serving.client.batch(batch_id).projection()


@one.get("/table", **gives("The file.", *_MEDIA.values()))
async def download_batch(
    batch_id: str, serving: Shared, format: Literal["csv", "jsonl", "xlsx"] = "csv"
) -> Response:
    """The file that `redraft batch` writes, with the results so far."""
    await serving.client.batch(batch_id).status()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        path = Path(folder, f"results.{format}")
        await in_child(serving, Core.write_batch, batch_id, path)
        size, file = path.stat().st_size, path.open("rb")  # stays readable once it is unlinked
    name = re.sub(r"[^\w.-]", "-", batch_id, flags=re.ASCII)
    headers = {
        "Content-Disposition": f'attachment; filename="{name}.{format}"',
        "Content-Length": str(size),
    }
    return StreamingResponse(_blocks(file), headers=headers, media_type=_MEDIA[format])


@one.get("/summary")
async def summarise_batch(batch_id: str, serving: Shared) -> Summary:
    """What it has come to so far. A `batch.ended` webhook has the same."""
    return Summary.model_validate(await _for_every_row(serving, Core.summary, batch_id))


@one.get("/options", responses=refusals(409))
async def get_batch_options(batch_id: str, serving: Shared) -> dict[str, Any]:
    """Its recipe and options, to send with the next table."""
    return await to_thread(options_of, serving.core.store, batch_id)


@one.post("/pause")
async def pause_batch(batch_id: str, serving: Shared) -> Batch:
    """No more rows start until it is resumed; those under way finish."""
    return await serving.client.batch(batch_id).pause()


@one.post("/resume", responses=refusals(402, 409, 413), openapi_extra=takes("Resumption", False))
async def resume_batch(batch_id: str, request: Request, serving: Shared) -> Batch:
    """Go on after a pause or a stop, or run again the rows that failed."""
    asked = await read_json(request, optional=True)
    return Batch.model_validate(await _for_every_row(serving, Core.resume_batch, batch_id, asked))


@one.post("/cancel")
async def cancel_batch(batch_id: str, serving: Shared) -> Batch:
    """Rows that have not started end as cancelled; those under way finish."""
    return await serving.client.batch(batch_id).cancel()


@one.delete("", status_code=204, response_class=Response)
async def delete_batch(batch_id: str, serving: Shared) -> None:
    """Remove the batch and its rows. Open rows are cancelled first."""
    await serving.client.batch(batch_id).delete()


async def _for_every_row(
    serving: Serving, job: Callable[..., Any], batch_id: str, *more: Any
) -> Any:
    if (await serving.client.batch(batch_id).status()).total > LIGHT_ROWS:
        return await in_child(serving, job, batch_id, *more)
    return as_seen_by(serving.core.team, await to_thread(job, serving.core, batch_id, *more))


async def _start_of(body: AsyncIterator[bytes]) -> bytes:
    """All of it, or more than LIGHT_BYTES."""
    start = b""
    while len(start) <= LIGHT_BYTES and (piece := await anext(body, None)) is not None:
        start += piece
    return start


def _blocks(file: BinaryIO) -> Iterator[bytes]:
    with file:
        while block := file.read(1 << 18):
            yield block


router.include_router(one)
