"""The routes of runs. Neither a long poll nor a stream of events holds a thread."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import aclosing, suppress
from typing import Annotated, Any, Literal
from urllib.parse import quote

from fastapi import APIRouter, Depends, Header, Query, Request, Response
from pydantic import BeforeValidator, NonNegativeInt
from sse_starlette import EventSourceResponse, ServerSentEvent

from redraft.client import Client, RunHandle
from redraft.client.aio import AsyncRunHandle
from redraft.errors import InvalidRequest, NotFound, Unavailable
from redraft.schemas.attachments import MEDIA_TYPES, file_name, kind_of
from redraft.schemas.calls import Call
from redraft.schemas.result import FullRun, Result, RunPage
from redraft.web import openapi as api
from redraft.web.bodies import RUN, read_json
from redraft.web.guard import Caller, signed
from redraft.web.problems import refusals

KEEP_ALIVE_SECONDS = 15.0

Wait = Annotated[float, Query(ge=0, le=3_600, allow_inf_nan=False)]
After = Annotated[NonNegativeInt, Header(alias="Last-Event-ID"), BeforeValidator(lambda v: v or 0)]
_EVENTS: dict[int | str, dict[str, Any]] = {
    200: {"description": "Each `data` is an Event.", "content": {"text/event-stream": {}}},
    204: {"description": "The run has ended, and no event follows `Last-Event-ID`."},
}

router = APIRouter(tags=["runs"], responses=refusals(401, 403, 422, 503))
one = APIRouter(prefix="/v1/runs/{run_id}", responses=refusals(404))


async def _handle(run_id: str, client: Caller) -> AsyncRunHandle:
    return client.run(run_id)


Run = Annotated[AsyncRunHandle, Depends(_handle)]


@router.post("/v1/runs", openapi_extra=api.takes("Request"), **api.starts(Result))
async def submit_run(request: Request, client: Caller) -> Response:
    """Start a run. With a `run_id` it is safe to repeat.

    The body may be 1 MB, apart from the data of its attachments, and nested 64 deep.
    """
    return await _started(await client.submit_request(await read_json(request, RUN)))


async def _started(run: AsyncRunHandle) -> Response:
    result = await run.wait(0)
    return api.submitted(result, run.created, f"/v1/runs/{result.run_id}")


@router.get("/v1/runs")
async def list_runs(
    request: Request,
    client: Caller,
    status: api.StatusFilter = None,
    q: Annotated[str | None, Query(description="Words of the task and inputs.")] = None,
    cursor: api.Cursor = None,
    limit: api.Limit = 50,
) -> RunPage:
    """Newest first. `cursor` is null on the last page. `metadata.KEY=VALUE` filters by equality."""
    return await client.runs(status, cursor, limit, search=q, metadata=_metadata(request))


def _metadata(request: Request) -> dict[str, str]:
    wanted: dict[str, str] = {}
    for name, value in request.query_params.multi_items():
        prefix, dot, key = name.partition(".")
        if prefix == "metadata" and (not dot or wanted.setdefault(key, value) != value):
            raise InvalidRequest(
                f"{name[:60]}: got {value[:60]!r}, but a filter is metadata.KEY=VALUE, with one "
                "value for each key."
            )
    return wanted


@one.get("")
async def get_run(run: Run, request: Request, wait: Wait = 0) -> FullRun:
    """The full run. With `wait`, after that many seconds or as soon as it ends or waits."""
    if wait:  # or until the caller leaves, or the server stops
        waits = (run.wait(wait), request.app.state.stopping.wait(), _departure(request))
        tasks = [asyncio.create_task(each) for each in waits]
        try:
            await next(asyncio.as_completed(tasks))
        finally:
            for task in tasks:
                task.cancel()
    return await run.get()


async def _departure(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass


@one.get("/attachments/{index}", **api.gives("The file.", *MEDIA_TYPES))
async def get_attachment(run: Run, index: NonNegativeInt) -> Response:
    """One of the full run's `attachments`, counted from 0, as the type that its content has."""
    file = await run.attachment(index)
    # A PDF can hold scripts, so a browser is to save it, not open it as a page of this site.
    shown = "inline" if kind_of(file.media_type) == "image" else "attachment"
    headers = {
        "Content-Disposition": f"{shown}; filename*=UTF-8''{quote(file_name(file), safe='')}",
        "Content-Security-Policy": "default-src 'none'; frame-ancestors 'none'; sandbox",
    }
    return Response(file.data, headers=headers, media_type=file.media_type)


@one.get("/events", response_class=Response, responses=_EVENTS)
async def stream_events(run: Run, after: After = 0) -> Response:
    """Server-sent events from the start, or after `Last-Event-ID`. Closes after `run.ended`."""
    # Looked at first, since a 404 or 503 cannot be sent once the stream has begun.
    if (await run.wait(0)).ended and not [event async for event in run.events(after)]:
        return Response(status_code=204)  # what stops an EventSource from reconnecting
    return EventSourceResponse(
        _messages(run, after),
        sep="\n",
        ping=KEEP_ALIVE_SECONDS,
        ping_message_factory=lambda: ServerSentEvent(comment="keep-alive", sep="\n"),
    )


async def _messages(run: AsyncRunHandle, after: int) -> AsyncIterator[dict[str, object]]:
    with suppress(NotFound, Unavailable):  # too late for a status; a reconnection gets it
        async with aclosing(run.events(after)) as events:
            async for event in events:
                # ASCII, so that no client's idea of a line break can split it.
                data = json.dumps(event.model_dump(mode="json"), separators=(",", ":"))
                yield {"id": str(event.id), "event": event.type, "data": data}


@one.post("/reply", responses=refusals(409, 413), openapi_extra=api.takes("Reply"))
async def reply_to_run(run: Run, request: Request) -> Result:
    """A person's reply to the wait that `wait_id` names. It counts once; 409 when it is stale."""
    return await run.reply(signed(request.auth, await read_json(request)))


@one.get("/calls")
async def list_calls(run: Run) -> dict[Literal["calls"], list[Call]]:
    """Each attempt at a model call, with its prompt and reply, oldest first."""
    return {"calls": await run.calls()}


@one.post("/rerun", **api.starts(Result))
async def rerun(run: Run, new_id: str | None = None) -> Response:
    """Start a new run of the same request. With a `new_id` it is safe to repeat."""
    return await _started(await run.rerun(new_id or None))


api.forward(router.get("/v1/waiting", name="list_waiting"), Caller, Client.waiting)
api.forward(one.post("/cancel", name="cancel_run"), Run, RunHandle.cancel)
api.forward(one.delete("", name="delete_run", status_code=204), Run, RunHandle.delete)
router.include_router(one)
