"""`redraft show --calls`: what each attempt was sent, and what came back."""

import json
from collections.abc import Sequence

from redraft.cli.render import QUOTED
from redraft.cli.terminal import emit, emit_json, money, say
from redraft.schemas.result import FullRun
from redraft.schemas.transcript import Call, Calls, Message
from redraft.writing.transcript import body_of


def show(run: FullRun, calls: Sequence[Call], as_json: bool) -> None:
    if as_json:
        emit_json(Calls(calls=list(calls)))
    elif calls:
        emit(f"Run {run.run_id}", "bold")
        for number, call in enumerate(calls, 1):
            _show(number, call)
    if calls:
        return
    if run.usage.model_calls:
        say("Its calls were not kept: REDRAFT_KEEP_CALLS was off, or an older release made them.")
    else:
        say("It has made no model call.")


def _show(number: int, call: Call) -> None:
    step = f"{call.step} by {call.critic}" if call.critic else call.step
    emit()
    emit(f"Call {number}: {step}, iteration {call.iteration}, attempt {call.attempt}", "bold")
    facts = [call.model, f"{call.started_at.astimezone():%Y-%m-%d %H:%M:%S}"]
    if call.seconds is not None:
        tokens = f"{call.input_tokens:,} tokens in, {call.output_tokens:,} out"
        facts += [f"{call.seconds:.2f} s", tokens, f"cost {money(call.cost_usd)}"]
    emit(", ".join(facts), "dim")
    for name, value in call.options.items():
        emit(f"{name}: {json.dumps(value, ensure_ascii=False)}", "dim")
    # Not wrapped: the lines are the ones that the model saw.
    for message in call.messages:
        emit(f"{message.role.capitalize()}:", "dim")
        emit(body_of(message), indent=QUOTED)
    if call.reply is not None:
        emit("Reply:", "dim")
        reply = Message(role="model", text=call.reply, tool_calls=call.tool_calls)
        emit(body_of(reply), indent=QUOTED)
    if call.error:
        emit(f"Failed: {call.error}", "bad", wrap=True)
    elif call.seconds is None:
        emit("No reply was recorded: the call is under way, or its worker died.", "warn")
