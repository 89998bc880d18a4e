"""A seeded sample of a batch's rows, and what it says of the whole batch."""

import heapq
from collections.abc import Iterable, Sequence
from itertools import takewhile
from math import cbrt, sqrt
from statistics import fmean, stdev

from redraft.errors import Conflict
from redraft.schemas.base import MAX_SAMPLE
from redraft.schemas.batch import Estimate, Projection
from redraft.schemas.result import RunSummary
from redraft.service.admission.parsing import short_hash
from redraft.store import Store

_Z = 1.96  # every interval is a 95% one
_FIRST_T = {1: 12.706, 2: 4.303}


def sample_of(batch_id: str, rows: Iterable[int], size: int) -> list[int]:
    """Row indexes. A larger sample starts with the rows of a smaller one."""
    return heapq.nsmallest(size, rows, key=lambda row: short_hash(f"{batch_id} {row}"))


def project(store: Store, batch_id: str) -> Projection:
    """Of the rows that are not kept from an earlier batch."""
    own = store.batches.not_kept(batch_id, store.batches.get(batch_id).total)
    rows, total = sample_of(batch_id, own, MAX_SAMPLE), len(own)
    found = store.views.summaries(store.batches.run_ids(batch_id, rows))
    # Only an unbroken start of the order is a fair sample: quick rows end first.
    runs = [run for run in takewhile(_is_done, found) if run]
    if not runs:
        raise Conflict(
            f"No sampled row of batch {batch_id!r} has ended. Submit it with `sample`, and wait."
        )
    costs = [run.usage.cost_usd for run in runs if run.usage.cost_usd is not None]
    slots = min(sum(worker.concurrency for worker in store.fleet.workers()) or 1, total)
    passed = sum(run.status in ("success", "waiting") and not run.unmet for run in runs)
    low, high = wilson(passed, len(runs)) if len(runs) < total else [passed / len(runs)] * 2
    return Projection(
        total=total,
        rows=rows[: len(runs)],
        results=list(runs),
        cost_usd=estimate_sum(costs, total) if len(costs) == len(runs) else None,
        seconds=estimate_sum([_seconds(store, run) / slots for run in runs], total),
        slots=slots,
        pass_rate=Estimate(value=passed / len(runs), low=low, high=high),
    )


def _is_done(run: RunSummary | None) -> bool:
    """A row that its batch's stop cut short says nothing about the others."""
    cut_short = ("cost", "quota", "credentials", "cancelled")
    return bool(run and run.status not in ("queued", "running") and run.reason not in cut_short)


def _seconds(store: Store, run: RunSummary) -> float:
    """From its first step until it ended or first needed a person."""
    events, _ = store.views.events(run.run_id, 0)
    start = next((each.at for each in events if each.type == "step.started"), None)
    end = next((each.at for each in events if each.type in ("run.waiting", "run.ended")), None)
    return max(0.0, (end - start).total_seconds()) if start and end else 0.0


def estimate_sum(sample: Sequence[float], total: int) -> Estimate:
    """Of all `total` values. A few dear rows skew costs, so the interval is Willink's (2005)."""
    size, mean = len(sample), fmean(sample)
    value = mean * total
    if size == total:
        return Estimate(value=value, low=value, high=value)
    if size == 1:
        return Estimate(value=value, low=mean, high=None)
    spread = stdev(sample, mean)
    third = sum((each - mean) ** 3 for each in sample) * size / max(1, (size - 1) * (size - 2))
    skew = third / (6 * sqrt(size) * spread**3) if spread**3 else 0.0
    error = total * spread * sqrt((1 - size / total) / size)

    def bound(t: float) -> float:
        if abs(skew) > 1e-6:
            t = (cbrt(1 + 6 * skew * (t - skew)) - 1) / (2 * skew)
        return value - error * t

    t = student(size - 1)
    # Never narrower than the plain interval: a sample of 30 often misses the skew.
    low, high = min(bound(t), value - t * error), max(bound(-t), value + t * error)
    return Estimate(value=value, low=max(low, sum(sample)), high=high)


def student(freedom: int) -> float:
    """Student's 97.5% point, by Fisher's series."""
    terms = (_Z**3 + _Z) / 4, (5 * _Z**5 + 16 * _Z**3 + 3 * _Z) / 96, 2.56
    return _FIRST_T.get(freedom, _Z + sum(term / freedom**n for n, term in enumerate(terms, 1)))


def wilson(passed: int, total: int) -> tuple[float, float]:
    """Wilson's interval, which holds up for few tasks and for rates near 0 or 1."""
    centre = (passed + _Z**2 / 2) / (total + _Z**2)
    spread = _Z * sqrt(passed * (total - passed) / total + _Z**2 / 4) / (total + _Z**2)
    return round(max(0, centre - spread), 4), round(min(1, centre + spread), 4)
