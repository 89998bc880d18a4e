"""The blocking client."""

import atexit
import copy
import logging
import os
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from datetime import date
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Self, TypeVar, Unpack

from redraft.client import options
from redraft.client.typed import OutputTypes
from redraft.client.waiting import BUSY, Awaiting, Read, Statuses
from redraft.errors import Conflict, InvalidRequest, NotFound, WaitTimeout
from redraft.files.tables.writing import check_destination
from redraft.schemas.attachments import Attachment
from redraft.schemas.batch import Batch, BatchPage, Projection, ResultPage, Summary, TableReport
from redraft.schemas.calls import Call
from redraft.schemas.fleet import Catalog, FleetStatus, Totals, WorkerInfo
from redraft.schemas.request import Action, BatchRequest, Reply, Request, Resumption, TableRequest
from redraft.schemas.result import OPEN_STATUSES, Event, FullRun, Result, RunPage, Status
from redraft.schemas.teams import UsageReport, as_seen_by, stored_id
from redraft.schemas.trust import Trust
from redraft.service import deletion, history, runs, usage
from redraft.service.admission import repeating, teams
from redraft.service.admission.parsing import as_given, parse
from redraft.service.projection import project
from redraft.service.tables import output, submitting
from redraft.settings import Settings, load_settings
from redraft.store import Store

T = TypeVar("T")
Asked = TypeVar("Asked", Request, BatchRequest, TableRequest)

CONNECTIONS = 8
"""At most, however many threads share the client. All who wait share one of them."""


class Handle:
    """`created` is true if the call that returned this handle started what it names."""

    def __init__(self, client: "Client", id: str, created: bool | None = None) -> None:
        if not (isinstance(id, str) and id.isprintable()):
            raise NotFound(f"There is nothing with the id {id!r:.60}; an id is a printable string.")
        self._client, self._store, self._team = client, client._store, client._team
        # Whatever a team names is its own, so no handle of its can reach another team's.
        self.id, self.created = stored_id(self._team, id), bool(created)
        self._known = created is not None

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.id!r})"

    def _watch(self, read: Read[T], ignored: Statuses | None, timeout: float | None) -> Awaiting[T]:
        return Awaiting(self._store.watcher, self.id, self._known, read, ignored, timeout)


class RunHandle(Handle):
    def result(self, timeout: float | None = None) -> Result:
        """The Result once the run has ended, whatever its status. Raises WaitTimeout."""
        return self._result_past(OPEN_STATUSES, timeout).only()

    def wait(self, timeout: float | None = None) -> Result:
        """The Result once the run has ended or waits for a person; at the timeout, as it stands."""
        try:
            return self._result_past(BUSY, timeout).only()
        except WaitTimeout:
            return self._result()

    def events(self, after: int = 0, timeout: float | None = None) -> Generator[Event, None, None]:
        """Each event after the id `after`, as it happens. The last is `run.ended`."""
        return iter(self._events(after, timeout))

    def get(self) -> FullRun:
        return history.full_run(self._store, self.id)

    def calls(self) -> list[Call]:
        """Each attempt at a model call, with its prompt and reply, oldest first."""
        return [Call(**facts) for facts in self._store.calls.read(self.id)]

    def rerun(self, run_id: str | None = None) -> "RunHandle":
        """A new run of the same request. With a `run_id` for it, this is safe to repeat."""
        request = {**as_given(repeating.request_of(self._store, self.id)), "run_id": run_id}
        return self._client.submit_request(request)

    def attachment(self, index: int) -> Attachment:
        """One of the full run's `attachments`, with its bytes as `data`."""
        files = self._store.runs.load(self.id).run.attachments
        if not 0 <= index < len(files):
            raise NotFound(
                f"Run {self.id} has no attachment {index}; it has {len(files)}, counted from 0."
            )
        return self._store.attachments.read(files[index])

    def cancel(self) -> Result:
        """A run that has already ended stays as it ended."""
        return self._store.views.result_of(runs.cancel(self._store, self.id))

    def delete(self) -> None:
        """Remove the run and all its text from Redis. If it is open, it is cancelled first."""
        deletion.delete(self._store, deletion.of_ids(self._store, [self.id]))

    def reply(self, reply: Reply | Mapping[str, Any]) -> Result:
        return self._store.views.result_of(runs.reply(self._store, self.id, options.as_json(reply)))

    # Without `wait_id`, these four answer whatever the run is waiting for now.

    def approve(
        self, text: str | None = None, *, wait_id: str | None = None, by: str | None = None
    ) -> Result:
        """Approve a draft or a tool call. `text` is an edit, which must pass the checks."""
        return self._act("approve", text, wait_id, by)

    def revise(self, text: str, *, wait_id: str | None = None, by: str | None = None) -> Result:
        return self._act("revise", text, wait_id, by)

    def reject(
        self, text: str | None = None, *, wait_id: str | None = None, by: str | None = None
    ) -> Result:
        return self._act("reject", text, wait_id, by)

    def answer(self, text: str, *, wait_id: str | None = None, by: str | None = None) -> Result:
        return self._act("answer", text, wait_id, by)

    def _act(self, action: Action, text: str | None, wait_id: str | None, by: str | None) -> Result:
        if wait_id is None:
            now = self._result()
            if now.status != "waiting" or now.waiting is None:
                raise Conflict(f"Run {self.id} is not waiting for a person; it is {now.status}.")
            wait_id = now.waiting.wait_id
        return self.reply({"wait_id": wait_id, "action": action, "text": text, "by": by})

    def _result(self) -> Result:
        return self._store.views.result_of(self._store.runs.load(self.id).run)

    def _result_past(self, ignored: Statuses, timeout: float | None) -> Awaiting[Result]:
        def read() -> tuple[list[Result], bool]:
            run = self._store.runs.load(self.id).run
            done = run.status not in ignored
            return [self._store.views.result_of(run)] if done else [], done

        return self._watch(read, ignored, timeout)

    def _events(self, after: int, timeout: float | None) -> Awaiting[Event]:
        def read() -> tuple[list[Event], bool]:
            nonlocal after
            events, ended = self._store.views.events(self.id, after)
            after = events[-1].id if events else after
            return as_seen_by(self._team, events), ended

        return self._watch(read, (), timeout)


