import pytest

from redraft.evaluation.calibration.labelled import Labelled
from redraft.evaluation.calibration.report import Judged, agreement, summarise
from redraft.evaluation.calibration.tuning import FOLDS, Scored, cross_validated, folds_of
from redraft.evaluation.judge import Verdicts
from redraft.schemas.recipe import Recipe
from redraft.schemas.result import Review


def verdicts(good_passed, good_total, bad_caught, bad_total):
    good = [(True, n < good_passed) for n in range(good_total)]
    return good + [(False, n >= bad_caught) for n in range(bad_total)]


def test_balanced_accuracy_has_newcombes_interval():
    # His example: 56/70 less 48/80 is 0.0524 to 0.3339. Balanced accuracy is (1 + that) / 2.
    found = agreement(verdicts(56, 70, 32, 80))
    assert found.balanced_accuracy == pytest.approx(0.6)
    assert found.balanced_interval == pytest.approx((0.5262, 0.667), abs=1e-3)
    assert found.wrong_approvals == 48 / 104
    assert found.better_than_a_coin and not found.too_few


def test_a_judge_that_passes_or_fails_everything_is_a_coin():
    for found in (agreement(verdicts(90, 90, 0, 10)), agreement(verdicts(0, 90, 10, 10))):
        assert (found.balanced_accuracy, found.better_than_a_coin) == (0.5, False)
    assert found.too_few and found.wrong_approvals is None


def test_a_group_stays_in_one_fold():
    groups = [str(n % 12) for n in range(60)]
    assert len(set(zip(groups, folds_of(groups), strict=True))) == 12
    assert set(folds_of(groups)) == set(range(FOLDS))


def test_a_cut_off_is_scored_on_texts_that_had_no_say_in_it():
    # Each group is split perfectly by a cut-off that is useless for the other.
    texts = [
        Scored(3, True, "a"),
        Scored(2, False, "a"),
        Scored(9, True, "b"),
        Scored(8, False, "b"),
    ]
    assert cross_validated(texts, range(1, 11), 5) == [False, False, True, True]


def supported(pairs):
    judged = []
    for n, (good, support) in enumerate(pairs):
        review = Review(source="grounded", passed=support >= 0.5, support=support)
        text = Labelled(f"row {n}", "Text", good, None, {})
        judged.append(Judged(text, str(n), Verdicts({"g": review})))
    return summarise(Recipe(), judged).judges["g"]


def test_a_threshold_is_recommended_only_if_it_does_better():
    lenient = supported([(True, 0.97)] * 10 + [(False, 0.6)] * 9 + [(False, 0.65)])
    tuned = lenient.suggestion
    assert (tuned.setting, tuned.value, tuned.improves) == ("threshold", 0.7, True)
    assert (lenient.balanced_accuracy, tuned.cross_validated.balanced_accuracy) == (0.5, 1)
    assert lenient.disagreements[0].place == "row 19"

    right = supported([(True, 0.97), (False, 0.03)] * 10).suggestion
    assert (right.value, right.improves) == (0.5, False)
    assert supported([(True, 0.97), (False, 0.6)] * 4).suggestion is None
