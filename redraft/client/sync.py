"""The blocking client."""

import time
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import closing, suppress
from datetime import date
from typing import Any, Self, Unpack

from redraft.client.core import LONGEST_PAGE, Core, batch_request, run_request
from redraft.client.handles import BaseRunHandle, Handle, has_ended, is_at_rest
from redraft.client.options import BatchOptions, RunOptions
from redraft.client.waiting import OUTAGE_RECHECK_SECONDS, Wanted, countdown
from redraft.errors import NotFound, Unavailable, WaitTimeout
from redraft.files.tables import Sheet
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


class RunHandle(BaseRunHandle):
    """One run. `created` is true if the call that returned this handle started it."""

    def result(self, timeout: float | None = None) -> Result:
        """The Result once the run has ended, whatever its status. Raises WaitTimeout."""
        return self._until(has_ended, timeout)

    def wait(self, timeout: float | None = None) -> Result:
        """The Result once the run has ended or waits for a person; at the timeout, as it stands."""
        try:
            return self._until(is_at_rest, timeout)
        except WaitTimeout:
            return self._core.store.views.result(self.id)

    def events(self, after: int = 0, timeout: float | None = None) -> Generator[Event, None, None]:
        """Each event after the id `after`, as it happens. The last is `run.ended`."""
        with closing(self._events_wait(after, timeout).readings()) as readings:
            for events, ended in readings:
                yield from events
                if ended:
                    return

    def get(self) -> FullRun:
        return self._core.get(self.id)

    def calls(self) -> list[Call]:
        """Each attempt at a model call, with its prompt and reply, oldest first."""
        return history.calls(self._core.store, self.id)

    def rerun(self, run_id: str | None = None) -> "RunHandle":
        """A new run of the same request. With a `run_id` for it, this is safe to repeat."""
        return RunHandle(self._core, *self._core.rerun(self.id, run_id), known=True)

    def attachment(self, index: int) -> Attachment:
        """One of the full run's `attachments`, with its bytes as `data`."""
        return self._core.attachment(self.id, index)

    def cancel(self) -> Result:
        return self._core.cancel(self.id)

    def delete(self) -> None:
        """Remove it and all its text from Redis. If it is open, it is cancelled first."""
        self._core.delete_run(self.id)

    def reply(self, reply: Reply | Mapping[str, Any]) -> Result:
        return self._core.reply(self.id, reply)

    # Without `wait_id`, these four answer whatever the run is waiting for now.

    def approve(
        self, text: str | None = None, *, wait_id: str | None = None, by: str | None = None
    ) -> Result:
        """Approve a draft or a tool call. `text` is an edit, which must pass the checks."""
        return self._core.act(self.id, "approve", text, wait_id, by)

    def revise(self, text: str, *, wait_id: str | None = None, by: str | None = None) -> Result:
        return self._core.act(self.id, "revise", text, wait_id, by)

    def reject(
        self, text: str | None = None, *, wait_id: str | None = None, by: str | None = None
    ) -> Result:
        return self._core.act(self.id, "reject", text, wait_id, by)

    def answer(self, text: str, *, wait_id: str | None = None, by: str | None = None) -> Result:
        return self._core.act(self.id, "answer", text, wait_id, by)

    def _until(self, wanted: Wanted, timeout: float | None) -> Result:
        with closing(self._result_wait(wanted, timeout).readings()) as readings:
            return next(result for result in readings if result)


