"""Talking to Redis: commands, scripts, its clock, and one kind of error."""

import math
import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from importlib.resources import files
from queue import Empty
from string import Template
from typing import Any, NamedTuple

import redis
from pydantic_core import to_json
from redis.backoff import NoBackoff
from redis.client import Pipeline
from redis.commands.core import Script
from redis.retry import Retry

from redraft.errors import Unavailable
from redraft.store import keys
from redraft.store.address import parse_address

Command = Sequence[Any]
"""One of Redis's own or, in a script, one of those in lua/commands.lua."""
Change = tuple["Guard", Sequence[Command]]
Json = dict[str, Any]

CONNECT_SECONDS = 2
REPLY_SECONDS = 5
CLOCK_SYNC_SECONDS = 10
CLOCK_READINGS = 3


class Guard(NamedTuple):
    """A condition on a change: these fields of the hash are still so. None is one that it lacks."""

    key: str
    expect: Mapping[str, str | bytes | None]


class _Pool(redis.BlockingConnectionPool):
    """A thread waits for a connection for as long as Redis answers the others.

    A failover or a firewall silences many connections at once, and each would take its turn to
    time out. So after one has, the others are opened anew when they are next used.
    """

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)  # type: ignore[no-untyped-call]
        self.silences = 0
        self._silences_seen: dict[object, int] = {}

    def get_connection(self, *args: Any, **options: Any) -> Any:
        connection, silences = None, self.silences
        while connection is None:
            try:
                connection = super().get_connection(*args, **options)  # type: ignore[no-untyped-call]
            except redis.ConnectionError as error:
                # Its queue is not fair, so under load one thread can be passed over for long.
                if not isinstance(error.__context__, Empty) or self.silences > silences:
                    raise
        if self._silences_seen.setdefault(connection, self.silences) < self.silences:
            self._silences_seen[connection] = self.silences
            connection.disconnect()
        return connection


class Connection:
    def __init__(self, url: str, connections: int) -> None:
        self.address = parse_address(url)
        tcp = not self.address.redis_py.startswith("unix:")
        self._pool = _Pool.from_url(
            self.address.redis_py,
            max_connections=connections + 1,  # the Watcher holds one while it listens
            timeout=2 * REPLY_SECONDS,
            socket_connect_timeout=CONNECT_SECONDS,
            socket_timeout=REPLY_SECONDS,
            retry=Retry(NoBackoff(), 0),  # callers decide what is safe to repeat
            protocol=2,
            **({"socket_keepalive": True} if tcp else {}),
        )
        self.client = redis.Redis(connection_pool=self._pool)
        self._raw = redis.Redis(connection_pool=self._pool)
        self._raw.response_callbacks.clear()  # so that a reply has the shape it has in Lua
        self._script = cache(self._register)
        self.on_silence: Callable[[Unavailable], None] = lambda error: None
        """Called when Redis has not answered in time."""
        self.prepare: Callable[[], None] | None = None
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

    def script_all(self, name: str, requests: Sequence[object]) -> list[Any]:
        pipeline = self._raw.pipeline(transaction=False)
        for request in requests:
            self._script(name)(args=[to_json(request)], client=pipeline)
        return self._execute(pipeline)

    def atomic(self, *commands: Command, guard: Guard | None = None) -> Any:
        """Several commands with nothing in between. Their replies, or None if the guard fails."""
        return self.script("atomic", (guard, commands))

    def atomic_all(self, changes: Mapping[str, Change]) -> list[str]:
        """Many such changes in one round trip. Returns the names of those whose guard failed."""
        replies = self.script_all("atomic", list(changes.values()))
        return [name for name, reply in zip(changes, replies, strict=True) if reply is None]

    def names(self, *command: Any) -> list[str]:
        """One command whose reply is a list of texts."""
        return [name.decode() for name in self.call(*command)]

    def fields(self, key: str, names: Sequence[object], at_once: int = 500) -> list[Any]:
        """HMGET of any number: none, or so many that others must be served in between."""
        parts = (names[at : at + at_once] for at in range(0, len(names), at_once))
        return [value for part in parts for value in self.call("HMGET", key, *part)]

    def hash(self, key: str) -> dict[str, Any]:
        """All of one whose values are texts."""
        return {name: value.decode() for name, value in pairs(self.call("HGETALL", key))}

    def info(self) -> dict[str, Any]:
        """Empty where a hosted service hides it."""
        with self._reaching(), suppress(redis.ResponseError):
            return self.client.info()
        return {}

    def now(self) -> float:
        """Redis's time, so that machines with different clocks agree on leases and deadlines."""
        if time.monotonic() - self._synced_at > CLOCK_SYNC_SECONDS:
            self._clock_offset = min(self._most_offset() for _ in range(CLOCK_READINGS))
            self._synced_at = time.monotonic()
        return round(time.monotonic() + self._clock_offset, 6)

    def close(self) -> None:
        self._pool.disconnect(inuse_connections=False)

    def _most_offset(self) -> float:
        """Redis reads its clock somewhere between the question and the reply, so a reading only
        bounds the offset. Taking the upper bound means that no pause or lease is cut short."""
        asked = time.monotonic()
        seconds, microseconds = self.call("TIME")
        return int(seconds) + int(microseconds) / 1e6 - asked

    def _register(self, name: str) -> Script:
        folder = files("redraft.store") / "lua"
        parts = ((folder / f"{each}.lua").read_text() for each in ("prelude", "commands", name))
        return self._raw.register_script(Template("".join(parts)).substitute(vars(keys)))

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
        if prepare := self.prepare:
            prepare()
            self.prepare = None
        try:
            yield
        except (redis.RedisError, OSError) as error:
            unavailable = Unavailable(f"Redis at {self.address.shown} {_trouble(error)}")
            if isinstance(error, redis.TimeoutError):
                self._pool.silences += 1
                self.on_silence(unavailable)
            raise unavailable from None


class Part:
    """One part of the store."""

    def __init__(self, connection: Connection) -> None:
        self._redis = connection


def setting(key: str, fields: Mapping[str, object]) -> Command:
    return "HSET", key, *(each for pair in fields.items() for each in pair)


def pairs(flat: Sequence[bytes]) -> Iterator[tuple[str, bytes]]:
    """From a reply that has names and values in turn."""
    return zip(map(bytes.decode, flat[::2]), flat[1::2], strict=True)


def present(names: Sequence[str], values: Sequence[bytes | None]) -> dict[str, bytes]:
    """From HMGET's reply, the fields that the hash has."""
    return {name: value for name, value in zip(names, values, strict=True) if value is not None}


def _trouble(error: Exception) -> str:
    if isinstance(error, redis.AuthenticationError):
        return "refused the user name or password. Correct them in REDRAFT_REDIS_URL."
    if isinstance(error, redis.ResponseError):
        said = re.sub(r" script: [0-9a-f]{40}.*", "", str(error))
        if "MISCONF" in said and "No space left" in said:
            return "cannot save: no space is left on its disk. Free some."
        return f"refused a command: {said}"
    return f"cannot be reached: {str(error).rstrip('.')}. Check it and REDRAFT_REDIS_URL."
