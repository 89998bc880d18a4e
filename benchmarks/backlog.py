"""An interactive run behind a backlog of batch runs, and how soon a dead worker's step resumes.

    python -m benchmarks.backlog [--backlog 2000]

Redis, the workers and the SDK are real; the model is scripted. Every call takes the same time,
which is the worst case: the slots all come free together. Exits 1 if a target was missed.
"""

import argparse
import json
import random
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from redraft import Client
from tests.support.faults import ONE_CALL
from tests.support.provider import Gate, Provider, text, verdict
from tests.support.stack import RedisServer, Worker


@contextmanager
def fleet(**env):
    """A client, the provider, and a function that starts a worker."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        redis = RedisServer(folder / "redis")
        stack.callback(redis.close)
        provider = stack.enter_context(Provider())

        def start(slots):
            worker = Worker(redis.url, folder, provider.env | env, concurrency=slots)
            stack.callback(worker.kill)
            return worker

        yield stack.enter_context(Client(redis.url)), provider, start


def behind_backlog(options, **env):
    with fleet(**env) as (client, provider, start):
        seconds, pauses = options.call_seconds, random.Random(1)
        provider.script(writer=[text("Draft").after(seconds)], critic=[verdict(9).after(seconds)])
        start(options.slots)

        def timed():
            began = time.monotonic()
            assert client.submit("Urgent").result(600).status == "success"
            return time.monotonic() - began

        timed()  # opens the connections
        idle, behind = statistics.median(timed() for _ in range(3)), []
        for _ in range(options.samples):
            while (queued := client.status().runs["queued"]) < options.backlog:
                rows = options.backlog - queued + 2 * options.slots
                client.submit_batch({"task": f"Row {n}"} for n in range(rows))
                time.sleep(pauses.uniform(0, seconds))  # to arrive at any moment of a call
            behind.append(timed())
    return {
        "idle seconds": round(idle, 2),
        "behind the backlog, seconds": [round(each, 2) for each in behind],
        "median ratio": round(statistics.median(behind) / idle, 2),
        "worst ratio": round(max(behind) / idle, 2),
        "met": max(behind) < 2 * idle,
    }


def resumption(options):
    with fleet(REDRAFT_LEASE_SECONDS=options.lease) as (client, provider, start):
        holder, waits = start(1), []
        for _ in range(3):
            provider.reset()
            gate = Gate()
            provider.script(writer=[text("Lost").held(gate), "Resumed"])
            run = client.submit("Write", recipe=ONE_CALL)
            gate.wait()
            survivor = start(1)
            holder.kill()
            killed = time.time()
            assert run.result(options.lease + 60).output == "Resumed"
            waits.append(provider.requests[1].at - killed)
            holder = survivor
    return {
        "lease seconds": options.lease,
        "from kill -9 to the next call, seconds": [round(each, 2) for each in waits],
        "met": max(waits) < options.lease + 5,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--backlog", type=int, default=2_000)
    parser.add_argument("--slots", type=int, default=100)
    parser.add_argument("--call-seconds", type=float, default=2)
    parser.add_argument("--requests-per-minute", type=float, default=600)
    parser.add_argument("--samples", type=int, default=7)
    parser.add_argument("--lease", type=float, default=15)
    options = parser.parse_args()
    limit = {"REDRAFT_REQUESTS_PER_MINUTE": options.requests_per_minute}
    report = {
        "no rate limit": behind_backlog(options),
        "rate limited": behind_backlog(options, **limit),
        "dead worker": resumption(options),
    }
    print(json.dumps(report, indent=2))
    return int(not all(part["met"] for part in report.values()))


if __name__ == "__main__":
    sys.exit(main())
