"""A model that fails across the fleet: waiting it out, giving up, and falling back.

Each test has models of its own, since a model's health outlasts a test.
"""

import re
import time
from collections import Counter
from itertools import pairwise

import pytest

from redraft import SettingsError
from redraft.settings import load_settings
from tests.conftest import Fleet
from tests.support import provider as says
from tests.support.faults import ONE_CALL
from tests.support.files import image, sent
from tests.support.provider_wire import SIGNATURE
from tests.support.stack import free_port, until

PRICES = "prices = {input = 1, output = 1}"
PATIENT = f"""
allowed_models = ["gemini-4-hydrogen", "gemini-down", "gemini-choosy", "gemini-blip",
    "gemini-slow", "typo", "main", "agent", "spent", "frugal", "lost", "spare", "unpriced",
    "seeing", "blind", "barred", "gemini-broken", "cheap"]
[models.typo]
model = "openai:typo"
base_url = "http://127.0.0.1:{free_port()}/v1"
[models.lost]
model = "openai:lost"
base_url = "http://127.0.0.1:{free_port()}/v1"
fallback = ["spare"]
[models.main]
model = "gemini-main"
fallback = ["forbidden", "spare"]
[models.agent]
model = "gemini-agent"
fallback = ["spare"]
[models.spent]
model = "gemini-spent"
fallback = ["spare"]
[models.barred]
model = "gemini-barred"
fallback = ["spare"]
[models.frugal]
model = "gemini-frugal"
{PRICES}
fallback = ["unpriced", "spare"]
[models.cheap]
model = "gemini-cheap"
prices = {{input = 0.02, output = 0.02}}
fallback = ["spare"]
[models.seeing]
model = "gemini-seeing"
fallback = ["blind", "spare"]
[models.blind]
model = "openai:blind"
attachments = []
[models.spare]
attachments = ["image"]
model = "openai:spare"
{PRICES}
[models.unpriced]
model = "openai:unpriced"
[models.forbidden]
model = "openai:forbidden"
"""


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    made = Fleet(tmp_path_factory.mktemp("outages"))
    for _ in range(2):
        made.worker(concurrency=4, config=PATIENT, wait=False)
    for worker in made.workers:
        worker.wait_until_ready()
    yield made
    made.close()
    made.assert_no_internal_errors()


@pytest.fixture
def pair(started):
    started.provider.reset()
    return started


def rows(count):
    return [{"task": f"Row {n}."} for n in range(count)]


def row_of(request):
    return int(re.search(r"Row (\d+)\.", request.text)[1])


def failing(provider, reply=None, otherwise=lambda request: f"By {request.model}"):
    """Returns a set. While a model's name is in it, that model gives the reply."""
    down = set()
    provider.script(lambda r: (reply or says.http_error()) if r.model in down else otherwise(r))
    return down


def delay_of(run, cause):
    return until(lambda: (found := run.wait(0).delayed) and found.cause == cause and found)


def test_an_outage_is_waited_out_with_one_probe_at_a_time_and_no_attempts(pair):
    client, provider = pair.client, pair.provider
    down = failing(provider, says.http_error().after(0.1))
    down.add("gemini-down")
    options = {"recipe": ONE_CALL, "model": "gemini-down"}
    batch = client.submit_batch(rows(40), **options)
    assert "overloaded" in until(lambda: batch.status().delayed).detail
    urgent = client.submit("Urgent", limits={"max_attempts": 1, "max_steps": 1}, **options)
    assert "gemini-down is failing" in delay_of(urgent, "outage").detail
    assert client.run(f"{batch.id}:40").get().delayed.cause == "outage"
    status = client.status()
    assert status.queues["outage"] and "gemini-down has been failing" in status.outages[0]
    assert client.submit("Another model", recipe=ONE_CALL).result(60).status == "success"

    until(lambda: not pair.redis.client.zcard("redraft:leases"))  # calls from before it was known
    before = len(provider.requests)
    probes = provider.wait_for(before + 3)[before:]
    assert all(later.at > earlier.answered_at + 0.2 for earlier, later in pairwise(probes))
    down.clear()
    before = len(provider.requests)
    assert batch.wait(60).counts == {"success": 40} and batch.status().delayed is None
    result = urgent.result(60)
    assert (result.status, result.usage.model_calls, result.delayed) == ("success", 1, None)
    # Only the failures from before the outage was known were counted.
    assert sum(each.usage.model_calls for each in batch.results()) <= 40 + 4
    assert provider.requests[before + 12].at - provider.requests[before].at > 0.8, "no ramp"


