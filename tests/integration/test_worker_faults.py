"""Workers that die, freeze or are told to stop, and messages that are lost or doubled."""

import json
import signal
import time

import pytest

from redraft.schemas.message import StepMessage
from redraft.store import keys
from tests.support.faults import (
    ONE_CALL,
    assert_slots,
    frozen,
    hold_calls,
    leftovers,
    message,
    push,
    queued,
    with_plugin,
)
from tests.support.provider import Gate, text, verdict
from tests.support.stack import until

SHORT_LEASE = {"REDRAFT_LEASE_SECONDS": 2}


def test_a_frozen_workers_step_moves_on_and_a_killed_ones_too(fleet):
    first, second = fleet.worker(wait=False, **SHORT_LEASE), fleet.worker(**SHORT_LEASE)
    first.wait_until_ready()
    late, killed = Gate(), Gate()
    fleet.provider.script(
        writer=[text("late").held(late), "taken over"], critic=[verdict(3).held(killed), verdict(9)]
    )
    run = fleet.client.submit("Write")
    late.wait()
    [busy] = until(lambda: [worker for worker in fleet.client.workers() if worker.busy])
    holder, other = (first, second) if f"-{first.pid}@" in busy.name else (second, first)
    with frozen(holder.process):
        late.release()
        killed.wait()
    until(lambda: holder.logs("step"))  # it has tried to commit
    other.kill()

    result = run.result(60)
    assert (result.status, result.output, result.score) == ("success", "taken over", 9)
    assert [draft.text for draft in run.get().drafts] == ["taken over"]
    assert len(fleet.provider.requests) == result.usage.model_calls == 4
    assert result.usage.output_tokens == 3 * 5  # the refused answer was billed, so it is counted
    failures = [event.data for event in run.events() if event.type == "step.failed"]
    assert [(each["step"], each["kind"]) for each in failures] == [
        ("draft", "crashed"),
        ("critique", "crashed"),
    ]
    assert holder.logs("lease_expired")[-1]["run_id"] == run.id


@pytest.mark.timeout(300)  # four workers start, one after another
def test_a_step_that_kills_its_process_fails_its_own_run_and_no_other(fleet, tmp_path):
    env = {"REDRAFT_LEASE_SECONDS": 1, **with_plugin(tmp_path)}
    worker = fleet.worker(**env)
    # The neighbour's call is the longer one, so it is in flight at every crash that it can be.
    fleet.provider.script(lambda call: text("Done").after(1 if "Neighbour" in call.text else 0.3))
    limits = {"max_attempts": 3}
    neighbour = fleet.client.submit("Neighbour", recipe=ONE_CALL, limits=limits)
    poison = fleet.client.submit("Bad", recipe=ONE_CALL, limits=limits, checks=[{"type": "kills"}])

    def supervise():
        nonlocal worker
        if worker.process.poll() is not None:
            worker = fleet.worker(wait=False, **env)
        return poison.wait(0.1).ended and neighbour.wait(0).ended

    until(supervise, 280)
    result = poison.result()
    assert (result.status, result.reason) == ("failed", "retries_exhausted")
    assert "its worker died" in result.error
    assert len(fleet.workers) == 1 + 3
    assert neighbour.result().status == "success"


def supervised(fleet, env, done):
    """Replace the worker whenever it dies, until `done()`."""

    def supervise():
        if not fleet.workers or fleet.workers[-1].process.poll() is not None:
            fleet.worker(wait=False, **env)
        return done()

    return until(supervise, 110)


def test_a_submit_message_that_kills_its_worker_ends_as_a_dead_letter_alone(fleet, tmp_path):
    redis, env = fleet.redis.client, {"REDRAFT_LEASE_SECONDS": 1, **with_plugin(tmp_path)}
    fleet.provider.script(writer=["Done"])
    good = {"task": "Good", "recipe": ONE_CALL, "limits": {"max_attempts": 5}}
    bad = good | {"checks": [{"type": "at_once"}]}
    push(redis, message(args=[bad], id="bad"), message(args=[good], id="good"))
    names = "celery-task-meta-bad", "celery-task-meta-good"
    supervised(fleet, env, lambda: all(redis.mget(names)) and not redis.keys(f"{keys.UNACKED}*"))
    refused, answered = (json.loads(each) for each in redis.mget(names))
    assert (refused["status"], answered["result"]["output"]) == ("FAILURE", "Done")
    [letter] = fleet.client.status().dead_letters
    assert "taken 3 times" in letter.cause and len(fleet.workers) == 1 + 3


def test_a_submit_message_that_is_only_slow_is_not_delivered_again(fleet, tmp_path):
    worker = fleet.worker(REDRAFT_LEASE_SECONDS=1, SLOW_ONCE=6, **with_plugin(tmp_path))
    fleet.provider.script(writer=["Done"])
    request = {"task": "Write", "recipe": ONE_CALL, "checks": [{"type": "slow"}]}
    push(fleet.redis.client, message(args=[request], id="slow"))
    until(lambda: fleet.redis.client.exists(keys.TRIES))
    time.sleep(4)  # past the time after which a dead worker's would be back
    assert fleet.redis.client.hvals(keys.TRIES) == [b"1"] and not worker.logs("submitted")
    until(lambda: fleet.redis.client.exists("celery-task-meta-slow"))


