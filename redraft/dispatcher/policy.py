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
    """`run.reviews` are the latest draft's, and `earlier` those of the draft before it."""
    revised = run.iteration > 1 and not run.fresh
    return Rewrite(run.iteration, fresh=revised and _fixed_nothing(earlier, run.reviews))


def _fixed_nothing(before: Sequence[Review], after: Sequence[Review]) -> bool:
    failed = [
        (old, new)
        for old, new in zip(before, after, strict=False)
        if old.kind == "check" and not old.passed
    ]
    return bool(failed) and not any(_closer(old, new) for old, new in failed)


def _closer(old: Review, new: Review) -> bool:
    return new.passed or (old.gap is not None and new.gap is not None and new.gap < old.gap)
