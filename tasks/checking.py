"""From a model's reply to the text that is stored."""

from collections.abc import Sequence

from redraft.checks import Evidence, judge, registry, tidy, traits
from redraft.checks.types.grounded import Grounding
from redraft.checks.wrappers import unwrapped
from redraft.schemas.calls import ModelReply
from redraft.schemas.checks import Check
from redraft.tasks.job import Job, parse_reply
from redraft.text.markup import unfence


def text_of(job: Job, reply: ModelReply, checks: Sequence[Check], evidence: Evidence) -> str:
    """The reply as it is stored. Nothing may be left of it, if it was an empty fence."""
    brief = f"{evidence.task}\n{evidence.instructions}"
    recipe = job.context.recipe
    for_a_program = recipe.cleans and any(traits(check).feeds_a_program for check in checks)

    def failures(text: str) -> set[int | None]:
        return {r.check for r in judge(checks, text, evidence).reviews if not r.passed}

    def read(text: str) -> str:
        text = unfence(text) if for_a_program else tidy(checks, text)
        bare = unwrapped(text, brief) if recipe.cleans and not for_a_program else text
        # A check asks for the wrapper if it fails without it.
        if bare != text and (not bare or failures(bare) <= failures(text)):
            text = bare
        if not text:
            raise ValueError("the reply is empty")
        return text

    return parse_reply(reply, read, brief)


def findings_check(job: Job) -> Grounding | None:
    """The check that holds a researcher's claims to their quotations, if the run has one."""
    named = (check for check in job.context.checks if issubclass(traits(check), Grounding))
    loaded = (registry.load(check, job.evidence()) for check in named)
    return next((each for each in loaded if isinstance(each, Grounding)), None)
