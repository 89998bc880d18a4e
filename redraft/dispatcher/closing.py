"""From the loop's last draft to the run's ending: compose, approval, and the ending itself."""

from redraft.dispatcher import budget, notices, ranking, repeats, sampling
from redraft.dispatcher.signals import Composed, Pending, Verified
from redraft.dispatcher.transition import Transition
from redraft.schemas.recipe import Role
from redraft.schemas.records import COMPOSED
from redraft.schemas.result import ENDINGS, Draft, Reason, Review, WaitKind
from redraft.schemas.state import Output, Run, Step, Wait

PASSED: tuple[Reason, ...] = ("approved", "answered")
DOUBTFUL: tuple[Reason, ...] = (
    "iterations",
    "repeated_draft",
    "repeated_action",
    "no_progress",
    "compose_failed",
)


def choose_output(run: Run) -> None:
    """Point the output at the kept draft. With compose, a draft is never the output."""
    number, reviewed = basis(run)
    run.output = None
    if number is not None and not run.rules.compose:
        mark = run.drafts[number - 1].fingerprint
        run.output = Output(
            record="draft", number=number, iteration=number, reviewed=reviewed, fingerprint=mark
        )


def basis(run: Run) -> tuple[int | None, int | None]:
    """The draft that the output is or is composed from, and the iteration that has its reviews."""
    number = len(run.drafts) if run.closing in PASSED else ranking.kept(run)
    return number, number and repeats.original_of(run, run.drafts[number - 1].fingerprint)


def passed(move: Transition) -> None:
    rules = move.run.rules
    reviewed = rules.checked or rules.compose_checked or rules.critics or rules.carried == "edit"
    conclude(move, "approved" if reviewed else "answered")


def out_of_steps(move: Transition, cause: str | None = None) -> None:
    move.run.error = cause
    conclude(move, "steps")


def conclude(move: Transition, reason: Reason) -> None:
    """The loop is over for one of the reasons that still allow compose and approval."""
    run = move.run
    move.drop_work()
    run.closing = reason
    if not run.rules.compose:
        _offer(move, reason)
    elif budget.affords(run, "compose"):
        move.enqueue("compose")
    else:
        end(move, "steps", "no step was left to compose the final text")


def take_composed(move: Transition, step: Step, composed: Composed) -> None:
    """`step.index` is 0 for the first try, and for the rewrite the number of the text it mends."""
    run = move.run
    reviews = list(composed.reviews)
    if repeats.fingerprint(composed.text) in run.refused_texts:
        feedback = "the same text that a person sent back"
        reviews.append(Review(source="repeat", kind="repeat", passed=False, feedback=feedback))
    run.composed, run.recomposing = run.composed + 1, step.index > 0
    move.emit("text.composed", number=run.composed, reviews=reviews)
    _judge_composed(move, composed.text, reviews, composed.pending)


def take_verified(move: Transition, verified: Verified) -> None:
    for review in verified.reviews:
        move.emit("text.reviewed", number=move.run.composed, review=review)
    _judge_composed(move, verified.text, [*verified.earlier, *verified.reviews], verified.pending)


def _judge_composed(move: Transition, text: str, reviews: list[Review], pending: Pending) -> None:
    run = move.run
    assert run.closing is not None
    move.write(COMPOSED, run.composed, Draft(iteration=run.iteration, text=text, reviews=reviews))
    failed = [review for review in reviews if not review.passed]
    cause = "; ".join(f"{review.source}: {review.feedback}" for review in failed)
    if pending is True and not failed:
        move.enqueue("verify", run.composed)
    elif isinstance(pending, Role) and not failed and budget.affords(run, "ground"):
        move.enqueue("ground", run.composed, judge=pending)
    elif pending and not failed:
        end(move, "steps", "no step was left to hold the final text to its source")
    elif failed and not run.recomposing and budget.affords(run, "compose"):
        move.enqueue("compose", run.composed)
    elif not all(review.estimate for review in failed):
        end(move, "compose_failed", cause)
    else:
        # An estimate can be wrong, so a text that fails nothing else is kept, though not approved.
        number, reviewed = basis(run)
        run.output = Output(
            record="composed",
            number=run.composed,
            iteration=number,
            reviewed=reviewed,
            fingerprint=repeats.fingerprint(text),
        )
        run.error = cause or run.error
        _offer(move, "compose_failed" if failed else run.closing)


def fails_checks(run: Run) -> bool:
    """Whether the draft behind the output fails a check that no person may overrule."""
    number = run.output and run.output.iteration
    return ranking.firm_failures(run, number) > 0 if number else run.rules.checked


def may_send_back(run: Run) -> bool:
    return 0 < len(run.drafts) < run.rules.most_drafts and budget.affords(run, "refine")


def _offer(move: Transition, reason: Reason) -> None:
    run, when = move.run, move.run.rules.approval
    # A rewrite that a person has steered is no evidence about the recipe, and is never released.
    steered = run.refused_texts or run.rules.held
    is_sample = bool(when and reason in PASSED and run.recipe_version and not steered)
    if is_sample:
        run.sample = sampling.draw(run, move.now)
        if move.trusted_at is not None:
            release(move, move.trusted_at)
            return
    wanted = (
        run.owed_after > 0
        or (run.rules.held and reason in (*PASSED, *DOUBTFUL))
        or (reason in PASSED and (when in ("passed", "always") or run.rules.max_wrong))
        or (reason in DOUBTFUL and when in ("unmet", "always"))
        or (is_sample and run.sample and run.sample.spot_check)
    )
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


def open_wait(
    move: Transition, kind: WaitKind, call: int | None, refused: str | None = None
) -> Wait:
    run = move.run
    run.wait = Wait(
        id=repeats.digest(run.id, repr(run.created_at), str(run.events)),
        kind=kind,
        call=call,
        refused=refused,
        since=move.now,
        expires_at=move.now + run.rules.wait_seconds,
    )
    return run.wait


def wait(
    move: Transition, kind: WaitKind, call: int | None = None, refused: str | None = None
) -> None:
    move.run.status, move.run.vetting = "waiting", None
    move.emit("run.waiting", wait_id=open_wait(move, kind, call, refused).id, kind=kind)
    notices.announce(move, "run.waiting")


def expire(move: Transition) -> None:
    run = move.run
    if run.wakes_at is None or move.now < run.wakes_at:
        return
    if run.wakes_at == run.deadline:
        end(move, "deadline", f"deadline_seconds is {run.rules.deadline_seconds:g}")
    else:
        end(move, "wait_expired", f"no reply within {run.rules.wait_seconds:g} seconds")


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
