"""Client and AsyncClient, against real workers."""

import asyncio
import gc
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from types import MappingProxyType

import pytest

import redraft
from redraft import AsyncClient, Client
from redraft.client import waiting
from redraft.client.sync import CONNECTIONS
from redraft.store import watch
from tests.conftest import ROOT
from tests.support.provider import Gate, text, verdict
from tests.support.stack import until

PLAIN = {"name": "plain", "writer": {"instructions": "Write."}}
APPROVED = {**PLAIN, "approval": {}}


@pytest.fixture
def pool():
    """Left without joining, so that a failed test is not also a hung one."""
    made = ThreadPoolExecutor(16)
    yield made
    made.shutdown(wait=False)


def channels(fleet):
    return fleet.redis.client.pubsub_channels("redraft:run:*")


def reads(fleet):
    return fleet.redis.client.info("commandstats").get("cmdstat_hmget", {}).get("calls", 0)


def test_threads_that_share_a_client_each_get_their_own_result(client, provider, pool):
    provider.script(lambda request: "Re " + request.text.split("<<")[1].split(">>")[0])
    outputs = pool.map(
        lambda n: client.submit(f"<<{n}>>", recipe=PLAIN).result(60).output, range(40)
    )
    assert list(outputs) == [f"Re {n}" for n in range(40)]


def test_one_id_submitted_by_many_threads_is_one_run(client, provider, pool):
    provider.script(writer=["Once."])
    runs = list(pool.map(lambda _: client.submit("One", recipe=PLAIN, run_id="raced"), range(16)))
    assert sum(run.created for run in runs) == 1
    assert {run.result(60).output for run in runs} == {"Once."}
    assert len(provider.requests) == 1
    with pytest.raises(redraft.Conflict, match="raced"):
        client.submit("Another", recipe=PLAIN, run_id="raced")


def test_result_raises_at_its_timeout_and_the_run_goes_on(client, provider):
    gate = Gate()
    provider.script(writer=[text("Late.").held(gate)])
    run = client.submit("One", recipe=PLAIN)
    gate.wait()
    for timeout in (0, 0.05):
        with pytest.raises(TimeoutError, match=run.id):
            run.result(timeout)
        with pytest.raises(redraft.WaitTimeout):
            list(run.events(timeout=timeout))
        assert run.wait(timeout).status == "running"
    gate.release()
    assert run.result(60) == run.result(0)


def test_events_come_live_and_resume_from_any_id(client, provider):
    provider.script(writer=["Flat.", "Sharp."], critic=[verdict(4), verdict(9)])
    recipe = {**APPROVED, "critics": [{"name": "editor", "criteria": ["Sharp"]}]}
    run, seen = client.submit("One", recipe=recipe), []
    for event in run.events(after=-5, timeout=60):
        seen.append(event)
        if event.type == "run.waiting":
            run.approve(wait_id=event.data["wait_id"])
    assert [event.id for event in seen] == list(range(1, len(seen) + 1))
    assert [e.data["text"] for e in seen if e.type == "draft.made"] == ["Flat.", "Sharp."]
    assert seen[-1].type == "run.ended"
    for after in range(len(seen) + 2):
        assert list(run.events(after)) == seen[after:]


def test_the_async_client_follows_and_answers_a_run(shared):
    shared.provider.script(writer=["One.", "Two."])

    async def scenario():
        async with AsyncClient(shared.url) as client:
            run = await client.submit("One", recipe=APPROVED)
            assert (await run.wait(60)).waiting.text == "One."
            with pytest.raises(redraft.WaitTimeout):
                await run.result(0.05)
            await run.revise("Again.")
            assert (await run.wait(60)).waiting.text == "Two."
            await run.approve(by="editor")
            batch = await client.submit_batch([{"task": "a"}, {"task": "b"}], recipe=PLAIN)
            await batch.wait(60)
            assert [row.status async for row in batch.results()] == ["success"] * 2
            return run.id, await run.result(60), [event async for event in run.events(2)]

    run_id, result, events = asyncio.run(scenario())
    assert result.output == "Two."
    assert events == list(shared.client.run(run_id).events(2))


@pytest.mark.parametrize("name", redraft.__all__)
def test_every_public_name_can_be_imported(name):
    assert getattr(redraft, name).__name__ == name


def test_both_clients_have_the_same_methods():
    from redraft.client.aio import AsyncBatchHandle, AsyncRunHandle
    from redraft.client.sync import BatchHandle, RunHandle

    pairs = (Client, AsyncClient), (RunHandle, AsyncRunHandle), (BatchHandle, AsyncBatchHandle)
    for pair in pairs:
        blocking, awaited = ({n for n in dir(each) if not n.startswith("_")} for each in pair)
        assert blocking == awaited


