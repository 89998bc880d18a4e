"""Redraft as seen by a service that has only Celery. The worker has one slot throughout."""

import subprocess
import sys
import uuid
from datetime import UTC, datetime

import pytest
from celery import chord, group
from celery.exceptions import TaskRevokedError

from tests.conftest import ROOT, Fleet
from tests.support.caller import make_app
from tests.support.provider import Gate, text, verdict
from tests.support.stack import clean_env, until

PLAIN = {"name": "plain", "writer": {"instructions": "Write."}}
APPROVED = {**PLAIN, "approval": {}}


@pytest.fixture(scope="module")
def one_slot(tmp_path_factory):
    fleet = Fleet(tmp_path_factory.mktemp("one-slot"))
    own_worker = subprocess.Popen(
        [sys.executable, ROOT / "tests/support/caller.py", fleet.url],
        env=clean_env(),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    try:
        fleet.worker(concurrency=1)
        yield fleet
    finally:
        own_worker.kill()
        own_worker.wait()
        fleet.close()
    fleet.assert_no_internal_errors()


@pytest.fixture
def model(one_slot):
    one_slot.provider.reset()
    one_slot.provider.script(writer=["A draft."], critic=[verdict(9)])
    return one_slot.provider


@pytest.fixture
def app(one_slot, model):
    with make_app(one_slot.url) as made:
        yield made


def task(app, name, *args, **kwargs):
    return app.signature(f"redraft.{name}", args, kwargs, queue="redraft", app=app)


def send(app, name, *args, **options):
    return app.send_task(f"redraft.{name}", args, queue="redraft", **options)


def take(app, *extra):
    return app.tasks["shop.take"].s(*extra)


def waiting(fleet, run_id):
    until(lambda: fleet.redis.client.exists(f"redraft:run:{run_id}"))
    return fleet.client.run(run_id).wait(60).waiting


def test_get_returns_the_final_result_of_a_loop(app, model, one_slot):
    model.script(writer=["Flat.", "Sharp."], critic=[verdict(4), verdict(9)])
    sent = send(app, "submit", {"task": "Announce it", "metadata": {"sku": "K1"}})
    result = sent.get(60)
    assert result == one_slot.client.run(sent.id).result().model_dump(mode="json")
    assert (result["run_id"], result["status"], result["output"]) == (sent.id, "success", "Sharp.")
    assert (result["iterations"], result["metadata"]) == (2, {"sku": "K1"})


def test_an_ending_other_than_success_is_a_result_too(app, model):
    model.script(writer=["Flat."], critic=[verdict(4)])
    request = {"task": "Announce it", "limits": {"max_iterations": 1}}
    result = task(app, "submit", request=request).delay().get(60)
    assert (result["reason"], result["output"]) == ("iterations", "Flat.")


def test_a_message_of_protocol_1_is_answered(app):
    app.conf.task_protocol = 1
    assert send(app, "submit", {"task": "Announce it"}).get(60)["status"] == "success"


def test_a_submit_that_awaits_a_person_holds_no_slot_and_is_answered_after_the_reply(app, one_slot):
    sent = send(app, "submit", {"task": "One", "recipe": APPROVED})
    wait = waiting(one_slot, sent.id)
    assert send(app, "submit", {"task": "Two"}).get(60)["status"] == "success"
    assert not sent.ready()

    reply = {"wait_id": wait.wait_id, "action": "approve", "text": "An edit."}
    assert send(app, "reply", sent.id, reply).get(60)["output"] == "An edit."
    assert sent.get(60)["output"] == "An edit."
    with pytest.raises(ValueError, match="stale"):
        send(app, "reply", sent.id, reply).get(60)


def test_cancel_answers_both_itself_and_the_submit(app):
    sent = send(app, "submit", {"task": "One", "recipe": APPROVED})
    assert task(app, "cancel", run_id=sent.id).delay().get(60)["status"] == "cancelled"
    assert sent.get(60)["status"] == "cancelled"


def test_a_cancel_that_overtakes_its_submit_still_cancels(app, one_slot):
    cancel = send(app, "cancel", "overtaken")
    until(lambda: one_slot.redis.client.hlen("redraft:unacked"))
    one_slot.client.submit("One", run_id="overtaken")
    assert cancel.get(60)["status"] == "cancelled"


def test_a_refusal_raises_a_built_in_error_and_calls_the_error_link(app):
    errback = take(app)
    called = errback.freeze()
    sent = send(app, "cancel", "never-made", link_error=errback)
    with pytest.raises(LookupError, match="never-made"):
        sent.get(60)
    assert called.get(60)["value"] == sent.id
    with pytest.raises(ValueError, match="run_id"):
        send(app, "cancel", 7).get(60)
    with pytest.raises(ValueError, match=r"redraft.reply\(run_id, reply\)"):
        send(app, "reply", "only-an-id").get(60)


def test_one_run_id_sent_again_gives_the_same_result_and_spends_nothing(app, model, one_slot):
    request = {"task": "One", "run_id": "twice", "recipe": APPROVED}
    during = [send(app, "submit", request) for _ in range(2)]
    waiting(one_slot, "twice")
    one_slot.client.run("twice").approve()
    results = [sent.get(60) for sent in during] + [send(app, "submit", request).get(60)]
    assert results == [results[0]] * 3 and results[0]["status"] == "success"
    assert len(model.requests) == 1

    other = send(app, "submit", {**request, "task": "Two"}).get(60)
    assert other["reason"] == "invalid_request" and "run_id" in other["error"]


def test_one_task_id_sent_again_is_answered_again_but_its_link_runs_once(app, one_slot):
    link = take(app)
    linked = link.freeze()
    options = {"task_id": "order-1", "link": link}
    first = send(app, "submit", {"task": "One"}, **options)
    result = first.get(60)
    linked.get(60)
    first.forget()
    assert send(app, "submit", {"task": "One"}, **options).get(60) == result

    new_chain = task(app, "submit", {"task": "One"}).set(task_id="order-1") | take(app)
    assert new_chain.delay().get(60)["value"] == result
    assert one_slot.redis.client.get(f"taken:{linked.id}") == b"1"


@pytest.mark.parametrize(
    ("args", "named"),
    [
        ([{"task": "x", "recipie": "tweet"}], "recipie"),
        ([{"task": "x", "recipe": "limerick"}], "limerick"),
        ([{"task": 7}], "task"),
        ([{}], "task"),
        ([{"task": "x", "limits": {"max_iterations": 101}}], "limits.max_iterations"),
        ([{"task": "x", "checks": [{"type": "regex", "pattern": "("}]}], "checks[0]"),
        ([{"task": "x", "run_id": "a b"}], "run_id"),
        ([{"task": "x", "run_id": ["a"]}], "run_id"),
        ([{"task": "x", "webhook_url": "not a URL"}], "webhook_url"),
        ([{"task": "x" * 1_000_001}], "1 MB"),
        ([{"task": "half a pair: \ud83d"}], "U+D83D"),
        ([{"task": "x", "metadata": {"id": uuid.UUID(int=1)}}], "UUID"),
        (["Announce it"], "object"),
        ([], "request"),
        ([{"task": "x"}, "more"], "redraft.submit(request)"),
    ],
)
def test_an_invalid_request_is_a_result_that_names_the_fault(app, model, args, named):
    result = send(app, "submit", *args).get(60)
    assert (result["status"], result["reason"]) == ("failed", "invalid_request")
    assert named in result["error"]
    assert not model.requests


def test_an_invalid_request_keeps_its_metadata_and_its_chain_goes_on(app):
    request = {"task": "", "run_id": "r-1", "metadata": {"sku": "K1"}}
    result = (task(app, "submit", request) | take(app)).delay().get(60)["value"]
    assert (result["run_id"], result["metadata"]) == ("r-1", {"sku": "K1"})


def test_a_message_that_expired_in_the_queue_is_reported(app):
    expired = send(app, "submit", {"task": "One"}, expires=datetime(2020, 1, 1, tzinfo=UTC))
    with pytest.raises(TaskRevokedError):
        expired.get(60)


def test_a_chain_goes_on_in_the_callers_own_worker_and_queues(app):
    extra = (datetime(2030, 1, 2, tzinfo=UTC), uuid.UUID(int=1), b"\xff")
    links = task(app, "submit", {"task": "One"}) | take(app, *extra) | take(app).set(queue="shop")
    last = links.delay().get(60)
    first = last["value"]
    assert (first["queue"], last["queue"]) == ("celery", "shop")
    assert (first["value"]["output"], first["parent"]) == ("A draft.", first["value"]["run_id"])
    assert first["extra"][1:] == [repr(each) for each in extra[1:]]
    assert first["extra"][0].startswith("datetime.datetime(2030, 1, 2")
    assert not first["imported_redraft"]


def test_submit_takes_its_request_from_the_link_before_it(app, model):
    links = app.tasks["shop.request"].s("From the shop") | task(app, "submit") | take(app)
    assert links.delay().get(60)["value"]["status"] == "success"
    assert "From the shop" in model.requests[0].text


def test_groups_and_chords_gather_results_in_order(app):
    def submits():
        return [task(app, "submit", {"task": "One", "metadata": {"n": n}}) for n in range(3)]

    def numbers(results):
        return [result["metadata"]["n"] for result in results]

    assert numbers(group(submits(), app=app).delay().get(60)) == [0, 1, 2]
    assert numbers(chord(submits(), take(app), app=app).delay().get(60)["value"]) == [0, 1, 2]


def test_a_chain_can_fan_out_after_submit(app):
    fanned = group(take(app, 1), take(app, 2), app=app)
    gathered = (task(app, "submit", {"task": "One"}) | fanned | take(app)).delay().get(60)["value"]
    assert [(each["value"]["status"], each["extra"]) for each in gathered] == [
        ("success", ["1"]),
        ("success", ["2"]),
    ]


def test_a_link_that_cannot_be_sent_does_not_keep_the_result_from_the_caller(app, one_slot):
    sent = send(app, "submit", {"task": "One"}, link={"no task": True})
    assert sent.get(60)["status"] == "success"
    until(lambda: one_slot.redis.client.ttl(f"redraft:run:{sent.id}") > 0)


def test_the_result_arrives_after_a_crash_at_the_ending(fleet):
    """The first worker dies once the run has ended, at the moment it would store the Result."""
    dying = (
        "import os, runpy; from redraft.tasks import callers;"
        "callers.answer = lambda *_: os._exit(9); runpy.run_module('redraft.workers')"
    )
    first = fleet.worker(command=[sys.executable, "-c", dying], REDRAFT_LEASE_SECONDS=1)
    gate = Gate()
    fleet.provider.script(writer=[text("Paid for.").held(gate)])
    with make_app(fleet.url) as app:
        sent = send(app, "submit", {"task": "One", "recipe": PLAIN})
        gate.wait()
        until(lambda: not fleet.redis.client.hlen("redraft:unacked"))
        gate.release()
        assert first.process.wait(60) == 9
        assert fleet.client.get(sent.id).status == "success" and not sent.ready()

        fleet.redis.restart()
        fleet.worker(concurrency=1, REDRAFT_LEASE_SECONDS=1)
        assert sent.get(60)["output"] == "Paid for."
    assert len(fleet.provider.requests) == 1


def test_a_worker_ignores_the_celery_variables_of_the_service_beside_it(fleet):
    theirs = f"{fleet.url[:-1]}5"
    fleet.provider.script(writer=["Done"])
    fleet.worker(CELERY_BROKER_URL=theirs, CELERY_RESULT_BACKEND=theirs)
    with make_app(fleet.url) as app:
        assert send(app, "submit", {"task": "One", "recipe": PLAIN}).get(20)["output"] == "Done"
    assert list(fleet.redis.client.info("keyspace")) == ["db0"]
