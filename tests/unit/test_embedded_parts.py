"""The embedded stack's choice of model, its syncing, and its bounded log."""

import subprocess
import sys
import threading
import time

import psutil
import pytest
import redis

from redraft.embedded import embedded_stack, server, worker_model
from redraft.embedded.locks import Lock
from redraft.errors import SettingsError
from redraft.processes import Supervised, supervisor
from redraft.settings import load_settings
from tests.support.stack import until


@pytest.mark.parametrize(
    ("env", "model"),
    [
        ({}, "local"),
        ({"GEMINI_API_KEY": "a-key"}, "gemini-4-hydrogen"),
        ({"GEMINI_API_KEY": "a badly pasted kéy"}, "gemini-4-hydrogen"),
        ({"GOOGLE_GENAI_USE_VERTEXAI": "true"}, "gemini-4-hydrogen"),
        ({"REDRAFT_MODEL": "gemini-4-hydrogen"}, "gemini-4-hydrogen"),
        ({"REDRAFT_ALLOWED_MODELS": "gemini-4-hydrogen"}, "gemini-4-hydrogen"),
    ],
)
def test_only_a_model_that_nobody_chose_falls_back_and_only_with_no_key(env, model):
    assert worker_model.default_model(load_settings(env)) == model


@pytest.mark.parametrize(
    ("env", "seconds"),
    [
        ({"REDRAFT_MODEL": "local:w.gguf"}, 900),
        ({"REDRAFT_MODEL": "local:w.gguf", "REDRAFT_CALL_TIMEOUT_SECONDS": "120"}, 120),
        ({"GEMINI_API_KEY": "a-key"}, 120),
    ],
)
def test_the_local_model_gets_longer_for_a_call_unless_the_user_chose(tmp_path, env, seconds):
    (tmp_path / "w.gguf").touch()
    assert worker_model.prepare(load_settings(env), print).call_timeout_seconds == seconds


def test_a_log_keeps_its_newest_lines_within_a_bound(tmp_path):
    lock = Lock(tmp_path / "lock")
    lock.take()
    chatter = "print('ready')\nfor n in range(700): print(n, 'x' * 10_000)"
    command = [sys.executable, "-c", chatter]
    with lock.handing_over() as fd:
        kept = Supervised(command, log=tmp_path / "log", ready="ready", hold=fd)
    assert kept.started(60) and kept.gone(60)
    assert sum(log.stat().st_size for log in tmp_path.glob("log*")) < 2.1 * supervisor.LOG_BYTES
    assert (tmp_path / "log").read_text().splitlines()[-1].startswith("699 ")
    assert lock.is_free()


@pytest.mark.parametrize("ending", ["server.kill()", "os.kill(os.getpid(), 9)"])
def test_a_process_and_its_children_end_with_their_owner(ending):
    owner = (
        "import os; from redraft.processes import Supervised\n"
        "server = Supervised(['sh', '-c', 'sleep 300 & echo $$ $! ready; wait'], ready='ready')\n"
        f"server.started(60); print(server.said[-1], flush=True); input(); {ending}"
    )
    with subprocess.Popen([sys.executable, "-c", owner], stdin=-1, stdout=-1) as process:
        started = [psutil.Process(int(pid)) for pid in process.stdout.readline().split()[:2]]
        process.communicate(b"\n")
    assert psutil.wait_procs(started, 60)[1] == []


@pytest.mark.parametrize(
    ("program", "starts"), [("print(len(input()), 'ready')", True), ("print(1000000)", False)]
)
def test_a_process_is_given_input_of_any_size_and_need_not_read_it(program, starts):
    process = Supervised([sys.executable, "-c", program], b"x" * 1_000_000, ready="ready")
    assert process.started(60) == starts and process.gone(60)
    assert process.said[0].startswith("1000000")


def test_every_write_is_synced_unless_the_disk_is_full(tmp_path, monkeypatch):
    def syncing(url):
        with redis.Redis.from_url(url, protocol=2) as server:
            return server.config_get("appendfsync")["appendfsync"]

    settings = load_settings({"REDRAFT_DATA_DIR": str(tmp_path / "data")})
    with embedded_stack(settings, worker=False) as url:
        assert syncing(url) == "always"
    monkeypatch.setattr(server, "fault", lambda _: SettingsError("full"))
    with embedded_stack(settings, worker=False) as url:
        assert syncing(url) == "everysec"
        monkeypatch.setattr(server, "fault", lambda _: None)
        until(lambda: syncing(url) == "always")


def test_a_process_is_gone_even_while_its_reader_is_still_reaping_it(monkeypatch):
    reaping = threading.Event()
    wait = subprocess.Popen.wait

    def slow_wait(process, timeout=None):
        reaping.set()
        time.sleep(0.2)
        return wait(process, timeout)

    monkeypatch.setattr(subprocess.Popen, "wait", slow_wait)
    monkeypatch.setattr(subprocess.Popen, "poll", lambda _: None)  # as it does during a `wait`
    process = Supervised([sys.executable, "-c", "pass"], ready="ready")
    assert reaping.wait(60) and process.gone()
