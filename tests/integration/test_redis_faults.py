"""A Redis that restarts, freezes, fills up, turns read-only or forgets its last writes."""

import json
import shutil
import signal
import time
from contextlib import contextmanager

import pytest

from redraft import Unavailable
from redraft.store import keys
from tests.conftest import Fleet
from tests.support.faults import ONE_CALL, assert_slots, frozen, hold_calls, message, push
from tests.support.provider import Gate, text, verdict
from tests.support.stack import free_port, until

LEASE = 2


@pytest.fixture(scope="module")
def one_worker(tmp_path_factory):
    """The same worker goes through every fault."""
    made = Fleet(tmp_path_factory.mktemp("faults"), "--appendfsync", "always")
    made.worker(concurrency=4, REDRAFT_LEASE_SECONDS=LEASE)
    yield made
    made.close()
    made.assert_no_internal_errors()


@pytest.fixture
def busy(one_worker):
    one_worker.provider.reset()
    yield one_worker
    [worker] = one_worker.workers
    assert worker.process.poll() is None, worker.output()
    assert_slots(one_worker, 4)


@contextmanager
def down(redis):
    redis.kill()
    yield
    redis.start()


@contextmanager
def read_only(redis):
    redis.client.replicaof("127.0.0.1", free_port())
    yield
    redis.client.replicaof("NO", "ONE")


@contextmanager
def full(redis):
    redis.client.config_set("maxmemory", 1)
    yield
    redis.client.config_set("maxmemory", 0)


def test_a_partly_busy_worker_survives_restarts_with_every_slot(busy):
    for _ in range(3):
        runs, gate = hold_calls(busy, 2)
        assert not busy.redis.client.hlen(keys.UNACKED)  # a step has its lease instead
        busy.redis.restart()
        assert_slots(busy, 2)
        gate.release()
        assert [run.result(60).output for run in runs] == ["held", "held"]
    assert len(busy.provider.requests) == 3 * (2 + 3)


@pytest.mark.parametrize(
    ("outage", "said"),
    [(down, "cannot be reached"), (read_only, "read.only"), (full, "maxmemory")],
)
def test_an_outage_longer_than_the_lease_refuses_new_runs_and_repeats_no_call(busy, outage, said):
    [worker] = busy.workers
    logged = len(worker.logs())
    [paid], answered_meanwhile = hold_calls(busy, 1)
    [slow], answered_after = hold_calls(busy, 1)
    with outage(busy.redis):
        answered_meanwhile.release()
        with pytest.raises(Unavailable, match=f"Redis at {busy.url} .*{said}"):
            busy.client.submit("Refused", recipe=ONE_CALL)
        time.sleep(LEASE + 1)
    assert paid.result(60).output == "held"
    assert busy.client.submit("Next", recipe=ONE_CALL).result(60).output == "prompt"
    answered_after.release()
    assert slow.result(60).output == "held"
    assert len(busy.provider.requests) == 3
    actions = [line["action"] for line in worker.logs()[logged:]]
    assert "redis_away" in actions and "redis_back" in actions
    assert len(actions) < 20, worker.output()  # an outage is no flood of log lines


# One freeze is shorter than the time for which a reply is awaited, and one is longer.
@pytest.mark.parametrize("refusing", [False, True])
def test_a_frozen_redis_costs_no_lease(busy, refusing):
    runs, gate = hold_calls(busy, 2)
    with frozen(busy.redis.process):
        if refusing:
            with pytest.raises(Unavailable, match="Timeout"):
                busy.client.status()
        time.sleep(LEASE + 0.5)
    time.sleep(0.5)
    gate.release()
    assert [run.result(60).usage.model_calls for run in runs] == [1, 1]


