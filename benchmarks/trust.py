"""How often `max_wrong` trusts wrongly, how much reading it takes, and how soon it sees a rise.

    python -m benchmarks.trust [--streams 5000] [--rows 2000]

The streams are seeded, and go through the product's own `dispatcher/sampling.py`. The two batches
run on real Redis and workers, with a scripted model and an editor who answers oldest first.
"""

import argparse
import json
import random
import statistics
import time
from contextlib import suppress
from itertools import count

from benchmarks.backlog import fleet
from redraft import Conflict
from redraft.dispatcher import sampling
from redraft.dispatcher.error_rate import Trial
from redraft.dispatcher.sampling import Backing, Entry

LIMIT = 0.05
FRESH = Backing(Trial(LIMIT))
RECIPE = {"checks": [{"type": "contains", "terms": ["kettle"]}], "approval": {"max_wrong": LIMIT}}


def after(evidence, rate, lots, bad="wrong"):
    """With one more text read, which is bad at that rate."""
    text = Entry("run", 0, evidence.trial.trusted, 10, bad if lots.random() < rate else "right")
    return sampling.count(evidence, [text]).evidence


def earn(rate, lots, most, bad="wrong"):
    """How many texts it takes, and the evidence then. None if it is not trusted within `most`."""
    evidence = FRESH
    for number in range(1, most + 1):
        evidence = after(evidence, rate, lots, bad)
        if evidence.trial.trusted:
            return number, evidence
    return None


def watch(rate, lots, most, evidence=None):
    """Spot checks until trust ends, and the evidence just before. None if it lasts."""
    evidence = evidence or earn(0, lots, 100)[1]
    for number in range(1, most + 1):
        evidence, before = after(evidence, rate, lots), evidence
        if not evidence.trial.trusted:
            return number, before
    return None


def simulate(streams, length=1_000):
    lots = random.Random(0)

    def share(happens):
        return sum(bool(happens()) for _ in range(streams)) / streams

    def median(rate):
        return statistics.median(earn(rate, lots, 100_000)[0] for _ in range(streams))

    jump_at, trusted = earn(0, lots, 100)
    jumps = [watch(0.3, lots, 10_000, trusted) for _ in range(streams)]
    checks = sorted(number for number, _ in jumps)
    recalled = [last.trial.doubtful_from <= jump_at for _, last in jumps]
    return {
        "ever trusted at 5%": share(lambda: earn(LIMIT, lots, length)),
        "ever trusted, skipping a hard 10%": share(lambda: earn(0.1, lots, length, "unread")),
        "verdicts, flawless": jump_at,
        "verdicts at 1%, median": median(0.01),
        "verdicts at 2.5%, median": median(0.025),
        "spot checks to see 30%, median": statistics.median(checks),
        "spot checks to see 30%, in 95% of streams": checks[int(0.95 * streams)],
        "recall reaches back to the jump": sum(recalled) / streams,
        "false alarms in 500 spot checks at 1%": share(lambda: watch(0.01, lots, 500, trusted)),
    }


def review(client, batch):
    """Answer the oldest until none is left. Returns how many texts were read."""
    read = count()
    while not batch.status().done:
        if not (waiting := client.waiting(batch.id, limit=1).runs):
            time.sleep(0.05)
            continue
        next(read)
        run = client.run(waiting[0].run_id)
        with suppress(Conflict):  # released meanwhile, but it counts as read
            run.reject() if "bad" in waiting[0].output else run.approve()
    return next(read)


def on_workers(rows, bad_from):
    with fleet() as (client, provider, start):
        provider.script(lambda request: f"A {'bad' if 'Hard' in request.text else 'good'} kettle.")
        start(20), start(20)
        tasks = ({"task": f"{'Hard' if n >= bad_from else 'Easy'} row {n}"} for n in range(rows))
        read = review(client, client.submit_batch(tasks, recipe=RECIPE, batch_id="benchmark"))
        [version] = client.trust().versions
    return {"read": read, "share read": read / rows, "released unread": version.released}


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--streams", type=int, default=5_000)
    parser.add_argument("--rows", type=int, default=2_000)
    options = parser.parse_args()
    report = simulate(options.streams) if options.streams else {}
    if rows := options.rows:
        report["a flawless batch"] = on_workers(rows, rows)
        report["a batch whose last third is bad"] = on_workers(rows, 2 * rows // 3)
    print(json.dumps(report, indent=2))


if __name__ == "__main__":
    main()