def test_one_run_alone_waits_out_resets_from_a_server_that_has_answered(pair):
    pair.provider.script(writer=["Warm", *[says.reset()] * 4, "Back"])
    for output in ("Warm", "Back"):
        result = pair.client.submit("Write", recipe=ONE_CALL, model="gemini-blip").result(60)
        assert result.output == output
    assert result.usage.model_calls == 3


def test_rows_that_fail_while_others_succeed_end_after_max_attempts(pair):
    bad = (0, 7, 23)
    pair.provider.script(lambda r: says.http_error(500) if row_of(r) in bad else "Fine")
    options = {"recipe": ONE_CALL, "model": "gemini-choosy", "limits": {"max_attempts": 3}}
    batch = pair.client.submit_batch(rows(24), **options)
    status = batch.wait(60)
    assert (status.counts, status.stopped) == ({"success": 21, "failed": 3}, None)
    calls = Counter(map(row_of, pair.provider.requests))
    assert [calls[n] for n in bad] == [3, 3, 3]


@pytest.mark.parametrize("reply", [says.http_error(500), says.reset()], ids=["500", "reset"])
def test_many_rows_that_always_fail_are_no_outage(pair, reply):
    pair.provider.script(lambda request: reply if "Row" in request.text else "Fine")
    options = {"recipe": ONE_CALL, "model": "gemini-choosy", "limits": {"max_attempts": 2}}
    assert pair.client.submit("Before", **options).result(60).output == "Fine"
    batch = pair.client.submit_batch(rows(15), **options)
    status = batch.wait(60)
    assert (status.counts, status.stopped) == ({"failed": 15}, None)
    assert all("attempt 2 of 2" in result.error for result in batch.results())
    assert sum("Row" in request.text for request in pair.provider.requests) == 15 * 2


def test_an_outage_of_500s_fails_no_run_and_bad_rows_do_not_prolong_it(pair):
    down = failing(
        pair.provider,
        says.http_error(500),
        lambda request: says.http_error(500) if "Row" in request.text else "Fine",
    )
    down.add("gemini-broken")
    options = {"recipe": ONE_CALL, "model": "gemini-broken", "limits": {"max_attempts": 2}}
    bad = pair.client.submit_batch(rows(8), **options)
    until(lambda: bad.status().delayed)
    good = pair.client.submit("Good", **options | {"limits": {"max_attempts": 1}})
    pair.provider.wait_for(len(pair.provider.requests) + 4)
    down.clear()
    assert (good.result(60).output, bad.wait(60).counts) == ("Fine", {"failed": 8})


def test_a_mistyped_address_uses_its_attempts_and_is_never_waited_for(pair):
    options = {"recipe": ONE_CALL, "model": "typo", "limits": {"max_attempts": 2}}
    batch = pair.client.submit_batch(rows(8), **options)
    assert batch.wait(60).counts == {"failed": 8}
    for result in batch.results():
        assert "attempt 2 of 2" in result.error and "connection" in result.error


def test_past_the_limit_a_run_fails_with_the_cause_and_a_batch_stops_until_resumed(fleet):
    fleet.worker(REDRAFT_OUTAGE_SECONDS=2)
    down = failing(fleet.provider)
    down.add("gemini-4-hydrogen")
    run = fleet.client.submit("Urgent", recipe=ONE_CALL)
    options = {"recipe": ONE_CALL, "batch_id": "rows"}
    status = fleet.client.submit_batch(rows(60), **options).wait(60)
    assert (status.stopped, status.counts) == ("outage", {"failed": 60})
    assert len(fleet.provider.requests) < 30
    result = run.result(60)
    assert (result.status, result.reason) == ("failed", "retries_exhausted")
    assert "has been failing for" in result.error and "overloaded" in result.error
    down.clear()
    status = fleet.client.submit_batch(rows(60), **options).wait(60)
    assert (status.stopped, status.counts) == (None, {"success": 60})


