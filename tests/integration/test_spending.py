"""Limits on a run, the operator's ceilings, and what a provider's refusals lead to."""

from itertools import count, pairwise

import pytest

from redraft import InvalidRequest
from redraft.store import keys
from redraft.store.inbox import message_of
from tests.support import provider as scripted
from tests.support.faults import ONE_CALL
from tests.support.provider import Gate, text, verdict
from tests.support.stack import until


def never_passes(provider, **options):
    numbers, scores = count(1), count(1)
    provider.script(
        writer=[lambda _: text(f"Draft {next(numbers)}", **options)],
        critic=[lambda _: verdict(next(scores), **options)],
    )


def test_max_tokens_stops_before_the_next_call_and_keeps_the_best_draft(client, provider):
    never_passes(provider, usage=(60, 40))
    result = client.submit("Write", limits={"max_tokens": 250}).result(60)
    assert (result.status, result.reason) == ("budget_exceeded", "tokens")
    assert result.usage.input_tokens + result.usage.output_tokens == 300
    assert len(provider.requests) == 3 and result.output == "Draft 1"


def test_the_largest_overshoot_is_one_call_for_each_critic(client, provider):
    gate = Gate()
    provider.script(
        writer=[text("Draft", usage=(60, 39))], critic=[verdict(3, usage=(60, 40)).held(gate)]
    )
    recipe = {**ONE_CALL, "critics": [{"name": name} for name in "abc"]}
    run = client.submit("Write", recipe=recipe, limits={"max_tokens": 100})
    gate.wait(3)
    gate.release()
    result = run.result(60)
    assert (result.reason, result.usage.model_calls) == ("tokens", 4)
    assert result.usage.input_tokens + result.usage.output_tokens == 99 + 3 * 100


def test_max_cost_stops_before_the_next_call(client, provider):
    never_passes(provider, usage=(10_000, 10_000))
    one = client.submit("Write", recipe=ONE_CALL).result(60).usage.cost_usd
    result = client.submit("Write", limits={"max_cost_usd": 2.5 * one}).result(60)
    assert (result.status, result.reason) == ("budget_exceeded", "cost")
    assert result.usage.cost_usd == pytest.approx(3 * one)
    assert len(provider.requests) == 1 + 3


def test_a_cost_limit_on_a_model_with_no_price_is_refused_before_any_call(client, provider):
    with pytest.raises(InvalidRequest, match="price of openai:homemade is not known"):
        client.submit("Write", model="openai:homemade", limits={"max_cost_usd": 1})
    assert not provider.requests


def test_the_deadline_ends_a_run_in_mid_call_and_the_late_answer_is_only_billed(client, provider):
    gate = Gate()
    provider.script(writer=[text("Late").held(gate)], critic=[verdict(9)])
    run = client.submit("Write", limits={"deadline_seconds": 2})
    gate.wait()
    result = run.result(60)
    assert (result.status, result.reason) == ("budget_exceeded", "deadline")
    gate.release()
    until(lambda: run.get().usage.output_tokens == 5)
    assert run.get().output is None and len(provider.requests) == 1


@pytest.mark.parametrize("model", [None, "openai:gpt-4o"])
@pytest.mark.parametrize(
    ("refusal", "reason"),
    [("daily_quota", "quota"), ("no_credit", "quota"), ("bad_key", "credentials")],
)
def test_what_waiting_cannot_fix_blocks_the_run_at_once(client, provider, model, refusal, reason):
    provider.script(writer=["Draft"], critic=[getattr(scripted, refusal)()])
    result = client.submit("Write", model=model).result(60)
    assert (result.status, result.reason, result.output) == ("blocked", reason, "Draft")
    assert len(provider.requests) == 2
    assert scripted.KEY not in result.model_dump_json()


def test_errors_resets_and_timeouts_back_off_with_jitter_and_hold_no_slot(fleet):
    fleet.worker(concurrency=3, REDRAFT_CALL_TIMEOUT_SECONDS=2)
    provider, calls = fleet.provider, {}
    faults = {"reset": scripted.reset(), "dripped": text("Slow").dripped(0.5)}

    def reply(request):
        name = task_of(request)
        calls.setdefault(name, []).append(request.at)
        failures = 1 if name in faults else 2
        return faults.get(name, scripted.http_error()) if len(calls[name]) <= failures else "Done"

    def task_of(request):
        return next(name for name in names if f"Case {name}." in request.text)

    names = [*faults, *map(str, range(8))]
    provider.script(reply)
    runs = [  # each on a model of its own, or so many failures would be an outage
        fleet.client.submit(f"Case {name}.", recipe=ONE_CALL, run_id=name, model=f"gemini-{name}")
        for name in names
    ]
    due = {}

    def more_wait_than_there_are_slots():
        found = fleet.redis.client.zrange(keys.DUE, 0, -1, withscores=True)
        steps = {message_of(member): at for member, at in found}
        due.update({step.run_id: at for step, at in steps.items() if step.ticket == 1})
        return len(found) > 3 and len(due) > 3

    until(more_wait_than_there_are_slots)
    assert {run.result(60).status for run in runs} == {"success"}
    assert [run.get().usage.model_calls for run in runs] == [2, 2, *[3] * 8]
    for name in names[2:]:
        first, second = (later - earlier for earlier, later in pairwise(calls[name]))
        assert first >= 0.5 and second >= 1
    waits = [
        due[run.id] - next(e.at for e in run.events() if e.type == "step.failed").timestamp()
        for run in runs
        if run.id in due
    ]
    assert 0.49 < min(waits) < max(waits) - 0.01 < 1


CEILINGS = """
allowed_models = ["gemini-4-hydrogen", "openai:homemade"]
[ceilings]
max_iterations = 2
max_cost_usd = 5
"""


def test_ceilings_and_allowed_models_hold_at_submit_and_again_on_the_worker(fleet):
    client = fleet.client
    never_passes(fleet.provider)
    # No worker has published its settings yet, so these get past the client.
    forbidden = client.submit("Write", model="gemini-2.5-pro")
    unpriced = client.submit("Write", model="openai:homemade")
    greedy = client.submit("Write", limits={"max_iterations": 50})
    fleet.worker(config=CEILINGS, REDRAFT_HANDOVER_SECONDS=0.1)
    for run, said in ((forbidden, "not allowed here"), (unpriced, "is not known")):
        result = run.result(60)
        assert (result.status, result.reason) == ("failed", "invalid_request")
        assert said in result.error and result.usage.model_calls == 0
    assert (greedy.result(60).reason, greedy.result().iterations) == ("iterations", 2)
    assert len(fleet.provider.requests) == 4

    sly = {**ONE_CALL, "critics": [{"model": "gemini-2.5-pro"}]}
    for request, said in (
        ({"model": "gemini-2.5-pro"}, "not allowed here"),
        ({"recipe": sly}, "not allowed here"),
        ({"model": "openai:homemade"}, "is not known"),
        ({"limits": {"max_iterations": 3}}, "3 is above the operator's ceiling of 2"),
        ({"limits": {"max_cost_usd": 6}}, "6 is above the operator's ceiling of 5"),
    ):
        with pytest.raises(InvalidRequest, match=said):
            client.submit("Write", **request)
    # A recipe's own value, and a limit that is lifted, are lowered to the ceiling.
    lifted = client.submit("Write", limits={"max_cost_usd": None})
    assert lifted.result(60).iterations == 2
    assert '"max_cost_usd":5' in fleet.redis.client.hget(keys.run(lifted.id), "state").decode()
