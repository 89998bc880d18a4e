"""The checks that are left once a text is written.

`redraft.verify` runs the slow ones, and any that could not run before. `redraft.ground` asks a
model for one `grounded` check.
"""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace

from redraft.checks import CannotRun, judge
from redraft.checks.base import Met, Unmet
from redraft.checks.claims import Claim
from redraft.checks.inquiry import Inquiry
from redraft.checks.judging import failing_as
from redraft.dispatcher import closing
from redraft.dispatcher.signals import EditJudged, Failed, Outcome, Verified
from redraft.schemas import records as r
from redraft.schemas.calls import Failure, Spend
from redraft.schemas.findings import Findings
from redraft.schemas.recipe import Recipe
from redraft.schemas.state import Run, Step
from redraft.service.admission.permitted import validators_of
from redraft.settings import ValidatorConfig
from redraft.tasks.checking import findings_check
from redraft.tasks.job import Job, Work, parse_reply
from redraft.tasks.runtime import Runtime
from redraft.tasks.slots import Limit
from redraft.writing import parsing, research
from redraft.writing.evidence import context_records
from redraft.writing.prompts import grounding

_Ask = Callable[[Inquiry], Unmet | Met]

VERIFIERS_AT_ONCE = 1
"""The verifier model keeps a core busy, and model calls and leases need one too."""
SLOW_CHECKS_AT_ONCE = 10


def _limit(runtime: Runtime, run: Run) -> list[Limit]:
    recipe = runtime.recipe(run.recipe_hash).recipe
    if recipe.grounded("verifier"):
        return [Limit("verifier", VERIFIERS_AT_ONCE)]
    validators = _validators(runtime, recipe)
    most = min((config.concurrency for config in validators.values()), default=SLOW_CHECKS_AT_ONCE)
    name = f"validator {' '.join(validators)}" if validators else "slow checks"
    return [Limit(name, max(1, min(most, runtime.slots // 2)))]


def _validators(runtime: Runtime, recipe: Recipe) -> dict[str, ValidatorConfig]:
    named = validators_of(recipe)
    return {name: each for name, each in runtime.settings.validators.items() if name in named}


def _reads(run: Run, step: Step) -> list[str]:
    if run.vetting:
        own = [r.PROPOSED(), r.DRAFT(closing.basis(run)[0] or 0)]
    elif step.index:
        own = [r.COMPOSED(step.index), r.DRAFT(closing.basis(run)[0] or 0)]
    else:
        own = [r.DRAFT(step.iteration), r.DRAFT(step.iteration - 1)]
    return context_records(run) + own


def _verify(job: Job) -> Outcome:
    seconds = job.runtime.settings.call_timeout_seconds
    seconds += sum(v.timeout_seconds for v in _validators(job.runtime, job.context.recipe).values())
    try:
        return _within(seconds, lambda: _edit(job) if job.run.vetting else _rest(job, None))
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


def _edit(job: Job) -> EditJudged:
    reply, findings = job.records.get(r.PROPOSED), None
    if job.context.recipe.writer.output == "findings":
        findings = Findings.read(job.records.find(r.DRAFT, closing.basis(job.run)[0] or 0))
    checks, evidence = job.context.final_checks, job.evidence(findings)
    judged = judge(checks, reply.text or "", evidence, author="person", slow="if the rest pass")
    for error in judged.errors.values():
        raise error
    return EditJudged(reply, judged.reviews)


def _ground(job: Job) -> Outcome:
    spent: list[Spend] = []

    def ask(inquiry: Inquiry) -> Unmet | Met:
        problem = job.step.problem
        reply = job.ask(grounding.call(inquiry, problem))
        spent.append(reply.spend)
        again = problem is not None and problem.kind == "unusable"
        last = again or job.step.attempts >= job.run.rules.max_attempts
        return parse_reply(
            reply, lambda text: inquiry.outcome(parsing.read_rulings(text), last_chance=last)
        )

    return replace(_rest(job, ask), spend=spent[0] if spent else None)


def _rest(job: Job, ask: _Ask | None) -> Verified:
    """With `ask`, the one check that the step's model judges. Otherwise those that code can run."""
    run, records, context = job.run, job.records, job.context
    findings, dropped = None, list[str]()
    if job.step.index:
        composed, checks = records.get(r.COMPOSED, job.step.index), context.compose_checks
        text, earlier = composed.text, composed.reviews
        if context.recipe.writer.output == "findings":
            findings = Findings.read(records.find(r.DRAFT, closing.basis(run)[0] or 0))
    else:
        text, earlier, checks = records.get(r.DRAFT, run.iteration), run.reviews, context.checks
        if context.recipe.writer.output == "findings" and not run.rules.given_draft:
            findings, dropped = _supported(job, Findings.read(text), ask)
            text = research.render(findings)
    evidence = job.evidence(findings)
    judged = judge(
        checks, text, evidence, slow="never" if ask else "if the rest pass", done=earlier
    )
    if ask and judged.inquiry:
        evidence = replace(evidence, answers={judged.inquiry: ask(judged.inquiry)})
        judged = judge(checks, text, evidence, done=earlier)
    for error in () if ask else judged.errors.values():
        raise error
    return Verified(text, earlier, judged.reviews, dropped, judged.pending)


def _supported(job: Job, findings: Findings, ask: _Ask | None) -> tuple[Findings, list[str]]:
    """Without each new claim that does not follow from its quotation, and why."""
    check = findings_check(job)
    known = Findings.read(job.records.find(r.DRAFT, job.step.iteration - 1))
    new = research.new_claims(findings, known)
    if not (new and check) or bool(check.judge) != bool(ask):
        return findings, []
    # A claim's span is its place in the list.
    claims = [Claim(f.claim, (n, n), source=f.quotation) for n, f in enumerate(new)]
    with failing_as("grounded"):
        outcome = check.weigh(claims, "\n\n".join(finding.quotation for finding in new))
    if ask and isinstance(outcome, Inquiry):
        outcome = ask(outcome)
    weak = [new[n] for n, _ in outcome.spans] if isinstance(outcome, Unmet) else []
    kept = [finding for finding in findings.findings if finding not in weak]
    why = [f'"{f.claim[:80]}" was dropped: it does not follow from its quotation.' for f in weak]
    return findings.model_copy(update={"findings": kept}), why[: research.DROPPED_SHOWN]


def _within(seconds: float, work: Callable[[], Outcome]) -> Outcome:
    """A check cannot be interrupted, so one that hangs is left behind on a thread of its own."""
    future: Future[Outcome] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, name="redraft-verify", daemon=True).start()
    return future.result(seconds)


VERIFY = Work(_verify, _reads, limit=_limit)
GROUND = Work(_ground, _reads, lambda recipe, run, step: step.judge)
