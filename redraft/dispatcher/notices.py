"""Telling the outside: webhooks, and Results for Celery callers. Neither can change a run."""

from typing import Literal

from redraft.dispatcher import repeats
from redraft.dispatcher.transition import Transition
from redraft.schemas.calls import Failure
from redraft.schemas.records import CALLER, DELIVERY, SNAPSHOT, Caller
from redraft.schemas.result import Delivery
from redraft.schemas.state import Step

RETRY_SECONDS = (5, 30, 120, 600, 1_800, 3_600, 10_800, 25_200, 43_200)
"""Between attempts; they add up to about a day."""
CRASHES_RETRIED_AT_ONCE = 3


def announce(move: Transition, kind: Literal["run.ended", "run.waiting"]) -> None:
    run = move.run
    if kind == "run.ended":  # first, so that on one slot no caller waits for a slow receiver
        for number in range(1, len(run.callers) + 1):
            move.enqueue("respond", number)
    if run.rules.webhook:
        run.deliveries += 1
        move.write(SNAPSHOT, run.deliveries, run)
        move.write(DELIVERY, run.deliveries, Delivery(type=kind, status="pending"))
        move.enqueue("deliver", run.deliveries)


def subscribe(move: Transition, caller: Caller) -> None:
    run = move.run
    if not run.ended and fingerprint(caller) not in run.callers:
        run.callers.append(fingerprint(caller))
        move.write(CALLER, len(run.callers), caller)


def fingerprint(caller: Caller) -> str:
    """Not the task id alone: one that is sent again may lead a new chain."""
    return repeats.digest(caller.model_dump_json())


def take_outcome(move: Transition, step: Step, failure: Failure | None) -> None:
    run = move.run
    status: Literal["pending", "delivered", "failed"] = "failed" if failure else "delivered"
    if failure and failure.kind != "fatal" and step.attempts <= len(RETRY_SECONDS):
        status = "pending"
        at_once = failure.kind == "crashed" and step.attempts <= CRASHES_RETRIED_AT_ONCE
        asked = min(failure.retry_after or 0, RETRY_SECONDS[-1])
        move.retry(step, 0 if at_once else max(RETRY_SECONDS[step.attempts - 1], asked))
    if step.kind == "deliver":
        delivery = Delivery(
            type="run.ended" if run.ended and step.index == run.deliveries else "run.waiting",
            status=status,
            attempts=step.attempts,
            error=failure.cause if failure else None,
        )
        move.write(DELIVERY, step.index, delivery)
