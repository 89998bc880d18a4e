"""The writer proposes tool calls and questions; this decides which of them happen, and when."""

from itertools import takewhile

from redraft.dispatcher import budget, closing, drafting, repeats
from redraft.dispatcher.signals import Proposal
from redraft.dispatcher.transition import Transition
from redraft.schemas.calls import ASK_TOOL, ToolCall, ToolResult, ToolSpec
from redraft.schemas.records import CALL, RESULT, TURN, StoredCall, StoredResult, StoredTurn
from redraft.schemas.state import PendingCall, Step

FORBIDDEN_CALLS = 2
NO_STEPS = "Not run: too few steps are left. Answer now with what you have."


def take_proposal(move: Transition, step: Step, proposal: Proposal) -> None:
    run, calls = move.run, proposal.turn.calls
    run.turns += 1
    move.write(TURN, run.turns, StoredTurn(turn=proposal.turn, first_call=run.calls + 1))
    move.emit("tools.proposed", names=[call.name for call in calls])
    refusals = [
        _admit(move, call, proposal.tools.get(call.name), fault)
        for call, fault in zip(calls, proposal.faults, strict=True)
    ]
    unknown = [call.name for call in calls if call.name not in proposal.tools]
    run.forbidden_calls += len(unknown)
    # A turn in which nothing could be run is a failed attempt.
    run.refused_turns = step.attempts if all(refusals) else 0
    if run.forbidden_calls >= FORBIDDEN_CALLS:
        closing.end(move, "policy", f"a second call to a tool that was not offered: {unknown[-1]}")
    elif run.refused_turns >= run.rules.max_attempts:
        closing.end(move, "retries_exhausted", budget.out_of_attempts(run, step, refusals[-1]))
    else:
        proceed(move)


def _admit(move: Transition, call: ToolCall, spec: ToolSpec | None, fault: str) -> str:
    """Queue the call, or say why it is refused."""
    run, question = move.run, None
    refusal = fault and f"Not run: the arguments do not fit the tool's schema: {fault}"
    if spec is None:
        refusal = f"Not run: no tool named {call.name!r} was offered. Use only the offered tools."
        spec = ToolSpec(name=call.name, parameters={})
    if call.name == ASK_TOOL and isinstance(call.arguments, dict) and not refusal:
        question = str(call.arguments["question"])
    run.calls += 1
    stored = StoredCall(
        iteration=run.iteration,
        call=call,
        server=spec.server,
        remote_name=spec.remote_name,
        question=question,
    )
    move.write(CALL, run.calls, stored)
    pending = PendingCall(
        number=run.calls,
        name=call.name,
        action=repeats.action_of(call.name, call.arguments),
        read_only=spec.read_only,
        wait="question" if question else "tool" if spec.needs_approval else None,
        question=question,
    )
    run.pending.append(pending)
    if refusal:
        settle(move, pending, ToolResult(text=refusal, is_error=True), refused=True)
    return refusal


def proceed(move: Transition) -> None:
    """Start what comes next: read-only calls together, any other alone, then the writer."""
    run = move.run
    if any(step.kind == "act" for step in run.steps):
        return
    for call in list(run.pending):
        if not budget.room(run, "refine" if call.wait == "question" else "act"):
            settle(move, call, ToolResult(text=NO_STEPS, is_error=True), refused=True)
        elif call.wait:
            closing.wait(move, call.wait, call.number)
            return
        else:
            together = takewhile(lambda each: each.read_only and not each.wait, run.pending)
            for each in list(together) or [call]:
                if budget.room(run, "act"):
                    move.enqueue("act", each.number)
            return
    drafting.call_writer(move)


def take_result(move: Transition, step: Step, result: ToolResult) -> None:
    call = move.run.call(step.index)
    settle(move, call, result)
    if repeats.note_action(move.run, call.action, result.text) and not drafting.escalate(move.run):
        closing.conclude(move, "repeated_action")
    else:
        proceed(move)


def settle(move: Transition, call: PendingCall, result: ToolResult, refused: bool = False) -> None:
    stored = StoredResult(
        status="refused" if refused else "error" if result.is_error else "done", result=result
    )
    move.run.pending.remove(call)
    move.write(RESULT, call.number, stored)
    if call.name != ASK_TOOL:
        move.emit("tool.called", name=call.name, status=stored.status)
