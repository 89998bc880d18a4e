"""What workers say about themselves, their dead letters, and the health of the whole."""

from datetime import UTC, date, datetime
from typing import get_args

from redraft.errors import Unavailable
from redraft.schemas.fleet import Catalog, DeadLetter, FleetStatus, Totals, WorkerInfo
from redraft.schemas.result import Status
from redraft.schemas.state import LANES
from redraft.store import keys, totals
from redraft.store.catalog import dump_catalog, parse_catalog
from redraft.store.connection import Connection
from redraft.store.formats import FORMATS

DEAD_LETTERS_KEPT = 1_000
DEAD_LETTER_CHARS = 2_000
WORKER_SILENCE_SECONDS = 10
RETIREMENTS_KEPT_SECONDS = 7 * 86_400


class Fleet:
    def __init__(self, connection: Connection) -> None:
        self._redis = connection
        self._parsed: tuple[bytes, Catalog] | None = None

    def publish(self, catalog: Catalog, replace: bool) -> None:
        only_if_absent = () if replace else ("NX",)
        self._redis.call("SET", keys.CATALOG, dump_catalog(catalog), *only_if_absent)

    def catalog(self) -> Catalog | None:
        """None until a worker has started on this Redis."""
        body = self._redis.call("GET", keys.CATALOG)
        if body is None:
            return None
        parsed = self._parsed
        if parsed is None or parsed[0] != body:
            parsed = self._parsed = (body, parse_catalog(body))
        return parsed[1]

    def beat(self, name: str, concurrency: int, busy: int, model: str) -> None:
        info = WorkerInfo(
            name=name, concurrency=concurrency, busy=busy, model=model, seen_at=self._now()
        )
        self._redis.call("HSET", keys.WORKERS, name, info.model_dump_json())

    def leave(self, name: str) -> None:
        self._redis.call("HDEL", keys.WORKERS, name)

    def workers(self) -> list[WorkerInfo]:
        return [worker for worker, alive in self._known_workers() if alive]

    def drop_silent_workers(self) -> None:
        for worker, alive in self._known_workers():
            if not alive:
                self.leave(worker.name)

    def dead_letter(self, cause: str, message: str, task: str | None = None) -> None:
        letter = DeadLetter(
            at=self._now(),
            cause=_printable(cause),
            task=task and _printable(task)[:200],
            message=_printable(message),
        )
        self._redis.script(
            "atomic",
            [
                ("LPUSH", keys.DEAD_LETTERS, letter.model_dump_json()),
                ("LTRIM", keys.DEAD_LETTERS, 0, DEAD_LETTERS_KEPT - 1),
            ],
        )

    def note_retirement(self, model: str, day: date) -> None:
        noted = ("HSET", keys.RETIREMENTS, model, day.isoformat())
        self._redis.call_all([noted, ("EXPIRE", keys.RETIREMENTS, RETIREMENTS_KEPT_SECONDS)])

    def _retirements(self) -> list[str]:
        flat = [each.decode() for each in self._redis.call("HGETALL", keys.RETIREMENTS)]
        return [
            f"The provider retires {model} on {day}. Name another model before then."
            for model, day in sorted(zip(flat[::2], flat[1::2], strict=True))
        ]

    def ping(self) -> None:
        self._redis.call("PING")

    def totals(self) -> Totals:
        flat = self._redis.call("HGETALL", keys.TOTALS)
        pairs = zip(flat[::2], flat[1::2], strict=True)
        return totals.read({name.decode(): float(value) for name, value in pairs})

    def status(self) -> FleetStatus:
        redis, statuses = self._redis, get_args(Status)
        queues = dict(
            zip(
                LANES.values(), redis.call_all([("LLEN", keys.lane(n)) for n in LANES]), strict=True
            )
        )
        gates = [gate.decode() for gate in redis.call("SMEMBERS", keys.GATES)]
        gate_lanes = [f"{gate}:{lane}" for gate in gates for lane in LANES]
        queues["rate_limited"] = sum(redis.call_all([("ZCARD", name) for name in gate_lanes]))
        queues["held"] = max(0, redis.call("HLEN", keys.PARKED) - queues["rate_limited"])
        queues["backing_off"] = redis.call("ZCARD", keys.DUE)
        waiting_in = [*(keys.sent(lane) for lane in LANES), *gate_lanes]
        firsts = redis.call_all([("ZRANGE", name, 0, 0, "WITHSCORES") for name in waiting_in])
        now = redis.now()
        counts = [
            redis.call_all([("ZCARD", keys.run_index(n, status)) for status in statuses])
            for n in FORMATS
        ]
        letters = redis.call("LRANGE", keys.DEAD_LETTERS, 0, 9)
        return FleetStatus(
            workers=self.workers(),
            queues=queues,
            oldest_step_seconds=now - min([now, *(float(first[1]) for first in firsts if first)]),
            runs={status: sum(each) for status, *each in zip(statuses, *counts, strict=True)},
            dead_letter_count=redis.call("LLEN", keys.DEAD_LETTERS),
            dead_letters=[DeadLetter.model_validate_json(letter) for letter in letters],
            warnings=self.warnings() + self._retirements(),
        )

    def warnings(self) -> list[str]:
        """How this Redis could lose runs. Read from INFO: hosted services often hide CONFIG."""
        try:
            lines = self._redis.call("INFO").decode(errors="replace").splitlines()
        except Unavailable:
            return ["Redis refused INFO, so its eviction and persistence settings are unknown."]
        info = dict(line.split(":", 1) for line in lines if ":" in line)
        found = []
        if (policy := info.get("maxmemory_policy", "noeviction")) != "noeviction":
            found.append(
                f"Redis may evict runs: maxmemory-policy is {policy}. Set it to noeviction."
            )
        if info.get("aof_enabled") == "0":
            found.append(
                "Redis keeps no append-only file on disk, so a restart loses every run since its "
                "last snapshot, if it takes any. Set appendonly yes."
            )
        if 0 < int(info.get("maxmemory", 0)) * 0.9 <= int(info.get("used_memory", 0)):
            found.append(
                f"Redis is full or nearly so: it uses {info.get('used_memory_human')} of "
                f"{info.get('maxmemory_human')}. Raise maxmemory, or lower REDRAFT_RETENTION_DAYS."
            )
        if info.get("role") == "slave":
            found.append("Redis is a read-only replica. Point REDRAFT_REDIS_URL at the primary.")
        return found

    def _known_workers(self) -> list[tuple[WorkerInfo, bool]]:
        now = self._now()
        workers = map(WorkerInfo.model_validate_json, self._redis.call("HVALS", keys.WORKERS))
        return [
            (worker, (now - worker.seen_at).total_seconds() < WORKER_SILENCE_SECONDS)
            for worker in sorted(workers, key=lambda worker: worker.name)
        ]

    def _now(self) -> datetime:
        return datetime.fromtimestamp(self._redis.now(), UTC)


def _printable(text: str) -> str:
    return text[:DEAD_LETTER_CHARS].encode(errors="replace").decode()
