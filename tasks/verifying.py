"""`redraft.verify`: the slow checks, and any that could not run when the text was written."""

import threading
from collections.abc import Callable
from concurrent.futures import Future

from redraft.checks import CannotRun, Evidence, judge
from redraft.checks.judging import failing_as
from redraft.dispatcher import closing
from redraft.dispatcher.signals import Failed, Outcome, Verified
from redraft.schemas import records as r
from redraft.schemas.calls import Failure
from redraft.schemas.checks import Check, GroundedCheck
from redraft.schemas.findings import Findings
from redraft.schemas.recipe import Recipe
from redraft.schemas.result import Review
from redraft.schemas.state import Run, Step
from redraft.service.admission.permitted import validators_of
from redraft.settings import ValidatorConfig
from redraft.tasks.checking import claims_verifier
from redraft.tasks.job import Job, Work
from redraft.tasks.runtime import Runtime
from redraft.tasks.slots import Limit
from redraft.writing import research
from redraft.writing.evidence import context_records

VERIFIERS_AT_ONCE = 1
"""The verifier model keeps a core busy, and model calls and leases need one too."""
SLOW_CHECKS_AT_ONCE = 10


def _limit(runtime: Runtime, run: Run) -> list[Limit]:
    recipe = runtime.recipe(run.recipe_hash).recipe
    if any(isinstance(c, GroundedCheck) for checks in recipe.check_lists.values() for c in checks):
        return [Limit("verifier", VERIFIERS_AT_ONCE)]
    validators = _validators(runtime, recipe)
    most = min((config.concurrency for config in validators.values()), default=SLOW_CHECKS_AT_ONCE)
    name = f"validator {' '.join(validators)}" if validators else "slow checks"
    return [Limit(name, max(1, min(most, runtime.slots // 2)))]


def _validators(runtime: Runtime, recipe: Recipe) -> dict[str, ValidatorConfig]:
    named = validators_of(recipe)
    return {name: each for name, each in runtime.settings.validators.items() if name in named}


def _reads(run: Run, step: Step) -> list[str]:
    if step.index:
        own = [r.COMPOSED(step.index), r.DRAFT(closing.basis(run)[0] or 0)]
    else:
        own = [r.DRAFT(step.iteration), r.DRAFT(step.iteration - 1)]
    return context_records(run) + own


def _verify(job: Job) -> Outcome:
    seconds = job.runtime.settings.call_timeout_seconds
    seconds += sum(v.timeout_seconds for v in _validators(job.runtime, job.context.recipe).values())
    try:
        return _within(seconds, lambda: _composed(job) if job.step.index else _draft(job))
    except CannotRun as error:
        return Failed(Failure(kind="fatal" if error.lasting else "transient", cause=str(error)))
    except TimeoutError:
        checks = job.context.compose_checks if job.step.index else job.context.checks
        names = {check.type for check in checks} & set(job.runtime.catalog.slow_checks)
        cause = (
            f"the {' or '.join(sorted(names) or sorted({check.type for check in checks}))} check "
            f"gave no verdict within {seconds:g} s (REDRAFT_CALL_TIMEOUT_SECONDS)"
        )
        return Failed(Failure(kind="transient", cause=cause))


def _draft(job: Job) -> Verified:
    text, findings = job.records.get(r.DRAFT, job.step.iteration), None
    dropped: list[str] = []
    if job.context.recipe.writer.output == "findings" and not job.run.rules.given_draft:
        findings, dropped = _supported(job, Findings.read(text))
        text = research.render(findings)
    earlier = job.run.reviews
    reviews = _pending(job.context.checks, text, job.evidence(findings), earlier)
    return Verified(text, earlier, reviews, dropped[: research.DROPPED_SHOWN])


def _supported(job: Job, findings: Findings) -> tuple[Findings, list[str]]:
    """Without each new claim that does not follow from its quotation, and why."""
    verifier = claims_verifier(job)
    known = Findings.read(job.records.find(r.DRAFT, job.step.iteration - 1)).findings
    with failing_as("grounded"):
        weak = [
            f for f in findings.findings if verifier and f not in known and not verifier.follows(f)
        ]
    kept = [finding for finding in findings.findings if finding not in weak]
    why = [f'"{f.claim[:80]}" was dropped: it does not follow from its quotation.' for f in weak]
    return findings.model_copy(update={"findings": kept}), why


def _composed(job: Job) -> Verified:
    composed, findings = job.records.get(r.COMPOSED, job.step.index), None
    if job.context.recipe.writer.output == "findings":
        findings = Findings.read(job.records.find(r.DRAFT, closing.basis(job.run)[0] or 0))
    checks, evidence = job.context.compose_checks, job.evidence(findings)
    reviews = _pending(checks, composed.text, evidence, composed.reviews)
    return Verified(composed.text, composed.reviews, reviews)


def _pending(
    checks: list[Check], text: str, evidence: Evidence, done: list[Review]
) -> list[Review]:
    judged = judge(checks, text, evidence, slow="if the rest pass", done=done)
    for error in judged.errors.values():
        raise error
    return judged.reviews


def _within(seconds: float, work: Callable[[], Verified]) -> Verified:
    """A check cannot be interrupted, so one that hangs is left behind on a thread of its own."""
    future: Future[Verified] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, name="redraft-verify", daemon=True).start()
    return future.result(seconds)


VERIFY = Work(_verify, _reads, limit=_limit)