def test_batches_expire_while_redis_is_full(fleet):
    fleet.provider.script(writer=["Done"])
    fleet.worker()
    redis, rows = fleet.redis.client, [{"task": "Hi"}] * 3
    fleet.client.submit_batch(rows, recipe=ONE_CALL, batch_id="stale").wait(60)
    until(lambda: not redis.zcard(keys.LEASES))
    redis.pipeline().zadd(keys.BATCH_EXPIRY, {"stale": 0}).config_set("maxmemory", 1).execute()
    until(lambda: not redis.keys("*stale*"), 20)


def test_a_submit_message_that_comes_as_redis_fills_is_answered_later(busy):
    redis = busy.redis.client
    busy.provider.script(writer=["prompt"])
    # One transaction, so that the message is in before Redis is full.
    late = message(args=[{"task": "Write", "recipe": ONE_CALL}], id="late")
    redis.pipeline().lpush(keys.lane(0), json.dumps(late)).config_set("maxmemory", 1).execute()
    time.sleep(0.5)
    redis.config_set("maxmemory", 0)
    assert json.loads(until(lambda: redis.get("celery-task-meta-late")))["status"] == "SUCCESS"


def test_a_submit_message_that_cannot_be_acknowledged_costs_no_slot(busy):
    redis = busy.redis.client
    gate = Gate()
    busy.provider.script(writer=[text("held").held(gate)])
    redis.execute_command("ACL", "SETUSER", "default", "-multi")
    try:
        push(redis, message(args=[{"task": "Write", "recipe": ONE_CALL}], id="unacknowledged"))
        gate.wait()
        assert_slots(busy, 3)  # its own model call has the fourth
    finally:
        redis.execute_command("ACL", "SETUSER", "default", "+@all")
        gate.release()
    until(lambda: redis.get("celery-task-meta-unacknowledged"))


def test_a_submit_message_in_hand_at_a_restart_is_answered(busy):
    redis = busy.redis.client
    busy.provider.script(writer=["prompt"])
    redis.execute_command("ACL", "SETUSER", "default", "-hmget", "-hget")  # until the restart
    push(redis, message(args=[{"task": "Write", "recipe": ONE_CALL}], id="in-hand"))
    until(lambda: redis.hlen(keys.UNACKED))
    busy.redis.restart(away=0.5)
    assert json.loads(until(lambda: redis.get("celery-task-meta-in-hand")))["status"] == "SUCCESS"
    until(lambda: not redis.hlen(keys.UNACKED))
    assert len(busy.provider.requests) == 1


def test_a_verdict_on_a_draft_that_redis_forgot_is_not_given_to_its_successor(busy, tmp_path):
    first, forgotten, current = Gate(), Gate(), Gate()
    busy.provider.script(
        writer=[text("forgotten").held(first), "kept"],
        critic=[verdict(10).held(forgotten), verdict(8).held(current)],
    )
    run = busy.client.submit("Write")
    first.wait()
    shutil.copytree(busy.redis.folder, tmp_path / "disk")
    first.release()
    forgotten.wait()
    with down(busy.redis):  # as after a power cut: the last writes never reached the disk
        shutil.rmtree(busy.redis.folder)
        shutil.copytree(tmp_path / "disk", busy.redis.folder)
    current.wait()
    steps = len(busy.workers[0].logs("step"))
    forgotten.release()
    until(lambda: len(busy.workers[0].logs("step")) > steps)
    current.release()
    result = run.result(60)
    assert (result.output, result.score) == ("kept", 8)


def test_a_worker_starts_before_redis_and_stops_without_it(fleet):
    with down(fleet.redis):
        worker = fleet.worker(wait=False)
        until(lambda: worker.logs("redis_away"))
    worker.wait_until_ready()
    [run], gate = hold_calls(fleet, 1)
    with down(fleet.redis):
        worker.process.send_signal(signal.SIGTERM)
        gate.release()
        time.sleep(1.5)
        assert worker.process.poll() is None  # it holds an answer that was paid for
    assert worker.process.wait(60) == 0
    assert run.result(60).output == "held"
