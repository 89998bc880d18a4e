"""Talking to Redis: commands, scripts, its clock, and one kind of error."""

import hashlib
import time
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Any

import hiredis
import redis
from pydantic_core import to_json
from redis.backoff import NoBackoff
from redis.exceptions import NoScriptError
from redis.retry import Retry

from redraft.errors import SettingsError, Unavailable
from redraft.store.address import parse_address
from redraft.store.links import Links

Command = Sequence[Any]

CONNECT_SECONDS = 2
REPLY_SECONDS = 5
CLOCK_SYNC_SECONDS = 10


class Connection:
    def __init__(self, url: str, connections: int) -> None:
        self.address = parse_address(url)
        tcp = not self.address.redis_py.startswith("unix:")
        try:
            self._pool = redis.ConnectionPool.from_url(
                self.address.redis_py,
                socket_connect_timeout=CONNECT_SECONDS,
                socket_timeout=REPLY_SECONDS,
                # Callers decide what is safe to repeat.
                retry=Retry(NoBackoff(), 0),
                protocol=2,
                **({"socket_keepalive": True} if tcp else {}),
            )
            self._links = Links(self._pool, connections, patience=2 * REPLY_SECONDS)
            self._links.give_back(self._links.take())  # tries the options; connects nowhere yet
        except (ValueError, TypeError, redis.RedisError) as error:
            raise SettingsError(f"The Redis URL has an option that is not valid: {error}") from None
        self.client = redis.Redis(connection_pool=self._pool)
        self._clock_offset = 0.0
        self._synced_at = -float("inf")

    def call(self, *command: Any) -> Any:
        """One command, with its reply as Redis gave it."""
        return self.call_all([command])[0]

    def call_all(self, commands: Sequence[Command]) -> list[Any]:
        """Several commands in one round trip. Not atomic: for that, use a script."""
        try:
            return self._exchange(commands)
        except (redis.RedisError, OSError) as error:
            raise Unavailable(f"Redis at {self.address.shown} {_trouble(error)}") from None

    def script(self, name: str, request: object) -> Any:
        return self.script_all(name, [request])[0]

    def script_all(self, name: str, requests: Sequence[object]) -> list[Any]:
        """Run lua/<name>.lua once for each request, which it gets as JSON."""
        source, sha = _script(name)
        commands = [("EVALSHA", sha, 0, to_json(request)) for request in requests]
        replies = self.call_all(commands)
        unknown = [n for n, reply in enumerate(replies) if isinstance(reply, NoScriptError)]
        if unknown:  # Redis forgets scripts when it restarts
            again = self.call_all([("EVAL", source, *commands[n][2:]) for n in unknown])
            for n, reply in zip(unknown, again, strict=True):
                replies[n] = reply
        return replies

    def now(self) -> float:
        """Redis's time, so that machines with different clocks agree on leases and deadlines."""
        if time.monotonic() - self._synced_at > CLOCK_SYNC_SECONDS:
            seconds, microseconds = self.call("TIME")
            self._synced_at = time.monotonic()
            self._clock_offset = int(seconds) + int(microseconds) / 1e6 - self._synced_at
        return round(time.monotonic() + self._clock_offset, 6)

    def close(self) -> None:
        self._links.close()
        self._pool.disconnect()

    def _exchange(self, commands: Sequence[Command]) -> list[Any]:
        if not commands:
            return []
        link = self._links.take()
        try:
            link.send_packed_command([b"".join(map(hiredis.pack_command, map(tuple, commands)))])
            replies = [_read(link) for _ in commands]
        except BaseException:
            link.disconnect()  # replies may be left unread
            raise
        finally:
            self._links.give_back(link)
        return replies


def _read(link: Any) -> Any:
    try:
        return link.read_response()
    except NoScriptError as error:
        return error


@cache
def _script(name: str) -> tuple[str, str]:
    folder = files("redraft.store") / "lua"
    source = (folder / "prelude.lua").read_text() + (folder / f"{name}.lua").read_text()
    return source, hashlib.sha1(source.encode(), usedforsecurity=False).hexdigest()


def _trouble(error: Exception) -> str:
    if isinstance(error, redis.AuthenticationError):
        return "refused the user name or password. Correct them in REDRAFT_REDIS_URL."
    if isinstance(error, redis.ResponseError):
        return f"refused a command: {str(error).split(' script: ')[0]}"
    return f"cannot be reached: {str(error).rstrip('.')}. Check it and REDRAFT_REDIS_URL."
