"""Reading runs in the shapes that callers see."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import compress, islice
from typing import Any, TypeVar

from pydantic_core import from_json

from redraft.schemas import records as r
from redraft.schemas.result import Delayed, Event, FullRun, Result, RunPage, RunSummary
from redraft.schemas.state import Run
from redraft.store import keys, results
from redraft.store.connection import Part, pairs, present
from redraft.store.delays import Delays
from redraft.store.runs import Runs, no_such_run, parse_run
from redraft.store.search import ENTRIES_AT_ONCE, Entry, Query, Search, entries, page_of

R = TypeVar("R", bound=Result)
Shape = Callable[[Run, r.Records, Delayed | None], R]


class Views(Part):
    def result_of(self, run: Run) -> Result:
        """For a run already in hand, or a snapshot of one."""
        [(_, result)] = self._shown(results.result, [run]) or no_such_run(run.id)
        return result

    def of(self, run_ids: Sequence[str], shape: Shape[R]) -> list[tuple[Run, R]]:
        """Those that are there."""
        return self._shown(shape, [stored.run for stored in Runs(self._redis).find_all(run_ids)])

    def summaries(self, run_ids: Sequence[str]) -> list[RunSummary | None]:
        found = {run.id: summary for run, summary in self.of(run_ids, results.summary)}
        return [found.get(run_id) for run_id in run_ids]

    def full(self, run_id: str) -> FullRun:
        fields = dict(pairs(self._redis.script("records", run_id) or no_such_run(run_id)))
        run = parse_run(fields["state"])
        return results.full_run(run, r.Records(fields), Delays(self._redis).of([run]).get(run_id))

    def events(self, run_id: str, after: int) -> tuple[list[Event], bool]:
        """The events after that id, and whether the run has ended and they are its last."""
        run = Runs(self._redis).load(run_id).run
        numbers = range(max(after, 0) + 1, run.events + 1)
        stored = self._values(run_id, [f"event:{n}" for n in numbers])
        events = [
            Event(id=number, type=kind, at=at, run_id=run_id, iteration=iteration, data=data)
            for number, (kind, at, iteration, data) in zip(numbers, stored, strict=True)
        ]
        # Texts are stored once, so they join their events here.
        for event in events:
            if event.type == "draft.made":
                [event.data["text"]] = self._values(run_id, [r.DRAFT(event.iteration)])
            elif event.type == "text.composed":
                [composed] = self._values(run_id, [r.COMPOSED(event.data["number"])])
                event.data["text"] = composed["text"]
        return events, run.ended

    def page(self, query: Query, cursor: str | None, limit: int) -> RunPage:
        """Newest first."""
        return self._page(Search(self._redis).matches(query, cursor), limit, query.status)

    def waiting(
        self, team: str | None, batch_id: str | None, cursor: str | None, limit: int
    ) -> RunPage:
        """Soonest to expire first. Every wait has a timer, so the timers are the order."""
        timers = entries(self._redis, keys.of_team(keys.TIMERS, team), cursor, newest_first=False)
        return self._page(self._waiting(timers, batch_id), limit, "waiting")

    def _page(self, found: Iterator[Entry], limit: int, status: str | None) -> RunPage:
        ids, cursor = page_of(found, limit)
        runs = [run for run in self.summaries(ids) if run and status in (None, run.status)]
        return RunPage(runs=runs, cursor=cursor)

    def _waiting(self, timers: Iterator[Entry], batch_id: str | None) -> Iterator[Entry]:
        """A batch has its rows' runs, whose ids start with its own, and those that they follow."""
        own = re.compile(re.escape(batch_id or "") + r"(:\d+){1,2}")
        while some := list(islice(timers, ENTRIES_AT_ONCE)):
            waits = self._redis.call("ZMSCORE", keys.runs_with("waiting"), *(i for _, i in some))
            some = list(compress(some, waits))
            if batch_id:
                kept = self._redis.fields(keys.batch_tries(batch_id), [f"run:{i}" for _, i in some])
                some = [e for e, row in zip(some, kept, strict=True) if row or own.fullmatch(e[1])]
            yield from some

    def _shown(self, shape: Shape[R], runs: Sequence[Run]) -> list[tuple[Run, R]]:
        """Each run with that shape of it, less any that has expired since its state was read."""
        wanted = [results.result_records(run) for run in runs]
        reads = [("HMGET", keys.run(run.id), *n) for run, n in zip(runs, wanted, strict=True)]
        replies, delays = self._redis.call_all(reads), Delays(self._redis).of(runs)
        return [
            (run, shape(run, r.Records(present(names, values)), delays.get(run.id)))
            for run, names, values in zip(runs, wanted, replies, strict=True)
            if values[0]
        ]

    def _values(self, run_id: str, names: Sequence[str]) -> list[Any]:
        stored = self._redis.fields(keys.run(run_id), names)
        return [from_json(value or no_such_run(run_id)) for value in stored]
