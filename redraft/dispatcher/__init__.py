"""The rules of the loop, as one pure function. It does no I/O and reads no clock."""

from redraft.dispatcher import (
    actions,
    attempts,
    closing,
    drafting,
    notices,
    people,
    repeats,
    sampling,
)
from redraft.dispatcher import signals as s
from redraft.dispatcher.transition import Transition
from redraft.schemas.records import DRAFT
from redraft.schemas.state import Output, Run, Step

__all__ = ["Transition", "advance"]


def advance(run: Run, signal: s.Signal, now: float) -> Transition | None:
    """What `signal` makes of `run`, or None if it is stale. `run` itself is left as it was."""
    move = Transition(run, now)
    match signal:
        case s.Start():
            _start(move, signal.draft)
        case s.Claim():
            attempts.claim(move, signal)
        case s.Outcome():
            move.trusted_at = signal.trusted_at
            _take_outcome(move, signal)
        case s.Replied():
            people.take_reply(move, signal)
        case s.Release():
            closing.expire(move)
            closing.release(move, signal.place)
        case s.Subscribe():
            notices.subscribe(move, signal.caller)
        case s.Cancel() if not run.ended:
            closing.end(move, "cancelled")
        case s.Tick() if not run.ended:
            closing.expire(move)
    return move if move.run != run else None


def _start(move: Transition, draft: str | None) -> None:
    run = move.run
    run.created_at = move.now
    move.emit("run.created", recipe=run.recipe_name)
    if draft is not None:
        move.write(DRAFT, 1, draft)
    if run.announces:
        closing.end(move, "answered")
    elif run.closing:  # it carries on from a run whose wait expired
        sampling.line_up_again(run, move.now)
        closing.wait(move, "approval")
    else:
        if draft is not None and run.rules.carried:  # so that no ending can lose the text
            mark = repeats.fingerprint(draft)
            run.output = Output(
                record="draft", number=1, iteration=None, reviewed=None, fingerprint=mark
            )
        drafting.begin(move)


def _take_outcome(move: Transition, outcome: s.Outcome) -> None:
    step = move.run.step(outcome.step, outcome.ticket)
    if step is None or step.owner is None or outcome.owner not in (None, step.owner):
        attempts.count_late(move, outcome)
        return
    move.finish(step)
    if step.traits.notice:
        notices.take_outcome(move, step, outcome)
    else:
        attempts.count(move, outcome.spend)
        first = len(move.events)
        _take_work(move, step, outcome)
        if outcome.spend:  # the first event is the one that reports the call
            move.events[first].data.update(outcome.spend)
        if outcome.shaped:
            move.events[first].data["shaped"] = True


def _take_work(move: Transition, step: Step, outcome: s.Outcome) -> None:
    match outcome:
        case s.Failed():
            attempts.fail(move, step, outcome)
        case s.Planned():
            drafting.take_plan(move, outcome.plan)
        case s.Drafted():
            drafting.take_draft(move, outcome)
        case s.EditJudged():
            people.take_vetted(move, outcome)
        case s.Verified() if step.index:
            closing.take_verified(move, outcome)
        case s.Verified():
            drafting.take_verified(move, outcome)
        case s.Judged():
            drafting.take_verdict(move, step, outcome.verdict)
        case s.Proposed():
            actions.take_proposal(move, step, outcome)
        case s.Acted():
            actions.take_result(move, step, outcome.result)
        case s.Composed():
            closing.take_composed(move, step, outcome)
