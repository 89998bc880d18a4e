"""The rules under "The loop", one at a time."""

import pytest

from redraft import Conflict, InvalidRequest
from redraft.dispatcher import signals
from redraft.dispatcher.budget import default_max_steps, within
from redraft.dispatcher.drafting import draft_to_show
from redraft.schemas.calls import Failure, Verdict
from redraft.schemas.fleet import Ceilings
from redraft.schemas.recipe import Recipe
from redraft.schemas.request import Reply
from redraft.schemas.result import Plan, Review
from tests.support.simulation import SPEND, Simulation, checks

TWO_CRITICS = [("style", 8), ("facts", 6)]


def test_passing_on_the_last_draft_is_success():
    sim = Simulation(max_iterations=2)
    sim.write("a", 7)
    sim.write("b", 8)
    assert (sim.ending, sim.full.output) == (("success", "approved"), "b")


def test_a_high_score_with_an_unmet_criterion_is_no_pass():
    sim = Simulation(max_iterations=1)
    sim.write("a", 10, unmet=["the opening is flat"])
    assert sim.ending == ("budget_exceeded", "iterations")
    assert sim.full.unmet == ["editor: the opening is flat"]


def test_the_cap_is_tested_before_repeats_and_progress():
    sim = Simulation(max_iterations=3)
    for _ in range(3):
        sim.write("a", *([5] if not sim.run.drafts else []))
    assert sim.ending == ("budget_exceeded", "iterations")


@pytest.mark.parametrize(
    "again", ["café\nau lait", "cafe\u0301\nau lait", "café  \r\nau lait\n\n", " café\rau lait"]
)
def test_a_repeat_is_found_through_unicode_form_and_spacing(again):
    sim = Simulation()
    sim.write("café\nau lait", 5)
    sim.write(again)
    assert (sim.due, sim.run.fresh, sim.run.repeats) == (["refine"], True, 1)


def test_a_b_a_is_a_repeat_and_one_changed_number_is_not():
    sim = Simulation(max_repeats=1, patience=5)
    sim.write("It costs 39 EUR", 5)
    sim.write("It costs 38 EUR", 5)
    assert sim.due == ["refine"]
    sim.write("It costs 39 EUR")
    assert sim.ending == ("stalled", "repeated_draft")


def test_removing_the_spaces_that_broke_a_check_is_a_fix_and_not_a_repeat():
    sim = Simulation()
    sim.write("a   \nb", failed=1)
    sim.write("a\nb", 9)
    assert sim.ending == ("success", "approved")


def test_patience_counts_only_judged_drafts_that_fail_to_beat_the_best():
    sim = Simulation(max_iterations=9)
    sim.write("a", 5)
    sim.write("b", 5)
    sim.write("c", failed=1)
    sim.write("d", 6)  # better, so the count starts again
    sim.write("e", 6)
    assert not sim.run.ended
    sim.write("f", 4)
    assert (sim.ending, sim.full.output) == (("stalled", "no_progress"), "e")


@pytest.mark.parametrize(
    ("first", "second", "winner"),
    [
        ({"failed": 1}, {"failed": 2}, "first"),
        ({"failed": 1}, {"failed": 1}, "second"),
        ({"scores": (1, 1)}, {"failed": 1}, "first"),
        ({"scores": (2, 2)}, {"scores": (10, 10), "unmet": ["x"]}, "first"),
        ({"scores": (7, 5)}, {"scores": (6, 10)}, "first"),  # margins -1 and -2
        ({"scores": (7, 9)}, {"scores": (7, 6)}, "first"),
        ({"scores": (7, 6)}, {"scores": (7, 6)}, "second"),
    ],
)
def test_the_best_draft_is_the_output(first, second, winner):
    sim = Simulation(max_iterations=2, critics=TWO_CRITICS)
    for text, draft in (("first", dict(first)), ("second", dict(second))):
        sim.write(text, *draft.pop("scores", ()), **draft)
    assert sim.full.output == winner