def test_any_mapping_is_taken_where_the_types_say_so(fleet):
    inputs = MappingProxyType({"name": "kettle"})
    run = fleet.client.submit_request(MappingProxyType({"task": "One", "inputs": inputs}))
    assert run.get().inputs == {"name": "kettle"}
    assert fleet.client.submit_batch([MappingProxyType({"task": "One"})]).status().total == 1


def nested(depth):
    return {"in": nested(depth - 1)} if depth else "leaf"


def test_a_request_over_a_limit_is_refused_by_name_and_nothing_is_stored(fleet):
    endless = []
    endless.append(endless)
    for options, named in [
        ({"task": "é" * 500_001}, "1 MB"),
        ({"inputs": nested(64)}, "64"),
        ({"inputs": {"a": endless}}, "64"),
        ({"task": "x", "limits": {"max_iterations": 101}}, "100"),
        ({"task": "x", "limits": {"max_steps": 1001}}, "1000"),
        ({"task": "x", "metadata": {"a": float("nan")}}, "JSON"),
        ({"task": "x", "recipie": "tweet"}, "recipie"),
    ]:
        with pytest.raises(redraft.InvalidRequest, match=named):
            fleet.client.submit(**options)
    assert fleet.redis.client.dbsize() == 0
    deepest = fleet.client.submit("x", metadata=nested(63))
    assert deepest.get().metadata == nested(63)


@pytest.mark.parametrize("run_id", ["never-made", "", "\udc80", "a\0b", None])
def test_an_unknown_id_is_not_found_by_every_method(client, run_id):
    for use in ("get", "result", "wait", "cancel", "approve"):
        with pytest.raises(redraft.NotFound):
            getattr(client.run(run_id), use)()
    with pytest.raises(redraft.NotFound):
        next(client.run(run_id).events())
    with pytest.raises(redraft.NotFound):
        client.batch(run_id).wait()


def test_a_redis_that_never_answered_is_unavailable_and_its_password_is_not_shown():
    deaf = socket.socket()  # ours, and not listening
    deaf.bind(("127.0.0.1", 0))
    with deaf, Client(f"redis://:hunter2@127.0.0.1:{deaf.getsockname()[1]}") as client:
        for use in (lambda: client.submit("One"), client.run("a").result, client.batch("a").wait):
            with pytest.raises(redraft.Unavailable, match="cannot be reached") as raised:
                use()
            assert "hunter2" not in str(raised.value)
    with pytest.raises(redraft.SettingsError):
        Client("not a URL")


def test_a_thousand_coroutines_wait_on_a_few_connections_without_polling(fleet):
    ids = [fleet.client.submit("One", recipe=PLAIN).id for _ in range(1000)]
    before = len(fleet.redis.client.client_list())

    async def scenario():
        async with AsyncClient(fleet.url) as client:
            results = asyncio.gather(*(client.run(run_id).result(100) for run_id in ids))
            await asyncio.to_thread(until, lambda: len(channels(fleet)) == 1000)
            await asyncio.sleep(1.5)
            # Each reads once at the start, and once when its subscription is confirmed.
            assert reads(fleet) <= 2000
            assert len(fleet.redis.client.client_list()) - before <= CONNECTIONS
            assert threading.active_count() < 100
            await asyncio.to_thread(lambda: [fleet.client.run(run_id).cancel() for run_id in ids])
            return await results

    fleet.redis.client.config_resetstat()
    assert [result.run_id for result in asyncio.run(scenario())] == ids


def test_a_thousand_threads_wait_on_one_run_over_a_few_connections(fleet):
    run = fleet.client.submit("One")
    fleet.redis.client.config_resetstat()
    with ThreadPoolExecutor(1000) as threads:
        results = [threads.submit(run.result, 100) for _ in range(1000)]
        until(lambda: reads(fleet) >= 1000)
        connections = len(fleet.redis.client.client_list()) - 1  # the test's own
        run.cancel()
    assert {result.result().status for result in results} == {"cancelled"}
    assert connections <= CONNECTIONS
    # At most three looks each, and its Result: a newcomer does not wake those already waiting.
    assert reads(fleet) <= 4000


