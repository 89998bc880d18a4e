"""The loop itself: write, check, criticise, and decide whether to write again."""

import math
from collections.abc import Sequence

from redraft.dispatcher import budget, closing, policy, ranking, repeats
from redraft.dispatcher.signals import Drafted, Pending, Verified
from redraft.dispatcher.transition import Transition
from redraft.schemas.calls import Verdict
from redraft.schemas.records import DRAFT, EDITS, PLAN, REVIEWS
from redraft.schemas.result import Plan, Review
from redraft.schemas.state import Run, Standing, Step, StepKind


def begin(move: Transition) -> None:
    if move.run.rules.plan:
        move.enqueue("plan")
    else:
        call_writer(move)


def take_plan(move: Transition, plan: Plan) -> None:
    run = move.run
    if plan.max_iterations is not None:
        cap = max(1, min(plan.max_iterations, run.rules.max_iterations))
        run.rules = run.rules.model_copy(update={"max_iterations": cap})
    move.write(PLAN, 0, plan)
    move.emit("plan.made", subqueries=plan.subqueries, max_iterations=run.rules.max_iterations)
    call_writer(move)


def call_writer(move: Transition) -> None:
    """Start this iteration's writer, or go back to it after its tools."""
    run = move.run
    kind: StepKind = "draft" if run.iteration == 1 else "refine"
    if (kind == "draft" and run.rules.given_draft) or budget.affords(run, kind):
        move.enqueue(kind, attempts=run.refused_turns)
    else:
        closing.out_of_steps(move)


def rewrite(move: Transition, how: policy.Rewrite) -> None:
    run = move.run
    if not budget.affords(run, "refine"):
        closing.out_of_steps(move)
        return
    escalates = len(run.drafts) >= (run.rules.escalate_after or math.inf) and escalate(run)
    # A fresh start cures copying. Edits keep the rest on purpose, however little they mend.
    if escalates or run.edited:
        how = how._replace(fresh=False)
    run.iteration = len(run.drafts) + 1
    run.base, run.fresh = how
    run.first_turn, run.first_call, run.refused_turns = run.turns + 1, run.calls + 1, 0
    call_writer(move)


def escalate(run: Run) -> bool:
    """Give the rest to the stronger model, if there is one still to come. It is not held to the
    other's failures, and starts from the draft even if the other had to start afresh."""
    if run.rules.escalate_after is None or run.escalated:
        return False
    run.escalated, run.repeats, run.no_progress, run.actions = True, 0, 0, []
    return True


def take_draft(move: Transition, draft: Drafted) -> None:
    if draft.spend:
        move.run.authors = {**move.run.authors, move.run.iteration: draft.spend.model}
    original = _store(move, draft.text, draft.reviews, draft.dropped)
    move.run.edited = draft.edits is not None
    if draft.edits is not None:
        move.write(EDITS, move.run.iteration, draft.edits)
    move.emit("draft.made", reviews=list(move.run.reviews), repeat_of=original, edits=draft.edits)
    _judge(move, original, draft.pending)


def take_verified(move: Transition, verified: Verified) -> None:
    """The draft is taken again, now with every check's review."""
    run = move.run
    run.drafts.pop()
    shown, reviews = run.reviews, [*verified.earlier, *verified.reviews]
    original = _store(move, verified.text, reviews, verified.dropped)
    for review in run.reviews:
        if review not in shown:
            move.emit("draft.reviewed", review=review)
    _judge(move, original, verified.pending)


def _store(
    move: Transition, text: str, reviews: Sequence[Review], dropped: Sequence[str]
) -> int | None:
    """Returns the earlier draft that it repeats, if any."""
    run, mark = move.run, repeats.fingerprint(text)
    failed = [review for review in reviews if not review.passed]
    original = repeats.original_of(run, mark)
    if original and len(failed) < ranking.firm_failures(run, original):
        original = None  # only its spacing changed, but that was the fix
    run.reviews = sorted(reviews, key=lambda review: (review.check is None, review.check))
    if original or mark in run.refused_texts:
        feedback = f"the same text as draft {original or run.base}"
        run.reviews.append(Review(source="repeat", kind="repeat", passed=False, feedback=feedback))
    if dropped:
        note = "Findings left out: " + "; ".join(dropped)
        run.reviews.append(Review(source="findings", kind="note", passed=True, feedback=note))
    # A repeat is not verified again, and must not rank above its original for that.
    known = run.drafts[original - 1] if original and not failed else None
    run.drafts.append(known if known and known.failed_checks else _standing(mark, failed))
    move.write(DRAFT, run.iteration, text)
    move.write(REVIEWS, run.iteration, run.reviews)
    closing.choose_output(run)
    return original


