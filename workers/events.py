"""What a worker tells Flower. Task events are sent several at a time.

Celery publishes them almost one by one, from the thread that also receives every message.
"""

import threading
import time
from collections import deque
from typing import Any

from celery.app import events
from celery.events import dispatcher
from celery.events.event import Event
from celery.utils.time import utcoffset
from celery.worker.control import inspect_command
from kombu.exceptions import OperationalError
from kombu.utils.url import maybe_sanitize_url
from redis import RedisError

FLUSH_SECONDS = 0.2
KEPT_WHILE_REDIS_IS_AWAY = 10_000

# Shared by the process, because the consumer makes a new dispatcher at each reconnection.
_waiting: deque[dict[str, Any]] = deque(maxlen=KEPT_WHILE_REDIS_IS_AWAY)


class Dispatcher(dispatcher.EventDispatcher):  # type: ignore[misc]
    def __init__(self, *args: object, **kwargs: object) -> None:
        super().__init__(*args, **kwargs)
        self._batching = "task" in self.buffer_group
        self._utcoffset = utcoffset()
        if self._batching:
            threading.Thread(target=self._run, name="redraft-events", daemon=True).start()

    def send(self, type: str, **fields: Any) -> None:
        if not (self._batching and type.startswith("task-")):
            super().send(type, **fields)
        elif not self.groups or "task" in self.groups:
            fields.update(hostname=self.hostname, utcoffset=self._utcoffset, pid=self.pid)
            _waiting.append(Event(type, clock=self.clock.forward(), **fields))

    def flush_tasks(self) -> None:
        with self.mutex:
            if self._closed or not _waiting or self._outbound_buffer:
                return
            batch = [_waiting.popleft() for _ in range(len(_waiting))]
            self._publish(batch, self.producer, "task.multi")

    def close(self) -> None:
        super().close()
        if self._batching and _waiting:
            self._flush_last()

    def _flush_last(self) -> None:
        """Else a stopping worker's last tasks would stay "started". Our connection is closed."""
        batch = [_waiting.popleft() for _ in range(len(_waiting))]
        self.buffer_while_offline = False
        try:
            with self.app.connection_for_write() as connection:
                connection.ensure_connection(max_retries=0)
                self._publish(batch, connection.Producer(), "task.multi")
        except (OperationalError, RedisError, OSError):
            _waiting.extendleft(reversed(batch))  # for the dispatcher after a reconnection

    def _run(self) -> None:
        while not self._closed:
            time.sleep(FLUSH_SECONDS)
            self.flush(groups=False)  # what an outage held back goes first
            self.flush_tasks()


class Events(events.Events):  # type: ignore[misc]
    dispatcher_cls = "redraft.workers.events:Dispatcher"


@inspect_command()  # type: ignore[untyped-decorator]
def stats(state: Any, **_: object) -> Any:
    """Celery's own gives a socket's whole URL as the host name, password included."""
    found = state.consumer.controller.stats()
    if isinstance(broker := found.get("broker"), dict):
        broker["hostname"] = maybe_sanitize_url(broker["hostname"])
    return found
