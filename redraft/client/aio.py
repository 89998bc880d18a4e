"""The asyncio client: the blocking one's methods, awaited. A waiting coroutine holds no thread."""

from asyncio import sleep, to_thread
from collections.abc import AsyncGenerator, Iterable, Mapping
from contextlib import aclosing, suppress
from datetime import date
from typing import Any, Self, Unpack

from redraft.client.core import LONGEST_PAGE, Core, batch_request, run_request
from redraft.client.handles import BaseRunHandle, Handle, has_ended, is_at_rest
from redraft.client.options import BatchOptions, RunOptions
from redraft.client.waiting import OUTAGE_RECHECK_SECONDS, Wanted, countdown
from redraft.errors import NotFound, Unavailable, WaitTimeout
from redraft.schemas.attachments import Attachment
from redraft.schemas.batch import Batch, BatchPage, Projection, ResultPage
from redraft.schemas.events import Event
from redraft.schemas.fleet import Catalog, FleetStatus, Totals, WorkerInfo
from redraft.schemas.request import BatchRequest, Reply, Request
from redraft.schemas.result import FullRun, Result, RunPage, Status
from redraft.schemas.transcript import Call
from redraft.service import history
from redraft.service.projection import project
from redraft.settings import Settings


class AsyncRunHandle(BaseRunHandle):
    """See RunHandle."""

    async def result(self, timeout: float | None = None) -> Result:
        return await self._until(has_ended, timeout)

    async def wait(self, timeout: float | None = None) -> Result:
        try:
            return await self._until(is_at_rest, timeout)
        except WaitTimeout:
            return await to_thread(self._core.store.views.result, self.id)

    async def events(
        self, after: int = 0, timeout: float | None = None
    ) -> AsyncGenerator[Event, None]:
        async with aclosing(self._events_wait(after, timeout).async_readings()) as readings:
            async for events, ended in readings:
                for event in events:
                    yield event
                if ended:
                    return

    async def get(self) -> FullRun:
        return await to_thread(self._core.get, self.id)

    async def calls(self) -> list[Call]:
        return await to_thread(history.calls, self._core.store, self.id)

    async def rerun(self, run_id: str | None = None) -> "AsyncRunHandle":
        made = await to_thread(self._core.rerun, self.id, run_id)
        return AsyncRunHandle(self._core, *made, known=True)

    async def attachment(self, index: int) -> Attachment:
        """One of the full run's `attachments`, with its bytes as `data`."""
        return await to_thread(self._core.attachment, self.id, index)

    async def cancel(self) -> Result:
        return await to_thread(self._core.cancel, self.id)

    async def delete(self) -> None:
        await to_thread(self._core.delete_run, self.id)

    async def reply(self, reply: Reply | Mapping[str, Any]) -> Result:
        return await to_thread(self._core.reply, self.id, reply)

    async def approve(
        self, text: str | None = None, *, wait_id: str | None = None, by: str | None = None
    ) -> Result:
        return await to_thread(self._core.act, self.id, "approve", text, wait_id, by)

    async def revise(
        self, text: str, *, wait_id: str | None = None, by: str | None = None
    ) -> Result:
        return await to_thread(self._core.act, self.id, "revise", text, wait_id, by)

    async def reject(
        self, text: str | None = None, *, wait_id: str | None = None, by: str | None = None
    ) -> Result:
        return await to_thread(self._core.act, self.id, "reject", text, wait_id, by)

    async def answer(
        self, text: str, *, wait_id: str | None = None, by: str | None = None
    ) -> Result:
        return await to_thread(self._core.act, self.id, "answer", text, wait_id, by)

    async def _until(self, wanted: Wanted, timeout: float | None) -> Result:
        async with aclosing(self._result_wait(wanted, timeout).async_readings()) as readings:
            while True:
                if result := await anext(readings):
                    return result