class BatchHandle(Handle):
    def status(self) -> Batch:
        """Counts by status, and the cost so far."""
        return self._store.batches.get(self.id)

    def page(
        self, cursor: str | None = None, limit: int = 100, *, status: Status | None = None
    ) -> ResultPage:
        """Each row's Result so far, in row order."""
        history.check_status(status)
        return output.results_page(self._store, self.id, cursor, options.page_size(limit), status)

    def results(self) -> Iterator[Result]:
        """Each row's Result as it stands, in row order."""
        cursor: str | None = "0"
        while cursor:
            page = self.page(cursor, options.LONGEST_PAGE)
            yield from page.results
            cursor = page.cursor

    def wait(self, timeout: float | None = None) -> Batch:
        """The batch once each row has ended or waits for a person, or as it is at the timeout."""
        try:
            return self._at_rest(timeout).only()
        except WaitTimeout:
            return self.status()

    def projection(self) -> Projection:
        """The whole batch's cost, time and pass rate, going by the rows of its `sample`."""
        return project(self._store, self.id)

    def summary(self) -> Summary:
        """What it has come to so far."""
        return output.summarise(self._store, self.id)

    def write(self, path: str | os.PathLike[str], *, raw_cells: bool = False) -> None:
        """Its table with the results so far, as .csv, .tsv, .jsonl or .xlsx."""
        check_destination(Path(path))
        output.write(self._store, self.id, Path(path), raw_cells, seen_by=self._team)

    def resume(self, *, retry_failed: bool = False, max_cost_usd: float | None = None) -> Batch:
        """Go on after a pause or a stop. Without `max_cost_usd`, it keeps its limit."""
        asked = parse(Resumption, {"retry_failed": retry_failed, "max_cost_usd": max_cost_usd})
        submitting.resumed(self._store, self.id, asked, self._client.catalog()).resume(self._store)
        return self.status()

    def pause(self) -> Batch:
        """Start no more rows until the batch is resumed. Rows under way finish."""
        self._store.batches.pause(self.id)
        return self.status()

    def cancel(self) -> Batch:
        """End the rows that have not started. Rows under way finish."""
        self._store.batches.cancel(self.id)
        return self.status()

    def delete(self) -> None:
        """Remove the batch and its rows from Redis. Open rows are cancelled first."""
        deletion.delete(self._store, deletion.of_batch(self._store, self.id))

    def _at_rest(self, timeout: float | None) -> Awaiting[Batch]:
        def read() -> tuple[list[Batch], bool]:
            batch = self.status()
            return ([], False) if batch.unfinished else ([batch], True)

        return self._watch(read, None, timeout)


