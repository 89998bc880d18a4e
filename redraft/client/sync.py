"""The blocking client."""

import logging
import os
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from datetime import date
from pathlib import Path
from typing import Any, Self, Unpack

from redraft.client.core import LONGEST_PAGE, Core, as_json, page_size
from redraft.client.options import (
    BatchOptions,
    RunOptions,
    TableOptions,
    previous_of,
    table_file,
)
from redraft.client.waiting import Handle, has_ended, is_at_rest
from redraft.errors import Conflict, NotFound, WaitTimeout
from redraft.files.tables import check_destination
from redraft.schemas.attachments import Attachment
from redraft.schemas.batch import Batch, BatchPage, Projection, ResultPage, Summary
from redraft.schemas.events import Event
from redraft.schemas.fleet import Catalog, FleetStatus, Totals, WorkerInfo
from redraft.schemas.request import Action, BatchRequest, Reply, Request
from redraft.schemas.result import FullRun, Result, RunPage, Status
from redraft.schemas.teams import stored_id
from redraft.schemas.transcript import Call
from redraft.schemas.trust import Trust
from redraft.schemas.usage import UsageReport
from redraft.service import deletion, history, runs, usage
from redraft.service.admission.parsing import as_given
from redraft.service.admission.repeating import request_of
from redraft.service.briefing import full_run
from redraft.service.projection import project
from redraft.service.tables import output, paging
from redraft.settings import Settings
from redraft.store.waiting import waiting_page


class RunHandle(Handle):
    """One run. `created` is true if the call that returned this handle started it."""

    def result(self, timeout: float | None = None) -> Result:
        """The Result once the run has ended, whatever its status. Raises WaitTimeout."""
        return self._for_result(has_ended, timeout).first()

    def wait(self, timeout: float | None = None) -> Result:
        """The Result once the run has ended or waits for a person; at the timeout, as it stands."""
        try:
            return self._for_result(is_at_rest, timeout).first()
        except WaitTimeout:
            return self._store.views.result(self.id)

    def events(self, after: int = 0, timeout: float | None = None) -> Generator[Event, None, None]:
        """Each event after the id `after`, as it happens. The last is `run.ended`."""
        with closing(self._for_events(after, timeout).readings()) as readings:
            for events, ended in readings:
                yield from events
                if ended:
                    return

    def get(self) -> FullRun:
        return full_run(self._store, self.id)

    def calls(self) -> list[Call]:
        """Each attempt at a model call, with its prompt and reply, oldest first."""
        return history.calls(self._store, self.id)

    def rerun(self, run_id: str | None = None) -> "RunHandle":
        """A new run of the same request. With a `run_id` for it, this is safe to repeat."""
        request = {**as_given(request_of(self._store, self.id)), "run_id": run_id}
        return RunHandle(self._core, *self._core.submit(request))

    def attachment(self, index: int) -> Attachment:
        """One of the full run's `attachments`, with its bytes as `data`."""
        files = self._store.runs.load(self.id).run.attachments
        if not 0 <= index < len(files):
            raise NotFound(
                f"Run {self.id} has no attachment {index}; it has {len(files)}, counted from 0."
            )
        return self._store.attachments.read(files[index])

    def cancel(self) -> Result:
        return self._store.views.result_of(runs.cancel(self._store, self.id))

    def delete(self) -> None:
        """Remove it and all its text from Redis. If it is open, it is cancelled first."""
        deletion.delete(self._store, deletion.of_ids(self._store, [self.id]))

    def reply(self, reply: Reply | Mapping[str, Any]) -> Result:
        return self._store.views.result_of(runs.reply(self._store, self.id, as_json(reply)))

    # Without `wait_id`, these four answer whatever the run is waiting for now.

    def approve(
        self, text: str | None = None, *, wait_id: str | None = None, by: str | None = None
    ) -> Result:
        """Approve a draft or a tool call. `text` is an edit, which must pass the checks."""
        return _act(self, "approve", text, wait_id, by)

    def revise(self, text: str, *, wait_id: str | None = None, by: str | None = None) -> Result:
        return _act(self, "revise", text, wait_id, by)

    def reject(
        self, text: str | None = None, *, wait_id: str | None = None, by: str | None = None
    ) -> Result:
        return _act(self, "reject", text, wait_id, by)

    def answer(self, text: str, *, wait_id: str | None = None, by: str | None = None) -> Result:
        return _act(self, "answer", text, wait_id, by)


def _act(run: Handle, action: Action, text: str | None, wait: str | None, by: str | None) -> Result:
    if wait is None:
        now = run._store.runs.load(run.id).run
        if now.status != "waiting" or now.wait is None:
            raise Conflict(f"Run {run.id} is not waiting for a person; it is {now.status}.")
        wait = now.wait.id
    reply = {"wait_id": wait, "action": action, "text": text, "by": by}
    return run._store.views.result_of(runs.reply(run._store, run.id, reply))


