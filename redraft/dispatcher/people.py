"""A person's reply to a wait."""

from datetime import UTC, datetime

from redraft.dispatcher import actions, budget, closing, drafting, ranking, repeats, sampling
from redraft.dispatcher.signals import Replied
from redraft.dispatcher.transition import Transition
from redraft.errors import Conflict, InvalidRequest
from redraft.schemas.calls import ToolResult
from redraft.schemas.records import EDIT, PROPOSED, REPLY
from redraft.schemas.request import Reply
from redraft.schemas.result import ReplyView
from redraft.schemas.state import Output, PendingCall, Run, Wait


def take_reply(move: Transition, signal: Replied) -> None:
    """A reply that cannot be taken raises, and the run goes on waiting."""
    run, reply = move.run, signal.reply
    wait = current_wait(run, reply, move.now)
    # A reply whose next call cannot start would end the run, and lose what the person saw.
    if wait.call and reply.action != "reject" and signal.spent:
        raise InvalidRequest(
            f"The run cannot go on: {signal.spent}. Raise that limit, or reject this."
        )
    if not wait.call and reply.action == "revise":
        if why := why_no_rewrite(run, move.now, signal.spent):
            raise InvalidRequest(f"It cannot be sent back: {why}. Approve, edit or reject it.")
    elif not wait.call and reply.action == "approve":
        _check_approval(run, signal)
    if signal.edit_pending:  # only a worker can reach a validator
        move.write(PROPOSED, 0, reply)
        run.status, run.wait, run.vetting = "running", None, wait
        move.enqueue("verify")
    else:
        _count(move, wait, reply)


def take_vetted(move: Transition, vetted: Replied) -> None:
    assert move.run.vetting is not None
    if faults := closing.in_words(vetted.edit_reviews):
        closing.wait(move, "approval", refused=faults)
    else:
        _count(move, move.run.vetting, vetted.reply)


def _count(move: Transition, wait: Wait, reply: Reply) -> None:
    run = move.run
    shown = run.output.iteration if run.output and wait.kind == "approval" else None
    run.replies += 1
    record = ReplyView(
        **reply.model_dump(),
        kind=wait.kind,
        iteration=shown or run.iteration,
        question=run.call(wait.call).question if wait.call else None,
        at=datetime.fromtimestamp(move.now, UTC),
    )
    move.write(REPLY, run.replies, record)
    move.emit("run.replied", wait_id=wait.id, action=reply.action, by=reply.by)
    run.status, run.wait, run.vetting = "running", None, None
    if wait.call:
        _about_call(move, run.call(wait.call), reply)
    else:
        _about_text(move, reply)


def current_wait(run: Run, reply: Reply, now: float) -> Wait:
    wait = run.wait
    if run.status != "waiting" or wait is None:
        raise Conflict(f"This reply is stale: run {run.id} is not waiting, but {run.status}.")
    if reply.wait_id != wait.id:
        raise Conflict(
            f"This reply is stale: it is for wait {reply.wait_id}, but run {run.id} now has wait "
            f"{wait.id}. Read the run again."
        )
    if run.wakes_at is not None and now >= run.wakes_at:
        raise Conflict(f"This reply is stale: the time for run {run.id} has run out.")
    allowed = ("answer", "reject") if wait.kind == "question" else ("approve", "revise", "reject")
    if reply.action not in allowed:
        raise InvalidRequest(
            f"action: {reply.action!r} does not fit a wait of kind {wait.kind!r}; "
            f"use one of {', '.join(allowed)}."
        )
    return wait


def why_no_rewrite(run: Run, now: float, spent: str | None) -> str | None:
    """What keeps the text that waits from being sent back, if anything."""
    rules = run.rules
    if not closing.may_send_back(run):
        if len(run.drafts) >= rules.most_drafts:
            return f"it has used {len(run.drafts)} of {rules.most_drafts} drafts"
        return f"it has used {run.steps_used} of {rules.max_steps} steps, too many for a rewrite"
    if limit := budget.exceeded(run, now):
        return f"the run has reached a limit ({limit[1]})"
    return spent


def _about_call(move: Transition, call: PendingCall, reply: Reply) -> None:
    run, text = move.run, reply.text or ""
    if reply.action == "reject":
        actions.settle(move, call, ToolResult(text="A person rejected this call."), refused=True)
        closing.end(move, "rejected")
        return
    if reply.action == "approve":
        if text.strip():
            raise InvalidRequest(
                "text: a tool call is approved as it is; use revise to ask for another call."
            )
        run.pending[0] = call.model_copy(update={"wait": None})
    elif reply.action == "answer":
        run.guidance.append(run.replies)
        actions.settle(move, call, ToolResult(text=text))
    else:
        told = ToolResult(text=f"Not run. A person said: {text}", is_error=True)
        actions.settle(move, call, told, refused=True)
    actions.proceed(move)


def _check_approval(run: Run, signal: Replied) -> None:
    edit = signal.reply.text
    assert run.output is not None
    as_it_is = edit is None or repeats.fingerprint(edit) == run.output.fingerprint
    sampling.decide(run, "right" if as_it_is else "wrong")
    if closing.fails_checks(run) and (edit is None or run.rules.compose):
        fix = "send it back" if run.rules.compose else "approve an edit that passes"
        raise InvalidRequest(
            f"The draft fails a check, and a person cannot overrule a check; {fix}, or reject it."
        )
    if edit is not None and not edit.strip():
        raise InvalidRequest("text: the edit is empty; leave it out to approve the text as is.")
    if edit and (faults := closing.in_words(signal.edit_reviews)):
        raise InvalidRequest(f"text: an edit must pass the checks. {faults}")


def _about_text(move: Transition, reply: Reply) -> None:
    run, shown = move.run, move.run.output
    assert shown is not None
    if reply.action == "approve":
        if reply.text is not None:
            move.write(EDIT, 0, reply.text)
            mark = repeats.fingerprint(reply.text)
            run.output = Output(record="edit", iteration=shown.iteration, fingerprint=mark)
        run.approved_by = "person"
        closing.end(move, "approved")
        return
    sampling.decide(run, "wrong")
    run.refused_texts.append(shown.fingerprint)
    run.closing = run.error = None
    if reply.action == "reject":
        closing.end(move, "rejected")
        return
    ranking.choose_output(run)
    run.guidance.append(run.replies)
    run.no_progress, run.reviews = 0, []
    if run.rules.revisions is not None:
        run.owed_after = len(run.drafts)
    drafting.rewrite(move, shown.reviewed or len(run.drafts))
