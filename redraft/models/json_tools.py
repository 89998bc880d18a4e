"""Tool calls for models that have none: the reply is JSON, either one call or the answer.

Such models tend to be small. They answer from memory, repeat calls and overflow their context, so
the schema leaves out whichever choice cannot be right.
"""

import json
import re
from functools import partial
from typing import Any

from redraft.checks.wrappers import without_reasoning
from redraft.models.replies import Answer, loads
from redraft.schemas import calls
from redraft.text.markup import unfence

_BEFORE = "You have used no tool yet. If one can find out or do what is asked, use it now."
_AFTER = "If that is enough, give your answer now. Use a tool only for something new."
_LAST = "Give your answer now, from these results."
_dumps = partial(json.dumps, ensure_ascii=False)


def to_plain(call: calls.ModelCall, room: int | None = None) -> calls.ModelCall:
    """The conversation with no native tools in it. `room` bounds the results' characters."""
    answers = [pair for t in call.turns if isinstance(t, calls.ToolTurn) for pair in t.answers]
    actions = {(made.name, _dumps(made.arguments), result.text) for made, result in answers}
    size = sum(len(result.text) for _, result in answers)
    share = min(1.0, room / size) if room and size else 1.0
    tools = call.tools if share == 1 and len(actions) == len(answers) else []

    definitions: dict[str, Any] = {}
    choices = [
        calls.object_of(
            tool={"type": "string", "enum": [tool.name]},
            arguments=_nested(tool.parameters, tool.name, definitions),
        )
        for tool in tools
    ]
    if not (tools and call.needs_tool):
        answer = call.response_schema or {"type": "string"}
        choices.append(calls.object_of(answer=_nested(answer, "answer", definitions)))
    schema = {"anyOf": choices, **({"$defs": definitions} if definitions else {})}

    *turns, last = (_plain_turn(turn, share) for turn in call.turns)
    assert isinstance(last, calls.UserTurn)
    advice = _LAST if not tools else _AFTER if answers else _BEFORE
    return calls.ModelCall(
        system=f"{call.system}\n\n{_manual(call)}".lstrip(),
        turns=[*turns, calls.UserTurn(text=f"{last.text}\n\n{advice}")],
        attachments=call.attachments,
        response_schema=schema,
        params=call.params,
        default_limit=call.default_limit,
        default_thinking=call.default_thinking,
    )


def read_plain(call: calls.ModelCall, answer: Answer) -> None:
    """Make the reply to `to_plain(call)` into what it means."""
    text = answer.turn.text.strip()
    if not (text.startswith("{") and text.endswith("}")):
        text = without_reasoning(text).strip()
    reply = loads(unfence(text))
    if isinstance(reply, dict) and isinstance(reply.get("tool"), str):
        made = calls.ToolCall(name=reply["tool"], arguments=reply.get("arguments", {}))
        answer.turn = calls.ModelTurn(calls=[made])
    elif isinstance(reply, dict) and (given := reply.get("answer")) is not None:
        answer.turn = calls.ModelTurn(text=given if isinstance(given, str) else _dumps(given))
    elif call.tools:  # Otherwise it can only be the answer.
        answer.fault = "unusable", 'the reply was not a JSON object with either "tool" or "answer"'


def applies(call: calls.ModelCall) -> bool:
    return bool(call.tools) or any(isinstance(turn, calls.ToolTurn) for turn in call.turns)


def _manual(call: calls.ModelCall) -> str:
    # An answer's choices may change with each result, and a changed prompt is read again in full.
    schema = call.response_schema
    answer = _sketch(schema, choices=False) if schema else '"<a sentence or more>"'
    forms = [*map(_entry, call.tools), f'To give your final answer:\n{{"answer": {answer}}}']
    return "\n\n".join(["Reply with one JSON object, in one of these forms.", *forms])


def _entry(tool: calls.ToolSpec) -> str:
    form = f'{{"tool": "{tool.name}", "arguments": {_sketch(tool.parameters)}}}'
    required = tool.parameters.get("required", ())
    optional = [name for name in tool.parameters.get("properties", ()) if name not in required]
    note = f"\nYou may leave out: {', '.join(optional)}." if optional else ""
    return f"The tool {tool.name}: {tool.description}\n{form}{note}"


def _sketch(schema: Any, choices: bool = True) -> str:
    """A value's form. A small model follows that better than it follows a JSON Schema."""
    if not isinstance(schema, dict) or schema.keys() & {"$defs", "definitions"}:
        return f"<JSON that fits {_dumps(schema)}>"
    if isinstance(schema.get("anyOf"), list):
        return " or ".join(dict.fromkeys(_sketch(each, choices) for each in schema["anyOf"]))
    if isinstance(schema.get("enum"), list) and choices:
        return " or ".join(map(_dumps, schema["enum"]))
    if schema.get("type") == "object":
        fields = schema.get("properties", {}).items()
        members = ", ".join(f"{_dumps(name)}: {_sketch(each, choices)}" for name, each in fields)
        return f"{{{members}}}"
    if schema.get("type") == "array":
        return f"[{_sketch(schema.get('items', {}), choices)}, ...]"
    if schema.get("type") == "string":
        return _dumps(f"<{schema.get('description') or 'text'}>")
    return f"<JSON that fits {_dumps(schema)}>"


def _plain_turn(turn: calls.Turn, share: float) -> calls.Turn:
    if isinstance(turn, calls.ModelTurn) and turn.calls:
        made = [_dumps({"tool": call.name, "arguments": call.arguments}) for call in turn.calls]
        return calls.ModelTurn(text="\n".join(made))
    if isinstance(turn, calls.ToolTurn):
        results = [
            f"{'Error from' if result.is_error else 'Result of'} {call.name}:\n"
            + result.text[: max(int(len(result.text) * share), 200)]
            for call, result in turn.answers
        ]
        return calls.UserTurn(text="\n\n".join([*results, turn.note]).rstrip())
    return turn


def _nested(schema: dict[str, Any], owner: str, definitions: dict[str, Any]) -> Any:
    """References start at the root, so a nested schema's definitions must move there."""

    def moved(node: dict[str, Any]) -> dict[str, Any]:
        if isinstance(reference := node.get("$ref"), str):
            node["$ref"] = re.sub(r"^#/(\$defs|definitions)/", f"#/$defs/{owner}-", reference)
        return node

    nested = json.loads(_dumps(schema), object_hook=moved)
    nested.pop("$schema", None)
    for table in ("$defs", "definitions"):
        definitions.update({f"{owner}-{k}": v for k, v in nested.pop(table, {}).items()})
    return nested
