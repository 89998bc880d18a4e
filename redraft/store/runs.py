"""Creating runs and changing them, each change one compare-and-set around the dispatcher."""

import random
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from pydantic import ValidationError
from pydantic_core import from_json

from redraft.dispatcher import advance, signals
from redraft.dispatcher.transition import Transition
from redraft.errors import NotFound, UnknownFormat
from redraft.schemas.base import FORMAT_VERSION
from redraft.schemas.batch import STOPS
from redraft.schemas.calls import ToolResult
from redraft.schemas.message import StepMessage
from redraft.schemas.recipe import Recipe
from redraft.schemas.records import BRIEF, RESULT, Brief, Records
from redraft.schemas.state import Run, Step
from redraft.store import changes, inbox, keys, ledger, totals, usage
from redraft.store.connection import Command, Connection, Guard, Json, pairs, present
from redraft.store.gates import Gate, outage_from
from redraft.store.search import terms_of

STALE, WAITING = "dropped: stale", "waiting its turn"
RECENT_RUNS = 500
ENDINGS_KEPT_SECONDS = 7 * 86_400
_OF_ONE_RUN = ("", "brief", "event", "delivery", "snapshot", "caller")
_STARTED_ANEW = (
    "id", "request_hash", "recipe_hash", "row", "traceparent", "attachments", "retention_seconds",
    "ended_at", "status", "reason", "error", "usage", "models", "events", "steps", "abandoned",
    "deliveries",
)  # fmt: skip

_jumps = random.Random()


class Stored(NamedTuple):
    run: Run
    version: int


class NewRun(NamedTuple):
    run: Run
    recipe_json: str
    brief: Brief
    draft: str | None = None
    also: Sequence[Command] = ()
    options: str = ""
    """The rest of its request, as JSON; for a row, what it adds to its batch's."""
    records: Mapping[str, bytes] = {}


class Claimed(NamedTuple):
    stored: Stored
    step: Step
    records: Records
    at: float
    gate: Gate | None
    reserved_tokens: int = 0


class NotStarted(Exception):
    """The one way to say why a step may not start, in the words of the log and of Flower. Whoever
    raises it has already put the step where it is to wait, if it is to."""


