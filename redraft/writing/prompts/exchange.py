"""The words around a writer's tools, and those that tell a model why it is asked again."""

from redraft.schemas.calls import ASK_TOOL, Failure, ToolSpec, ToolTurn, Turn, UserTurn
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
        return f"Steps left: {left}. No tool can be used now; give your answer."
    return f"Steps left: {left}. Each reply of yours and each tool call uses one."


def recalled(results: list[tuple[str, str]]) -> str:
    """What tools gave for earlier drafts, newest kept, so that a rewrite need not ask again."""
    parts: list[str] = []
    room = RECALLED_CHARS
    for call, result in reversed(results):
        if room > 0:
            parts.insert(0, f"{call} gave:\n{quoted('result', result[:room])}")
            room -= len(result)
    return paragraphs(*parts)


def with_notes(turns: list[Turn], problem: Failure | None, note: str) -> list[Turn]:
    """Add to the last turn, which is the user's or the tools'. Of a `problem` with the attempt
    before, only a fault of its reply is told: a network failure is nothing a model can mend."""
    if problem and problem.kind in ("unusable", "cut_off"):
        fix = "Make it much shorter." if problem.kind == "cut_off" else "Try again."
        note = f"Your last reply could not be used: {problem.cause.rstrip('.')}. {fix} {note}"
    *before, last = turns
    if isinstance(last, ToolTurn):
        return [*before, last.model_copy(update={"note": note.strip()})]
    return [*before, UserTurn(text=paragraphs(last.text, note.strip()))] if note else turns
