"""The one routine behind every step: claim it, make its call, commit the outcome.

The commit enqueues what follows, each message carrying its iteration.
"""

import math
import secrets
import time
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from redraft.dispatcher import signals
from redraft.errors import CallFailed, InvalidRequest, NotFound, UnknownFormat
from redraft.schemas.base import MESSAGE_FORMAT
from redraft.schemas.calls import Failure
from redraft.schemas.message import StepMessage
from redraft.schemas.state import Run, Step, StepKind
from redraft.store.starting import NotStarted, Why
from redraft.tasks import callers, roles, routing, verifying, webhooks, writing
from redraft.tasks.job import Job, Work
from redraft.tasks.runtime import Runtime, log, persist
from redraft.tasks.slots import Limit

WORK: dict[StepKind, Work] = {
    "plan": roles.PLAN,
    "draft": writing.WRITE,
    "refine": writing.WRITE,
    "verify": verifying.VERIFY,
    "ground": verifying.GROUND,
    "critique": roles.CRITIQUE,
    "act": roles.ACT,
    "compose": roles.COMPOSE,
    "deliver": webhooks.DELIVER,
    "respond": callers.RESPOND,
}

MOST_DEATHS = 3
_DEADLY: signals.Refusal = "retries_exhausted", "one worker after another died on reading its step"


class _Arguments(BaseModel, strict=True):
    run_id: str = Field(pattern=r"^\P{C}*$")
    iteration: int
    step: int
    ticket: int
    format: int
    released: bool = False
    """It has had its turn at the model's gate."""
    again: bool = False
    """It was thought lost, and sent again."""


def run_step(task: Any, /, *args: object, **kwargs: Any) -> str:
    """Returns a few words for Flower, none of them the user's."""
    runtime: Runtime = task.app.runtime
    where, owner = {"step": task.name.removeprefix("redraft.")}, secrets.token_hex(6)
    try:
        given = _arguments(args, kwargs)
        where |= {"run_id": given.run_id, "iteration": given.iteration}
        said = _attempt(persist(lambda: _claim(task.app, given, owner)))
    except NotStarted as refusal:
        if refusal.why in (Why.WAITING, Why.ENDED):
            runtime.wake_sweeper()  # there may be a gate to watch, or a batch's next row to publish
        said = str(refusal)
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
    finally:
        if runtime.limited.release(owner):
            runtime.wake_sweeper()
    log.info("step", extra={**where, "outcome": said})
    return said


def _arguments(args: tuple[object, ...], kwargs: dict[str, Any]) -> _Arguments:
    found = kwargs.get("format")
    if isinstance(found, int) and found != MESSAGE_FORMAT:
        raise UnknownFormat(f"unknown format version {found}; this worker reads {MESSAGE_FORMAT}")
    with suppress(ValidationError):
        if not args:
            return _Arguments.model_validate(kwargs)
    raise UnknownFormat("a step needs the keywords run_id, iteration, step, ticket and format")


def _claim(app: Any, given: _Arguments, owner: str) -> Job:
    """Whatever keeps the step from starting raises NotStarted."""
    runtime: Runtime = app.runtime
    stored = runtime.store.runs.load_for(given.run_id, given.step, given.ticket)
    run, step = stored.run, stored.run.step(given.step, given.ticket)
    if step is None or step.owner not in (None, owner):
        raise NotStarted(Why.STALE)
    work, role, route, limits = WORK[step.kind], None, None, list[Limit]()
    # Reading its recipe runs plugins' code, and a step that dies of that has used no attempt.
    message, refusal = StepMessage.of(run, step), None
    with runtime.presence.risking(message) if given.again else nullcontext(0) as deaths:
        if deaths >= MOST_DEATHS:
            refusal = _DEADLY
        elif work.hand_over:
            refusal = work.hand_over(runtime, stored, step)
    if not refusal:
        if work.role and (role := work.role(runtime.recipe(run.recipe_hash).recipe, run, step)):
            route = routing.choose(runtime, role.model, run, step)
        limits += routing.limits_of(route.target, run) if route else work.limit(runtime, run)
    # A step that kills its process takes its neighbours with it, and they are retried together. So
    # after two crashes a worker runs such steps one at a time, and only the culprit fails.
    if step.problem and step.problem.kind == "crashed" and step.attempts >= 2:
        limits.insert(0, Limit("suspects", 1, runtime.leases.longest))
    if limits:
        runtime.limited.take(limits, owner, message)
    claimed = runtime.store.runs.claim(
        stored,
        signals.Claim(
            step.id, step.ticket, given.iteration, owner, refusal, runtime.catalog.ceilings
        ),
        lease_seconds=runtime.settings.lease_seconds,
        reads=work.reads(run, step),
        gate=route.gate if route else None,
        released=given.released,
    )
    if run.row and run.status == "queued":
        runtime.wake_sweeper()  # to publish its batch's next row
    return Job(app, claimed, role, route)


def _attempt(job: Job) -> str:
    run, step, claimed, store = job.run, job.step, job.claimed, job.runtime.store
    target, gate = job.route or (None, None)
    message, leases, started = StepMessage.of(run, step), job.runtime.leases, time.monotonic()
    leases.hold(message, target.timeout_seconds if target and target.flex else 0)
    try:
        outcome = replace(
            _perform(job), step=step.id, ticket=step.ticket, owner=step.owner, shaped=job.shaped
        )
        seconds = time.monotonic() - started
        leases.hold(message, math.inf)  # it is paid for: keep it however long Redis stays away
        outcome = _blamed(job, outcome) if isinstance(outcome, signals.Failed) else outcome
        noted = job.witness.commands(outcome)
        after = persist(lambda: store.runs.finish(claimed, outcome, gate, seconds, noted))
    finally:
        leases.release(message)
    if job.app.tracer:
        job.app.tracer.step(job, outcome, claimed.at, seconds)
    return _summary(step, outcome, after)


def _blamed(job: Job, failed: signals.Failed) -> signals.Failed:
    """A row of failures may be a failing model, or only a few requests that always fail. So before
    the model is taken to be down, it is sent a request that cannot be at fault."""
    if job.route is None or job.route.target.on_this_machine:  # which is no part of the fleet
        return failed
    gates, (target, gate) = job.runtime.store.gates, job.route
    excuses = partial(gates.excuses, gate, job.run, job.step, failed.failure, job.claimed.at)
    excused = persist(partial(excuses, tested=False))
    if excused is None:
        if spend := job.runtime.models.test(target):
            return replace(failed, spend=spend)
        excused = persist(partial(excuses, tested=True))
    return replace(failed, excused=bool(excused))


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
