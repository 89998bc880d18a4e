"""The table that a batch came from. It goes when its batch does, and a row's cells with its run."""

from collections.abc import Callable, Mapping, Sequence

from redraft.store import keys
from redraft.store.batches import pieces
from redraft.store.connection import Part, setting


class Sheets(Part):
    def put(self, batch_id: str, fields: Mapping[str, str]) -> None:
        for some in pieces(list(fields.items())):
            self._redis.call(*setting(keys.batch_sheet(batch_id), dict(some)))

    def first_summary(self, run_id: str, make: Callable[[], str]) -> bytes:
        """What the first attempt at a batch's webhook sent, so that every retry sends the same."""
        key = keys.run(run_id)
        if not self._redis.call("HEXISTS", key, keys.SUMMARY_FIELD):
            self._redis.atomic(("NOTE", run_id, "", {keys.SUMMARY_FIELD: make()}))
        return bytes(self._redis.call("HGET", key, keys.SUMMARY_FIELD))

    def get(self, batch_id: str, names: Sequence[str]) -> list[bytes | None]:
        key = keys.batch_sheet(batch_id)
        return [value for some in pieces(names) for value in self._redis.fields(key, some)]