class Runs:
    def __init__(self, connection: Connection) -> None:
        self._redis = connection
        self._recent: dict[str, Stored] = {}

    def find(self, run_id: str) -> Stored | None:
        return _stored(*self._redis.call("HMGET", keys.run(run_id), "version", "state"))

    def find_all(self, run_ids: Sequence[str]) -> list[Stored]:
        """Those that are there."""
        reads = [("HMGET", keys.run(run_id), "version", "state") for run_id in run_ids]
        return [found for reply in self._redis.call_all(reads) if (found := _stored(*reply))]

    def count(self, run_ids: Sequence[str]) -> int:
        return int(self._redis.call("EXISTS", *map(keys.run, run_ids))) if run_ids else 0

    def load(self, run_id: str) -> Stored:
        return self.find(run_id) or no_such_run(run_id)

    def load_for(self, run_id: str, step: int, ticket: int) -> Stored:
        """The run, to claim that step. If this process enqueued the step it need not read it back:
        should the run have changed since, the claim's compare-and-set finds out."""
        recent = self._recent.pop(run_id, None)
        found = recent and recent.run.step(step, ticket)
        return recent if recent and found and found.owner is None else self.load(run_id)

    def records(self, run_id: str, names: Sequence[str]) -> Records:
        return Records(present(names, self._redis.fields(keys.run(run_id), names)))

    def tool_results(self, run: Run) -> list[ToolResult]:
        """Of the calls that were done."""
        stored = self._redis.fields(keys.run(run.id), [RESULT(n + 1) for n in range(run.calls)])
        found = map(RESULT.adapter.validate_json, filter(None, stored))
        return [each.result for each in found if each.status == "done"]

    def options(self, run: Run) -> list[bytes]:
        """Its batch's, then its own. Empty if they were not kept."""
        holders = [keys.batch(run.row.batch_id)] if run.row else []
        reads = [("HGET", key, keys.OPTIONS_FIELD) for key in (*holders, keys.run(run.id))]
        return list(filter(None, self._redis.call_all(reads)))

    def recipe(self, recipe_hash: str) -> Recipe | None:
        """None once every run that used it has ended."""
        body = self._redis.call("HGET", keys.recipe(recipe_hash), "body")
        return None if body is None else Recipe.model_validate_json(body)

    def take_endings(self) -> list[str]:
        """The ids of the runs that have ended since any worker last asked, for those that trace.

        A run may end in a client, by a cancel or an approval, and clients export no spans. So each
        ending is added to a stream, which exists only while some worker keeps asking for it.
        """
        emptied = ("XADD", keys.ENDINGS, "MAXLEN", 0, "*", "run", "")  # which also creates it
        kept = ("EXPIRE", keys.ENDINGS, ENDINGS_KEPT_SECONDS)
        taken, *_ = self._redis.atomic(("XRANGE", keys.ENDINGS, "-", "+"), emptied, kept)
        return [fields[1].decode() for _, fields in taken]

    def create(self, new: Sequence[NewRun]) -> list[tuple[Run, bool]]:
        """Each run, with whether it was created now; if its id was taken, the run that has it."""
        moves, requests = [], []
        for each in new:
            move = advance(each.run, signals.Start(each.draft), self._redis.now())
            assert move is not None
            terms = terms_of(each.brief.task, each.brief.inputs, each.brief.metadata)
            aside = {keys.TERMS_FIELD: terms, keys.OPTIONS_FIELD: each.options}
            move.records |= {**each.records, **{n: v.encode() for n, v in aside.items() if v}}
            move.write(BRIEF, 0, each.brief)
            moves.append(move)
            recipe = keys.recipe(each.run.recipe_hash)
            also = [("HSET", recipe, "body", each.recipe_json), ("HINCRBY", recipe, "users", 1)]
            also = also if each.recipe_json else []
            requests.append(_request(None, move, [*also, *each.also]))
        replies = self._redis.script_all("commit", requests)
        return [
            (move.run, True) if reply[0] == b"done" else (parse_run(reply[2]), False)
            for move, reply in zip(moves, replies, strict=True)
        ]

    def waiting_again(self, new: NewRun, lapsed: Run) -> NewRun:
        """A run that starts where that one's wait expired, with its drafts and their reviews."""
        flat = self._redis.script("records", lapsed.id)
        records = {n: v for n, v in pairs(flat) if n.rpartition(":")[0] not in _OF_ONE_RUN}
        rules = {name: getattr(new.run.rules, name) for name in ("webhook", "wait_seconds")}
        run = lapsed.model_copy(update={name: getattr(new.run, name) for name in _STARTED_ANEW})
        run.rules = lapsed.rules.model_copy(update=rules)
        return new._replace(run=run, draft=None, records=records)

    def apply(self, stored: Stored, signal: signals.Signal, also: Sequence[Command] = ()) -> Stored:
        """Advance the run. If another commit got in first, advance that version instead."""
        while move := advance(stored.run, signal, self._redis.now()):
            guard = None
            if leave := ledger.leave_to_go(self._redis, stored.run, move.run):
                assert isinstance(signal, signals.Outcome)
                move = advance(stored.run, signal._replace(trusted_at=leave[0]), move.now) or move
                guard = leave[1]
            request = _request(stored, move, also)
            reply = self._redis.script("commit", request | {"guard": guard})
            if reply[0] == b"done":
                return Stored(move.run, request["next"])
            stored = _since(stored.run, *reply[1:])
        return stored

    def apply_once(self, signalled: Sequence[tuple[Stored, signals.Signal]], guard: Guard) -> None:
        """Advance many runs in one round trip, but none that has changed or if the guard fails."""
        now = self._redis.now()
        moves = [(stored, advance(stored.run, signal, now)) for stored, signal in signalled]
        requests = [_request(stored, move, ()) | {"guard": guard} for stored, move in moves if move]
        self._redis.script_all("commit", requests)

    def claim(
        self,
        stored: Stored,
        claim: signals.Claim,
        *,
        lease_seconds: float,
        reads: Sequence[str],
        gate: Gate | None,
        released: bool,
    ) -> Claimed:
        """Take a step and read the records that it needs, or raise NotStarted."""
        # Why the store last refused it, so that its run is to end instead, and for which opening.
        why, opened, signal = "", None, claim
        while True:
            run = stored.run
            mine = run.step(claim.step, claim.ticket)
            if mine is not None and mine.owner == claim.owner:
                # An earlier try was committed, but Redis went away before it could say so.
                return Claimed(stored, mine, self.records(run.id, reads), self._redis.now(), gate)
            if (move := advance(run, signal, self._redis.now())) is None:
                raise NotStarted(STALE)
            request = _request(stored, move, (), lease_seconds)
            step = move.run.step(claim.step, claim.ticket)
            if step is not None:
                request["reads"] = reads
                if not step.traits.notice:
                    request["member"] = inbox.member_of(run, step)
                    request["claim"] = _admission(run, step, gate, released, move.now)
            elif why and run.row:
                request["commands"] += changes.stop_batch(run, run.row.batch_id, why)
                # Or the row would end, and stop its batch again, once that is resumed.
                request["guard"] = Guard(keys.batch(run.row.batch_id), {"opened": opened})
            match self._redis.script("commit", request):
                case [b"done", tokens, values] if step:
                    stored, read = Stored(move.run, request["next"]), present(reads, values)
                    return Claimed(stored, step, Records(read), move.now, gate, tokens)
                case [b"done", *_]:
                    raise NotStarted(f"{move.run.status}: {move.run.reason}")
                case [b"parked"]:
                    raise NotStarted(WAITING)
                case [b"conflict", version, state]:
                    stored, why, signal = _since(run, version, state), "", claim
                case [b"stopped", stop, times, *outage]:
                    why, opened = stop.decode(), times
                    reason, said = STOPS[why]
                    if outage and gate:
                        said = outage_from(gate.model, outage).in_words(move.now)
                    signal = claim._replace(refusal=(reason, said))

    def hand_over(self, stored: Stored, step: Step, digest: str | None, lacks: str) -> None:
        """Leave an unclaimed step to the workers with that catalog or, with None, for later."""
        run = stored.run
        # The same bytes each time, so that it is never in the list twice.
        *_, message = inbox.push(StepMessage.of(run, step), step.lane, step.since)
        terms = {"to": digest, "lane": step.lane, "message": message, "lacks": lacks}
        request = {"run": run.id, "member": inbox.member_of(run, step), "hand_over": terms}
        while (now := stored.run.step(step.id, step.ticket)) and now.owner is None:
            outcome, *reply = self._redis.script("commit", request | {"version": stored.version})
            if outcome == b"parked":
                return
            stored = _since(run, *reply)

    def finish(
        self, claimed: Claimed, outcome: signals.Outcome, seconds: float, also: Sequence[Command]
    ) -> Run:
        """Commit a claimed step's outcome, with what it tells the model's gate."""
        run, also = claimed.stored.run, [*also, *totals.of_step(claimed.step.kind, seconds)]
        if gate := claimed.gate:
            also += gate.lessons(outcome, claimed.reserved_tokens, claimed.at, self._redis.now())
            if row := run.row:
                member = inbox.member_of(run, claimed.step)
                cost = (outcome.spend.cost_usd or 0) if outcome.spend else False
                also.append(("CALLED", row.batch_id, member, keys.gate(gate.model), cost))
        try:
            stored = self.apply(claimed.stored, outcome, also)
        except NotFound:  # or deleting a run in mid-call would get round its team's budget
            if spend := outcome.spend:
                self._redis.atomic(*usage.adding(run, spend, self._redis.now(), runs=0, calls=0))
            raise
        if len(self._recent) >= RECENT_RUNS:  # other workers took their next steps
            self._recent.clear()
        if stored.run.steps:
            self._recent[stored.run.id] = stored
        return stored.run


