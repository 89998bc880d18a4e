"""Waking those who wait on runs. However many they are, they share one thread and connection."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import redis

from redraft.store import keys
from redraft.store.connection import Connection

Listener = Callable[[str | None], None]
"""Called with the run's status after each commit, or None when commits may have been missed."""

LOOK_SECONDS = 0.02
"""The thread subscribes for a new listener within this long. A message wakes it at once."""
QUIET_SECONDS = 1.0
"""The thread ends after this long with no listener, so a client never closed leaves none behind."""
PING_SECONDS = 10.0
"""A connection can die without a word. One silent for this long is pinged, then replaced."""


class Watcher:
    def __init__(self, connection: Connection) -> None:
        self._redis = connection
        # Re-entrant: the garbage collector may close an abandoned events() while this is held.
        self._lock = threading.RLock()
        self._listeners: dict[str, set[Listener]] = {}
        self._changed: set[str] = set()
        self._thread: threading.Thread | None = None
        self.closed = False

    @contextmanager
    def watching(
        self, run_id: str, listener: Listener, key: Callable[[str], str] = keys.run
    ) -> Iterator[None]:
        """Read the run after entering, and again on each call."""
        channel = key(run_id)
        with self._lock:
            if channel not in self._listeners:
                self._changed.add(channel)
            self._listeners.setdefault(channel, set()).add(listener)
            if self._thread is None or not self._thread.is_alive():  # also after a fork
                self._thread = threading.Thread(target=self._run, name="redraft-watch", daemon=True)
                self._thread.start()
        try:
            yield
        finally:
            with self._lock:
                self._listeners[channel].discard(listener)
                if not self._listeners[channel]:
                    del self._listeners[channel]
                    self._changed.add(channel)

    def close(self) -> None:
        self.closed = True
        for channel in list(self._listeners):
            self._tell(channel, None)
        if (thread := self._thread) and thread.is_alive():
            thread.join(2 * QUIET_SECONDS)

    def _run(self) -> None:
        while self._needed():
            try:
                with self._redis.client.pubsub() as pubsub:
                    self._listen(pubsub)
            except (redis.RedisError, OSError, ValueError):
                time.sleep(0.25)

    def _needed(self) -> bool:
        with self._lock:
            if self._listeners and not self.closed:
                return True
            self._thread = None  # under the lock, so that the next listener starts another
            return False

    def _listen(self, pubsub: Any) -> None:
        with self._lock:
            self._changed = set(self._listeners)
        heard_at, pinged = time.monotonic(), False
        while not self.closed:
            with self._lock:
                changed, self._changed = self._changed, set()
                wanted = {channel for channel in changed if channel in self._listeners}
            if wanted:
                pubsub.subscribe(*wanted)
            if changed - wanted:
                pubsub.unsubscribe(*changed - wanted)
            if message := pubsub.get_message(timeout=LOOK_SECONDS):
                heard_at, pinged = time.monotonic(), False
                if message["type"] == "message":
                    self._tell(message["channel"].decode(), message["data"].decode())
                elif message["type"] == "subscribe":
                    # A commit may have come before the subscription, so listeners read again.
                    self._tell(message["channel"].decode(), None)
            elif not self._listeners and time.monotonic() - heard_at > QUIET_SECONDS:
                return
            elif time.monotonic() - heard_at > PING_SECONDS:
                if pinged:
                    return
                pubsub.ping()
                heard_at, pinged = time.monotonic(), True

    def _tell(self, channel: str, status: str | None) -> None:
        with self._lock:
            listeners = list(self._listeners.get(channel, ()))
        for listener in listeners:
            listener(status)
