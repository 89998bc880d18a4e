"""What the blocking and the asyncio handles share: waiting, for threads and for coroutines."""

import asyncio
import math
import threading
import time
from collections.abc import AsyncGenerator, Callable, Generator
from contextlib import AbstractContextManager, aclosing, closing, nullcontext, suppress
from typing import Generic, TypeVar

from redraft.client.core import Core
from redraft.errors import NotFound, Unavailable, WaitTimeout
from redraft.schemas.batch import Batch
from redraft.schemas.events import Event
from redraft.schemas.result import OPEN_STATUSES, Result

T = TypeVar("T")

RECHECK_SECONDS = 60.0
"""A run can vanish without a word, as when Redis is flushed, so a waiter looks anyway."""
OUTAGE_RECHECK_SECONDS = 1.0
"""Redis takes subscriptions while it still refuses reads, so no notice marks an outage's end."""
BATCH_RECHECK_SECONDS = 0.05

Wanted = Callable[[str], bool]
"""Whether a commit that left the run in this status is worth waking for."""


def has_ended(status: str) -> bool:
    return status not in OPEN_STATUSES


def is_at_rest(status: str) -> bool:
    return status not in ("queued", "running")


class Handle:
    """`created` is true if the call that returned this handle started what it names."""

    def __init__(self, core: Core, id: str, created: bool | None = None) -> None:
        if not (isinstance(id, str) and id.isprintable()):
            raise NotFound(f"There is nothing with the id {id!r:.60}; an id is a printable string.")
        self._core, self._store, self._known = core, core.store, created is not None
        self.id, self.created = id, bool(created)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.id!r})"

    def _for_result(self, wanted: Wanted, timeout: float | None) -> "Awaiting[Result]":
        return Awaiting(self, lambda: self._store.views.result_if(self.id, wanted), wanted, timeout)

    def _for_events(
        self, after: int, timeout: float | None
    ) -> "Awaiting[tuple[list[Event], bool]]":
        def read() -> tuple[list[Event], bool]:
            nonlocal after
            events, ended = self._store.views.events(self.id, after)
            after = events[-1].id if events else after
            return events, ended

        return Awaiting(self, read, lambda status: True, timeout)

    def _for_rest(self, timeout: float | None) -> "Awaiting[Batch]":
        def read() -> Batch | None:
            batch = self._store.batches.get(self.id)
            return None if batch.unfinished else batch

        return Awaiting(self, read, None, timeout)


class Awaiting(Generic[T]):
    """Yields what `read` finds, at once and whenever the run may have changed, until the timeout.
    A batch gives no notice, so with no `wanted` it looks often.

    It outlasts an outage once the handle's run is known to exist. Before that, a Redis that does
    not answer may as well be a wrong URL, so it raises.
    """

    def __init__(
        self, of: Handle, read: Callable[[], T | None], wanted: Wanted | None, timeout: float | None
    ) -> None:
        self._watcher, self._id, self._known = of._store.watcher, of.id, of._known
        self._read, self._wanted, self._timeout = read, wanted, timeout
        self._ends = math.inf if timeout is None else time.monotonic() + timeout
        self._outage: Unavailable | None = None

    def first(self) -> T:
        with closing(self.readings()) as readings:
            return next(readings)

    async def async_first(self) -> T:
        async with aclosing(self.async_readings()) as readings:
            return await anext(readings)

    def readings(self) -> Generator[T, None, None]:
        woken = threading.Event()
        with self._watching(woken.set):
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

        with self._watching(wake):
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

    def _watching(self, wake: Callable[[], None]) -> AbstractContextManager[None]:
        if (wanted := self._wanted) is None:
            return nullcontext()
        return self._watcher.watching(self._id, lambda s: wake() if not s or wanted(s) else None)

    def _look(self) -> list[T]:
        """One reading, or none during an outage."""
        if self._watcher.closed:
            raise Unavailable(f"The client is closed, so it cannot wait for {self._id}.")
        try:
            reading = self._read()
        except Unavailable as error:
            if not self._known:
                raise
            self._outage = error
            return []
        self._known, self._outage = True, None
        return [] if reading is None else [reading]

    def _pause(self) -> float:
        if (left := self._ends - time.monotonic()) <= 0:
            raise WaitTimeout(
                f"Gave up waiting for run {self._id} after {round(self._timeout or 0, 3):g} "
                f"seconds. {self._outage or 'The run goes on: wait again, or cancel it.'}"
            )
        usual = RECHECK_SECONDS if self._wanted else BATCH_RECHECK_SECONDS
        return min(left, OUTAGE_RECHECK_SECONDS if self._outage else usual)
