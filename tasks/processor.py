"""Long texts take turns at being checked.

Python runs one thread at a time, so checking many at once finishes none sooner. It only starves the
threads that renew leases and read replies, and then calls that were paid for are made again.
"""

import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

LONG_TEXT_CHARS = 10_000
LONGEST_TURN_SECONDS = 15
"""After this the next text goes ahead anyway, so that a plugin which hangs holds up no other."""


class Processor:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._line: deque[object] = deque()
        self._holder: object | None = None
        self._free_at = 0.0

    @contextmanager
    def turn(self) -> Iterator[None]:
        me = object()
        with self._changed:
            self._line.append(me)
            while (left := self._free_at - time.monotonic()) > 0 or self._line[0] is not me:
                self._changed.wait(left if left > 0 else 1)
            self._holder = self._line.popleft()
            self._free_at = time.monotonic() + LONGEST_TURN_SECONDS
        try:
            yield
        finally:
            with self._changed:
                if self._holder is me:
                    self._free_at = 0
                    self._changed.notify_all()
