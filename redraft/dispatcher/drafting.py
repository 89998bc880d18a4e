"""The loop itself: write, check, criticise, and decide whether to write again."""

from redraft.dispatcher import budget, closing, ranking, repeats, sampling
from redraft.dispatcher.signals import Checked
from redraft.dispatcher.transition import Transition
from redraft.schemas.calls import Verdict
from redraft.schemas.records import DRAFT, EDITS, PLAN, REVIEWS
from redraft.schemas.result import Plan, Review
from redraft.schemas.state import Output, Run, Standing, Step, StepKind


def start(move: Transition, draft: str | None) -> None:
    run = move.run
    run.created_at = move.now
    move.emit("run.created", recipe=run.recipe_name)
    if draft is not None:
        move.write(DRAFT, 1, draft)
        if run.rules.carried:  # so that no ending can lose the text
            run.output = Output(record="draft", number=1, fingerprint=repeats.fingerprint(draft))
    if run.announces:
        closing.end(move, "answered")
    elif run.closing:  # it carries on from a run whose wait expired
        sampling.line_up_again(run, move.now)
        closing.wait(move, "approval")
    elif run.rules.plan:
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
    if (kind == "draft" and run.rules.given_draft) or budget.room(run, kind):
        move.enqueue(kind, attempts=run.refused_turns)
    else:
        closing.conclude(move, "steps")


def rewrite(move: Transition, base: int, fresh: bool = False) -> None:
    """The writer is told the faults of draft `base`, and on a `fresh` start is not shown it."""
    run = move.run
    if not budget.room(run, "refine"):
        closing.conclude(move, "steps")
        return
    escalates = len(run.drafts) >= (run.rules.escalate_after or 0) and escalate(run)
    # A fresh start cures copying. Edits keep the rest on purpose, however little they mend.
    run.base, run.fresh = base, fresh and not (escalates or run.edited)
    run.iteration = len(run.drafts) + 1
    run.first_turn, run.first_call, run.refused_turns = run.turns + 1, run.calls + 1, 0
    call_writer(move)


def draft_to_show(run: Run, small: bool = False) -> int | None:
    """The one that the writer revises. A fresh start keeps only the caller's own.

    Shown a draft that broke a check, a `small` model almost never mended it. So it is shown one
    only when there is something to keep: the caller's text, or what critics or a person have read.
    """
    if small and not (run.rules.given_draft or run.guidance or any(d.judged for d in run.drafts)):
        return None
    if run.fresh:
        return 1 if run.rules.given_draft else None
    return run.base


def escalate(run: Run) -> bool:
    """Give the rest to the stronger model, if there is one still to come. It is not held to the
    other's failures, and starts from the draft even if the other had to start afresh."""
    if run.rules.escalate_after is None or run.escalated:
        return False
    run.escalated, run.repeats, run.no_progress, run.actions = True, 0, 0, []
    return True


def take_draft(move: Transition, step: Step, draft: Checked) -> None:
    """After `verify` or `ground` it is taken again, with more of its reviews."""
    run, shown = move.run, move.run.reviews
    if step.traits.writes:
        original = _store(move, draft)
        if move.spend:
            run.authors = {**run.authors, run.iteration: move.spend.model}
        run.edited = draft.edits is not None
        if draft.edits is not None:
            move.write(EDITS, run.iteration, draft.edits)
        move.emit("draft.made", reviews=list(run.reviews), repeat_of=original, edits=draft.edits)
    else:
        run.drafts.pop()
        original = _store(move, draft)
        for review in run.reviews:
            if review not in shown:
                move.emit("draft.reviewed", review=review)

    if original or run.drafts[-1].fingerprint in run.refused_texts:
        run.repeats += 1
        _fell_short(move, repeat_of=original or run.base)
    elif not closing.check_further(move, run.reviews, draft.pending):
        _after_checks(move, complete=not draft.pending)


def _after_checks(move: Transition, complete: bool) -> None:
    run, critics = move.run, len(move.run.rules.critics)
    if run.drafts[-1].failed_checks:
        _fell_short(move)
    elif not complete or budget.room(run, "critique") < critics:
        closing.conclude(move, "steps")
    elif critics:
        for index in range(critics):
            move.enqueue("critique", index)
    else:
        closing.passed(move)


def _store(move: Transition, draft: Checked) -> int | None:
    """Returns the earlier draft that it repeats, if any."""
    run, mark = move.run, repeats.fingerprint(draft.text)
    reviews = [*draft.earlier, *draft.reviews]
    failed = [review for review in reviews if not review.passed]
    standing = Standing(
        mark,
        len(failed),
        gaps={f"{review.source} {review.check}": review.gap or 0 for review in failed},
        estimates=sum(review.estimate for review in failed),
        non_answer=any(review.source == "clean" and review.estimate for review in failed),
    )
    original = ranking.original_of(run, mark)
    if original and len(failed) < run.draft(original).firm_failures:
        original = None  # only its spacing changed, but that was the fix
    elif original and len(failed) < run.draft(original).failed_checks:
        standing = run.draft(original)  # it is not verified again, and must not rank higher so
    run.drafts.append(standing)
    run.reviews = sorted(reviews, key=lambda review: (review.check is None, review.check))
    if original or mark in run.refused_texts:
        run.reviews.append(repeats.review(f"the same text as draft {original or run.base}"))
    if draft.dropped:
        note = "Findings left out: " + "; ".join(draft.dropped)
        run.reviews.append(Review(source="findings", kind="note", passed=True, feedback=note))
    move.write(DRAFT, run.iteration, draft.text)
    move.write(REVIEWS, run.iteration, run.reviews)
    ranking.choose_output(run)
    return original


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

    rival = ranking.best(run, [n for n in ranking.eligible(run) if n != run.iteration])
    judged = run.drafts[-1] = run.drafts[-1]._replace(
        judged=True,
        unmet=sum(len(each.unmet) for each in verdicts),
        margin=min((each.score or 0) - (each.bar or 0) for each in verdicts),
        mean_score=sum(each.score or 0 for each in verdicts) / len(verdicts),
    )
    run.no_progress = run.no_progress + 1 if rival and judged.rank <= run.draft(rival).rank else 0
    ranking.choose_output(run)
    if all(each.passed for each in verdicts):
        closing.passed(move)
    else:
        _fell_short(move)


def _fell_short(move: Transition, repeat_of: int | None = None) -> None:
    run, rules = move.run, move.run.rules
    repeating = repeat_of and run.repeats >= rules.max_repeats
    stalled = repeating or run.no_progress >= rules.patience
    if run.iteration >= rules.max_iterations:
        closing.conclude(move, "iterations")
    elif stalled and not escalate(run):
        closing.conclude(move, "repeated_draft" if repeating else "no_progress")
    else:
        fresh = not stalled and (bool(repeat_of) or _is_stuck(run))
        rewrite(move, repeat_of or run.iteration, fresh)


def _is_stuck(run: Run) -> bool:
    """A writer revises for as long as that makes headway. One that mostly copies the draft it is
    shown does far better without it, so it then starts afresh until the checks pass."""
    latest, earlier = run.drafts[-1].gaps, run.drafts[-2].gaps if run.drafts[1:] else {}
    # Less than half as far: a near copy often comes a little closer by chance.
    copied = all(name in latest and latest[name] >= gap / 2 for name, gap in earlier.items())
    return bool(latest and (run.fresh or (earlier and copied)))
