"""How the next draft comes about when the latest one failed. Tuned by measurement."""

from collections.abc import Sequence
from typing import NamedTuple

from redraft.schemas.result import Review
from redraft.schemas.state import Run


class Rewrite(NamedTuple):
    base: int
    """The draft whose faults the writer is told."""
    fresh: bool
    """Whether it writes anew instead of being shown that draft."""


def next_rewrite(run: Run, earlier: Sequence[Review]) -> Rewrite:
    """`run.reviews` are the latest draft's, and `earlier` those of the draft before it.

    A writer revises for as long as that makes headway. One that mostly copies the draft it is shown
    does far better without it, so it then starts afresh until the checks pass.
    """
    failing = any(review.kind == "check" and not review.passed for review in run.reviews)
    stuck = run.fresh or _no_headway(earlier, run.reviews)
    return Rewrite(run.iteration, fresh=failing and stuck)


def worth_showing_a_small_model(run: Run) -> bool:
    """Whether the draft to be rewritten is worth the risk that it is merely copied.

    Shown a draft that broke a check, the local model almost never mended it. So it is shown one
    only when there is something to keep: the caller's text, or what critics or a person have read.
    """
    worked_on = run.rules.given_draft or run.guidance or any(draft.judged for draft in run.drafts)
    return bool(worked_on)


def _no_headway(before: Sequence[Review], after: Sequence[Review]) -> bool:
    failed = [
        (old, new)
        for old, new in zip(before, after, strict=False)
        if old.kind == "check" and not old.passed
    ]
    return bool(failed) and not any(_much_closer(old, new) for old, new in failed)


def _much_closer(old: Review, new: Review) -> bool:
    """Less than half as far: a near copy often comes a little closer by chance."""
    return new.passed or (old.gap is not None and new.gap is not None and new.gap < old.gap / 2)
