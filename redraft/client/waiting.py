"""Waiting on a run by notification, and on a batch by its counts, for threads and coroutines."""

import asyncio
import threading
import time
from collections.abc import AsyncGenerator, Callable, Generator
from contextlib import suppress
from typing import Generic, TypeVar

from redraft.errors import Unavailable, WaitTimeout
from redraft.schemas.batch import Batch
from redraft.store import Store

T = TypeVar("T")

RECHECK_SECONDS = 60.0
"""A run can vanish without a word, as when Redis is flushed, so a waiter looks anyway."""
OUTAGE_RECHECK_SECONDS = 1.0
"""Redis takes subscriptions while it still refuses reads, so no notice marks an outage's end."""
BATCH_RECHECK_SECONDS = 0.05

Wanted = Callable[[str], bool]
"""Whether a commit that left the run in this status is worth waking for."""


def countdown(timeout: float | None) -> Callable[[], float | None]:
    """A function that gives the seconds left, down to 0, or None if there is no timeout."""
    started = time.monotonic()
    return lambda: None if timeout is None else max(0, started + timeout - time.monotonic())


class Awaiting(Generic[T]):
    """Yields what `read` gives, at once and whenever the run may have changed, until the timeout.

    It outlasts an outage once the run is `known` to exist. Before that, a Redis that does not
    answer may as well be a wrong URL, so it raises.
    """

    def __init__(
        self,
        store: Store,
        run_id: str,
        read: Callable[[], T],
        wanted: Wanted,
        timeout: float | None,
        known: bool,
    ) -> None:
        self._watcher, self._run_id, self._read, self._wanted = store.watcher, run_id, read, wanted
        self._timeout, self._left, self._known = timeout, countdown(timeout), known
        self._outage: Unavailable | None = None

    def readings(self) -> Generator[T, None, None]:
        woken = threading.Event()
        with self._watcher.watching(self._run_id, self._listener(woken.set)):
            while True:
                yield from self._look()
                seconds = self._pause()
                if self._watcher.needs_nudge and not self._outage:
                    self._watcher.nudge()
                woken.wait(seconds)
                woken.clear()

    async def async_readings(self) -> AsyncGenerator[T, None]:
        woken, loop = asyncio.Event(), asyncio.get_running_loop()

        def wake() -> None:
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(woken.set)

        with self._watcher.watching(self._run_id, self._listener(wake)):
            while True:
                for reading in await asyncio.to_thread(self._look):
                    yield reading
                seconds = self._pause()
                if self._watcher.needs_nudge and not self._outage:
                    await asyncio.to_thread(self._watcher.nudge)
                with suppress(TimeoutError):
                    async with asyncio.timeout(seconds):
                        await woken.wait()
                woken.clear()

    def _listener(self, wake: Callable[[], None]) -> Callable[[str | None], None]:
        return lambda status: wake() if status is None or self._wanted(status) else None

    def _look(self) -> list[T]:
        """One reading, or none during an outage."""
        if self._watcher.closed:
            raise Unavailable(f"The client is closed, so it cannot wait for run {self._run_id}.")
        try:
            reading = self._read()
        except Unavailable as error:
            if not self._known:
                raise
            self._outage = error
            return []
        self._known, self._outage = True, None
        return [reading]

    def _pause(self) -> float:
        longest = OUTAGE_RECHECK_SECONDS if self._outage else RECHECK_SECONDS
        left = self._left()
        if left == 0:
            raise WaitTimeout(
                f"Gave up waiting for run {self._run_id} after {round(self._timeout or 0, 3):g} "
                f"seconds. {self._outage or 'The run goes on: wait again, or cancel it.'}"
            )
        return longest if left is None else min(left, longest)


class BatchWait:
    """Until no row is queued or running. It outlasts an outage as a run's wait does."""

    def __init__(self, store: Store, batch_id: str, timeout: float | None, known: bool) -> None:
        self._store, self._id, self._left, self._known = store, batch_id, countdown(timeout), known

    def look(self) -> Batch | float:
        """The batch if the wait is over, or else the seconds until the next look."""
        if self._store.watcher.closed:
            raise Unavailable(f"The client is closed, so it cannot wait for batch {self._id}.")
        try:
            batch = self._store.batches.get(self._id)
        except Unavailable:
            if not self._known or self._left() == 0:
                raise
            return OUTAGE_RECHECK_SECONDS
        self._known = True
        return BATCH_RECHECK_SECONDS if batch.unfinished and self._left() != 0 else batch
