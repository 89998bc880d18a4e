import pytest

from redraft.evaluation.figures import difference
from redraft.service.projection import wilson


@pytest.mark.parametrize(
    ("passed", "total", "interval"),
    [(0, 10, (0, 0.2775)), (10, 10, (0.7225, 1)), (50, 100, (0.4038, 0.5962))],
)
def test_a_pass_rate_has_wilsons_interval(passed, total, interval):
    assert wilson(passed, total) == pytest.approx(interval, abs=1e-4)


def test_a_difference_is_sure_only_when_enough_tasks_disagree_one_way():
    assert difference(12, 1, 60).interval == pytest.approx((0.0677, 0.2872), abs=1e-3)
    assert difference(3, 1, 60).interval[0] < 0


def test_arms_that_always_agree_still_leave_room_for_doubt():
    low, high = difference(0, 0, 5).interval
    assert low == -high < 0
