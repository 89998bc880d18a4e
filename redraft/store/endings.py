"""Runs that have just ended, for the workers that trace.

A run may end in a client, by a cancel or an approval, and clients export no spans. So each ending
is added to a stream, which exists only while some worker keeps asking for it.
"""

from redraft.store import keys
from redraft.store.connection import Command, Part

MOST_KEPT = 10_000
KEPT_SECONDS = 7 * 86_400


def noting(run_id: str) -> Command:
    return "XADD", keys.ENDINGS, "NOMKSTREAM", "MAXLEN", "~", MOST_KEPT, "*", "run", run_id


class Endings(Part):
    def take(self) -> list[str]:
        """The ids of those since the last time that any worker asked."""
        emptied = ("XADD", keys.ENDINGS, "MAXLEN", 0, "*", "run", "")  # which also creates it
        kept = ("EXPIRE", keys.ENDINGS, KEPT_SECONDS)
        taken, *_ = self._redis.atomic(("XRANGE", keys.ENDINGS, "-", "+"), emptied, kept)
        return [fields[1].decode() for _, fields in taken]
