"""Keeping this worker's claims alive for as long as their calls may take, and no longer."""

import math
import threading
import time
from collections.abc import Callable

from redraft.errors import Unavailable
from redraft.schemas.message import StepMessage
from redraft.settings import Settings
from redraft.store import Store

LONG_TEXT_CHARS = 10_000
LONGEST_TURN_SECONDS = 15
"""After this the next text goes ahead anyway, so that a plugin which hangs holds up no other."""


class Leases(threading.Thread):
    def __init__(self, store: Store, settings: Settings) -> None:
        super().__init__(name="redraft-leases", daemon=True)
        self._store = store
        self._seconds = settings.lease_seconds
        # A step may list its tools and then call its model. Past that it is hung, and letting the
        # lease lapse hands it to another worker.
        self.longest = 2 * settings.call_timeout_seconds + settings.lease_seconds
        self.held: dict[StepMessage, float] = {}
        self._stopping = threading.Event()
        self._next_in_line = threading.Lock()
        self._checked, self._turn_lapses_at = threading.Event(), 0.0

    def stop(self) -> None:
        self._stopping.set()

    def hold(self, message: StepMessage, extra_seconds: float = 0) -> None:
        """From now, for as long as a step may take and this much more."""
        self.held[message] = time.monotonic() + self.longest + extra_seconds

    def release(self, message: StepMessage) -> None:
        self.held.pop(message, None)

    def await_turn(self, message: StepMessage) -> Callable[[], None]:
        """Long texts take turns at being checked. Returns what ends this one's.

        Python runs one thread at a time, so checking many at once finishes none sooner. It only
        starves the threads that renew leases and read replies, and then paid calls are made again.
        """
        self.hold(message, math.inf)  # a step that waits in line is not hung
        with self._next_in_line:
            self._checked.wait(self._turn_lapses_at - time.monotonic())
            checked = self._checked = threading.Event()
            self._turn_lapses_at = time.monotonic() + LONGEST_TURN_SECONDS
        self.hold(message)
        return checked.set

    def run(self) -> None:
        pause = usual = min(self._seconds / 3, 1)
        while not self._stopping.wait(pause):
            now = time.monotonic()
            alive = [message for message, until in self.held.copy().items() if until > now]
            try:
                self._store.due.renew(alive, self._seconds)
                pause = usual
            except Unavailable:
                pause = 0.25
