"""Fleet-wide counters: written with each commit, read for /metrics."""

import math
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate

from redraft.schemas.calls import Spend
from redraft.schemas.fleet import Histogram, Totals
from redraft.schemas.state import Run
from redraft.store import keys
from redraft.store.connection import Command

ITERATIONS = (1, 2, 3, 4, 5, 10, 20, 50, math.inf)
STEP_SECONDS = (0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, math.inf)


def of_transition(before: Run | None, run: Run, spend: Spend | None) -> Iterator[Command]:
    copies = keys.listing(run.id, keys.TOTALS)
    if spend:
        for name in ("input_tokens", "output_tokens", "cost_usd"):
            yield from (("HINCRBYFLOAT", key, name, getattr(spend, name) or 0) for key in copies)
    if before and run.ended and not before.ended:
        yield from (("HINCRBY", key, f"ended {run.reason}", 1) for key in copies)
        yield from _observe("iterations", ITERATIONS, len(run.drafts))


def of_step(kind: str, seconds: float) -> Iterator[Command]:
    return _observe(f"step {kind}", STEP_SECONDS, seconds)


def read(stored: Mapping[str, str]) -> Totals:
    counters = {name: float(value) for name, value in stored.items()}
    names = [name.split() for name in counters]
    kinds = sorted({words[1] for words in names if words[0] == "step"})
    return Totals(
        endings={w[1]: int(counters[f"ended {w[1]}"]) for w in names if w[0] == "ended"},
        iterations=_histogram(counters, "iterations", ITERATIONS),
        step_seconds={kind: _histogram(counters, f"step {kind}", STEP_SECONDS) for kind in kinds},
        input_tokens=int(counters.get("input_tokens", 0)),
        output_tokens=int(counters.get("output_tokens", 0)),
        cost_usd=counters.get("cost_usd", 0),
    )


def _observe(name: str, bounds: Sequence[float], value: float) -> Iterator[Command]:
    yield "HINCRBY", keys.TOTALS, f"{name} {bounds[bisect_left(bounds, value)]}", 1
    yield "HINCRBYFLOAT", keys.TOTALS, f"{name} sum", value


def _histogram(counters: Mapping[str, float], name: str, bounds: Sequence[float]) -> Histogram:
    counts = accumulate(int(counters.get(f"{name} {bound}", 0)) for bound in bounds)
    buckets = list(zip(bounds, counts, strict=True))
    return Histogram(buckets=buckets, sum=counters.get(f"{name} sum", 0))
