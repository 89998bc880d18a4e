"""The evidence on one recipe, as a run's commit writes to it and reads from it. It holds no text.

A commit only notes what became of its text, so each verdict is noted exactly once. Counting them
is left to trust.py.
"""

import hashlib
from collections.abc import Iterator
from typing import NamedTuple

from pydantic_core import from_json, to_json

from redraft.dispatcher import sampling
from redraft.dispatcher.error_rate import Trial
from redraft.dispatcher.sampling import Backing
from redraft.schemas.state import Run, Sample
from redraft.store import keys
from redraft.store.connection import Command, Connection, Guard


class Ledger(NamedTuple):
    """Whose evidence it is. Those that differ only in `max_wrong` share their verdicts."""

    team: str | None
    recipe: str
    recipe_version: str
    writer: str | None
    models: list[str]
    max_wrong: float | None

    @classmethod
    def of(cls, run: Run, sample: Sample) -> "Ledger":
        version, models = run.recipe_version or "", list(sample.models)
        return cls(run.team, run.recipe_name, version, sample.writer, models, run.rules.max_wrong)

    @property
    def keys(self) -> keys.TrustKeys:
        digest = hashlib.blake2b(to_json(self[:-1]), digest_size=12).hexdigest()
        return keys.trust(digest, self.max_wrong)

    @property
    def indexes(self) -> set[str]:
        return {keys.LEDGERS, keys.of_team(keys.LEDGERS, self.team)}

    def field(self, name: str) -> str:
        """In the shared hash, one that is this limit's own."""
        return f"{name}:{self.max_wrong}"


class Reading(NamedTuple):
    evidence: Backing
    unanswered: int
    guard: Guard
    """For a commit that must fail if a verdict has been counted since."""


def read(redis: Connection, ledger: Ledger) -> Reading:
    key, names = ledger.keys.counts, ("turn", ledger.field("evidence"), ledger.field("unanswered"))
    turn, stored, unanswered = redis.call("HMGET", key, *names)
    trial, lapsed = from_json(stored) if stored else ([ledger.max_wrong], 0)
    return Reading(Backing(Trial(*trial), lapsed), int(unanswered or 0), Guard(key, {"turn": turn}))


def leave_to_go(redis: Connection, before: Run, run: Run) -> tuple[int, Guard] | None:
    """If its text has just passed and need not wait: its place, and the guard for its commit."""
    if before.sample or not run.sample or not run.rules.max_wrong:
        return None
    evidence, unanswered, guard = read(redis, Ledger.of(run, run.sample))
    may_go = evidence.lets_go(sampling.entry_of(run, run.sample), unanswered)
    return (evidence.trial.counted + unanswered, guard) if may_go else None


def noting(before: Run | None, run: Run) -> Iterator[Command]:
    was, sample = before.sample if before else None, run.sample
    if sample is None or sample == was:
        return
    ledger, fate = Ledger.of(run, sample), sample.fate
    own, entry = ledger.keys, sampling.entry_of(run, sample)
    yield "HINCRBY", keys.TRUST_DUE, to_json(ledger), 1
    if was is None:
        yield from (("ZADD", index, sample.at, to_json(ledger)) for index in ledger.indexes)
        yield "HSETNX", own.counts, "first_passed_at", sample.at
    else:
        yield "ZREM", own.line, to_json(entry._replace(fate="open"))
    if fate != "released":
        yield "ZADD", own.line, sample.at, to_json(entry)
    elif sample.place is not None:
        yield "ZADD", own.released, sample.place, to_json([sample.at, run.id])
    changes = {
        "passed": was is None,
        "reviewed": fate in ("right", "wrong"),
        "wrong": fate == "wrong",
        "released": fate == "released",
        ledger.field("waiting"): (fate == "open") - (was is not None),
        ledger.field("unanswered"): was is None and sample.spot_check,  # until it is counted
    }
    yield from (("HINCRBY", own.counts, name, int(by)) for name, by in changes.items() if by)
