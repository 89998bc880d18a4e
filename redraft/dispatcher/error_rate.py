"""What people's verdicts show about the share of texts that are wrong.

An ordinary confidence bound holds only for a sample whose size was fixed beforehand. Here the
evidence is a mean of likelihood ratios against the limit. While the true rate is at the limit or
above, that reaches 20 at most one time in twenty, however often it is looked at (Ville's
inequality). Once it has, a CUSUM watches the later verdicts for a rise.
"""

import math
from bisect import bisect_left
from typing import NamedTuple

_ENOUGH = math.log(20)
_RIVALS = (0, 0.25, 0.5, 0.75)
"""The lower rates that are tried against the limit, as shares of it."""
_ALARM = 5
_MOST_NEEDED = 1_000_000


class Trial(NamedTuple):
    """Where the test of one limit stands. Its places are counts of all the verdicts so far."""

    limit: float | None
    """None only counts."""
    counted: int = 0
    began: int = 0
    """It starts afresh whenever trust ends."""
    wrong: int = 0
    """Since it began."""
    trusted_from: int | None = None
    drift: float = 0
    good_until: int = 0
    """The last place at which there was no sign of a rise."""

    @property
    def trusted(self) -> bool:
        return self.trusted_from is not None

    @property
    def verdicts(self) -> int:
        return self.counted - self.began

    @property
    def doubtful_from(self) -> int:
        """Well before `good_until`, since the first few checks after a rise may pass by chance."""
        return self.good_until - math.ceil(0.5 / (self.limit or 1))

    def needed(self, rate: float) -> int | None:
        """How many more verdicts would earn trust, if that share of them is wrong."""
        if (limit := self.limit) is None or self.trusted:
            return None

        def enough(more: int) -> bool:
            return is_within(limit, self.verdicts + more, self.wrong + more * rate)

        least = bisect_left(range(_MOST_NEEDED), True, key=enough)
        return least if least < _MOST_NEEDED else None

    def after(self, wrong: bool) -> "Trial":
        limit, place = self.limit, self.counted + 1
        new = self._replace(counted=place, wrong=self.wrong + wrong)
        if limit is None:
            return new
        if not self.trusted:
            earned = is_within(limit, new.verdicts, new.wrong)
            return new._replace(trusted_from=place, good_until=place) if earned else new
        usual, risen = limit / 2, min(4 * limit, (1 + limit) / 2)
        drift = self.drift + math.log(risen / usual if wrong else (1 - risen) / (1 - usual))
        if drift >= _ALARM:
            return Trial(limit, counted=place, began=place)
        return new._replace(drift=drift) if drift > 0 else new._replace(drift=0, good_until=place)


def is_within(limit: float, verdicts: float, wrong: float) -> bool:
    """Whether they show, with 95% confidence, that less than `limit` is wrong."""
    ratios = [
        (verdicts - wrong) * math.log((1 - share * limit) / (1 - limit))
        + (wrong and wrong * math.log(share))
        for share in _RIVALS
        if share or not wrong
    ]
    most = max(ratios)
    return most + math.log(sum(math.exp(each - most) for each in ratios) / len(_RIVALS)) >= _ENOUGH


def wrong_at_most(verdicts: int, wrong: int) -> float:
    """The lowest limit that they are within."""
    steps = 2**24
    least = bisect_left(range(steps), True, 1, key=lambda n: is_within(n / steps, verdicts, wrong))
    return least / steps
