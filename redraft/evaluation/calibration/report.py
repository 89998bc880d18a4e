"""How well each judge, and all of them together, agree with people."""

from collections.abc import Sequence
from math import hypot
from typing import Literal

from redraft.evaluation.calibration import tuning
from redraft.evaluation.calibration.labelled import Judged, Labelled, judge_texts
from redraft.evaluation.figures import Interval
from redraft.evaluation.judge import Verdicts
from redraft.evaluation.runner import Runner
from redraft.schemas.base import Made
from redraft.schemas.recipe import Recipe
from redraft.schemas.result import Review, Usage
from redraft.service.projection import wilson

ENOUGH = 20
"""Of good texts, and of bad. With fewer, a rate near a half is unsure by over 20 points."""
FEWEST_TO_TUNE = 5
DISAGREEMENTS = 5

# A verifier's scores crowd both ends of the scale.
_THRESHOLDS = (0.01, 0.02, 0.05, *(n / 10 for n in range(1, 10)), 0.95, 0.98, 0.99)


class Agreement(Made):
    """Rates are from 0 to 1, and null where there is nothing to divide by."""

    good_passed: int
    good_total: int
    good_interval: Interval | None
    bad_caught: int
    bad_total: int
    bad_interval: Interval | None
    balanced_accuracy: float | None
    """The mean of the share of good texts passed and the share of bad ones caught."""
    balanced_interval: Interval | None
    wrong_approvals: float | None
    """The share of the texts that it passed which were bad."""
    wrong_approvals_interval: Interval | None
    better_than_a_coin: bool
    """The whole of `balanced_interval` is above a half."""
    too_few: bool


class Suggestion(Made):
    setting: Literal["bar", "threshold"]
    value: int | float
    """The best on all the texts."""
    cross_validated: Agreement
    """Of choosing it that way, on texts that had no say in the choice."""
    improves: bool
    """That beats the present setting, and a coin."""


class Disagreement(Made):
    place: str
    good: bool
    draft: str
    feedback: str


class JudgeReport(Agreement):
    no_verdict: int
    """Texts that are in no figure, because it could not judge them."""
    disagreements: list[Disagreement]
    """The worst few: bad texts that it passed, then good ones that it failed."""
    suggestion: Suggestion | None = None


class Report(Made):
    recipe: str
    overall: JudgeReport
    judges: dict[str, JudgeReport]
    usage: Usage
    errors: list[str]
    max_wrong: tuning.Holding | None


def measure(
    runner: Runner, recipe: Recipe, texts: Sequence[Labelled], max_wrong: float | None = None
) -> Report:
    judged = judge_texts(runner, recipe, texts)
    reviews = [pair for each in judged for pair in each.verdicts.items()]
    # As in a run, the `clean` that a recipe implies is mentioned only if it objects.
    implied = {"clean"} - {check.type for check in recipe.final_checks}
    names = dict.fromkeys(n for n, r in reviews if n not in implied or (r and not r.passed))
    return Report(
        recipe=recipe.name,
        overall=_report(judged),
        judges={name: one_judge(name, judged) for name in names},
        usage=runner.usage,
        errors=sorted(runner.errors),
        max_wrong=tuning.holding(judged, max_wrong) if max_wrong else None,
    )


def agreement(verdicts: Sequence[tuple[bool, bool]]) -> Agreement:
    """From whether each text is good, and whether it passed."""
    good = [passed for is_good, passed in verdicts if is_good]
    bad = [passed for is_good, passed in verdicts if not is_good]
    passed, missed, caught = sum(good), sum(bad), len(bad) - sum(bad)
    balanced = interval = None
    if good and bad:
        rates = passed / len(good), caught / len(bad)
        lows, highs = zip(wilson(passed, len(good)), wilson(caught, len(bad)), strict=True)
        balanced = sum(rates) / 2
        # Newcombe's way of joining two Wilson intervals.
        down, up = (hypot(ends[0] - rates[0], ends[1] - rates[1]) / 2 for ends in (lows, highs))
        interval = round(balanced - down, 4), round(balanced + up, 4)
    return Agreement(
        good_passed=passed,
        good_total=len(good),
        good_interval=wilson(passed, len(good)) if good else None,
        bad_caught=caught,
        bad_total=len(bad),
        bad_interval=wilson(caught, len(bad)) if bad else None,
        balanced_accuracy=balanced,
        balanced_interval=interval,
        wrong_approvals=missed / (passed + missed) if passed + missed else None,
        wrong_approvals_interval=wilson(missed, passed + missed) if passed + missed else None,
        better_than_a_coin=interval is not None and interval[0] > 0.5,
        too_few=min(len(good), len(bad)) < ENOUGH,
    )


def one_judge(name: str, judged: Sequence[Judged]) -> JudgeReport:
    asked = [Judged(text, {name: found[name]}) for text, found in judged if name in found]
    report = _report(asked)
    return report.model_copy(update={"suggestion": _suggestion(asked, report)})


def _report(judged: Sequence[Judged]) -> JudgeReport:
    verdicts = [(each.text.good, each.passed) for each in judged if each.passed is not None]
    # By how good it looked to the judge that liked it least.
    ranked = sorted(judged, key=lambda each: min(map(_liking, each.given), default=1))
    missed = [each for each in reversed(ranked) if each.passed and not each.text.good]
    refused = [each for each in ranked if each.passed is False and each.text.good]
    worst = [
        Disagreement(place=text.place, good=text.good, draft=text.draft, feedback=_faults(found))
        for text, found in missed[:DISAGREEMENTS] + refused[:DISAGREEMENTS]
    ]
    no_verdict = len(judged) - len(verdicts)
    return JudgeReport(**dict(agreement(verdicts)), no_verdict=no_verdict, disagreements=worst)


def _faults(found: Verdicts) -> str:
    return "; ".join(fault for review in found.values() if review for fault in review.faults)


def _liking(review: Review) -> float:
    if review.support is not None:
        return review.support
    return review.passed if review.score is None else review.score / 10


def _suggestion(judged: Sequence[Judged], now: Agreement) -> Suggestion | None:
    reviews = [(review, each.text) for each in judged for review in each.given]
    scores = any(review.bar or review.support is not None for review, _ in reviews)
    if not scores or min(now.good_total, now.bad_total) < FEWEST_TO_TUNE:
        return None
    bar = reviews[0][0].bar
    score, candidates = (tuning.highest_bar, tuning.BARS) if bar else (_liking, _THRESHOLDS)
    texts = [(score(review), text) for review, text in reviews]
    value = tuning.best_cut_off(texts, candidates, bar or 0.5)
    unseen = agreement(tuning.cross_validated(texts, candidates, bar or 0.5))
    gains = (unseen.balanced_accuracy or 0) > (now.balanced_accuracy or 0)
    changes = any((score(review) >= value) != review.passed for review, _ in reviews)
    return Suggestion(
        setting="bar" if bar else "threshold",
        value=value,
        cross_validated=unseen,
        improves=changes and gains and unseen.better_than_a_coin,
    )
