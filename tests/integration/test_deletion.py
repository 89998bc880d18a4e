"""Deleting runs: afterwards no key holds their text, and nothing brings it back."""

import asyncio
import subprocess
from contextlib import closing
from uuid import uuid4

import pytest

from redraft import AsyncClient, Attachment, Client, Conflict, InvalidRequest, NotFound
from redraft.embedded import embedded_stack
from redraft.schemas.state import LANES
from redraft.settings import Settings
from redraft.store import keys
from redraft.store.runs import Runs
from tests.support import provider as says
from tests.support.caller import make_app
from tests.support.command import Commands
from tests.support.files import pdf
from tests.support.keyspace import holders
from tests.support.receiver import SECRET, Receiver
from tests.support.stack import until
from tests.support.web import Server


@pytest.fixture
def word():
    return f"private{uuid4().hex}"


def send(app, name, *args):
    return app.send_task(f"redraft.{name}", args, queue="redraft")


def test_no_key_holds_a_deleted_runs_text_or_id(shared, client, provider, word):
    provider.script(writer=[f"A {word} kettle. " * 30], critic=[says.verdict(9, word)])
    recipe = {"writer": {"instructions": word}, "critics": [{}], "clean": False}
    run = client.submit(f"Describe {word}", recipe=recipe, metadata={"who": word})
    assert run.result(60).status == "success"
    assert holders(shared, word) == {keys.run(run.id)}

    run.delete()
    assert holders(shared, word) == set()
    assert holders(shared, run.id) == set()
    assert client.runs(search=word).runs == []
    for gone in (run.get, run.calls, run.rerun, run.delete):
        with pytest.raises(NotFound):
            gone()


def test_an_attachment_is_named_in_calls_and_goes_with_the_last_run_that_has_it(
    shared, client, provider, word
):
    provider.script(writer=["A kettle."])
    sheet = Attachment(name="sheet.pdf", data=pdf(word))
    first = client.submit("Describe it", recipe={}, attachments=[sheet])
    batch = client.submit_batch([{"task": "Describe it"}], recipe={}, attachments=[sheet])
    first.result(60), batch.wait(60)
    named = {"name": "sheet.pdf", "media_type": "application/pdf", "size": len(sheet.data)}
    assert first.calls()[0].options["attachments"] == [named]
    again = first.rerun()
    first.delete(), batch.delete()
    again.result(60)
    assert again.attachment(0).data == sheet.data
    again.delete()
    assert holders(shared, word) == holders(shared, sheet.sha256) == set()


def test_celerys_results_go_too(shared, client, provider, word):
    provider.script(writer=[f"A {word}."])
    request = {"task": "Describe it", "recipe": {"approval": {}}, "run_id": uuid4().hex}
    run = client.run(request["run_id"])
    with make_app(shared.url) as app:
        first = send(app, "submit", request)
        until(lambda: client.runs("waiting").runs)
        reply = {"wait_id": run.get().waiting.wait_id, "action": "approve"}
        results = [send(app, "reply", run.id, reply).get(60), first.get(60)]
        results += [send(app, "submit", request).get(60), send(app, "cancel", run.id).get(60)]
        assert [each["output"] for each in results] == [f"A {word}."] * 4
        assert len(holders(shared, word)) == 5
        run.delete()
        until(lambda: not holders(shared, word), 10)  # the last of them may not be noted yet


def test_a_late_answer_brings_nothing_back_even_to_a_new_run_with_that_id(
    shared, client, provider, word
):
    gate, run_id = says.Gate(), uuid4().hex
    provider.script(writer=[says.text(word).held(gate), "A pot."])
    run = client.submit(f"Describe {word}", recipe={}, run_id=run_id)
    gate.wait()
    run.delete()
    again = client.submit("Describe a pot", recipe={}, run_id=run_id)
    assert again.result(60).output == "A pot."

    gate.release()
    steps = shared.workers[0].logs
    until(lambda: any(s["run_id"] == run_id and "no such" in s["outcome"] for s in steps("step")))
    assert holders(shared, word) == set()
    assert again.get().usage.model_calls == len(again.calls()) == 1


def test_an_open_runs_caller_and_webhook_hear_that_it_was_cancelled(fleet, word, monkeypatch):
    monkeypatch.setattr("redraft.service.deletion.NOTICE_SECONDS", 60)
    fleet.provider.script(writer=[f"A {word}."])
    with closing(Receiver()) as receiver, make_app(fleet.url) as app:
        worker = fleet.worker(REDRAFT_WEBHOOK_SECRET=SECRET, REDRAFT_WEBHOOK_HOSTS=receiver.host)
        request = {"task": word, "recipe": {"approval": {}}, "metadata": {"who": word}}
        hooked = send(app, "submit", {**request, "webhook_url": f"http://{receiver.host}/a"})
        untold = send(app, "submit", request)
        until(lambda: receiver.posts and len(fleet.client.runs("waiting").runs) == 2)

        fleet.client.run(hooked.id).delete()
        assert receiver.posts[-1].verified["data"]["status"] == "cancelled"
        worker.stop()
        fleet.client.run(untold.id).delete()
        assert [each.get(60)["status"] for each in (hooked, untold)] == ["cancelled"] * 2
    assert holders(fleet, word) == set()
    assert not fleet.redis.client.exists(keys.LEASES, keys.TIMERS, keys.DUE, keys.sent(0))


