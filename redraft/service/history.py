"""Looking back at stored runs: finding them, exporting them, and reading their calls."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import date, datetime, time
from typing import Any, get_args

from redraft.errors import InvalidRequest, NotFound
from redraft.schemas.result import FullRun, Status
from redraft.schemas.transcript import Call
from redraft.service.admission.parsing import parse
from redraft.service.briefing import full_run
from redraft.store import Store
from redraft.store.search import Query


def check_status(status: Status | None) -> None:
    if status is not None and status not in get_args(Status):
        raise InvalidRequest(f"status: {status!r} is not one of {', '.join(get_args(Status))}.")


def query_of(
    status: Status | None = None,
    search: str | None = None,
    metadata: Mapping[str, Any] | None = None,
    since: date | None = None,
    team: str | None = None,
) -> Query:
    """A `since` with no zone is in local time."""
    check_status(status)
    if not isinstance(since, date | None):
        raise InvalidRequest(f"since: got {since!r:.60}, but it must be a date or a datetime.")
    moment = since if isinstance(since, datetime) else datetime.combine(since or date.min, time())
    oldest = moment.timestamp() if moment.year >= 1970 else 0
    wanted = dict(metadata) if isinstance(metadata, Mapping) else metadata
    given = {"status": status, "search": search, "metadata": wanted, "since": oldest, "team": team}
    return parse(Query, {name: each for name, each in given.items() if each is not None}, "query")


def export(store: Store, query: Query) -> Iterator[FullRun]:
    for _, run_id in store.search.matches(query):
        with suppress(NotFound):  # it has just expired
            run = full_run(store, run_id)
            if query.status in (None, run.status):
                yield run


def calls(store: Store, run_id: str) -> list[Call]:
    return [Call(**facts) for facts in store.calls.read(run_id)]