def _standing(mark: str, failed: Sequence[Review]) -> Standing:
    return Standing(
        mark,
        len(failed),
        gaps={review.check_name: review.gap or 0 for review in failed},
        estimates=sum(review.estimate for review in failed),
        non_answer=any(review.source == "clean" and review.estimate for review in failed),
    )


def _judge(move: Transition, original: int | None, pending: Pending) -> None:
    """Each stage costs more than the last, so a draft that fails one goes no further."""
    run, latest = move.run, move.run.drafts[-1]
    critics = run.rules.critics
    if original or latest.fingerprint in run.refused_texts:
        run.repeats += 1
        _fell_short(move, repeat_of=original or run.base)
    elif latest.failed_checks:
        _fell_short(move)
    elif pending is True:
        move.enqueue("verify")
    elif pending and budget.affords(run, "ground"):
        move.enqueue("ground", judge=pending)
    elif pending:
        closing.out_of_steps(move)
    elif not critics:
        closing.passed(move)
    elif budget.affords(run, "critique", len(critics)):
        for index in range(len(critics)):
            move.enqueue("critique", index)
    else:
        closing.out_of_steps(move)


def take_verdict(move: Transition, step: Step, verdict: Verdict) -> None:
    run = move.run
    name, bar = run.rules.critics[step.index]
    review = Review(
        source=name,
        kind="critic",
        passed=verdict.meets(bar),
        score=verdict.score,
        bar=bar,
        feedback=verdict.feedback,
        unmet=verdict.unmet,
    )
    # In the recipe's order, whichever critic answered first.
    order = {name: index for index, (name, _) in enumerate(run.rules.critics)}
    run.reviews.append(review)
    run.reviews.sort(key=lambda each: order[each.source] if each.kind == "critic" else -1)
    move.write(REVIEWS, run.iteration, run.reviews)
    move.emit("draft.reviewed", review=review)

    verdicts = [each for each in run.reviews if each.kind == "critic"]
    if len(verdicts) < len(order):
        return
    _rank_judged(move, verdicts)
    if all(each.passed for each in verdicts):
        closing.passed(move)
    else:
        _fell_short(move)


def _rank_judged(move: Transition, verdicts: list[Review]) -> None:
    run = move.run
    scores = [review.score or 0 for review in verdicts]
    run.drafts[-1] = run.drafts[-1]._replace(
        judged=True,
        unmet=sum(len(review.unmet) for review in verdicts),
        margin=min(score - bar for score, (_, bar) in zip(scores, run.rules.critics, strict=True)),
        mean_score=sum(scores) / len(scores),
    )
    rival = ranking.best(run, [n for n in ranking.eligible(run) if n != run.iteration])
    improved = rival is None or ranking.rank(run, run.iteration) > ranking.rank(run, rival)
    run.no_progress = 0 if improved else run.no_progress + 1
    closing.choose_output(run)


def _fell_short(move: Transition, repeat_of: int | None = None) -> None:
    run, rules = move.run, move.run.rules
    repeating = repeat_of and run.repeats >= rules.max_repeats
    stalled = repeating or run.no_progress >= rules.patience
    if run.iteration >= rules.max_iterations:
        closing.conclude(move, "iterations")
    elif stalled and escalate(run):
        rewrite(move, policy.Rewrite(repeat_of or run.iteration, fresh=False))
    elif stalled:
        closing.conclude(move, "repeated_draft" if repeating else "no_progress")
    elif repeat_of:
        rewrite(move, policy.Rewrite(repeat_of, fresh=True))
    else:
        rewrite(move, policy.next_rewrite(run))
