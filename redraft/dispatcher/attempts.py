"""Claiming a step, paying for it, and what follows when an attempt fails."""

from typing import Any

from redraft.dispatcher import actions, budget, closing, repeats
from redraft.dispatcher.signals import Claim, Failed, Outcome
from redraft.dispatcher.transition import Transition
from redraft.schemas.calls import Failure, FailureKind, Spend
from redraft.schemas.result import ModelUsage, Reason, cost_sum
from redraft.schemas.state import Problem, Run, Step

THROTTLED_TOO_LONG_SECONDS = 3_600
LONGEST_BACK_OFF_SECONDS = 60
EXCUSED_BACK_OFF_SECONDS = 0.5

_FINAL: dict[FailureKind, Reason] = {
    "policy": "policy",
    "quota": "quota",
    "credentials": "credentials",
}


def claim(move: Transition, signal: Claim) -> None:
    """Charge the attempt now, so that one which times out or crashes its worker counts too."""
    run = move.run
    step = run.step(signal.step, signal.ticket)
    if step is None or step.owner is not None or step.iteration != signal.iteration:
        return
    if not step.traits.notice:
        if run.status == "queued" and signal.ceilings:
            run.rules = budget.within(run.rules, signal.ceilings)
        if stop := signal.refusal or budget.exceeded(run, move.now, run.is_free(step)):
            move.finish(step)
            closing.end(move, *stop)
            return
        run.status = "running"
        move.emit("step.started", attempt=step.attempts + 1, **_label(run, step))
    step.owner = signal.owner
    step.attempts += 1
    step.tried_at = step.tried_at or move.now
    _charge(run, step, 1)
    if step.traits.writes:
        step.left = budget.writer_room(run) + 1


def count(move: Transition, spend: Spend | None) -> None:
    if spend is None:
        return
    run, usage, move.spend = move.run, move.run.usage, spend
    run.usage = usage.model_copy(
        update={
            "input_tokens": usage.input_tokens + spend.input_tokens,
            "output_tokens": usage.output_tokens + spend.output_tokens,
            "cost_usd": cost_sum(usage.cost_usd, spend.cost_usd),
        }
    )
    share = run.models.get(spend.model) or ModelUsage()
    run.models = {**run.models, spend.model: share.plus(1, spend.cost_usd)}


def count_late(move: Transition, outcome: Outcome) -> None:
    """A reply that comes after its step was given up changes nothing, but it was billed."""
    key = (outcome.step, outcome.ticket)
    crashed = isinstance(outcome, Failed) and outcome.failure.kind == "crashed"
    if key in move.run.abandoned and not crashed:
        move.run.abandoned.remove(key)
        count(move, outcome.spend)


def fail(move: Transition, step: Step, failed: Failed) -> None:
    run, failure, kind = move.run, failed.failure, failed.failure.kind
    label, attempt = _label(run, step), step.attempts
    if kind == "crashed":
        move.abandon(step)
    step.throttled_since = (step.throttled_since or move.now) if kind == "throttled" else None
    if kind == "throttled" or failed.excused:
        step.attempts -= 1
        _charge(run, step, -1)
    else:
        step.problem = Problem(kind=kind, cause=failure.cause)
        if failure.tool and run.call_of(step) == "model":
            # Listing the tools failed, so no model was called.
            run.usage = run.usage.model_copy(update={"model_calls": run.usage.model_calls - 1})

    ending = None if failed.excused else _ending(move, step, failure)
    again = ending is None and (run.is_free(step) or budget.affords(run, step.kind))
    move.emit("step.failed", attempt=attempt, kind=kind, cause=failure.cause, retry=again, **label)
    if again:
        move.retry(
            step, EXCUSED_BACK_OFF_SECONDS if failed.excused else _back_off(run, step, failure)
        )
        return
    if step.traits.calls == "tool":
        actions.record_failure(move, step, failure.cause)
    if run.vetting:
        closing.wait(move, "approval", refused=failure.cause)
    elif ending:
        closing.end(move, *ending)
    elif step.traits.calls == "tool":
        actions.proceed(move)
    elif run.closing:  # the loop is over, so there is no draft to fall back on
        closing.end(move, "steps", failure.cause)
    else:
        closing.out_of_steps(move, failure.cause)


def _ending(move: Transition, step: Step, failure: Failure) -> tuple[Reason, str] | None:
    run, cause = move.run, failure.cause
    on_tool = failure.tool or step.traits.calls != "model"
    if failure.kind in _FINAL:
        return _FINAL[failure.kind], cause
    if failure.kind == "fatal":
        return "tool_error" if on_tool else "model_error", cause
    if step.traits.calls == "tool" and not actions.pending(run, step.index).read_only:
        return "tool_error", f"{cause}. It is not read-only and may have run, so it is not retried"
    if step.throttled_since is not None:
        too_long = move.now - step.throttled_since >= THROTTLED_TOO_LONG_SECONDS
        return ("quota", f"rate limited for an hour: {cause}") if too_long else None
    if step.attempts >= run.rules.max_attempts:
        tried = f"{step.kind} failed on attempt {step.attempts} of {run.rules.max_attempts}"
        return "tool_error" if on_tool else "retries_exhausted", f"{tried}: {cause}"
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


def _charge(run: Run, step: Step, steps: int) -> None:
    if called := run.call_of(step):
        run.steps_used += steps
        field = f"{called}_calls"
        run.usage = run.usage.model_copy(update={field: getattr(run.usage, field) + steps})


def _label(run: Run, step: Step) -> dict[str, Any]:
    if critic := run.critic_of(step):
        return {"step": step.kind, "critic": critic[0]}
    if step.traits.calls == "tool":
        return {"step": step.kind, "tool": actions.pending(run, step.index).name}
    return {"step": step.kind}