def test_a_batch_goes_whole_with_rows_ended_restarted_and_open(shared, client, provider, word):
    gate = says.Gate()
    rows = [{"task": f"Describe {word} {n}"} for n in range(30)]
    options = {"recipe": {"writer": {"instructions": word}}, "batch_id": uuid4().hex}
    client.submit_batch(rows, **options).wait(60)  # with no script, every row fails
    provider.script(writer=["A kettle.", says.text(word).held(gate)])
    batch = client.submit_batch(rows, retry_failed=True, **options)
    gate.wait(3)

    batch.delete()
    gate.release()
    until(lambda: not shared.redis.client.exists(*map(keys.lane, LANES)))
    assert holders(shared, word) == set()
    assert holders(shared, batch.id) == set()
    with pytest.raises(NotFound):
        batch.status()


def test_a_deleted_row_counts_as_cancelled_and_is_not_resumed(shared, client, provider, word):
    provider.script(writer=["A kettle."])
    rows, options = [{"task": "One"}, {"task": word}], {"recipe": {}, "batch_id": uuid4().hex}
    batch = client.submit_batch(rows, **options)
    batch.wait(60)
    client.run(f"{batch.id}:2").delete()

    status = client.submit_batch(rows, **options).wait(60)
    assert (status.counts, status.done) == ({"success": 1, "cancelled": 1}, True)
    assert [each.error for each in batch.results()] == [None, "The run was deleted."]
    assert holders(shared, word) == set()
    retried = client.submit_batch(rows, retry_failed=True, **options).wait(60)
    assert retried.counts == {"success": 2}


def test_a_batch_deleted_while_it_is_submitted_leaves_no_rows(fleet, word, monkeypatch):
    create = Runs.create

    def overtaken(self, new):
        fleet.client.batch("b").delete()
        return create(self, new)

    monkeypatch.setattr(Runs, "create", overtaken)
    with pytest.raises(Conflict, match="deleted"):
        fleet.client.submit_batch([{"task": word}] * 3, batch_id="b")
    assert holders(fleet, word) == holders(fleet, "redraft:batch") == set()


def test_deleting_frees_a_redis_that_is_full(fleet, word):
    run, batch = fleet.client.submit(word), fleet.client.submit_batch([{"task": word}])
    for run_id in (run.id, f"{batch.id}:1"):
        fleet.client.run(run_id).cancel()
    fleet.redis.client.config_set("maxmemory", 1)
    run.delete()
    batch.delete()
    assert holders(fleet, word) == set()


def test_by_metadata_and_over_http(shared, client, provider, word):
    provider.script(writer=["A kettle."])
    mine, other = ({"recipe": {}, "metadata": {"who": who}} for who in (word, "another"))
    client.submit("One", **mine), client.submit_batch([{"task": "Two"}] * 2, **mine)
    run, batch = client.submit("Three", **other), client.submit_batch([{"task": "Four"}], **other)
    with pytest.raises(InvalidRequest, match="every run"):
        client.delete_runs(metadata={})

    async def awaited():
        async with AsyncClient(shared.url) as aio:
            return await aio.delete_runs(metadata={"who": word})

    assert asyncio.run(awaited()) == 3
    assert holders(shared, word) == set()
    with Server(shared.url, shared.folder) as server:
        for path in (f"/v1/runs/{run.id}", f"/v1/batches/{batch.id}"):
            assert [server.http.delete(path).status_code for _ in range(2)] == [204, 404]


def test_the_command_clears_the_embedded_stacks_files(tmp_path, word):
    def on_disk():
        files = (tmp_path / "data/appendonlydir").iterdir()
        return any(word.encode() in file.read_bytes() for file in files)

    with closing(Commands(tmp_path)) as redraft:
        run_id = redraft("submit", word).out.strip()
        assert on_disk()
        missing = redraft("delete", run_id, "mistyped")
        assert missing.code == 2 and "mistyped" in missing.err
        done = redraft("delete", run_id)
        assert (done.code, done.err) == (0, "Deleted 1 run.\n")
        assert not on_disk()


@pytest.mark.parametrize("stays_open", [True, False])
def test_any_deletion_leaves_the_embedded_stacks_files(tmp_path, word, stays_open, monkeypatch):
    def is_gone():
        found = subprocess.run(["grep", "-rq", word, tmp_path / "data/appendonlydir"])
        return found.returncode == 1

    monkeypatch.setattr("redraft.embedded.stack.ERASE_SECONDS", 0.1 if stays_open else 600)
    settings = Settings(data_dir=tmp_path / "data")
    with embedded_stack(settings, worker=False) as url, Client(url) as client:
        run = client.submit(word)
        assert not is_gone()
        run.delete()
        if stays_open:
            until(is_gone)
    assert is_gone()


def test_deleting_by_a_filter_shows_the_count_and_asks(fleet, tmp_path):
    fleet.client.submit("One", metadata={"who": 7})
    fleet.client.submit_batch([{"task": "Two"}] * 2, metadata={"who": 7})
    fleet.client.submit_batch([{"task": "Three"}], batch_id="other")
    with closing(Commands(tmp_path, REDRAFT_REDIS_URL=fleet.url)) as redraft:
        piped = redraft("delete", "--metadata", "who=7")
        assert piped.code == 2 and "3 runs and 1 batch" in piped.err and "--yes" in piped.err
        for typed, code, left in (("", 1, 4), ("y", 0, 1)):
            asking = redraft.start("delete", "--metadata", "who=7", terminal=True)
            asking.expect("Delete 3 runs and 1 batch").type(typed)
            assert (asking.finish().code, len(fleet.client.runs().runs)) == (code, left)
        assert "BGREWRITEAOF" in redraft("delete", "--batch", "other", "--yes").err
    assert fleet.client.runs().runs == fleet.client.batches().batches == []
