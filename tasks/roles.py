"""The steps beside the writer's: `redraft.plan`, `.critique`, `.compose` and `.act`."""

from redraft.checks import run_checks
from redraft.dispatcher import closing
from redraft.dispatcher.signals import Acted, Composed, Judged, Outcome, Planned
from redraft.schemas import records as r
from redraft.schemas.findings import Findings
from redraft.schemas.result import ENDINGS, Review
from redraft.schemas.state import Run, Step
from redraft.tasks.job import Job, Work, context_records, parse_reply, text_of
from redraft.writing import parsing, research
from redraft.writing.prompts import research as research_prompts
from redraft.writing.prompts import roles
from redraft.writing.research import guided


def _plan(job: Job) -> Outcome:
    recipe = job.context.recipe
    assert recipe.plan is not None
    researching, problem = recipe.writer.output == "findings", job.step.problem
    if researching:
        call = research_prompts.plan_call(job.context, recipe.plan, problem, job.small_model)
    else:
        call = roles.plan_call(job.context, recipe.plan, problem)
    reply = job.ask(call)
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
    failed = records.find(r.COMPOSED, job.step.index)
    role, checks = context.recipe.compose, context.compose_checks
    problem = job.step.problem
    as_json = any(check.type == "json" for check in checks)
    if findings is not None and job.small_model and not as_json:
        call = research_prompts.guided_compose_call(context, role, findings, failed, problem)
    else:
        call = roles.compose_call(context, role, material, reviews, failed, problem)
    reply = job.ask(call)
    text = text_of(reply, checks)
    if findings is None or as_json:
        return Composed(text, run_checks(checks, text, findings), spend=reply.spend)
    if job.small_model:
        text = guided.report(text, findings)
    text = research.with_sources(text, findings)
    verdicts = run_checks(checks, text, findings)
    if run.closing not in closing.PASSED and all(verdict.passed for verdict in verdicts):
        # Added by code, so that a report written at a limit cannot leave its gaps out.
        text = research.with_gaps(text, _gaps(run, reviews))
    return Composed(text, verdicts, spend=reply.spend)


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
