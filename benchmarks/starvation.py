"""Whether one kind of work can starve another, and what an outage costs a batch.

    python -m benchmarks.starvation [batches webhooks long_texts cost_limit outage]

Redis, the workers and the SDK are real; the model is scripted. Exits 1 if a target was missed.
"""

import argparse
import json
import random
import re
import statistics
import sys
import time
from contextlib import closing

from benchmarks.backlog import fleet
from tests.support.faults import ONE_CALL
from tests.support.provider import Gate, fatal, http_error, text, verdict
from tests.support.receiver import SECRET, Receiver
from tests.support.stack import until


def rows(count):
    return [{"task": f"Row {n}"} for n in range(count)]


def timed(work):
    began = time.monotonic()
    work()
    return round(time.monotonic() - began, 2)


def compared(alone, crowded, target):
    idle = statistics.median(alone)
    ratio = round(max(crowded) / idle, 2)
    return {"alone": idle, "crowded": crowded, "worst ratio": ratio, "met": ratio < target}


def batches():
    """Five rows sent after 2,000, on 20 slots."""
    with fleet() as (client, provider, start):
        provider.script(writer=[text("Draft").after(1)], critic=[verdict(9).after(1)])
        start(20)

        def five():
            assert client.submit_batch(rows(5)).wait(600).counts == {"success": 5}

        alone = [timed(five) for _ in range(3)]
        client.submit_batch(rows(2_000))
        return compared(alone, [timed(five) for _ in range(5)], 5)


def webhooks():
    """A run beside 200 webhooks to a receiver that hangs, on 100 slots."""
    with closing(Receiver()) as receiver:
        env = {"REDRAFT_WEBHOOK_HOSTS": receiver.host, "REDRAFT_WEBHOOK_SECRET": SECRET}
        with fleet(**env) as (client, provider, start):
            provider.script(writer=[text("Draft").after(0.25)], critic=[verdict(9).after(0.25)])
            start(100)

            def one():
                assert client.submit("Urgent").result(600).status == "success"

            alone = [timed(one) for _ in range(5)]
            url = receiver.url("/hook", "drip")
            for run in [client.submit("Hooked", webhook_url=url) for _ in range(200)]:
                run.result(600)
            return compared(alone, [timed(one) for _ in range(10)], 2)


def long_texts():
    """100 drafts of 250 KB that arrive at once, on two workers of 100 slots."""
    words = random.Random(1).choices(
        ["kettle", "steel", "boils", "quickly.", "The", "1.7"], k=42_000
    )
    checks = [
        {"type": "length", "unit": "sentences", "min": 1},
        {"type": "length", "unit": "words", "min": 1},
        {"type": "excludes", "terms": ["teapot"]},
        {"type": "readability", "max_grade": 30},
    ]
    with fleet() as (client, provider, start):
        gate, workers = Gate(), [start(100), start(100)]
        provider.script(writer=[text(" ".join(words)).held(gate)])
        options = {"recipe": ONE_CALL, "checks": checks, "limits": {"max_iterations": 1}}
        runs = [client.submit("Write", **options) for _ in range(100)]
        gate.wait(100)
        gate.release()
        seconds = timed(lambda: [run.result(1_200) for run in runs])
        lapsed = sum(len(worker.logs("lease_expired")) for worker in workers)
        calls = len(provider.requests)
    return {"seconds": seconds, "calls": calls, "leases lapsed": lapsed, "met": calls == 100}


def cost_limit():
    """100 rows under a limit worth five, with a good first row and with one that fails unbilled."""
    with fleet() as (client, provider, start):

        def reply(request):
            if re.search(r"\bBad\b", request.text):
                return fatal()
            return (verdict(9) if request.role == "critic" else text("Draft")).after(0.25)

        provider.script(reply)
        start(100)
        limit, found = 5.1 * client.submit("Priced").result(600).usage.cost_usd, {}
        for first in ("Good", "Bad"):
            batch = client.submit_batch([{"task": first}, *rows(99)], max_cost_usd=limit).wait(600)
            spent = round(batch.cost_usd / limit, 2)
            found[first] = {"finished": batch.counts.get("success", 0), "of the limit": spent}
    return found | {"met": found["Good"] == found["Bad"]}


def outage():
    """Two minutes of 503s, from when a sixth of a 600-row batch is done, on 100 slots."""
    with fleet() as (client, provider, start):
        refused, span = [], []

        def reply(request):
            if span and span[0] <= request.at < span[1]:
                refused.append(request)
                return http_error()
            return (verdict(9) if request.role == "critic" else text("Draft")).after(1)

        provider.script(reply)
        start(100)
        batch = client.submit_batch(rows(600))
        until(lambda: batch.status().counts.get("success", 0) >= 100, 600)
        span += [time.time(), time.time() + 120]
        counts = batch.wait(1_200).counts
        first = min(request.at for request in provider.requests if request.at >= span[1])
    return {
        "rows": counts,
        "refused requests": len(refused),
        "seconds from its end to the first call": round(first - span[1], 1),
        "met": counts == {"success": 600} and len(refused) < 300,
    }


def main():
    cases = {case.__name__: case for case in (batches, webhooks, long_texts, cost_limit, outage)}
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("cases", nargs="*", metavar="case", help=", ".join(cases))
    report = {name: cases[name]() for name in parser.parse_args().cases or cases}
    print(json.dumps(report, indent=2))
    return int(not all(part["met"] for part in report.values()))


if __name__ == "__main__":
    sys.exit(main())
