"""Reading indexes by time, newest first. A cursor is the last entry, so new ones shift nothing."""

import math
from collections.abc import Sequence

from redraft.errors import InvalidRequest
from redraft.store.connection import Connection, pairs

Entry = tuple[float, str]
"""When it was created, and its id."""


def cursor_of(entry: Entry) -> str:
    return f"{entry[0]!r}_{entry[1]}"


def page_of(entries: Sequence[Entry], limit: int) -> tuple[list[str], str | None]:
    """The first ids, and a cursor if there are more."""
    cursor = cursor_of(entries[limit - 1]) if len(entries) > limit else None
    return [name for _, name in entries[:limit]], cursor


def entries_after(
    redis: Connection, index: str, cursor: str | None, count: int, since: float = 0
) -> list[Entry]:
    last = entry_of(cursor)
    ties = redis.call("ZCOUNT", index, last[0], last[0]) if cursor else 0
    span = (repr(last[0]), repr(since), "BYSCORE", "REV", "LIMIT", "0", str(count + ties))
    flat = redis.call("ZRANGE", index, *span, "WITHSCORES")
    entries = ((float(at), name) for name, at in pairs(flat))
    return sorted((entry for entry in entries if entry < last), reverse=True)[:count]


def entry_of(cursor: str | None) -> Entry:
    if not cursor:
        return math.inf, ""
    score, _, name = cursor.partition("_")
    try:
        if math.isfinite(float(score)):
            return float(score), name
    except ValueError:
        pass
    raise InvalidRequest(
        f"cursor: {cursor[:60]!r} is not a cursor; pass the one that the last page gave."
    )
