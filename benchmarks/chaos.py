"""Runs through dying workers, Redis faults, provider outages, deploys and harmful inputs.

    python -m benchmarks.chaos [--runs 1000] [--drafts 3] [--seed 1]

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
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from redraft import Client, NotFound
from redraft.settings import load_settings
from redraft.store import keys
from tests.support import faults, files
from tests.support.provider import Provider, http_error, reset, text, verdict
from tests.support.stack import RedisServer, Worker, until

FAULTS = (
    "kill -9", "SIGSTOP", "SIGTERM", "Redis restart", "junk",
    "503s", "resets", "rolling deploy", "silent connections",
    "failing rows", "crashing message", "heavy PDF",
)  # fmt: skip
OUTAGES = {"503s": http_error(), "resets": reset()}
RUNS_PER_DEPLOY = 40
FAILING_ROWS = 15
PATIENCE = 600
"""Seconds. On a crowded machine a worker can take minutes to start."""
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
        self.config = ""
        self.outage, self.refused = None, set()
        self.junk = self.submitted = 0
        self.deleted = []
        self.plugin = faults.with_plugin(folder)
        self.mishandled, self.pauses = [], {}

    def close(self):
        self.client.close()
        for worker in self.started:
            worker.kill()
        self.provider.close()
        self.redis.close()

    def reply(self, request):
        if refusal := self.outage:
            self.refused.add(id(request))
            return refusal
        if "Item" not in request.text:  # a failing row, or the test of whether the model is down
            self.refused.add(id(request))
            return http_error(500) if "Failing" in request.text else text("OK")
        run, role, number, _ = call_of(request)
        seconds = random.Random(f"{self.options.seed} {run} {role} {number}").uniform(0.3, 0.9)
        if role == "critic":
            return verdict(9 - 3 * (self.options.drafts - number)).after(seconds)
        # No two answers are equal, so a call that builds on an uncommitted one shows.
        return text(f"Draft {number + 1} of {run}, copy {next(self.copies)}.").after(seconds)

    def add_worker(self, wait=True, url=None):
        name = f"key-of-worker-{next(self.names)}"  # the provider tells workers apart by it
        env = {"GEMINI_API_KEY": name, "REDRAFT_LEASE_SECONDS": self.options.lease} | self.plugin
        options = {"concurrency": self.options.slots, "config": self.config, "wait": False}
        worker = Worker(url or self.redis.url, self.folder, self.provider.env | env, **options)
        self.workers[name] = worker
        self.started.append(worker)
        if wait:
            worker.wait_until_ready(PATIENCE)
        return name

    def stop_worker(self, name):
        assert self.workers.pop(name).stop(PATIENCE) == 0, "SIGTERM gave an exit code other than 0"

    def submit(self, as_celery=False, **options):
        number, self.submitted = self.submitted, self.submitted + 1
        request = {"task": f"Item {number}.", "run_id": str(number), **options}
        if as_celery:
            faults.push(self.redis.client, faults.message(args=[request]))
        else:
            self.client.submit(**request)

    def deploy(self):
        """Replace the workers one by one. Runs use a new alias as soon as the first has it."""
        old, alias = list(self.workers), f"new-{self.submitted}"
        self.config += f'[models.{alias}]\nmodel = "gemini-4-hydrogen"\n'
        self.add_worker()
        until(lambda: alias in self.client.catalog().models, PATIENCE)
        for number in range(RUNS_PER_DEPLOY):
            self.submit(as_celery=number % 2, model=alias)
        time.sleep(5)
        self.stop_worker(old.pop())
        for name in old:
            self.add_worker()
            self.stop_worker(name)

    def silence(self):
        """A further worker, whose connections to Redis stop forwarding once it is busy."""
        with closing(faults.Relay(self.redis.port)) as relay:
            name = self.add_worker(url=relay.url)
            worker = self.workers[name]
            until(lambda: len(worker.logs("step")) > self.options.slots, PATIENCE)
            relay.silence()
            until(lambda: worker.logs("redis_back"), PATIENCE)
            time.sleep(self.options.lease)
            self.stop_worker(name)

    def failing_rows(self):
        rows = [{"task": f"Failing {next(self.names)}"} for _ in range(FAILING_ROWS)]
        batch, deadline = self.client.submit_batch(rows), time.monotonic() + PATIENCE
        outage = False
        while time.monotonic() < deadline and not (status := batch.wait(0.25)).done:
            outage |= bool(self.client.status().outages)
        self.deleted += batch.results()
        causes = [result.error or "" for result in batch.results()]
        batch.delete()
        return not (outage or status.stopped) and all("HTTP 500" in cause for cause in causes)

    def answer_to(self, request):
        """As a Celery caller gets it. Workers that die meanwhile are replaced."""
        sent = faults.message(args=[request])
        faults.push(self.redis.client, sent)

        def answered():
            for name, worker in list(self.workers.items()):
                if "checks" in request and worker.process.poll() is not None:
                    del self.workers[name]
                    self.losses.append(Loss("crashing message", name, time.time() - 1, time.time()))
                    self.add_worker(wait=False)
            return self.redis.client.get(f"celery-task-meta-{sent['headers']['id']}")

        return json.loads(until(answered, PATIENCE))

    def harm(self, kind):
        """An input that must end with its cause, while the healthy runs' calls go on."""
        start = time.time()
        if kind == "failing rows":
            handled = self.failing_rows()
        elif kind == "crashing message":
            answer = self.answer_to({"task": "Crash", "checks": [{"type": "at_once"}]})
            handled = answer["status"] == "FAILURE"
            self.junk += 1
            for worker in self.workers.values():
                worker.wait_until_ready(PATIENCE)
        else:
            heavy = files.sent("heavy.pdf", files.heavy_pdf(), "application/pdf")
            answer = self.answer_to({"task": "Read", "attachments": [heavy]})
            handled = answer["result"]["reason"] == "invalid_request"
        self.mishandled += [] if handled else [kind]
        healthy = [each.at for each in self.provider.of(None) if id(each) not in self.refused]
        times = sorted([start, *(at for at in healthy if at > start)])
        longest = max((b - a for a, b in itertools.pairwise(times)), default=time.time() - start)
        self.pauses[kind] = max(round(longest, 1), self.pauses.get(kind, 0))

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
            self.stop_worker(name)
            self.add_worker()
        elif kind == "Redis restart":
            self.redis.restart(away=self.random.uniform(0.5, 1.5) * self.options.lease)
        elif kind in OUTAGES:
            self.outage = OUTAGES[kind]
            time.sleep(self.options.outage)
            self.outage = None
        elif kind == "rolling deploy":
            self.deploy()
        elif kind == "silent connections":
            self.silence()
        elif kind != "junk":
            self.harm(kind)
        else:
            shapes = faults.junk().values()
            faults.push(self.redis.client, *shapes)
            self.junk += len(shapes)

    def run(self):
        total = self.options.runs
        deploys = self.options.rounds * self.options.faults.count("rolling deploy")
        for _ in range(total - RUNS_PER_DEPLOY * deploys):
            self.submit(priority="batch")
        for _ in range(self.options.workers):
            self.add_worker(wait=False)
        for worker in self.started:
            worker.wait_until_ready(PATIENCE)
        began = time.monotonic()
        plan = list(self.options.faults) * self.options.rounds
        self.random.shuffle(plan)
        struck = []
        for number, kind in enumerate(plan, 1):
            calls = 0.7 * 2 * self.options.drafts * total * number / len(plan)
            until(lambda n=calls: len(self.provider.requests) - len(self.refused) >= n, 3_600)
            busy = self.client.status().runs["running"]
            at = f"{time.monotonic() - began:5.0f} s, {len(self.provider.requests):,} requests"
            print(f"{at}: {kind}, {busy} running", file=sys.stderr)
            struck += [kind] if busy else []
            self.strike(kind)
        deadline = time.monotonic() + 60 + total / 2
        runs, results = [], []
        for number in range(total):
            with suppress(NotFound):  # the audit counts it as lost
                run = self.client.run(str(number))
                results.append(run.wait(max(0, deadline - time.monotonic())))
                runs.append(run)
        seconds = time.monotonic() - began
        until(lambda: not faults.queued(self.redis.client), PATIENCE)
        return {"runs": total, "seconds": round(seconds), "faults": Counter(struck)} | self.audit(
            runs, results
        )

    def audit(self, runs, results):
        stored = {run.id: run.get() for run in runs}
        committed = {name: [draft.text for draft in run.drafts] for name, run in stored.items()}
        drafts = self.options.drafts
        forked = {r.id for r in runs if stored[r.id].ended and not has_one_history(r, drafts)}
        calls = defaultdict(list)
        answered = [each for each in self.provider.requests if id(each) not in self.refused]
        for request in answered:
            run, role, number, shown = call_of(request)
            calls[run, role, number].append(request)
            if shown and shown not in committed[run]:
                forked.add(run)
        explained, unexplained = Counter(), 0
        for copies in calls.values():
            causes = [kind for request in copies if (kind := self.loss_of(request))]
            explained.update(causes[: len(copies) - 1])
            unexplained += max(0, len(copies) - 1 - len(causes))
        expiring = {keys.RUNS, keys.EXPIRY, keys.runs_with("success")}
        errors = ("step_error", "sweep_error", "task_error")
        letters = self.client.status().dead_letter_count
        logs = [line for worker in self.started for line in worker.logs()]
        failed = [r for r in results if r.ended and (r.status, r.iterations) != ("success", drafts)]
        for result in failed[:5]:
            print(result.run_id, result.reason, result.error, file=sys.stderr)
        used, *_ = self.client.usage(by="").rows
        summed = sum((Counter(runs=1, **dict(r.usage)) for r in results + self.deleted), Counter())
        return {
            "calls needed": 2 * drafts * self.submitted,
            "calls made": len(answered),
            "requests refused": len(self.refused),
            "steps handed over": sum(n.get("outcome") == "left to another worker" for n in logs),
            "repeats of calls in flight": explained,
            "junk messages": self.junk,
            "dead letters": letters,
            "longest pause in healthy calls, s": self.pauses,
            "broken": {
                "harmful inputs mishandled": len(self.mishandled),
                "lost": self.submitted - sum(result.ended for result in results),
                "failed": len(failed),
                "usage unlike the runs'": sum(abs(used[n] - summed[n]) > 1e-6 for n in used),
                "forked": len(forked),
                "other repeats": unexplained,
                "workers that died": sum(
                    worker.process.poll() is not None for worker in self.workers.values()
                ),
                "internal errors": sum(line["action"] in errors for line in logs),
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


def has_one_history(run, drafts):
    kinds = [event.type for event in run.events()]
    counts = kinds.count("draft.made"), kinds.count("run.ended")
    return counts == (drafts, 1) and kinds[-1] == "run.ended"


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--runs", type=int, default=1_000)
    parser.add_argument("--drafts", type=int, choices=(1, 2, 3), default=3, help="for each run")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--workers", type=int, default=3)
    parser.add_argument("--slots", type=int, default=10, help="for each worker")
    parser.add_argument("--rounds", type=int, default=2, help="times that each fault strikes")
    parser.add_argument("--faults", nargs="+", choices=FAULTS, default=FAULTS)
    parser.add_argument("--lease", type=float, default=15)
    parser.add_argument("--outage", type=float, default=30, help="seconds that each lasts")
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