def test_waits_outlast_a_redis_restart(fleet, pool):
    run = fleet.client.submit("One", run_id="restarted")
    batch = fleet.client.submit_batch([{"task": "One"}])

    async def awaited():
        async with AsyncClient(fleet.url) as client:
            return await (await client.submit("One", run_id=run.id)).result(50)

    events = run.events(timeout=50)
    assert next(events).type == "run.created"
    waits = [pool.submit(asyncio.run, awaited()), pool.submit(run.result, 50)]
    rest = pool.submit(list, events)
    until(lambda: fleet.redis.client.pubsub_numsub(f"redraft:run:{run.id}")[0][1] == 2)
    fleet.redis.kill()
    waits.append(pool.submit(run.result, 50))  # begun while Redis is away
    whole = pool.submit(batch.wait, 50)
    with pytest.raises(redraft.WaitTimeout, match="cannot be reached"):
        run.result(0.3)
    fleet.redis.start()
    run.cancel()
    fleet.client.run(next(batch.results()).run_id).cancel()
    assert [wait.result(40).status for wait in waits] == ["cancelled"] * 3
    assert [event.type for event in rest.result(40)] == ["run.ended"]
    assert whole.result(40).counts == {"cancelled": 1}


def test_a_wait_looks_again_if_redis_took_its_subscription_but_refused_its_read(fleet, pool):
    """As while Redis loads its file after a restart."""
    run, admin = fleet.client.submit("One"), fleet.redis.client
    run.cancel()
    admin.execute_command("ACL", "SETUSER", "default", "-hmget")
    result = pool.submit(run.result)
    until(lambda: admin.info("commandstats")["cmdstat_hmget"]["rejected_calls"] >= 2)
    admin.execute_command("ACL", "SETUSER", "default", "+hmget")
    assert result.result(waiting.RECHECK_SECONDS / 2).status == "cancelled"


def test_a_subscription_that_falls_silent_is_replaced(fleet, pool, monkeypatch):
    monkeypatch.setattr(watch, "QUIET_SECONDS", 0.05)
    monkeypatch.setattr(watch, "PING_SECONDS", 0.05)

    def subscribers():
        return {each["id"] for each in fleet.redis.client.client_list("pubsub")}

    run = fleet.client.submit("One")
    result = pool.submit(run.result, 50)
    first = until(subscribers)
    fleet.redis.process.send_signal(signal.SIGSTOP)
    with pytest.raises(TimeoutError):
        result.result(1)
    fleet.redis.process.send_signal(signal.SIGCONT)
    until(lambda: subscribers() - first)
    run.cancel()
    assert result.result(40).status == "cancelled"


def test_closing_a_client_ends_its_waits(fleet, pool):
    result = pool.submit(fleet.client.submit("One").result)
    until(lambda: channels(fleet))
    fleet.client.close()
    with pytest.raises(redraft.Unavailable, match="closed"):
        result.result(30)
    until(lambda: len(fleet.redis.client.client_list()) == 1)


def test_abandoned_waits_and_clients_leave_no_thread_subscription_or_connection(fleet):
    run_id = fleet.client.submit("One").id
    fleet.client.close()
    before = set(threading.enumerate())

    async def cancelled():
        task = asyncio.create_task(AsyncClient(fleet.url).run(run_id).result())
        await asyncio.to_thread(until, lambda: channels(fleet))
        task.cancel()

    asyncio.run(cancelled())
    next(Client(fleet.url).run(run_id).events())
    Client(fleet.url).run(run_id).wait(0.05)
    until(lambda: set(threading.enumerate()) <= before)
    assert not fleet.redis.client.pubsub_channels()
    gc.collect()
    until(lambda: len(fleet.redis.client.client_list()) == 1)


def test_using_the_client_loads_no_sdk_celery_or_web_framework(fleet):
    script = (
        "import sys; from redraft import Client;"
        f"Client({fleet.url!r}).submit('One').cancel(); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    heavy = {"google.genai", "openai", "mcp", "celery", "fastapi", "starlette", "tornado"}
    assert "redis" in loaded and not heavy & set(loaded)


def test_users_scripts_pass_mypy_strict_and_a_mistake_does_not(tmp_path):
    (tmp_path / "mistaken.py").write_text(
        "from redraft import Client\n"
        "run = Client().submit('One', recipie='tweet')\n"
        "score: str = run.result().score\n"
    )
    examples = [ROOT / "examples" / name for name in ("python_client.py", "async_client.py")]
    # The SDKs take a minute to read, and are no part of what a caller sees.
    (tmp_path / "mypy.ini").write_text(
        "[mypy]\nfollow_imports = skip\n[mypy-redraft.*,pydantic.*]\nfollow_imports = silent\n"
    )
    options = ["--strict", "--cache-dir", ROOT / ".mypy_cache/user"]
    found = subprocess.run(
        [sys.executable, "-m", "mypy", *options, "mistaken.py", *examples],
        capture_output=True,
        text=True,
    ).stdout
    faults = [line.split(": error")[0] for line in found.splitlines() if ": error" in line]
    assert faults == ["mistaken.py:2", "mistaken.py:3"], found
