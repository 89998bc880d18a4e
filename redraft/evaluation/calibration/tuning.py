"""Choosing a judge's cut-off on some texts, and testing that choice on others."""

import random
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from math import exp, lgamma, log

from redraft.evaluation.calibration.labelled import Judged, Labelled
from redraft.schemas.base import Made
from redraft.schemas.result import Review

BARS = range(1, 11)
FOLDS, _CHOOSING_FOLDS = 5, 2
_SEED = 1
_STEPS = 10_000

Scored = tuple[float, Labelled]
"""The text passes at a cut-off no higher than that."""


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


def folds_of(texts: Sequence[Labelled]) -> dict[str, int]:
    """By group, so that texts which are alike share a fold."""
    order = sorted({text.group for text in texts})
    random.Random(_SEED).shuffle(order)
    return {group: place % FOLDS for place, group in enumerate(order)}


def best_cut_off(texts: Sequence[Scored], candidates: Sequence[float], usual: float) -> float:
    """The one with the highest balanced accuracy; of equals, the nearest to the usual one."""
    totals = Counter(text.good for _, text in texts)

    def merit(cut_off: float) -> tuple[int, float]:
        right = Counter(text.good for score, text in texts if (score >= cut_off) == text.good)
        # Balanced accuracy times both totals: whole numbers, so that equals compare as equal.
        return right[True] * totals[False] + right[False] * totals[True], -abs(cut_off - usual)

    return max(candidates, key=merit)


def cross_validated(
    texts: Sequence[Scored], candidates: Sequence[float], usual: float
) -> list[tuple[bool, bool]]:
    """Whether each text is good, and passes at the cut-off that is best for the other folds."""
    fold = folds_of([text for _, text in texts])
    others = ([(s, text) for s, text in texts if fold[text.group] != n] for n in range(FOLDS))
    cut_offs = [best_cut_off(rest, candidates, usual) for rest in others]
    return [(text.good, score >= cut_offs[fold[text.group]]) for score, text in texts]


def highest_bar(review: Review) -> int:
    """At which a critic's review is a pass. An unmet criterion fails a text at any."""
    return 0 if review.unmet else review.score or 0


def holding(judged: Sequence[Judged], max_wrong: float) -> Holding:
    """Which bar keeps the share of wrong texts, among those that pass, within the limit.

    Of ten bars one may look good by luck, so some texts choose it and the others test it.
    """
    tested, bar = [each for each in judged if None not in each.verdicts.values()], None
    if any(review.kind == "critic" for each in tested for review in each.given):
        fold = folds_of([each.text for each in tested])
        choosing = [each for each in tested if fold[each.text.group] < _CHOOSING_FOLDS]
        tested = [each for each in tested if fold[each.text.group] >= _CHOOSING_FOLDS]
        # Of those that hold, or else come nearest, the one that passes most; of equals the highest,
        # which leaves most room for a bad text that these did not show.
        at = {bar: _passes(choosing, bar) for bar in BARS}
        bar = min(at, key=lambda bar: (max(max_wrong, wrong_at_most(*at[bar])), -at[bar][0], -bar))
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

    def is_met(review: Review) -> bool:
        return highest_bar(review) >= bar if review.bar else review.passed

    labels = [each.text.good for each in judged if all(map(is_met, each.given))]
    return len(labels), labels.count(False)


def wrong_at_most(passed: int, wrong: int) -> float:
    """Clopper and Pearson's exact bound, one-sided at 95%. The sample is looked at only once."""
    ways = [lgamma(passed + 1) - lgamma(n + 1) - lgamma(passed - n + 1) for n in range(wrong + 1)]

    def is_ruled_out(step: int) -> bool:
        bad, good = log(step / _STEPS), log(1 - step / _STEPS)
        return sum(exp(way + n * bad + (passed - n) * good) for n, way in enumerate(ways)) <= 0.05

    return bisect_left(range(_STEPS), True, lo=1, key=is_ruled_out) / _STEPS
