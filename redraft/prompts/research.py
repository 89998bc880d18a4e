"""The words given to a writer whose output is findings."""

from redraft.prompts import writer
from redraft.prompts.context import Context, bullets, paragraphs
from redraft.schemas.calls import Turn, UserTurn
from redraft.schemas.findings import Findings
from redraft.schemas.recipe import Role

_FORMAT = """\
When you have searched enough, reply with a JSON object {"findings": [...]}. Each finding has:
- "subquery": the subquery it answers, word for word.
- "claim": one fact, in your words.
- "source": the URL or file, exactly as a tool gave it.
- "quotation": the words of that source which support the claim, copied exactly.
A finding whose quotation is not in its source is thrown away."""


def opening(
    context: Context, role: Role, earlier: writer.Earlier | None, so_far: Findings, notes: str
) -> list[Turn]:
    """Merged findings stay even on a fresh start, so only new ones are asked for."""
    known = bullets([f"{finding.claim} ({finding.source})" for finding in so_far.findings])
    gaps = writer.faults(earlier.reviews) if earlier else ""
    planned = context.plan and context.plan.subqueries
    text = paragraphs(
        writer.brief(context, role, {"draft": known, "feedback": gaps}),
        "" if planned else f"Subqueries:\n{bullets(context.subqueries)}",
        notes,
        known and f"Already found, and kept; do not repeat these:\n{known}",
        gaps and f"Search for what is still missing:\n{gaps}",
        _FORMAT,
    )
    return [UserTurn(text=text)]