class Client:
    """Submits runs and reads them. Safe across threads: make one and share it.

    With no URL here or in REDRAFT_REDIS_URL, it starts or joins the embedded stack until closed.
    """

    def __init__(self, redis_url: str | None = None, *, settings: Settings | None = None) -> None:
        self._settings = cache(lambda: settings or load_settings())
        self._team: str | None = None
        """The one team that it sees and acts for. None is the operator, who sees them all."""
        self._owned = ExitStack()
        self._url = redis_url or self._own_url()
        self._store = Store(self._url, CONNECTIONS - 1)  # its watcher has its own
        self._owned.callback(self._store.close)
        self._types = OutputTypes(self._store, self._owned)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        atexit.unregister(self.close)
        self._owned.close()

    def submit(self, task: str | None = None, **fields: Unpack[options.RunOptions]) -> RunHandle:
        return self.submit_request({"task": task, **self._fields(fields)})

    def submit_request(self, request: Request | Mapping[str, Any]) -> RunHandle:
        run, created = runs.submit(self._store, self._parse(Request, request), self.catalog())
        return RunHandle(self, run.id, created)

    def run(self, run_id: str) -> RunHandle:
        """A handle on a run that was submitted elsewhere."""
        return RunHandle(self, run_id)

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
        query = history.query_of(status, search, metadata, team=self._team)
        return self._store.views.page(query, cursor, options.page_size(limit))

    def export(
        self,
        status: Status | None = None,
        *,
        metadata: Mapping[str, Any] | None = None,
        since: date | None = None,
    ) -> Iterator[FullRun]:
        """Every stored run that matches, in full, newest first."""
        query = history.query_of(status, None, metadata, since, self._team)
        return history.export(self._store, query)

    def waiting(
        self, batch_id: str | None = None, cursor: str | None = None, limit: int = 50
    ) -> RunPage:
        """The runs that wait for a person, soonest to expire first."""
        batch_id = self.batch(batch_id).id if batch_id else None
        return self._store.views.waiting(self._team, batch_id, cursor, options.page_size(limit))

    def delete_runs(self, *, metadata: Mapping[str, Any]) -> int:
        """Delete every run and batch with this metadata. Returns how many runs there were."""
        return deletion.delete(self._store, deletion.with_metadata(self._store, metadata))

    def submit_batch(
        self, rows: Iterable[Mapping[str, Any]], **fields: Unpack[options.BatchOptions]
    ) -> BatchHandle:
        """Start a batch, or with the `batch_id` and rows of an earlier one, resume that."""
        cells = [dict(row) if isinstance(row, Mapping) else row for row in rows]
        return BatchHandle(self, *self._submit_batch({**self._fields(fields), "rows": cells}))

    def submit_table(
        self, path: str | os.PathLike[str], **fields: Unpack[options.TableOptions]
    ) -> BatchHandle:
        """As `redraft batch` does. `previous` is a batch's id or its output file."""
        table, previous = options.table_file(path), options.previous_of(fields.get("previous"))
        request = self._fields(fields) | {"table": table, "previous": previous}
        report = self._submit_table(request, Path(path).expanduser().parent)
        for notice in report.notices:
            logging.getLogger("redraft").warning(notice)
        return BatchHandle(self, report.batch_id, report.created)

    def batch(self, batch_id: str) -> BatchHandle:
        return BatchHandle(self, batch_id)

    def batches(self, cursor: str | None = None, limit: int = 50) -> BatchPage:
        """Newest first."""
        return self._store.batches.page(cursor, options.page_size(limit), self._team)

    def catalog(self) -> Catalog:
        """The recipes, models, tools and ceilings that the workers offer."""
        self._store.requirements.check()
        catalog = self._store.fleet.catalog() or self._own_catalog
        if self._team is None:
            return catalog
        return catalog.model_copy(update={"recipes": teams.recipes_for(self._team, catalog)})

    def workers(self) -> list[WorkerInfo]:
        return self._store.fleet.workers()

    def status(self) -> FleetStatus:
        """Workers, queues, runs by status, dead letters, and warnings about Redis."""
        return self._store.fleet.status(self._team)

    def trust(self, recipe: str | None = None) -> Trust:
        """What people's verdicts show about each version of a recipe, with any texts to recall."""
        return self._store.trust.report(recipe or None, self._team)

    def usage(
        self, month: str | None = None, by: str | Sequence[str] = "team,recipe,model"
    ) -> UsageReport:
        """Runs, calls, tokens and cost in a month (YYYY-MM), by any of team, recipe, model, day."""
        return usage.report(self._store, self.catalog(), self._team, month, by)

    def totals(self, team: str | None = None) -> Totals:
        return self._store.fleet.totals(self._team or team)

    def _for_team(self, team: str | None) -> Self:
        """As that team's token has it. It shares this one's connections."""
        scoped = copy.copy(self)
        scoped._team = team
        return scoped

    def _submit_batch(self, request: object) -> tuple[str, bool]:
        asked = self._parse(BatchRequest, request)
        work, _ = submitting.prepare(self._store, asked, self.catalog())
        return work.batch_id, work.start(self._store)

    def _submit_table(self, request: object, folder: Path | None = None) -> TableReport:
        asked = self._parse(TableRequest, request)
        return submitting.submit_table(self._store, asked, self.catalog(), folder)

    def _fields(self, given: Mapping[str, Any]) -> dict[str, Any]:
        return self._types.as_checks(options.with_paths(given))

    def _parse(self, shape: type[Asked], request: object) -> Asked:
        asked = parse(shape, options.as_json(request))
        if self._team and asked.team not in (None, self._team):
            raise InvalidRequest(f"team: this token is of the team {self._team}. Leave it out.")
        return asked.model_copy(update={"team": self._team}) if self._team else asked

    @cached_property
    def _own_catalog(self) -> Catalog:
        """What holds until a worker has ever started on this Redis."""
        from redraft.service.admission.catalog import catalog_of

        return catalog_of(self._settings())

    def _own_url(self) -> str:
        if url := self._settings().redis_url:
            return url.get_secret_value()
        from redraft.embedded import embedded_stack

        own: str = self._owned.enter_context(embedded_stack(self._settings()))
        atexit.register(self.close)
        return own
