"""Choosing the cut-off of a judge that gives scores, and scoring that choice on unseen texts."""

import random
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

FOLDS = 5
SEED = 1


class Scored(NamedTuple):
    score: float
    """It passes at a cut-off no higher than this."""
    good: bool
    group: str


def best_cut_off(texts: Sequence[Scored], candidates: Sequence[float], usual: float) -> float:
    """The one with the highest balanced accuracy; of equals, the nearest to the usual one."""
    totals = Counter(text.good for text in texts)

    def merit(cut_off: float) -> tuple[int, float]:
        right = Counter(text.good for text in texts if (text.score >= cut_off) == text.good)
        # Balanced accuracy times both totals: whole numbers, so that equals compare as equal.
        return right[True] * totals[False] + right[False] * totals[True], -abs(cut_off - usual)

    return max(candidates, key=merit)


def cross_validated(
    texts: Sequence[Scored], candidates: Sequence[float], usual: float
) -> list[bool]:
    """Whether each text passes at the cut-off that is best for the folds that it is not in."""
    folds = folds_of([text.group for text in texts])
    cut_offs = {
        fold: best_cut_off(
            [t for t, f in zip(texts, folds, strict=True) if f != fold], candidates, usual
        )
        for fold in set(folds)
    }
    return [text.score >= cut_offs[fold] for text, fold in zip(texts, folds, strict=True)]


def folds_of(groups: Sequence[str]) -> list[int]:
    """Texts of one group are alike, so they share a fold."""
    order = sorted(set(groups))
    random.Random(SEED).shuffle(order)
    fold = {group: place % FOLDS for place, group in enumerate(order)}
    return [fold[group] for group in groups]
