"""Flower, started as operators start it, and read through its API and in a browser."""

import ast
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from urllib.parse import quote

import httpx2
import pytest
import redis
from playwright.sync_api import expect, sync_playwright

from redraft import Client, SettingsError
from redraft.settings import load_settings
from redraft.workers import flower as flower_module
from redraft.workers.application import TRANSPORT
from tests.conftest import Fleet
from tests.support.caller import make_app
from tests.support.provider import KEY, Gate, http_error, text, verdict
from tests.support.stack import clean_env, free_port, until

PRIVATE = "Zanzibar"
PASSWORD = "redis-p4ssw0rd"
TOKEN = "t0ken-for-the-tests"
RECIPE = {
    "name": "private",
    "writer": {"instructions": f"Write of {PRIVATE}."},
    "checks": [{"type": "contains", "terms": [PRIVATE]}],
    "critics": [{"name": "editor", "criteria": [f"True to {PRIVATE}"]}],
}
REDRAFT = [sys.executable, "-m", "redraft", "flower"]
CELERY = [sys.executable, "-m", "celery", "-A", "redraft.workers", "flower"]
BROWSER_FLAGS = [
    "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
    "--disable-component-update", "--disable-sync",
]  # fmt: skip


@contextmanager
def flower(command, folder, url, **env):
    port = free_port()
    process = subprocess.Popen(
        [*command, f"--port={port}"], env=clean_env(REDRAFT_REDIS_URL=url, **env), cwd=folder
    )

    def healthy():
        assert process.poll() is None
        try:
            return http.get("/healthcheck").is_success
        except httpx2.TransportError:
            return False

    with httpx2.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60) as http:
        try:
            until(healthy)
            yield http
            process.terminate()
            assert process.wait(60) == 0
        finally:
            process.kill()
            process.wait()


@pytest.fixture(scope="module")
def watched(tmp_path_factory):
    """A Redis with a password, a worker with one slot, and `redraft flower`."""
    fleet = Fleet(tmp_path_factory.mktemp("flower"), "--requirepass", PASSWORD)
    fleet.url = fleet.url.replace("//", f"//:{PASSWORD}@")
    fleet.client, admin = Client(fleet.url), redis.Redis.from_url(fleet.url)
    try:
        fleet.worker(concurrency=1, wait=False)
        with (
            flower(REDRAFT, fleet.folder, fleet.url) as fleet.http,
            make_app(fleet.url) as fleet.app,
        ):
            fleet.workers[0].wait_until_ready()
            until(lambda: any(b"celeryev" in key for key in admin.keys("_kombu.binding.*")))
            until(lambda: fleet.http.get("/workers?json=1").json()["data"])
            yield fleet
    finally:
        fleet.close()


def tasks_of(http, run_id, count):
    """Once that many are finished, in the order they were received."""

    def finished():
        tasks = http.get("/api/tasks").json().values()
        mine = [task for task in tasks if f"'{run_id}'" in (task["kwargs"] or "")]
        return sum(task["state"] in ("SUCCESS", "FAILURE") for task in mine) >= count and mine

    return sorted(until(finished), key=lambda task: task["received"])


@pytest.fixture(scope="module")
def looped(watched):
    """The tasks of one run: a failed check, a low score, a pass."""
    watched.provider.script(
        writer=["Flat.", f"{PRIVATE}.", f"{PRIVATE}!"],
        critic=[verdict(5, f"More {PRIVATE}."), verdict(9, f"Good {PRIVATE}.")],
    )
    request = {"task": PRIVATE, "recipe": RECIPE, "run_id": "kettle-1", "metadata": {PRIVATE: 1}}
    assert PRIVATE in send(watched, "submit", request, task_id="order-1").get(60)["output"]
    return tasks_of(watched.http, "kettle-1", 7)


def send(fleet, name, *args, **options):
    return fleet.app.send_task(f"redraft.{name}", args, queue="redraft", **options)


