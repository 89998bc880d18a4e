"""`redraft show`: a run's history, or what each attempt was sent and what came back."""

import difflib
import json

from redraft.checks.wording import quote
from redraft.cli import options, render
from redraft.cli.session import open_session
from redraft.cli.terminal import Style, emit, emit_json, money, say, shorten, tell, when
from redraft.schemas.calls import Call, Message
from redraft.schemas.result import Draft, FullRun
from redraft.template import as_text
from redraft.text.sentences import lines, split_sentences

_NOT_KEPT = "Its calls were not kept: REDRAFT_KEEP_CALLS was off, or an older release made them."


def show(
    run_id: str = options.RUN_ID,
    with_calls: bool = options.flag("--calls", "Show each attempt's prompt and reply instead."),
    as_json: bool = options.JSON,
) -> None:
    """Show a run's drafts, changes, reviews and ending."""
    with open_session() as session:
        run = session.client.get(run_id)
        calls = session.client.run(run_id).calls() if with_calls else []
        if as_json:
            emit_json({"calls": calls} if with_calls else run)
        else:
            emit(f"Run {run.run_id}", "bold")
            if not with_calls:
                _history(run)
            for number, call in enumerate(calls, 1):
                _call(number, call)
        if with_calls and not calls:
            say(_NOT_KEPT if run.usage.model_calls else "It has made no model call.")
        if run.status in ("queued", "running"):
            session.warn_of_no_worker()


def _history(run: FullRun) -> None:
    tell(f"Recipe {run.recipe}, created {when(run.created_at)}", "dim")
    for name, value in {**({"Task": run.task} if run.task else {}), **run.inputs}.items():
        tell(f"{name}: {as_text(value)}")
    for file in run.attachments:
        tell(f"Attached: {file.name} ({file.media_type}, {file.size:,} bytes)")
    for rule in run.inferred:
        tell(f"Inferred check: {rule}", "dim")
    if run.original:
        render.text_block(tell, "The text to change", run.original)
    if run.plan:
        steps = "\n".join(f"- {query}" for query in run.plan.subqueries)
        render.text_block(tell, "Plan", steps or run.plan.text)
    for before, draft in zip([None, *run.drafts], run.drafts, strict=False):
        _calls_and_answers(run, draft.iteration)
        render.draft(tell, draft, before)
        _evidence(draft)
        whole = draft.edits is None and not render.is_findings(draft.text)
        if whole and before and draft.text != before.text:
            _changes(before, draft)
    _calls_and_answers(run, len(run.drafts) + 1)
    for number, composed in enumerate(run.composed, 1):
        render.draft(tell, composed, title=f"Composed text {number}")
        _evidence(composed)
    if run.waiting:
        render.wait(tell, run.waiting)
        if run.briefing and run.briefing.why_in_words:
            tell(run.briefing.why_in_words, "dim")
    elif run.output is not None:
        render.text_block(tell, "Output" if run.ended else "Best so far", run.output)
    tell()
    for reply in run.replies:
        tell(f"{when(reply.at)}: {reply.action}, by {reply.by or 'someone unnamed'}", "dim")
    for delivery in run.deliveries:
        cause = f" ({delivery.error})" if delivery.error else ""
        tell(f"Webhook {delivery.type}: {delivery.status}{cause}", "dim")
    render.ending(tell, run)


def _calls_and_answers(run: FullRun, iteration: int) -> None:
    for call in run.tool_calls:
        if call.iteration == iteration:
            arguments = shorten(json.dumps(call.arguments, ensure_ascii=False), 200)
            tell(f"\nTool {call.name} {arguments}: {call.status}")
            if call.result:
                tell(shorten(call.result, 300), "dim", indent=render.QUOTED)
    for reply in run.replies:
        if reply.iteration == iteration and reply.question:
            render.text_block(tell, "Question", reply.question)
            tell(f"{reply.action}: {reply.text or ''}", indent="  ")


def _evidence(draft: Draft) -> None:
    """Each sentence that a model found supported, with the source's words behind it."""
    for backing in (each for review in draft.reviews for each in review.evidence):
        if span := backing.span:
            tell(" ".join(draft.text[span.start : span.end].split()), indent="    ")
        for words in backing.quotes:
            tell(f"source: {quote(words)}", "dim", indent="      ")


def _changes(before: Draft, after: Draft) -> None:
    """By sentence, since a paragraph is one line and nearly always changes somewhere."""
    tell(f"  Changes from draft {before.iteration}:", "dim")
    old, new = ([s for n in lines(d.text) for s in split_sentences(n)] for d in (before, after))
    styles: dict[str, Style] = {"+": "good", "-": "bad", " ": "dim"}
    for line in list(difflib.unified_diff(old, new, lineterm="", n=1))[3:]:  # past its headers
        shown = f"{line[0]} {line[1:]}" if line[0] in styles else "  ..."
        tell(shown, styles.get(line[0], "dim"), indent="    ")


def _call(number: int, call: Call) -> None:
    step = f"{call.step} by {call.critic}" if call.critic else call.step
    emit(f"\nCall {number}: {step}, iteration {call.iteration}, attempt {call.attempt}", "bold")
    facts = [call.model, when(call.started_at)]
    if call.seconds is not None:
        tokens = f"{call.input_tokens:,} tokens in, {call.output_tokens:,} out"
        facts += [f"{call.seconds:.2f} s", tokens, f"cost {money(call.cost_usd)}"]
    emit(", ".join(facts), "dim")
    for name, value in call.options.items():
        emit(f"{name}: {json.dumps(value, ensure_ascii=False)}", "dim")
    # Not wrapped: the lines are the ones that the model saw.
    for message in call.messages:
        emit(f"{message.role.capitalize()}:", "dim")
        emit(message.body, indent=render.QUOTED)
    if call.reply is not None:
        emit("Reply:", "dim")
        reply = Message(role="model", text=call.reply, tool_calls=call.tool_calls)
        emit(reply.body, indent=render.QUOTED)
    if call.error:
        tell(f"Failed: {call.error}", "bad")
    elif call.seconds is None:
        emit("No reply was recorded: the call is under way, or its worker died.", "warn")
