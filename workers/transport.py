"""kombu's Redis transport, hardened. Everything that touches its private parts is here.

pyproject.toml bounds kombu's version, and tests/integration has a test that fails without each
guard.
"""

import itertools
from collections.abc import Callable
from contextlib import suppress
from queue import Empty
from typing import Any

from kombu.transport import redis, virtual
from kombu.utils.json import loads
from redis import RedisError

from redraft.schemas.state import INTERACTIVE, NEW_BATCH, UNDER_WAY
from redraft.store.envelope import STEP_TAG_PREFIX

BATCH_TURN = 10
"""Every tenth message is taken from batch work if there is any, so that it never starves."""

_USUAL_ORDER = [INTERACTIVE, UNDER_WAY, NEW_BATCH, 9]
_BATCH_ORDER = [UNDER_WAY, NEW_BATCH, INTERACTIVE, 9]


class QoS(redis.QoS):  # type: ignore[misc]
    """Steps skip kombu's record of unacknowledged messages: the sweeper recovers them.

    For other tasks a failure to keep that record must neither lose the message nor leak its slot.
    """

    def append(self, message: Any, delivery_tag: str) -> None:
        if not delivery_tag.startswith(STEP_TAG_PREFIX):
            with suppress(RedisError):
                return super().append(message, delivery_tag)  # type: ignore[no-any-return]
        return virtual.QoS.append(self, message, delivery_tag)  # type: ignore[no-any-return]

    def ack(self, delivery_tag: str) -> None:
        if not delivery_tag.startswith(STEP_TAG_PREFIX):
            with suppress(RedisError):
                self._remove_from_indices(delivery_tag).execute()
        virtual.QoS.ack(self, delivery_tag)


class Channel(redis.Channel):  # type: ignore[misc]
    QoS = QoS
    on_malformed: Callable[[str, bytes], None] | None = None
    """Set by the worker's consumer. Given the cause and the message."""

    def __init__(self, *args: object, **kwargs: object) -> None:
        self._taken = 0
        self._serial = itertools.count()
        super().__init__(*args, **kwargs)

    def close(self) -> None:
        # Closing reads the pending BRPOP. If Redis has gone that raises, and kills the worker.
        if self._in_poll:
            self._closing = True
            with suppress(Empty, RedisError, *self.connection_errors):
                self._brpop_read()
        super().close()

    def _brpop_start(self, timeout: float | None = None) -> None:
        queues = self._queue_cycle.consume(len(self.active_queues))
        if not queues:
            return
        order = _BATCH_ORDER if self._taken % BATCH_TURN == BATCH_TURN - 1 else _USUAL_ORDER
        lanes = [self._q_for_pri(queue, priority) for priority in order for queue in queues]
        self._in_poll = self.client.connection
        self._brpop_sent_at = redis.monotonic()
        self.client.connection.send_command("BRPOP", *lanes, timeout or self.brpop_timeout or 0)

    def _brpop_read(self, **options: object) -> bool:
        try:
            try:
                popped = self.client.connection.read_response()
            except self.connection_errors:
                self.client.connection.disconnect()
                raise
        finally:
            self._in_poll = None
        if not popped:
            raise Empty
        self._taken += 1
        lane, body = popped
        self._deliver_guarded(body, lane.decode().rsplit(self.sep, 1)[0])
        return True

    def _deliver_guarded(self, body: bytes, queue: str) -> None:
        """Unguarded, one malformed message takes down each worker that it is restored to."""
        tag = None
        try:
            message = loads(body)
            properties = message["properties"]
            if properties["delivery_tag"].startswith(STEP_TAG_PREFIX):
                # Slots are counted by tag, and a step's message may come twice.
                properties["delivery_tag"] += f"#{next(self._serial)}"
            tag = properties["delivery_tag"]
            self.connection._deliver(message, queue)
        except Exception as error:
            if self.on_malformed is None or isinstance(error, RedisError):
                raise
            if tag in self.qos._delivered:
                self.qos.ack(tag)
            self.on_malformed(f"malformed message ({type(error).__name__})", body)


class Transport(redis.Transport):  # type: ignore[misc]
    Channel = Channel
