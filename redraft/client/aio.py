"""The asyncio client: the blocking one's methods, awaited. A waiting coroutine holds no thread."""

import copy
from asyncio import to_thread
from collections.abc import AsyncGenerator, Callable, Coroutine, Mapping
from contextlib import aclosing
from datetime import date
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from redraft.client.core import LONGEST_PAGE, Core
from redraft.client.sync import BatchHandle, Client, RunHandle
from redraft.client.waiting import Handle, has_ended, is_at_rest
from redraft.errors import WaitTimeout
from redraft.schemas.batch import Batch
from redraft.schemas.events import Event
from redraft.schemas.result import FullRun, Result, Status
from redraft.schemas.teams import as_seen_by
from redraft.service import history
from redraft.settings import Settings

P = ParamSpec("P")
T = TypeVar("T")
Awaited = Callable[Concatenate[Any, P], Coroutine[Any, Any, T]]


def awaited(method: Callable[Concatenate[Any, P], T]) -> Awaited[P, T]:
    """A blocking method that returns at once, on a thread. It may call no other method."""

    @wraps(method)
    async def call(self: Any, /, *arguments: P.args, **keywords: P.kwargs) -> T:
        return as_seen_by(self._core.team, await to_thread(method, self, *arguments, **keywords))

    return call


def starting(kind: type[T], method: Callable[Concatenate[Any, P], Handle]) -> Awaited[P, T]:
    """Likewise, for a method that returns a handle."""
    make: Callable[..., T] = kind

    @wraps(method)
    def call(self: Any, /, *arguments: P.args, **keywords: P.kwargs) -> T:
        made = method(self, *arguments, **keywords)
        return make(self._core, made.id, made.created)

    return awaited(call)


class AsyncRunHandle(Handle):
    """See RunHandle."""

    async def result(self, timeout: float | None = None) -> Result:
        return await self._for_result(has_ended, timeout).async_first()

    async def wait(self, timeout: float | None = None) -> Result:
        try:
            result = await self._for_result(is_at_rest, timeout).async_first()
        except WaitTimeout:
            result = await to_thread(self._store.views.result, self.id)
        return as_seen_by(self._core.team, result)

    async def events(
        self, after: int = 0, timeout: float | None = None
    ) -> AsyncGenerator[Event, None]:
        async with aclosing(self._for_events(after, timeout).async_readings()) as readings:
            async for events, ended in readings:
                for event in events:
                    yield as_seen_by(self._core.team, event)
                if ended:
                    return

    async def rerun(self, run_id: str | None = None) -> "AsyncRunHandle":
        return await starting(AsyncRunHandle, RunHandle.rerun)(self, run_id)

    get = awaited(RunHandle.get)
    calls = awaited(RunHandle.calls)
    attachment = awaited(RunHandle.attachment)
    cancel = awaited(RunHandle.cancel)
    delete = awaited(RunHandle.delete)
    reply = awaited(RunHandle.reply)
    approve = awaited(RunHandle.approve)
    revise = awaited(RunHandle.revise)
    reject = awaited(RunHandle.reject)
    answer = awaited(RunHandle.answer)


class AsyncBatchHandle(Handle):
    """See BatchHandle."""

    async def results(self) -> AsyncGenerator[Result, None]:
        cursor: str | None = "0"
        while cursor:
            page = await self.page(cursor, LONGEST_PAGE)
            for result in page.results:
                yield result
            cursor = page.cursor

    async def wait(self, timeout: float | None = None) -> Batch:
        try:
            return await self._for_rest(timeout).async_first()
        except WaitTimeout:
            return await self.status()

    status = awaited(BatchHandle.status)
    page = awaited(BatchHandle.page)
    projection = awaited(BatchHandle.projection)
    summary = awaited(BatchHandle.summary)
    write = awaited(BatchHandle.write)
    resume = awaited(BatchHandle.resume)
    pause = awaited(BatchHandle.pause)
    cancel = awaited(BatchHandle.cancel)
    delete = awaited(BatchHandle.delete)


class AsyncClient:
    """See Client. Making one blocks only if it has to start the embedded stack."""

    def __init__(self, redis_url: str | None = None, *, settings: Settings | None = None) -> None:
        self._core = Core(redis_url, settings)
        self._store = self._core.store

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    def _for_team(self, team: str) -> Self:
        """For the HTTP API: this client as that team's token has it."""
        scoped = copy.copy(self)
        scoped._core = self._core.for_team(team)
        return scoped

    def run(self, run_id: str) -> AsyncRunHandle:
        return AsyncRunHandle(self._core, run_id)

    def batch(self, batch_id: str) -> AsyncBatchHandle:
        return AsyncBatchHandle(self._core, batch_id)

    async def export(
        self,
        status: Status | None = None,
        *,
        metadata: Mapping[str, Any] | None = None,
        since: date | None = None,
    ) -> AsyncGenerator[FullRun, None]:
        runs = history.export(
            self._store, history.query_of(status, None, metadata, since, self._core.team)
        )
        while run := await to_thread(lambda: next(runs, None)):
            yield run

    submit = starting(AsyncRunHandle, Client.submit)
    submit_request = starting(AsyncRunHandle, Client.submit_request)
    submit_batch = starting(AsyncBatchHandle, Client.submit_batch)
    submit_batch_request = starting(AsyncBatchHandle, Client.submit_batch_request)
    submit_table = starting(AsyncBatchHandle, Client.submit_table)
    close = awaited(Client.close)
    get = awaited(Client.get)
    runs = awaited(Client.runs)
    waiting = awaited(Client.waiting)
    delete_runs = awaited(Client.delete_runs)
    batches = awaited(Client.batches)
    catalog = awaited(Client.catalog)
    workers = awaited(Client.workers)
    status = awaited(Client.status)
    trust = awaited(Client.trust)
    usage = awaited(Client.usage)
    totals = awaited(Client.totals)
