"""`redraft show`, `list`, `export` and `cancel`."""

import json
import sys
from contextlib import suppress
from datetime import datetime
from typing import Annotated, cast

from typer import Option

from redraft.cli import calls, render
from redraft.cli.options import JsonOption, MetadataOption, RunId, flag, option, parse_inputs
from redraft.cli.session import open_session
from redraft.cli.terminal import count, emit, emit_json, money, say, shorten, table, width
from redraft.errors import InvalidRequest, NotFound
from redraft.schemas.result import FullRun, RunSummary, Status
from redraft.service.history import query_of
from redraft.template import as_text

StatusOption = Annotated[
    str | None, Option("--status", metavar="S", help="Only runs with this status, such as waiting.")
]


def show(
    run_id: RunId,
    with_calls: bool = flag("--calls", "Show each attempt's prompt and reply instead."),
    as_json: JsonOption = False,
) -> None:
    """Show a run's drafts, changes, reviews and ending."""
    with open_session() as session:
        run = session.client.get(run_id)
        if with_calls:
            calls.show(run, session.client.run(run_id).calls(), as_json)
        elif as_json:
            emit_json(run)
        else:
            _show(run)
        if run.status in ("queued", "running"):
            session.warn_of_no_worker()


def _show(run: FullRun) -> None:
    emit(f"Run {run.run_id}", "bold")
    emit(f"Recipe {run.recipe}, created {_when(run.created_at)}", "dim")
    for name, value in {**({"Task": run.task} if run.task else {}), **run.inputs}.items():
        emit(f"{name}: {as_text(value)}", wrap=True)
    for file in run.attachments:
        emit(f"Attached: {file.name} ({file.media_type}, {file.size:,} bytes)", wrap=True)
    for rule in run.inferred:
        emit(f"Inferred check: {rule}", "dim", wrap=True)
    if run.original:
        render.text_block(emit, "The text to change", run.original)
    if run.plan:
        steps = "\n".join(f"- {query}" for query in run.plan.subqueries)
        render.text_block(emit, "Plan", steps or run.plan.text)
    for number in range(1, len(run.drafts) + 2):
        _calls_and_answers(run, number)
        if number <= len(run.drafts):
            draft = run.drafts[number - 1]
            before = run.drafts[number - 2] if number > 1 else None
            render.draft(emit, draft, before)
            render.evidence(emit, draft.text, draft.reviews)
            whole = draft.edits is None and not render.is_findings(draft.text)
            if whole and before and draft.text != before.text:
                emit(f"  Changes from draft {number - 1}:", "dim")
                render.changes(emit, before.text, draft.text)
    for number, composed in enumerate(run.composed, 1):
        render.text_block(emit, f"Composed text {number}", composed.text, composed.reviews)
        render.evidence(emit, composed.text, composed.reviews)
    if run.waiting:
        render.wait(emit, run.waiting)
        if run.briefing and run.briefing.why_in_words:
            emit(run.briefing.why_in_words, "dim", wrap=True)
    elif run.output is not None:
        render.text_block(emit, "Output" if run.ended else "Best so far", run.output)
    emit()
    for reply in run.replies:
        emit(f"{_when(reply.at)}: {reply.action}, by {reply.by or 'someone unnamed'}", "dim")
    for delivery in run.deliveries:
        cause = f" ({delivery.error})" if delivery.error else ""
        emit(f"Webhook {delivery.type}: {delivery.status}{cause}", "dim")
    render.ending(emit, run)
    if run.waiting and not run.ended:
        render.how_to_reply(emit, run.run_id, run.waiting)


def _calls_and_answers(run: FullRun, iteration: int) -> None:
    for call in run.tool_calls:
        if call.iteration == iteration:
            emit()
            arguments = shorten(json.dumps(call.arguments, ensure_ascii=False), 200)
            emit(f"Tool {call.name} {arguments}: {call.status}", wrap=True)
            if call.result:
                emit(shorten(call.result, 300), "dim", indent=render.QUOTED, wrap=True)
    for reply in run.replies:
        if reply.iteration == iteration and reply.question:
            render.text_block(emit, "Question", reply.question)
            emit(f"{reply.action}: {reply.text or ''}", indent="  ", wrap=True)


def list_runs(
    status: StatusOption = None,
    search: str | None = option("WORDS", "Only runs whose task or inputs hold them all."),
    metadata: MetadataOption = None,
    limit: Annotated[int, Option(metavar="N", min=1, help="How many to list.")] = 50,
    as_json: JsonOption = False,
) -> None:
    """List runs, newest first."""
    wanted = parse_inputs(metadata, "--metadata")
    query = query_of(cast(Status, status), search, wanted)
    with open_session() as session:
        page = session.store.views.page(query, None, limit)
    runs = page.runs
    if as_json:
        emit_json(runs)
        return
    if not runs:
        none = f"There are no {status} runs." if status else "There are no runs yet."
        say("No run matches." if search or wanted else none)
        return
    rows = [("ID", "CREATED", "RECIPE", "STATUS", "COST"), *map(_row, runs)]
    lines = table(rows).split("\n")
    left = max(map(len, lines))
    room = max(20, width(sys.stdout) - left - 3)
    emit(f"{lines[0]:{left}}  TASK", "bold")
    for line, run in zip(lines[1:], runs, strict=True):
        about = run.task or ", ".join(map(as_text, run.inputs.values()))
        emit(f"{line:{left}}  {shorten(about, room)}")
    if page.cursor:
        say("There are older runs too: raise --limit to see them.", "dim")


def _row(run: RunSummary) -> tuple[str, ...]:
    created = f"{run.created_at.astimezone():%b %d %H:%M}"
    return run.run_id, created, shorten(run.recipe, 20), run.status, money(run.usage.cost_usd)


def _when(moment: datetime) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M:%S}"


def export(
    status: StatusOption = None,
    metadata: MetadataOption = None,
    since: str | None = option("DATE", "Only runs created since, such as 2026-03-01."),
    with_calls: bool = flag("--calls", "Add each run's prompts and replies, as `calls`."),
) -> None:
    """Write full runs as JSON Lines, newest first."""
    wanted, start, written = parse_inputs(metadata, "--metadata"), _moment(since), 0
    with open_session() as session:
        for run in session.client.export(cast(Status, status), metadata=wanted, since=start):
            with suppress(NotFound):  # it has just expired
                more = {"calls": session.client.run(run.run_id).calls()} if with_calls else {}
                emit_json(dict(run) | more, indent=None)
                written += 1
    say(f"Exported {count(written, 'run')}.", "dim")


def _moment(text: str | None) -> datetime | None:
    try:
        return None if text is None else datetime.fromisoformat(text)
    except ValueError:
        raise InvalidRequest(
            f"--since {text!r:.60}: write a date as 2026-03-01, or a time as 2026-03-01T09:30, "
            "with Z for UTC."
        ) from None


def cancel(run_id: RunId, as_json: JsonOption = False) -> None:
    """Cancel a run. One that has ended stays as it ended."""
    with open_session() as session:
        result = session.client.run(run_id).cancel()
    if as_json:
        emit_json(result)
    elif result.status == "cancelled":
        say(f"Run {run_id} is cancelled.")
    else:
        say(f"Run {run_id} had already ended: {render.state(result)}.")
