"""Claiming a step, paying for it, and what follows when an attempt fails."""

from redraft.dispatcher import actions, budget, closing, repeats
from redraft.dispatcher.signals import Claim
from redraft.dispatcher.transition import Transition
from redraft.schemas.calls import Failure, Spend, ToolResult
from redraft.schemas.result import ModelUsage, Reason, added
from redraft.schemas.state import Run, Step

THROTTLED_TOO_LONG_SECONDS = 3_600
LONGEST_BACK_OFF_SECONDS = 60
EXCUSED_BACK_OFF_SECONDS = 0.5


def claim(move: Transition, signal: Claim) -> None:
    """Charge the attempt now, so that one which times out or crashes its worker counts too."""
    run = move.run
    step = run.step(signal.step, signal.ticket)
    if step is None or step.owner is not None or step.iteration != signal.iteration:
        return
    if not step.traits.notice:
        if run.status == "queued" and signal.ceilings:
            run.rules = budget.within(run.rules, signal.ceilings)
        if stop := signal.refusal or budget.exceeded(run, move.now, free=not run.call_of(step)):
            move.finish(step)
            _give_up(move, *stop)
            return
    step.owner = signal.owner
    step.tried_at = step.tried_at or move.now
    _charge(run, step, 1)
    if not step.traits.notice:
        run.status = "running"
        move.emit("step.started", **run.label(step))


def count(move: Transition, spend: Spend) -> None:
    run, move.spend = move.run, spend
    run.usage = added(run.usage, **spend.model_dump(exclude={"model"}))
    share = run.models.get(spend.model) or ModelUsage()
    run.models = {**run.models, spend.model: added(share, calls=1, cost_usd=spend.cost_usd)}


def fail(move: Transition, step: Step, failure: Failure, excused: bool) -> None:
    run, kind, cause = move.run, failure.kind, failure.cause
    label = run.label(step)
    if kind == "crashed" and not move.spend:  # its call may yet be answered
        move.abandon(step)
    step.throttled_since = (step.throttled_since or move.now) if kind == "throttled" else None
    if kind == "throttled" or excused:
        _charge(run, step, -1)
    else:
        step.problem = failure
        if failure.tool and run.call_of(step) == "model":
            run.usage = added(run.usage, model_calls=-1)  # listing the tools failed before the call

    ending = None if excused else _ending(move, step, failure)
    again = ending is None and (not run.call_of(step) or budget.room(run, step.kind) > 0)
    move.emit("step.failed", kind=kind, cause=cause, retry=again, **label)
    if again:
        move.retry(step, EXCUSED_BACK_OFF_SECONDS if excused else _back_off(run, step, failure))
        return
    if step.traits.calls == "tool":
        actions.settle(move, run.call(step.index), ToolResult(text=cause, is_error=True))
    if ending:
        _give_up(move, *ending)
    elif step.traits.calls == "tool":
        actions.proceed(move)
    elif run.closing:  # the loop is over, so there is no draft to fall back on
        closing.end(move, "steps", cause)
    else:
        closing.conclude(move, "steps", cause)


def _give_up(move: Transition, reason: Reason, cause: str) -> None:
    """An edit that cannot be judged goes back to its author, who would otherwise lose it."""
    if move.run.vetting and reason != "deadline":
        closing.wait(move, "approval", refused=cause)
    else:
        closing.end(move, reason, cause)


def _ending(move: Transition, step: Step, failure: Failure) -> tuple[Reason, str] | None:
    run, cause = move.run, failure.cause
    on_tool = failure.tool or step.traits.calls != "model"
    if failure.kind in ("policy", "quota", "credentials"):
        return failure.kind, cause
    if failure.kind == "fatal":
        return "tool_error" if on_tool else "model_error", cause
    if step.traits.calls == "tool" and not run.call(step.index).read_only:
        return "tool_error", f"{cause}. It is not read-only and may have run, so it is not retried"
    if step.throttled_since is not None:
        too_long = move.now - step.throttled_since >= THROTTLED_TOO_LONG_SECONDS
        return ("quota", f"rate limited for an hour: {cause}") if too_long else None
    if step.attempts >= run.rules.max_attempts:
        reason: Reason = "tool_error" if on_tool else "retries_exhausted"
        return reason, budget.out_of_attempts(run, step, cause)
    return None


def _back_off(run: Run, step: Step, failure: Failure) -> float:
    """A throttled model step needs none: it waits at the model's gate, keeping its priority."""
    if failure.kind == "transient" or (failure.kind == "throttled" and failure.tool):
        # Jitter from a hash spreads runs apart and keeps this function pure.
        jitter = int(repeats.digest(run.id, str(step.id), str(step.ticket)), 16) / 2**65 + 0.5
        earlier = step.attempts - 1 if failure.kind == "transient" else step.ticket
        growth = min(2.0 ** min(earlier, 10), LONGEST_BACK_OFF_SECONDS)
        return max(growth * jitter, min(failure.retry_after or 0, THROTTLED_TOO_LONG_SECONDS))
    return 0


def _charge(run: Run, step: Step, attempts: int) -> None:
    step.attempts += attempts
    if called := run.call_of(step):
        run.steps_used += attempts
        run.usage = added(run.usage, **{f"{called}_calls": attempts})
