"""The table that a batch came from. It goes when its batch does, and a row's cells with its run."""

from collections.abc import Callable, Mapping, Sequence

from redraft.store import keys
from redraft.store.batches import chunks
from redraft.store.connection import Part


class Sheets(Part):
    def put(self, batch_id: str, fields: Mapping[str, str]) -> None:
        pairs = list(fields.items())
        for part in chunks(len(pairs)):
            flat = (each for pair in pairs[part.start : part.stop] for each in pair)
            self._redis.call("HSET", keys.batch_sheet(batch_id), *flat)

    def first_summary(self, run_id: str, make: Callable[[], str]) -> bytes:
        """What the first attempt at a batch's webhook sent, so that every retry sends the same."""
        key = keys.run(run_id)
        if not self._redis.call("HEXISTS", key, "~summary"):
            self._redis.script("annotate", {"notes": [(key, "~summary", make())]})
        return bytes(self._redis.call("HGET", key, "~summary"))

    def get(self, batch_id: str, names: Sequence[str]) -> list[bytes | None]:
        parts = (names[part.start : part.stop] for part in chunks(len(names)))
        key = keys.batch_sheet(batch_id)
        return [value for some in parts for value in self._redis.call("HMGET", key, *some)]