def answered_by(pair, model, **options):
    return pair.client.submit("Write", recipe=ONE_CALL, model=model, **options).result(60).output


def test_an_allowed_fallback_takes_over_and_hands_back_but_never_gets_a_safety_block(pair):
    down = failing(pair.provider)
    down.add("gemini-main")
    batch = pair.client.submit_batch(rows(30), recipe=ONE_CALL, model="main")
    assert batch.wait(60).counts == {"success": 30}
    assert {result.output for result in batch.results()} == {"By spare"}
    assert sum(request.model == "gemini-main" for request in pair.provider.requests) < 25

    down.add("spare")  # with both down it waits, and goes to whichever returns
    run = pair.client.submit("Write", recipe=ONE_CALL, model="main")
    delay_of(run, "outage")
    down.remove("spare")
    assert run.result(60).output == "By spare"

    down.clear()
    until(lambda: answered_by(pair, "main") == "By gemini-main")
    pair.provider.reset()
    pair.provider.script(writer=[says.blocked()])
    assert pair.client.submit("Write", model="main").result(60).reason == "policy"
    assert [request.model for request in pair.provider.requests] == ["gemini-main"]


def test_a_fallback_covers_a_spent_quota_until_its_own_is_spent(pair):
    down = failing(pair.provider, says.daily_quota())
    down.add("gemini-spent")
    assert answered_by(pair, "spent", limits={"max_attempts": 1}) == "By spare"
    assert [request.model for request in pair.provider.requests] == ["gemini-spent", "spare"]
    down.add("spare")
    assert pair.client.submit("Write", model="spent").result(60).reason == "quota"
    down.clear()
    assert answered_by(pair, "spare") == "By spare"
    until(lambda: answered_by(pair, "spent") == "By gemini-spent")


def test_a_fallback_covers_an_account_that_is_not_served(pair):
    failing(pair.provider, says.finish("PUP_LIMITED_DISABLED")).add("gemini-barred")
    assert answered_by(pair, "barred", limits={"max_attempts": 1}) == "By spare"


def test_a_fallback_covers_a_server_that_was_never_reached(pair):
    failing(pair.provider)
    # A row by itself, too little evidence to make a batch wait, is enough to try the fallback.
    batch = pair.client.submit_batch(rows(1), recipe=ONE_CALL, model="lost")
    assert batch.wait(60).counts == {"success": 1}
    assert answered_by(pair, "lost") == "By spare"


def test_a_fallback_that_cannot_read_the_attachments_is_passed_over(pair):
    pair.provider.script(lambda r: says.daily_quota() if r.model == "gemini-seeing" else r.model)
    options = {"recipe": ONE_CALL, "model": "seeing"}
    with_file = pair.client.submit("Hello", attachments=[sent("a.png", image())], **options)
    assert with_file.result(60).output == "spare"
    assert pair.provider.requests[-1].files == [("image/png", image())]
    assert pair.client.submit("Hello", **options).result(60).output == "blind"


def test_under_a_cost_limit_a_fallback_with_no_price_is_passed_over(pair):
    failing(pair.provider, says.daily_quota()).add("gemini-frugal")
    assert answered_by(pair, "frugal") == "By unpriced"
    assert answered_by(pair, "frugal", limits={"max_cost_usd": 1}) == "By spare"
    batch = pair.client.submit_batch(rows(2), recipe=ONE_CALL, model="frugal", max_cost_usd=1)
    assert batch.wait(60).cost_usd == pytest.approx(2 * 15e-6)


