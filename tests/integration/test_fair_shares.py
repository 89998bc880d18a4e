"""Nobody starves: not behind a big batch, a receiver that hangs, or long texts being checked."""

import os
import re
from contextlib import closing

import pytest

from tests.conftest import ROOT, Fleet
from tests.support import provider as says
from tests.support.faults import ONE_CALL, hold_calls
from tests.support.receiver import SECRET, Receiver
from tests.support.stack import until

SLOTS = 6
PLUGIN = """
import time
from redraft.checks import CheckType, Unmet

checking = []

class Alone(CheckType):
    def describe(self):
        return "Be long."

    def run(self, text):
        checking.append(text)
        time.sleep(0.05)
        crowd = len(checking)
        checking.pop()
        return Unmet("checked beside another") if crowd > 1 else None
"""


@pytest.fixture(scope="module")
def receivers():
    with closing(Receiver()) as first, closing(Receiver()) as second:
        yield first, second


@pytest.fixture(scope="module")
def started(tmp_path_factory, receivers):
    site = tmp_path_factory.mktemp("site")
    (site / "house.py").write_text(PLUGIN)
    (site / "house-1.dist-info").mkdir()
    (site / "house-1.dist-info/METADATA").write_text("Name: house\nVersion: 1\n")
    (site / "house-1.dist-info/entry_points.txt").write_text("[redraft.checks]\nalone=house:Alone")
    fleet = Fleet(tmp_path_factory.mktemp("shares"))
    fleet.worker(
        concurrency=SLOTS,
        PYTHONPATH=os.pathsep.join([str(site), str(ROOT)]),
        REDRAFT_WEBHOOK_HOSTS=",".join(each.host for each in receivers),
        REDRAFT_WEBHOOK_SECRET=SECRET,
    )
    yield fleet
    fleet.close()
    fleet.assert_no_internal_errors()


@pytest.fixture
def one(started):
    started.provider.reset()
    return started


def rows(count, name="Row"):
    return [{"task": f"{name} {n}."} for n in range(count)]


def test_a_small_batch_waits_behind_only_a_few_rows_of_a_big_one(one):
    _, gate = hold_calls(one, SLOTS)
    big = one.client.submit_batch(rows(60, "Big"), recipe=ONE_CALL)
    until(lambda: one.client.status().queues["new_batch"] == 60)
    small = one.client.submit_batch(rows(5, "Small"), recipe=ONE_CALL)
    until(lambda: one.client.status().queues["new_batch"] == 65)
    gate.release()
    assert small.wait(60).counts == {"success": 5} and big.wait(60).counts == {"success": 60}
    order = ["Small" in request.text for request in one.provider.requests[SLOTS:]]
    assert sum(order[: 15 + SLOTS]) == 5


@pytest.mark.parametrize("failure", [says.fatal(), says.http_error(500)], ids=["400", "500"])
def test_a_first_row_that_fails_at_no_cost_is_no_guide_to_what_rows_cost(one, failure):
    def reply(request):
        if re.search(r"Row 0\.", request.text):
            return failure
        return (says.verdict(9) if request.role == "critic" else says.text("Fine")).after(0.05)

    one.provider.script(reply)
    price = one.client.submit("Write").result(60).usage.cost_usd
    options = {"max_cost_usd": 5.1 * price, "limits": {"max_attempts": 2}}
    status = one.client.submit_batch(rows(30), **options).wait(60)
    assert (status.stopped, status.counts["success"]) == ("cost", 5)
    assert status.cost_usd <= 5.51 * price


def test_long_texts_are_checked_one_at_a_time(one):
    gate = says.Gate()
    one.provider.script(writer=[says.text("word " * 3_000).held(gate)])
    options = {"checks": [{"type": "alone"}], "limits": {"max_iterations": 1}}
    runs = [one.client.submit("Write", recipe={"clean": False}, **options) for _ in range(4)]
    gate.wait(4)
    gate.release()
    options["draft"] = "word " * 3_000
    runs += [one.client.submit("Judge", recipe={"clean": False}, **options) for _ in range(4)]
    assert {run.result(60).status for run in runs} == {"success"}


def test_webhooks_queue_behind_interactive_steps(one, receivers):
    _, gate = hold_calls(one, SLOTS)
    url = receivers[1].url("/queued")
    for _ in range(3):
        one.client.submit("Write", recipe=ONE_CALL, webhook_url=url).cancel()
    assert one.client.status().queues["under_way"] == 3
    gate.release()
    assert len(receivers[1].at("/queued", 3)) == 3


def test_a_receiver_that_hangs_leaves_slots_for_runs_and_for_other_receivers(one, receivers):
    hangs, works = receivers
    one.provider.script(writer=["Done"])
    url = hangs.url("/hook", "drip")
    batch = one.client.submit_batch(rows(30), recipe=ONE_CALL, webhook_url=url)
    assert batch.wait(60).counts == {"success": 30}
    one.client.submit("Write", recipe=ONE_CALL, webhook_url=works.url("/hook"))
    works.at("/hook", 1)
    _, gate = hold_calls(one, SLOTS - 1)
    gate.release()
    # One at a time, each for the 15 s that it is given.
    times = [post.at for post in hangs.at("/hook", 1)]
    assert all(later - times[0] > 10 for later in times[1:])
