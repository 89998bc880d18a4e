"""Finding runs by their words and metadata.

There is no index to keep in step with runs that expire, or that an older release creates. Each run
holds its own terms, and a search reads them a few at a time, newest first.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from pydantic import JsonValue
from pydantic_core import from_json

from redraft.errors import Unavailable
from redraft.schemas.records import BRIEF
from redraft.schemas.result import Status
from redraft.store import keys
from redraft.store.connection import Connection
from redraft.store.formats import FORMATS
from redraft.store.paging import Entry, cursor_of, entries_after, entry_of
from redraft.store.search_terms import needles_of, terms_of

RUNS_AT_ONCE = 500
BYTES_AT_ONCE = 1_000_000
"""With RUNS_AT_ONCE, it bounds how long one script keeps Redis from its other clients."""


@dataclass(frozen=True)
class Query:
    status: Status | None = None
    words: str = ""
    metadata: Mapping[str, JsonValue] = field(default_factory=dict)
    since: float = 0


class Search:
    def __init__(self, connection: Connection) -> None:
        self._redis = connection

    def matches(
        self, query: Query, cursor: str | None = None, at_once: int = RUNS_AT_ONCE
    ) -> Iterator[Entry]:
        """Newest first, and read only as far as the caller goes."""
        needles = needles_of(query.words, query.metadata)
        indexes = [keys.run_index(n, query.status) for n in FORMATS]
        if needles:
            yield from self._holding(needles, indexes, entry_of(cursor), query.since)
        while needles == []:
            entries = entries_after(self._redis, indexes, cursor, at_once, query.since)
            yield from entries
            if len(entries) < at_once:
                return
            cursor = cursor_of(entries[-1])

    def _holding(
        self, needles: Sequence[str], indexes: Sequence[str], last: Entry, since: float
    ) -> Iterator[Entry]:
        request = {
            "indexes": indexes,
            "since": repr(since),
            "prefix": keys.run(""),
            "terms": keys.TERMS_FIELD,
            "brief": BRIEF(),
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
            entries = {run_id.decode(): float(created) for created, run_id, *_ in found}
            made = {each[1].decode(): _terms(each[2]) for each in found if each[2:]}
            self._keep(made)
            misses = {i for i, terms in made.items() if not all(n in terms for n in needles)}
            hits = ((created, i) for i, created in entries.items() if i not in misses)
            yield from sorted((entry for entry in hits if entry < last), reverse=True)
            start = f"({floor.decode()}" if floor else ""
            if read < BYTES_AT_ONCE / 2:
                count = min(2 * count, RUNS_AT_ONCE)

    def _keep(self, terms: Mapping[str, str]) -> None:
        """The first release stored no terms, so its runs get theirs when first searched."""
        if terms:
            notes = [(keys.run(run_id), keys.TERMS_FIELD, each) for run_id, each in terms.items()]
            with suppress(Unavailable):  # a full Redis can still be searched
                self._redis.script("annotate", {"notes": notes})


def _terms(brief: bytes) -> str:
    fields = from_json(brief)
    return terms_of(fields.get("task"), fields.get("inputs"), fields.get("metadata", {}))
