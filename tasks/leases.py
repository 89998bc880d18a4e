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
        self._isolation = threading.Lock()
        self._isolated: str | None = None
        self._isolated_until = 0.0

    def __len__(self) -> int:
        return len(self._held)

    def start(self) -> None:
        threading.Thread(target=self._renew, name="redraft-leases", daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    @contextmanager
    def holding(self, message: StepMessage, extra_seconds: float = 0) -> Iterator[None]:
        self._held[message] = time.monotonic() + self._longest + extra_seconds
        try:
            yield
        finally:
            self._held.pop(message, None)

    @contextmanager
    def waiting(self, message: StepMessage) -> Iterator[None]:
        """Time spent in line within this worker does not make a step hung."""
        self._held[message] = float("inf")
        yield
        self._held[message] = time.monotonic() + self._longest

    def until_committed(self, message: StepMessage) -> None:
        """The call is over and paid for: keep the step however long Redis stays away."""
        self._held[message] = float("inf")

    def isolate(self, owner: str) -> bool:
        """Take this worker's one place for a step that may kill it. False if another has it."""
        with self._isolation:
            now = time.monotonic()
            if self._isolated not in (None, owner) and now < self._isolated_until:
                return False
            self._isolated, self._isolated_until = owner, now + self._longest
            return True

    def end_isolation(self, owner: str) -> None:
        if self._isolated == owner:
            self._isolated = None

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
