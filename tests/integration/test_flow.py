"""Whose turn it is: rate limits across workers, 429s, priorities and starvation."""

import pytest

from tests.conftest import Fleet
from tests.support.faults import ONE_CALL, assert_slots, hold_calls
from tests.support.provider import Gate, text, throttled, verdict
from tests.support.stack import until

CONFIG = """
[models.paced]
model = "gemini-paced"
requests_per_minute = 600
[models.wordy]
model = "gemini-wordy"
tokens_per_minute = 60_000
[models.terse]
model = "gemini-terse"
tokens_per_minute = 600
[models.rare]
model = "gemini-rare"
requests_per_minute = 0.1
"""


def fleet_of(workers, concurrency):
    @pytest.fixture(scope="module")
    def started(tmp_path_factory):
        made = Fleet(tmp_path_factory.mktemp("flow"))
        for _ in range(workers):
            made.worker(concurrency=concurrency, config=CONFIG, wait=False)
        for worker in made.workers:
            worker.wait_until_ready()
        yield made
        made.close()
        made.assert_no_internal_errors()

    return started


two_workers, one_worker = fleet_of(2, 2), fleet_of(1, 1)


@pytest.fixture
def pair(two_workers):
    two_workers.provider.reset()
    two_workers.provider.script(writer=["Done"])
    return two_workers


@pytest.fixture
def one_slot(one_worker):
    one_worker.provider.reset()
    return one_worker


def submit(fleet, count, task="Write", **options):
    return [fleet.client.submit(task, **{"recipe": ONE_CALL, **options}) for _ in range(count)]


def starts(runs):
    """When each step was let through, by Redis's clock."""
    events = [event for run in runs for event in run.events(timeout=60)]
    return sorted(event.at.timestamp() for event in events if event.type == "step.started")


def assert_paced(times, interval):
    # An event's time is taken just before its claim, which a busy machine can hold up.
    for span in (1, 5, len(times) - 1):
        gaps = [later - earlier for earlier, later in zip(times, times[span:], strict=False)]
        assert min(gaps) > span * interval - 0.3


def test_requests_are_paced_across_workers_under_any_name_of_the_model(pair):
    before = [len(worker.logs("step")) for worker in pair.workers]
    runs = submit(pair, 12, model="paced") + submit(pair, 12, model="gemini-paced")
    assert_paced(starts(runs), 0.1)
    assert {run.result().usage.model_calls for run in runs} == {1}
    assert len(pair.provider.requests) == 24
    assert all(len(w.logs("step")) > n for w, n in zip(pair.workers, before, strict=True))


def test_tokens_are_paced_by_what_calls_really_use(pair):
    pair.provider.script(writer=[text("Done", usage=(100, 100))])
    times = starts(submit(pair, 12, model="wordy"))
    assert times[-1] - times[0] > 10 * 0.2
    # The first call is reckoned at 1,000 tokens, here 100 s. Its true size must undo that wait.
    pair.provider.script(writer=[text("Done", usage=(1, 1)).after(0.3)])
    assert {run.result(60).status for run in submit(pair, 3, model="terse")} == {"success"}


def test_waiting_for_the_limit_holds_no_slot_and_costs_no_step(pair):
    assert submit(pair, 1, model="rare")[0].result(60).status == "success"
    waiting = submit(pair, 10, model="rare", limits={"max_steps": 1})
    until(lambda: pair.client.status().queues["rate_limited"] == 10)
    assert_slots(pair, 4)
    assert {run.cancel().usage.model_calls for run in waiting} == {0}
    assert not any(pair.client.status().queues.values())


def test_a_429_pauses_that_model_for_the_fleet_and_is_charged_to_no_limit(pair):
    pair.provider.script(writer=[throttled(3), "Done"])
    [first] = submit(pair, 1, model="gemini-busy", limits={"max_steps": 1, "max_attempts": 1})
    next(event for event in first.events(timeout=60) if event.type == "step.failed")
    later = submit(pair, 25, model="gemini-busy")
    [other] = submit(pair, 1)
    results = [run.result(60) for run in (first, *later, other)]
    assert {(result.status, result.usage.model_calls) for result in results} == {("success", 1)}
    refused, *rest = [call.at for call in pair.provider.requests if call.model == "gemini-busy"]
    assert len(rest) == 26 and min(rest) >= refused + 2.95
    assert pair.provider.requests[1].model != "gemini-busy"


def order_of_calls(fleet, names):
    return [next(n for n in names if n in call.text) for call in fleet.provider.requests]


@pytest.mark.parametrize("model", [None, "paced"])
def test_interactive_goes_first_then_runs_under_way_then_new_ones(one_slot, model):
    gate = Gate()
    one_slot.provider.script(writer=[text("Draft").held(gate), "Draft"], critic=[verdict(9)])
    rows = [f"Row {letter}." for letter in "ABCDEFGHIJ"]
    batch = one_slot.client.submit_batch([{"task": row} for row in rows], model=model)
    gate.wait()
    [urgent] = submit(one_slot, 1, "Urgent", recipe="write", model=model)
    gate.release()
    assert batch.wait(60).counts["success"] == 10 and urgent.result(60).status == "success"
    order = order_of_calls(one_slot, [*rows, "Urgent"])
    # Under pacing, the step that already holds the next turn keeps it.
    assert order[: 5 if model else 3].count("Urgent") == 2
    assert order[: 6 if model else 4].count("Row A.") == 2
    under_way = [sum(order[:n].count(row) == 1 for row in rows) for n in range(len(order))]
    assert max(under_way) <= (3 if model else 1)


@pytest.mark.parametrize("model", [None, "paced"])
def test_batch_work_gets_a_turn_under_a_flood_of_interactive_runs(one_slot, model):
    _, gate = hold_calls(one_slot, 1)
    runs = submit(one_slot, 1, "Patient", priority="batch", model=model)
    runs += submit(one_slot, 35, "Urgent", model=model)
    gate.release()
    assert {run.result(60).status for run in runs} == {"success"}
    assert 0 < order_of_calls(one_slot, ["Patient", "Urgent", "Wait"]).index("Patient") < 30
