"""Keeping this worker's claims alive for as long as their calls may take, and no longer."""

import threading
import time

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
        self.longest = 2 * settings.call_timeout_seconds + settings.lease_seconds
        self._held: dict[StepMessage, float] = {}
        self._stopped = threading.Event()

    def __len__(self) -> int:
        return len(self._held)

    def start(self) -> None:
        threading.Thread(target=self._renew, name="redraft-leases", daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    def hold(self, message: StepMessage, extra_seconds: float = 0) -> None:
        """From now, for as long as a step may take and this much more."""
        self._held[message] = time.monotonic() + self.longest + extra_seconds

    def release(self, message: StepMessage) -> None:
        self._held.pop(message, None)

    def _renew(self) -> None:
        pause = usual = min(self._seconds / 3, 1)
        while not self._stopped.wait(pause):
            now = time.monotonic()
            alive = [message for message, until in self._held.copy().items() if until > now]
            try:
                self._store.due.renew(alive, self._seconds)
                pause = usual
            except Unavailable:
                pause = 0.25
