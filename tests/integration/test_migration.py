"""What a release stored opens, whole, in today's. The fixtures are those releases' own work."""

import csv
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

import pytest
from celery import Celery

from redraft import Client
from redraft.errors import Conflict, SettingsError, UnknownFormat
from redraft.schemas.base import FORMAT_VERSION
from redraft.store import keys, migration
from redraft.store.connection import Connection
from tests.fixtures import record, stored
from tests.support.command import Commands
from tests.support.files import image
from tests.support.keyspace import holders
from tests.support.receiver import Receiver

each_format = pytest.mark.parametrize("version", range(1, FORMAT_VERSION))


def restored(fleet, version, receiver=None):
    fixture = stored.load(version, receiver)
    stored.restore(fleet.redis.client, fixture)
    return fixture


def as_then(now, then):
    """What is read now, cut down to the fields that there were then. Times have been moved."""
    if isinstance(then, dict):
        # A Result's `row` has another shape, and no worker is left to be waited for.
        skipped = ("at", "created_at", "ended_at", "expires_at", "timestamp", "delayed", "row")
        return {k: then[k] if k in skipped else as_then(now[k], then[k]) for k in then}
    if isinstance(then, list):
        return [as_then(*pair) for pair in zip(now, then, strict=True)]
    return now


def dumped(models):
    return [each.model_dump(mode="json") for each in models]


def table(path):
    with open(path, newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


@each_format
def test_all_that_was_stored_reads_as_it_did(fleet, version, capsys):
    fixture, client = restored(fleet, version), fleet.client

    runs = dumped(client.get(run.run_id) for run in client.runs().runs)
    assert as_then(runs, fixture["runs"]) == fixture["runs"]
    assert as_then(dumped(client.batches().batches), fixture["batches"]) == fixture["batches"]
    assert as_then(dumped(client.run("ended").events()), fixture["events"]) == fixture["events"]
    assert f"The store is upgraded (runs: {len(runs)}," in capsys.readouterr().err
    assert sum(client.status().runs.values()) == len(runs)
    assert fleet.redis.client.ttl(keys.run("ended")) > 0
    assert not fleet.redis.client.keys("redraft:runs-2*")

    approvers = [client.get(each).approved_by for each in ("ended", "signed", "composed", "short")]
    assert approvers == ["judges", "person", None, None]
    assert [run.run_id for run in client.runs(search="ø", metadata={"sku": "K1"}).runs] == ["ended"]
    assert list(client.catalog().tools) == ["search"]  # the operator's, though no worker is up

    for run_id, request in fixture["requests"].items():
        assert not client.submit(run_id, run_id=run_id, **request).created
    client.batch("batch").write("out.csv")
    assert [(r["task"], r["colour"]) for r in table("out.csv")] == [
        ("row 1", ""),
        ("row 2", "teal"),
    ]
    assert not client.submit_batch(record.ROWS, batch_id="batch").created

    assert client.run("ended").rerun().get().inputs == {"price": 39, "size": "ø"}
    assert client.run("queued").rerun().get().given_draft
    if version == 1:  # it kept no request's own recipe
        with pytest.raises(Conflict, match="cannot be run again"):
            client.run("signed").rerun()
    else:
        assert client.run("attached").attachment(0).data == image()
        short = client._store.runs.load("short").run.drafts[0]
        assert (short.failed_checks, list(short.gaps)) == (1, ["contains 0"])
    client.batch("batch").delete()
    assert holders(fleet, "teal") == set()


@each_format
def test_open_work_goes_on_and_nothing_is_paid_for_twice(fleet, version):
    client = fleet.client
    with closing(Receiver()) as receiver:
        fixture = restored(fleet, version, receiver)
        fleet.provider.script(record.answer)
        record.start_worker(fleet, receiver, REDRAFT_LEASE_SECONDS=2)
        posted = receiver.at("/hook", 1)[0].verified
    assert as_then(posted, fixture["posted"]) == fixture["posted"]

    client.run("approval").approve("An edited kettle.")
    client.run("short").approve("A better kettle.")
    client.run("question").answer("Teal")
    ids = [run["run_id"] for run in fixture["runs"] if not run["run_id"].startswith("outage")]
    for run_id in {"caller", "tuned", "attached"}.intersection(ids):
        client.run(run_id).approve()
    assert {client.run(run_id).result(60).status for run_id in ids} == {"success"}
    assert client.batch("batch").status().counts == {"success": 2}
    with Celery(backend=fleet.url, set_as_current=False) as caller:
        for task_id in ("caller", "unread"):
            assert caller.AsyncResult(task_id).get(60)["output"] == "A better kettle, café."

    for name, text in record.FILES.items():
        Path(name).write_text(text)
    with closing(Commands(Path.cwd(), REDRAFT_REDIS_URL=fleet.url)) as redraft:
        commands = [redraft.start(*arguments) for arguments in record.COMMANDS.values()]
        assert [command.finish().code for command in commands] == [0, 0]
    outputs = [row["output"] for name in record.COMMANDS for row in table(f"{name}-out.csv")]
    assert outputs == ["A better kettle, café."] * 5
    # Only the row that was cut short: its critic again, then a rewrite and that one's critic.
    paid = [r for r in fleet.provider.requests if "of named" in r.text or "of own" in r.text]
    assert [(r.role, "Second of named" in r.text) for r in paid] == [
        ("critic", True),
        ("writer", True),
        ("critic", True),
    ]
    assert client.status().dead_letter_count == 0


def test_a_batch_that_reused_rows_is_found_by_its_table_and_its_previous_file(fleet):
    restored(fleet, 2)
    client, redis = fleet.client, fleet.redis.client
    [batch_id] = [each.batch_id for each in client.batches().batches if each.total == 3]
    sheet = keys.batch_sheet(batch_id)
    result = json.dumps({"run_id": "old", "status": "success", "output": "Xanthic"})
    line = json.dumps([[{}, {"task": "Fourth", "Price": "6"}, "", "", None], result])
    layout = [*json.loads(redis.hget(sheet, "layout"))[:3], [3]]
    redis.hset(sheet, mapping={"layout": json.dumps(layout), "settled:3": line})

    def submit(text, price=6):
        Path("named.csv").write_text(f"{record.FILES['named.csv']}Fourth,{price}\n")
        Path("old.csv").write_text(f"task,Price,output,status,run_id\nFourth,6,{text},success,old")
        return client.submit_table("named.csv", previous=Path("old.csv"))

    assert submit("Xanthic").id == batch_id
    client.batch(batch_id).write("out.csv")
    assert [row["output"] for row in table("out.csv")][::3] == ["A better kettle, café.", "Xanthic"]
    assert submit("Edited since").created and submit("Xanthic", price=7).created


def test_deleting_a_run_reaches_a_batch_that_reused_it(fleet):
    restored(fleet, 2)
    redis, sheet = fleet.redis.client, keys.batch_sheet("batch")
    result = json.dumps({"run_id": "ended", "status": "success", "output": "Xanthic"})
    layout = [*json.loads(redis.hget(sheet, "layout"))[:3], [2]]
    line = json.dumps([[{}, {"task": "row 3"}, "", "", None], result])
    redis.hset(sheet, mapping={"layout": json.dumps(layout), "settled:2": line})
    fleet.client.batch("batch").write("out.csv")
    assert table("out.csv")[2]["output"] == "Xanthic"
    fleet.client.run("ended").delete()
    assert holders(fleet, "Xanthic") == set()
    assert fleet.client.batch("batch").summary().counts == {"queued": 2}


class Killed(BaseException):
    pass


def migrate(url, writes=None):
    """It is killed once it has made that many writes."""
    with closing(Connection(url, 1)) as redis:
        script, made = redis.script, count()

        def mortal(name, request):
            if next(made) == writes:
                raise Killed
            return script(name, request)

        redis.script = mortal
        redis.script_all = lambda name, requests: [mortal(name, each) for each in requests]
        migration.ensure(redis)


@each_format
def test_it_comes_to_the_same_if_killed_at_any_point_or_done_by_several_at_once(
    fleet, version, monkeypatch
):
    redis, fixture = fleet.redis.client, restored(fleet, version)
    migrate(fleet.url)
    whole = stored.contents(redis)

    for writes in count():
        redis.flushall()
        stored.restore(redis, fixture)
        try:
            migrate(fleet.url, writes)
            break
        except Killed:
            migrate(fleet.url)
        assert stored.contents(redis) == whole
    assert writes > len(fixture["runs"])

    redis.flushall()
    stored.restore(redis, fixture)
    monkeypatch.setattr(migration, "_one_thread", threading.Semaphore(4))  # as four processes
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(migrate, [fleet.url] * 4))
    assert stored.contents(redis) == whole


