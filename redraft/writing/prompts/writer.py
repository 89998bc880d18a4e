"""The words given to the writer: the brief, a rewrite, a fresh start and a retry.

Tuned on the local model, which heeds the last lines most, and copies what it is shown: tags around
a draft, the bullets of a list of rules, and above all the draft itself.
"""

from collections.abc import Sequence

from redraft.checks.registry import traits
from redraft.checks.rules import describe
from redraft.schemas.calls import ModelTurn, Turn, UserTurn
from redraft.schemas.checks import Check, LengthCheck
from redraft.schemas.recipe import Role
from redraft.schemas.result import Review
from redraft.writing.prompts.context import Context, bullets, paragraphs

_REWRITE = "Rewrite it to fix every fault. Reply with the new text alone."


def brief(context: Context, role: Role, extra: dict[str, str] | None = None) -> str:
    """The task, the inputs and the checks in words. Critics are given the same."""
    return paragraphs(context.request(role.prompt, extra), rules(context, context.checks))


def rules(context: Context, checks: Sequence[Check]) -> str:
    return "\n".join(dict.fromkeys(describe(check, small=context.small) for check in checks))


def rewrite(
    context: Context, role: Role, reviews: list[Review], draft: str | None, notes: str, fresh: bool
) -> list[Turn]:
    """The turns up to the writer's reply. `draft` is the draft to revise, which on a `fresh` start
    is None or the caller's own. `notes` joins the brief."""
    wrong = faults(reviews)
    extra = {"draft": draft or "", "feedback": wrong}
    if context.places(role.prompt, "feedback"):
        wrong = ""
    failed = {review.check for review in reviews if not review.passed}
    broken = [check for index, check in enumerate(context.checks) if index in failed]

    if draft is None:
        kept = [check for check in context.checks if check not in broken]
        short = context.small and any(traits(check).favours_brevity for check in broken)
        short = short and not any(map(_asks_for_length, context.checks))
        ask = "Keep your response as short as the task allows." if short else "Write it anew."
        text = paragraphs(
            context.request(role.prompt, extra),
            notes,
            wrong and f"An earlier attempt was rejected:\n{wrong}",
            f"{ask}\n{rules(context, [*kept, *broken])}".strip(),
        )
        return [UserTurn(text=text)]

    first = paragraphs(brief(context, role, extra), notes)
    heading = "An earlier rewrite of it was rejected" if fresh else "That draft has faults"
    ask = paragraphs(
        wrong and f"{heading}:\n{wrong}",
        f"{_REWRITE}\n{rules(context, broken)}".strip(),
    )
    if context.places(role.prompt, "draft"):
        return [UserTurn(text=paragraphs(first, ask))]
    # As a turn of its own the draft needs no tags, and the brief is a prefix that servers cache.
    return [UserTurn(text=first), ModelTurn(text=draft), UserTurn(text=ask)]


def _asks_for_length(check: Check) -> bool:
    """A count of lines or bullets is about form, and short ones meet it as well."""
    if not isinstance(check, LengthCheck):
        return False
    return bool(check.min) and check.unit not in ("lines", "bullets")


def faults(reviews: Sequence[Review]) -> str:
    return bullets(
        review.feedback + (f" Not met: {'; '.join(review.unmet)}" if review.unmet else "")
        for review in reviews
        if review.kind == "note" or review.faults
    )
