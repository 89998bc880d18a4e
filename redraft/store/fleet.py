"""What workers say about themselves, their dead letters, and the health of the whole."""

from datetime import UTC, date, datetime
from functools import lru_cache
from typing import get_args

from redraft.schemas.fleet import Catalog, DeadLetter, FleetStatus, Totals, WorkerInfo
from redraft.schemas.result import Status
from redraft.schemas.state import LANES
from redraft.store import keys, totals
from redraft.store.connection import Connection, pairs
from redraft.store.gates import Gates
from redraft.store.offers import Offers
from redraft.store.pooling import differences
from redraft.unicode import whole

DEAD_LETTERS_KEPT = 1_000
DEAD_LETTER_CHARS = 2_000
WORKER_SILENCE_SECONDS = 10
RETIREMENTS_KEPT_SECONDS = 7 * 86_400

_parse_catalog = lru_cache(4)(Catalog.model_validate_json)


class Fleet:
    def __init__(self, connection: Connection) -> None:
        self._redis = connection
        self._offers = Offers(connection)

    def publish(self, catalog: Catalog, replace: bool) -> None:
        only_if_absent = () if replace else ("NX",)
        self._redis.call("SET", keys.CATALOG, catalog.model_dump_json(), *only_if_absent)

    def catalog(self) -> Catalog | None:
        """None until a worker has started on this Redis."""
        body = self._redis.call("GET", keys.CATALOG)
        return _parse_catalog(body) if body else None

    def beat(self, info: WorkerInfo) -> list[WorkerInfo]:
        """Returns the live workers, this one included."""
        if not self.workers():
            self._redis.call("HSET", keys.SWEEP, "up_since", self._redis.now())
        self._redis.call("HSET", keys.WORKERS, info.name, info.model_dump_json())
        return self.workers() or [info]

    def up_since(self) -> float:
        """Since when there has always been a worker."""
        # One that is about to send its first heartbeat may be taking steps already.
        since = self._redis.call("HGET", keys.SWEEP, "up_since") if self.workers() else None
        return float(since) if since else self._redis.now()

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
        self._redis.atomic(
            ("LPUSH", keys.DEAD_LETTERS, letter.model_dump_json()),
            ("LTRIM", keys.DEAD_LETTERS, 0, DEAD_LETTERS_KEPT - 1),
        )

    def note_retirement(self, model: str, day: date) -> None:
        noted = ("HSET", keys.RETIREMENTS, model, day.isoformat())
        self._redis.call_all([noted, ("EXPIRE", keys.RETIREMENTS, RETIREMENTS_KEPT_SECONDS)])

    def _retirements(self) -> list[str]:
        return [
            f"The provider retires {model} on {day.decode()}. Name another model before then."
            for model, day in sorted(pairs(self._redis.call("HGETALL", keys.RETIREMENTS)))
        ]

    def totals(self, team: str | None = None) -> Totals:
        flat = self._redis.call("HGETALL", keys.of_team(keys.TOTALS, team))
        return totals.read({name: float(value) for name, value in pairs(flat)})

    def status(self, team: str | None = None) -> FleetStatus:
        """A team is shown only the workers and its own runs."""
        redis, statuses, workers = self._redis, get_args(Status), self.workers()
        indexes = (keys.of_team(keys.runs_with(status), team) for status in statuses)
        runs = dict(zip(statuses, redis.call_all([("ZCARD", i) for i in indexes]), strict=True))
        if team:
            return FleetStatus(workers=workers, runs=runs)
        gates = redis.names("SMEMBERS", keys.GATES)
        found = Gates(redis).outages([gate.removeprefix(keys.gate) for gate in gates])
        outages = [each for each in found if each and each.kind == "outage"]
        gate_lanes = [f"{gate}:{lane}" for gate in gates for lane in LANES]
        waiting_in = [*(keys.sent(lane) for lane in LANES), *gate_lanes]
        firsts = redis.call_all([("ZRANGE", name, 0, 0, "WITHSCORES") for name in waiting_in])
        now = redis.now()
        letters = redis.call("LRANGE", keys.DEAD_LETTERS, 0, 9)
        offers = [offer for offer in self._offers.of(workers) if offer.workers]
        return FleetStatus(
            workers=workers,
            queues=self._queues(gates, [keys.gate(each.model) for each in outages]),
            oldest_step_seconds=now - min([now, *(float(first[1]) for first in firsts if first)]),
            runs=runs,
            dead_letter_count=redis.call("LLEN", keys.DEAD_LETTERS),
            dead_letters=[DeadLetter.model_validate_json(letter) for letter in letters],
            warnings=self.warnings() + self._retirements(),
            outages=[outage.in_words(now) for outage in outages],
            differences=differences([(offer.catalog, offer.workers) for offer in offers]),
        )

    def _queues(self, gates: list[str], down: list[str]) -> dict[str, int]:
        redis = self._redis

        def size(sets: list[str]) -> int:
            return sum(redis.call_all([("ZCARD", name) for name in sets]))

        lengths = redis.call_all([("LLEN", keys.lane(n)) for n in LANES])
        queues = dict(zip(LANES.values(), lengths, strict=True))
        # Rows that are only waiting for their batch's turn would start if there were slots.
        batches = redis.names("SMEMBERS", keys.HOLDING)
        bars = redis.call_all(
            [("HMGET", keys.batch(each), "stopped", "max_cost_usd") for each in batches]
        )
        free = [each for each, bar in zip(batches, bars, strict=True) if not any(bar)]
        in_turn = size([keys.batch_held(each) for each in free])
        queues["new_batch"] += in_turn
        at_gates = size([f"{gate}:{lane}" for gate in gates for lane in LANES])
        waiting_out = size([f"{gate}:{lane}" for gate in down for lane in LANES])
        handed_over = size([keys.HANDED_OVER])
        return queues | {
            "rate_limited": max(0, at_gates - waiting_out),
            "outage": waiting_out,
            "held": max(0, redis.call("HLEN", keys.PARKED) - at_gates - handed_over - in_turn),
            "handed_over": handed_over,
            "backing_off": max(0, size([keys.DUE]) - waiting_out - handed_over),
        }

    def warnings(self) -> list[str]:
        """How this Redis could lose runs. Read from INFO: hosted services often hide CONFIG."""
        if not (info := self._redis.info()):
            return ["Redis refused INFO, so its eviction and persistence settings are unknown."]
        found = []
        if (policy := info.get("maxmemory_policy", "noeviction")) != "noeviction":
            found.append(
                f"Redis may evict runs: maxmemory-policy is {policy}. Set it to noeviction."
            )
        if info.get("aof_enabled") == 0:
            found.append(
                "Redis keeps no append-only file on disk, so a restart loses every run since its "
                "last snapshot, if it takes any. Set appendonly yes."
            )
        if 0 < info.get("maxmemory", 0) * 0.9 <= info.get("used_memory", 0):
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
    return whole(text[:DEAD_LETTER_CHARS])
