"""The examples of each way in, run as their docstrings say."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.conftest import ROOT
from tests.support.provider import verdict
from tests.support.receiver import SECRET
from tests.support.stack import clean_env

EXAMPLES = ROOT / "examples"
TWEET = "Our new kettle boils before your excuses do. 39 EUR, tea not included ☕"


@pytest.fixture
def run(shared):
    shared.provider.script(writer=[TWEET], critic=[verdict(9)])

    def output(*command):
        env = clean_env(REDRAFT_REDIS_URL=shared.url, PYTHONUTF8=1)
        return subprocess.check_output(command, env=env, encoding="utf-8", timeout=100)

    return output


def test_the_celery_example_needs_nothing_of_redraft(run):
    without = "import runpy, sys; sys.modules['redraft'] = None; runpy.run_path(sys.argv[1])"
    printed = run(sys.executable, "-c", without, EXAMPLES / "celery_caller.py")
    assert printed.splitlines() == ["success (approved), drafts: 1", TWEET]


def test_the_python_example_follows_its_run(run):
    printed = run(sys.executable, EXAMPLES / "python_client.py")
    assert printed.splitlines() == [f"draft 1: {TWEET}", "success (approved), score 9", TWEET]


def test_the_async_example_gathers_three_runs(run):
    assert run(sys.executable, EXAMPLES / "async_client.py").count(f"success: {TWEET}") == 3


def test_the_receiver_example_verifies_a_webhook(fleet):
    command = [sys.executable, EXAMPLES / "webhook_receiver.py", "0"]
    env = clean_env(REDRAFT_WEBHOOK_SECRET=SECRET)
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as receiver:
        try:
            host = f"127.0.0.1:{receiver.stdout.readline().split()[-1]}"
            fleet.provider.script(writer=[TWEET], critic=[verdict(9)])
            fleet.worker(REDRAFT_WEBHOOK_SECRET=SECRET, REDRAFT_WEBHOOK_HOSTS=host)
            run = fleet.client.submit("Announce it", webhook_url=f"http://{host}/")
            assert receiver.stdout.readline() == f"run.ended {run.id} success\n"
        finally:
            receiver.kill()


def test_nodes_celery_client_gets_the_final_result(run, shared, tmp_path):
    lacking = pytest.fail if os.environ.get("CI") else pytest.skip
    if not shutil.which("npm"):
        lacking("needs Node.js and npm on PATH")
    ignored = shutil.ignore_patterns("node_modules")
    folder = shutil.copytree(EXAMPLES / "node", tmp_path / "node", ignore=ignored)
    options = [
        "--prefer-offline",
        "--ignore-scripts",
        "--no-audit",
        "--no-fund",
        "--fetch-retries=0",
    ]
    install = subprocess.run(
        ["npm", "install", *options], cwd=folder, capture_output=True, text=True
    )
    if install.returncode:
        lacking(f"npm could not install the client: {install.stderr[-300:]}")

    result = json.loads(run("node", folder / "submit.js"))
    assert (result["status"], result["output"]) == ("success", TWEET)
    assert result == shared.client.run(result["run_id"]).result().model_dump(mode="json")
    refused = json.loads(run("node", folder / "submit.js", '{"task": "x", "recipie": "tweet"}'))
    assert refused["reason"] == "invalid_request" and "recipie" in refused["error"]


def test_the_index_names_every_example():
    index = (EXAMPLES / "README.md").read_text()
    names = {path.name for path in EXAMPLES.iterdir()} - {"README.md", "__pycache__"}
    assert not [name for name in names if name not in index and not name.startswith(".")]
