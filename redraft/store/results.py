"""From a stored run and its records to the Result and the full run."""

from datetime import UTC, datetime
from typing import Any

from pydantic_core import from_json

from redraft.schemas import records as r
from redraft.schemas import result as shown
from redraft.schemas.state import Output, Run
from redraft.text.characters import normalise, uncountable_script
from redraft.text.markup import visible
from redraft.text.words import words

_OUTPUTS: dict[str, r.Record[Any]] = {"draft": r.DRAFT, "composed": r.COMPOSED, "edit": r.EDIT}


def result_records(run: Run) -> list[str]:
    """The records that a Result needs, the brief first."""
    names = [r.BRIEF()]
    if run.output:
        names.append(_OUTPUTS[run.output.record](run.output.number))
        names.append(r.REVIEWS(run.output.reviewed or 0))
    if run.wait and run.wait.call:
        names.append(r.CALL(run.wait.call))
    if run.wait and run.wait.refused:
        names.append(r.PROPOSED())
    return names


def result(run: Run, records: r.Records, delayed: shown.Delayed | None) -> shown.Result:
    output, brief = run.output, records.get(r.BRIEF)
    text = _text(records, output) if output else None
    reviews = records.get(r.REVIEWS, output.reviewed) if output and output.reviewed else []
    if output and output.record == "composed":  # it may fail an estimate
        reviews += records.get(r.COMPOSED, output.number).reviews
    place = shown.RowPlace(batch_id=run.row.batch_id, number=run.row.index + 1) if run.row else None
    return shown.Result(
        run_id=run.id,
        team=run.team,
        status=run.status,
        reason=run.reason,
        approved_by=run.approved_by,
        recipe_version=run.recipe_version,
        output=text,
        data=parsed_output(text),
        iteration=output.iteration if output else None,
        model=run.authors.get(output.iteration or 0) if output else None,
        iterations=len(run.drafts),
        score=min((each.score for each in reviews if each.score is not None), default=None),
        unmet=[fault for review in reviews for fault in review.faults],
        error=run.error if run.ended else None,
        waiting=_waiting(run, records, text),
        usage=run.usage,
        models=run.models,
        metadata=brief.metadata,
        row=brief.row or place,
        delayed=delayed,
    )


def summary(run: Run, records: r.Records, delayed: shown.Delayed | None) -> shown.RunSummary:
    brief = records.get(r.BRIEF)
    return shown.RunSummary(
        **dict(result(run, records, delayed)),
        recipe=run.recipe_name,
        task=brief.task,
        inputs=brief.inputs,
        priority=run.priority,
        batch_id=run.row.batch_id if run.row else None,
        max_iterations=run.rules.max_iterations,
        created_at=datetime.fromtimestamp(run.created_at, UTC),
        ended_at=datetime.fromtimestamp(run.ended_at, UTC) if run.ended_at else None,
        expires_at=datetime.fromtimestamp(run.wakes_at, UTC) if run.wait and run.wakes_at else None,
    )


def full_run(run: Run, records: r.Records, delayed: shown.Delayed | None = None) -> shown.FullRun:
    replies = [records.get(r.REPLY, n) for n in range(1, run.replies + 1)]
    return shown.FullRun(
        **dict(summary(run, records, delayed)),
        inferred=records.get(r.BRIEF).inferred,
        rules=records.get(r.BRIEF).rules,
        given_draft=run.rules.given_draft,
        original=records.get(r.BRIEF).original,
        words=_words(run, records),
        drafts=[_draft(run, records, n, replies) for n in range(1, len(run.drafts) + 1)],
        attachments=run.attachments,
        composed=[records.get(r.COMPOSED, n) for n in range(1, run.composed + 1)],
        plan=records.find(r.PLAN),
        tool_calls=[call for n in range(1, run.calls + 1) if (call := _call(run, records, n))],
        replies=replies,
        deliveries=[records.get(r.DELIVERY, n) for n in range(1, run.deliveries + 1)],
    )


def _text(records: r.Records, output: Output) -> str:
    value: str | shown.Draft = records.get(_OUTPUTS[output.record], output.number)
    return value if isinstance(value, str) else value.text


def _words(run: Run, records: r.Records) -> int | None:
    if run.output is None:
        return None
    text, markup = _text(records, run.output), records.get(r.BRIEF).markup
    text = normalise(visible(text, markup) if markup else text)
    return None if uncountable_script(text) else len(words(text))


def parsed_output(text: str | None) -> Any:
    try:
        return from_json(text, allow_inf_nan=False) if text else None
    except ValueError:
        return None


def _waiting(run: Run, records: r.Records, output: str | None) -> shown.Waiting | None:
    if run.wait is None:
        return None
    text = output or ""
    if run.wait.call:
        stored = records.get(r.CALL, run.wait.call)
        text = stored.question or str(stored.call)
    wait, edit = run.wait, records.get(r.PROPOSED).text if run.wait.refused else None
    return shown.Waiting(
        wait_id=wait.id, kind=wait.kind, text=text, edit=edit, refused=wait.refused
    )


def _draft(
    run: Run, records: r.Records, number: int, replies: list[shown.ReplyView]
) -> shown.Draft:
    verdicts = [each for each in replies if each.kind == "approval" and each.iteration == number]
    reviews = records.get(r.REVIEWS, number) + list(map(_as_review, verdicts))
    text = records.get(r.DRAFT, number)
    model, edits = run.authors.get(number), records.find(r.EDITS, number)
    return shown.Draft(iteration=number, text=text, reviews=reviews, model=model, edits=edits)


def _as_review(reply: shown.ReplyView) -> shown.Review:
    approved, feedback = reply.action == "approve", reply.text or "rejected"
    if approved:
        feedback = "approved with an edit" if reply.text else "approved"
    return shown.Review(source="person", kind="person", passed=approved, feedback=feedback)


def _call(run: Run, records: r.Records, number: int) -> shown.ToolCallView | None:
    stored, outcome = records.get(r.CALL, number), records.find(r.RESULT, number)
    if stored.question is not None:
        return None
    still_due = any(call.number == number for call in run.pending)
    return shown.ToolCallView(
        iteration=stored.iteration,
        name=stored.call.name,
        arguments=stored.call.arguments,
        status=outcome.status if outcome else "pending" if still_due else "abandoned",
        result=outcome.result.text if outcome else None,
    )
