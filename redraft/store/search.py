"""Finding runs by their words and metadata.

There is no index to keep in step with runs that expire. Each run holds its own terms, and a search
reads them a few at a time, newest first.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from pydantic import JsonValue

from redraft.schemas.result import Status
from redraft.store import keys
from redraft.store.connection import Part
from redraft.store.paging import Entry, cursor_of, entries_after, entry_of
from redraft.store.search_terms import needles_of

RUNS_AT_ONCE = 500
BYTES_AT_ONCE = 1_000_000
"""With RUNS_AT_ONCE, it bounds how long one script keeps Redis from its other clients."""


@dataclass(frozen=True)
class Query:
    status: Status | None = None
    words: str = ""
    metadata: Mapping[str, JsonValue] = field(default_factory=dict)
    since: float = 0
    team: str | None = None


class Search(Part):
    def matches(
        self, query: Query, cursor: str | None = None, at_once: int = RUNS_AT_ONCE
    ) -> Iterator[Entry]:
        """Newest first, and read only as far as the caller goes."""
        needles = needles_of(query.words, query.metadata)
        index = keys.of_team(keys.runs_with(query.status), query.team)
        if needles:
            yield from self._holding(needles, index, entry_of(cursor), query.since)
        while needles == []:
            entries = entries_after(self._redis, index, cursor, at_once, query.since)
            yield from entries
            if len(entries) < at_once:
                return
            cursor = cursor_of(entries[-1])

    def batches(self, metadata: Mapping[str, JsonValue]) -> list[str]:
        """Of those with kept rows, which no run stands for."""
        ids = [name.decode() for name in self._redis.call("SMEMBERS", keys.KEEPING)]
        terms = self._redis.call_all([("HGET", keys.batch(i), keys.TERMS_FIELD) for i in ids])
        needles = [needle.encode() for needle in needles_of("", metadata) or ()]
        return [i for i, t in zip(ids, terms, strict=True) if t and all(n in t for n in needles)]

    def _holding(
        self, needles: Sequence[str], index: str, last: Entry, since: float
    ) -> Iterator[Entry]:
        request = {
            "index": index,
            "since": repr(since),
            "prefix": keys.run(""),
            "terms": keys.TERMS_FIELD,
            "needles": needles,
            "bytes": BYTES_AT_ONCE,
        }
        start, count = repr(last[0]), RUNS_AT_ONCE
        while start:
            reply = self._redis.script("search", request | {"from": start, "count": count})
            if reply is None:  # these runs are long, so take fewer at a time
                count = max(1, count // 4)
                continue
            floor, read, found = reply
            hits = ((float(created), run_id.decode()) for created, run_id in found)
            yield from sorted((entry for entry in hits if entry < last), reverse=True)
            start = f"({floor.decode()}" if floor else ""
            if read < BYTES_AT_ONCE / 2:
                count = min(2 * count, RUNS_AT_ONCE)
