"""What the writer is told, and when it is no longer shown its draft."""

import pytest

from redraft.checks.rules import describe
from redraft.dispatcher.signals import Checked
from redraft.schemas.calls import ModelTurn, Verdict
from redraft.schemas.checks import ExcludesCheck, LengthCheck, RegexCheck
from redraft.schemas.recipe import Recipe
from redraft.schemas.records import Brief
from redraft.schemas.result import Review
from redraft.writing.prompts.context import Context
from redraft.writing.prompts.writer import rewrite
from tests.support.checks import run_checks
from tests.support.simulation import Simulation

NO_COMMAS = ExcludesCheck(terms=[","])
BRIEF_ENOUGH = LengthCheck(unit="words", max=5)
FLAT = Review(source="editor", kind="critic", passed=False, score=4, feedback="Flat.")


def turns(checks, draft, shown, critics=(), small=True, **writer):
    recipe = Recipe(checks=checks, writer=writer)
    context = Context(recipe, Brief(task="Sell tea"), small=small)
    reviews = [*run_checks(checks, draft), *critics]
    return rewrite(context, recipe.writer, reviews, draft if shown else None, "", not shown)


def test_a_rewrite_has_the_brief_then_the_bare_draft_then_its_faults():
    first, draft, ask = turns([NO_COMMAS, BRIEF_ENOUGH], "Hot, sweet", shown=True)
    assert first.text.startswith("Sell tea")
    assert draft == ModelTurn(text="Hot, sweet")
    assert "1 comma; there must be none" in ask.text
    assert ask.text.endswith(describe(NO_COMMAS))


def test_a_prompt_that_places_the_draft_and_feedback_gets_each_once():
    prompt = "{{ task }} / {{ draft }} / {{ feedback }}"
    (only,) = turns([NO_COMMAS], "Hot, sweet", shown=True, prompt=prompt)
    assert only.text.count("Hot, sweet") == only.text.count("1 comma") == 1


def test_a_fresh_start_has_every_rule_with_the_broken_one_last_and_no_draft():
    (only,) = turns([NO_COMMAS, BRIEF_ENOUGH], "Hot, sweet", shown=False)
    assert "Hot" not in only.text
    assert "1 comma" in only.text
    assert only.text.endswith(f"{describe(BRIEF_ENOUGH)}\n{describe(NO_COMMAS)}")


@pytest.mark.parametrize(
    ("checks", "draft", "short"),
    [
        ([NO_COMMAS], "Hot, sweet", True),
        ([NO_COMMAS, LengthCheck(unit="words", min=300)], "Hot, sweet", False),
        ([NO_COMMAS], "Only the critic objects", False),
    ],
)
def test_a_fresh_start_asks_for_brevity_only_where_that_helps_a_check(checks, draft, short):
    (only,) = turns(checks, draft, shown=False, critics=[FLAT])
    assert ("as short as" in only.text) is short


def test_wording_for_a_small_model_reaches_no_other():
    checks = [NO_COMMAS, LengthCheck(unit="lines", min=4, max=4)]
    (weak,), (strong,) = (turns(checks, "a, b", False, small=small) for small in (True, False))
    for phrase in ("as short as", "like a poem"):
        assert phrase in weak.text and phrase not in strong.text
    assert "exactly 4 lines" in strong.text


@pytest.mark.parametrize(
    ("drafts", "fresh"),
    [
        (["a, b"], False),  # the first failure always goes back with its draft
        (["a, b, c", "a, b, d"], True),
        (["a, b, c, d", "a, b, c"], True),
        (["a, b, c, d", "a, b"], False),
        (["a, b", "a b c d e f"], False),  # fixed one check, though it broke another
        (["a, b, c, e", "a, b, c, d", "a, b"], True),
        (["a, c", "a, b", "a b"], False),  # the checks pass, so the critic's advice is applied
    ],
)
def test_the_writer_revises_while_that_makes_headway(drafts, fresh):
    sim = Simulation()
    for draft in drafts:
        sim.do(Checked(draft, run_checks([NO_COMMAS, BRIEF_ENOUGH], draft)))
    if sim.due == ["critique"]:
        sim.do(Verdict(feedback="Flat.", unmet=[], score=4))
    assert (sim.due, sim.run.base, sim.run.fresh) == (["refine"], len(drafts), fresh)


@pytest.mark.parametrize(
    ("check", "said"),
    [
        (RegexCheck(pattern=r"\[.*?\]", min=3), "at least 3 phrases in square brackets"),
        (RegexCheck(pattern=r"<<[^\n]+>>"), "like <<this>>"),
        (RegexCheck(pattern=r'(?s)^".*"$'), "entire response in double quotation marks"),
        (RegexCheck(pattern=r"%.+%"), "like %this%"),
        (ExcludesCheck(terms=["—", "!", "delve"]), 'em dashes or exclamation marks, or the word "'),
    ],
)
def test_marks_and_simple_patterns_are_put_in_words(check, said):
    assert said in describe(check)


@pytest.mark.parametrize("pattern", [r"\[\d+\]", r'^".*"$', r"^<.*>", r"\[.*\]|x", r"(?i)<.+>"])
def test_a_pattern_that_words_would_misstate_is_given_as_it_is(pattern):
    check = RegexCheck(pattern=pattern)
    assert pattern in describe(check)
    assert pattern in run_checks([check], "none")[0].feedback


def test_the_rule_to_wrap_a_text_holds_no_example_that_would_pass_as_the_reply():
    assert '"' not in describe(RegexCheck(pattern=r'(?s)^".*"$'))
