"""Connections to Redis that stop forwarding, and workers that die as they take a message."""

import json
from contextlib import closing

import pytest

from redraft.errors import Unavailable
from redraft.store import Store, keys
from redraft.store.connection import Connection
from redraft.store.inbox import PRIORITIES
from tests.support.faults import ONE_CALL, Relay, assert_slots, changed, hold_calls, message, push
from tests.support.stack import until


@pytest.fixture
def relay(fleet):
    with closing(Relay(fleet.redis.port)) as made:
        yield made


def submit(name, priority=0):
    made = message(args=[{"task": "Write", "recipe": ONE_CALL}], id=name)
    return changed(made, "properties.priority", priority)


def answer_to(fleet, name):
    stored = until(lambda: fleet.redis.client.get(f"celery-task-meta-{name}"))
    return json.loads(stored)["result"]["output"]


def test_a_worker_whose_connections_fall_silent_loses_nothing_and_works_on(fleet, relay):
    worker = fleet.worker(url=relay.url, concurrency=4)
    runs, gate = hold_calls(fleet, 2)
    relay.swallow = b'"id": "unheard"'  # Redis hands this one to a connection that has died
    push(fleet.redis.client, submit("unheard"))
    until(lambda: relay.swallow is None)
    gate.release()
    assert answer_to(fleet, "unheard") == "prompt"
    assert [run.result(60).output for run in runs] == ["held", "held"]
    assert len(fleet.provider.requests) == 3
    assert worker.logs("redis_away") and worker.logs("redis_back")
    assert_slots(fleet, 4)


def test_one_silent_connection_renews_the_rest(fleet, relay, monkeypatch):
    monkeypatch.setattr("redraft.store.connection.REPLY_SECONDS", 2)
    connection = Connection(relay.url, 5)
    pool = connection.client.connection_pool
    for each in [pool.get_connection() for _ in range(5)]:
        pool.release(each)
    relay.silence()
    with pytest.raises(Unavailable, match="Timeout"):
        connection.call("PING")
    for each in [pool.get_connection() for _ in range(5)]:
        each.send_command("PING")
        assert each.read_response() == b"PONG"


def test_a_submit_survives_its_takers_death_at_either_step_in_any_lane(fleet):
    fleet.provider.script(writer=["Done"])
    with closing(Store(fleet.url)) as dead:
        for lane in PRIORITIES:
            sent = [json.dumps(submit(f"{when}-{lane}", lane)) for when in ("taken", "woken")]
            fleet.redis.client.lpush(keys.lane(lane), *sent)
            assert dead.inbox.take([lane], 1)[0][0].body.decode() == sent[0]
        assert all(dead.inbox.wait(lane) for lane in PRIORITIES)
    fleet.worker(REDRAFT_LEASE_SECONDS=1)
    for lane in PRIORITIES:
        assert answer_to(fleet, f"taken-{lane}") == answer_to(fleet, f"woken-{lane}") == "Done"
    until(lambda: not fleet.redis.client.exists(keys.UNACKED, f"{keys.UNACKED}:index"))
