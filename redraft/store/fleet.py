"""What workers say about themselves and offer, their dead letters, and the health of the whole."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, date, datetime
from functools import lru_cache
from typing import Any, NamedTuple, get_args

from redraft.schemas.fleet import Catalog, DeadLetter, FleetStatus, Totals, WorkerInfo
from redraft.schemas.result import Status
from redraft.schemas.state import LANES
from redraft.store import keys, totals
from redraft.store.connection import Connection
from redraft.store.gates import Gates
from redraft.unicode import whole

DEAD_LETTERS_KEPT = 1_000
DEAD_LETTER_CHARS = 2_000
WORKER_SILENCE_SECONDS = 10
OFFERS_KEPT_SECONDS = 86_400
RETIREMENTS_KEPT_SECONDS = 7 * 86_400

_parse_catalog = lru_cache(4)(Catalog.model_validate_json)


class Offer(NamedTuple):
    """A catalog that some workers have, or lately had."""

    digest: str
    catalog: Catalog
    workers: list[str]
    """The live ones."""


def pooled(catalogs: Sequence[Catalog]) -> Catalog:
    """Whatever any of them offers. Where they disagree, the last one holds."""
    fields: dict[str, Any] = {}
    for catalog in catalogs:
        for name, value in catalog:
            known = fields.get(name)
            if isinstance(known, dict):
                value = known | value
            elif isinstance(known, list) and value is not None:
                value = list(dict.fromkeys(known + value))
            fields[name] = known if value is None else value
    if any(catalog.allowed_models is None for catalog in catalogs):
        fields["allowed_models"] = None
    for kind in ("tools", "validators"):
        working = [name for catalog in catalogs for name in _working(getattr(catalog, kind))]
        fields[kind] = fields[kind] | dict.fromkeys(working)
    return catalogs[-1].model_copy(update=fields)


def differences(offers: Sequence[Offer]) -> list[str]:
    """In words, between live workers."""
    everyone = [name for offer in offers for name in offer.workers]
    lacking: dict[str, list[str]] = {}
    for offer in offers:
        for thing in _contents(offer.catalog):
            lacking[thing] = [n for n in lacking.get(thing, everyone) if n not in offer.workers]
    said = [f"{thing}: not on {', '.join(names)}" for thing, names in lacking.items() if names]
    if not offers:
        return said
    newest, catalogs = offers[-1].catalog, [offer.catalog for offer in offers]
    changed = [
        f"the recipe {name}"
        for name, recipe in newest.recipes.items()
        if any(each.recipes.get(name, recipe) != recipe for each in catalogs)
    ]
    changed += ["the ceilings"] * any(each.ceilings != newest.ceilings for each in catalogs)
    return said + [f"{thing}: not the same everywhere; {everyone[-1]}'s holds" for thing in changed]


def _working(problems: dict[str, str | None]) -> list[str]:
    return [name for name, problem in problems.items() if not problem]


def _contents(catalog: Catalog) -> Iterator[str]:
    allowed = catalog.allowed_models
    yield f"the default model {catalog.default_model}"
    yield from (f"the model {name}" for name in catalog.models if name != catalog.default_model)
    yield f"leave to use {'any model' if allowed is None else 'only ' + ', '.join(allowed)}"
    yield from (f"a key for {name}" for name in catalog.keyed)
    yield from (f"the recipe {name}" for name in catalog.recipes)
    yield from (f"the check {name}" for name in catalog.check_types)
    yield from (f"the tool {name}" for name in _working(catalog.tools))
    yield from (f"the validator {name}" for name in _working(catalog.validators))
    yield from (f"webhooks to {host}" for host in catalog.webhook_hosts)
    yield from [f"the verifier {catalog.verifier}"] if catalog.verifier else []


class Fleet:
    def __init__(self, connection: Connection) -> None:
        self._redis = connection
        self._offered: dict[str, Catalog] = {}

    def publish(self, catalog: Catalog, replace: bool) -> None:
        self._redis.call("SET" if replace else "SETNX", keys.CATALOG, catalog.model_dump_json())

    def catalog(self) -> Catalog | None:
        """The one that clients are held to. None until a worker has started on this Redis."""
        body = self._redis.call("GET", keys.CATALOG)
        return _parse_catalog(body) if body else None

    def beat(self, info: WorkerInfo, catalog: Catalog) -> None:
        """List this worker and its offer, and drop the workers that have gone silent."""
        redis, now = self._redis, self._redis.now()
        listed, live = redis.names("HKEYS", keys.WORKERS), self.workers()
        names = {worker.name for worker in live}
        redis.call_all([("HDEL", keys.WORKERS, name) for name in listed if name not in names])
        if not live:
            redis.call("HSET", keys.SWEEP, "up_since", now)
        redis.call("ZADD", keys.OFFERS_SEEN, now, info.catalog)
        if not redis.call("HEXISTS", keys.OFFERS, info.catalog):
            redis.call("HSET", keys.OFFERS, info.catalog, catalog.model_dump_json())
        redis.call("HSET", keys.WORKERS, info.name, info.model_dump_json())
        # One writer is enough.
        if info.name not in names or all(info.started_at >= each.started_at for each in live):
            self._pool_offers()

    def up_since(self) -> float:
        """Since when there has always been a worker."""
        # One that is about to send its first heartbeat may be taking steps already.
        since = self._redis.call("HGET", keys.SWEEP, "up_since") if self.workers() else None
        return float(since) if since else self._redis.now()

    def leave(self, name: str) -> None:
        self._redis.call("HDEL", keys.WORKERS, name)
        self._pool_offers()

    def workers(self) -> list[WorkerInfo]:
        """The live ones."""
        since = self._redis.now() - WORKER_SILENCE_SECONDS
        listed = map(WorkerInfo.model_validate_json, self._redis.call("HVALS", keys.WORKERS))
        live = (worker for worker in listed if worker.seen_at.timestamp() > since)
        return sorted(live, key=lambda worker: worker.name)

    def offers(self, lately: float = 0) -> list[Offer]:
        """Of those that have left within so many seconds, then of live workers, the newest last."""
        span = (self._redis.now() - lately, "+inf", "BYSCORE")
        recent = self._redis.names("ZRANGE", keys.OFFERS_SEEN, *span) if lately else []
        holders: dict[str, list[str]] = {digest: [] for digest in recent}
        for worker in sorted(self.workers(), key=lambda each: each.started_at):
            holders[worker.catalog] = [*holders.pop(worker.catalog, []), worker.name]
        for digest in [each for each in holders if each not in self._offered]:
            if body := self._redis.call("HGET", keys.OFFERS, digest):
                self._offered[digest] = Catalog.model_validate_json(body)
        return [Offer(d, self._offered[d], holders[d]) for d in holders if d in self._offered]

    def _pool_offers(self) -> None:
        """Make the clients' catalog that of the live workers. With none, it stays as it is."""
        span = ("-inf", self._redis.now() - OFFERS_KEPT_SECONDS, "BYSCORE")
        if old := self._redis.call("ZRANGE", keys.OFFERS_SEEN, *span):
            self._redis.call_all([("HDEL", keys.OFFERS, *old), ("ZREM", keys.OFFERS_SEEN, *old)])
        if catalogs := [offer.catalog for offer in self.offers()]:
            body = pooled(catalogs).model_dump_json()
            if self._redis.call("GET", keys.CATALOG) != body.encode():
                self._redis.call("SET", keys.CATALOG, body)

    def dead_letter(self, cause: str, message: str, task: str | None = None) -> None:
        letter = DeadLetter(
            at=datetime.fromtimestamp(self._redis.now(), UTC),
            cause=whole(cause[:DEAD_LETTER_CHARS]),
            task=task and whole(task[:200]),
            message=whole(message[:DEAD_LETTER_CHARS]),
        )
        self._redis.atomic(
            ("LPUSH", keys.DEAD_LETTERS, letter.model_dump_json()),
            ("LTRIM", keys.DEAD_LETTERS, 0, DEAD_LETTERS_KEPT - 1),
        )

    def note_retirement(self, model: str, day: date) -> None:
        noted = ("HSET", keys.RETIREMENTS, model, day.isoformat())
        self._redis.call_all([noted, ("EXPIRE", keys.RETIREMENTS, RETIREMENTS_KEPT_SECONDS)])

    def totals(self, team: str | None = None) -> Totals:
        return totals.read(self._redis.hash(keys.of_team(keys.TOTALS, team)))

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
        retirements = [
            f"The provider retires {model} on {day}. Name another model before then."
            for model, day in sorted(redis.hash(keys.RETIREMENTS).items())
        ]
        return FleetStatus(
            workers=workers,
            queues=self._queues(gate_lanes, [each.model for each in outages]),
            oldest_step_seconds=now - min([now, *(float(first[1]) for first in firsts if first)]),
            runs=runs,
            dead_letter_count=redis.call("LLEN", keys.DEAD_LETTERS),
            dead_letters=[DeadLetter.model_validate_json(letter) for letter in letters],
            warnings=self.warnings() + retirements,
            outages=[outage.in_words(now) for outage in outages],
            differences=differences(self.offers()),
        )

    def _queues(self, gate_lanes: list[str], down: list[str]) -> dict[str, int]:
        redis = self._redis

        def size(sets: Iterable[str]) -> int:
            return sum(redis.call_all([("ZCARD", name) for name in sets]))

        lengths = redis.call_all([("LLEN", keys.lane(n)) for n in LANES])
        queues = dict(zip(LANES.values(), lengths, strict=True))
        # Rows that are only waiting for their batch's turn would start if there were slots.
        batches = redis.names("SMEMBERS", keys.HOLDING)
        reads = [("HMGET", keys.batch(each), "stopped", "max_cost_usd") for each in batches]
        bars = zip(batches, redis.call_all(reads), strict=True)
        in_turn = size(keys.batch_held(each) for each, bar in bars if not any(bar))
        queues["new_batch"] += in_turn
        at_gates, handed_over = size(gate_lanes), size([keys.HANDED_OVER])
        waiting_out = size(f"{keys.gate(model)}:{lane}" for model in down for lane in LANES)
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
