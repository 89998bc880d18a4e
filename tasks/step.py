"""The one routine behind every step: claim it, make its call, commit the outcome.

The commit enqueues what follows, each message carrying its iteration.
"""

import random
import time
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from redraft.dispatcher import signals
from redraft.errors import CallFailed, InvalidRequest, NotFound, UnknownFormat
from redraft.schemas.base import MESSAGE_FORMAT
from redraft.schemas.calls import Failure
from redraft.schemas.message import StepMessage
from redraft.schemas.recipe import Critic, Role
from redraft.schemas.state import Run, Step, StepKind
from redraft.store.runs import Claimed
from redraft.store.starting import NotStarted, Why
from redraft.tasks import callers, roles, routing, verifying, webhooks, writing
from redraft.tasks.job import Job, Work
from redraft.tasks.runtime import Runtime, log, persist
from redraft.tasks.witness import Witness

WORK: dict[StepKind, Work] = {
    "plan": roles.PLAN,
    "draft": writing.WRITE,
    "refine": writing.WRITE,
    "verify": verifying.VERIFY,
    "critique": roles.CRITIQUE,
    "act": roles.ACT,
    "compose": roles.COMPOSE,
    "deliver": webhooks.DELIVER,
    "respond": callers.RESPOND,
}

_owners = random.Random()  # its own, which a plugin's random.seed() cannot make repeat


class _Arguments(NamedTuple):
    run_id: str
    iteration: int
    step: int
    ticket: int
    format: int
    released: bool = False
    """It has had its turn at the model's gate."""


class _Taken(NamedTuple):
    claimed: Claimed
    role: Role | Critic | None
    route: routing.Route | None


def run_step(task: Any, /, *args: object, **kwargs: Any) -> str:
    """Returns a few words for Flower, none of them the user's."""
    runtime: Runtime = task.app.runtime
    where = {"step": task.name.removeprefix("redraft.")}
    try:
        given = _arguments(args, kwargs)
        where |= {"run_id": given.run_id, "iteration": given.iteration}
        said = _run(task.app, runtime, given)
    except UnknownFormat as error:
        cause = str(error)
        persist(lambda: runtime.store.fleet.dead_letter(cause, repr(kwargs), task.name))
        log.warning("dead_letter", extra={**where, "cause": cause})
        return "dead letter"
    except NotFound:
        said = "dropped: no such run"
    except Exception:
        # Caught here because Celery would log its message, which may quote the user. The step's
        # lease will lapse, so the attempt counts like a crash.
        log.exception("step_error", extra=where)
        return "internal error"
    log.info("step", extra={**where, "outcome": said})
    return said


def _arguments(args: tuple[object, ...], kwargs: dict[str, Any]) -> _Arguments:
    found = kwargs.get("format")
    if isinstance(found, int) and found != MESSAGE_FORMAT:
        raise UnknownFormat(f"unknown format version {found}; this worker reads {MESSAGE_FORMAT}")
    given = _Arguments(*map(kwargs.get, _Arguments._fields))  # type: ignore[arg-type]
    numbers = all(type(value) is int for value in given[1:5])
    if args or not numbers or not isinstance(given.run_id, str) or not given.run_id.isprintable():
        raise UnknownFormat("a step needs the keywords run_id, iteration, step, ticket and format")
    return given


def _run(app: Any, runtime: Runtime, given: _Arguments) -> str:
    claim = signals.Claim(
        given.step,
        given.ticket,
        given.iteration,
        f"{_owners.getrandbits(48):x}",
        None,
        runtime.catalog.ceilings,
    )
    try:
        return _attempt(app, runtime, given, claim)
    except NotStarted as refusal:
        if refusal.why in (Why.WAITING, Why.ENDED):
            runtime.wake_sweeper()  # there may be a gate to watch, or a batch's next row to publish
        return str(refusal)
    finally:
        runtime.leases.end_isolation(claim.owner)
        if runtime.limited.release(claim.owner):
            runtime.wake_sweeper()


