"""Following a batch until nothing more will happen to it by itself."""

import sys
import time
from collections import deque
from collections.abc import Callable, Mapping
from typing import get_args

from redraft.cli.terminal import activity, money, say
from redraft.client.sync import BatchHandle
from redraft.errors import Unavailable
from redraft.schemas.batch import Batch
from redraft.schemas.result import Status

_POLL_SECONDS = 0.2
_LOG_SECONDS = 10
_PACE_SECONDS = 120
_DRAIN_SECONDS = 3
_BAR = 16


def follow(handle: BatchHandle, check_worker: Callable[[], None]) -> Batch:
    """Returns once each row has ended, waits for a person, or will not be started."""
    pace, reachable, logged = _Pace(), True, None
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
        line = _line(status, done, pace.seconds_for(left, now))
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


def by_status(counts: Mapping[Status, int]) -> str:
    return ", ".join(f"{counts[name]:,} {name}" for name in get_args(Status) if counts.get(name))


class _Pace:
    """Time left at the recent rate, which rows finished by an earlier command do not inflate."""

    def __init__(self) -> None:
        self._seen: deque[tuple[float, int]] = deque()

    def seconds_for(self, left: int, now: float) -> float | None:
        if not self._seen or self._seen[-1][1] != left:
            self._seen.append((now, left))
        while len(self._seen) > 20 and now - self._seen[0][0] > _PACE_SECONDS:
            self._seen.popleft()
        (start, left_then), end = self._seen[0], self._seen[-1][0]
        return left * (end - start) / (left_then - left) if left_then > left > 0 else None


def _line(status: Batch, done: int, seconds: float | None) -> str:
    parts = [f"{done:,}/{status.total:,}", by_status(status.counts), money(status.cost_usd)]
    if status.stopped:
        parts.append(f"stopping ({status.stopped})")
    elif status.delayed:
        parts.append(f"waiting: {status.delayed.detail}")
    elif seconds is not None:
        minutes, rest = divmod(round(seconds), 60)
        parts.append(f"{minutes // 60}:{minutes % 60:02}:{rest:02} left")
    return " | ".join(parts)
