"""Refusing a Redis that can never work before a run hangs on it, and upgrading an older store."""

import copy
import re

from redis import ResponseError

from redraft.errors import SettingsError, Unavailable
from redraft.store import keys, migration
from redraft.store.connection import Command, Connection

_ONE_SERVER = (
    "is a Cluster or a Sentinel, but Redraft needs one primary that holds every key. Use a server "
    "with cluster mode off (on ElastiCache, not Serverless)."
)
_ABSENT = "redraft:probe:a", "redraft:probe:b"
_PROBES: list[tuple[Command, str]] = [
    (("EXISTS", keys.CATALOG, keys.WORKERS), "read its keys. Give the user `~* +@all`."),
    # Keys of two slots, undeclared. A proxy before a cluster lets EXISTS span them, but no script.
    (
        ("EVAL", "redis.call('GET', ARGV[1]) redis.call('GET', ARGV[2])", 0, *_ABSENT),
        "run Lua scripts. Give the user `+@scripting`.",
    ),
    (("PUBLISH", "redraft:probe", ""), "use channels. Give the user `&* +@pubsub`."),
    (
        ("EXISTS", "_kombu.binding.probe", "celery-task-meta-probe"),
        "use Celery's keys. Give the user `~*`.",
    ),
    (("PUBLISH", "celery-task-meta-probe", ""), "use Celery's channels. Give the user `&*`."),
]
_SHARDED = re.compile(r"cluster|slot|MOVED|non.?local key|undeclared key", re.IGNORECASE)
_DENIED = re.compile(r"NOPERM|no permissions|unknown command", re.IGNORECASE)


class Requirements:
    def __init__(self, connection: Connection) -> None:
        # The copy shares its connections, but does not wait for the migration.
        self._redis, self._met = copy.copy(connection), False
        connection.prepare = lambda: migration.ensure(self._redis)

    def check(self, worker: bool = False) -> None:
        """Raises SettingsError, or Unavailable if it cannot tell yet. Once met, it asks no more."""
        if self._met:
            return
        if fault := self._fault(_PROBES if worker else _PROBES[:-2]):
            raise SettingsError(f"Redis at {self._redis.address.shown} {fault}")
        migration.ensure(self._redis)
        self._met = True

    def _fault(self, probes: list[tuple[Command, str]]) -> str | None:
        info = self._redis.info()  # it may be hidden, so the probes do not rely on it
        modes = {info.get("redis_mode"), info.get("server_mode")}
        if info.get("cluster_enabled") or modes & {"cluster", "sentinel"}:
            return _ONE_SERVER
        for command, need in probes:
            if _SHARDED.search(refusal := self._refusal(command)):
                return _ONE_SERVER
            if "DB index" in refusal:
                return "has no database of that number. Correct it in REDRAFT_REDIS_URL."
            if _DENIED.search(refusal):
                return f"does not let Redraft {need}"
        if "unknown command" in self._refusal(("LMOVE",)):  # with no arguments it changes nothing
            has = f"is version {info.get('redis_version', 'unknown')} and lacks the command LMOVE"
            return f"{has}, but Redraft needs Redis 6.2 or later, or Valkey. Upgrade it."
        return None

    def _refusal(self, command: Command) -> str:
        try:
            self._redis.call(*command)
        except Unavailable as error:
            if not isinstance(error.__context__, ResponseError):
                raise
            return f"{type(error.__context__).__name__} {error.__context__}"
        return ""
