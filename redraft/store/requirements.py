"""Refusing a Redis that can never work, before a run hangs on it."""

import re

from redis import ResponseError

from redraft.errors import SettingsError, Unavailable
from redraft.store import keys, migration
from redraft.store.connection import Command, Connection

OLDEST = (6, 2)

_ONE_SERVER = (
    "is a Cluster or a Sentinel, but Redraft needs one primary that holds every key. Use a server "
    "with cluster mode off (on ElastiCache, not Serverless)."
)
_TOO_OLD = "but Redraft needs Redis 6.2 or later, or Valkey. Upgrade it."
_ABSENT = "redraft:probe:a", "redraft:probe:b"
_PROBES: list[tuple[Command, str]] = [
    (("EXISTS", keys.CATALOG, keys.WORKERS), "read its keys. Give the user `~* +@all`."),
    # Keys of two slots, undeclared. A proxy before a cluster lets EXISTS span them, but no script.
    (
        ("EVAL", "redis.call('GET', ARGV[1]) redis.call('GET', ARGV[2])", 0, *_ABSENT),
        "run Lua scripts. Give the user `+@scripting`.",
    ),
    (("PUBLISH", keys.watcher("probe"), ""), "use channels. Give the user `&* +@pubsub`."),
    (
        ("EXISTS", "_kombu.binding.probe", "celery-task-meta-probe"),
        "use Celery's keys. Give the user `~*`.",
    ),
    (("PUBLISH", "celery-task-meta-probe", ""), "use Celery's channels. Give the user `&*`."),
]
_DENIED = re.compile(r"NOPERM|no permissions|unknown command", re.IGNORECASE)


class Requirements:
    def __init__(self, connection: Connection) -> None:
        self._redis, self._met = connection, False

    def check(self, worker: bool = False) -> None:
        """Raises SettingsError, or Unavailable if it cannot tell yet. Once met, it asks no more."""
        if self._met:
            return
        if fault := self._fault(_PROBES if worker else _PROBES[:-2]):
            raise SettingsError(f"Redis at {self._redis.address.shown} {fault}")
        self.check_format()
        self._met = True

    def check_format(self) -> None:
        """Upgrades an older store, and refuses a newer one."""
        migration.ensure(self._redis)

    def _fault(self, probes: list[tuple[Command, str]]) -> str | None:
        # Hosted services may hide INFO, so the probes do not rely on it.
        info = self._try(("INFO",))[0] or b""
        if re.search(rb"^(cluster_enabled:1|\w+_mode:(cluster|sentinel))", info, re.MULTILINE):
            return _ONE_SERVER
        version = re.search(rb"^redis_version:((\d+)\.(\d+)\S*)", info, re.MULTILINE)
        if version and (int(version[2]), int(version[3])) < OLDEST:
            return f"is version {version[1].decode()}, {_TOO_OLD}"
        for command, need in probes:
            refusal = self._try(command)[1]
            if re.search(
                r"cluster|slot|MOVED|non.?local key|undeclared key", refusal, re.IGNORECASE
            ):
                return _ONE_SERVER
            if "DB index" in refusal:
                return "has no database of that number. Correct it in REDRAFT_REDIS_URL."
            if _DENIED.search(refusal):
                return f"does not let Redraft {need}"
        if "unknown command" in self._try(("LMOVE",))[1]:  # with no arguments it changes nothing
            return f"lacks the command LMOVE, {_TOO_OLD}"
        return None

    def _try(self, command: Command) -> tuple[bytes | None, str]:
        """The reply, or the words of the refusal."""
        try:
            return self._redis.call(*command), ""
        except Unavailable as error:
            if isinstance(error.__context__, ResponseError):
                return None, f"{type(error.__context__).__name__} {error.__context__}"
            raise
