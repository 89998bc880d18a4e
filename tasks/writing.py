"""The writer's step: `redraft.draft` and `redraft.refine`."""

from collections.abc import Sequence

from redraft.checks import judge, schema_errors
from redraft.dispatcher import budget, policy
from redraft.dispatcher.signals import Drafted, Outcome, Proposed, Vetted
from redraft.schemas import records as r
from redraft.schemas.calls import (
    ModelCall,
    ModelReply,
    ToolCall,
    ToolSpec,
    ToolTurn,
    Turn,
)
from redraft.schemas.findings import Findings
from redraft.schemas.recipe import Recipe, Writer
from redraft.schemas.state import Run, Step
from redraft.tasks.checking import findings_check, text_of
from redraft.tasks.editing import Editing, edited, editing_of
from redraft.tasks.job import Job, Work, parse_reply
from redraft.template import placeholders
from redraft.writing import edits, parsing, research
from redraft.writing.evidence import context_records
from redraft.writing.prompts import editing, exchange, writer
from redraft.writing.prompts import research as research_prompts
from redraft.writing.research import guided

RECALLED_CALLS = 8


def _role(recipe: Recipe, run: Run, step: Step) -> Writer | None:
    if run.is_free(step):
        return None
    role = recipe.writer if policy.writing_role(run) == "writer" else _refiner(recipe, run)
    if recipe.escalate and run.escalated:
        return role.model_copy(update={"model": recipe.escalate.model})
    return role


def _refiner(recipe: Recipe, run: Run) -> Writer:
    refiner = recipe.rewriter
    if policy.draft_to_revise(run) is None and "draft" in placeholders(refiner.prompt or ""):
        return refiner.model_copy(update={"prompt": recipe.writer.prompt})  # it has none to show
    return refiner


def _recalled(run: Run) -> range:
    return range(max(1, run.first_call - RECALLED_CALLS), run.first_call)


def _reads(run: Run, step: Step) -> list[str]:
    names = context_records(run)
    if run.is_free(step):
        return [*names, r.DRAFT(1)]
    if run.base is not None:
        drafts = {len(run.drafts), policy.draft_to_revise(run) or len(run.drafts)}
        names += [r.REVIEWS(run.base), *map(r.DRAFT, drafts)]
    names += map(r.TURN, range(run.first_turn, run.turns + 1))
    names += map(r.CALL, _recalled(run))
    names += map(r.RESULT, range(_recalled(run).start, run.calls + 1))
    return names


def _write(job: Job) -> Outcome:
    checks, role, evidence = job.context.checks, job.role, job.evidence()
    if not isinstance(role, Writer):  # the caller's own draft
        job.before_checking(given := job.records.get(r.DRAFT, 1))
        judged = judge(checks, given, evidence)
        return Drafted(judged.text, judged.reviews, pending=judged.pending)
    tools = job.runtime.tools.specs(role.tools) if role.tools else []
    asking = [exchange.ASK] if role.can_ask else []
    base = editing_of(job, role)
    to_edit = base if base and base.asks else None
    plain_text = role.output == "text" and not (tools or asking or to_edit)
    reply = job.ask(_call(job, role, tools, asking, to_edit), checks if plain_text else ())
    if reply.turn.calls:
        vetted = [_vet(call, tools + asking) for call in reply.turn.calls]
        return Proposed(reply.turn, vetted, spend=reply.spend)
    if role.output == "findings":
        return _merged(job, reply)
    if base and (drafted := edited(job, role, base, reply)):
        return drafted
    judged = judge(checks, text_of(job, reply, checks, evidence), evidence, author="model")
    return Drafted(judged.text, judged.reviews, pending=judged.pending, spend=reply.spend)


