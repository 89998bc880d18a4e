"""Three-draft runs through kill -9, SIGSTOP, SIGTERM, Redis restarts and junk messages.

    python -m benchmarks.chaos [--runs 1000] [--seed 1]

Redis, the workers and the SDK are real; the model is scripted. The seed fixes the faults, their
victims and each call's duration, but not the scheduler. Exits 1 if a promise was broken.
"""

import argparse
import itertools
import json
import random
import re
import sys
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

from redraft import Client
from redraft.settings import load_settings
from redraft.store import keys
from tests.support import faults
from tests.support.provider import Provider, text, verdict
from tests.support.stack import RedisServer, Worker, until

FAULTS = ("kill -9", "SIGSTOP", "SIGTERM", "Redis restart", "junk")
CALLS_PER_RUN = 6
COMMIT_SECONDS = 2
"""A call counts as in flight until this long after its answer, which has yet to be committed."""


class Loss(NamedTuple):
    """A fault that may cost calls: those of one worker between two times."""

    kind: str
    worker: str
    start: float
    end: float


def call_of(request):
    """The run, the role, and the latest draft that the call was shown, with its number."""
    run = re.search(r"Item (\d+)\.", request.text)[1]
    drafts = re.findall(r"Draft \d of \d+, copy \d+\.", request.text)
    shown = max(drafts, default=None)
    return run, request.role, int(shown.split()[1]) if shown else 0, shown


