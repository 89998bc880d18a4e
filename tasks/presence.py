"""A worker's heartbeat: that it is alive, and what it offers."""

import hashlib
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from redraft.schemas.fleet import Catalog, WorkerInfo
from redraft.schemas.message import StepMessage
from redraft.store import Store
from redraft.store.pooling import pooled


class Presence:
    def __init__(self, store: Store, catalog: Catalog, slots: int) -> None:
        self._store, self._catalog, self._slots = store, catalog, slots
        self.digest = hashlib.blake2b(catalog.model_dump_json().encode(), digest_size=6).hexdigest()
        store.inbox.digest = self.digest
        self._started_at: float | None = None
        self._one_risk = threading.Lock()

    def beat(self, name: str, busy: int) -> None:
        now = self._store.connection.now()
        info = WorkerInfo(
            name=name,
            concurrency=self._slots,
            busy=busy,
            model=self._catalog.default_model,
            seen_at=datetime.fromtimestamp(now, UTC),
            started_at=self._started_at or now,
            catalog=self.digest,
        )
        self._store.fleet.beat(info, self._catalog)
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
        live = {each.digest: each.catalog for each in self._store.fleet.offers() if each.workers}
        live[self.digest] = self._catalog  # last, as the newest, if it has yet to beat
        return pooled(list(live.values())) if len(live) > 1 else self._catalog