class BatchHandle(Handle):
    def status(self) -> Batch:
        return self._core.store.batches.get(self.id)

    def page(
        self, cursor: str | None = None, limit: int = 100, *, status: Status | None = None
    ) -> ResultPage:
        return self._core.batch_page(self.id, cursor, limit, status)

    def results(self) -> Iterator[Result]:
        """Each row's Result as it stands, in row order."""
        page = self.page(None, LONGEST_PAGE)
        yield from page.results
        while page.cursor:
            page = self.page(page.cursor, LONGEST_PAGE)
            yield from page.results

    def wait(self, timeout: float | None = None) -> Batch:
        """The batch once each row has ended or waits for a person, or as it is at the timeout."""
        left, cursor, known = countdown(timeout), None, self._known
        while True:
            try:
                page = self.page(cursor, LONGEST_PAGE)
                known = True
                for row in page.results:
                    if not is_at_rest(row.status) and left() != 0:
                        with suppress(NotFound):  # its submitter stopped before sending it
                            RunHandle(self._core, row.run_id, known=True).wait(left())
                if page.cursor is None or left() == 0:
                    return self.status()
                cursor = page.cursor
            except Unavailable:
                if not known or left() == 0 or self._core.store.watcher.closed:
                    raise
                time.sleep(OUTAGE_RECHECK_SECONDS)

    def projection(self) -> Projection:
        """The whole batch's cost, time and pass rate, going by the rows of its `sample`."""
        return project(self._core.store, self.id)

    def pause(self) -> Batch:
        """Start no more rows until the batch is submitted again. Rows under way finish."""
        return self._core.pause_batch(self.id)

    def cancel(self) -> Batch:
        """End the rows that have not started. Rows under way finish."""
        return self._core.cancel_batch(self.id)

    def delete(self) -> None:
        """Remove it and its rows from Redis. Open rows are cancelled first."""
        self._core.delete_batch(self.id)


class Client:
    """Submits runs and reads them. Safe across threads: make one and share it.

    With no URL here or in REDRAFT_REDIS_URL, it starts or joins the embedded stack until closed.
    """

    def __init__(self, redis_url: str | None = None, *, settings: Settings | None = None) -> None:
        self._core = Core(redis_url, settings)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._core.close()

    def submit(self, task: str | None = None, **options: Unpack[RunOptions]) -> RunHandle:
        return self.submit_request(run_request(task, options))

    def submit_request(self, request: Request | Mapping[str, Any]) -> RunHandle:
        return RunHandle(self._core, *self._core.submit(request), known=True)

    def run(self, run_id: str) -> RunHandle:
        """A handle on a run that was submitted elsewhere."""
        return RunHandle(self._core, run_id)

    def get(self, run_id: str) -> FullRun:
        return self.run(run_id).get()

    def runs(
        self,
        status: Status | None = None,
        cursor: str | None = None,
        limit: int = 50,
        *,
        search: str | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> RunPage:
        """Newest first. `search` is words of the task and inputs; `metadata` must be equal."""
        return self._core.runs(history.query_of(status, search, metadata), cursor, limit)

    def export(
        self,
        status: Status | None = None,
        *,
        metadata: Mapping[str, Any] | None = None,
        since: date | None = None,
    ) -> Iterator[FullRun]:
        """Every stored run that matches, in full, newest first."""
        return history.export(self._core.store, history.query_of(status, None, metadata, since))

    def waiting(
        self, batch_id: str | None = None, cursor: str | None = None, limit: int = 50
    ) -> RunPage:
        """The runs that wait for a person, soonest to expire first."""
        return self._core.waiting(batch_id, cursor, limit)

    def delete_runs(self, *, metadata: Mapping[str, Any]) -> int:
        """Delete every run and batch with this metadata. Returns how many runs there were."""
        return self._core.delete_runs(metadata)

    def submit_batch(
        self, rows: Iterable[Mapping[str, Any]], **options: Unpack[BatchOptions]
    ) -> BatchHandle:
        """Start a batch, or with the `batch_id` and rows of an earlier one, resume that."""
        return self.submit_batch_request(batch_request(rows, options))

    def submit_batch_request(
        self, request: BatchRequest | Mapping[str, Any], *, sheet: Sheet | None = None
    ) -> BatchHandle:
        """`sheet` is for the command line: the table that the rows were read from."""
        return BatchHandle(self._core, *self._core.submit_batch(request, sheet), known=True)

    def batch(self, batch_id: str) -> BatchHandle:
        return BatchHandle(self._core, batch_id)

    def batches(self, cursor: str | None = None, limit: int = 50) -> BatchPage:
        return self._core.batches(cursor, limit)

    def catalog(self) -> Catalog:
        """The recipes, models, tools and ceilings that the workers offer."""
        return self._core.catalog()

    def workers(self) -> list[WorkerInfo]:
        return self._core.store.fleet.workers()

    def status(self) -> FleetStatus:
        return self._core.store.fleet.status()

    def totals(self) -> Totals:
        return self._core.store.fleet.totals()
