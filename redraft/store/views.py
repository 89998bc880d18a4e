"""Reading runs in the shapes that callers see."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from itertools import islice
from typing import Any, TypeVar

from pydantic_core import from_json

from redraft.schemas import records as r
from redraft.schemas.events import Event
from redraft.schemas.result import FullRun, Result, RunPage, RunSummary
from redraft.schemas.state import Run
from redraft.store import keys, results
from redraft.store.connection import Part, pairs
from redraft.store.delays import Delays
from redraft.store.paging import page_of
from redraft.store.runs import no_such_run, parse_run, records_of
from redraft.store.search import Query, Search

R = TypeVar("R", bound=Result)


class Views(Part):
    def result(self, run_id: str) -> Result:
        return self.result_of(self._run(run_id))

    def result_of(self, run: Run) -> Result:
        """For a run already in hand, or a snapshot of one."""
        (records,) = self._records([run])
        return self._shown(results.result, [(run, records or no_such_run(run.id))])[run.id]

    def with_heads(self, run_ids: Sequence[str]) -> list[tuple[Run, Result]]:
        """Those that are there."""
        read = self._read(run_ids)
        shown = self._shown(results.result, read)
        return [(run, shown[run.id]) for run, _ in read]

    def summaries(self, run_ids: Sequence[str]) -> list[RunSummary | None]:
        found = self._shown(results.summary, self._read(run_ids))
        return [found.get(run_id) for run_id in run_ids]

    def result_if(self, run_id: str, wanted: Callable[[str], bool]) -> Result | None:
        """The Result if the run's status is wanted; otherwise its texts are left unread."""
        run = self._run(run_id)
        return self.result_of(run) if wanted(run.status) else None

    def full(self, run_id: str) -> FullRun:
        request = {"key": keys.run(run_id), "aside": keys.ASIDE}
        flat = self._redis.script("records", request) or no_such_run(run_id)
        fields = dict(pairs(flat))
        read = [(parse_run(fields["state"]), r.Records(fields))]
        return self._shown(results.full_run, read)[run_id]

    def events(self, run_id: str, after: int) -> tuple[list[Event], bool]:
        """The events after that id, and whether the run has ended and they are its last."""
        key, run = keys.run(run_id), self._run(run_id)
        numbers = range(max(after, 0) + 1, run.events + 1)
        stored = self._redis.fields(key, [f"event:{n}" for n in numbers])
        events = [
            _event(run_id, number, body or no_such_run(run_id))
            for number, body in zip(numbers, stored, strict=True)
        ]
        # Texts are stored once, so they join their events here.
        names = {event.id: name for event in events if (name := _text_record(event))}
        texts = self._redis.fields(key, list(names.values()))
        for number, text in zip(names, texts, strict=True):
            value = from_json(text or no_such_run(run_id))
            data = events[number - numbers[0]].data
            data["text"] = value if isinstance(value, str) else value["text"]
        return events, run.ended

    def page(self, query: Query, cursor: str | None, limit: int) -> RunPage:
        """Newest first."""
        found = Search(self._redis).matches(query, cursor, at_once=limit + 1)
        ids, cursor = page_of(list(islice(found, limit + 1)), limit)
        status = query.status
        read = [each for each in self._read(ids) if status in (None, each[0].status)]
        return RunPage(runs=list(self._shown(results.summary, read).values()), cursor=cursor)

    def _shown(
        self, shape: Callable[[Run, r.Records], R], read: Sequence[tuple[Run, r.Records]]
    ) -> dict[str, R]:
        """Each run in that shape, by its id, with why it is delayed."""
        shown = {run.id: shape(run, records) for run, records in read}
        for run_id, delayed in Delays(self._redis).of([run for run, _ in read]).items():
            shown[run_id] = shown[run_id].model_copy(update={"delayed": delayed})
        return shown

    def _run(self, run_id: str) -> Run:
        return parse_run(self._redis.call("HGET", keys.run(run_id), "state") or no_such_run(run_id))

    def _read(self, run_ids: Sequence[str]) -> list[tuple[Run, r.Records]]:
        states = self._redis.call_all([("HGET", keys.run(run_id), "state") for run_id in run_ids])
        runs = [parse_run(state) for state in states if state]
        return [(run, rec) for run, rec in zip(runs, self._records(runs), strict=True) if rec]

    def _records(self, runs: Sequence[Run]) -> list[r.Records | None]:
        """None for a run that has expired since its state was read."""
        wanted = [results.result_records(run) for run in runs]
        replies = self._redis.call_all(
            [("HMGET", keys.run(run.id), *names) for run, names in zip(runs, wanted, strict=True)]
        )
        return [
            records_of(names, values) if values[0] else None
            for names, values in zip(wanted, replies, strict=True)
        ]


def _event(run_id: str, number: int, body: bytes) -> Event:
    kind, at, iteration, data = from_json(body)
    when = datetime.fromtimestamp(at, UTC)
    return Event(id=number, type=kind, at=when, run_id=run_id, iteration=iteration, data=data)


def _text_record(event: Event) -> str | None:
    data: dict[str, Any] = event.data
    if event.type == "draft.made":
        return r.DRAFT(event.iteration)
    return r.COMPOSED(data["number"]) if event.type == "text.composed" else None
