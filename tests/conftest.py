"""Fixtures. Only the model provider is scripted; Redis, workers and SDKs are real.

`client` and `provider` belong to one Redis and one worker that the whole session shares, so a test
that uses them looks only at its own runs. `fleet` is a Redis of the test's own, with no worker
until the test starts some.
"""

import gc
import os
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support.provider import Provider
from tests.support.stack import RedisServer, Worker, clean_env

ROOT = Path(__file__).parent.parent

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# Started with `&` or nohup, this process ignores these, and so would every command under test.
for number in (signal.SIGINT, signal.SIGHUP):
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, lambda *_: None)


def pytest_collection_finish():
    gc.freeze()  # or each full collection looks through all that the tests import


@pytest.fixture(scope="session", autouse=True)
def no_real_provider(tmp_path_factory):
    """Drop the developer's keys and settings, so that nothing here can reach a real provider."""
    env = clean_env(REDRAFT_DATA_DIR=tmp_path_factory.mktemp("data"))
    os.environ.clear()
    os.environ.update(env)


@pytest.fixture(autouse=True)
def away_from_dotenv(tmp_path, monkeypatch):
    """The checkout may hold a developer's .env or redraft.toml. Name its files through ROOT."""
    monkeypatch.chdir(tmp_path)


class Fleet:
    """A Redis, a scripted provider, a client, and as many workers as the test starts."""

    def __init__(self, folder, *redis_options):
        from redraft import Client

        self.folder = folder
        self.redis = RedisServer(folder / "redis", *redis_options)
        self.url = self.redis.url
        self.provider = Provider()
        self.client = Client(self.url)
        self.workers = []

    def worker(self, *, concurrency=8, config="", command=None, wait=True, url=None, **env):
        """Keywords in capitals are its environment."""
        env = {"REDRAFT_CACHE_DIR": self.folder / "cache", **self.provider.env, **env}
        options = {"concurrency": concurrency, "config": config, "command": command}
        worker = Worker(url or self.url, self.folder, env, wait=False, forked=True, **options)
        self.workers.append(worker)
        if wait:
            worker.wait_until_ready()
        return worker

    def close(self):
        self.client.close()
        for worker in self.workers:
            worker.kill()
        self.provider.close()
        self.redis.close()

    def assert_no_internal_errors(self):
        lines = [line for worker in self.workers for line in worker.logs()]
        assert not [line for line in lines if line["action"] in ("step_error", "sweep_error")]


@pytest.fixture
def fleet(tmp_path):
    made = Fleet(tmp_path)
    yield made
    made.close()
    made.assert_no_internal_errors()


@pytest.fixture(scope="session")
def shared_fleet(tmp_path_factory):
    made = Fleet(tmp_path_factory.mktemp("shared"))
    made.worker(concurrency=20)
    yield made
    made.close()
    made.assert_no_internal_errors()


@pytest.fixture
def shared(shared_fleet):
    """The shared fleet, with a blank script. Runs that the test leaves open are cancelled."""
    shared_fleet.provider.reset()
    yield shared_fleet
    client = shared_fleet.client
    for status in ("queued", "running", "waiting"):
        while runs := client.runs(status).runs:
            for run in runs:
                client.run(run.run_id).cancel()
    shared_fleet.provider.reset()


@pytest.fixture
def client(shared):
    return shared.client


@pytest.fixture
def provider(shared):
    return shared.provider
