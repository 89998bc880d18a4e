"""kombu's Redis transport, hardened. Everything that touches its private parts is here.

pyproject.toml bounds kombu's version, and tests/integration has a test that fails without each
guard.
"""

from contextlib import suppress
from typing import Any, ClassVar
from weakref import WeakSet

from kombu.transport import redis, virtual
from kombu.utils.json import loads
from redis import RedisError

from redraft.store import keys
from redraft.store.envelope import STEP_TAG_PREFIX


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
    """Its messages come through workers/intake.py."""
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
