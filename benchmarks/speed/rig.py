"""The processes that a measurement needs, and their CPU time."""

import json
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

import redis

from benchmarks.speed.workload import RECIPE, TASK
from redraft import Client, Result
from tests.support.stack import RedisServer, Worker

ROOT = Path(__file__).parents[2]


class Model:
    """The loopback server, in a process of its own."""

    def __init__(self) -> None:
        command = [sys.executable, "-m", "benchmarks.speed.server"]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, cwd=ROOT)
        self.port = int(self.process.stdout.readline())
        self.env = {
            "GEMINI_API_KEY": "benchmark",
            "GOOGLE_GEMINI_BASE_URL": f"http://127.0.0.1:{self.port}",
            "no_proxy": "127.0.0.1",
        }

    def set(self, delay: float, drafts: int = 3) -> list[tuple[float, float]]:
        """Returns when each call since the last `set` arrived and was answered."""
        connection = HTTPConnection("127.0.0.1", self.port)
        connection.request("GET", f"/set?delay={delay}&drafts={drafts}")
        return sorted(json.load(connection.getresponse()))

    def close(self) -> None:
        self.process.kill()
        self.process.wait()


class Rig:
    def __init__(self, redis_server: RedisServer, workers: list[Worker]) -> None:
        self.redis, self.workers = redis_server, workers
        self.client = Client(redis_server.url)

    def cpu(self) -> dict[str, float]:
        return {
            "worker": sum(cpu_seconds(worker.pid) for worker in self.workers),
            "redis": cpu_seconds(self.redis.process.pid),
            "client": time.process_time(),
        }

    def cpu_since(self, before: dict[str, float]) -> dict[str, float]:
        return {name: seconds - before[name] for name, seconds in self.cpu().items()}

    def run(self, runs: int, at_once: int, **options: Any) -> list[Result]:
        """Each of `at_once` callers submits a run, waits for its Result, and submits the next."""

        def one(_: int) -> Result:
            return self.client.submit(TASK, recipe=RECIPE, **options).result(600)

        with ThreadPoolExecutor(at_once) as pool:
            results = list(pool.map(one, range(runs)))
        assert all(result.status == "success" for result in results)
        return results


@contextmanager
def rig(env: dict[str, str], workers: int = 1, slots: int = 100) -> Iterator[Rig]:
    """Redis with its append-only file, workers, and a subscriber to events as Flower would be."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        server = RedisServer(folder / "redis")
        stack.callback(server.close)
        started = []
        for _ in range(workers):
            started.append(Worker(server.url, folder, env, concurrency=slots))
            stack.callback(started[-1].kill)
        threading.Thread(target=_drain_events, args=(server.url,), daemon=True).start()
        made = Rig(server, started)
        stack.callback(made.client.close)
        yield made


def cpu_seconds(pid: int) -> float:
    """Of all the process's threads, to the nanosecond (Linux's per-process CPU clock)."""
    return time.clock_gettime((~pid << 3) | 2)


def _drain_events(url: str) -> None:
    events = redis.Redis.from_url(url, socket_timeout=None).pubsub()
    with suppress(redis.RedisError):
        events.psubscribe("*celeryev*")
        for _ in events.listen():
            pass