def test_a_judged_draft_outranks_one_that_only_some_critics_have_seen():
    sim = Simulation(critics=TWO_CRITICS)
    sim.write("a", 2, 2)
    sim.write("b", 10)
    sim.send(signals.Cancel())
    assert (sim.full.output, sim.full.score) == ("a", 2)


def test_keep_latest_gives_a_repeat_the_reviews_of_its_original():
    sim = Simulation(max_iterations=3, keep="latest")
    sim.write("a", 4)
    sim.write("b", 7)
    sim.write("a")
    assert (sim.full.output, sim.full.iteration, sim.full.score) == ("a", 3, 4)


def test_a_rewrite_starts_only_if_it_can_be_judged_and_composed():
    sim = Simulation(max_steps=4, compose=True)
    sim.write("a", 5)
    assert sim.due == ["compose"]
    sim.do(signals.Checked("report", checks()))
    assert (sim.ending, sim.full.output) == (("budget_exceeded", "steps"), "report")


def test_a_draft_that_cannot_be_judged_is_never_a_success():
    sim = Simulation(max_steps=2, critics=TWO_CRITICS)
    sim.write("a")
    assert (sim.ending, sim.full.output, sim.full.score) == (
        ("budget_exceeded", "steps"),
        "a",
        None,
    )


def test_default_max_steps_follows_the_formula():
    recipe = {"critics": [{}], "limits": {"max_iterations": 3}}
    assert default_max_steps(Recipe(**recipe)) == 4 * 3 * 2
    full = Recipe(**recipe, writer={"tools": ["t"]}, plan={}, compose={})
    assert default_max_steps(full) == 4 * (3 * 22 + 1 + 2)
    assert default_max_steps(Recipe(writer={"tools": ["t"]}, limits={"max_iterations": 50})) == 1000


def test_retries_leave_the_iteration_alone_and_are_bounded():
    sim = Simulation(max_attempts=3)
    delays = [sim.fail("transient").delays.get(1) for _ in range(3)]
    assert 0.5 <= delays[0] <= 1 <= delays[1] <= 2
    assert sim.ending == ("failed", "retries_exhausted")
    assert (sim.run.iteration, sim.run.usage.model_calls) == (1, 3)


def test_a_per_minute_429_is_free_until_it_has_lasted_an_hour():
    sim = Simulation(max_attempts=1, max_steps=2)
    for _ in range(60):
        sim.fail("throttled")
        sim.now += 60
    assert (sim.run.ended, sim.run.steps_used, sim.run.usage.model_calls) == (False, 0, 0)
    sim.fail("throttled")
    assert sim.ending == ("blocked", "quota")


@pytest.mark.parametrize("kind", ["transient", "quota"])
def test_a_failure_that_is_the_models_fault_uses_no_attempt_and_no_step(kind):
    sim = Simulation(max_attempts=2, max_steps=3)
    for _ in range(10):
        sim.do(Failure(kind=kind, cause=""), excused=True, spend=None)
    assert (sim.run.ended, sim.run.steps_used, sim.run.usage.model_calls) == (False, 0, 0)
    assert sim.fail("transient").delays[1] <= 1  # and the back-off has not grown


def test_a_reply_that_comes_after_a_cancel_adds_its_cost_and_nothing_else():
    sim = Simulation()
    late = signals.Outcome(signals.Checked("a", checks()), spend=SPEND, **sim.claim())
    sim.send(signals.Cancel())
    assert sim.send(late).events == []
    assert sim.send(late) is None
    assert (sim.full.drafts, sim.full.usage.cost_usd) == ([], 0.25)


def test_a_claim_for_another_iteration_is_dropped():
    sim = Simulation()
    assert sim.send(signals.Claim(step=1, ticket=0, iteration=2, owner="w")) is None


