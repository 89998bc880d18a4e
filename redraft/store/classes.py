"""A worker asks a Python client whether a text fits its `output_type`, which only it has."""

import json
import secrets
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from redraft.checks import CannotRun
from redraft.errors import Unavailable
from redraft.store import keys
from redraft.store.connection import Connection
from redraft.store.watch import Watcher

ANSWER_SECONDS = 20


@contextmanager
def answering(
    redis: Connection, watcher: Watcher, name: str, fault_in: Callable[[str], str]
) -> Iterator[None]:
    """`fault_in` gives "" for a text that fits."""
    subscribed = threading.Event()

    def answer(question: str | None) -> None:
        subscribed.set()
        if question:
            token, text = json.loads(question)
            key = keys.class_answer(token)
            with suppress(Unavailable):  # the worker asks again
                redis.call_all([("RPUSH", key, fault_in(text)), ("EXPIRE", key, ANSWER_SECONDS)])

    with watcher.watching(name, answer, keys.class_questions):
        subscribed.wait(ANSWER_SECONDS)
        yield


def ask(redis: Connection, name: str, text: str) -> tuple[bool, str]:
    """Whether it fits, and if not why. Once the client has closed, the schema alone decides."""
    token, deadline = secrets.token_hex(8), time.monotonic() + ANSWER_SECONDS
    if not redis.call("PUBLISH", keys.class_questions(name), json.dumps([token, text])):
        return True, ""
    while time.monotonic() < deadline:
        if answer := redis.call("BLPOP", keys.class_answer(token), 1):
            return not answer[1], answer[1].decode()
    raise CannotRun(f"the client that has the class gave no answer within {ANSWER_SECONDS} s")
