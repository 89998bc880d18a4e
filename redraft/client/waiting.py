"""Waiting on a run by notification, for threads and for coroutines."""

import asyncio
import threading
import time
from collections.abc import AsyncGenerator, Callable, Generator
from contextlib import suppress

from redraft.errors import Unavailable, WaitTimeout
from redraft.store import Store

RECHECK_SECONDS = 30.0
"""A connection can die without a word, so a waiter that has heard nothing looks anyway."""

Wanted = Callable[[str], bool]
"""Whether a commit that left the run in this status is worth waking for."""


def countdown(timeout: float | None) -> Callable[[], float | None]:
    """A function that gives the seconds left, down to 0, or None if there is no timeout."""
    started = time.monotonic()
    return lambda: None if timeout is None else max(0, started + timeout - time.monotonic())


class _Patience:
    def __init__(self, run_id: str, timeout: float | None) -> None:
        self._run_id, self._timeout, self._left = run_id, timeout, countdown(timeout)

    def next_wait(self) -> float:
        left = self._left()
        if left is None:
            return RECHECK_SECONDS
        if left == 0:
            raise WaitTimeout(
                f"Gave up waiting for run {self._run_id} after {self._timeout:g} seconds. The run "
                "goes on: wait again, or cancel it."
            )
        return min(left, RECHECK_SECONDS)


def changes(
    store: Store, run_id: str, timeout: float | None, wanted: Wanted
) -> Generator[None, None, None]:
    """Yield at once, then whenever the run may have changed, until the timeout raises."""
    patience, woken = _Patience(run_id, timeout), threading.Event()

    def listener(status: str | None) -> None:
        if status is None or wanted(status):
            woken.set()

    with store.watcher.watching(run_id, listener):
        while True:
            yield
            seconds = patience.next_wait()
            store.watcher.nudge()
            woken.wait(seconds)
            woken.clear()


async def async_changes(
    store: Store, run_id: str, timeout: float | None, wanted: Wanted
) -> AsyncGenerator[None, None]:
    patience, woken = _Patience(run_id, timeout), asyncio.Event()
    loop = asyncio.get_running_loop()

    def listener(status: str | None) -> None:
        if status is None or wanted(status):
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(woken.set)

    with store.watcher.watching(run_id, listener):
        while True:
            yield
            seconds = patience.next_wait()
            await asyncio.to_thread(store.watcher.nudge)
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await woken.wait()
            woken.clear()


through_outage = suppress(Unavailable)
"""A wait outlasts a Redis restart: the watcher wakes it once Redis is back."""
