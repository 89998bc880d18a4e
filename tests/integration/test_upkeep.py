"""Cancelling, expiry, the fleet's status and its logs."""

import json
import sys

import pytest

from redraft import NotFound
from redraft.store import keys
from tests.support import provider as scripted
from tests.support.faults import ONE_CALL, hold_calls, leftovers, message, push, queued
from tests.support.provider import Gate, text, verdict
from tests.support.stack import until

RARE = '[models.rare]\nmodel = "gemini-rare"\nrequests_per_minute = 0.1'


def test_cancel_works_from_every_state_and_expiry_then_leaves_nothing(fleet):
    client, provider, redis = fleet.client, fleet.provider, fleet.redis.client
    fleet.worker(concurrency=2, config=RARE, REDRAFT_RETENTION_DAYS=4 / 86_400)

    def start(**options):
        limits = {"deadline_seconds": 3_600}
        return client.submit("Write", **{"recipe": ONE_CALL, "limits": limits, **options})

    def waits_in(queue):
        until(lambda: client.status().queues[queue])

    provider.script(writer=["Draft"])
    ended = start(model="rare")
    assert ended.result(60).status == ended.cancel().status == "success"
    states = {"rate limited": start(model="rare")}
    waits_in("rate_limited")
    states["waiting"] = start(recipe={**ONE_CALL, "approval": {}})
    assert states["waiting"].wait(60).status == "waiting"
    unavailable = scripted.raw("Later", 503, headers={"Retry-After": "600"})
    provider.script(writer=[unavailable])
    states["backing off"] = start(limits={"max_attempts": 50})
    waits_in("backing_off")
    gate = Gate()
    provider.script(writer=["Draft"], critic=[verdict(9).held(gate)])
    states["being judged"] = start(recipe="write")
    gate.wait()
    provider.script(writer=[text("Late").held(gate)])
    states["being written"] = start()
    gate.wait(2)
    states["queued"] = start()

    status = client.status()
    assert (status.runs["waiting"], status.queues["interactive"]) == (1, 1)
    until(lambda: [(each.concurrency, each.busy) for each in client.workers()] == [(2, 2)])
    cancelled = {state: run.cancel() for state, run in states.items()}
    assert {(each.status, each.reason) for each in cancelled.values()} == {("cancelled",) * 2}
    assert [state for state, each in cancelled.items() if each.output] == [
        "waiting",
        "being judged",
    ]
    calls = len(provider.requests)
    gate.release()

    until(lambda: not queued(redis) and not leftovers(redis), 30, "keys are left")
    assert not redis.keys(keys.run("*")) and not any(client.status().runs.values())
    assert len(provider.requests) == calls
    with pytest.raises(NotFound):
        ended.get()

    # The id is free again, and an open run outlives the retention of its namesake.
    [again], _ = hold_calls(fleet, 1, run_id=ended.id)
    assert again.created and redis.ttl(keys.run(again.id)) == -1


def test_status_warns_of_a_redis_that_may_evict_or_keeps_nothing_on_disk(fleet):
    redis = fleet.redis.client
    assert fleet.client.status().warnings == []
    redis.config_set("maxmemory-policy", "allkeys-lru")
    redis.config_set("appendonly", "no")
    evicts, forgets = fleet.client.status().warnings
    assert "allkeys-lru" in evicts and "noeviction" in evicts
    assert "appendonly yes" in forgets
    redis.config_set("maxmemory", 1)
    assert "full" in fleet.client.status().warnings[-1]


def test_logs_are_json_with_run_step_and_iteration_and_no_key_or_text(fleet):
    secret = "confidential"
    fleet.redis.client.config_set("appendonly", "no")
    celery = [sys.executable, "-m", "celery", "-q", "-A", "redraft.workers", "worker"]
    worker = fleet.worker(command=[*celery, "--loglevel", "DEBUG"])
    fleet.provider.script(
        writer=[f"{secret} 1", f"{secret} 2", scripted.fatal(secret), scripted.bad_key()],
        critic=[secret, verdict(3, secret), verdict(9, secret)],
    )
    request = {"task": secret, "inputs": {secret: secret}, "metadata": {secret: secret}}
    push(fleet.redis.client, message(args=[request], id="logged", argsrepr=secret))
    until(lambda: fleet.redis.client.get("celery-task-meta-logged"))
    push(fleet.redis.client, message(args=[{secret: 1}]), message(args=[secret]))
    assert fleet.client.submit(secret).result(60).reason == "model_error"
    assert fleet.client.submit(secret).result(60).reason == "credentials"
    assert worker.stop() == 0

    steps = [line for line in worker.logs("step") if line["run_id"] == "logged"]
    assert sorted((line["iteration"], line["step"]) for line in steps) == [
        (1, "critique"), (1, "critique"), (1, "draft"),
        (2, "critique"), (2, "refine"), (2, "respond"),
    ]  # fmt: skip
    assert "appendonly" in worker.logs("redis_unsafe")[0]["cause"]
    assert secret not in worker.output() and scripted.KEY not in worker.output()
    lines = [line for line in worker.output().splitlines() if line]
    unstructured = [line for line in lines if not line.startswith("{")]
    assert unstructured == ["worker: Warm shutdown (MainProcess)"]
    assert all({"at", "level", "action"} <= json.loads(n).keys() for n in lines if n[0] == "{")
    assert not fleet.client.workers()
