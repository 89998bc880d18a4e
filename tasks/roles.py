"""The steps beside the writer's: `redraft.plan`, `.critique`, `.compose` and `.act`."""

from redraft.checks import judge
from redraft.checks.fences import reads_json
from redraft.dispatcher import closing
from redraft.dispatcher.signals import Acted, Composed, Judged, Outcome, Planned
from redraft.schemas import records as r
from redraft.schemas.findings import Findings
from redraft.schemas.result import ENDINGS, Review
from redraft.schemas.state import Run, Step
from redraft.tasks.checking import text_of
from redraft.tasks.job import Job, Work, parse_reply
from redraft.writing import parsing, research
from redraft.writing.evidence import context_records
from redraft.writing.prompts import research as research_prompts
from redraft.writing.prompts import roles
from redraft.writing.research import guided


def _plan(job: Job) -> Outcome:
    recipe = job.context.recipe
    assert recipe.plan is not None
    researching = recipe.writer.output == "findings"
    prompts = research_prompts if researching else roles
    reply = job.ask(prompts.plan_call(job.context, recipe.plan, job.step.problem))
    plan = parse_reply(reply, lambda text: parsing.read_plan(text, researching))
    return Planned(plan, spend=reply.spend)


def _critique(job: Job) -> Outcome:
    critic = job.context.recipe.critics[job.step.index]
    draft = job.records.get(r.DRAFT, job.step.iteration)
    reply = job.ask(roles.critic_call(job.context, critic, draft, job.step.problem))
    return Judged(parse_reply(reply, parsing.read_verdict), spend=reply.spend)


def _compose_reads(run: Run, step: Step) -> list[str]:
    number, reviewed = closing.basis(run)
    own = [r.DRAFT(number or 0), r.REVIEWS(reviewed or 0), r.COMPOSED(step.index)]
    return context_records(run) + own


def _compose(job: Job) -> Outcome:
    context, records, run = job.context, job.records, job.run
    assert context.recipe.compose is not None
    number, reviewed = closing.basis(run)
    material = records.find(r.DRAFT, number or 0) or ""
    reviews = records.find(r.REVIEWS, reviewed or 0) or []
    findings = None
    if context.recipe.writer.output == "findings":
        findings = Findings.read(material)
        material = research.material(findings)
    failed, problem = records.find(r.COMPOSED, job.step.index), job.step.problem
    role, checks = context.recipe.compose, context.compose_checks
    # Code adds to a report in prose, so the reply alone is not the text that the checks see.
    cited = None if any(map(reads_json, checks)) else findings
    if cited is not None and context.small:
        call = research_prompts.guided_compose_call(context, role, cited, failed, problem)
    else:
        call = roles.compose_call(context, role, material, reviews, failed, problem)
    reply = job.ask(call, checks if cited is None else ())
    evidence = job.evidence(findings)
    text = text_of(job, reply, checks, evidence)
    if cited is not None:
        text = research.with_sources(guided.report(text, cited) if context.small else text, cited)
    judged = judge(checks, text, evidence, author="model")
    passed = all(review.passed for review in judged.reviews)
    if cited is not None and passed and run.closing not in closing.PASSED:
        # Added by code, so that a report written at a limit cannot leave its gaps out.
        text = research.with_gaps(text, _gaps(run, reviews))
    return Composed(text, judged.reviews, pending=judged.pending, spend=reply.spend)


def _gaps(run: Run, reviews: list[Review]) -> list[str]:
    assert run.closing is not None
    faults = [
        fault.removeprefix(f"{review.source}: ") for review in reviews for fault in review.faults
    ]
    return faults or [ENDINGS[run.closing][1]]


def _act(job: Job) -> Outcome:
    stored = job.records.get(r.CALL, job.step.index)
    assert isinstance(stored.call.arguments, dict)
    return Acted(job.runtime.tools.call(stored.server, stored.remote_name, stored.call.arguments))


PLAN = Work(_plan, lambda run, step: context_records(run), lambda recipe, run, step: recipe.plan)
CRITIQUE = Work(
    _critique,
    lambda run, step: [*context_records(run), r.DRAFT(step.iteration)],
    lambda recipe, run, step: recipe.critics[step.index],
)
COMPOSE = Work(_compose, _compose_reads, lambda recipe, run, step: recipe.compose)
ACT = Work(_act, lambda run, step: [r.CALL(step.index)])
