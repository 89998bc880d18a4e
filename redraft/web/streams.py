"""Answers that take a while: long polls and server-sent events. Neither holds a thread."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import aclosing, suppress

from fastapi import Request, Response
from sse_starlette import EventSourceResponse, ServerSentEvent

from redraft.client.aio import AsyncRunHandle
from redraft.errors import NotFound, Unavailable

KEEP_ALIVE_SECONDS = 15.0


async def long_poll(run: AsyncRunHandle, seconds: float, request: Request) -> None:
    """Until the run ends or waits, the time is up, the caller leaves or the server stops."""
    waits = (run.wait(seconds), request.app.state.stopping.wait(), _departure(request))
    tasks = [asyncio.create_task(each) for each in waits]
    try:
        await next(asyncio.as_completed(tasks))
    finally:
        for task in tasks:
            task.cancel()


async def _departure(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass


async def event_stream(run: AsyncRunHandle, after: int) -> Response:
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
