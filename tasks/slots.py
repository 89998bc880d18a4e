"""Work that a worker may do only so much of at once: local calls, slow checks and webhooks.

A step that finds no room waits in Redis, where it holds no thread and another worker may take it.
"""

import math
import threading
import time
from collections import Counter, defaultdict
from contextlib import suppress
from typing import NamedTuple

from redraft.errors import Unavailable
from redraft.schemas.message import StepMessage
from redraft.store import Store
from redraft.store.starting import NotStarted, Why

RETURNS_A_SECOND, RETURNS_WHEN_SLOW = 20, 2
"""However many steps wait, about this many come back by themselves to look for room. Each look
takes a place in the queue ahead of other runs, so they are rarer where room seldom comes free."""
SLOW_SECONDS = 2


class Limit(NamedTuple):
    name: str
    at_once: int
    within: "Limit | None" = None
    """A wider limit that it shares with others."""


class Slots:
    def __init__(self, store: Store) -> None:
        self._due = store.due
        self._lock = threading.Lock()
        self._holders: dict[str, list[str]] = {}
        self._since: dict[str, float] = {}
        self._waiting: defaultdict[str, dict[StepMessage, float]] = defaultdict(dict)
        """Each step that was turned away, oldest first, with when it is due back."""

    def take(self, limit: Limit, owner: str, message: StepMessage) -> None:
        """If there is no room, the step is postponed, and this raises NotStarted."""
        with self._lock:
            waiting = self._waiting[limit.name]
            limits = [limit, limit.within] if limit.within else [limit]
            busy = Counter(name for names in self._holders.values() for name in names)
            if owner in self._holders or all(busy[each.name] < each.at_once for each in limits):
                self._holders[owner] = [each.name for each in limits]
                self._since[owner] = time.monotonic()
                waiting.pop(message, None)
                return
            rate = RETURNS_WHEN_SLOW if self._is_slow(limit.name) else RETURNS_A_SECOND
            seconds = max(1.0, len(waiting) / rate)
            waiting[message] = time.monotonic() + seconds
        self._due.postpone(message, seconds)
        raise NotStarted(Why.WAITING)

    def release(self, owner: str) -> bool:
        """Returns whether that made the next step in line due."""
        with self._lock:
            name = self._holders.pop(owner, [None])[0]
            self._since.pop(owner, None)
        with suppress(Unavailable):  # every step comes back by itself anyway
            while name and (message := self._next(name)):
                if self._due.hasten(message):
                    return True
        return False

    def _is_slow(self, name: str) -> bool:
        began = (self._since[owner] for owner, names in self._holders.items() if name in names)
        return time.monotonic() - min(began, default=math.inf) > SLOW_SECONDS

    def _next(self, name: str) -> StepMessage | None:
        with self._lock:
            # One that is long overdue went to another worker.
            gone = time.monotonic() - 10
            waiting = {message: at for message, at in self._waiting[name].items() if at > gone}
            first = min(waiting, key=lambda message: message.lane, default=None)
            self._waiting[name] = {each: at for each, at in waiting.items() if each != first}
            return first
