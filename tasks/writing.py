"""The writer's step, `redraft.draft` or `redraft.refine`: a text, edits, findings or tool calls."""

from typing import NamedTuple

from redraft.checks import Evidence, judge
from redraft.checks.fields import reads_a_field
from redraft.checks.json_schema import schema_errors
from redraft.dispatcher import budget
from redraft.dispatcher.drafting import draft_to_show
from redraft.dispatcher.repeats import fingerprint
from redraft.dispatcher.signals import Checked, Proposal
from redraft.schemas import records as r
from redraft.schemas.calls import ModelCall, ModelTurn, ToolCall, ToolSpec, ToolTurn, Turn, UserTurn
from redraft.schemas.findings import Findings
from redraft.schemas.recipe import Recipe, Writer
from redraft.schemas.result import Edit, Review
from redraft.schemas.state import Run, Step
from redraft.tasks.checking import checked, findings_check, text_of
from redraft.tasks.job import Job, parse_reply
from redraft.template import placeholders
from redraft.text.words import words
from redraft.writing import edits, guided, parsing, research
from redraft.writing.prompts import exchange, writer
from redraft.writing.prompts import research as research_prompts

RECALLED_CALLS = 8
FEWEST_WORDS = 101
"""For `auto` to edit. A shorter draft is about as cheap to write again."""

_UNCHANGED = Review(
    source="edit", passed=False, feedback="nothing in the text was changed", gap=1, estimate=True
)


class _Editing(NamedTuple):
    text: str
    reviews: list[Review]
    asks: bool = True
    """False where `auto` asks for a rewrite after all. Edits that come anyway are still made."""


def role_of(recipe: Recipe, run: Run, step: Step) -> Writer | None:
    """A fresh start is the refiner's too: it may well have the stronger model."""
    if not run.call_of(step):
        return None
    role = recipe.rewriter if run.base else recipe.writer
    if run.base and not draft_to_show(run) and "draft" in placeholders(role.prompt or ""):
        role = role.model_copy(update={"prompt": recipe.writer.prompt})  # it has none to show
    if recipe.escalate and run.escalated:
        role = role.model_copy(update={"model": recipe.escalate.model})
    return role


def _recalled(run: Run) -> range:
    return range(max(1, run.first_call - RECALLED_CALLS), run.first_call)


def reads(run: Run, step: Step) -> list[str]:
    if not run.call_of(step):
        return [r.DRAFT(1)]
    drafts = filter(None, {len(run.drafts), run.base, draft_to_show(run)})
    return [
        r.REVIEWS(run.base or 0),
        *map(r.DRAFT, drafts),
        *map(r.TURN, range(run.first_turn, run.turns + 1)),
        *map(r.CALL, _recalled(run)),
        *map(r.RESULT, range(_recalled(run).start, run.calls + 1)),
    ]


def write(job: Job) -> Checked | Proposal:
    role, evidence, original = job.role, job.evidence(), job.context.brief.original
    if not isinstance(role, Writer):  # the caller's own draft
        job.before_checking(given := job.records.get(r.DRAFT, 1))
        return checked(job, given, evidence)
    tools = job.runtime.tools.specs(role.tools) if role.tools else []
    asking = [exchange.ASK] if role.can_ask else []
    base = _editing(job, role)
    reply = _ask(job, role, tools, asking, base if base and base.asks else None)
    if reply.calls:
        specs = {tool.name: tool for tool in tools + asking}
        return Proposal(reply, specs, [_fault(call, specs.get(call.name)) for call in reply.calls])
    if job.context.researching:
        return _merged(job, reply)
    if base and (draft := _edited(job, role, base, reply, evidence)):
        unchanged = draft.text == original
    else:
        draft = checked(job, text_of(job, reply, evidence), evidence, "model")
        unchanged = original is not None and fingerprint(draft.text) == fingerprint(original)
    return draft._replace(reviews=[*draft.reviews, _UNCHANGED]) if unchanged else draft


def _ask(
    job: Job, role: Writer, tools: list[ToolSpec], asking: list[ToolSpec], base: _Editing | None
) -> ModelTurn:
    context, run, researching = job.context, job.run, job.context.researching
    reviews, schema = job.records.find(r.REVIEWS, run.base or 0) or [], None
    left = budget.room(run, "refine") + 1  # with this one
    offered = tools if left >= budget.STEPS_FOR_A_TOOL else []
    offered = offered + (asking if left >= budget.STEPS_FOR_A_QUESTION else [])
    searched = run.calls >= run.first_call
    if (base or (researching and searched)) and job.failed_as("unusable"):
        offered = []  # only without tools does every provider enforce the schema
    if researching and context.small:
        subquery, choices = _guidance(job)
        turns = research_prompts.guided_opening(context, role, subquery)
        schema = guided.schema(choices)
        if choices:
            offered = []  # left to choose, it searches until its context is full
    elif researching:
        turns = research_prompts.opening(context, role, reviews, _findings(job))
        schema = research_prompts.findings_schema(context.subqueries)
    elif base:
        turns, schema = writer.opening(context, role, base.text, base.reviews, _recall(job))
    elif run.base:
        shown = draft_to_show(run, context.small and not context.brief.original)
        text = job.records.get(r.DRAFT, shown) if shown else context.brief.original
        turns = writer.rewrite(context, role, reviews, text, _recall(job), run.fresh)
    else:
        turns = [UserTurn(text=writer.brief(context, role))]
    call = ModelCall(
        system=context.fill(role.instructions),
        turns=turns + _exchange(job),
        tools=offered,
        withheld=[] if offered else tools + asking,
        needs_tool=researching and not searched,
        response_schema=schema,
    )
    note = exchange.steps_note(left, any(tool in tools for tool in offered)) if tools else ""
    return job.ask(call, note, shaped=not (schema or tools or asking))


