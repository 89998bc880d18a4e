"""Messages that no worker can use."""

import json

import pytest

from redraft.store import keys
from redraft.store.fleet import DEAD_LETTER_CHARS, DEAD_LETTERS_KEPT
from tests.conftest import Fleet
from tests.support.faults import ONE_CALL, assert_slots, changed, junk, message, push, queued
from tests.support.stack import until

SECRET = "confidential words"


@pytest.fixture(scope="module")
def one_worker(tmp_path_factory):
    made = Fleet(tmp_path_factory.mktemp("junk"))
    made.worker(concurrency=2)
    yield made
    made.close()
    made.assert_no_internal_errors()


@pytest.fixture
def unharmed(one_worker):
    redis, [worker] = one_worker.redis.client, one_worker.workers
    redis.delete(keys.DEAD_LETTERS)
    yield one_worker
    assert worker.process.poll() is None, worker.output()
    assert_slots(one_worker, 2)
    until(lambda: not redis.hlen(keys.UNACKED), 10)
    assert SECRET not in worker.output()


def test_every_malformed_shape_becomes_one_dead_letter(unharmed):
    redis = unharmed.redis.client
    for count, (name, shape) in enumerate(junk(SECRET).items(), 1):
        push(redis, shape)
        until(lambda count=count: redis.llen(keys.DEAD_LETTERS) == count, 20, name)
    status = unharmed.client.status()
    assert status.dead_letter_count == count and not queued(redis)
    assert "unknown format version 99" in status.dead_letters[0].cause
    assert "redraft.sbumit" in [letter.task for letter in status.dead_letters]


def test_no_value_of_any_header_or_option_costs_a_slot(unharmed):
    headers = """root_id parent_id group group_index shadow eta expires retries timelimit argsrepr
        kwargsrepr origin ignore_result stamped_headers stamps compression replaced_task_nesting
        headers called_directly is_eager delivery_info properties hostname chord chain callbacks
        errbacks utc self lang meth task_name""".split()  # noqa: SIM905
    properties = ("reply_to", "correlation_id", "priority", "body_encoding", "delivery_info")
    step = {"run_id": "nobody", "iteration": 1, "step": 1, "ticket": 0, "format": 1}
    redis = unharmed.redis.client
    for value in (SECRET, 7, [[SECRET]], {SECRET: 1}):
        for task, kwargs in (("redraft.submit", {"request": {}}), ("redraft.draft", step)):
            push(redis, *(message(task, kwargs=kwargs, **{name: value}) for name in headers))
            for name in properties:
                push(redis, changed(message(task, kwargs=kwargs), f"properties.{name}", value))
            for name in ("callbacks", "errbacks", "chain", "chord"):
                push(redis, message(task, body=[[], kwargs, {name: value}]))
    until(lambda: not queued(redis), 60)


def test_the_list_keeps_the_start_of_the_newest_thousand(unharmed):
    push(unharmed.redis.client, *[b"old"] * DEAD_LETTERS_KEPT, b"new" * 100_000)
    status = until(
        lambda: (
            (now := unharmed.client.status()).dead_letters[:1]
            and now.dead_letters[0].message.startswith("new")
            and now
        )
    )
    assert status.dead_letter_count == DEAD_LETTERS_KEPT
    assert len(status.dead_letters[0].message) == DEAD_LETTER_CHARS


def test_a_run_in_a_newer_format_is_left_for_a_worker_that_can_read_it(fleet):
    redis = fleet.redis.client
    fleet.provider.script(writer=["Done"])
    run = fleet.client.submit("Write", recipe=ONE_CALL)
    state = redis.hget(keys.run(run.id), "state")
    redis.hset(keys.run(run.id), "state", json.dumps({**json.loads(state), "format": 99}))
    fleet.worker()
    [letter] = until(lambda: fleet.client.status().dead_letters)
    assert "stored in format 99" in letter.cause
    assert fleet.client.submit("Another", recipe=ONE_CALL).result(60).status == "success"

    redis.hset(keys.run(run.id), "state", state)  # now this worker is one that can
    assert run.result(60).status == "success"
    assert fleet.client.status().dead_letter_count == 1
