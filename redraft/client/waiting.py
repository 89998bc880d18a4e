"""Waiting on a run or a batch, for threads and for coroutines."""

import asyncio
import math
import threading
import time
from collections.abc import AsyncGenerator, Callable, Container, Generator
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from redraft.errors import Unavailable, WaitTimeout
from redraft.store.watch import Watcher

T = TypeVar("T")

RECHECK_SECONDS = 60.0
"""A run can vanish without a word, as when Redis is flushed, so a waiter looks anyway."""
OUTAGE_RECHECK_SECONDS = 1.0
"""Redis takes subscriptions while it still refuses reads, so no notice marks an outage's end."""
BATCH_RECHECK_SECONDS = 0.05

BUSY = ("queued", "running")
Statuses = Container[str | None]
Read = Callable[[], tuple[list[T], bool]]
"""What is new, and whether that is all."""


@dataclass
class Awaiting(Generic[T]):
    """Yields what `read` finds, at once and whenever the run may have changed, until the timeout.
    A commit that leaves it in a status that is `ignored` is not worth waking for. A batch gives no
    notice, so with None there it looks often.

    It outlasts an outage once the id is `known` to exist. Before that, a Redis that does not
    answer may as well be a wrong URL, so it raises.
    """

    watcher: Watcher
    id: str
    known: bool
    read: Read[T]
    ignored: Statuses | None
    timeout: float | None
    _began: float = field(default_factory=time.monotonic)
    _outage: Unavailable | None = None

    def __iter__(self) -> Generator[T, None, None]:
        woken = threading.Event()
        with self._watching(woken.set):
            while True:
                found, done = self._look()
                yield from found
                if done:
                    return
                woken.wait(self._pause())
                woken.clear()

    async def __aiter__(self) -> AsyncGenerator[T, None]:
        woken, loop = asyncio.Event(), asyncio.get_running_loop()

        def wake() -> None:
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(woken.set)

        with self._watching(wake):
            while True:
                found, done = await asyncio.to_thread(self._look)
                for each in found:
                    yield each
                if done:
                    return
                seconds = self._pause()
                with suppress(TimeoutError):
                    async with asyncio.timeout(seconds):
                        await woken.wait()
                woken.clear()

    def only(self) -> T:
        return list(self).pop()

    async def async_only(self) -> T:
        return [each async for each in self].pop()

    def _watching(self, wake: Callable[[], None]) -> AbstractContextManager[None]:
        if (ignored := self.ignored) is None:
            return nullcontext()
        return self.watcher.watching(self.id, lambda status: None if status in ignored else wake())

    def _look(self) -> tuple[list[T], bool]:
        if self.watcher.closed:
            raise Unavailable(f"The client is closed, so it cannot wait for {self.id}.")
        try:
            found, done = self.read()
        except Unavailable as error:
            if not self.known:
                raise
            self._outage = error
            return [], False
        self.known, self._outage = True, None
        return found, done

    def _pause(self) -> float:
        limit = math.inf if self.timeout is None else self.timeout
        if (left := self._began + limit - time.monotonic()) <= 0:
            raise WaitTimeout(
                f"Gave up waiting for run {self.id} after {round(limit, 3):g} seconds. "
                f"{self._outage or 'The run goes on: wait again, or cancel it.'}"
            )
        usual = BATCH_RECHECK_SECONDS if self.ignored is None else RECHECK_SECONDS
        return min(left, OUTAGE_RECHECK_SECONDS if self._outage else usual)
