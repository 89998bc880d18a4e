"""A model's gate: its rate limits, and whether it is failing, as the whole fleet sees them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from redraft.dispatcher import signals
from redraft.schemas.calls import Failure
from redraft.schemas.state import Run, Step
from redraft.store import keys
from redraft.store.connection import Command, Part
from redraft.store.inbox import member_of


@dataclass(frozen=True)
class Gate:
    """The terms on which one step passes. Every model has a gate, since a 429 can pause any."""

    model: str
    requests_per_minute: float | None = None
    tokens_per_minute: float | None = None
    address: str = ""
    """A digest of its server's URL."""
    waits_from: float = 0
    wait_seconds: float = 0
    """The step waits for an outage this long, from its start or `waits_from` if that is later."""
    has_fallback: bool = False
    """The step may use other models too."""
    has_spare: bool = False
    """One of those has quota left."""
    budget_usd: float | None = None
    """Its team's, for the month."""

    def lessons(
        self, outcome: signals.Outcome, reserved_tokens: int, started: float, now: float
    ) -> Iterator[Command]:
        """What a call's outcome tells the gate, to commit with it."""
        key, spend, failure = keys.gate(self.model), outcome.spend, outcome.failure
        if spend:
            yield "ANSWERED", key, self.address, started
        if self.tokens_per_minute:
            used = spend.input_tokens + spend.output_tokens if spend else 0
            yield "SETTLE", key, self.tokens_per_minute, reserved_tokens, used
        if failure and failure.kind == "throttled" and not failure.tool:
            pause = 10 if failure.retry_after is None else min(max(failure.retry_after, 1), 3_600)
            yield "PAUSE", key, now + pause


class Outage(NamedTuple):
    model: str
    kind: Literal["outage", "quota"]
    cause: str
    since: float
    idle: float
    """For how many seconds a probe has been due. Negative if none is."""

    def in_words(self, now: float) -> str:
        state = "failing" if self.kind == "outage" else "out of quota"
        return f"{self.model} has been {state} for {max(0, now - self.since):,.0f} s: {self.cause}"


class Gates(Part):
    def outages(self, models: Sequence[str]) -> list[Outage | None]:
        """For each model, None if it is working."""
        found = self._redis.script("outages", models) if models else []
        return [each and outage_from(name, each) for name, each in zip(models, found, strict=True)]

    def excuses(
        self, gate: Gate, run: Run, step: Step, failure: Failure, started: float, tested: bool
    ) -> bool | None:
        """Note a failed call. Returns whether the model is to blame, rather than the step, or None
        if it must first be `tested` with a request that cannot be at fault."""
        refused = failure.kind == "quota" or (failure.kind == "credentials" and failure.declared)
        counts = failure.kind == "transient" or (refused and gate.has_fallback)
        # Flex calls that are shed wait their turn, unless the alias has somewhere else to go.
        counts |= failure.kind == "throttled" and failure.declared and gate.has_spare
        if not counts or failure.tool or failure.spend:
            return False
        request = {
            "gate": gate,
            "kind": "quota" if refused else "outage",
            "cause": failure.cause,
            "declared": failure.declared,
            "retry_after": failure.retry_after or 0,
            "run": run.id,
            "is_row": run.row is not None,
            "started": started,
            "first_started": step.tried_at or started,
            "member": member_of(run, step),
            "testable": failure.kind == "transient" and not (tested or failure.overloaded),
        }
        reply = self._redis.script("failed", request)
        return None if reply == b"test" else bool(reply)


def outage_from(model: str, reply: Sequence[Any]) -> Outage:
    kind, cause, since, idle = reply
    return Outage(model, kind.decode(), cause.decode(), float(since), float(idle))
