"""The writer proposes tool calls and questions; this decides which of them happen, and when."""

from typing import Literal

from redraft.dispatcher import budget, closing, drafting, repeats
from redraft.dispatcher.signals import Proposed, Vetted
from redraft.dispatcher.transition import Transition
from redraft.schemas.calls import ASK_TOOL, ToolCall, ToolResult
from redraft.schemas.records import CALL, RESULT, TURN, StoredCall, StoredResult, StoredTurn
from redraft.schemas.state import PendingCall, Run, Step

FORBIDDEN_CALLS = 2
NO_STEPS = "Not run: too few steps are left. Answer now with what you have."


def pending(run: Run, number: int) -> PendingCall:
    return next(call for call in run.pending if call.number == number)


def take_proposal(move: Transition, step: Step, proposal: Proposed) -> None:
    run = move.run
    run.turns += 1
    move.write(TURN, run.turns, StoredTurn(turn=proposal.turn, first_call=run.calls + 1))
    move.emit("tools.proposed", names=[call.name for call in proposal.turn.calls])
    refusals = [
        _admit(move, call, vetted)
        for call, vetted in zip(proposal.turn.calls, proposal.vetted, strict=True)
    ]
    # A turn in which nothing could be run is a failed attempt.
    run.refused_turns = step.attempts if all(refusals) else 0
    if run.forbidden_calls >= FORBIDDEN_CALLS:
        names = [
            c.name for c, v in zip(proposal.turn.calls, proposal.vetted, strict=True) if not v.spec
        ]
        closing.end(move, "policy", f"a second call to a tool that was not offered: {names[-1]}")
    elif run.refused_turns >= run.rules.max_attempts:
        tried = f"{step.kind} failed on attempt {step.attempts} of {run.rules.max_attempts}"
        closing.end(move, "retries_exhausted", f"{tried}: {refusals[-1]}")
    else:
        proceed(move)


def _admit(move: Transition, call: ToolCall, vetted: Vetted) -> str | None:
    """Queue the call, or say why it is refused."""
    run, spec = move.run, vetted.spec
    run.calls += 1
    stored = StoredCall(iteration=run.iteration, call=call)
    refusal = None
    if spec is None:
        run.forbidden_calls += 1
        refusal = f"Not run: no tool named {call.name!r} was offered. Use only the offered tools."
    elif vetted.fault:
        refusal = f"Not run: the arguments do not fit the tool's schema: {vetted.fault}"
    else:
        wait: Literal["tool", "question"] | None = "tool" if spec.needs_approval else None
        found = {"server": spec.server, "remote_name": spec.remote_name}
        if spec.name == ASK_TOOL and isinstance(call.arguments, dict):
            wait, found = "question", {"question": str(call.arguments["question"])}
        stored = stored.model_copy(update=found)
        run.pending.append(
            PendingCall(
                number=run.calls,
                name=call.name,
                action=repeats.action_of(call.name, call.arguments),
                read_only=spec.read_only,
                wait=wait,
                question=stored.question,
            )
        )
    move.write(CALL, run.calls, stored)
    if refusal:
        _record(move, run.calls, call.name, "refused", ToolResult(text=refusal, is_error=True))
    return refusal


def proceed(move: Transition) -> None:
    """Start what comes next: read-only calls together, any other alone, then the writer."""
    run = move.run
    if any(step.kind == "act" for step in run.steps):
        return
    while run.pending:
        call = run.pending[0]
        room = (
            budget.writer_room(run) > 0 if call.wait == "question" else budget.affords(run, "act")
        )
        if not room:
            settle(move, call, "refused", ToolResult(text=NO_STEPS, is_error=True))
        elif call.wait == "question" and run.rules.on_question == "stop":
            closing.open_wait(move, "question", call.number)
            closing.end(move, "input_needed", f"the writer asks: {call.question}")
            return
        elif call.wait:
            closing.wait(move, call.wait, call.number)
            return
        else:
            _start(move)
            return
    drafting.call_writer(move)


def _start(move: Transition) -> None:
    first, *rest = move.run.pending
    move.enqueue("act", first.number)
    for call in rest:
        together = first.read_only and call.read_only and not call.wait
        if not together or not budget.affords(move.run, "act"):
            return
        move.enqueue("act", call.number)


def take_result(move: Transition, step: Step, result: ToolResult) -> None:
    call = pending(move.run, step.index)
    settle(move, call, "error" if result.is_error else "done", result)
    if repeats.note_action(move.run, call.action, result.text) and not drafting.escalate(move.run):
        closing.conclude(move, "repeated_action")
    else:
        proceed(move)


def record_failure(move: Transition, step: Step, cause: str) -> None:
    settle(move, pending(move.run, step.index), "error", ToolResult(text=cause, is_error=True))


def settle(
    move: Transition,
    call: PendingCall,
    status: Literal["done", "error", "refused"],
    result: ToolResult,
) -> None:
    move.run.pending.remove(call)
    _record(move, call.number, call.name, status, result)


def _record(
    move: Transition,
    number: int,
    name: str,
    status: Literal["done", "error", "refused"],
    result: ToolResult,
) -> None:
    move.write(RESULT, number, StoredResult(status=status, result=result))
    if name != ASK_TOOL:
        move.emit("tool.called", name=name, status=status)