def _recall(job: Job) -> str:
    found = [
        (str(stored.call), outcome.result.text)
        for number in _recalled(job.run)
        if (outcome := job.records.find(r.RESULT, number)) and outcome.status == "done"
        if (stored := job.records.get(r.CALL, number)).question is None
    ]
    return exchange.recalled(found)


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


def _fault(call: ToolCall, spec: ToolSpec | None) -> str:
    if not isinstance(call.arguments, dict):
        return "they must be a JSON object"
    return "; ".join(schema_errors(spec.parameters, call.arguments)) if spec else ""


def _editing(job: Job, role: Writer) -> _Editing | None:
    """None if this step writes a whole text."""
    run, original = job.run, job.context.brief.original
    if run.base is None:
        return None if original is None else _Editing(original, [])
    text, reviews = job.records.get(r.DRAFT, run.base), job.records.get(r.REVIEWS, run.base)
    if role.mode == "edit":
        return _Editing(text, reviews)
    if role.mode == "rewrite" or job.context.researching or job.context.small or run.fresh:
        return None
    # What a person asks for has no place in the text that code knows of.
    sent_back = run.draft(run.base).fingerprint in run.refused_texts
    placed = {
        bool(each.spans) or (each.check is not None and reads_a_field(job.checks[each.check], text))
        for each in reviews
        if each.faults
    }
    if sent_back or placed != {True} or len(words(text)) < FEWEST_WORDS:
        return None
    # A run that a rewrite could save must not end because edits got it nowhere.
    repeated = any(review.kind == "repeat" for review in run.reviews)
    last_attempt = job.step.problem and job.step.attempts >= run.rules.max_attempts
    return _Editing(text, reviews, asks=not (repeated or last_attempt))


def _edited(
    job: Job, role: Writer, base: _Editing, reply: ModelTurn, evidence: Evidence
) -> Checked | None:
    """None if the reply is a whole text, which only `auto` takes. Edits that do not apply are a
    failed attempt, so the model is told why and no draft is used."""

    def read(said: str) -> tuple[list[Edit], str] | None:
        if role.mode == "auto" and edits.is_whole_text(said, base.text, base.asks):
            return None
        return (made := edits.read(said)), edits.apply(base.text, made)

    if (found := parse_reply(reply, read, base.text)) is None:
        return None
    made, text = found
    job.before_checking(text)
    # The caller's own words may look like chat or a template, and are not the model's to change.
    was_held_to_clean = any(review.source == "clean" for review in base.reviews)
    own = not was_held_to_clean and not judge([], base.text, evidence, author="model").passed
    return checked(job, text, evidence, "caller" if own else "model")._replace(edits=made)


def _findings(job: Job) -> Findings:
    """Those of the latest draft, which holds every earlier one's."""
    found = Findings.read(job.records.find(r.DRAFT, len(job.run.drafts)))
    return found.model_copy(update={"subqueries": job.context.subqueries})


def _guidance(job: Job) -> tuple[str, dict[str, str]]:
    """This pass's subquery for a small model, and the sentences that it may choose from."""
    turns, earlier = _exchange(job), _findings(job)
    results = [result for t in turns if isinstance(t, ToolTurn) for _, result in t.answers]
    return guided.subquery_for(job.run.iteration, earlier), guided.sentences(earlier, results)


def _merged(job: Job, reply: ModelTurn) -> Checked:
    def merge(text: str) -> tuple[Findings, list[str]]:
        given = parsing.read_object(text)
        if job.context.small:
            given = guided.as_findings(given, *_guidance(job))
        return research.merge(_findings(job), given, job.tool_results)

    findings, dropped = parse_reply(reply, merge)
    text, dropped = research.render(findings), dropped[: research.DROPPED_SHOWN]
    # Findings are kept for good, so unsupported ones must go before the other checks count them.
    if research.new_claims(findings, _findings(job)) and (check := findings_check(job)):
        return Checked(text, [], check.judge or True, dropped)
    return checked(job, text, job.evidence(findings))._replace(dropped=dropped)
