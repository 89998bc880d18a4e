"""A bounded pool of Redis connections that costs no system call to take a warm one from.

redis-py's pool probes the socket on every use, with three system calls. Among a hundred threads
each of those hands the interpreter to another thread, which costs more than the call.
"""

import os
import time
from collections import deque
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any

import redis

WARM_SECONDS = 0.02
"""Redis cannot restart this quickly, so a connection that answered since then is not probed."""


class Links:
    def __init__(self, pool: redis.ConnectionPool, size: int, patience: float) -> None:
        self._pool, self._size, self._patience = pool, size, patience
        self._reset()

    def take(self) -> Any:
        if self._pid != os.getpid():  # a forked child must not share its parent's sockets
            self._reset()
        try:
            self._permits.get(timeout=self._patience)
        except Empty:
            raise redis.ConnectionError("every connection is in use") from None
        try:
            link, used_at = self._idle.pop()
        except IndexError:
            return self._pool.connection_class(**self._pool.connection_kwargs)
        if time.monotonic() - used_at > WARM_SECONDS and link.is_connected:
            # An idle connection with something to read has been closed. Sending reconnects it.
            with suppress(redis.RedisError, OSError):
                if not link.can_read():
                    return link
            link.disconnect()
        return link

    def give_back(self, link: Any) -> None:
        self._idle.append((link, time.monotonic()))
        self._permits.put(None)

    def close(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop()[0].disconnect()

    def _reset(self) -> None:
        self._idle: deque[tuple[Any, float]] = deque()
        self._permits: SimpleQueue[None] = SimpleQueue()
        for _ in range(self._size):
            self._permits.put(None)
        self._pid = os.getpid()
