"""Noting what one attempt sent to its model, and what came back."""

import time
from contextlib import suppress
from datetime import date
from functools import cache
from typing import Any

from redraft.dispatcher.signals import Outcome
from redraft.errors import Unavailable
from redraft.models.dialects import Send
from redraft.models.replies import Answer
from redraft.models.target import Target
from redraft.schemas.calls import Message, ModelCall, ModelTurn, Spend, ToolTurn
from redraft.schemas.records import DRAFT
from redraft.store.calls import Attempt
from redraft.store.connection import Command
from redraft.store.runs import Claimed
from redraft.tasks.runtime import Runtime, log


@cache
def _warn_once(model: str, day: date) -> None:
    log.warning("model_retiring", extra={"model": model, "outcome": f"retires on {day}"})


class Witness:
    def __init__(self, runtime: Runtime, claimed: Claimed) -> None:
        self._runtime, self._run, self._step = runtime, claimed.stored.run, claimed.step
        self._records, self._started_at = claimed.records, claimed.at
        self.sent: ModelCall | None = None
        self.reply: Message | None = None
        self._attempt: Attempt | None = None
        self._seconds = 0.0

    def send(self, send: Send, target: Target, call: ModelCall) -> Answer:
        """If a server refuses a call's form and it is sent again, the last form is what counts."""
        self.sent = call
        if self._runtime.settings.keep_calls:
            self._note_prompt(target, call)
        started = time.monotonic()
        try:
            answer = send(target, call)
        finally:
            self._seconds = time.monotonic() - started
        self.reply = _message_of(answer.turn)
        if answer.retires_at:
            _warn_once(target.config.model, day := answer.retires_at.date())
            with suppress(Unavailable):  # each time, so that it lapses once the model is not used
                self._runtime.store.fleet.note_retirement(target.config.model, day)
        return answer

    def commands(self, outcome: Outcome) -> list[Command]:
        """To commit with the outcome."""
        if (attempt := self._attempt) is None:
            return []
        spend = outcome.spend or Spend()
        attempt.facts |= spend.model_dump() | {"model": spend.model or attempt.facts["model"]}
        attempt.facts["seconds"] = round(self._seconds, 3)
        if self.reply is not None:  # as a message, since the next prompt may well repeat it
            attempt.facts["answer"] = attempt.part(self.reply)
        if outcome.failure:
            attempt.facts["error"] = outcome.failure.cause
        return [self._runtime.store.calls.noting(self._run.id, self._step, attempt)]

    def _note_prompt(self, target: Target, call: ModelCall) -> None:
        """Before the call, so that the prompt is known even if this worker dies of it."""
        run, step = self._run, self._step
        draft = self._records.find(DRAFT, step.iteration)
        attempt = self._attempt = Attempt(_options_of(call), messages_of(call), draft)
        attempt.facts |= run.label(step) | {"iteration": step.iteration}
        attempt.facts |= {"started_at": self._started_at, "model": target.config.model}
        with suppress(Unavailable):
            self._runtime.store.calls.note(run.id, step, attempt)


def messages_of(call: ModelCall) -> list[Message]:
    messages = [Message(role="system", text=call.system)] if call.system else []
    for turn in call.turns:
        if isinstance(turn, ModelTurn):
            messages.append(_message_of(turn))
        elif isinstance(turn, ToolTurn):
            for made, result in turn.answers:
                messages.append(Message(role="tool", text=result.text, tool_calls=[made]))
            messages += [Message(role="user", text=turn.note)] if turn.note else []
        else:
            messages.append(Message(role="user", text=turn.text))
    return messages


def _message_of(turn: ModelTurn) -> Message:
    return Message(role="model", text=turn.text, tool_calls=turn.calls)


def _options_of(call: ModelCall) -> dict[str, Any]:
    sent = {"name", "description", "parameters"}
    options = {
        "params": call.params.model_dump(exclude_none=True),
        "tools": [tool.model_dump(include=sent) for tool in call.tools],
        "attachments": [
            {"name": file.name, "media_type": file.media_type, "size": len(file.data)}
            for file in call.attachments
        ],
        "response_schema": call.response_schema,
        "json_mode": call.json_mode,
        "grammar": call.grammar,
    }
    return {name: value for name, value in options.items() if value}
