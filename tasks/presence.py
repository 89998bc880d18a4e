"""A worker's heartbeat: that it is alive, and what it offers."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from redraft.schemas.fleet import Catalog, WorkerInfo
from redraft.schemas.message import StepMessage
from redraft.store import Store
from redraft.store.offers import digest_of
from redraft.store.pooling import pooled

OFFERS_KEPT_SECONDS = 86_400


class Presence:
    def __init__(self, store: Store, catalog: Catalog, slots: int) -> None:
        self._store, self._catalog, self._slots = store, catalog, slots
        self.digest = store.inbox.digest = digest_of(catalog)
        self._started_at: float | None = None
        self._one_risk = threading.Lock()

    def beat(self, name: str, busy: int) -> None:
        fleet, offers, now = self._store.fleet, self._store.offers, self._store.connection.now()
        first = self._started_at is None
        info = WorkerInfo(
            name=name,
            concurrency=self._slots,
            busy=busy,
            model=self._catalog.default_model,
            seen_at=datetime.fromtimestamp(now, UTC),
            started_at=self._started_at or now,
            catalog=self.digest,
        )
        offers.renew(self.digest, self._catalog)
        workers = fleet.beat(info)
        # One writer is enough.
        if first or max(workers, key=lambda worker: worker.started_at).name == name:
            offers.publish(workers)
        if first:
            offers.forget_older_than(OFFERS_KEPT_SECONDS)
        self._started_at = info.started_at

    @contextmanager
    def risking(self, step: StepMessage) -> Iterator[int]:
        """For one step at a time. Gives how many workers have died in here with it."""
        with self._one_risk:
            takers = self._store.due.add_taker(step, repr(self._started_at))
            alive = [self._started_at, *(each.started_at for each in self._store.fleet.workers())]
            try:
                yield len(takers - set(map(repr, alive)))
            finally:
                self._store.due.forget_takers(step)

    def fleet_catalog(self) -> Catalog:
        """What the live workers offer together. The stored one may still be its predecessor's."""
        offers = self._store.offers.of(self._store.fleet.workers())
        live = {offer.digest: offer.catalog for offer in offers if offer.workers}
        live[self.digest] = self._catalog  # last, as the newest, if it has yet to beat
        return pooled(list(live.values())) if len(live) > 1 else self._catalog

    def leave(self, name: str) -> None:
        self._store.fleet.leave(name)
        self._store.offers.publish(self._store.fleet.workers())