def test_each_step_is_a_task_with_its_iteration_and_outcome_under_its_parent(looped):
    shown = [
        (task["name"], ast.literal_eval(task["kwargs"]).get("iteration"), task["result"])
        for task in looped
    ]
    assert shown == [
        ("redraft.submit", None, "'success: approved'"),
        ("redraft.draft", 1, "'1 of 1 checks failed'"),
        ("redraft.refine", 2, "'written'"),
        ("redraft.critique", 2, "'score 5'"),
        ("redraft.refine", 3, "'written'"),
        ("redraft.critique", 3, "'score 9; success: approved'"),
        ("redraft.respond", 3, "'done'"),
    ]
    ids = [task["uuid"] for task in looped]
    assert [task["parent_id"] for task in looped] == [None, *ids[:-1]]
    assert {task["root_id"] for task in looped} == {ids[0]}
    assert {task["state"] for task in looped} == {"SUCCESS"}


def test_no_page_shows_users_text_a_key_or_the_redis_password(watched, looped):
    http, gate = watched.http, Gate()
    watched.provider.script(writer=[http_error(400, f"No {PRIVATE}."), text(PRIVATE).held(gate)])
    assert send(watched, "submit", {"task": PRIVATE}).get(60)["reason"] == "model_error"
    assert send(watched, "submit", {PRIVATE: PRIVATE}).get(60)["reason"] == "invalid_request"
    assert send(watched, "submit", PRIVATE).get(60)["reason"] == "invalid_request"
    with pytest.raises(ValueError, match=PRIVATE):
        send(watched, "reply", "kettle-1", {"action": PRIVATE, "text": PRIVATE}).get(60)
    send(watched, "submit", {"task": PRIVATE, "run_id": "active-1"})
    gate.wait()
    tasks_of(http, "kettle-1", 8)

    (worker,) = until(lambda: http.get("/api/workers?refresh=1").json())
    worker_api = f"/api/workers?refresh=1&workername={quote(worker)}"
    until(lambda: "active-1" in http.get(worker_api).text)
    paths = ["/", "/broker", "/metrics", "/api/tasks", worker_api, f"/worker/{worker}"]
    for task_id in http.get("/api/tasks").json():
        paths += [f"/task/{task_id}", f"/api/task/info/{task_id}", f"/api/task/result/{task_id}"]
    pages = {path: http.get(path) for path in paths}
    watched.client.run("active-1").cancel()
    gate.release()
    for path, page in pages.items():
        assert page.status_code == (503 if "/result/" in path else 200), path
        assert not [word for word in (PRIVATE, PASSWORD, KEY) if word in page.text], path
    assert "broker_url" in pages[f"/worker/{worker}"].text


def test_the_queue_length_counts_every_priority_lane(watched):
    gate = Gate()
    watched.provider.script(writer=[text("Held.").held(gate)])
    runs = [watched.client.submit("One")]
    gate.wait()
    runs += [watched.client.submit("Two", priority=p) for p in ("interactive", "batch", "batch")]
    lengths = watched.http.get("/api/queues/length").json()["active_queues"]
    for run in runs:
        run.cancel()
    gate.release()
    assert lengths == [{"name": "redraft", "messages": 3}]


def test_without_credentials_it_is_read_only_and_closed_to_other_sites(watched):
    http = watched.http
    assert "access-control-allow-origin" not in http.get("/api/tasks").headers
    for path in ("/tasks", "/api/tasks"):
        assert http.get(path, headers={"host": "example.invalid"}).status_code == 403
    for path in ("/api/task/revoke/kettle-1.1.0", "/api/task/send-task/redraft.cancel"):
        assert http.post(path, json={}).status_code == 403


def test_a_browser_shows_the_steps_and_follows_one_to_its_parent(watched, looped):
    """REDRAFT_TEST_SCREENSHOTS names a folder for the picture in the docs."""
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs chromium on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=BROWSER_FLAGS)
        page = browser.new_page(viewport={"width": 1400, "height": 700})
        page.goto(str(watched.http.base_url.join("/tasks")))
        page.get_by_role("searchbox").fill("kettle-1")
        page.keyboard.press("Enter")
        row = page.get_by_role("row").filter(has_text="score 5")
        expect(row).to_contain_text("'run_id': 'kettle-1', 'iteration': 2", timeout=60_000)
        if folder := os.environ.get("REDRAFT_TEST_SCREENSHOTS"):
            page.wait_for_load_state("networkidle")
            page.screenshot(path=f"{folder}/flower.png")
        row.locator("a[href*='/task/']").first.click()
        page.locator(f"a[href$='/task/{looped[2]['uuid']}']").first.click()
        expect(page.locator(".task-name-value")).to_have_text("redraft.refine", timeout=60_000)
        browser.close()


