"""kombu's Redis transport, hardened. Everything that touches its private parts is here.

pyproject.toml bounds kombu's version, and tests/integration has a test that fails without each
guard.
"""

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
"""Of this many messages in a row, one is batch work if there is any, so that it never starves."""

_USUAL_ORDER = (INTERACTIVE, UNDER_WAY, NEW_BATCH, 9)
_BATCH_ORDER = (UNDER_WAY, NEW_BATCH, INTERACTIVE, 9)


class QoS(redis.QoS):  # type: ignore[misc]
    """Steps stay out of kombu's record of unacknowledged messages: the sweeper recovers them.

    kombu would deliver a step again whenever its call outlasts the visibility timeout.
    For other tasks, a failure to keep that record must neither lose the message nor leak its slot.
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
    _streak = 0
    """Interactive messages since batch work last had its turn."""

    def basic_cancel(self, consumer_tag: str) -> Any:
        self._end_poll()
        return super().basic_cancel(consumer_tag)

    def _end_poll(self) -> None:
        """Put back what the pending BRPOP takes.

        Else it would sit in the socket for as long as a stopping worker finishes its calls.
        """
        if self._in_poll:
            with suppress(Empty, RedisError, *self.connection_errors):
                self.client.rpush(*self._pop())

    def close(self) -> None:
        # kombu's own reading of the pending BRPOP raises if Redis has gone, and kills the worker.
        self._end_poll()
        super().close()

    def _brpop_start(self, timeout: float | None = None) -> None:
        """As kombu's, but with the lanes in the order that gives batch work its turn."""
        queues = self._queue_cycle.consume(len(self.active_queues))
        if not queues:
            return
        order = _BATCH_ORDER if self._streak == BATCH_TURN - 1 else _USUAL_ORDER
        lanes = [self._q_for_pri(queue, lane) for lane in order for queue in queues]
        self._in_poll = self.client.connection
        self._brpop_sent_at = redis.monotonic()
        self.client.connection.send_command("BRPOP", *lanes, timeout or self.brpop_timeout or 0)

    def _brpop_read(self, **options: object) -> bool:
        lane, body = self._pop()
        queue, _, priority = lane.decode().partition(self.sep)
        self._streak = 0 if priority else (self._streak + 1) % BATCH_TURN
        self._deliver_guarded(body, queue)
        return True

    def _pop(self) -> tuple[bytes, bytes]:
        try:
            popped: tuple[bytes, bytes] | None = self.client.connection.read_response()
        finally:
            self._in_poll = None
        if not popped:
            raise Empty
        return popped

    def _deliver_guarded(self, body: bytes, queue: str) -> None:
        """Unguarded, one malformed message takes down each worker that it is restored to."""
        tag = None
        try:
            message = loads(body)
            tag = message["properties"]["delivery_tag"]
            self.connection._deliver(message, queue)
        except Exception as error:
            if self.on_malformed is None:
                raise
            if isinstance(tag, str) and tag in self.qos._delivered:
                self.qos.ack(tag)
            self.on_malformed(f"malformed message ({type(error).__name__})", body)


class Transport(redis.Transport):  # type: ignore[misc]
    Channel = Channel
