"""The runs that wait for a person, soonest to expire first."""

from collections.abc import Iterator
from itertools import islice

from redraft.schemas.result import RunPage
from redraft.store import keys
from redraft.store.batches import CHUNK
from redraft.store.connection import Connection
from redraft.store.paging import Entry, entry_of, page_of
from redraft.store.views import Views


def waiting_page(
    redis: Connection, batch_id: str | None, cursor: str | None, limit: int
) -> RunPage:
    waiting = _waiting(redis, entry_of(cursor) if cursor else (0, ""), batch_id)
    ids, cursor = page_of(list(islice(waiting, limit + 1)), limit)
    runs = Views(redis).summaries(ids)
    return RunPage(
        runs=[r for r in runs if r and r.status == "waiting" and batch_id in (None, r.batch_id)],
        cursor=cursor,
    )


def _waiting(redis: Connection, last: Entry, batch_id: str | None) -> Iterator[Entry]:
    """Every wait has a timer, so the timers are the order. A row's id starts with its batch's."""
    prefix = f"{batch_id}:" if batch_id else ""
    while timers := _timers_after(redis, last):
        last = timers[-1]
        if wanted := [entry for entry in timers if entry[1].startswith(prefix)]:
            ids = [run_id for _, run_id in wanted]
            listed = redis.call("ZMSCORE", keys.runs_with("waiting"), *ids)
            yield from (entry for entry, score in zip(wanted, listed, strict=True) if score)


def _timers_after(redis: Connection, last: Entry) -> list[Entry]:
    ties = redis.call("ZCOUNT", keys.TIMERS, last[0], last[0])
    span = (repr(last[0]), "+inf", "BYSCORE", "LIMIT", "0", str(CHUNK + ties), "WITHSCORES")
    [flat] = redis.script("atomic", [("ZRANGE", keys.TIMERS, *span)])
    entries = [(float(s), n.decode()) for n, s in zip(flat[::2], flat[1::2], strict=True)]
    return [entry for entry in entries if entry > last]
