"""The words given to the writer: the brief, a rewrite, a fresh start and a request for edits.

A rewrite is tuned on the local model, which heeds the last lines most, and copies what it is shown:
tags around a draft, the bullets of a list of rules, and above all the draft itself.
"""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import Any

from redraft.checks.registry import traits
from redraft.checks.rules import describe
from redraft.checks.wording import quote
from redraft.schemas.calls import ModelTurn, Turn, UserTurn, object_of
from redraft.schemas.checks import Check, LengthCheck
from redraft.schemas.recipe import Role
from redraft.schemas.result import Review
from redraft.writing.edits import json_values
from redraft.writing.prompts.context import Context, bullets, paragraphs, quoted

_REWRITE = "Rewrite it to fix every fault. Reply with the new text alone."

_HOW = """\
Do not write the text again. Reply with the edits alone, as JSON:
{"edits": [{"find": "the words to change", "replace": "what they become"}]}
Copy each "find" exactly from the text, line breaks included. It must occur there exactly once, so \
add neighbouring words until it does, but keep it short. Edits must not overlap. To insert, find \
the words beside the place and repeat them in "replace". Any rules above are for the edited text."""

_IN_JSON = """\
The text is JSON, and only its values can be edited. Give "find" and "replace" as the value reads, \
without its quotation marks or escapes. An edit's "field" is null, or the path of the one value to \
look in, such as "items.0.name"."""

_PASSAGE_END = re.compile(r"(?<=[\n。])|(?<=[.!?] )")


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
        # A count of lines or bullets is about form, and short ones meet it as well.
        minimums = {c.unit for c in context.checks if isinstance(c, LengthCheck) and c.min}
        short = context.small and any(traits(check).favours_brevity for check in broken)
        short = short and minimums <= {"lines", "bullets"}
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
    mend = f"{_REWRITE}\n{rules(context, broken)}".strip()
    ask = paragraphs(wrong and f"{heading}:\n{wrong}", mend)
    if context.places(role.prompt, "draft"):
        return [UserTurn(text=paragraphs(first, ask))]
    # As a turn of its own the draft needs no tags, and the brief is a prefix that servers cache.
    return [UserTurn(text=first), ModelTurn(text=draft), UserTurn(text=ask)]


def faults(reviews: Sequence[Review]) -> str:
    return bullets(
        review.feedback + (f" Not met: {'; '.join(review.unmet)}" if review.unmet else "")
        for review in reviews
        if review.kind == "note" or review.faults
    )


def opening(
    context: Context, role: Role, text: str, reviews: Sequence[Review], notes: str
) -> tuple[list[Turn], dict[str, Any]]:
    """With the schema of the reply."""
    wrong, original, of_json = faults(reviews), context.brief.original, json_values(text)
    at_fault = (text[span.start : span.end] for review in reviews for span in review.spans)
    words = ", ".join(quote(each, 200) for each in dict.fromkeys(at_fault))
    said = paragraphs(
        brief(context, role, {"draft": text, "feedback": wrong}),
        notes,
        not context.places(role.prompt, "draft") and f"The text to edit:\n{quoted('text', text)}",
        original not in (None, text) and f"Changed so far:\n{changes(original or '', text)}",
        wrong and not context.places(role.prompt, "feedback") and f"Its faults:\n{wrong}",
        words and f"The words at fault: {words}",
        f"{'Mend every fault' if wrong else 'Make the change asked for'}, and change nothing else.",
        _HOW,
        _IN_JSON if of_json else "",
    )
    field = {"field": {"type": ["string", "null"]}} if of_json else {}
    edit = object_of(**field, find={"type": "string"}, replace={"type": "string"})
    return [UserTurn(text=said)], object_of(edits={"type": "array", "items": edit})


def changes(before: str, after: str) -> str:
    """Each sentence or line that differs, as it was and as it is."""
    old, new = _PASSAGE_END.split(before), _PASSAGE_END.split(after)
    differing = [
        f"Before: {quote(''.join(old[a:b]))}\nAfter: {quote(''.join(new[c:d]))}"
        for kind, a, b, c, d in SequenceMatcher(None, old, new).get_opcodes()
        if kind != "equal"
    ]
    return quoted("changes", paragraphs(*differing))
