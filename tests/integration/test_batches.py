"""The rules of a batch, through the client and real workers."""

import re
import uuid

import pytest

from redraft.dispatcher.signals import Claim
from redraft.errors import Conflict, InvalidRow, NotFound
from redraft.store import batches as stored
from redraft.store.changes import stop_batch
from tests.support import provider as says
from tests.support.stack import until

RECIPE = {"writer": {"prompt": "Describe <{{ name }}>"}}


def rows(count):
    return [{"name": f"item{n}"} for n in range(count)]


def name_in(request):
    return re.search("<(item.*?)>", request.text)[1]


def describe(request):
    return says.text(f"About {name_in(request)}", usage=(1000, 1000))


def called(provider):
    return sorted(map(name_in, provider.requests))


@pytest.fixture
def submit(client):
    batch_id = uuid.uuid4().hex
    return lambda rows, recipe=RECIPE, **options: client.submit_batch(
        rows, recipe=recipe, batch_id=batch_id, **options
    )


def test_rows_come_back_in_order_and_neither_twins_nor_failures_affect_others(submit, provider):
    provider.script(lambda r: says.fatal() if name_in(r) == "item1" else describe(r))
    batch = submit([*rows(3), {"name": "item0"}])
    status = batch.wait(60)
    results = list(batch.results())
    assert [r.output for r in results] == ["About item0", None, "About item2", "About item0"]
    assert (status.counts, status.done, status.stopped) == ({"success": 3, "failed": 1}, True, None)
    assert status.cost_usd == pytest.approx(sum(r.usage.cost_usd for r in results))
    assert called(provider) == ["item0", "item0", "item1", "item2"]


def test_one_bad_row_refuses_the_batch_before_any_spend(client, provider):
    with pytest.raises(InvalidRow) as refused:
        client.submit_batch([*rows(2), {"title": "x"}], recipe=RECIPE, batch_id="bad")
    assert [index for index, _ in refused.value.problems] == [2]
    assert "name" in str(refused.value) and not provider.requests
    with pytest.raises(NotFound):
        client.batch("bad").status()


def test_submitting_again_spends_nothing_and_other_rows_are_a_conflict(submit, provider):
    provider.script(describe)
    first = submit(rows(3))
    first.wait(60)
    again = submit(rows(3))
    assert (first.created, again.created, again.wait(60).counts) == (True, False, {"success": 3})
    assert len(provider.requests) == 3
    with pytest.raises(Conflict):
        submit(rows(4))


def test_a_submission_cut_short_is_completed_by_the_next(submit, provider, monkeypatch):
    provider.script(describe)
    with monkeypatch.context() as patch:
        patch.setattr("redraft.service.tables.starting.pieces", lambda rows: [rows[:2]])
        status = submit(rows(5)).status()
    assert not status.done and sum(status.counts.values()) == 5
    assert submit(rows(5)).wait(60).counts == {"success": 5}
    assert called(provider) == [row["name"] for row in rows(5)]


def test_retrying_reruns_what_failed_but_not_what_passed_or_a_person_rejected(
    submit, client, provider
):
    recipe = {**RECIPE, "approval": {}}
    provider.script(lambda r: says.blocked() if name_in(r) == "item2" else describe(r))
    batch = submit(rows(4), recipe)
    batch.wait(60)
    approved, rejected, blocked, _waiting = batch.results()
    client.run(approved.run_id).approve()
    client.run(rejected.run_id).reject()
    provider.reset()
    provider.script(describe)
    status = submit(rows(4), recipe, retry_failed=True).wait(60)
    assert called(provider) == ["item2"]
    assert status.counts == {"success": 1, "denied": 1, "waiting": 2}
    assert client.get(blocked.run_id).reason == "policy"  # the first try stays in history


def test_a_cost_limit_bounds_the_batch_and_a_higher_one_resumes_it(submit, client, provider):
    provider.script(describe)
    price = client.submit(recipe=RECIPE, inputs={"name": "item"}).result(60).usage.cost_usd
    provider.reset()
    provider.script(describe)
    batch = submit(rows(40), max_cost_usd=price * 9.5)
    status = batch.wait(60)
    assert (status.stopped, status.counts) == ("cost", {"success": 10, "budget_exceeded": 30})
    assert status.cost_usd == pytest.approx(price * 10)
    assert submit(rows(40), max_cost_usd=price * 9.5).wait(60).stopped == "cost"
    assert len(provider.requests) == 10
    status = submit(rows(40), max_cost_usd=price * 100).wait(60)
    assert (status.stopped, status.counts) == (None, {"success": 40})
    assert called(provider) == sorted(row["name"] for row in rows(40))