class BatchHandle(Handle):
    def status(self) -> Batch:
        return self._store.batches.get(self.id)

    def page(
        self, cursor: str | None = None, limit: int = 100, *, status: Status | None = None
    ) -> ResultPage:
        history.check_status(status)
        return paging.results_page(self._store, self.id, cursor, page_size(limit), status)

    def results(self) -> Iterator[Result]:
        """Each row's Result as it stands, in row order."""
        cursor: str | None = "0"
        while cursor:
            page = self.page(cursor, LONGEST_PAGE)
            yield from page.results
            cursor = page.cursor

    def wait(self, timeout: float | None = None) -> Batch:
        """The batch once each row has ended or waits for a person, or as it is at the timeout."""
        try:
            return self._for_rest(timeout).first()
        except WaitTimeout:
            return self.status()

    def projection(self) -> Projection:
        """The whole batch's cost, time and pass rate, going by the rows of its `sample`."""
        return project(self._store, self.id)

    def summary(self) -> Summary:
        """What it has come to so far."""
        return self._core.summary(self.id)

    def write(self, path: str | os.PathLike[str], *, raw_cells: bool = False) -> None:
        """Its table with the results so far, as .csv, .tsv, .jsonl or .xlsx."""
        check_destination(Path(path))
        output.write(self._store, self.id, Path(path), raw_cells)

    def resume(self, *, retry_failed: bool = False, max_cost_usd: float | None = None) -> Batch:
        """Go on after a pause or a stop. Without `max_cost_usd`, it keeps its limit."""
        asked = {"retry_failed": retry_failed, "max_cost_usd": max_cost_usd}
        return self._core.resume_batch(self.id, asked)

    def pause(self) -> Batch:
        """Start no more rows until the batch is resumed. Rows under way finish."""
        self._store.batches.pause(self.id)
        return self._store.batches.get(self.id)

    def cancel(self) -> Batch:
        """End the rows that have not started. Rows under way finish."""
        self._store.batches.cancel(self.id)
        return self._store.batches.get(self.id)

    def delete(self) -> None:
        """Remove it and its rows from Redis. Open rows are cancelled first."""
        deletion.delete(self._store, deletion.of_batch(self._store, self.id))


class Client:
    """Submits runs and reads them. Safe across threads: make one and share it.

    With no URL here or in REDRAFT_REDIS_URL, it starts or joins the embedded stack until closed.
    """

    def __init__(self, redis_url: str | None = None, *, settings: Settings | None = None) -> None:
        self._core = Core(redis_url, settings)
        self._store = self._core.store

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._core.close()

    def submit(self, task: str | None = None, **options: Unpack[RunOptions]) -> RunHandle:
        return RunHandle(
            self._core, *self._core.submit({"task": task, **self._core.fields_of(options)})
        )

    def submit_request(self, request: Request | Mapping[str, Any]) -> RunHandle:
        return RunHandle(self._core, *self._core.submit(request))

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
        query = history.query_of(status, search, metadata, team=self._core.team)
        return self._store.views.page(query, cursor, page_size(limit))

    def export(
        self,
        status: Status | None = None,
        *,
        metadata: Mapping[str, Any] | None = None,
        since: date | None = None,
    ) -> Iterator[FullRun]:
        """Every stored run that matches, in full, newest first."""
        return history.export(
            self._store, history.query_of(status, None, metadata, since, self._core.team)
        )

    def waiting(
        self, batch_id: str | None = None, cursor: str | None = None, limit: int = 50
    ) -> RunPage:
        """The runs that wait for a person, soonest to expire first."""
        batch_id = stored_id(self._core.team, batch_id) if batch_id else None
        return waiting_page(
            self._store.connection, self._core.team, batch_id, cursor, page_size(limit)
        )

    def delete_runs(self, *, metadata: Mapping[str, Any]) -> int:
        """Delete every run and batch with this metadata. Returns how many runs there were."""
        return deletion.delete(self._store, deletion.with_metadata(self._store, metadata))

    def submit_batch(
        self, rows: Iterable[Mapping[str, Any]], **options: Unpack[BatchOptions]
    ) -> BatchHandle:
        """Start a batch, or with the `batch_id` and rows of an earlier one, resume that."""
        request = {
            **self._core.fields_of(options),
            "rows": [dict(r) if isinstance(r, Mapping) else r for r in rows],
        }
        return BatchHandle(self._core, *self._core.submit_batch(request))

    def submit_batch_request(self, request: BatchRequest | Mapping[str, Any]) -> BatchHandle:
        return BatchHandle(self._core, *self._core.submit_batch(request))

    def submit_table(
        self, path: str | os.PathLike[str], **options: Unpack[TableOptions]
    ) -> BatchHandle:
        """As `redraft batch` does. `previous` is a batch's id or its output file."""
        files = {"table": table_file(path), "previous": previous_of(options.get("previous"))}
        request = {**self._core.fields_of(options), **files}
        report = self._core.submit_table(request, Path(path).expanduser().parent)
        for notice in report.notices:
            logging.getLogger("redraft").warning(notice)
        return BatchHandle(self._core, report.batch_id, report.created)

    def batch(self, batch_id: str) -> BatchHandle:
        return BatchHandle(self._core, batch_id)

    def batches(self, cursor: str | None = None, limit: int = 50) -> BatchPage:
        return self._store.batches.page(cursor, page_size(limit), self._core.team)

    def catalog(self) -> Catalog:
        """The recipes, models, tools and ceilings that the workers offer."""
        return self._core.catalog()

    def workers(self) -> list[WorkerInfo]:
        return self._store.fleet.workers()

    def status(self) -> FleetStatus:
        return self._store.fleet.status(self._core.team)

    def trust(self, recipe: str | None = None) -> Trust:
        """What people's verdicts show about each version of the named recipe, or of all."""
        return self._store.trust.report(recipe or None, self._core.team)

    def usage(
        self, month: str | None = None, by: str | Sequence[str] = "team,recipe,model"
    ) -> UsageReport:
        """Of a month, as YYYY-MM, or of this one. `by` may have team, recipe, model and day."""
        return usage.report(self._store, self._core.catalog(), self._core.team, month, by)

    def totals(self, team: str | None = None) -> Totals:
        return self._store.fleet.totals(self._core.team or team)
