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
from redraft.store.paging import Entry, cursor_of, entries_after
from redraft.store.search_terms import needles_of, terms_of

RUNS_AT_ONCE = 1_000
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
        while needles is not None:
            entries = entries_after(self._redis, indexes, cursor, at_once, query.since)
            yield from self._holding(needles, entries) if needles else entries
            if len(entries) < at_once:
                return
            cursor, at_once = cursor_of(entries[-1]), RUNS_AT_ONCE

    def _holding(self, needles: Sequence[str], entries: Sequence[Entry]) -> Iterator[Entry]:
        request = {
            "prefix": keys.run(""),
            "terms": keys.TERMS_FIELD,
            "brief": BRIEF(),
            "needles": needles,
            "bytes": BYTES_AT_ONCE,
        }
        while entries:
            ids = [run_id for _, run_id in entries]
            read, found, briefs = self._redis.script("search", request | {"ids": ids})
            made = {at: _terms(brief) for at, brief in briefs}
            self._keep({ids[at]: terms for at, terms in made.items()})
            found += (at for at, terms in made.items() if all(each in terms for each in needles))
            yield from (entries[at] for at in sorted(found))
            entries = entries[read:]

    def _keep(self, terms: Mapping[str, str]) -> None:
        """The first release stored no terms, so its runs get theirs when first searched."""
        if terms:
            notes = [(keys.run(run_id), keys.TERMS_FIELD, each) for run_id, each in terms.items()]
            with suppress(Unavailable):  # a full Redis can still be searched
                self._redis.script("annotate", {"notes": notes})


def _terms(brief: bytes) -> str:
    fields = from_json(brief)
    return terms_of(fields.get("task"), fields.get("inputs"), fields.get("metadata", {}))
