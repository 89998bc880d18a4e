"""What each worker offers, and from that the one catalog that clients are held to."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

from redraft.schemas.fleet import Catalog, WorkerInfo
from redraft.store import keys
from redraft.store.catalog import dump_catalog, is_first_releases, parse_catalog
from redraft.store.connection import Connection
from redraft.store.pooling import pooled

FIRST_RELEASE = "first-release"
"""In place of a digest, for that release's workers, which name none."""


class Offer(NamedTuple):
    """A catalog that some workers have, or lately had."""

    digest: str
    catalog: Catalog
    workers: list[str]
    """The live ones."""
    seen_at: float


def digest_of(catalog: Catalog) -> str:
    return hashlib.blake2b(dump_catalog(catalog), digest_size=6).hexdigest()


class Catalogs:
    def __init__(self, connection: Connection) -> None:
        self._redis = connection
        self._parsed: dict[str, Catalog] = {}
        self._published: tuple[list[Catalog], bytes] = ([], b"")

    def offer(self, digest: str, catalog: Catalog) -> None:
        """With each heartbeat."""
        seen = ("ZADD", keys.CATALOGS_SEEN, self._redis.now(), digest)
        if not self._redis.call_all([seen, ("HEXISTS", keys.CATALOGS, digest)])[1]:
            self._redis.call("HSET", keys.CATALOGS, digest, dump_catalog(catalog))

    def offers(self, workers: Sequence[WorkerInfo]) -> list[Offer]:
        """Those of the workers that started last come last."""
        live: dict[str, list[str]] = {}
        for worker in sorted(workers, key=lambda each: each.started_at):
            digest = worker.catalog or FIRST_RELEASE
            live[digest] = [*live.pop(digest, []), worker.name]
        flat = self._redis.call("ZRANGE", keys.CATALOGS_SEEN, 0, -1, "WITHSCORES")
        seen = {name.decode(): float(at) for name, at in zip(flat[::2], flat[1::2], strict=True)}
        return [
            Offer(digest, catalog, live.get(digest, []), seen.get(digest, 0))
            for digest in [*(each for each in seen if each not in live), *live]
            if (catalog := self._catalog(digest))
        ]

    def publish(self, workers: Sequence[WorkerInfo]) -> None:
        """Make the clients' catalog that of these workers. With none, it stays as it is."""
        stored = self._redis.call("GET", keys.CATALOG)
        if any(worker.catalog is None for worker in workers):
            self._redis.call("ZADD", keys.CATALOGS_SEEN, self._redis.now(), FIRST_RELEASE)
            if stored and is_first_releases(stored):  # the only copy, and about to be replaced
                self._redis.call("HSET", keys.CATALOGS, FIRST_RELEASE, stored)
        if not (catalogs := [offer.catalog for offer in self.offers(workers) if offer.workers]):
            return
        if self._published[0] != catalogs:
            self._published = catalogs, dump_catalog(pooled(catalogs))
        if stored != self._published[1]:
            self._redis.call("SET", keys.CATALOG, self._published[1])

    def forget_older_than(self, seconds: float) -> None:
        span = ("-inf", self._redis.now() - seconds, "BYSCORE")
        if gone := self._redis.call("ZRANGE", keys.CATALOGS_SEEN, *span):
            commands = [("HDEL", keys.CATALOGS, *gone), ("ZREM", keys.CATALOGS_SEEN, *gone)]
            self._redis.call_all(commands)

    def _catalog(self, digest: str) -> Catalog | None:
        if catalog := self._parsed.get(digest):
            return catalog
        body = self._redis.call("HGET", keys.CATALOGS, digest)
        catalog = parse_catalog(body) if body else None
        if catalog and digest != FIRST_RELEASE:  # which, being no digest, may change
            self._parsed[digest] = catalog
        return catalog
