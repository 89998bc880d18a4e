"""The statistics of `max_wrong`, the line in which texts wait, and the dispatcher's part."""

import random
import statistics
from functools import reduce

import pytest

from benchmarks import trust as simulated
from redraft.dispatcher import error_rate, sampling, signals
from redraft.dispatcher.error_rate import Trial
from redraft.dispatcher.sampling import Backing, Entry
from redraft.schemas.calls import Spend, Verdict
from tests.support.simulation import Simulation

FATES = {".": "right", "x": "wrong", "-": "unread", "?": "open"}
FRESH = Backing(Trial(0.05))
TRUSTED = Backing(reduce(Trial.after, [False] * 77, FRESH.trial))


def line(fates, spot_checks=(), max_unanswered=10):
    return [
        Entry(str(n), n, n in spot_checks, max_unanswered, FATES[fate])
        for n, fate in enumerate(fates)
    ]


def going(evidence, texts):
    return [int(text.run_id) for text, _ in sampling.going(evidence, texts)]


def test_at_the_limit_at_most_one_stream_in_twenty_is_ever_trusted():
    """Exactly, over every stream of 600 verdicts."""
    chances = [1.0]  # of not being trusted yet, by how many were wrong
    for verdicts in range(1, 601):
        pairs = zip([*chances, 0], [0, *chances], strict=True)
        chances = [0.95 * same + 0.05 * fewer for same, fewer in pairs]
        for wrong in range(verdicts // 20 + 1):
            chances[wrong] *= not error_rate.is_within(0.05, verdicts, wrong)
    assert 0.03 < 1 - sum(chances) <= 0.05


def test_seeded_streams_earn_and_lose_trust_in_good_time():
    lots = random.Random(0)
    flawless, trusted = simulated.earn(0, lots, 90)
    assert statistics.median(simulated.earn(0.01, lots, 5_000)[0] for _ in range(60)) <= 160
    jumps = [simulated.watch(0.3, lots, 1_000, trusted) for _ in range(200)]
    assert sum(checks <= 30 for checks, _ in jumps) >= 190
    assert sum(last.trial.doubtful_from <= flawless for _, last in jumps) >= 190
    assert not any(simulated.earn(0.2, lots, 300, "unread") for _ in range(30))


@pytest.mark.parametrize("limit", [0.0001, 0.01, 0.05, 0.3, 0.99])
def test_the_bound_and_the_forecast_agree_with_the_test(limit):
    lots, trial = random.Random(1), Trial(limit)
    for _ in range(3):
        trial = trial.after(True)
    more, wrong = trial.needed(0), trial.wrong
    assert error_rate.wrong_at_most(3 + more, wrong) <= limit + 1e-6
    assert error_rate.wrong_at_most(2 + more, wrong) > limit - 1e-6
    assert trial.needed(limit) is None
    assert simulated.watch(1, lots, 20, Backing(Trial(min(limit, 0.5), trusted_from=0)))


def test_with_nothing_right_the_bound_says_nothing():
    assert error_rate.wrong_at_most(0, 0) == error_rate.wrong_at_most(500, 500) == 1


def test_verdicts_behind_a_skipped_text_do_not_count_until_it_is_answered():
    assert sampling.count(FRESH, line("..?" + "." * 200)).evidence.trial.verdicts == 2
    assert sampling.count(FRESH, line("..x" + "." * 200)).evidence.trial.trusted


@pytest.mark.parametrize(
    ("fates", "marks"),
    [("---..", ".."), (".---.", ".x."), (".-.-", ".x.x"), ("x-", "xx")],
)
def test_each_stretch_of_unread_reviews_counts_once_against_the_recipe(fates, marks):
    assert sampling.count(FRESH, line(fates)).marks == [mark == "x" for mark in marks]


def test_nothing_goes_before_trust_and_then_only_up_to_the_unanswered_spot_checks():
    texts = line("?" * 8, spot_checks={1, 3, 6}, max_unanswered=2)
    assert going(FRESH, texts) == []
    assert going(TRUSTED, texts) == [0, 2]
    assert going(TRUSTED, texts[2:]) == [2, 4, 5]


def test_spot_checks_that_expire_make_no_room_until_somebody_answers():
    texts = line("--??", spot_checks={0, 1}, max_unanswered=2)
    evidence, _, left = sampling.count(TRUSTED, texts)
    assert evidence.trial.trusted and going(evidence, left) == []
    evidence, _, left = sampling.count(evidence, line(".?", max_unanswered=2))
    assert going(evidence, left) == [1]


def test_under_trust_a_skipped_spot_check_hides_no_rise_and_chosen_texts_dilute_none():
    texts = line("?x....x....x?", spot_checks={0, 1, 6, 11})
    evidence, marks, left = sampling.count(TRUSTED, texts)
    assert marks == [True] * 3 and not evidence.trial.trusted
    assert evidence.trial.verdicts == 0 and going(evidence, left) == []


def passing(trusted_at=None, **rules):
    sim = Simulation(**{"approval": "passed", "max_wrong": 0.05, **rules})
    sim.run.recipe_version = "v"
    sim.do(signals.Checked("A kettle.\nIt boils.", []), spend=Spend(model="writer"))
    verdict, spend = Verdict(feedback="", unmet=[], score=9), Spend(model="critic")
    sim.do(verdict, spend=spend, trusted_at=trusted_at)
    return sim


@pytest.mark.parametrize(
    ("action", "text", "fate"),
    [
        ("approve", None, "right"),
        ("approve", "A kettle.\r\nIt boils.\r\n", "right"),
        ("approve", "A pot.", "wrong"),
        ("revise", "Shorter.", "wrong"),
        ("reject", None, "wrong"),
    ],
)
def test_a_text_is_wrong_if_it_is_rejected_edited_or_sent_back(action, text, fate):
    sim = passing()
    sim.reply(action, text)
    sample = sim.run.sample
    assert (sample.fate, sample.writer, sample.models) == (fate, "writer", ("critic", "writer"))
    assert sim.send(signals.Release(1)) is None


def test_a_review_that_expires_or_is_cancelled_is_no_verdict_and_is_not_released():
    late, cancelled = passing(), passing()
    late.now += 61
    late.send(signals.Release(1))
    cancelled.send(signals.Cancel())
    assert (late.ending, late.run.sample.fate) == (("blocked", "wait_expired"), "unread")
    assert cancelled.run.sample.fate == "unread"


def test_a_released_text_is_approved_by_the_judges_and_a_trusted_one_never_waits():
    held, trusted = passing(), passing(trusted_at=80)
    held.send(signals.Release(80))
    for sim in (held, trusted):
        assert (sim.ending, sim.full.approved_by) == (("success", "approved"), "judges")
    assert "run.waiting" not in [event.type for event in trusted.events]


def test_a_rewrite_that_was_sent_back_returns_to_a_person_and_is_no_second_verdict():
    sim = passing(approval="unmet")
    sim.reply("revise", "Shorter.")
    sim.write("Short.", 9)
    assert sim.send(signals.Release(1)) is None and sim.run.status == "waiting"
    sim.reply("approve")
    assert sim.run.sample.fate == "wrong"


@pytest.mark.parametrize(("share", "status"), [(0, "success"), (1, "waiting")])
def test_spot_checks_need_no_limit(share, status):
    assert passing(approval="unmet", max_wrong=None, spot_check=share).run.status == status
