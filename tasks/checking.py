"""Holding a text to its checks: the quick ones in the step that wrote it, then the rest.

`redraft.verify` runs the slow ones, and any that could not run before. `redraft.ground` asks a
model for one `grounded` check.
"""

import threading
from concurrent.futures import Future
from dataclasses import replace

from redraft.checks.base import CannotRun, Claim, Evidence, Inquiry, Met, Unmet
from redraft.checks.fields import tidy
from redraft.checks.judging import Author, failing_as, judge
from redraft.checks.registry import load, traits
from redraft.checks.rulings import Rulings
from redraft.checks.types.grounded import Grounded
from redraft.checks.wrappers import unwrapped
from redraft.dispatcher import ranking
from redraft.dispatcher.signals import Checked, Product, Replied
from redraft.schemas import records as r
from redraft.schemas.calls import ModelTurn
from redraft.schemas.findings import Findings
from redraft.schemas.recipe import Recipe
from redraft.schemas.state import Run, Step
from redraft.service.admission.permitted import validators_of
from redraft.settings import ValidatorConfig
from redraft.store.runs import Stored
from redraft.tasks.job import Job, parse_reply
from redraft.tasks.runtime import Runtime
from redraft.tasks.slots import Limit
from redraft.text.markup import unfence
from redraft.text.values import altered
from redraft.writing import research
from redraft.writing.parsing import read_object
from redraft.writing.prompts.roles import judge_call

VERIFIERS_AT_ONCE = 1
"""The verifier model keeps a core busy, and model calls and leases need one too."""
SLOW_CHECKS_AT_ONCE = 10


def text_of(job: Job, reply: ModelTurn, evidence: Evidence) -> str:
    """The reply as it is stored. Nothing may be left of it, if it was an empty fence."""
    brief, checks = f"{evidence.task}\n{evidence.instructions}", job.checks
    for_a_program = evidence.cleans and any(traits(check).feeds_a_program for check in checks)

    def failures(text: str) -> set[int | None]:
        return {each.check for each in judge(checks, text, evidence).reviews if not each.passed}

    def read(text: str) -> str:
        text = unfence(text) if for_a_program else tidy(checks, text)
        bare = unwrapped(text, brief) if evidence.cleans and not for_a_program else text
        # A check asks for the wrapper if it fails without it.
        if bare != text and (not bare or failures(bare) <= failures(text)):
            text = bare
        if not text:
            raise ValueError("the reply is empty")
        return text

    return parse_reply(reply, read, brief)


def checked(job: Job, text: str, evidence: Evidence, author: Author = "caller") -> Checked:
    judged = judge(job.checks, text, evidence, author=author)
    return Checked(judged.text, judged.reviews, judged.pending)


def findings_check(job: Job) -> Grounded | None:
    """The check that holds a researcher's claims to their quotations, if the run has one."""
    named = (check for check in job.checks if issubclass(traits(check), Grounded))
    loaded = (load(check, job.evidence()) for check in named)
    return next((c for c in loaded if isinstance(c, Grounded) and c.source is None), None)


def reads(run: Run, step: Step) -> list[str]:
    """What a step needs to check a draft or, once the loop is over, to compose and check a text."""
    if not run.closing:
        return [r.DRAFT(step.iteration), r.DRAFT(step.iteration - 1)]
    number, reviewed = ranking.basis(run)
    return [r.DRAFT(number or 0), r.REVIEWS(reviewed or 0), r.COMPOSED(step.index), r.PROPOSED()]


