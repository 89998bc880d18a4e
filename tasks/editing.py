"""A writer's step that changes parts of a text, where another would write it all again."""

from collections.abc import Sequence
from typing import NamedTuple

from redraft.checks import judge
from redraft.checks.fields import reads_a_field
from redraft.dispatcher.signals import Drafted
from redraft.schemas import records as r
from redraft.schemas.calls import ModelReply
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
    if sent_back or not _faults_have_places(job, base) or len(words(base.text)) < FEWEST_WORDS:
        return None
    # A run that a rewrite could save must not end because edits got it nowhere.
    step, repeated = job.step, any(review.kind == "repeat" for review in run.reviews)
    refused = step.problem is not None and step.problem.kind in ("unusable", "cut_off")
    return base._replace(
        asks=not (repeated or (refused and step.attempts >= run.rules.max_attempts))
    )


def _faults_have_places(job: Job, base: Editing) -> bool:
    def has_place(review: Review) -> bool:
        at = review.check
        return bool(review.spans) or (at is not None and reads_a_field(checks[at], base.text))

    checks = job.context.checks
    faults = [review for review in base.reviews if review.faults]
    return bool(faults) and all(map(has_place, faults))


def edited(job: Job, role: Writer, base: Editing, reply: ModelReply) -> Drafted | None:
    """None if the reply is a whole text, which only `auto` takes. Edits that do not apply are a
    failed attempt, so the model is told why and no draft is used."""

    def read(said: str) -> tuple[list[Edit], str] | None:
        if role.mode == "auto" and edits.is_whole_text(said, base.text, base.asks):
            return None
        made = edits.read(said)
        text = edits.apply(base.text, made)
        if not text.strip():
            raise ValueError("the edits would leave no text")
        return made, text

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
