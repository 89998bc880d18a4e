"""Runs that have just ended, for the workers that trace.

A run may end in a client, by a cancel or an approval, and clients export no spans. So each ending
is added to a stream, which exists only while some worker keeps asking for it.
"""

from redraft.store import keys
from redraft.store.connection import Command, Connection

MOST_KEPT = 10_000
KEPT_SECONDS = 7 * 86_400


def noting(run_id: str) -> Command:
    return "XADD", keys.ENDINGS, "NOMKSTREAM", "MAXLEN", "~", MOST_KEPT, "*", "run", run_id


class Endings:
    def __init__(self, connection: Connection) -> None:
        self._redis = connection

    def take(self) -> list[str]:
        """The ids of those since the last time that any worker asked."""
        emptied = ("XADD", keys.ENDINGS, "MAXLEN", 0, "*", "run", "")  # which also creates it
        commands: list[Command] = [
            ("XRANGE", keys.ENDINGS, "-", "+"),
            emptied,
            ("EXPIRE", keys.ENDINGS, KEPT_SECONDS),
        ]
        return [fields[1].decode() for _, fields in self._redis.script("atomic", commands)[0]]
