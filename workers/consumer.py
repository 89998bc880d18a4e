"""Celery's consumer and pool, with dead letters, and users' text kept out of events and logs."""

import json
import re
import time
from contextlib import suppress
from typing import Any

from celery.concurrency import base, thread
from celery.exceptions import InvalidTaskError, NotRegistered, WorkerShutdown
from celery.worker import consumer, request, state
from celery.worker.control import inspect_command
from kombu.utils.url import maybe_sanitize_url

from redraft.errors import Unavailable
from redraft.schemas.request import ID_PATTERN
from redraft.store.inbox import STEP_TAG_PREFIX
from redraft.tasks.callers import caller_of
from redraft.tasks.runtime import log
from redraft.workers import exiting_on_bad_settings
from redraft.workers.transport import Channel, Intake

RECONNECT_SECONDS = 0.25
EVENTS_SECONDS = 0.25


class Request(request.Request):  # type: ignore[misc]
    _body: Any

    def __init__(self, message: Any, *args: object, **kwargs: object) -> None:
        super().__init__(message, *args, **kwargs)
        embedded = (self._body if self._decoded else message.payload)[2]
        shapes = ((self.id, str), (self._args, list | tuple), (self._kwargs, dict))
        if not all(isinstance(*shape) for shape in shapes) or not isinstance(embedded or {}, dict):
            raise InvalidTaskError("its id, arguments or options have the wrong type")
        if not message.delivery_tag.startswith(STEP_TAG_PREFIX):
            caller_of({**self._request_dict, **(embedded or {})})  # raises if they are malformed
            self._argsrepr, self._kwargsrepr = "(<redacted>)", repr(self._named_run())

    def info(self, safe: bool = False) -> Any:
        """What `inspect active`, and so Flower's worker page, shows."""
        return super().info(safe=True)

    def _named_run(self) -> dict[str, str]:
        first = self._args[0] if self._args else self._kwargs.get("request", self._kwargs)
        if isinstance(first, dict):
            first = first.get("run_id") or self.id
        elif self._type == "redraft.submit":
            first = None  # not an id: it may be the task's text, sent bare
        named = isinstance(first, str) and len(first) <= 200 and re.fullmatch(ID_PATTERN, first)
        return {"run_id": first} if named else {}


class Pool(thread.TaskPool):  # type: ignore[misc]
    """Frees a task's slot however the task ends."""

    def on_apply(self, *call: Any, callback: Any, accept_callback: Any, **_: object) -> Any:
        return thread.ApplyResult(self.executor.submit(_run, *call, callback, accept_callback))


def _run(target: Any, args: Any, kwargs: Any, callback: Any, accept_callback: Any) -> None:
    try:
        base.apply_target(target, args, kwargs, callback, accept_callback)
    except BaseException as error:
        # Celery's own code has tripped on a header or an option. Left alone, the error would
        # vanish into the future, and the message would hold its slot for ever.
        task = callback.__self__
        state.task_ready(task)
        task.acknowledge()
        cause = f"malformed message ({type(error).__name__})"
        task.app.consumer.dead_letter(cause, task.message._raw)


class Consumer(consumer.Consumer):  # type: ignore[misc]
    def __init__(self, on_task_request: Any, **options: object) -> None:
        def start(task: Any) -> None:
            try:
                on_task_request(task)
            except Exception:  # on a bad header, after its slot was reserved
                state.task_ready(task)
                raise

        super().__init__(start, **{**options, "without_mingle": True, "without_gossip": True})
        self.app.consumer = self
        store = self.app.runtime.store
        store.connection.on_silence = self._on_silence
        self._intake = Intake(self, store.inbox)
        self.timer.call_repeatedly(EVENTS_SECONDS, self._flush_events)
        self.timer.call_repeatedly(self.app.settings.lease_seconds / 2, self._intake.renew)

    def connect(self) -> Any:
        """Wait until Redis takes writes.

        Celery would spin while Redis is full or read-only, and back off for up to 30 s while it is
        down.
        """
        runtime = self.app.runtime
        while True:
            state.maybe_shutdown()
            try:
                with exiting_on_bad_settings(WorkerShutdown):  # if it was away at the start
                    runtime.store.requirements.check(worker=True)
                runtime.store.fleet.publish(runtime.catalog, replace=False)
                return super().connect()
            except Unavailable as error:
                runtime.note_outage(error)
                runtime.make_room(error)
                time.sleep(RECONNECT_SECONDS)

    def stop(self) -> None:
        self._intake.stop()
        log.info("stopping")
        self._flush_events()
        super().stop()

    def shutdown(self) -> None:
        self._flush_events()
        super().shutdown()

    def register_with_event_loop(self, hub: Any) -> None:
        super().register_with_event_loop(hub)
        self._intake.attach(hub)

    def on_send_event_buffered(self) -> None:
        """Flower's events go out together. Celery would publish nearly each one by itself."""

    def _on_silence(self, error: Unavailable) -> None:
        self.app.runtime.note_outage(error)
        # Celery's own connections would each take their turn to time out.
        Channel.drop_idle_connections()
        self.app.backend.client.connection_pool.disconnect(inuse_connections=False)

    # Celery's own versions of these four log the message's body.

    def on_decode_error(self, message: Any, exc: Exception) -> None:
        self._discard(message, "its body cannot be decoded as JSON")

    def on_unknown_message(self, body: object, message: Any) -> None:
        self._discard(message, "it names no task")

    def on_invalid_task(self, body: object, message: Any, exc: Exception) -> None:
        self._discard(message, f"it is not a valid task message ({type(exc).__name__})")

    def on_unknown_task(self, body: object, message: Any, exc: Exception) -> None:
        name = str(exc.args[0])[:200]
        self._discard(message, "unknown task", name)
        self.fail_task((message.headers or {}).get("id"), NotRegistered(name))

    def fail_task(self, task_id: object, error: Exception) -> None:
        """So that its caller does not wait for ever."""
        with suppress(Exception):
            self.app.backend.mark_as_failure(task_id, error)

    def _discard(self, message: Any, cause: str, task: str | None = None) -> None:
        self.dead_letter(cause, message._raw, task)
        message.ack()

    def dead_letter(self, cause: str, message: object, task: str | None = None) -> None:
        body = message if isinstance(message, bytes) else json.dumps(message, default=repr).encode()
        log.warning("dead_letter", extra={"cause": cause})
        with suppress(Unavailable):
            self.app.runtime.store.fleet.dead_letter(cause, body.decode(errors="replace"), task)


@inspect_command()  # type: ignore[untyped-decorator]
def stats(panel: Any, **_: object) -> Any:
    """Celery's `inspect stats` gives a socket's whole URL as the host name, password included."""
    found = panel.consumer.controller.stats()
    if isinstance(broker := found.get("broker"), dict):
        broker["hostname"] = maybe_sanitize_url(broker["hostname"])
    return found
