"""Work that a worker may do only so much of at once: local calls, slow checks and webhooks.

A step that finds no room waits in Redis, where it holds no thread and another worker may take it.
"""

import math
import threading
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from redraft.errors import Unavailable
from redraft.schemas.message import StepMessage
from redraft.store import Store
from redraft.store.runs import WAITING, NotStarted

RETURNS_A_SECOND, RETURNS_WHEN_SLOW = 20, 2
"""However many steps wait, about this many come back by themselves to look for room. Each look
takes a place in the queue ahead of other runs, so they are rarer where room seldom comes free."""
SLOW_SECONDS = 2


class Limit(NamedTuple):
    name: str
    at_once: int
    longest: float = math.inf
    """After this many seconds a holder is taken to be hung, and no longer counts."""


class Slots:
    def __init__(self, store: Store) -> None:
        self._due = store.due
        self._lock = threading.Lock()
        self._holders: dict[str, tuple[float, Sequence[Limit]]] = {}
        """Each owner, with since when it has held what."""
        self._waiting: defaultdict[str, dict[StepMessage, float]] = defaultdict(dict)
        """Each step that was turned away, oldest first, with when it is due back."""

    def take(self, limits: Sequence[Limit], owner: str, message: StepMessage) -> None:
        """If one has no room, the step waits in the first one's line, and NotStarted is raised."""
        with self._lock:
            waiting, now = self._waiting[limits[0].name], time.monotonic()
            if owner in self._holders or all(len(self._ages(n)) < n.at_once for n in limits):
                self._holders[owner] = now, limits
                waiting.pop(message, None)
                return
            slow = max(self._ages(limits[0]), default=0) > SLOW_SECONDS
            seconds = max(1.0, len(waiting) / (RETURNS_WHEN_SLOW if slow else RETURNS_A_SECOND))
            waiting[message] = now + seconds
        self._due.postpone(message, seconds)
        raise NotStarted(WAITING)

    def release(self, owner: str) -> bool:
        """Returns whether that made the next step in line due."""
        with self._lock:
            held = self._holders.pop(owner, None)
        with suppress(Unavailable):  # every step comes back by itself anyway
            while held and (message := self._next(held[1][0].name)):
                if self._due.hasten(message):
                    return True
        return False

    def _ages(self, limit: Limit) -> list[float]:
        began = (at for at, held in self._holders.values() for h in held if h.name == limit.name)
        return [age for at in began if (age := time.monotonic() - at) < limit.longest]

    def _next(self, name: str) -> StepMessage | None:
        with self._lock:
            # One that is long overdue went to another worker.
            gone = time.monotonic() - 10
            waiting = {message: at for message, at in self._waiting[name].items() if at > gone}
            first = min(waiting, key=lambda message: message.lane, default=None)
            self._waiting[name] = {each: at for each, at in waiting.items() if each != first}
            return first
