"""Reading indexes by time. A cursor is the last entry, so new ones shift nothing."""

import math
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from redraft.errors import InvalidRequest
from redraft.store.connection import Connection, pairs

Entry = tuple[float, str]
"""Its time, and its id."""
ENTRIES_AT_ONCE = 500


def page_of(found: Iterator[Entry], limit: int) -> tuple[list[str], str | None]:
    """The first ids, and a cursor if there are more."""
    first = list(islice(found, limit))
    cursor = "{!r}_{}".format(*first[-1]) if next(found, None) else None
    return [name for _, name in first], cursor


def entries(
    redis: Connection, index: str, cursor: str | None, *, newest_first: bool
) -> Iterator[Entry]:
    """Those after the cursor, read only as far as the caller goes."""
    last = entry_of(cursor, math.inf if newest_first else 0)
    way = ("-inf", "BYSCORE", "REV") if newest_first else ("+inf", "BYSCORE")
    while True:
        count = ENTRIES_AT_ONCE + redis.call("ZCOUNT", index, last[0], last[0])
        flat = redis.call("ZRANGE", index, last[0], *way, "LIMIT", 0, count, "WITHSCORES")
        for entry in ((float(at), name) for name, at in pairs(flat)):
            if entry < last if newest_first else entry > last:
                yield (last := entry)
        if len(flat) < 2 * count:
            return


def entry_of(cursor: str | None, start: float) -> Entry:
    if not cursor:
        return start, ""
    score, _, name = cursor.partition("_")
    with suppress(ValueError):
        if math.isfinite(float(score)):
            return float(score), name
    raise InvalidRequest(
        f"cursor: {cursor[:60]!r} is not a cursor; pass the one that the last page gave."
    )