@pytest.fixture(scope="module")
def on_socket(tmp_path_factory):
    """Celery's own command with a token, on a Unix socket with a password and database 2."""
    with tempfile.TemporaryDirectory() as short:
        options = "--requirepass", PASSWORD, "--unixsocket", f"{short}/redis"
        fleet = Fleet(tmp_path_factory.mktemp("socket"), *options)
        fleet.url = f"unix://{short}/redis?db=2&password={PASSWORD}"
        fleet.client = Client(fleet.url)
        try:
            fleet.worker(wait=False, REDRAFT_LEASE_SECONDS=3)
            fleet.worker(wait=False, REDRAFT_LEASE_SECONDS=3)
            with flower(CELERY, fleet.folder, fleet.url, REDRAFT_API_TOKEN=TOKEN) as fleet.http:
                fleet.http.auth = ("redraft", TOKEN)
                until(lambda: len(fleet.http.get("/workers?json=1").json()["data"]) == 2)
                yield fleet
        finally:
            fleet.close()


def test_celerys_command_has_the_same_defaults_and_asks_for_the_token(on_socket):
    http = on_socket.http
    for path in ("/tasks", "/api/tasks"):
        assert http.get(path, auth=("redraft", "wrong")).status_code == 401
    assert 'data-column="result"' in http.get("/tasks").text
    assert http.get("/api/task/result/any").status_code == 503


def test_on_a_socket_workers_keep_their_guards_and_their_password(on_socket):
    def inspected():
        workers = on_socket.http.get("/api/workers?refresh=1").json().values()
        return [worker for worker in workers if "stats" in worker and "conf" in worker]

    worker = until(inspected)[0]
    assert worker["stats"]["broker"]["transport"] == TRANSPORT
    assert PASSWORD not in repr(worker) + on_socket.http.get("/broker").text


def test_no_step_stays_started_after_its_worker_is_killed_or_stopped(on_socket):
    http, gate = on_socket.http, Gate()
    on_socket.provider.script(writer=[text("Last.").held(gate)])
    run = on_socket.client.submit("One", recipe={"name": "plain", "writer": {"instructions": "W"}})
    started = until(lambda: http.get("/api/tasks?state=STARTED").json())[f"{run.id}.1.0"]
    gate.wait()
    survivor, killed = sorted(on_socket.workers, key=lambda w: f"-{w.pid}@" in started["worker"])
    killed.kill()
    gate.wait(2)
    survivor.process.send_signal(signal.SIGTERM)
    until(lambda: "stopping" in [line["action"] for line in survivor.logs()])
    gate.release()
    assert survivor.process.wait(60) == 0
    assert [(t["state"], t["result"] or t["exception"]) for t in tasks_of(http, run.id, 2)] == [
        ("FAILURE", "its worker died or stopped answering"),
        ("SUCCESS", "'written; success: answered'"),
    ]
    on_socket.client.submit("Two", priority="batch")
    assert http.get("/api/queues/length").json()["active_queues"][0]["messages"] == 1


@pytest.mark.parametrize("command", [[*REDRAFT, "--host=0.0.0.0"], [*CELERY, "--address=0.0.0.0"]])
def test_beyond_loopback_it_refuses_to_start_without_credentials(watched, command):
    env = clean_env(REDRAFT_REDIS_URL=watched.url, FLOWER_BASIC_AUTH="")
    done = subprocess.run(
        [*command, "--port=0"], env=env, capture_output=True, text=True, timeout=100
    )
    assert done.returncode == 2
    assert "FLOWER_BASIC_AUTH" in done.stderr and "Traceback" not in done.stderr


def test_without_its_extra_it_names_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "flower", None)
    with pytest.raises(SettingsError, match=r"\[server\]"):
        flower_module.run_flower(load_settings())
