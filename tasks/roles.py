"""The steps beside the writer's: `redraft.plan`, `.critique`, `.compose` and `.act`."""

from redraft.checks.fields import reads_json
from redraft.dispatcher import ranking
from redraft.dispatcher.signals import Checked
from redraft.schemas import records as r
from redraft.schemas.calls import ToolResult, Verdict
from redraft.schemas.result import ENDINGS, Plan
from redraft.tasks.checking import checked, text_of
from redraft.tasks.job import Job, parse_reply
from redraft.writing import guided, parsing, research
from redraft.writing.prompts import research as research_prompts
from redraft.writing.prompts import roles


def plan(job: Job) -> Plan:
    context = job.context
    assert context.recipe.plan is not None
    prompts = research_prompts if context.researching else roles
    reply = job.ask(prompts.plan_call(context, context.recipe.plan))
    return parse_reply(reply, lambda text: parsing.read_plan(text, context.researching))


def critique(job: Job) -> Verdict:
    critic = job.context.recipe.critics[job.step.index]
    call = roles.critic_call(job.context, critic, job.records.get(r.DRAFT, job.step.iteration))
    return parse_reply(job.ask(call), parsing.read_verdict)


def compose(job: Job) -> Checked:
    context, records, closing = job.context, job.records, job.run.closing
    role, evidence = context.recipe.compose, job.evidence()
    assert role is not None and closing is not None
    number, reviewed = ranking.basis(job.run)
    reviews = records.find(r.REVIEWS, reviewed or 0) or []
    findings, failed = evidence.findings, records.find(r.COMPOSED, job.step.index)
    material = research.material(findings) if findings else records.find(r.DRAFT, number or 0)
    call = roles.compose_call(context, role, material or "", reviews, failed)
    if findings is None or any(map(reads_json, job.checks)):
        return checked(job, text_of(job, job.ask(call, shaped=True), evidence), evidence, "model")

    # Code adds to a report in prose, so the reply alone is not the text that the checks see.
    if context.small:
        call = research_prompts.guided_compose_call(context, role, findings, failed)
    text = text_of(job, job.ask(call), evidence)
    text = research.with_sources(guided.report(text, findings) if context.small else text, findings)
    report = checked(job, text, evidence, "model")
    if closing in ranking.PASSED or not all(review.passed for review in report.reviews):
        return report
    # Added by code, so that a report written at a limit cannot leave its gaps out.
    gaps = [fault.removeprefix(f"{each.source}: ") for each in reviews for fault in each.faults]
    text = research.with_gaps(text, gaps or [ENDINGS[closing][1]])
    return Checked(text, report.reviews, report.pending)


def act(job: Job) -> ToolResult:
    stored = job.records.get(r.CALL, job.step.index)
    assert isinstance(stored.call.arguments, dict)
    return job.runtime.tools.call(stored.server, stored.remote_name, stored.call.arguments)
