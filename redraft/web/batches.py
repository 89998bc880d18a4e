"""The routes of batches."""

import re
import tempfile
from asyncio import to_thread
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import FileResponse

from redraft.client import BatchHandle, Client
from redraft.client.aio import AsyncBatchHandle, awaited
from redraft.client.child import in_child
from redraft.schemas.batch import Batch, Summary, TableReport
from redraft.schemas.request import Resumption, TableRequest
from redraft.service.admission.parsing import parse
from redraft.service.tables.submitting import options_of
from redraft.web.bodies import BATCH, check_size, pieces, read_json
from redraft.web.guard import Caller
from redraft.web.openapi import forward, gives, starts, submitted, takes
from redraft.web.problems import refusals

T = TypeVar("T")

LIGHT_BYTES = 50_000
"""A body up to this size is quicker to take here than in a process of its own."""
LIGHT_ROWS = 1_000

Format = Literal["csv", "jsonl", "xlsx"]
_MEDIA = {
    "csv": "text/csv",
    "jsonl": "application/jsonl",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}

router = APIRouter(tags=["batches"], responses=refusals(401, 403, 422, 503))
one = APIRouter(prefix="/v1/batches/{batch_id}", responses=refusals(404))


async def _handle(batch_id: str, client: Caller) -> AsyncBatchHandle:
    return client.batch(batch_id)


Named = Annotated[AsyncBatchHandle, Depends(_handle)]


@router.post("/v1/batches", openapi_extra=takes("BatchRequest"), **starts(Batch))
async def submit_batch(request: Request, client: Caller) -> Response:
    """Start a run for each row, or resume a batch. The body may be 100 MB, and a row 1 MB."""
    if _is_light(request):
        submitting = awaited(Client._submit_batch)(client, await read_json(request, BATCH))
    else:
        submitting = in_child(client, Client._submit_batch, body=pieces(request, BATCH))
    batch_id, created = await submitting
    batch = await client.batch(batch_id).status()
    return submitted(batch, created, f"/v1/batches/{batch.batch_id}")


@router.post("/v1/tables", responses=refusals(402, 409, 413), openapi_extra=takes("TableRequest"))
async def submit_table(request: Request, client: Caller) -> TableReport:
    """Check, start or resume a batch from a file, as `redraft batch` does. It may be 75 MB."""
    if not _is_light(request):
        return await in_child(client, Client._submit_table, body=pieces(request, BATCH))
    asked = parse(TableRequest, await read_json(request, BATCH))
    # In a child all the same, since a small xlsx can unpack to a lot.
    return await in_child(client, partial(Client._submit_table, request=asked))


forward(router.get("/v1/batches", name="list_batches"), Caller, Client.batches)
forward(one.get("", name="get_batch"), Named, BatchHandle.status)
forward(one.get("/results", name="list_batch_results"), Named, BatchHandle.page)
_projection = one.get("/projection", name="project_batch", responses=refusals(409))
forward(_projection, Named, BatchHandle.projection)
forward(one.post("/pause", name="pause_batch"), Named, BatchHandle.pause)
forward(one.post("/cancel", name="cancel_batch"), Named, BatchHandle.cancel)
forward(one.delete("", name="delete_batch", status_code=204), Named, BatchHandle.delete)


def _folder() -> Iterator[str]:
    """It goes once the answer has been sent, or has failed."""
    with tempfile.TemporaryDirectory() as folder:
        yield folder


@one.get("/table", **gives("The file.", *_MEDIA.values()))
async def download_batch(
    client: Caller, batch: Named, folder: Annotated[str, Depends(_folder)], format: Format = "csv"
) -> Response:
    """The file that `redraft batch` writes, with the results so far."""
    name = re.sub(r"[^\w.-]", "-", (await batch.status()).batch_id, flags=re.ASCII)
    path = Path(folder, f"results.{format}")
    await in_child(client, partial(BatchHandle.write, path=path), batch.id)
    return FileResponse(path, filename=f"{name}.{format}", media_type=_MEDIA[format])


@one.get("/summary")
async def summarise_batch(client: Caller, batch: Named) -> Summary:
    """What it has come to so far. A `batch.ended` webhook has the same."""
    return await _for_every_row(client, batch, BatchHandle.summary)


@one.get("/options", responses=refusals(409))
async def get_batch_options(batch: Named) -> dict[str, Any]:
    """Its recipe and options, to send with the next table."""
    return await to_thread(options_of, batch._blocking._store, batch.id)


@one.post("/resume", responses=refusals(402, 409, 413), openapi_extra=takes("Resumption", False))
async def resume_batch(client: Caller, batch: Named, request: Request) -> Batch:
    """Go on after a pause or a stop, or run again the rows that failed."""
    asked = parse(Resumption, await read_json(request, optional=True))
    return await _for_every_row(client, batch, partial(BatchHandle.resume, **dict(asked)))


async def _for_every_row(client: Caller, batch: Named, job: Callable[[BatchHandle], T]) -> T:
    is_heavy = (await batch.status()).total > LIGHT_ROWS
    return await (in_child(client, job, batch.id) if is_heavy else awaited(job)(batch))


def _is_light(request: Request) -> bool:
    """Not if its size is unstated, which over HTTP/2 no header gives away."""
    check_size(size := int(request.headers.get("content-length", LIGHT_BYTES + 1)), BATCH)
    return size <= LIGHT_BYTES and "transfer-encoding" not in request.headers


router.include_router(one)
