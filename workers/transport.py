"""How a worker gets its messages: kombu's Redis transport, reading from the store's inbox.

A thread for each lane waits for a message and rings a bell. Celery's event loop then takes a few
messages at a time, while it has free slots.

Everything that touches kombu's private parts is here. pyproject.toml bounds its version, and
tests/integration has a test that fails without each guard.
"""

import socket
import threading
import time
from contextlib import suppress
from typing import Any, ClassVar
from weakref import WeakSet

from celery.worker import state
from kombu.transport import redis, virtual
from kombu.utils.json import loads
from redis import RedisError

from redraft.errors import Unavailable
from redraft.schemas.message import QUEUE
from redraft.schemas.state import INTERACTIVE, NEW_BATCH, UNDER_WAY
from redraft.store import keys
from redraft.store.inbox import HANDED_OVER, PRIORITIES, STEP_TAG_PREFIX, Inbox, Taken

BATCH_TURN = 10
"""Of this many messages in a row, one is batch work if there is any, so that it never starves."""
RETRY_SECONDS = 0.25
MOST_TRIES = 3
ALONE_SECONDS = 5
"""A message that has come back gets this long before any other is taken, so that if it kills this
worker too, it alone is blamed."""

_BATCH_FIRST = (UNDER_WAY, NEW_BATCH, INTERACTIVE, PRIORITIES[-1])


class Intake:
    def __init__(self, consumer: Any, inbox: Inbox) -> None:
        self._consumer, self._inbox = consumer, inbox
        self._bell, self._button = socket.socketpair()
        self._idle = threading.Event()
        """Set while there is a free slot and no message is known to be waiting."""
        self._stopped = False
        self._more = True
        self._suspect, self._alone_until = b"", 0.0
        self._streak = 0
        """Interactive messages since batch work last had its turn."""
        for lane in (*PRIORITIES, HANDED_OVER):
            name = f"redraft-lane-{lane}"
            threading.Thread(target=self._watch, args=(lane,), name=name, daemon=True).start()

    def attach(self, hub: Any) -> None:
        """Called each time that Celery has connected."""
        self._consumer.task_consumer.channel.has_intake = True
        hub.add_reader(self._bell, self._answer)
        hub.on_tick.add(self._before_sleeping)

    def stop(self) -> None:
        self._stopped = True
        self._idle.clear()
        with suppress(Unavailable):
            self._inbox.put_back()

    def renew(self) -> None:
        """Or a caller's task that is only slow would come back, and use up its tries."""
        tags = [request.message.delivery_tag for request in list(state.reserved_requests)]
        with suppress(Unavailable):
            self._inbox.renew([tag for tag in tags if not tag.startswith(STEP_TAG_PREFIX)])

    def _watch(self, lane: int) -> None:
        while self._idle.wait() and not self._stopped:
            try:
                arrived = self._inbox.wait(lane)
                if arrived and self._stopped:
                    self._inbox.put_back()
            except Unavailable:
                time.sleep(RETRY_SECONDS)
                continue
            # Also after a quiet second: a worker may have died with a message set aside for it.
            if arrived or lane == INTERACTIVE:
                self._idle.clear()
                self._button.send(b".")

    def _room(self) -> int:
        channel = self._consumer.task_consumer.channel
        if self._stopped or QUEUE not in channel.active_queues or not channel.qos.can_consume():
            return 0
        if time.monotonic() < self._alone_until:
            held = {request.id for request in list(state.reserved_requests)}
            if self._suspect.decode(errors="replace") in held:
                return 0
        return int(self._consumer.pool.num_processes) - len(state.reserved_requests)

    def _before_sleeping(self) -> None:
        if not self._room():
            self._idle.clear()
        elif self._more:
            self._button.send(b".")
        else:
            self._idle.set()

    def _answer(self) -> None:
        self._bell.recv(1024)
        self._more = False
        with suppress(Unavailable):  # the sweeper reports it, and the lanes' threads try again
            if self._streak == BATCH_TURN - 1:
                order, most = _BATCH_FIRST, 1
            else:
                order, most = PRIORITIES, BATCH_TURN - 1 - self._streak
            # With no room, this leaves to other workers what the lanes' threads have found.
            found, self._more = self._inbox.take(order, min(most, self._room()))
            for taken in found:
                self._streak = (self._streak + 1) % BATCH_TURN if taken.lane == INTERACTIVE else 0
                self._deliver(taken)

    def _deliver(self, taken: Taken) -> None:
        """Unguarded, one malformed message takes down each worker that it is restored to."""
        if taken.tries > MOST_TRIES:
            cause = f"it was taken {MOST_TRIES} times, and each time its worker died or froze"
            self._consumer.fail_task(taken.task_id.decode(errors="replace"), RuntimeError(cause))
            return self._give_up(taken, cause)
        if taken.tries > 1:
            self._suspect, self._alone_until = taken.task_id, time.monotonic() + ALONE_SECONDS
        try:
            self._consumer.task_consumer.channel.deliver(taken.body, QUEUE)
        except Exception as error:
            self._give_up(taken, f"malformed message ({type(error).__name__})")

    def _give_up(self, taken: Taken, cause: str) -> None:
        self._consumer.dead_letter(cause, taken.body)
        if taken.tag:
            self._inbox.forget(taken.tag)


class QoS(redis.QoS):  # type: ignore[misc]
    """Steps stay out of kombu's record of unacknowledged messages: the sweeper recovers them.

    kombu would deliver a step again whenever its call outlasts the visibility timeout.
    Other tasks were recorded as they were taken, so a failure here must only not leak their slot.
    """

    def append(self, message: Any, delivery_tag: str) -> None:
        if not delivery_tag.startswith(STEP_TAG_PREFIX):
            with suppress(RedisError):
                return super().append(message, delivery_tag)  # type: ignore[no-any-return]
        return virtual.QoS.append(self, message, delivery_tag)  # type: ignore[no-any-return]

    def ack(self, delivery_tag: str) -> None:
        if not delivery_tag.startswith(STEP_TAG_PREFIX):
            with suppress(RedisError):
                self._remove_from_indices(delivery_tag).hdel(keys.TRIES, delivery_tag).execute()
        virtual.QoS.ack(self, delivery_tag)


class Channel(redis.Channel):  # type: ignore[misc]
    QoS = QoS
    has_intake = False
    """Its messages come through `Intake`."""
    _open: ClassVar[WeakSet["Channel"]] = WeakSet()

    def __init__(self, *args: object, **kwargs: object) -> None:
        super().__init__(*args, **kwargs)
        self._open.add(self)

    @classmethod
    def drop_idle_connections(cls) -> None:
        for channel in cls._open.copy():
            if pool := channel._pool:
                pool.disconnect(inuse_connections=False)

    def deliver(self, body: bytes, queue: str) -> None:
        """Hand a message to Celery. One that is malformed raises, and holds no slot."""
        message = loads(body)
        tag = message["properties"]["delivery_tag"]
        try:
            self.connection._deliver(message, queue)
        except Exception:
            if isinstance(tag, str) and tag in self.qos._delivered:
                self.qos.ack(tag)
            raise


class Poller(redis.MultiChannelPoller):  # type: ignore[misc]
    def _register_BRPOP(self, channel: Channel) -> None:
        if not channel.has_intake:
            super()._register_BRPOP(channel)


class Transport(redis.Transport):  # type: ignore[misc]
    Channel = Channel

    def __init__(self, *args: object, **kwargs: object) -> None:
        super().__init__(*args, **kwargs)
        self.cycle = Poller()