def _call(
    job: Job, role: Writer, tools: list[ToolSpec], asking: list[ToolSpec], base: Editing | None
) -> ModelCall:
    context, step, researching = job.context, job.step, role.output == "findings"
    offered = tools if step.left >= budget.STEPS_FOR_A_TOOL else []
    offered = offered + (asking if step.left >= budget.STEPS_FOR_A_QUESTION else [])
    searched = job.run.calls >= job.run.first_call
    if (base or (researching and searched)) and step.problem and step.problem.kind == "unusable":
        offered = []  # only without tools does every provider enforce the schema
    schema = None
    if researching and job.context.small:
        subquery, choices = _guidance(job)
        turns = research_prompts.guided_opening(context, role, subquery)
        schema = guided.schema(choices)
        if choices:
            offered = []  # left to choose, it searches until its context is full
    elif researching:
        turns = research_prompts.opening(context, role, _earlier(job), _findings(job))
        schema = research.findings_schema(context.subqueries)
    elif base:
        of_json = edits.is_json(base.text)
        turns = editing.opening(context, role, base.text, base.reviews, _recall(job), of_json)
        schema = editing.schema(of_json)
    else:
        turns = writer.opening(context, role, _earlier(job), _recall(job))
    notes = [writer.retry_note(step.problem)]
    if tools:
        notes.append(exchange.steps_note(step.left, any(tool in tools for tool in offered)))
    turns += _exchange(job)
    return ModelCall(
        system=context.fill(role.instructions),
        turns=exchange.with_note(turns, " ".join(filter(None, notes))),
        tools=offered,
        withheld=[] if offered else tools + asking,
        needs_tool=researching and not searched,
        response_schema=schema,
    )


def _guidance(job: Job) -> tuple[str, dict[str, str]]:
    """This pass's subquery for a small model, and the sentences that it may choose from."""
    turns, earlier = _exchange(job), _findings(job)
    results = [result for t in turns if isinstance(t, ToolTurn) for _, result in t.answers]
    return guided.subquery_for(job.run.iteration, earlier), guided.sentences(earlier, results)


def _earlier(job: Job) -> writer.Earlier | None:
    run, shown = job.run, policy.draft_to_revise(job.run)
    if run.base is None:
        return None
    original = job.context.brief.original
    if job.context.small and not (original or policy.worth_showing_a_small_model(run)):
        return writer.Earlier(job.records.get(r.REVIEWS, run.base), None, fresh=True)
    text = job.records.get(r.DRAFT, shown) if shown else original
    return writer.Earlier(job.records.get(r.REVIEWS, run.base), text, run.fresh)


def _recall(job: Job) -> str:
    found = [
        (job.records.get(r.CALL, n), job.records.find(r.RESULT, n)) for n in _recalled(job.run)
    ]
    return exchange.recalled(
        [
            (stored.call, outcome.result)
            for stored, outcome in found
            if outcome and outcome.status == "done" and stored.question is None
        ]
    )


def _exchange(job: Job) -> list[Turn]:
    """This iteration's tool calls so far, each turn of them followed by its answers."""
    turns: list[Turn] = []
    for number in range(job.run.first_turn, job.run.turns + 1):
        stored = job.records.get(r.TURN, number)
        answers = [
            (call, job.records.get(r.RESULT, call_number).result)
            for call_number, call in enumerate(stored.turn.calls, stored.first_call)
        ]
        turns += [stored.turn, ToolTurn(answers=answers)]
    return turns


def _vet(call: ToolCall, tools: Sequence[ToolSpec]) -> Vetted:
    spec = next((tool for tool in tools if tool.name == call.name), None)
    if spec is None:
        return Vetted(None)
    if not isinstance(call.arguments, dict):
        return Vetted(spec, "they must be a JSON object")
    return Vetted(spec, "; ".join(schema_errors(spec.parameters, call.arguments)) or None)


def _findings(job: Job) -> Findings:
    """Those of the latest draft, which holds every earlier one's."""
    found = Findings()
    if job.run.drafts:
        found = Findings.read(job.records.get(r.DRAFT, len(job.run.drafts)))
    return found.model_copy(update={"subqueries": job.context.subqueries})


def _merged(job: Job, reply: ModelReply) -> Drafted:
    def merge(text: str) -> tuple[Findings, list[str]]:
        given = parsing.read_object(text)
        if job.context.small:
            given = guided.as_findings(given, *_guidance(job))
        return research.merge(_findings(job), given, job.tool_results)

    findings, dropped = parse_reply(reply, merge)
    text, checks = research.render(findings), job.context.checks
    # Findings are kept for good, so unsupported ones must go before the other checks count them.
    dropped = dropped[: research.DROPPED_SHOWN]
    new = research.new_claims(findings, _findings(job))
    if new and (check := findings_check(job)):
        return Drafted(text, [], dropped, pending=check.judge or True, spend=reply.spend)
    judged = judge(checks, text, job.evidence(findings))
    return Drafted(text, judged.reviews, dropped, pending=judged.pending, spend=reply.spend)


WRITE = Work(_write, _reads, _role)
