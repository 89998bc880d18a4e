"""The runs that wait for a person, soonest to expire first."""

import re
from collections.abc import Iterator
from itertools import islice

from redraft.schemas.result import RunPage
from redraft.store import keys
from redraft.store.batches import CHUNK
from redraft.store.connection import Connection, pairs
from redraft.store.paging import Entry, entry_of, page_of
from redraft.store.views import Views


def waiting_page(
    redis: Connection, team: str | None, batch_id: str | None, cursor: str | None, limit: int
) -> RunPage:
    last = entry_of(cursor) if cursor else (0, "")
    waiting = _waiting(redis, keys.of_team(keys.TIMERS, team), last, batch_id)
    ids, cursor = page_of(list(islice(waiting, limit + 1)), limit)
    runs = Views(redis).summaries(ids)
    return RunPage(runs=[run for run in runs if run and run.status == "waiting"], cursor=cursor)


def _waiting(redis: Connection, index: str, last: Entry, batch_id: str | None) -> Iterator[Entry]:
    """Every wait has a timer, so the timers are the order."""
    while timers := _timers_after(redis, index, last):
        last = timers[-1]
        if wanted := _of_batch(redis, timers, batch_id) if batch_id else timers:
            ids = [run_id for _, run_id in wanted]
            listed = redis.call("ZMSCORE", keys.runs_with("waiting"), *ids)
            yield from (entry for entry, score in zip(wanted, listed, strict=True) if score)


def _of_batch(redis: Connection, timers: list[Entry], batch_id: str) -> list[Entry]:
    """Its own rows' runs, whose ids start with its id, and those that its kept rows follow."""
    kept = redis.call("HMGET", keys.batch_tries(batch_id), *(f"run:{i}" for _, i in timers))
    own = re.compile(re.escape(batch_id) + r"(:\d+){1,2}")
    return [e for e, index in zip(timers, kept, strict=True) if index or own.fullmatch(e[1])]


def _timers_after(redis: Connection, index: str, last: Entry) -> list[Entry]:
    ties = redis.call("ZCOUNT", index, last[0], last[0])
    span = (repr(last[0]), "+inf", "BYSCORE", "LIMIT", "0", str(CHUNK + ties), "WITHSCORES")
    entries = ((float(at), name) for name, at in pairs(redis.call("ZRANGE", index, *span)))
    return [entry for entry in entries if entry > last]
