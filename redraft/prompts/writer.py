"""The words given to the writer: the brief, a rewrite, a fresh start and a retry."""

from collections.abc import Sequence
from dataclasses import dataclass

from redraft.checks import describe
from redraft.prompts.context import Context, bullets, paragraphs, quoted
from redraft.schemas.calls import Turn, UserTurn
from redraft.schemas.checks import Check
from redraft.schemas.recipe import Role
from redraft.schemas.result import Review
from redraft.schemas.state import Problem


@dataclass(frozen=True)
class Earlier:
    """What a rewrite knows of the drafts before it."""

    reviews: Sequence[Review]
    text: str | None
    """The draft to revise. None on a fresh start."""
    fresh: bool = False
    """True with a text: the attempts so far are dropped, and the text is the caller's own."""


def brief(context: Context, role: Role, extra: dict[str, str] | None = None) -> str:
    """The task, the inputs and the checks in words. Critics are given the same."""
    return paragraphs(context.request(role.prompt, extra), rules(context.checks))


def rules(checks: Sequence[Check]) -> str:
    return f"Requirements:\n{bullets([describe(check) for check in checks])}" if checks else ""


def opening(context: Context, role: Role, earlier: Earlier | None, notes: str = "") -> list[Turn]:
    """The turns up to the writer's first reply. The last is a user turn; `notes` joins the brief."""
    if earlier is None:
        return [UserTurn(text=paragraphs(brief(context, role), notes))]
    wrong = faults(earlier.reviews)
    parts = [brief(context, role, {"draft": earlier.text or "", "feedback": wrong}), notes]
    if earlier.text is not None and not context.places(role.prompt, "draft"):
        parts.append(f"This is the current draft:\n{quoted('draft', earlier.text)}")
    if wrong and not context.places(role.prompt, "feedback"):
        heading = "An earlier attempt had these faults" if earlier.fresh else "Its faults"
        parts.append(f"{heading}:\n{wrong}")
    if earlier.text is None:
        parts.append("Write it anew, without those faults. Reply with the text alone.")
    else:
        parts.append("Rewrite it to fix every fault. Reply with the new text alone.")
    return [UserTurn(text=paragraphs(*parts))]


def faults(reviews: Sequence[Review]) -> str:
    lines = []
    for review in reviews:
        if review.kind == "note" or (not review.passed and review.kind != "repeat"):
            unmet = f" Not met: {'; '.join(review.unmet)}" if review.unmet else ""
            lines.append(review.feedback + unmet)
    return bullets(lines)


def retry_note(problem: Problem | None) -> str:
    """Only faults of the reply are told; a network failure is nothing a model can mend."""
    if problem is None or problem.kind not in ("unusable", "cut_off"):
        return ""
    fix = "Make it much shorter." if problem.kind == "cut_off" else "Try again."
    return f"Your last reply could not be used: {problem.cause.rstrip('.')}. {fix}"
