"""Waking those who wait on runs. However many they are, they share one thread and connection."""

import secrets
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import redis

from redraft.errors import Unavailable
from redraft.store import keys
from redraft.store.connection import Connection

Listener = Callable[[str | None], None]
"""Called with the run's status after each commit, or None when commits may have been missed."""

QUIET_SECONDS = 1.0


class Watcher:
    def __init__(self, connection: Connection) -> None:
        self._redis = connection
        self._own_channel = keys.watcher(secrets.token_hex(8))
        self._lock = threading.Lock()
        self._listeners: dict[str, set[Listener]] = {}
        self._changed: set[str] = set()
        self._thread: threading.Thread | None = None
        self._closed = threading.Event()

    @contextmanager
    def watching(self, run_id: str, listener: Listener) -> Iterator[None]:
        """Read the run after entering, and again on each call. Follow the first read by nudge()."""
        channel = keys.run(run_id)
        with self._lock:
            self._listeners.setdefault(channel, set()).add(listener)
            self._changed.add(channel)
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

    def nudge(self) -> None:
        """Have the thread subscribe now, not after its next quiet second."""
        if self._changed:
            with suppress(Unavailable):
                self._redis.call("PUBLISH", self._own_channel, "")

    def close(self) -> None:
        self._closed.set()
        if self._thread is not None:
            with suppress(Unavailable):
                self._redis.call("PUBLISH", self._own_channel, "")
            self._thread.join(2 * QUIET_SECONDS)

    def _run(self) -> None:
        while not self._closed.is_set():
            pubsub = self._redis.client.pubsub()
            try:
                self._listen(pubsub)
            except (redis.RedisError, OSError, ValueError):
                self._closed.wait(0.25)
            finally:
                pubsub.close()

    def _listen(self, pubsub: Any) -> None:
        pubsub.subscribe(self._own_channel)
        with self._lock:
            self._changed = set(self._listeners)
        while not self._closed.is_set():
            with self._lock:
                changed, self._changed = self._changed, set()
                wanted = changed & self._listeners.keys()
            if wanted:
                pubsub.subscribe(*wanted)
            if changed - wanted:
                pubsub.unsubscribe(*changed - wanted)
            message = pubsub.get_message(timeout=QUIET_SECONDS)
            # A confirmed subscription wakes its listeners too: that closes the gap between
            # their first read and now, and the gap of a reconnection.
            if message and message["type"] in ("message", "subscribe"):
                status = message["data"].decode() if message["type"] == "message" else None
                with self._lock:
                    listeners = list(self._listeners.get(message["channel"].decode(), ()))
                for listener in listeners:
                    listener(status)
