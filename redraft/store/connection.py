"""Talking to Redis: commands, scripts, its clock, and one kind of error."""

import copy
import math
import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib.resources import files
from typing import Any

import redis
from pydantic_core import to_json
from redis.backoff import NoBackoff
from redis.client import Pipeline
from redis.commands.core import Script
from redis.retry import Retry

from redraft.errors import SettingsError, Unavailable
from redraft.store.address import parse_address

Command = Sequence[Any]

CONNECT_SECONDS = 2
REPLY_SECONDS = 5
CLOCK_SYNC_SECONDS = 10
CLOCK_READINGS, CLOCK_DOUBT_SECONDS = 3, 0.02
"""It is read again, up to that often, while its offset is in more doubt than this."""


class _Pool(redis.BlockingConnectionPool):
    """A failover or a firewall silences many connections at once, and each would take its turn to
    time out. So after one has, the others are opened anew when they are next used."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)  # type: ignore[no-untyped-call]
        self._known: set[object] = set()
        self._doubted: set[object] = set()

    def doubt_all(self) -> None:
        self._doubted.update(self._known)

    def get_connection(self, *args: Any, **options: Any) -> Any:
        connection = super().get_connection(*args, **options)  # type: ignore[no-untyped-call]
        self._known.add(connection)
        if connection in self._doubted:
            self._doubted.discard(connection)
            connection.disconnect()
        return connection


class Connection:
    def __init__(self, url: str, connections: int) -> None:
        self.address = parse_address(url)
        tcp = not self.address.redis_py.startswith("unix:")
        try:
            self._pool = _Pool.from_url(
                self.address.redis_py,
                max_connections=connections + 1,  # the Watcher holds one while it listens
                timeout=2 * REPLY_SECONDS,
                socket_connect_timeout=CONNECT_SECONDS,
                socket_timeout=REPLY_SECONDS,
                # Callers decide what is safe to repeat.
                retry=Retry(NoBackoff(), 0),
                protocol=2,
                **({"socket_keepalive": True} if tcp else {}),
            )
            # Tries the URL's options, without connecting.
            self._pool.connection_class(**self._pool.connection_kwargs)
        except (ValueError, TypeError, redis.RedisError) as error:
            raise SettingsError(f"The Redis URL has an option that is not valid: {error}") from None
        self.client = redis.Redis(connection_pool=self._pool)
        self._raw = redis.Redis(connection_pool=self._pool)
        self._raw.response_callbacks.clear()  # so that a reply has the shape it has in Lua
        self._script = cache(self._register)
        self.on_silence: Callable[[Unavailable], None] = lambda error: None
        """Called when Redis has not answered in time."""
        self.guard: Callable[[], None] | None = None
        """Called before any command is sent, until it has once returned."""
        self._clock_offset = 0.0
        self._synced_at = -math.inf

    def call(self, *command: Any) -> Any:
        """One command, with its reply as Redis gave it."""
        with self._reaching():
            return self._raw.execute_command(*command)  # type: ignore[no-untyped-call]

    def call_all(self, commands: Sequence[Command]) -> list[Any]:
        """Several commands in one round trip. Not atomic: for that, use `atomic`."""
        pipeline = self._raw.pipeline(transaction=False)
        for command in commands:
            pipeline.execute_command(*command)  # type: ignore[no-untyped-call]
        return self._execute(pipeline)

    def script(self, name: str, request: object) -> Any:
        """Run lua/<name>.lua, which gets the request as JSON."""
        with self._reaching():
            return self._script(name)(args=[to_json(request)])

    def atomic(self, *commands: Command) -> Any:
        """Several commands with nothing in between."""
        return self.script("atomic", commands)

    def fields(self, key: str, names: Sequence[object]) -> list[Any]:
        """HMGET, which itself would refuse to read none."""
        return list(self.call("HMGET", key, *names)) if names else []

    def script_all(self, name: str, requests: Sequence[object]) -> list[Any]:
        pipeline = self._raw.pipeline(transaction=False)
        for request in requests:
            self._script(name)(args=[to_json(request)], client=pipeline)
        return self._execute(pipeline)

    def now(self) -> float:
        """Redis's time, so that machines with different clocks agree on leases and deadlines."""
        if time.monotonic() - self._synced_at > CLOCK_SYNC_SECONDS:
            self._set_clock()
        return round(time.monotonic() + self._clock_offset, 6)

    def unguarded(self) -> "Connection":
        """The same connections, for the guard's own use."""
        twin = copy.copy(self)
        twin.guard = None
        return twin

    def close(self) -> None:
        self._pool.disconnect(inuse_connections=False)

    def _set_clock(self) -> None:
        """Redis reads its clock somewhere between the question and the reply, so a reading only
        bounds the offset. Taking the upper bound means that no pause or lease is cut short."""
        least, most = -math.inf, math.inf
        for _ in range(CLOCK_READINGS):
            asked = time.monotonic()
            seconds, microseconds = self.call("TIME")
            told = int(seconds) + int(microseconds) / 1e6
            least, most = max(least, told - time.monotonic()), min(most, told - asked)
            if most - least < CLOCK_DOUBT_SECONDS:
                break
        self._clock_offset, self._synced_at = most, time.monotonic()

    def _register(self, name: str) -> Script:
        folder = files("redraft.store") / "lua"
        source = (folder / "prelude.lua").read_text() + (folder / f"{name}.lua").read_text()
        return self._raw.register_script(source)

    def _execute(self, pipeline: Pipeline) -> list[Any]:
        with self._reaching():
            # redis-py's own error would quote the command, and so users' text.
            replies = pipeline.execute(raise_on_error=False)
            for reply in replies:
                if isinstance(reply, redis.RedisError):
                    raise reply
            return replies

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        if guard := self.guard:
            guard()
            self.guard = None
        try:
            yield
        except (redis.RedisError, OSError) as error:
            unavailable = Unavailable(f"Redis at {self.address.shown} {_trouble(error)}")
            if isinstance(error, redis.TimeoutError):
                self._pool.doubt_all()
                self.on_silence(unavailable)
            raise unavailable from None


class Part:
    """One part of the store."""

    def __init__(self, connection: Connection) -> None:
        self._redis = connection


def pairs(flat: Sequence[bytes]) -> Iterator[tuple[str, bytes]]:
    """From a reply that has names and values in turn."""
    return zip(map(bytes.decode, flat[::2]), flat[1::2], strict=True)


def _trouble(error: Exception) -> str:
    if isinstance(error, redis.AuthenticationError):
        return "refused the user name or password. Correct them in REDRAFT_REDIS_URL."
    if isinstance(error, redis.ResponseError):
        said = re.sub(r" script: [0-9a-f]{40}.*", "", str(error))
        if "MISCONF" in said and "No space left" in said:
            return "cannot save: no space is left on its disk. Free some."
        return f"refused a command: {said}"
    return f"cannot be reached: {str(error).rstrip('.')}. Check it and REDRAFT_REDIS_URL."
