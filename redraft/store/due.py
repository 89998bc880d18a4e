"""What time makes due: retries, turns at a gate, leases, timers and lost messages."""

from collections.abc import Iterable
from typing import NamedTuple

from pydantic_core import to_json

from redraft.schemas.message import StepMessage, task_id
from redraft.schemas.state import LANES, UNDER_WAY
from redraft.store import inbox, keys
from redraft.store.connection import Guard, Part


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
        request = {"longest_sleep": longest_sleep, "lease": lease_seconds}
        steps, released, leases, timers, batches, wait = self._redis.script("sweep", request)
        now = self._redis.now()
        pushes = [inbox.push(m, m.lane, now) for m in map(inbox.message_of, steps)]
        for message in map(inbox.message_of, released):
            pushes.append(inbox.push(message, min(message.lane, UNDER_WAY), now, released=True))
        self._redis.call_all(pushes)
        return Swept(
            [inbox.message_of(member) for member in leases],
            [run_id.decode() for run_id in timers],
            [batch_id.decode() for batch_id in batches],
            float(wait),
        )

    def unclaimed(self) -> set[Unclaimed]:
        """Steps between a lane and a claim. One that stays there is lost."""
        found = self._redis.script("unclaimed", list(LANES))
        return {Unclaimed(inbox.message_of(m), lane, float(sent)) for lane, m, sent in found}

    def republish(self, lost: Unclaimed) -> bool:
        """False if it was claimed, or republished by another worker, in the meantime."""
        (message, lane, sent), now = lost, self._redis.now()
        push = inbox.push(message, lane, now, again=True)
        return bool(self._redis.atomic(("RESEND", lane, to_json(message), sent, now, push))[0])

    def add_taker(self, step: StepMessage, worker: str) -> set[str]:
        """Returns all of its takers."""
        key = keys.takers(task_id(step.run_id, step.step, step.ticket))
        commands = ("SADD", key, worker), ("EXPIRE", key, 3_600), ("SMEMBERS", key)
        return set(map(bytes.decode, self._redis.atomic(*commands)[-1]))

    def forget_takers(self, step: StepMessage) -> None:
        self._redis.call("DEL", keys.takers(task_id(step.run_id, step.step, step.ticket)))

    def expired_batches(self) -> list[str]:
        """As `sweep` gives them, but with no write, which a full Redis would refuse."""
        return self._redis.names("ZRANGE", keys.BATCH_EXPIRY, "-inf", self._redis.now(), "BYSCORE")

    def postpone(self, message: StepMessage, seconds: float) -> None:
        """Have a step that was received, but not claimed, sent again later."""
        member, due = to_json(message), self._redis.now() + seconds
        unsent = (("ZREM", keys.sent(lane), member) for lane in LANES)
        self._redis.atomic(("ZADD", keys.DUE, due, member), *unsent)

    def hasten(self, message: StepMessage) -> bool:
        """Make a postponed step due now. False if it is no longer waiting."""
        now = self._redis.now()
        return bool(self._redis.call("ZADD", keys.DUE, "XX", "CH", now, to_json(message)))

    def renew(self, messages: Iterable[StepMessage], seconds: float) -> None:
        until = self._redis.now() + seconds
        if pairs := [part for message in messages for part in (until, to_json(message))]:
            self._redis.call("ZADD", keys.LEASES, "XX", *pairs)

    def in_flight(self) -> int:
        """How many steps are claimed. Those of a run that has ended no longer count."""
        return int(self._redis.call("ZCARD", keys.LEASES))

    def forget(self, message: StepMessage, version: int | None) -> None:
        """Drop the entries of a step that its run lacks, unless a new run has since got its id."""
        unchanged = Guard(keys.run(message.run_id), {"version": str(version) if version else None})
        self._redis.atomic(("FORGET", to_json(message)), guard=unchanged)

    def forget_timer(self, run_id: str) -> None:
        self._redis.call("ZREM", keys.TIMERS, run_id)
