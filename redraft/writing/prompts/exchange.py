"""The words around a writer's tools."""

import json
from collections.abc import Sequence

from redraft.schemas.calls import ASK_TOOL, ToolCall, ToolResult, ToolSpec, ToolTurn, Turn, UserTurn
from redraft.writing.prompts.context import paragraphs, quoted

RECALLED_CHARS = 12_000

ASK = ToolSpec(
    name=ASK_TOOL,
    description="Ask the requester one question. Only for what you need and cannot find out.",
    parameters={
        "type": "object",
        "properties": {"question": {"type": "string", "minLength": 1}},
        "required": ["question"],
    },
)


def steps_note(left: int, offered: bool) -> str:
    if not offered:
        return f"Steps left: {max(left, 1)}. No tool can be used now; give your answer."
    return f"Steps left: {left}. Each reply of yours and each tool call uses one."


def recalled(results: Sequence[tuple[ToolCall, ToolResult]]) -> str:
    """What tools gave for earlier drafts, newest kept, so that a rewrite need not ask again."""
    parts: list[str] = []
    room = RECALLED_CHARS
    for call, result in reversed(results):
        if room > 0:
            arguments = json.dumps(call.arguments, ensure_ascii=False)
            parts.insert(
                0, f"{call.name}({arguments}) gave:\n{quoted('result', result.text[:room])}"
            )
            room -= len(result.text)
    return paragraphs(*parts)


def with_note(turns: list[Turn], note: str) -> list[Turn]:
    """Add to the last turn, which is the user's or the tools'."""
    *before, last = turns
    if isinstance(last, ToolTurn):
        return [*before, last.model_copy(update={"note": note})]
    return [*before, UserTurn(text=paragraphs(last.text, note))] if note else turns
