"""`approval.max_wrong` on real workers. At a limit of 30%, 11 flawless verdicts earn trust."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from benchmarks.trust import review
from redraft import Conflict, InvalidRequest
from redraft.dispatcher import signals
from redraft.schemas.request import Reply
from tests.support import provider as says
from tests.support.keyspace import holders
from tests.support.stack import until

TO_TRUST = 11


class Desk:
    """One recipe's texts, and its evidence."""

    def __init__(self, client, name):
        self.client, self.name = client, name

    def recipe(self, prompt="Write.", **approval):
        approval = {"max_wrong": 0.3, "spot_check": 0, **approval}
        return {"name": self.name, "writer": {"instructions": prompt}, "approval": approval}

    def write(self, count=1, task="Confidential", **options):
        """One after another, so that their order is known."""
        runs = []
        for _ in range(count):
            runs.append(self.client.submit(task, recipe=self.recipe(**options)))
            runs[-1].wait(60)
        return runs

    def earn(self, **options):
        for run in self.write(TO_TRUST, **options):
            run.approve()

    @property
    def now(self):
        return self.client.trust(self.name).versions[0]


@pytest.fixture
def desk(client, provider, request):
    provider.script(
        lambda r: says.text("A kettle.", model="rerouted" if "Else" in r.text else None)
    )
    return Desk(client, request.node.name)


def statuses(runs):
    return [run.get().status for run in runs]


def test_texts_wait_until_trust_is_earned_and_wait_again_when_it_ends(desk, shared):
    early = desk.write(TO_TRUST + 2)
    assert (desk.now.state, desk.now.needed, desk.now.waiting) == ("earning", TO_TRUST, 13)
    assert early[0].get().briefing.why == "earning"
    for run in early[1:TO_TRUST]:
        run.approve()
    assert (desk.now.reviewed, desk.now.counted) == (TO_TRUST - 1, 0)  # the first was skipped
    early[0].approve()
    assert [run.get().approved_by for run in early[-3:]] == ["person", "judges", "judges"]
    assert desk.now.state == "trusted" and desk.now.wrong_at_most <= 0.3

    [unread] = desk.write()
    assert "run.waiting" not in [event.type for event in unread.events()]
    checks = desk.write(4, spot_check=1)
    assert checks[0].get().briefing.why == "spot_check"
    for run in checks:
        run.reject()
    assert statuses(desk.write()) == ["waiting"]
    now = desk.now
    assert now.recall.run_ids == [run.id for run in (*early[-2:], unread)]
    assert (now.state, now.counted, now.wrong_at_most) == ("earning", 0, 1)
    assert (now.passed, now.reviewed, now.wrong, now.released, now.waiting) == (19, 15, 4, 3, 1)

    for run in (*early, unread, *checks):
        run.delete()
    assert desk.now == now
    assert not [key for key in holders(shared, "Confidential") if "trust" in str(key)]


def test_texts_wait_behind_unanswered_spot_checks_and_go_as_the_answers_come(desk):
    desk.earn()
    first, ahead, second, behind = (
        desk.write(spot_check=share, max_unanswered=2)[0] for share in (1, 0, 1, 0)
    )
    assert statuses([ahead, behind]) == ["success", "waiting"]
    assert (behind.get().briefing.why, desk.now.unanswered) == ("held", 2)
    second.approve()
    assert statuses([first, behind]) == ["waiting", "success"]


def test_another_prompt_or_model_starts_its_own_evidence_and_another_limit_shares_it(desk):
    desk.earn(max_wrong=None)
    assert (desk.now.state, desk.now.max_wrong) == ("measuring", None)
    assert desk.write()[0].result(60).approved_by == "judges"
    assert len(desk.client.trust(desk.name).versions) == 1

    others = [*desk.write(max_wrong=0.05), *desk.write(prompt="New."), *desk.write(task="Else")]
    assert desk.write()[0].result(60).approved_by == "judges"
    assert statuses(others) == ["waiting"] * 3
    until(lambda: sum(v.counted for v in desk.client.trust(desk.name).versions) == 2 * TO_TRUST)
    rerouted, reworded, *_ = versions = desk.client.trust(desk.name).versions
    assert [v.reviewed for v in versions] == [0, 0, TO_TRUST, TO_TRUST]
    assert rerouted.models == ["rerouted"] and rerouted.recipe_version != reworded.recipe_version


def test_a_verdict_counts_once_with_two_editors_and_if_its_process_dies_before_counting(desk):
    *runs, last, held = desk.write(TO_TRUST + 1)

    def approve(run):
        with suppress(Conflict):
            run.approve()

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(approve, [run for run in runs for _ in range(2)]))
    store = desk.client._store
    stored = store.runs.load(last.id)
    store.runs.apply(stored, signals.Replied(Reply(wait_id=stored.run.wait.id, action="approve")))
    assert held.result(60).approved_by == "judges"
    assert (desk.now.reviewed, desk.now.counted, desk.now.waiting) == (TO_TRUST, TO_TRUST, 0)


def test_an_expired_review_is_no_verdict(desk):
    [run] = desk.write(timeout_seconds=0.05)
    assert run.result(60).reason == "wait_expired"
    desk.earn()
    assert (desk.now.state, desk.now.reviewed, desk.now.wrong) == ("trusted", TO_TRUST, 0)


def test_rows_whose_review_expired_earn_trust_and_are_released_the_next_day(desk, provider):
    rows, client = [{"task": f"Row {n}"} for n in range(TO_TRUST + 3)], desk.client
    monday = client.submit_batch(rows, recipe=desk.recipe(timeout_seconds=0.05))
    until(lambda: monday.status().counts == {"blocked": len(rows)})
    tuesday = client.submit_batch(rows, recipe=desk.recipe(), previous=monday.id)
    assert review(client, tuesday) == TO_TRUST
    assert (desk.now.released, len(provider.requests)) == (3, len(rows))


def test_a_table_whose_last_third_is_bad_releases_nothing(desk, provider):
    provider.script(lambda request: "A bad one." if "Hard" in request.text else "A good one.")
    rows = [{"task": f"{'Easy' if n < 60 else 'Hard'} {n}"} for n in range(90)]
    recipe = desk.recipe(max_wrong=0.1)  # its first 38 rows alone would earn trust
    assert (
        review(desk.client, desk.client.submit_batch(rows, recipe=recipe, batch_id="sorted")) == 90
    )
    assert (desk.now.released, desk.now.wrong) == (0, 30)


@pytest.mark.parametrize("approval", [{"max_wrong": 5}, {"max_wrong": 0}, {"spot_check": "5%"}])
def test_a_share_that_is_not_one_is_refused(client, approval):
    with pytest.raises(InvalidRequest, match=f"approval.{next(iter(approval))}: got"):
        client.submit("Write", approval=approval)
