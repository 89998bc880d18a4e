"""A bound on the processor time that one text's checks may take.

One RE2 search is linear, but counting matches, or a schema whose references fan out, is not.
The thread's own processor time is used, so a busy machine changes no verdict.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

MAX_SECONDS = 10.0

_deadline: ContextVar[float | None] = ContextVar("deadline", default=None)


class TooCostly(Exception):
    """The time is used up."""


@contextmanager
def bounded() -> Iterator[None]:
    """Nested uses share the outermost bound."""
    token = _deadline.set(_deadline.get() or time.thread_time() + MAX_SECONDS)
    try:
        yield
    finally:
        _deadline.reset(token)


def spend() -> None:
    """Call once per round of any loop whose length a request controls."""
    deadline = _deadline.get()
    if deadline is not None and time.thread_time() > deadline:
        raise TooCostly