def _attempt(app: Any, runtime: Runtime, given: _Arguments, claim: signals.Claim) -> str:
    claimed, role, route = persist(lambda: _claim(runtime, given, claim))
    target, gate = route or (None, None)
    run, step, store = claimed.stored.run, claimed.step, runtime.store
    message = StepMessage.of(run, step)
    with runtime.leases.holding(message, target.timeout_seconds if target and target.flex else 0):
        started = time.monotonic()
        witness = Witness(runtime, claimed)
        job = Job(runtime, app, run, step, claimed.records, role, target, witness)
        outcome = _perform(job)
        outcome = replace(
            outcome, step=step.id, ticket=step.ticket, owner=step.owner, shaped=job.shaped
        )
        seconds = time.monotonic() - started
        runtime.leases.until_committed(message)
        # A model on this machine is no part of the fleet, so it has no outages.
        if isinstance(outcome, signals.Failed) and route and not route.target.on_this_machine:
            blame = partial(store.gates.excuses, route.gate, run, step, outcome.failure, claimed.at)
            outcome = replace(outcome, excused=persist(blame))
        noted = witness.commands(outcome)
        after = persist(lambda: store.runs.finish(claimed, outcome, gate, seconds, noted))
    if app.tracer:
        app.tracer.step(job, outcome, claimed.at, seconds)
    return _summary(step, outcome, after)


def _claim(runtime: Runtime, given: _Arguments, claim: signals.Claim) -> _Taken:
    """Whatever keeps the step from starting raises NotStarted."""
    stored = runtime.store.runs.load_for(given.run_id, given.step, given.ticket)
    run, step = stored.run, stored.run.step(given.step, given.ticket)
    if step is None or step.owner not in (None, claim.owner):
        raise NotStarted(Why.STALE)
    message = StepMessage.of(run, step)
    if _is_suspect(step) and not runtime.leases.isolate(claim.owner):
        runtime.store.due.postpone(message, 1)
        raise NotStarted(Why.WAITING)
    work, role, route, limit = WORK[step.kind], None, None, None
    if refusal := work.hand_over and work.hand_over(runtime, stored, step):
        claim = replace(claim, refusal=refusal)
    elif work.role and (role := work.role(runtime.recipe(run.recipe_hash).recipe, run, step)):
        route = routing.choose(runtime, role.model, run, step)
        limit = routing.limit_of(route.target, run)
    elif work.limit:
        limit = work.limit(runtime, run)
    if limit:
        runtime.limited.take(limit, claim.owner, message)
    claimed = runtime.store.runs.claim(
        stored,
        claim,
        lease_seconds=runtime.settings.lease_seconds,
        reads=work.reads(run, step),
        gate=route.gate if route else None,
        released=bool(given.released),
    )
    if run.row and run.status == "queued":
        runtime.wake_sweeper()  # to publish its batch's next row
    return _Taken(claimed, role, route)


def _is_suspect(step: Step) -> bool:
    """A step that kills its process takes its neighbours with it, and they are retried together.

    So after two crashes a worker runs such steps one at a time, and only the culprit fails.
    """
    crashed = step.problem is not None and step.problem.kind == "crashed"
    return crashed and step.attempts >= 2 and step.owner is None


def _perform(job: Job) -> signals.Outcome:
    try:
        with job.cleanup:
            return WORK[job.step.kind].perform(job)
    except CallFailed as error:
        failure = error.failure
    except (InvalidRequest, NotFound) as error:
        failure = Failure(kind="fatal", cause=str(error))
    except Exception as error:
        persist(lambda: job.runtime.store.runs.load(job.run.id))  # deleted under it: no fault
        where = {"run_id": job.run.id, "step": job.step.kind, "iteration": job.step.iteration}
        log.exception("step_error", extra=where)
        cause = f"an error in the worker ({type(error).__name__}); see its log"
        failure = Failure(kind="crashed", cause=cause)
    return signals.Failed(failure, spend=failure.spend)


def _summary(step: Step, outcome: signals.Outcome, run: Run) -> str:
    match outcome:
        case signals.Failed():
            said = f"attempt failed: {outcome.failure.kind}"
        case signals.Judged():
            said = f"score {outcome.verdict.score}"
        case signals.Drafted() | signals.Composed() | signals.Verified():
            failed = sum(not review.passed for review in outcome.reviews)
            passed = "verified" if isinstance(outcome, signals.Verified) else "written"
            said = f"{failed} of {len(outcome.reviews)} checks failed" if failed else passed
        case signals.Proposed():
            said = f"tool calls proposed: {len(outcome.vetted)}"
        case _:
            said = "done"
    if step.traits.notice or run.status == "running":
        return said
    return f"{said}; {run.status}: {run.reason}" if run.ended else f"{said}; {run.status}"
