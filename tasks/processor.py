"""Long texts take turns at being checked.

Python runs one thread at a time, so checking many at once finishes none sooner. It only starves the
threads that renew leases and read replies, and then calls that were paid for are made again.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

LONG_TEXT_CHARS = 10_000
LONGEST_TURN_SECONDS = 15
"""After this the next text goes ahead anyway, so that a plugin which hangs holds up no other."""


class Processor:
    def __init__(self) -> None:
        self._next_in_line = threading.Lock()
        self._done, self._lapses_at = threading.Event(), 0.0

    @contextmanager
    def turn(self) -> Iterator[None]:
        with self._next_in_line:
            self._done.wait(self._lapses_at - time.monotonic())
            done = self._done = threading.Event()
            self._lapses_at = time.monotonic() + LONGEST_TURN_SECONDS
        try:
            yield
        finally:
            done.set()
