"""From the loop's last draft to the run's ending: compose, approval, and the ending itself."""

from collections.abc import Sequence

from redraft.dispatcher import budget, notices, ranking, repeats, sampling
from redraft.dispatcher.ranking import PASSED
from redraft.dispatcher.signals import Checked
from redraft.dispatcher.transition import Transition
from redraft.schemas.recipe import Role
from redraft.schemas.records import COMPOSED
from redraft.schemas.result import ENDINGS, Draft, Reason, Review, WaitKind
from redraft.schemas.state import Run, Step, Wait

_STALLED = [reason for reason, (status, _) in ENDINGS.items() if status == "stalled"]
DOUBTFUL: tuple[Reason, ...] = ("iterations", *_STALLED, "compose_failed")


def passed(move: Transition) -> None:
    rules = move.run.rules
    reviewed = rules.checked or rules.compose_checked or rules.critics or rules.carried == "edit"
    conclude(move, "approved" if reviewed else "answered")


def conclude(move: Transition, reason: Reason, cause: str | None = None) -> None:
    """The loop is over for one of the reasons that still allow compose and approval."""
    run = move.run
    move.drop_work()
    run.closing, run.error = reason, cause
    if not run.rules.compose:
        _offer(move, reason)
    elif budget.room(run, "compose"):
        move.enqueue("compose")
    else:
        end(move, "steps", "no step was left to compose the final text")


def check_further(move: Transition, reviews: Sequence[Review], pending: bool | Role) -> bool:
    """Enqueue the step for the checks that a text has yet to meet, if it is to have one.

    Each stage costs more than the last, so a text that fails one goes no further. But a person
    may approve it over an estimate, and must not thereby skip a check that nobody may overrule.
    """
    run, failed = move.run, [review for review in reviews if not review.passed]
    approvable = (run.rules.approval or run.rules.held) and all(each.estimate for each in failed)
    index = run.composed if run.closing else 0
    if pending is True and (approvable or not failed):
        move.enqueue("verify", index)
    elif isinstance(pending, Role) and not failed and budget.room(run, "ground"):
        move.enqueue("ground", index, judge=pending)
    else:
        return False
    return True


def take_composed(move: Transition, step: Step, composed: Checked) -> None:
    """A composer's `step.index` is 0 at first, and for the rewrite the text that it mends."""
    run, mark = move.run, repeats.fingerprint(composed.text)
    reviews = [*composed.earlier, *composed.reviews]
    assert run.closing is not None
    if step.kind == "compose":
        if mark in run.refused_texts:
            reviews.append(repeats.review("the same text that a person sent back"))
        run.composed, run.recomposing = run.composed + 1, step.index > 0
        move.emit("text.composed", number=run.composed, reviews=reviews)
    else:
        for review in composed.reviews:
            move.emit("text.reviewed", number=run.composed, review=review)
    draft = Draft(iteration=run.iteration, text=composed.text, reviews=reviews)
    move.write(COMPOSED, run.composed, draft)
    if check_further(move, reviews, composed.pending):
        return
    faults = in_words(reviews)
    if composed.pending and not faults:
        end(move, "steps", "no step was left to hold the final text to its source")
    elif faults and not run.recomposing and budget.room(run, "compose"):
        move.enqueue("compose", run.composed)
    elif not all(review.passed or review.estimate for review in reviews):
        end(move, "compose_failed", faults)
    else:
        # An estimate can be wrong, so a text that fails nothing else is kept, though not approved.
        ranking.choose_output(run, mark)
        run.error = faults or run.error
        _offer(move, "compose_failed" if faults else run.closing)


def in_words(reviews: Sequence[Review]) -> str:
    """What they fail a text for."""
    return "; ".join(f"{each.source}: {each.feedback}" for each in reviews if not each.passed)


def fails_checks(run: Run) -> bool:
    """Whether the draft behind the output fails a check that no person may overrule."""
    number = run.output and run.output.iteration
    return run.draft(number).firm_failures > 0 if number else run.rules.checked


def may_send_back(run: Run) -> bool:
    return 0 < len(run.drafts) < run.rules.most_drafts and budget.room(run, "refine") > 0


def _offer(move: Transition, reason: Reason) -> None:
    """End the run, unless a person is to see its text first."""
    run, rules = move.run, move.run.rules
    when = "always" if rules.held else rules.approval
    wanted = run.owed_after > 0 or (reason in DOUBTFUL and when in ("unmet", "always"))
    if reason in PASSED and when:
        wanted = wanted or when != "unmet" or rules.max_wrong is not None
        # A rewrite that a person has steered is no evidence of the recipe, and is never released.
        if run.recipe_version and not (run.refused_texts or rules.held):
            run.sample = sampling.draw(run, move.now)
            if move.trusted_at is not None:
                release(move, move.trusted_at)
                return
            wanted = wanted or run.sample.spot_check
    # An edit of composed text cannot mend the draft beneath it, so nobody could approve it.
    hopeless = run.rules.compose and fails_checks(run) and not may_send_back(run)
    if wanted and run.output is not None and not hopeless:
        wait(move, "approval")
    else:
        sampling.decide(run, "released")
        end(move, reason, run.error)


def release(move: Transition, place: int) -> None:
    """Unless a person, or the end of its wait, has got there first."""
    if move.run.sample and move.run.sample.fate == "open":
        sampling.decide(move.run, "released", place)
        end(move, "approved")


def wait(
    move: Transition, kind: WaitKind, call: int | None = None, refused: str | None = None
) -> None:
    run = move.run
    run.wait = Wait(
        id=repeats.digest(run.id, repr(run.created_at), str(run.events)),
        kind=kind,
        call=call,
        refused=refused,
        since=move.now,
        expires_at=move.now + run.rules.wait_seconds,
    )
    if kind == "question" and run.rules.on_question == "stop":
        end(move, "input_needed", f"the writer asks: {run.pending[0].question}")
        return
    run.status, run.vetting = "waiting", None
    move.emit("run.waiting", wait_id=run.wait.id, kind=kind)
    notices.announce(move, "run.waiting")


def expire(move: Transition) -> None:
    run = move.run
    if run.wakes_at is not None and move.now >= run.wakes_at:
        unanswered = f"no reply within {run.rules.wait_seconds:g} seconds"
        end(move, *budget.exceeded(run, run.wakes_at, free=True) or ("wait_expired", unanswered))


def end(move: Transition, reason: Reason, error: str | None = None) -> None:
    run = move.run
    move.drop_work()
    sampling.decide(run, "unread")
    composed = reason in (*PASSED, *DOUBTFUL, "steps") or (reason == "wait_expired" and run.closing)
    if reason == "rejected" or (run.rules.compose and not composed):
        run.output = None
    if reason != "input_needed":  # there the wait stays, to show the question
        run.wait = None
    run.status, run.reason, run.error = ENDINGS[reason][0], reason, error
    if reason == "approved":
        run.approved_by = run.approved_by or ("person" if run.rules.carried == "edit" else "judges")
    run.ended_at = move.now
    run.reviews, run.results_seen, run.actions = [], [], []
    move.emit("run.ended", status=run.status, reason=reason)
    notices.announce(move, "run.ended")
