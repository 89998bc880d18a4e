import random

import pytest

from redraft.service.projection import estimate_sum, sample_of


def loop_cost(rng):
    """Texts of varied length, most of which pass at the first draft."""
    return rng.lognormvariate(0, 0.5) * rng.choices([1, 2, 3, 5], [70, 18, 8, 4])[0]


@pytest.mark.parametrize("cost", [loop_cost, lambda rng: rng.uniform(1, 2)])
def test_the_interval_from_30_rows_holds_the_total_about_95_times_in_100(cost):
    held = 0
    for seed in range(500):
        rng = random.Random(seed)
        costs = [cost(rng) for _ in range(200)]
        found = estimate_sum(
            [costs[row] for row in sample_of(f"batch-{seed}", range(200), 30)], 200
        )
        held += found.low <= sum(costs) <= found.high
    assert 0.93 <= held / 500 <= 0.98


def test_a_larger_sample_starts_with_the_smaller_one():
    assert sample_of("b", range(100), 30)[:10] == sample_of("b", range(100), 10)


def test_every_row_leaves_no_doubt_and_one_row_gives_no_upper_bound():
    whole = estimate_sum([1, 2], 2)
    assert (whole.low, whole.value, whole.high, estimate_sum([1], 2).high) == (3, 3, 3, None)