def test_a_worker_lowers_a_new_run_to_its_own_ceilings():
    sim = Simulation()
    sim.send(signals.Claim(1, 0, 1, "w", ceilings=Ceilings(max_iterations=2, max_tokens=50)))
    assert (sim.run.rules.max_iterations, sim.run.rules.max_tokens) == (2, 50)


@pytest.mark.parametrize(("suggested", "cap"), [(2, 2), (50, 5), (0, 1), (None, 5)])
def test_a_plan_may_lower_the_cap_and_never_raise_it(suggested, cap):
    sim = Simulation(plan=True)
    sim.do(Plan(max_iterations=suggested))
    assert sim.run.rules.max_iterations == cap


def test_reviews_stand_in_the_recipes_order_whichever_critic_answers_first():
    sim = Simulation(critics=TWO_CRITICS)
    sim.write("a")
    for claim in reversed([sim.claim(), sim.claim()]):
        sim.send(signals.Outcome(Verdict(feedback="", unmet=[], score=9), **claim))
    assert [review.source for review in sim.full.drafts[0].reviews][2:] == ["style", "facts"]


def test_composed_text_that_fails_is_rewritten_once_and_is_never_the_output():
    sim = Simulation(compose=True)
    sim.write("a", 9)
    sim.do(signals.Checked("bad", checks(1)))
    sim.do(signals.Checked("still bad", checks(1)))
    assert (sim.ending, sim.full.output) == (("failed", "compose_failed"), None)


def test_with_compose_any_other_ending_has_no_output():
    sim = Simulation(compose=True)
    sim.write("a", 5)
    sim.fail("quota")
    assert (sim.ending, sim.full.output) == (("blocked", "quota"), None)


@pytest.mark.parametrize(
    ("when", "score", "status"),
    [
        ("passed", 9, "waiting"),
        ("passed", 5, "budget_exceeded"),
        ("unmet", 9, "success"),
        ("unmet", 5, "waiting"),
        ("always", 9, "waiting"),
        ("always", 5, "waiting"),
    ],
)
def test_approval_when_decides_who_waits(when, score, status):
    sim = Simulation(approval=when, max_iterations=1)
    sim.write("a", score)
    assert sim.run.status == status


def test_a_person_can_overrule_a_critic_but_never_a_check():
    sim = Simulation(approval="unmet", max_iterations=1)
    sim.write("a", 3)
    sim.reply("approve")
    assert sim.ending == ("success", "approved")

    sim = Simulation(approval="unmet", max_iterations=1)
    sim.write("a", failed=1)
    with pytest.raises(InvalidRequest, match="cannot overrule a check"):
        sim.reply("approve")
    with pytest.raises(InvalidRequest, match="too long"):
        sim.reply("approve", "b", checks(1))
    sim.reply("approve", "c", checks())
    assert (sim.full.status, sim.full.output, sim.full.unmet) == ("success", "c", [])


def test_text_that_was_sent_back_is_never_the_output_even_if_it_is_written_again():
    sim = Simulation(approval="passed", critics=[], max_iterations=3)
    sim.write("a", failed=1)
    sim.write("b")
    sim.reply("revise", "Warmer.")
    sim.write("b")
    assert (sim.ending, sim.full.output) == (("budget_exceeded", "iterations"), "a")


def test_sending_back_resets_patience_and_is_refused_at_the_cap():
    sim = Simulation(approval="always", patience=2, max_iterations=5)
    for text, score in zip("abc", (6, 5, 4), strict=True):
        sim.write(text, score)
    assert sim.full.waiting.text == "a"
    sim.reply("revise", "Warmer.")
    sim.write("d", 3)
    assert sim.due == ["refine"]
    sim.write("e", 3)
    with pytest.raises(InvalidRequest, match="5 of 5 drafts"):
        sim.reply("revise", "Again.")
    assert sim.full.waiting.text == "b"


def test_a_reply_after_the_wait_ran_out_is_stale_even_before_the_sweeper_comes():
    sim = Simulation(approval="passed")
    sim.write("a", 9)
    sim.now += 61
    with pytest.raises(Conflict):
        sim.reply("approve")
    sim.send(signals.Tick())
    assert sim.ending == ("blocked", "wait_expired")