def test_a_lost_step_ends_its_run_only_if_workers_died_of_it(fleet):
    redis = fleet.redis.client
    deadly, unlucky = (fleet.client.submit("Write", recipe=ONE_CALL) for _ in range(2))
    redis.delete(keys.lane(0))
    redis.sadd(keys.takers(f"{deadly.id}.1.0"), "1.0", "2.0", "3.0")
    redis.sadd(keys.takers(f"{unlucky.id}.1.0"), "1.0", "2.0")
    fleet.provider.script(writer=["Done"])
    fleet.worker()
    assert "died on reading" in deadly.result(60).error
    assert unlucky.result(60).output == "Done" and not redis.keys("redraft:takers:*")


def test_forgetting_a_deleted_runs_step_spares_a_run_that_has_just_taken_its_id(fleet):
    store, redis = fleet.client._store, fleet.redis.client
    run, version = store.runs.load(fleet.client.submit("Write", recipe=ONE_CALL).id)
    step = StepMessage.of(run, run.steps[0])
    store.due.forget(step, None)  # by a sweeper that looked a moment ago, and found no run
    assert redis.zcard(keys.sent(step.lane)) == 1
    store.due.forget(step, version)
    assert redis.zcard(keys.sent(step.lane)) == 0


def test_sigterm_finishes_calls_longer_than_the_lease_and_takes_no_new_work(fleet):
    leaving = fleet.worker(concurrency=4, **SHORT_LEASE)
    runs, gate = hold_calls(fleet, 2)
    [quick], finish = hold_calls(fleet, 1)
    leaving.process.send_signal(signal.SIGTERM)
    finish.release()  # which wakes the worker while its last read from the queue is still open
    until(lambda: leaving.logs("stopping"))
    # What that read takes must go straight back.
    push(fleet.redis.client, message(args=[{"task": "Next", "recipe": ONE_CALL}], id="next"))
    until(lambda: queued(fleet.redis.client) == 1, 20)
    fleet.worker(**SHORT_LEASE)
    until(lambda: fleet.redis.client.exists(keys.run("next")))
    assert fleet.client.run("next").result(60).output == "prompt"
    time.sleep(3)
    assert leaving.process.poll() is None

    gate.release()
    assert leaving.process.wait(60) == 0
    assert [run.result(60).output for run in (*runs, quick)] == ["held"] * 3
    assert len(fleet.provider.requests) == 4
    assert len(fleet.client.workers()) == 1


def test_only_lost_messages_are_sent_again_behind_a_long_backlog(fleet):
    worker, redis = fleet.worker(concurrency=1, **SHORT_LEASE), fleet.redis.client
    _, gate = hold_calls(fleet, 1)
    lost = [fleet.client.submit("Lost", recipe=ONE_CALL, priority="batch")]
    time.sleep(0.6)
    # Single runs, since a batch queues only a few of its rows at a time.
    backlog = [fleet.client.submit("Row", recipe=ONE_CALL, priority="batch") for _ in range(500)]
    lost.append(fleet.client.submit("Lost too", recipe=ONE_CALL))
    assert redis.rpop(keys.lane(6)) and redis.rpop(keys.lane(0))

    until(lambda: len(worker.logs("republished")) >= 2)
    time.sleep(3)  # longer than the lease, and than two more searches
    assert sorted(line["run_id"] for line in worker.logs("republished")) == sorted(
        run.id for run in lost
    )
    assert queued(redis) == 502
    for run in backlog:
        run.cancel()
    gate.release()
    assert [run.result(90).status for run in lost] == ["success", "success"]
    assert set(leftovers(redis)).isdisjoint(keys.sent(lane) for lane in (0, 3))


def test_a_message_delivered_twice_makes_one_call_and_leaks_no_slot(fleet):
    redis = fleet.redis.client
    fleet.provider.script(writer=[text("Once").after(0.3)], critic=[verdict(9)])
    run = fleet.client.submit("Write")
    step = redis.lindex(keys.lane(0), 0)
    submit = message(args=[{"task": "Write"}], id="twice")
    push(redis, step, step, submit, submit)
    worker = fleet.worker(concurrency=3)
    assert run.result(60).status == "success"
    push(redis, step)  # and once more, long after its time

    until(lambda: [line["outcome"] for line in worker.logs("step")].count("dropped: stale") == 3)
    answer = json.loads(until(lambda: redis.get("celery-task-meta-twice")))
    assert answer["result"]["status"] == "success"
    assert len(fleet.provider.requests) == 2 * 2
    assert_slots(fleet, 3)


def test_a_submit_message_that_a_dead_worker_held_comes_back(fleet):
    redis = fleet.redis.client
    doomed = fleet.worker(**SHORT_LEASE)
    fleet.provider.script(writer=["Done"])
    # Unable to read a run, the worker takes the message but cannot create the run.
    redis.execute_command("ACL", "SETUSER", "default", "-hmget", "-hget")
    push(redis, message(args=[{"task": "Write", "recipe": ONE_CALL}], id="held"))
    until(lambda: redis.hlen(keys.UNACKED))
    doomed.kill()
    redis.execute_command("ACL", "SETUSER", "default", "+@all")
    fleet.worker(**SHORT_LEASE)
    answer = json.loads(until(lambda: redis.get("celery-task-meta-held")))
    assert answer["result"]["output"] == "Done"
