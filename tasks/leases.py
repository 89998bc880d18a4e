"""Keeping this worker's claims alive for as long as their calls may take, and no longer."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from redraft.errors import Unavailable
from redraft.schemas.message import StepMessage
from redraft.settings import Settings
from redraft.store import Store


class Leases:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store = store
        self._seconds = settings.lease_seconds
        # A step may list its tools and then call its model. Past that it is hung, and letting the
        # lease lapse hands it to another worker.
        self._longest = 2 * settings.call_timeout_seconds + settings.lease_seconds
        self._held: dict[StepMessage, float] = {}
        self._stopped = threading.Event()

    def __len__(self) -> int:
        return len(self._held)

    def start(self) -> None:
        threading.Thread(target=self._renew, name="redraft-leases", daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    @contextmanager
    def holding(self, message: StepMessage) -> Iterator[None]:
        self._held[message] = time.monotonic() + self._longest
        try:
            yield
        finally:
            self._held.pop(message, None)

    def until_committed(self, message: StepMessage) -> None:
        """The call is over and paid for: keep the step however long Redis stays away."""
        self._held[message] = float("inf")

    def _renew(self) -> None:
        pause = self._seconds / 3
        while not self._stopped.wait(pause):
            now = time.monotonic()
            alive = [message for message, until in self._held.copy().items() if until > now]
            try:
                self._store.due.renew(alive, self._seconds)
                pause = min(self._seconds / 3, 1)
            except Unavailable:
                pause = 0.25
