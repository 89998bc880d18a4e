"""Whether a step costs more as Redis fills, or as a run grows long.

The small case and the large one run side by side, so that a noisy machine touches both alike.
"""

import argparse
import time
from concurrent.futures import ThreadPoolExecutor

import psutil

from benchmarks.speed.rig import Model, Rig, rig
from benchmarks.speed.workload import RECIPE, TASK
from redraft.schemas.state import NEW_BATCH
from redraft.store import keys

SLOTS, DELAY, STEPS = 50, 0.2, 1_500


def growth(model: Model, options: argparse.Namespace) -> None:
    """CPU ms per step, worker and Redis together."""
    model.set(DELAY)
    with rig(model.env, slots=SLOTS) as small, rig(model.env, slots=SLOTS) as large:
        batches = []
        for stack, count in ((small, 5_000), (large, 50_000)):
            _worker(stack).suspend()
            batches.append(stack.client.submit_batch([{"task": TASK}] * count, recipe=RECIPE))
        _compare("5,000 and 50,000 queued runs", small, large, STEPS)
        for stack, batch in zip((small, large), batches, strict=True):
            for result in batch.results():
                stack.client.run(result.run_id).cancel()
            stack.redis.client.delete(keys.lane(NEW_BATCH))
            _submit(stack, 8 * SLOTS)
        _compare("5,000 and 50,000 ended runs", small, large, STEPS)


def length(model: Model, options: argparse.Namespace) -> None:
    model.set(0.01, drafts=100)
    with rig(model.env, slots=SLOTS) as early, rig(model.env, slots=SLOTS) as late:
        limits = {"max_iterations": 100, "patience": 100}
        _worker(early).suspend()
        for stack in (early, late):
            _submit(stack, SLOTS, limits=limits)
        _reach(late, 2 * SLOTS * 48)
        _worker(late).suspend()
        model.set(DELAY, drafts=100)
        _compare("iterations 3 to 12 and 51 to 60", early, late, 2 * SLOTS * 10)


def _worker(stack: Rig) -> psutil.Process:
    return psutil.Process(stack.workers[0].pid)


def _submit(stack: Rig, runs: int, **options: object) -> None:
    for _ in range(runs):
        stack.client.submit(TASK, recipe=RECIPE, **options)


def _compare(name: str, first: Rig, second: Rig, steps: int) -> None:
    """Both workers are suspended, with work queued, before and after."""
    for stack in (first, second):
        while stack.redis.client.info("persistence")["aof_rewrite_in_progress"]:
            time.sleep(0.1)
    with ThreadPoolExecutor(2) as pool:
        a, b = pool.map(lambda stack: _per_step(stack, steps), (first, second))
    print(f"{name}: {a:.2f} and {b:.2f} ms a step ({b / a - 1:+.0%})")


def _per_step(stack: Rig, steps: int) -> float:
    _worker(stack).resume()
    first = _reach(stack, _reach(stack, 0) + 4 * SLOTS)
    before = stack.cpu()
    last = _reach(stack, first + steps)
    used = stack.cpu_since(before)
    _worker(stack).suspend()
    return 1000 * (used["worker"] + used["redis"]) / (last - first)


def _reach(stack: Rig, steps: int) -> int:
    while True:
        histograms = stack.client.totals().step_seconds.values()
        if (done := sum(histogram.buckets[-1][1] for histogram in histograms)) >= steps:
            return done
        time.sleep(0.1)