def test_a_small_model_is_shown_a_failed_draft_only_if_there_is_something_to_keep():
    sim = Simulation()
    sim.write("a", failed=1)
    assert (draft_to_show(sim.run), draft_to_show(sim.run, small=True)) == (1, None)
    sim.write("b", 5)
    sim.write("c", failed=1)
    assert draft_to_show(sim.run, small=True) == 3

    sim = Simulation(draft="mine")
    sim.write("mine", failed=1)
    assert draft_to_show(sim.run, small=True) == 1


@pytest.mark.parametrize(("ceiling", "most"), [(None, 7), (6, 6), (4, 4)])
def test_revisions_stay_within_the_operators_ceiling(ceiling, most):
    rules = Simulation(max_iterations=5, revisions=2).run.rules
    lowered = within(rules, Ceilings(max_iterations=ceiling))
    assert lowered.most_drafts == most
    assert lowered.revisions is not None  # so a rewrite still returns to a person


def test_a_send_back_at_the_runs_cost_limit_is_refused():
    sim = Simulation(approval="passed", max_cost_usd=2 * SPEND.cost_usd)
    sim.write("a", 9)
    with pytest.raises(InvalidRequest, match="max_cost_usd"):
        sim.reply("revise", "Warmer.")
    assert sim.full.waiting.text == "a"


GUESSED = Review(source="clean", passed=False, estimate=True)
REFUSED = Review(source="validator", passed=False, check=0)


@pytest.mark.parametrize("compose", [False, True])
def test_overruling_an_estimate_skips_no_slow_check(compose):
    sim = Simulation(approval="unmet", max_iterations=1, critics=[], compose=compose)
    if compose:
        sim.write("draft")
        sim.do(signals.Checked("first try", checks(1)))
    sim.do(signals.Checked("a", [GUESSED], pending=True))
    assert sim.due == ["verify"]
    sim.do(signals.Checked("a", [REFUSED], earlier=[GUESSED]), spend=None)
    with pytest.raises(Conflict if compose else InvalidRequest):
        sim.send(signals.Replied(Reply(wait_id=getattr(sim.run.wait, "id", "-"), action="approve")))


def test_nor_does_approving_a_repeat_of_the_draft_that_failed_one():
    sim = Simulation(approval="unmet", max_iterations=2, keep="latest")
    sim.do(signals.Checked("a", [GUESSED], pending=True))
    sim.do(signals.Checked("a", [REFUSED], earlier=[GUESSED]), spend=None)
    sim.do(signals.Checked("a", [GUESSED], pending=True))
    with pytest.raises(InvalidRequest, match="cannot overrule a check"):
        sim.reply("approve")


def test_with_nobody_to_overrule_it_an_estimate_that_fails_is_the_last_check():
    sim = Simulation()
    sim.do(signals.Checked("a", [GUESSED], pending=True))
    assert sim.due == ["refine"]


def test_an_edit_that_no_worker_can_judge_goes_back_to_its_author():
    sim = Simulation(approval="passed")
    sim.write("a", 9)
    edit = Reply(wait_id=sim.run.wait.id, action="approve", text="mine")
    sim.send(signals.Replied(edit, edit_pending=True))
    [step] = sim.run.steps
    sim.send(signals.Claim(step.id, 0, 1, "w", refusal=("invalid_request", "no such validator")))
    assert (sim.full.waiting.edit, sim.full.waiting.refused) == ("mine", "no such validator")


def test_a_call_whose_step_then_crashes_is_paid_for_once():
    sim = Simulation()
    crashed = signals.Outcome(Failure(kind="crashed", cause=""), spend=SPEND, **sim.claim())
    sim.send(crashed)
    assert sim.send(crashed) is None and sim.run.usage.cost_usd == SPEND.cost_usd
