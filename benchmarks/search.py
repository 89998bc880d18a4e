"""`python -m benchmarks.search`: how long a search takes, and how long it holds Redis. Linux only.

Each run's task and inputs are words drawn from a Zipf-like vocabulary. The runs are queued, with no
worker: a search reads the same of a run whatever its status.
"""

import argparse
import itertools
import random
import statistics
import string
import tempfile
import time
from collections.abc import Callable
from contextlib import closing

from benchmarks.speed.rig import cpu_seconds
from redraft import Client
from redraft.settings import Settings
from tests.support.stack import RedisServer

VOCABULARY = 20_000
OLDEST = {"search": "zebrawood kettle"}
QUERIES = {
    "words of the oldest run": OLDEST,
    "a word that no run has": {"search": "absent404"},
    "metadata of the oldest run": {"metadata": {"customer": "first"}},
    "a word that every run has": {"search": "describe"},
}


def fill(client: Client, runs: int, words: int) -> None:
    draw = random.Random(1)
    vocabulary = [
        "".join(draw.choices(string.ascii_lowercase, k=draw.randint(3, 9)))
        for _ in range(VOCABULARY)
    ]
    weights = list(itertools.accumulate(1 / rank for rank in range(1, VOCABULARY + 1)))
    client.submit("Describe the zebrawood kettle", metadata={"customer": "first"}, team="small")
    rows = (
        {
            "task": "Describe it",
            "notes": " ".join(draw.choices(vocabulary, cum_weights=weights, k=words)),
        }
        for _ in range(runs - 1)
    )
    client.submit_batch(rows, metadata={"customer": "second"}, team="large")


def measure(name: str, server: RedisServer, search: Callable[[], object], rounds: int) -> None:
    redis, seconds, cpu = server.client, [], []
    redis.slowlog_reset()
    for _ in range(rounds):
        started, before = time.monotonic(), time.process_time() + cpu_seconds(server.process.pid)
        search()
        seconds.append(time.monotonic() - started)
        cpu.append(time.process_time() + cpu_seconds(server.process.pid) - before)
    held = [entry["duration"] / 1000 for entry in redis.slowlog_get(10_000)] or [0.1]
    print(
        f"{name:32} {statistics.median(seconds):.3f} s (slowest {max(seconds):.3f}), "
        f"CPU {statistics.median(cpu):.3f} s; Redis held for at most {max(held):.1f} ms at a time"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=50_000)
    parser.add_argument("--words", type=int, default=100, help="in each run's inputs")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    logging_slow = ("--slowlog-log-slower-than", "100", "--slowlog-max-len", "10000")
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(RedisServer(folder, *logging_slow)) as server,
        Client(server.url, settings=Settings(teams={"small": {}, "large": {}})) as client,
    ):
        fill(client, options.runs, options.words)
        while server.client.info("persistence")["aof_rewrite_in_progress"]:
            time.sleep(0.1)
        assert len(client.runs(**OLDEST).runs) == 1
        for name, query in QUERIES.items():
            measure(name, server, lambda query=query: client.runs(**query), options.rounds)
        client._team = "small"  # as its token does
        measure("a small team's list", server, client.runs, options.rounds)
        measure("a small team's search", server, lambda: client.runs(**OLDEST), options.rounds)


if __name__ == "__main__":
    main()
