"""A writer's step that changes parts of a text, where another would write it all again."""

from collections.abc import Sequence
from typing import NamedTuple

from redraft.checks import judge
from redraft.checks.fields import reads_a_field
from redraft.dispatcher.signals import Drafted
from redraft.schemas import records as r
from redraft.schemas.calls import ModelReply
from redraft.schemas.checks import Check
from redraft.schemas.recipe import Writer
from redraft.schemas.result import Edit, Review
from redraft.tasks.job import Job, parse_reply
from redraft.text.words import words
from redraft.writing import edits

FEWEST_WORDS = 101
"""For `auto`. A shorter draft is about as cheap to write again."""

_UNCHANGED = Review(
    source="edit", passed=False, feedback="nothing in the text was changed", gap=1, estimate=True
)


class Editing(NamedTuple):
    text: str
    reviews: Sequence[Review]
    asks: bool = True
    """False where `auto` asks for a rewrite after all. Edits that come anyway are still made."""


def editing_of(job: Job, role: Writer) -> Editing | None:
    """None if this step writes a whole text."""
    run, original = job.run, job.context.brief.original
    if run.base is None:
        return None if original is None else Editing(original, [])
    if role.mode == "rewrite" or role.output != "text":
        return None
    if role.mode == "auto" and (run.fresh or job.context.small):
        return None
    base = Editing(job.records.get(r.DRAFT, run.base), job.records.get(r.REVIEWS, run.base))
    if role.mode == "edit":
        return base
    # What a person asks for has no place in the text that code knows of.
    sent_back = run.drafts[run.base - 1].fingerprint in run.refused_texts
    placed = {
        _has_place(each, job.context.checks, base.text) for each in base.reviews if each.faults
    }
    if sent_back or placed != {True} or len(words(base.text)) < FEWEST_WORDS:
        return None
    # A run that a rewrite could save must not end because edits got it nowhere.
    repeated = any(review.kind == "repeat" for review in run.reviews)
    last_attempt = job.step.problem and job.step.attempts >= run.rules.max_attempts
    return base._replace(asks=not (repeated or last_attempt))


def _has_place(review: Review, checks: Sequence[Check], text: str) -> bool:
    at = review.check
    return bool(review.spans) or (at is not None and reads_a_field(checks[at], text))


def edited(job: Job, role: Writer, base: Editing, reply: ModelReply) -> Drafted | None:
    """None if the reply is a whole text, which only `auto` takes. Edits that do not apply are a
    failed attempt, so the model is told why and no draft is used."""

    def read(said: str) -> tuple[list[Edit], str] | None:
        if role.mode == "auto" and edits.is_whole_text(said, base.text, base.asks):
            return None
        return (made := edits.read(said)), edits.apply(base.text, made)

    if (found := parse_reply(reply, read)) is None:
        return None
    (made, text), evidence = found, job.evidence()
    job.before_checking(text)
    # The caller's own words may look like chat or a template, and are not the model's to change.
    was_held_to_clean = any(review.source == "clean" for review in base.reviews)
    own = not was_held_to_clean and not judge([], base.text, evidence, author="model").passed
    judged = judge(job.context.checks, text, evidence, author="caller" if own else "model")
    reviews = judged.reviews + ([_UNCHANGED] if text == job.context.brief.original else [])
    return Drafted(judged.text, reviews, pending=judged.pending, edits=made, spend=reply.spend)
