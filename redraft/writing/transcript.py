"""A model call as people read it."""

import json
from collections.abc import Sequence
from typing import Any

from redraft.schemas.calls import ModelCall, ModelTurn, ToolCall, ToolTurn
from redraft.schemas.transcript import Message


def messages_of(call: ModelCall) -> list[Message]:
    messages = [Message(role="system", text=call.system)] if call.system else []
    for turn in call.turns:
        if isinstance(turn, ModelTurn):
            messages.append(message_of(turn))
        elif isinstance(turn, ToolTurn):
            for made, result in turn.answers:
                messages.append(Message(role="tool", text=result.text, tool_calls=[made]))
            messages += [Message(role="user", text=turn.note)] if turn.note else []
        else:
            messages.append(Message(role="user", text=turn.text))
    return messages


def message_of(turn: ModelTurn) -> Message:
    return Message(role="model", text=turn.text, tool_calls=turn.calls)


def options_of(call: ModelCall) -> dict[str, Any]:
    options = {
        "params": call.params.model_dump(exclude_none=True),
        "tools": [
            tool.model_dump(include={"name", "description", "parameters"}) for tool in call.tools
        ],
        "attachments": [
            {"name": file.name, "media_type": file.media_type, "size": len(file.data)}
            for file in call.attachments
        ],
        "response_schema": call.response_schema,
        "json_mode": call.json_mode,
        "grammar": call.grammar,
    }
    return {name: value for name, value in options.items() if value}


def as_one_text(messages: Sequence[Message]) -> str:
    return "\n\n".join(f"[{message.role}]\n{body_of(message)}" for message in messages)


def body_of(message: Message) -> str:
    calls = [_written(call) for call in message.tool_calls]
    parts = [*calls, message.text] if message.role == "tool" else [message.text, *calls]
    return "\n".join(filter(None, parts))


def _written(call: ToolCall) -> str:
    return f"{call.name}({json.dumps(call.arguments, ensure_ascii=False)})"