def test_a_batchs_limit_holds_at_the_price_of_a_dearer_fallback(pair):
    def reply(request):
        spent = request.model == "gemini-cheap" and row_of(request) >= 4
        return says.daily_quota() if spent else says.text("Done").after(0.2)

    pair.provider.script(reply)
    dear = 15e-6  # fifty times the usual call
    options = {"recipe": ONE_CALL, "model": "cheap", "max_cost_usd": 2.5 * dear}
    status = pair.client.submit_batch(rows(30), **options).wait(60)
    assert status.stopped == "cost" and status.cost_usd < 3.5 * dear
    assert not pair.redis.client.keys("redraft:batch-calls:*")


def test_rows_with_no_cost_limit_are_called_at_once(pair):
    gate = says.Gate()
    pair.provider.script(writer=[says.text("Done").held(gate)])
    batch = pair.client.submit_batch(rows(12), recipe=ONE_CALL)
    gate.wait(8)
    gate.release()
    assert batch.wait(60).counts == {"success": 12}


def test_calls_that_wait_for_a_batchs_first_price_are_not_taken_for_lost(pair):
    gate = says.Gate()
    pair.provider.script(writer=["Done"], critic=[says.verdict(9).held(gate)])
    recipe = {"critics": [{"name": name, "model": "spare"} for name in "abc"]}
    batch = pair.client.submit_batch(rows(2), recipe=recipe, max_cost_usd=1)
    gate.wait()
    lost = [len(worker.logs("republished")) for worker in pair.workers]
    time.sleep(3)  # more than two searches for lost messages
    assert (gate.arrived, [len(w.logs("republished")) for w in pair.workers]) == (1, lost)
    gate.release()
    assert batch.wait(60).counts == {"success": 2}


def test_a_tool_exchange_passes_to_the_other_provider_and_back(pair):
    def converse(request):
        asked = len(request.tool_results)
        return says.call("ask_person", question=f"Q{asked}?") if asked < 2 else "Done"

    down = failing(pair.provider, says.daily_quota(), converse)
    run = pair.client.submit("Write", recipe={"writer": {"can_ask": True}}, model="agent")
    assert run.wait(60).waiting.text == "Q0?"
    down.add("gemini-agent")
    run.answer("First answer")
    assert run.wait(60).waiting.text == "Q1?"
    taken_over = pair.provider.requests[-1]
    assert taken_over.model == "spare" and taken_over.tool_results == ["First answer"]
    down.clear()
    until(lambda: pair.client._store.gates.outages(["gemini-agent"])[0].idle >= 0)
    run.answer("Second answer")
    assert run.result(60).output == "Done"
    last = pair.provider.requests[-1]
    assert (last.model, last.tool_results) == ("gemini-agent", ["First answer", "Second answer"])
    parts = [part for turn in last.body["contents"] for part in turn["parts"]]
    assert [part["thoughtSignature"] for part in parts if "functionCall" in part] == [
        SIGNATURE.replace("+", "-").replace("/", "_"),
        "skip_thought_signature_validator",
    ]


def test_a_run_held_by_a_429_says_so_and_not_that_it_needs_a_worker(pair):
    pair.provider.script(writer=[says.throttled(600)])
    run = pair.client.submit("Write", recipe=ONE_CALL, model="gemini-slow")
    assert "gemini-slow" in delay_of(run, "rate_limit").detail
    assert pair.client.runs("running").runs[0].delayed.cause == "rate_limit"
    assert run.cancel().delayed is None


def test_a_run_says_when_there_is_no_worker_and_a_row_when_its_batch_is_paused(fleet):
    run = fleet.client.submit("Write")
    assert run.wait(0).delayed.model_dump() == {"cause": "worker", "detail": "no worker is running"}
    batch = fleet.client.submit_batch(rows(20))
    batch.pause()
    assert list(batch.results())[-1].delayed.cause == "batch"


@pytest.mark.parametrize("name", ["a", "gemini-3.5-flash"])
def test_a_fallback_must_be_another_alias(tmp_path, name):
    config = f'[models.a]\nmodel = "gemini-x"\nfallback = ["{name}"]\n[models.b]\nmodel = "local"'
    (tmp_path / "redraft.toml").write_text(config)
    with pytest.raises(SettingsError, match=rf"fallback has '{name}'.* another alias \(b\)"):
        load_settings({})
