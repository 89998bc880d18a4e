"""The one routine behind every step: claim it, make its call, commit the outcome.

The commit enqueues what follows, each message carrying its iteration.
"""

import math
import secrets
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from pydantic import BaseModel, Field, ValidationError

from redraft.checks import CannotRun
from redraft.dispatcher.signals import Checked, Claim, Outcome, Product, Proposal
from redraft.errors import CallFailed, InvalidRequest, NotFound, UnknownFormat
from redraft.schemas import records as r
from redraft.schemas.base import MESSAGE_FORMAT
from redraft.schemas.calls import Failure, Verdict
from redraft.schemas.message import StepMessage
from redraft.schemas.recipe import Critic, Recipe, Role
from redraft.schemas.state import Run, Step, StepKind
from redraft.store.runs import STALE, NotStarted, Stored
from redraft.tasks import callers, checking, handover, roles, routing, webhooks, writing
from redraft.tasks.job import Job
from redraft.tasks.runtime import Runtime, log, persist
from redraft.tasks.slots import Limit
from redraft.writing.evidence import context_records


class Work(NamedTuple):
    """How a worker does one kind of step."""

    perform: Callable[[Job], Product]
    reads: Callable[[Run, Step], list[str]] = lambda run, step: []
    """The records that it needs beside the brief. They come in the same round trip as its claim."""
    role: Callable[[Recipe, Run, Step], Role | Critic | None] | None = None
    """Whose model it calls, if any."""
    limits: Callable[[Runtime, Stored, Step], Sequence[Limit]] = lambda runtime, stored, step: ()
    """How many a worker runs at once, for a step that calls no model."""


WORK: dict[StepKind, Work] = {
    "plan": Work(roles.plan, role=lambda recipe, run, step: recipe.plan),
    "draft": Work(writing.write, writing.reads, writing.role_of),
    "refine": Work(writing.write, writing.reads, writing.role_of),
    "verify": Work(checking.verify, checking.reads, limits=checking.limits),
    "ground": Work(checking.rest, checking.reads, lambda recipe, run, step: step.judge),
    "critique": Work(
        roles.critique,
        lambda run, step: [r.DRAFT(step.iteration)],
        lambda recipe, run, step: recipe.critics[step.index],
    ),
    "act": Work(roles.act, lambda run, step: [r.CALL(step.index)]),
    "compose": Work(roles.compose, checking.reads, lambda recipe, run, step: recipe.compose),
    "deliver": Work(
        webhooks.deliver, lambda run, step: [r.SNAPSHOT(step.index)], limits=webhooks.limits
    ),
    "respond": Work(callers.respond, lambda run, step: [r.CALLER(step.index)]),
}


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
        raise NotStarted(STALE)
    work, role, route, limits = WORK[step.kind], None, None, list[Limit]()
    vet = handover.of_lost_work if given.again else handover.of_work
    refusal = None if step.traits.notice else vet(runtime, stored, step)
    if not refusal:
        if work.role and (role := work.role(runtime.recipe(run.recipe_hash), run, step)):
            route = routing.choose(runtime, role.model, run, step)
            limits += routing.limits_of(route.target, run)
        limits += work.limits(runtime, stored, step)
    # A step that kills its process takes its neighbours with it, and they are retried together. So
    # after two crashes a worker runs such steps one at a time, and only the culprit fails.
    if step.problem and step.problem.kind == "crashed" and step.attempts >= 2:
        limits.insert(0, Limit("suspects", 1, runtime.leases.longest))
    if limits:
        runtime.limited.take(limits, owner, StepMessage.of(run, step))
    claimed = runtime.store.runs.claim(
        stored,
        Claim(step.id, step.ticket, given.iteration, owner, refusal, runtime.catalog.ceilings),
        lease_seconds=runtime.settings.lease_seconds,
        reads=context_records(run) + work.reads(run, step),
        gate=route.gate if route else None,
        released=given.released,
    )
    if run.row and run.status == "queued":
        runtime.wake_sweeper()  # to publish its batch's next row
    return Job(app, claimed, role, route)


def _attempt(job: Job) -> str:
    run, step, claimed, store = job.run, job.step, job.claimed, job.runtime.store
    target = job.route.target if job.route else None
    message, leases, started = StepMessage.of(run, step), job.runtime.leases, time.monotonic()
    leases.hold(message, target.timeout_seconds if target and target.flex else 0)
    try:
        outcome = Outcome(_perform(job), step.id, step.ticket, step.owner, job.spend, job.shaped)
        seconds = time.monotonic() - started
        leases.hold(message, math.inf)  # it is paid for: keep it however long Redis stays away
        outcome = _blamed(job, outcome)
        noted = job.witness.commands(outcome)
        after = persist(lambda: store.runs.finish(claimed, outcome, seconds, noted))
    finally:
        leases.release(message)
    if job.app.tracer:
        job.app.tracer.step(job, outcome, claimed.at, seconds)
    return _summary(step, outcome.product, after)


def _blamed(job: Job, outcome: Outcome) -> Outcome:
    """A row of failures may be a failing model, or only a few requests that always fail. So before
    the model is taken to be down, it is sent a request that cannot be at fault."""
    # A model on this machine is no part of the fleet.
    if outcome.failure is None or job.route is None or job.route.target.on_this_machine:
        return outcome
    gates, (target, gate) = job.runtime.store.gates, job.route
    excuses = partial(gates.excuses, gate, job.run, job.step, outcome.failure, job.claimed.at)
    excused = persist(partial(excuses, tested=False))
    if excused is None:
        if spend := job.runtime.models.test(target):
            return outcome._replace(spend=spend)
        excused = persist(partial(excuses, tested=True))
    return outcome._replace(excused=bool(excused))


def _perform(job: Job) -> Product:
    try:
        with job.cleanup:
            return WORK[job.step.kind].perform(job)
    except CallFailed as error:
        job.spend = job.spend or error.failure.spend
        return error.failure
    except CannotRun as error:
        return Failure(kind="fatal" if error.lasting else "transient", cause=str(error), tool=True)
    except (InvalidRequest, NotFound) as error:
        return Failure(kind="fatal", cause=str(error))
    except Exception as error:
        persist(lambda: job.runtime.store.runs.load(job.run.id))  # deleted under it: no fault
        where = {"run_id": job.run.id, "step": job.step.kind, "iteration": job.step.iteration}
        log.exception("step_error", extra=where)
        cause = f"an error in the worker ({type(error).__name__}); see its log"
        return Failure(kind="crashed", cause=cause)


def _summary(step: Step, product: Product, run: Run) -> str:
    match product:
        case Failure():
            said = f"attempt failed: {product.kind}"
        case Verdict():
            said = f"score {product.score}"
        case Checked(reviews=reviews) if failed := sum(not each.passed for each in reviews):
            said = f"{failed} of {len(reviews)} checks failed"
        case Checked():
            said = "verified" if step.kind in ("verify", "ground") else "written"
        case Proposal():
            said = f"tool calls proposed: {len(product.turn.calls)}"
        case _:
            said = "done"
    if step.traits.notice or run.status == "running":
        return said
    return f"{said}; {run.status}: {run.reason}" if run.ended else f"{said}; {run.status}"