class Chaos:
    def __init__(self, folder, options):
        self.folder, self.options = folder, options
        self.random = random.Random(options.seed)
        self.copies, self.names = itertools.count(), itertools.count()
        self.redis = RedisServer(folder / "redis", "--appendfsync", options.fsync)
        self.client = Client(self.redis.url, settings=load_settings({}))
        self.provider = Provider()
        self.provider.script(self.reply)
        self.workers, self.started, self.losses = {}, [], []
        self.junk = 0

    def close(self):
        self.client.close()
        for worker in self.started:
            worker.kill()
        self.provider.close()
        self.redis.close()

    def reply(self, request):
        run, role, number, _ = call_of(request)
        seconds = random.Random(f"{self.options.seed} {run} {role} {number}").uniform(0.3, 0.9)
        if role == "critic":
            return verdict(3 * number).after(seconds)
        # No two answers are equal, so a call that builds on an uncommitted one shows.
        return text(f"Draft {number + 1} of {run}, copy {next(self.copies)}.").after(seconds)

    def add_worker(self, wait=True):
        name = f"key-of-worker-{next(self.names)}"  # the provider tells workers apart by it
        env = {"GEMINI_API_KEY": name, "REDRAFT_LEASE_SECONDS": self.options.lease}
        options = {"concurrency": self.options.slots, "wait": wait}
        worker = Worker(self.redis.url, self.folder, self.provider.env | env, **options)
        self.workers[name] = worker
        self.started.append(worker)

    def strike(self, kind):
        name, start = self.random.choice(sorted(self.workers)), time.time()
        if kind == "kill -9":
            self.workers.pop(name).kill()
            self.losses.append(Loss(kind, name, start, time.time()))
            self.add_worker()
        elif kind == "SIGSTOP":
            with faults.frozen(self.workers[name].process):
                time.sleep(self.options.lease + 2)
            # A step claimed just before the freeze makes its call just after.
            self.losses.append(Loss(kind, name, start, time.time() + COMMIT_SECONDS))
        elif kind == "SIGTERM":
            assert self.workers.pop(name).stop() == 0, "SIGTERM gave an exit code other than 0"
            self.add_worker()
        elif kind == "Redis restart":
            self.redis.restart(away=self.random.uniform(0.5, 1.5) * self.options.lease)
        else:
            shapes = faults.junk().values()
            faults.push(self.redis.client, *shapes)
            self.junk += len(shapes)

    def run(self):
        total = self.options.runs
        runs = [
            self.client.submit(f"Item {n}.", run_id=str(n), priority="batch") for n in range(total)
        ]
        for _ in range(self.options.workers):
            self.add_worker(wait=False)
        for worker in self.started:
            worker.wait_until_ready()
        began = time.monotonic()
        plan = self.random.sample(FAULTS * self.options.rounds, len(FAULTS) * self.options.rounds)
        struck = []
        for number, kind in enumerate(plan, 1):
            calls = 0.7 * CALLS_PER_RUN * total * number / len(plan)
            self.provider.wait_for(int(calls), timeout=600)
            busy = self.client.status().runs["running"]
            print(f"{time.monotonic() - began:5.0f} s: {kind}, {busy} running", file=sys.stderr)
            struck += [kind] if busy else []
            self.strike(kind)
        deadline = time.monotonic() + 60 + total / 2
        results = [run.wait(max(0, deadline - time.monotonic())) for run in runs]
        seconds = time.monotonic() - began
        until(lambda: not faults.queued(self.redis.client))
        return {"runs": total, "seconds": round(seconds), "faults": Counter(struck)} | self.audit(
            runs, results
        )

    def audit(self, runs, results):
        stored = {run.id: run.get() for run in runs}
        committed = {name: [draft.text for draft in run.drafts] for name, run in stored.items()}
        forked = {run.id for run in runs if stored[run.id].ended and not has_one_history(run)}
        calls = defaultdict(list)
        for request in self.provider.requests:
            run, role, number, shown = call_of(request)
            calls[run, role, number].append(request)
            if shown and shown not in committed[run]:
                forked.add(run)
        explained, unexplained = Counter(), 0
        for copies in calls.values():
            causes = [kind for request in copies if (kind := self.loss_of(request))]
            explained.update(causes[: len(copies) - 1])
            unexplained += max(0, len(copies) - 1 - len(causes))
        expiring = {keys.RUNS, keys.EXPIRY, keys.run_index(1, "success")}
        errors = ("step_error", "sweep_error", "task_error")
        letters = self.client.status().dead_letter_count
        return {
            "calls needed": CALLS_PER_RUN * len(runs),
            "calls made": len(self.provider.requests),
            "repeats of calls in flight": explained,
            "junk messages": self.junk,
            "dead letters": letters,
            "broken": {
                "lost": sum((r.status, r.iterations) != ("success", 3) for r in results),
                "forked": len(forked),
                "other repeats": unexplained,
                "workers that died": sum(
                    worker.process.poll() is not None for worker in self.workers.values()
                ),
                "internal errors": sum(len(w.logs(e)) for w in self.started for e in errors),
                "keys left": len(set(faults.leftovers(self.redis.client)) - expiring),
            },
        }

    def loss_of(self, request):
        """The fault, if any, at which this call was in flight on the victim."""
        for loss in reversed(self.losses):
            unfinished = (request.answered_at or loss.start) >= loss.start - COMMIT_SECONDS
            mine = request.headers["x-goog-api-key"] == loss.worker
            if mine and unfinished and request.at <= loss.end + COMMIT_SECONDS:
                return loss.kind
        return None


def has_one_history(run):
    kinds = [event.type for event in run.events()]
    return (kinds.count("draft.made"), kinds.count("run.ended"), kinds[-1]) == (3, 1, "run.ended")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--runs", type=int, default=1_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--workers", type=int, default=3)
    parser.add_argument("--slots", type=int, default=10, help="for each worker")
    parser.add_argument("--rounds", type=int, default=2, help="times that each fault strikes")
    parser.add_argument("--lease", type=float, default=15)
    parser.add_argument("--fsync", choices=("always", "everysec"), default="always")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        chaos = Chaos(Path(folder), options)
        try:
            report = chaos.run()
        finally:
            chaos.close()
    print(json.dumps(report, indent=2))
    return int(any(report["broken"].values()))


if __name__ == "__main__":
    sys.exit(main())
