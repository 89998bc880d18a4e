"""The rules of the loop, as one pure function. It does no I/O and reads no clock."""

from redraft.dispatcher import actions, attempts, closing, drafting, notices, people
from redraft.dispatcher import signals as s
from redraft.dispatcher.transition import Transition
from redraft.schemas.calls import Failure, ToolResult, Verdict
from redraft.schemas.records import Caller
from redraft.schemas.result import Plan
from redraft.schemas.state import Run


def advance(run: Run, signal: s.Signal, now: float) -> Transition | None:
    """What `signal` makes of `run`, or None if it is stale. `run` itself is left as it was."""
    move = Transition(run, now)
    match signal:
        case s.Start():
            drafting.start(move, signal.draft)
        case s.Claim():
            attempts.claim(move, signal)
        case s.Outcome():
            _take_outcome(move, signal)
        case s.Replied():
            people.take_reply(move, signal)
        case s.Release():
            closing.expire(move)
            closing.release(move, signal.place)
        case Caller():
            notices.subscribe(move, signal)
        case s.Cancel() if not run.ended:
            closing.end(move, "cancelled")
        case s.Tick():
            closing.expire(move)
    return move if move.run != run else None


def _take_outcome(move: Transition, outcome: s.Outcome) -> None:
    step = move.run.step(outcome.step, outcome.ticket)
    if step is None or step.owner is None or outcome.owner not in (None, step.owner):
        # A reply that comes after its step was given up changes nothing, but it was billed.
        if outcome.spend and (key := (outcome.step, outcome.ticket)) in move.run.abandoned:
            move.run.abandoned.remove(key)
            attempts.count(move, outcome.spend)
        return
    move.finish(step)
    move.trusted_at = outcome.trusted_at
    if outcome.spend:
        attempts.count(move, outcome.spend)
    match product := outcome.product:
        case _ if step.traits.notice:
            notices.take_outcome(move, step, outcome.failure)
        case Failure():
            attempts.fail(move, step, product, outcome.excused)
        case Plan():
            drafting.take_plan(move, product)
        case s.Checked() if move.run.closing:
            closing.take_composed(move, step, product)
        case s.Checked():
            drafting.take_draft(move, step, product)
        case Verdict():
            drafting.take_verdict(move, step, product)
        case s.Proposal():
            actions.take_proposal(move, step, product)
        case ToolResult():
            actions.take_result(move, step, product)
        case s.Replied():
            people.take_vetted(move, product)
    if outcome.spend and move.events:  # the first event is the one that reports the call
        move.events[0].data.update(outcome.spend, **({"shaped": True} if outcome.shaped else {}))
