"""The table that a batch came from. It goes when its batch does, and a row's cells with its run."""

from collections.abc import Mapping, Sequence

from redraft.store import keys
from redraft.store.batches import chunks
from redraft.store.connection import Connection


class Sheets:
    def __init__(self, connection: Connection) -> None:
        self._redis = connection

    def put(self, batch_id: str, fields: Mapping[str, str]) -> None:
        pairs = list(fields.items())
        for part in chunks(len(pairs)):
            flat = (each for pair in pairs[part.start : part.stop] for each in pair)
            self._redis.call("HSET", keys.batch_sheet(batch_id), *flat)

    def get(self, batch_id: str, names: Sequence[str]) -> list[bytes | None]:
        parts = (names[part.start : part.stop] for part in chunks(len(names)))
        key = keys.batch_sheet(batch_id)
        return [value for some in parts for value in self._redis.call("HMGET", key, *some)]
