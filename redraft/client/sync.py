"""The blocking client."""

import time
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import closing
from datetime import date
from typing import Any, Self, Unpack

from redraft.client.core import LONGEST_PAGE, Core, batch_request, page_size, run_request
from redraft.client.handles import BaseRunHandle, Handle, has_ended, is_at_rest
from redraft.client.options import BatchOptions, RunOptions
from redraft.client.waiting import BatchWait, Wanted
from redraft.errors import NotFound, WaitTimeout
from redraft.schemas.attachments import Attachment
from redraft.schemas.batch import Batch, BatchPage, Projection, ResultPage
from redraft.schemas.events import Event
from redraft.schemas.fleet import Catalog, FleetStatus, Totals, WorkerInfo
from redraft.schemas.request import BatchRequest, Reply, Request
from redraft.schemas.result import FullRun, Result, RunPage, Status
from redraft.schemas.transcript import Call
from redraft.service import batches, deletion, history, runs
from redraft.service.admission.parsing import as_given
from redraft.service.admission.repeating import request_of
from redraft.service.briefing import full_run
from redraft.service.projection import project
from redraft.settings import Settings
from redraft.store.waiting import waiting_page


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
        return full_run(self._core.store, self.id)

    def calls(self) -> list[Call]:
        """Each attempt at a model call, with its prompt and reply, oldest first."""
        return history.calls(self._core.store, self.id)

    def rerun(self, run_id: str | None = None) -> "RunHandle":
        """A new run of the same request. With a `run_id` for it, this is safe to repeat."""
        request = {**as_given(request_of(self._core.store, self.id)), "run_id": run_id}
        return RunHandle(self._core, *self._core.submit(request), known=True)

    def attachment(self, index: int) -> Attachment:
        """One of the full run's `attachments`, with its bytes as `data`."""
        files = self._core.store.runs.load(self.id).run.attachments
        if not 0 <= index < len(files):
            raise NotFound(
                f"Run {self.id} has no attachment {index}; it has {len(files)}, counted from 0."
            )
        return self._core.store.attachments.read(files[index])

    def cancel(self) -> Result:
        return self._core.store.views.result_of(runs.cancel(self._core.store, self.id))

    def delete(self) -> None:
        """Remove it and all its text from Redis. If it is open, it is cancelled first."""
        deletion.delete(self._core.store, deletion.of_ids(self._core.store, [self.id]))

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
        history.check_status(status)
        return batches.results_page(self._core.store, self.id, cursor, page_size(limit), status)

    def results(self) -> Iterator[Result]:
        """Each row's Result as it stands, in row order."""
        page = self.page(None, LONGEST_PAGE)
        yield from page.results
        while page.cursor:
            page = self.page(page.cursor, LONGEST_PAGE)
            yield from page.results

    def wait(self, timeout: float | None = None) -> Batch:
        """The batch once each row has ended or waits for a person, or as it is at the timeout."""
        wait = BatchWait(self._core.store, self.id, timeout, self._known)
        while not isinstance(found := wait.look(), Batch):
            time.sleep(found)
        return found

    def projection(self) -> Projection:
        """The whole batch's cost, time and pass rate, going by the rows of its `sample`."""
        return project(self._core.store, self.id)

    def pause(self) -> Batch:
        """Start no more rows until the batch is submitted again. Rows under way finish."""
        self._core.store.batches.pause(self.id)
        return self._core.store.batches.get(self.id)

    def cancel(self) -> Batch:
        """End the rows that have not started. Rows under way finish."""
        self._core.store.batches.cancel(self.id)
        return self._core.store.batches.get(self.id)

    def delete(self) -> None:
        """Remove it and its rows from Redis. Open rows are cancelled first."""
        deletion.delete(self._core.store, deletion.of_batch(self._core.store, self.id))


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
        return RunHandle(self._core, *self._core.submit(run_request(task, options)), known=True)

    def submit_request(self, request: Request | Mapping[str, Any]) -> RunHandle:
        return RunHandle(self._core, *self._core.submit(request), known=True)

    def run(self, run_id: str) -> RunHandle:
        """A handle on a run that was submitted elsewhere."""
        return RunHandle(self._core, run_id)

    def get(self, run_id: str) -> FullRun:
        return RunHandle(self._core, run_id).get()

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
        query = history.query_of(status, search, metadata)
        return self._core.store.views.page(query, cursor, page_size(limit))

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
        return waiting_page(self._core.store.connection, batch_id or None, cursor, page_size(limit))

    def delete_runs(self, *, metadata: Mapping[str, Any]) -> int:
        """Delete every run and batch with this metadata. Returns how many runs there were."""
        return deletion.delete(self._core.store, deletion.with_metadata(self._core.store, metadata))

    def submit_batch(
        self, rows: Iterable[Mapping[str, Any]], **options: Unpack[BatchOptions]
    ) -> BatchHandle:
        """Start a batch, or with the `batch_id` and rows of an earlier one, resume that."""
        request = batch_request(rows, options)
        return BatchHandle(self._core, *self._core.submit_batch(request), known=True)

    def submit_batch_request(self, request: BatchRequest | Mapping[str, Any]) -> BatchHandle:
        return BatchHandle(self._core, *self._core.submit_batch(request), known=True)

    def batch(self, batch_id: str) -> BatchHandle:
        return BatchHandle(self._core, batch_id)

    def batches(self, cursor: str | None = None, limit: int = 50) -> BatchPage:
        return self._core.store.batches.page(cursor, page_size(limit))

    def catalog(self) -> Catalog:
        """The recipes, models, tools and ceilings that the workers offer."""
        return self._core.catalog()

    def workers(self) -> list[WorkerInfo]:
        return self._core.store.fleet.workers()

    def status(self) -> FleetStatus:
        return self._core.store.fleet.status()

    def totals(self) -> Totals:
        return self._core.store.fleet.totals()
