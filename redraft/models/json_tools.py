"""Tool calls for models that have none: the reply is JSON, either one call or the answer."""

import json
from typing import Any

from redraft.models.replies import loads
from redraft.schemas.calls import ModelCall, ModelTurn, ToolCall, ToolTurn, Turn, UserTurn


def to_plain(call: ModelCall) -> ModelCall:
    """The same conversation with no native tools, calls or results in it."""
    turns = [_plain_turn(turn) for turn in call.turns]
    if not call.tools:
        return call.model_copy(update={"turns": turns})
    definitions: dict[str, Any] = {}
    choices = [
        _object(
            tool={"type": "string", "enum": [tool.name]},
            arguments=_nested(tool.parameters, tool.name, definitions),
        )
        for tool in call.tools
    ]
    answer = call.response_schema or {"type": "string"}
    choices.append(_object(answer=_nested(answer, "answer", definitions)))
    schema = {"anyOf": choices, **({"$defs": definitions} if definitions else {})}
    system = f"{call.system}\n\n{_manual(call)}".lstrip()
    return ModelCall(system=system, turns=turns, response_schema=schema)


def from_plain(call: ModelCall, turn: ModelTurn) -> ModelTurn:
    """What the reply to `to_plain(call)` means. Raises ValueError in words."""
    if not call.tools:
        return turn
    text = turn.text.strip()
    if text.startswith("```") and text.endswith("```"):
        text = text[3:-3].removeprefix("json")
    try:
        reply = loads(text)
    except ValueError:
        reply = None
    if isinstance(reply, dict) and isinstance(reply.get("tool"), str):
        return ModelTurn(calls=[ToolCall(name=reply["tool"], arguments=reply.get("arguments", {}))])
    if isinstance(reply, dict) and reply.get("answer") is not None:
        answer = reply["answer"]
        return ModelTurn(text=answer if isinstance(answer, str) else _dumps(answer))
    raise ValueError('the reply was not a JSON object with either "tool" or "answer"')


def _manual(call: ModelCall) -> str:
    tools = "\n".join(
        f"- {tool.name}: {tool.description} Arguments: {_dumps(tool.parameters)}"
        for tool in call.tools
    )
    answer = _dumps(call.response_schema) if call.response_schema else "a string"
    return (
        f"You have these tools:\n{tools}\n\n"
        "Reply with one JSON object and nothing else.\n"
        'To use a tool: {"tool": NAME, "arguments": {...}}\n'
        f'When you have what you need: {{"answer": ANSWER}}, where ANSWER is {answer}'
    )


def _plain_turn(turn: Turn) -> Turn:
    if isinstance(turn, ModelTurn) and turn.calls:
        calls = [_dumps({"tool": call.name, "arguments": call.arguments}) for call in turn.calls]
        return ModelTurn(text="\n".join(calls))
    if isinstance(turn, ToolTurn):
        results = [
            f"{'Error from' if result.is_error else 'Result of'} {call.name}:\n{result.text}"
            for call, result in turn.answers
        ]
        return UserTurn(text="\n\n".join([*results, turn.note]).rstrip())
    return turn


def _object(**properties: Any) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def _nested(schema: dict[str, Any], owner: str, definitions: dict[str, Any]) -> Any:
    """References start at the root, so a nested schema's definitions must move there."""

    def moved(node: Any) -> Any:
        if isinstance(node, list):
            return [moved(item) for item in node]
        if not isinstance(node, dict):
            return node
        node = {name: moved(value) for name, value in node.items()}
        if isinstance(reference := node.get("$ref"), str):
            for table in ("#/$defs/", "#/definitions/"):
                if reference.startswith(table):
                    node["$ref"] = f"#/$defs/{owner}-{reference.removeprefix(table)}"
        return node

    nested = moved(schema)
    nested.pop("$schema", None)
    for table in ("$defs", "definitions"):
        definitions.update({f"{owner}-{k}": v for k, v in nested.pop(table, {}).items()})
    return nested


def _dumps(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
