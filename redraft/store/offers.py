"""What each worker offers, and from that the one catalog that clients are held to."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

from pydantic_core import to_json

from redraft.schemas.fleet import Catalog, WorkerInfo
from redraft.store import keys
from redraft.store.connection import Connection, pairs
from redraft.store.pooling import pooled


class Offer(NamedTuple):
    """A catalog that some workers have, or lately had."""

    digest: str
    catalog: Catalog
    workers: list[str]
    """The live ones."""
    seen_at: float


def digest_of(catalog: Catalog) -> str:
    return hashlib.blake2b(to_json(catalog), digest_size=6).hexdigest()


class Offers:
    def __init__(self, connection: Connection) -> None:
        self._redis = connection
        self._parsed: dict[str, Catalog] = {}
        self._published: tuple[list[Catalog], bytes] = ([], b"")

    def renew(self, digest: str, catalog: Catalog) -> None:
        """With each heartbeat."""
        seen = ("ZADD", keys.OFFERS_SEEN, self._redis.now(), digest)
        if not self._redis.call_all([seen, ("HEXISTS", keys.OFFERS, digest)])[1]:
            self._redis.call("HSET", keys.OFFERS, digest, to_json(catalog))

    def of(self, workers: Sequence[WorkerInfo]) -> list[Offer]:
        """Those of the workers that started last come last."""
        live: dict[str, list[str]] = {}
        for worker in sorted(workers, key=lambda each: each.started_at):
            live[worker.catalog] = [*live.pop(worker.catalog, []), worker.name]
        flat = self._redis.call("ZRANGE", keys.OFFERS_SEEN, 0, -1, "WITHSCORES")
        seen = {name: float(at) for name, at in pairs(flat)}
        return [
            Offer(digest, catalog, live.get(digest, []), seen.get(digest, 0))
            for digest in [*(each for each in seen if each not in live), *live]
            if (catalog := self._catalog(digest))
        ]

    def publish(self, workers: Sequence[WorkerInfo]) -> None:
        """Make the clients' catalog that of these workers. With none, it stays as it is."""
        if not (catalogs := [offer.catalog for offer in self.of(workers) if offer.workers]):
            return
        if self._published[0] != catalogs:
            self._published = catalogs, to_json(pooled(catalogs))
        if self._redis.call("GET", keys.CATALOG) != self._published[1]:
            self._redis.call("SET", keys.CATALOG, self._published[1])

    def forget_older_than(self, seconds: float) -> None:
        span = ("-inf", self._redis.now() - seconds, "BYSCORE")
        if gone := self._redis.call("ZRANGE", keys.OFFERS_SEEN, *span):
            commands = [("HDEL", keys.OFFERS, *gone), ("ZREM", keys.OFFERS_SEEN, *gone)]
            self._redis.call_all(commands)

    def _catalog(self, digest: str) -> Catalog | None:
        if digest not in self._parsed and (body := self._redis.call("HGET", keys.OFFERS, digest)):
            self._parsed[digest] = Catalog.model_validate_json(body)
        return self._parsed.get(digest)
