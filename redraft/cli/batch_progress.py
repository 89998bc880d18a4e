"""Following a batch until nothing more will happen to it by itself."""

import sys
import time
from collections.abc import Callable
from datetime import timedelta

from redraft.cli.terminal import activity, counted, money, say
from redraft.client.sync import BatchHandle
from redraft.errors import Unavailable
from redraft.schemas.batch import Batch

_POLL_SECONDS = 0.2
_LOG_SECONDS = 10
_DRAIN_SECONDS = 3
_BAR = 16


def follow(handle: BatchHandle, check_worker: Callable[[], None]) -> Batch:
    """Returns once each row has ended, waits for a person, or will not be started."""
    reachable, logged, first = True, None, None
    last_busy, logged_at = time.monotonic(), float("-inf")
    while True:
        check_worker()
        try:
            status = handle.wait(_POLL_SECONDS)
        except Unavailable as error:
            if reachable:
                say(f"{error} Waiting for it; the batch is safe.", "warn")
            reachable = False
            time.sleep(_POLL_SECONDS)
            continue
        reachable, now, left = True, time.monotonic(), status.unfinished
        done = status.total - status.unsubmitted - left
        # By this command's own pace, which rows that an earlier one finished do not inflate.
        since, left_then = first = first or (now, left)
        seconds = left * (now - since) / (left_then - left) if left_then > left > 0 else None
        line = _line(status, done, seconds)
        # A bar on a terminal; in a log, a line every few seconds in which something changed.
        activity(f"{'━' * (_BAR * done // max(1, status.total)):·<{_BAR}} {line}")
        if not sys.stderr.isatty() and status != logged and now - logged_at >= _LOG_SECONDS:
            logged_at, logged = now, status
            say(line, "dim")
        if not status.stopped or status.counts.get("running"):
            last_busy = now
        if not left or now - last_busy > _DRAIN_SECONDS:
            activity(None)
            return status


def _line(status: Batch, done: int, seconds: float | None) -> str:
    parts = [f"{done:,}/{status.total:,}", counted(status.counts), money(status.cost_usd)]
    if status.stopped:
        parts.append(f"stopping ({status.stopped})")
    elif status.delayed:
        parts.append(f"waiting: {status.delayed.detail}")
    elif seconds is not None:
        parts.append(f"{timedelta(seconds=round(seconds))} left")
    return " | ".join(parts)
