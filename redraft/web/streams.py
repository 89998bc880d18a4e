"""Answers that take a while: long polls and server-sent events. Neither holds a thread."""

import asyncio
import json
from collections.abc import AsyncIterator, Coroutine
from contextlib import aclosing, asynccontextmanager, suppress
from typing import Any

from fastapi import Request, Response
from fastapi.responses import StreamingResponse

from redraft.client.aio import AsyncRunHandle
from redraft.errors import NotFound, Unavailable, WaitTimeout
from redraft.schemas.events import Event

KEEP_ALIVE_SECONDS = 15.0


async def long_poll(
    run: AsyncRunHandle, seconds: float, request: Request, stopping: asyncio.Event
) -> None:
    """Until the run ends or waits, the time is up, the caller leaves or the server stops."""
    async with _running(run.wait(seconds), stopping.wait(), _departure(request)) as tasks:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in done:
            task.result()


async def event_stream(run: AsyncRunHandle, after: int, stopping: asyncio.Event) -> Response:
    # Looked at first, since a 404 or 503 cannot be sent once the stream has begun.
    if (await run.wait(0)).ended and not await _has_more(run, after):
        return Response(status_code=204)  # what stops an EventSource from reconnecting
    return StreamingResponse(
        _frames(run, after, stopping),
        media_type="text/event-stream",
        headers={"X-Accel-Buffering": "no"},
    )


async def _has_more(run: AsyncRunHandle, after: int) -> bool:
    with suppress(WaitTimeout):
        async with aclosing(run.events(after, timeout=0)) as events:
            return await anext(events, None) is not None
    return True


async def _frames(run: AsyncRunHandle, after: int, stopping: asyncio.Event) -> AsyncIterator[str]:
    # Unbounded, but a run's events are bounded by its steps.
    frames: asyncio.Queue[str | None] = asyncio.Queue()

    async def follow() -> None:
        try:
            async with aclosing(run.events(after)) as events:
                async for event in events:
                    frames.put_nowait(_frame(event))
        except (NotFound, Unavailable):  # too late for a status; a reconnection gets it
            pass
        finally:
            frames.put_nowait(None)

    async def keep_alive() -> None:
        while not stopping.is_set():
            try:
                await asyncio.wait_for(stopping.wait(), KEEP_ALIVE_SECONDS)
            except TimeoutError:
                frames.put_nowait(": keep-alive\n\n")
        frames.put_nowait(None)

    async with _running(follow(), keep_alive()) as (following, _):
        while frame := await frames.get():
            yield frame
        if following.done():
            following.result()


def _frame(event: Event) -> str:
    # ASCII, so that no client's idea of a line break can split it.
    data = json.dumps(event.model_dump(mode="json"), separators=(",", ":"))
    return f"id: {event.id}\nevent: {event.type}\ndata: {data}\n\n"


async def _departure(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass


@asynccontextmanager
async def _running(*work: Coroutine[Any, Any, Any]) -> AsyncIterator[list[asyncio.Task[Any]]]:
    tasks = [asyncio.create_task(each) for each in work]
    try:
        yield tasks
    finally:
        for task in tasks:
            task.cancel()