@pytest.mark.parametrize(
    ("reply", "reason"), [(says.bad_key(), "credentials"), (says.daily_quota(), "quota")]
)
def test_a_bad_key_or_spent_quota_stops_the_batch_until_it_is_resumed(
    submit, provider, reply, reason
):
    provider.script(lambda r: describe(r) if name_in(r) == "item0" else reply)
    batch = submit(rows(80))
    assert batch.wait(60).stopped == reason
    assert len(provider.requests) <= 25  # those that the worker's 20 threads had begun
    reasons = [result.reason for result in batch.results()]
    assert set(reasons[1:]) == {reason}
    provider.reset()
    provider.script(describe)
    assert submit(rows(80)).wait(60).counts == {"success": 80}
    assert len(provider.requests) == reasons.count(reason)


@pytest.mark.parametrize("stop", ["pause", "cancel"])
def test_pausing_or_cancelling_lets_rows_under_way_finish_and_starts_no_more(
    submit, provider, stop
):
    gate = says.Gate()
    provider.script(lambda r: describe(r).held(gate))
    batch = submit(rows(50))
    gate.wait(10)
    getattr(batch, stop)()
    begun = batch.status().counts["running"]
    gate.release()
    rest = "queued" if stop == "pause" else "cancelled"
    until(lambda: batch.status().counts == {"success": begun, rest: 50 - begun})
    assert submit(rows(50)).wait(60).counts == {"success": 50}
    assert len(provider.requests) == 50


def test_rows_expire_with_their_batch_and_leave_no_key(fleet):
    fleet.provider.script(lambda r: says.fatal() if name_in(r) == "item1" else describe(r))
    fleet.worker(REDRAFT_RETENTION_DAYS=3 / 86_400)
    options = {"recipe": RECIPE, "batch_id": "brief"}
    fleet.client.submit_batch(rows(3), **options).wait(60)
    fleet.client.submit_batch(rows(3), retry_failed=True, **options)
    until(lambda: not fleet.redis.client.keys("*brief*"))
    assert not fleet.client.runs().runs and not fleet.client.batches().batches


def test_a_half_expired_batch_starts_afresh(fleet, monkeypatch):
    monkeypatch.setattr(stored, "CHUNK", 2)
    batch = fleet.client.submit_batch(rows(5), recipe=RECIPE, batch_id="old")
    for result in batch.results():
        fleet.client.run(result.run_id).cancel()
    fleet.client._store.batches.expire("old")
    again = fleet.client.submit_batch(rows(5), recipe=RECIPE, batch_id="old")
    assert (again.created, again.status().counts) == (True, {"queued": 5})


def test_a_row_being_refused_as_its_batch_is_resumed_runs_after_all(fleet, monkeypatch):
    def submit():
        return fleet.client.submit_batch(rows(1), recipe=RECIPE, batch_id="raced")

    def resumed_meanwhile(*arguments):
        submit()
        return stop_batch(*arguments)

    batch = submit()
    batch.cancel()
    monkeypatch.setattr("redraft.store.changes.stop_batch", resumed_meanwhile)
    runs = fleet.client._store.runs
    row = runs.load("raced:1")
    [step] = row.run.steps
    claim = Claim(step.id, step.ticket, 1, "a worker")
    runs.claim(row, claim, lease_seconds=15, reads=[], gate=None, released=False)
    assert (batch.status().counts, batch.status().stopped) == ({"running": 1}, None)


def test_a_page_of_batches_takes_as_few_round_trips_as_one(client, provider, monkeypatch):
    provider.script(describe)
    made = [client.submit_batch(rows(1), recipe=RECIPE, batch_id=uuid.uuid4().hex) for _ in "abc"]
    connection, sent = client._store.connection, []
    call = connection.call
    monkeypatch.setattr(connection, "call", lambda *each: sent.append(each[0]) or call(*each))
    listed = [batch.batch_id for batch in client.batches(limit=3).batches]
    assert listed == [batch.id for batch in reversed(made)] and "HGETALL" not in sent