class AsyncBatchHandle(Handle):
    """See BatchHandle."""

    async def status(self) -> Batch:
        return await to_thread(self._core.store.batches.get, self.id)

    async def page(
        self, cursor: str | None = None, limit: int = 100, *, status: Status | None = None
    ) -> ResultPage:
        return await to_thread(self._core.batch_page, self.id, cursor, limit, status)

    async def results(self) -> AsyncGenerator[Result, None]:
        cursor = None
        while True:
            page = await self.page(cursor, LONGEST_PAGE)
            for result in page.results:
                yield result
            if not (cursor := page.cursor):
                return

    async def wait(self, timeout: float | None = None) -> Batch:
        left, cursor, known = countdown(timeout), None, self._known
        while True:
            try:
                page = await self.page(cursor, LONGEST_PAGE)
                known = True
                for row in page.results:
                    if not is_at_rest(row.status) and left() != 0:
                        with suppress(NotFound):
                            await AsyncRunHandle(self._core, row.run_id, known=True).wait(left())
                if page.cursor is None or left() == 0:
                    return await self.status()
                cursor = page.cursor
            except Unavailable:
                if not known or left() == 0 or self._core.store.watcher.closed:
                    raise
                await sleep(OUTAGE_RECHECK_SECONDS)

    async def projection(self) -> Projection:
        return await to_thread(project, self._core.store, self.id)

    async def pause(self) -> Batch:
        return await to_thread(self._core.pause_batch, self.id)

    async def cancel(self) -> Batch:
        return await to_thread(self._core.cancel_batch, self.id)

    async def delete(self) -> None:
        await to_thread(self._core.delete_batch, self.id)


class AsyncClient:
    """See Client. Making one blocks only if it has to start the embedded stack."""

    def __init__(self, redis_url: str | None = None, *, settings: Settings | None = None) -> None:
        self._core = Core(redis_url, settings)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def close(self) -> None:
        await to_thread(self._core.close)

    async def submit(
        self, task: str | None = None, **options: Unpack[RunOptions]
    ) -> AsyncRunHandle:
        return await self.submit_request(run_request(task, options))

    async def submit_request(self, request: Request | Mapping[str, Any]) -> AsyncRunHandle:
        return AsyncRunHandle(self._core, *await to_thread(self._core.submit, request), known=True)

    def run(self, run_id: str) -> AsyncRunHandle:
        return AsyncRunHandle(self._core, run_id)

    async def get(self, run_id: str) -> FullRun:
        return await self.run(run_id).get()

    async def runs(
        self,
        status: Status | None = None,
        cursor: str | None = None,
        limit: int = 50,
        *,
        search: str | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> RunPage:
        query = history.query_of(status, search, metadata)
        return await to_thread(self._core.runs, query, cursor, limit)

    async def export(
        self,
        status: Status | None = None,
        *,
        metadata: Mapping[str, Any] | None = None,
        since: date | None = None,
    ) -> AsyncGenerator[FullRun, None]:
        runs = history.export(self._core.store, history.query_of(status, None, metadata, since))
        while run := await to_thread(lambda: next(runs, None)):
            yield run

    async def waiting(
        self, batch_id: str | None = None, cursor: str | None = None, limit: int = 50
    ) -> RunPage:
        return await to_thread(self._core.waiting, batch_id, cursor, limit)

    async def delete_runs(self, *, metadata: Mapping[str, Any]) -> int:
        return await to_thread(self._core.delete_runs, metadata)

    async def submit_batch(
        self, rows: Iterable[Mapping[str, Any]], **options: Unpack[BatchOptions]
    ) -> AsyncBatchHandle:
        return await self.submit_batch_request(batch_request(rows, options))

    async def submit_batch_request(
        self, request: BatchRequest | Mapping[str, Any]
    ) -> AsyncBatchHandle:
        batch_id, created = await to_thread(self._core.submit_batch, request)
        return AsyncBatchHandle(self._core, batch_id, created, known=True)

    def batch(self, batch_id: str) -> AsyncBatchHandle:
        return AsyncBatchHandle(self._core, batch_id)

    async def batches(self, cursor: str | None = None, limit: int = 50) -> BatchPage:
        return await to_thread(self._core.batches, cursor, limit)

    async def catalog(self) -> Catalog:
        return await to_thread(self._core.catalog)

    async def workers(self) -> list[WorkerInfo]:
        return await to_thread(self._core.store.fleet.workers)

    async def status(self) -> FleetStatus:
        return await to_thread(self._core.store.fleet.status)

    async def totals(self) -> Totals:
        return await to_thread(self._core.store.fleet.totals)