def parse_run(state: bytes) -> Run:
    try:
        run = Run.model_validate_json(state)
        found = run.format
    except ValidationError:
        if (found := from_json(state).get("format")) == FORMAT_VERSION:
            raise
    if found != FORMAT_VERSION:
        raise UnknownFormat(
            f"The run is stored in format {found}, and this release reads format {FORMAT_VERSION}. "
            "Upgrade Redraft wherever it uses this Redis, and restart it."
        )
    return run


def _request(
    before: Stored | None, move: Transition, also: Sequence[Command], lease_seconds: float = 0
) -> Json:
    run, version = before or (None, 0)
    # The version jumps by a random amount. If Redis loses its last writes, the same number must
    # not come round again for another state while a worker still holds the first.
    following = version + 1 + _jumps.getrandbits(24)
    return {
        "run": move.run.id,
        "version": version,
        "next": following,
        "commands": [*changes.commands_for(run, move, following, lease_seconds), *also],
    }


def _admission(run: Run, step: Step, gate: Gate | None, released: bool, now: float) -> Json:
    row = None if run.rules.carried == "edit" or run.vetting else run.row  # judging an edit is free
    return {
        "gate": gate,
        "lane": step.lane,
        "released": released,
        "usage": keys.usage(usage.month_at(now), run.team),
        "batch_id": row and row.batch_id,
        "created_at": run.created_at,
        "starts_row": run.status == "queued",
    }


def no_such_run(run_id: str) -> Any:
    raise NotFound(f"There is no run {run_id!r}. Check the id; ended runs expire after a while.")


def _since(run: Run, version: bytes | None, state: bytes | None) -> Stored:
    """That run as it now is. If it was deleted, another that has since taken its id is not it."""
    stored = _stored(version, state)
    return stored if stored and stored.run.created_at == run.created_at else no_such_run(run.id)


def _stored(version: bytes | None, state: bytes | None) -> Stored | None:
    return Stored(parse_run(state), int(version)) if version and state else None
