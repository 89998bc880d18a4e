"""The asyncio client: the blocking one's methods, awaited. A waiting coroutine holds no thread."""

import copy
from asyncio import Semaphore, to_thread
from collections.abc import AsyncGenerator, Callable, Coroutine, Iterator
from functools import wraps
from itertools import islice
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar

from redraft.client.sync import BatchHandle, Client, Handle, RunHandle
from redraft.client.waiting import BUSY
from redraft.errors import WaitTimeout
from redraft.schemas.batch import Batch
from redraft.schemas.result import OPEN_STATUSES, Event, Result
from redraft.schemas.teams import as_seen_by
from redraft.settings import Settings

P = ParamSpec("P")
T = TypeVar("T")
H = TypeVar("H", bound=Handle)
Method = Callable[Concatenate[Any, P], T]


def awaited(method: Method[P, T]) -> Method[P, Coroutine[Any, Any, T]]:
    """A blocking method that returns at once, on a thread."""
    return starting(lambda value: value, method)


def starting(kind: Callable[[Any], T], method: Method[P, Any]) -> Method[P, Coroutine[Any, Any, T]]:
    """Likewise, with the handle that it returns made one of this kind."""

    @wraps(method)
    async def call(self: Any, /, *given: P.args, **keywords: P.kwargs) -> T:
        made = await to_thread(method, self._blocking, *given, **keywords)
        return kind(as_seen_by(self._blocking._team, made))

    return call


def iterated(method: Method[P, Iterator[T]]) -> Method[P, AsyncGenerator[T, None]]:
    @wraps(method)
    async def call(self: Any, /, *given: P.args, **keywords: P.kwargs) -> AsyncGenerator[T, None]:
        items = method(self._blocking, *given, **keywords)
        while some := await to_thread(lambda: list(islice(items, 50))):
            for item in some:
                yield item

    return call


class _AsyncHandle(Generic[H]):
    def __init__(self, blocking: H) -> None:
        self._blocking, self.id, self.created = blocking, blocking.id, blocking.created

    def __repr__(self) -> str:
        return f"Async{self._blocking!r}"


class AsyncRunHandle(_AsyncHandle[RunHandle]):
    """See RunHandle."""

    async def result(self, timeout: float | None = None) -> Result:
        return await self._blocking._result_past(OPEN_STATUSES, timeout).async_only()

    async def wait(self, timeout: float | None = None) -> Result:
        try:
            result = await self._blocking._result_past(BUSY, timeout).async_only()
        except WaitTimeout:
            result = await to_thread(self._blocking._result)
        return as_seen_by(self._blocking._team, result)

    def events(self, after: int = 0, timeout: float | None = None) -> AsyncGenerator[Event, None]:
        return aiter(self._blocking._events(after, timeout))

    async def rerun(self, run_id: str | None = None) -> "AsyncRunHandle":
        return AsyncRunHandle(await to_thread(self._blocking.rerun, run_id))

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


class AsyncBatchHandle(_AsyncHandle[BatchHandle]):
    """See BatchHandle."""

    async def wait(self, timeout: float | None = None) -> Batch:
        try:
            return await self._blocking._at_rest(timeout).async_only()
        except WaitTimeout:
            return await self.status()

    results = iterated(BatchHandle.results)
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
        self._blocking = Client(redis_url, settings=settings)
        self._child_slots = Semaphore(2)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    def _for_team(self, team: str) -> Self:
        scoped = copy.copy(self)
        scoped._blocking = self._blocking._for_team(team)
        return scoped

    def run(self, run_id: str) -> AsyncRunHandle:
        return AsyncRunHandle(self._blocking.run(run_id))

    def batch(self, batch_id: str) -> AsyncBatchHandle:
        return AsyncBatchHandle(self._blocking.batch(batch_id))

    submit = starting(AsyncRunHandle, Client.submit)
    submit_request = starting(AsyncRunHandle, Client.submit_request)
    submit_batch = starting(AsyncBatchHandle, Client.submit_batch)
    submit_table = starting(AsyncBatchHandle, Client.submit_table)
    export = iterated(Client.export)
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
