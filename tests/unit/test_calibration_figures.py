import pytest

from redraft.evaluation.calibration.labelled import Judged, Labelled
from redraft.evaluation.calibration.report import agreement, one_judge
from redraft.evaluation.calibration.tuning import FOLDS, cross_validated, folds_of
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


def text(group, good=True):
    return Labelled(f"row {group}", "Text", good, None, {}, group=str(group))


def test_a_group_stays_in_one_fold():
    folds = folds_of([text(n % 12) for n in range(60)])
    assert len(folds) == 12 and set(folds.values()) == set(range(FOLDS))


def test_a_cut_off_is_scored_on_texts_that_had_no_say_in_it():
    # Each group is split perfectly by a cut-off that is useless for the other.
    texts = [(3, text("a")), (2, text("a", False)), (9, text("b")), (8, text("b", False))]
    passes = [passed for _, passed in cross_validated(texts, range(1, 11), 5)]
    assert passes == [False, False, True, True]


def supported(pairs):
    judged = []
    for n, (good, support) in enumerate(pairs):
        review = Review(source="grounded", passed=support >= 0.5, support=support)
        judged.append(Judged(text(n, good), {"g": review}))
    return one_judge("g", judged)


def test_a_threshold_is_recommended_only_if_it_does_better():
    lenient = supported([(True, 0.97)] * 10 + [(False, 0.6)] * 9 + [(False, 0.65)])
    tuned = lenient.suggestion
    assert (tuned.setting, tuned.value, tuned.improves) == ("threshold", 0.7, True)
    assert (lenient.balanced_accuracy, tuned.cross_validated.balanced_accuracy) == (0.5, 1)
    assert lenient.disagreements[0].place == "row 19"

    right = supported([(True, 0.97), (False, 0.03)] * 10).suggestion
    assert (right.value, right.improves) == (0.5, False)
    assert supported([(True, 0.97), (False, 0.6)] * 4).suggestion is None
