"""Which bar would keep the share of wrong texts, among those that pass, within a limit."""

from bisect import bisect_left
from collections.abc import Sequence
from math import exp, lgamma, log

from redraft.evaluation.calibration.report import Judged
from redraft.evaluation.calibration.tuning import folds_of
from redraft.schemas.base import Made

_CHOOSING_FOLDS = 2
_STEPS = 10_000


class Holding(Made):
    """The counts are of the texts that had no say in the choice of `bar`."""

    max_wrong: float
    holds: bool
    bar: int | None
    """For every critic. Null if there is no critic, and so nothing to choose."""
    tested: int
    passed: int
    wrong: int
    wrong_at_most: float
    to_people: float | None
    """The share of texts that would not pass. Null if it does not hold."""


def holding(judged: Sequence[Judged], max_wrong: float) -> Holding:
    """Of ten bars one may look good by luck, so some texts choose it and the others test it."""
    tested = [each for each in judged if None not in each.verdicts.reviews.values()]
    bar = None
    if any(review.kind == "critic" for each in tested for review in each.verdicts.given):
        folds = list(zip(tested, folds_of([each.group for each in tested]), strict=True))
        choosing = [each for each, fold in folds if fold < _CHOOSING_FOLDS]
        tested = [each for each, fold in folds if fold >= _CHOOSING_FOLDS]

        def doubt(bar: int) -> float:
            return max(max_wrong, wrong_at_most(*_passes(choosing, bar)))

        # Of those that hold, or else come nearest, the one that passes most; of equals the highest,
        # which leaves most room for a bad text that these did not show.
        bar = min(range(1, 11), key=lambda bar: (doubt(bar), -_passes(choosing, bar)[0], -bar))
    passed, wrong = _passes(tested, bar or 0)
    holds = (bound := wrong_at_most(passed, wrong)) <= max_wrong
    return Holding(
        max_wrong=max_wrong,
        holds=holds,
        bar=bar,
        tested=len(tested),
        passed=passed,
        wrong=wrong,
        wrong_at_most=bound,
        to_people=1 - passed / len(tested) if holds else None,
    )


def _passes(judged: Sequence[Judged], bar: int) -> tuple[int, int]:
    """How many pass at that bar, and how many of those are bad."""
    passing = [
        each.text
        for each in judged
        if all(
            not review.unmet and (review.score or 0) >= bar if review.bar else review.passed
            for review in each.verdicts.given
        )
    ]
    return len(passing), sum(not text.good for text in passing)


def wrong_at_most(passed: int, wrong: int) -> float:
    """Clopper and Pearson's exact bound, one-sided at 95%. The sample is looked at only once."""

    def is_ruled_out(step: int) -> bool:
        rate, ways = step / _STEPS, lgamma(passed + 1)
        chances = (
            ways
            - lgamma(n + 1)
            - lgamma(passed - n + 1)
            + n * log(rate)
            + (passed - n) * log(1 - rate)
            for n in range(wrong + 1)
        )
        return sum(map(exp, chances)) <= 0.05

    return bisect_left(range(_STEPS), True, lo=1, key=is_ruled_out) / _STEPS
