"""What time makes due: retries, turns at a gate, leases, timers and lost messages."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from redraft.schemas.message import StepMessage
from redraft.schemas.state import LANES, UNDER_WAY
from redraft.store import envelope, keys
from redraft.store.connection import Command, Part

_SWEEP = {
    "due": keys.DUE,
    "sent": {str(lane): keys.sent(lane) for lane in LANES},
    "lists": {str(lane): keys.lane(lane) for lane in LANES},
    "own": keys.SWEEP,
    "gates": keys.GATES,
    "parked": keys.PARKED,
    "leases": keys.LEASES,
    "timers": keys.TIMERS,
    "batch_expiry": keys.BATCH_EXPIRY,
    "expiry": keys.EXPIRY,
    "runs": keys.RUNS,
    "run_prefix": keys.run(""),
}
_LANES = [{"number": n, "list": keys.lane(n), "sent": keys.sent(n)} for n in LANES]


class Swept(NamedTuple):
    expired_leases: list[StepMessage]
    run_timers: list[str]
    batch_timers: list[str]
    next_in_seconds: float


class Unclaimed(NamedTuple):
    message: StepMessage
    lane: int
    sent: float


class Due(Part):
    def sweep(self, longest_sleep: float, lease_seconds: float) -> Swept:
        """Publish the steps whose time has come, and hand over what needs the dispatcher."""
        request = {**_SWEEP, "longest_sleep": longest_sleep, "lease": lease_seconds}
        steps, released, leases, timers, batches, wait = self._redis.script("sweep", request)
        now = self._redis.now()
        pushes = [envelope.push(m, m.lane, now) for m in map(envelope.message_of, steps)]
        pushes += [
            envelope.push(m, min(m.lane, UNDER_WAY), now, released=True)
            for m in map(envelope.message_of, released)
        ]
        self._redis.call_all(pushes)
        return Swept(
            [envelope.message_of(member) for member in leases],
            [run_id.decode() for run_id in timers],
            [batch_id.decode() for batch_id in batches],
            float(wait),
        )

    def unclaimed(self) -> set[Unclaimed]:
        """Steps between a lane and a claim. One that stays there is lost."""
        found = self._redis.script("unclaimed", _LANES)
        return {Unclaimed(envelope.message_of(m), lane, float(sent)) for lane, m, sent in found}

    def republish(self, lost: Unclaimed) -> bool:
        """False if it was claimed, or republished by another worker, in the meantime."""
        now, member = self._redis.now(), envelope.member_of(lost.message)
        request = {
            "sent": keys.sent(lost.lane),
            "member": member,
            "was": lost.sent,
            "now": now,
            "push": envelope.push(lost.message, lost.lane, now, again=True),
        }
        return bool(self._redis.script("republish", request))

    def add_taker(self, step: StepMessage, worker: str) -> set[str]:
        """Returns all of its takers."""
        key = keys.takers(step.run_id, step.step, step.ticket)
        commands = ("SADD", key, worker), ("EXPIRE", key, 3_600), ("SMEMBERS", key)
        return set(map(bytes.decode, self._redis.atomic(*commands)[-1]))

    def forget_takers(self, step: StepMessage) -> None:
        self._redis.call("DEL", keys.takers(step.run_id, step.step, step.ticket))

    def expired_batches(self) -> list[str]:
        """As `sweep` gives them, but with no write, which a full Redis would refuse."""
        overdue = "-inf", self._redis.now(), "BYSCORE"
        return [each.decode() for each in self._redis.call("ZRANGE", keys.BATCH_EXPIRY, *overdue)]

    def postpone(self, message: StepMessage, seconds: float) -> None:
        """Have a step that was received, but not claimed, sent again later."""
        member = envelope.member_of(message)
        commands: list[Command] = [("ZADD", keys.DUE, self._redis.now() + seconds, member)]
        commands += [("ZREM", keys.sent(lane), member) for lane in LANES]
        self._redis.atomic(*commands)

    def hasten(self, message: StepMessage) -> bool:
        """Make a postponed step due now. False if it is no longer waiting."""
        member = envelope.member_of(message)
        return bool(self._redis.call("ZADD", keys.DUE, "XX", "CH", self._redis.now(), member))

    def renew(self, messages: Iterable[StepMessage], seconds: float) -> None:
        until = self._redis.now() + seconds
        pairs = [part for message in messages for part in (until, envelope.member_of(message))]
        if pairs:
            self._redis.call("ZADD", keys.LEASES, "XX", *pairs)

    def in_flight(self) -> int:
        """How many steps are claimed. Those of a run that has ended no longer count."""
        return int(self._redis.call("ZCARD", keys.LEASES))

    def forget(self, message: StepMessage) -> None:
        """Drop the entries of a step that its run no longer has."""
        member = envelope.member_of(message)
        sets: Sequence[str] = [keys.LEASES, *(keys.sent(lane) for lane in LANES)]
        commands: list[Command] = [("ZREM", name, member) for name in sets]
        self._redis.call_all(commands)

    def forget_timer(self, run_id: str) -> None:
        self._redis.call("ZREM", keys.TIMERS, run_id)
