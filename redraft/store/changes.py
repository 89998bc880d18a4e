"""A transition as the Redis commands that commit it: state, steps, indexes and counters."""

from collections.abc import Iterator

from pydantic_core import to_json

from redraft.dispatcher.transition import Transition
from redraft.schemas.message import StepMessage
from redraft.schemas.state import Run
from redraft.store import inbox, keys, ledger, totals, usage
from redraft.store.connection import Command
from redraft.store.inbox import member_of

_ARGUMENTS = 1_000  # Lua cannot pass one command many more
_ENDINGS_KEPT = 10_000


def commands_for(
    before: Run | None, move: Transition, version: int, lease_seconds: float
) -> Iterator[Command]:
    run, key = move.run, keys.run(move.run.id)
    state = run.model_dump_json()
    fields: list[object] = ["version", str(version), "status", run.status, "state", state]
    for record in move.records.items():
        fields += record
    for event in move.events:
        fields += f"event:{event.id}", to_json([event.type, move.now, event.iteration, event.data])
    for at in range(0, len(fields), _ARGUMENTS):
        yield "HSET", key, *fields[at : at + _ARGUMENTS]
    yield from _steps(before, move, lease_seconds)
    yield from _indexes(before, run, move.now)
    yield from totals.of_transition(before, run, move.spend)
    yield from usage.of_transition(before, run, move.spend, move.now)
    yield from ledger.noting(before, run)
    if run.row is not None:
        yield from _batch(before, move, run.row.batch_id)
    if move.events:
        yield "PUBLISH", key, run.status


def _steps(before: Run | None, move: Transition, lease_seconds: float) -> Iterator[Command]:
    run, now = move.run, move.now
    old = {(step.id, step.ticket): step for step in before.steps} if before else {}
    for step in run.steps:
        was, member = old.pop((step.id, step.ticket), None), member_of(run, step)
        if was is not None:
            if was.owner is None and step.owner is not None:
                yield "FORGET", member
                yield "ZADD", keys.LEASES, now + lease_seconds, member
        elif step.id in move.delays:
            yield "ZADD", keys.DUE, now + move.delays[step.id], member
        elif before is None and run.row is not None:
            yield "ZADD", keys.batch_held(run.row.batch_id), run.created_at, member
            yield "HSET", keys.PARKED, member, keys.batch_held(run.row.batch_id)
        else:
            yield "ZADD", keys.sent(step.lane), now, member
            yield inbox.push(StepMessage.of(run, step), step.lane, now)
    yield from (("FORGET", member_of(run, step)) for step in old.values())


def _indexes(before: Run | None, run: Run, now: float) -> Iterator[Command]:
    listed, was_listed = listings(run), listings(before) if before else []
    yield from (("ZADD", key, run.created_at, run.id) for key in listed if key not in was_listed)
    yield from (("ZREM", key, run.id) for key in was_listed if key not in listed)
    if run.ended and before and not before.ended:
        yield "UNUSE", keys.recipe(run.recipe_hash)
        yield "XADD", keys.ENDINGS, "NOMKSTREAM", "MAXLEN", "~", _ENDINGS_KEPT, "*", "run", run.id
    wakes_at = run.wakes_at
    if wakes_at != (before and before.wakes_at):
        for timers in keys.listing(run.id, keys.TIMERS):
            yield ("ZADD", timers, wakes_at, run.id) if wakes_at else ("ZREM", timers, run.id)
    if before is None:
        yield from holding(run, "inf")
    # A run is kept until its webhooks are settled, and a row for as long as its batch.
    if run.settled and not (before and before.settled) and run.row is None:
        yield "PEXPIRE", keys.run(run.id), str(max(1, round(run.retention_seconds * 1000)))
        yield "ZADD", keys.EXPIRY, now + run.retention_seconds + 1, f"{run.status} {run.id}"
        yield from holding(run, now + run.retention_seconds)


def holding(run: Run, ends: float | str) -> list[Command]:
    return [("HOLD", file.sha256, run.id, ends) for file in run.attachments]


def listings(run: Run) -> list[str]:
    return [] if run.announces else keys.listing(run.id, keys.RUNS, keys.runs_with(run.status))


def _batch(before: Run | None, move: Transition, batch_id: str) -> Iterator[Command]:
    run, key = move.run, keys.batch(batch_id)
    if move.spend and move.spend.cost_usd is None:
        yield "HSET", key, "unpriced", 1
    elif move.spend:
        yield "HINCRBYFLOAT", key, "cost", move.spend.cost_usd
    if before is None or before.status != run.status:
        yield "HINCRBY", key, run.status, 1
        yield from _row_moved(before, run, batch_id, move.now) if before else ()
    elif move.delays:
        yield "HSET", key, "stumbled", 1
    else:
        return
    yield "OFFER", batch_id


def _row_moved(before: Run, run: Run, batch_id: str, now: float) -> Iterator[Command]:
    key, ends = keys.batch(batch_id), now + run.retention_seconds
    yield "HINCRBY", key, before.status, -1
    yield "FOLLOW", batch_id, run.id, before.status, run.status, ends
    if (before.status, run.status) == ("waiting", "running"):
        yield "HINCRBY", key, "stirred", 1
    if run.reason in ("quota", "credentials"):
        yield from stop_batch(run, batch_id, run.reason)
    if run.status != "running":
        # Only a row that went the whole way shows what a row costs.
        if before.status == "running" and (run.closing or run.reason in ("tokens", "cost")):
            yield "HINCRBY", key, "rested", 1
        yield "ZADD", keys.BATCH_EXPIRY, ends, batch_id


def stop_batch(run: Run, batch_id: str, reason: str) -> Iterator[Command]:
    """Mark the batch as stopped, and this row as one that resuming it starts again."""
    yield "HSET", keys.batch(batch_id), "stopped", reason
    yield "HSET", keys.run(run.id), "resumable", 1
