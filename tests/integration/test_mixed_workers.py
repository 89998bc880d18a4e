"""Workers that differ, as in a rolling deploy: none fails a step that another could do."""

import json
import os
from contextlib import closing

import pytest

from redraft import InvalidRequest
from redraft.verifier.support import is_installed
from tests.conftest import ROOT, Fleet
from tests.support.faults import ONE_CALL, message, push
from tests.support.provider import verdict
from tests.support.receiver import SECRET, Receiver
from tests.support.stack import until

OLD = '[models.keyed]\nmodel = "gemini-keyed"\napi_key_env = "NEW_KEY"\n'
NEW = OLD + '[models.added]\nmodel = "gemini-added"\n'
PLUGIN = """
from redraft.checks import CheckType

class Cheerful(CheckType):
    def describe(self):
        return "Be cheerful."

    def run(self, text):
        return None
"""


@pytest.fixture(scope="module")
def receiver():
    with closing(Receiver()) as made:
        yield made


@pytest.fixture(scope="module")
def mixed(tmp_path_factory, receiver):
    """An old worker, and a new one with an alias, a key, a check, a host and the verifier more."""
    site = tmp_path_factory.mktemp("site")
    (site / "house.py").write_text(PLUGIN)
    (site / "house-1.dist-info").mkdir()
    (site / "house-1.dist-info/METADATA").write_text("Name: house\nVersion: 1\n")
    (site / "house-1.dist-info/entry_points.txt").write_text(
        "[redraft.checks]\ncheerful = house:Cheerful"
    )
    fleet = Fleet(tmp_path_factory.mktemp("mixed"))
    fleet.new = {
        "config": NEW,
        "NEW_KEY": "the-new-key",
        "PYTHONPATH": os.pathsep.join([str(site), str(ROOT)]),
        "REDRAFT_VERIFIER_MODEL": "never-loaded",
        "REDRAFT_WEBHOOK_HOSTS": receiver.host,
        "REDRAFT_WEBHOOK_SECRET": SECRET,
    }
    fleet.worker(config=OLD, wait=False, REDRAFT_HANDOVER_SECONDS=3)
    fleet.worker(concurrency=2, **fleet.new)
    fleet.workers[0].wait_until_ready()
    until(lambda: "added" in fleet.client.catalog().models)
    # JSON with no statement in it passes `grounded` without the model.
    fleet.provider.script(lambda request: verdict(9) if request.role == "critic" else "[]")
    yield fleet
    fleet.close()
    fleet.assert_no_internal_errors()


def outcomes(worker, runs):
    ids = {run.id for run in runs}
    return [(n["step"], n["outcome"]) for n in worker.logs("step") if n.get("run_id") in ids]


@pytest.mark.parametrize(
    "needs",
    [{"model": "added"}, {"model": "keyed"}, {"checks": [{"type": "cheerful"}]}],
    ids=["an alias", "a key", "a check type"],
)
def test_what_only_the_new_worker_has_is_left_to_it_without_spinning(mixed, needs):
    runs = [
        mixed.client.submit("Write", recipe={"critics": [{}], "clean": False}, **needs)
        for _ in range(20)
    ]
    assert {run.result(60).status for run in runs} == {"success"}
    assert {run.result().usage.model_calls for run in runs} == {2}
    left = outcomes(mixed.workers[0], runs)
    assert {said for _, said in left} - {"dropped: stale"} == {"left to another worker"}
    assert len(left) <= 2 * 40


def test_the_old_worker_admits_a_celery_callers_run_that_needs_the_new_one(mixed):
    old, redis = mixed.workers[0], mixed.redis.client
    request = {"task": "Write", "recipe": ONE_CALL, "model": "added"}
    names = []

    def taken_by_the_old():
        names.append(f"from-celery-{len(names)}")
        push(redis, message(args=[request], id=names[-1]))
        answer = json.loads(until(lambda: redis.get(f"celery-task-meta-{names[-1]}")))["result"]
        assert answer["status"] == "success", answer["error"]
        return any(line["run_id"] == names[-1] for line in old.logs("submitted"))

    until(taken_by_the_old)


def test_a_webhook_is_left_to_a_worker_that_allows_its_host(mixed, receiver):
    for _ in range(10):
        mixed.client.submit("Write", recipe=ONE_CALL, webhook_url=receiver.url("/new"))
    assert len(receiver.at("/new", 10)) == 10


@pytest.mark.skipif(not is_installed(), reason="needs the `verify` extra")
def test_a_worker_with_no_verifier_writes_and_leaves_only_the_verifying(mixed):
    checks = [{"type": "grounded", "by": "verifier"}]
    runs = [mixed.client.submit("Write", recipe=ONE_CALL, checks=checks) for _ in range(10)]
    assert {run.result(60).status for run in runs} == {"success"}
    by_the_old = set(outcomes(mixed.workers[0], runs))
    assert {("draft", "written"), ("verify", "left to another worker")} <= by_the_old


def test_status_names_the_differences_and_a_rollback_takes_effect(mixed):
    client, (old, new) = mixed.client, mixed.workers
    said = dict(each.split(": not on ") for each in client.status().differences)
    assert {"the model added", "the check cheerful", "a key for keyed"} <= said.keys()
    assert all(str(old.pid) in names for names in said.values())

    recipe = {"approval": {}, "clean": False}
    stranded = client.submit("Write", recipe=recipe, model="added")
    assert stranded.wait(60).status == "waiting"
    assert new.stop() == 0
    stranded.revise("Again")
    assert "'added' is not known" in until(lambda: stranded.wait(0).delayed).detail
    with pytest.raises(InvalidRequest, match="'added' is not known"):
        client.submit("Write", model="added")
    assert client.status().differences == []
    result = stranded.result(60)
    assert (result.reason, result.usage.model_calls) == ("invalid_request", 1)


def test_a_run_from_before_any_worker_waits_for_one_that_can_do_it(fleet):
    fleet.provider.script(writer=["Done"])
    run = fleet.client.submit("Write", recipe=ONE_CALL, model="gemini-2.5-pro")
    fleet.worker(REDRAFT_ALLOWED_MODELS="gemini-4-hydrogen")
    until(lambda: fleet.client.status().queues["handed_over"])
    fleet.worker()
    assert run.result(60).output == "Done"