def test_it_is_refused_while_an_older_worker_beats_but_not_for_one_that_was_killed(
    fleet, monkeypatch
):
    redis = fleet.redis.client
    restored(fleet, 2)
    [(name, info)] = redis.hgetall(migration.OLD_WORKERS).items()
    before = stored.contents(redis)

    def beat(*_):
        seen = {"seen_at": datetime.now(UTC).isoformat()}
        redis.hset(migration.OLD_WORKERS, name, json.dumps(json.loads(info) | seen))

    beat()
    with monkeypatch.context() as patch:
        patch.setattr(migration.time, "sleep", beat)
        with pytest.raises(SettingsError, match=f"{name.decode()}. Stop that worker"):
            fleet.client.get("ended")
    redis.hset(migration.OLD_WORKERS, name, info)
    assert stored.contents(redis) == before

    beat()
    monkeypatch.setattr(migration, "WORKER_SILENCE_SECONDS", 0.3)
    assert fleet.client.get("ended").status == "success"


def test_what_an_older_worker_stores_after_the_upgrade_is_upgraded_in_its_turn(fleet):
    today = fleet.client.submit("Today's")
    restored(fleet, 1)
    with Client(fleet.url) as client:
        assert [client.get(each).status for each in ("ended", today.id)] == ["success", "queued"]


def test_a_full_redis_is_upgraded_so_that_room_can_be_made_in_it(fleet):
    restored(fleet, 1)
    fleet.redis.client.config_set("maxmemory", 1)
    fleet.client.run("ended").delete()
    assert fleet.client.get("signed").approved_by == "person"


def test_a_damaged_run_does_not_keep_the_others_from_opening(fleet, capsys):
    restored(fleet, 1)
    fleet.redis.client.hset(keys.run("signed"), "state", "{")
    assert fleet.client.get("ended").status == "success"
    assert "'signed' is damaged" in capsys.readouterr().err


def test_a_store_of_a_newer_format_is_refused_untouched(fleet):
    redis = fleet.redis.client
    redis.set(keys.FORMAT, FORMAT_VERSION + 1)
    before = stored.contents(redis)
    for use in (fleet.client.runs, lambda: fleet.client.submit("Write")):
        with pytest.raises(UnknownFormat, match="Upgrade Redraft here"):
            use()
    worker = fleet.worker(wait=False)
    assert worker.process.wait(60) == 2
    assert stored.contents(redis) == before