def limits(runtime: Runtime, stored: Stored, step: Step) -> list[Limit]:
    recipe = runtime.recipe(stored.run.recipe_hash)
    if recipe.grounded("verifier"):
        return [Limit("verifier", VERIFIERS_AT_ONCE)]
    validators = _validators(runtime, recipe)
    most = min((config.concurrency for config in validators.values()), default=SLOW_CHECKS_AT_ONCE)
    name = f"validator {' '.join(validators)}" if validators else "slow checks"
    return [Limit(name, max(1, min(most, runtime.slots // 2)))]


def _validators(runtime: Runtime, recipe: Recipe) -> dict[str, ValidatorConfig]:
    named = validators_of(recipe)
    return {name: each for name, each in runtime.settings.validators.items() if name in named}


def verify(job: Job) -> Product:
    """A check cannot be interrupted, so one that hangs is left behind on a thread of its own."""
    seconds = job.runtime.settings.call_timeout_seconds
    seconds += sum(v.timeout_seconds for v in _validators(job.runtime, job.context.recipe).values())
    future: Future[Product] = Future()

    def run() -> None:
        try:
            future.set_result(_edit(job) if job.run.vetting else rest(job))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, name="redraft-verify", daemon=True).start()
    try:
        return future.result(seconds)
    except TimeoutError:
        names = {check.type for check in job.checks}
        slow = " or ".join(sorted(names & set(job.runtime.catalog.slow_checks) or names))
        raise CannotRun(
            f"the {slow} check gave no verdict within {seconds:g} s (REDRAFT_CALL_TIMEOUT_SECONDS)"
        ) from None


def _edit(job: Job) -> Replied:
    reply, evidence = job.records.get(r.PROPOSED), job.evidence()
    judged = judge(job.checks, reply.text or "", evidence, author="person", slow="if the rest pass")
    for error in judged.errors.values():
        raise error
    return Replied(reply, judged.reviews)


def rest(job: Job) -> Checked:
    """In `ground`, the one check that its model judges. In `verify`, those that code can run."""
    run, findings, dropped = job.run, None, list[str]()
    if run.closing:
        composed = job.records.get(r.COMPOSED, job.step.index)
        text, earlier = composed.text, composed.reviews
    else:
        text, earlier = job.records.get(r.DRAFT, run.iteration), run.reviews
        if job.context.researching and not (run.rules.given_draft and run.iteration == 1):
            findings = Findings.read(text)
            if not any(each.kind == "check" for each in earlier):  # those wait for this
                findings, dropped = _supported(job, findings)
            text = research.render(findings)
    evidence, asks = job.evidence(findings), job.step.kind == "ground"
    judged = judge(
        job.checks, text, evidence, slow="never" if asks else "if the rest pass", done=earlier
    )
    if asks and judged.inquiry and not job.spend:  # a step makes one call
        evidence = replace(evidence, answers={judged.inquiry: _ask(job, judged.inquiry)})
        judged = judge(job.checks, text, evidence, done=earlier)
    for error in () if asks else judged.errors.values():
        raise error
    return Checked(text, judged.reviews, judged.pending, dropped, earlier=earlier)


def _ask(job: Job, inquiry: Inquiry) -> Unmet | Met:
    last = job.failed_as("unusable") or job.step.attempts >= job.run.rules.max_attempts

    def read(text: str) -> Unmet | Met:
        return Rulings.model_validate(read_object(text)).outcome(inquiry, last_chance=last)

    return parse_reply(job.ask(judge_call(inquiry)), read, inquiry.source)


def _supported(job: Job, findings: Findings) -> tuple[Findings, list[str]]:
    """Without each new claim that does not follow from its quotation, and why."""
    known = Findings.read(job.records.find(r.DRAFT, job.step.iteration - 1))
    new, check = research.new_claims(findings, known), findings_check(job)
    if not (new and check and check.judge == job.step.judge):
        return findings, []
    source = "\n\n".join(finding.quotation for finding in new)
    # A claim's span is its place in the list. At an altered value, `weigh` would read no other.
    places = {n for n, finding in enumerate(new) if not any(altered(finding.claim, source))}
    claims = [Claim(new[n].claim, (n, n), source=new[n].quotation) for n in sorted(places)]
    with failing_as("grounded"):
        outcome = check.weigh(claims, source)
    if isinstance(outcome, Inquiry):  # it stays only if the model has shown its support
        places &= {span[0] for span, _ in _ask(job, outcome).evidence if span}
    elif isinstance(outcome, Unmet):
        places -= {n for n, _ in outcome.spans}
    weak = [finding for n, finding in enumerate(new) if n not in places]
    kept = [finding for finding in findings.findings if finding not in weak]
    why = [f'"{f.claim[:80]}" was dropped: it does not follow from its quotation.' for f in weak]
    return findings.model_copy(update={"findings": kept}), why[: research.DROPPED_SHOWN]
