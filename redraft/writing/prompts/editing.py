"""The words that ask a writer for edits, and that show a critic what they changed."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import Any

from redraft.checks.wording import quote
from redraft.schemas.calls import Turn, UserTurn, object_of
from redraft.schemas.recipe import Role
from redraft.schemas.result import Review
from redraft.writing.edits import json_values
from redraft.writing.prompts import writer
from redraft.writing.prompts.context import Context, paragraphs, quoted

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


def opening(
    context: Context, role: Role, text: str, reviews: Sequence[Review], notes: str
) -> tuple[list[Turn], dict[str, Any]]:
    """With the schema of the reply."""
    wrong, original, of_json = writer.faults(reviews), context.brief.original, json_values(text)
    at_fault = (text[span.start : span.end] for review in reviews for span in review.spans)
    words = ", ".join(quote(each, 200) for each in dict.fromkeys(at_fault))
    said = paragraphs(
        writer.brief(context, role, {"draft": text, "feedback": wrong}),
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
