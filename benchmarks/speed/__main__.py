"""`python -m benchmarks.speed [PART ...]`: the published figures of speed. Linux only."""

import argparse
import statistics
import time
from contextlib import closing
from itertools import pairwise

import psutil

from benchmarks.speed.cpu import cpu
from benchmarks.speed.growth import growth, length
from benchmarks.speed.rig import Model, Rig, rig
from benchmarks.speed.workload import AT_ONCE, CALLS_PER_RUN, DELAY, RECIPE, TASK
from redraft.store import keys

RUNS = 300
PEERS = ("sdk", "adapter", "langgraph", "dbos", "adk")


def hop(model: Model, options: argparse.Namespace) -> None:
    """From one step's reply to the next step's request, one run at a time."""
    gaps = []
    with rig(model.env) as stack:
        stack.run(5, 5)
        for _ in range(100):
            model.set(0.02)
            stack.run(1, 1)
            gaps += [1000 * (b[0] - a[1]) for a, b in pairwise(model.set(0.02))]
    cuts = statistics.quantiles(gaps, n=100)
    print(f"hop: p50 {cuts[49]:.1f} ms, p99 {cuts[98]:.1f} ms ({len(gaps)} hops)")


def scale(model: Model, options: argparse.Namespace) -> None:
    """Two-second calls on workers of 25 slots, from the first submit to the last Result."""
    for workers in (1, 2, 4):
        with rig(model.env, workers, slots=25) as stack:
            model.set(0.05)
            stack.run(25 * workers, 25 * workers)
            model.set(2)
            runs, started = 50 * workers, time.monotonic()
            stack.run(runs, runs)
            rate = runs * CALLS_PER_RUN / (time.monotonic() - started)
        print(f"{workers} workers: {rate:.1f} calls/s, {rate / (12.5 * workers):.1%} of ideal")


def memory(model: Model, options: argparse.Namespace) -> None:
    with rig(model.env) as stack:
        model.set(DELAY)
        stack.run(AT_ONCE, AT_ONCE)
        before = _dataset_bytes(stack)
        results = stack.run(RUNS, AT_ONCE)
        growth = (_dataset_bytes(stack) - before) / RUNS
        own = stack.redis.client.memory_usage(keys.run(results[0].run_id), samples=0)
        print(f"one ended run: {growth / 1000:.1f} KB in all, {own / 1000:.1f} KB in its own key")
        model.set(5)
        for _ in range(AT_ONCE):
            stack.client.submit(TASK, recipe=RECIPE)
        time.sleep(3)
        busy = stack.client.workers()[0].busy
        resident = psutil.Process(stack.workers[0].pid).memory_info().rss
        print(f"worker with {busy} calls in flight: {resident / 1e6:.0f} MB resident")


def _dataset_bytes(stack: Rig) -> int:
    time.sleep(4)  # idle clients give their buffers back
    return stack.redis.client.info("memory")["used_memory_dataset"]


PARTS = {part.__name__: part for part in (cpu, hop, scale, memory, growth, length)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; all by default")
    parser.add_argument("--peers", nargs="*", default=PEERS, choices=PEERS)
    parser.add_argument("--commits", nargs="*", default=[], help="git refs to measure in `cpu` too")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--runs", type=int, default=RUNS, help="in each round of `cpu`")
    options = parser.parse_args()
    with closing(Model()) as model:
        for name in options.parts or PARTS:
            PARTS[name](model, options)


main()
