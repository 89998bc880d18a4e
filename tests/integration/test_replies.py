"""What real writers and critics send, and what a run is held to, through a real worker."""

import json

import pytest

from redraft import InvalidRequest
from tests.support import provider as p
from tests.support.provider import verdict

SHORT = {"checks": [{"type": "length", "unit": "words", "max": 400}]}
GOOD = "It boils fast."


@pytest.mark.parametrize("model", ["gemini-4-hydrogen", "openai:any"])
@pytest.mark.parametrize("reply", [f"Let me plan.\n</think>\n{GOOD}", f'"{GOOD}"'])
def test_reasoning_and_wrappers_are_removed(client, provider, model, reply):
    provider.script(writer=[reply])
    assert client.submit("Describe it", recipe=SHORT, model=model).result(60).output == GOOD


def test_chat_fails_a_draft_and_the_writer_is_told(client, provider):
    provider.script(writer=[f"Sure! Here is the description:\n\n{GOOD}", GOOD])
    run = client.submit("Describe it", recipe=SHORT)
    assert run.result(60).output == GOOD
    assert [[r.source for r in d.reviews] for d in run.get().drafts] == [
        ["length", "clean"],
        ["length"],
    ]
    assert "is chat" in provider.requests[1].text


def test_clean_can_be_turned_off_and_never_alters_the_callers_draft(client, provider):
    refusal = "I'm sorry, but I can't help with that request."
    provider.script(writer=[refusal])
    assert client.submit("Describe it", recipe=SHORT).result(60).status == "stalled"
    assert (
        client.submit("Describe it", recipe=SHORT | {"clean": False}).result(60).output == refusal
    )
    assert client.submit("Polish", recipe=SHORT, draft='"Mine."').result(60).output == '"Mine."'


def test_the_draft_closest_to_passing_is_the_best(client, provider):
    drafts = [" ".join(f"w{n}" for n in range(count)) for count in (12, 11, 40)]
    provider.script(writer=drafts)
    recipe = {"checks": [{"type": "length", "unit": "words", "max": 10}]}
    result = client.submit("Write", recipe=recipe, limits={"max_iterations": 3}).result(60)
    assert (result.status, result.output) == ("budget_exceeded", drafts[1])


@pytest.mark.parametrize(
    ("reply", "score"),
    [
        (verdict(10, unmet=["None"]), 10),
        (p.text(f"Here is my verdict. {verdict(9).text}"), 9),
        (p.data({"feedback": "Good", "score": 9}), 9),
        (p.data({"feedback": "Good", "unmet": None, "score": 9}), 9),
        (p.text('{"feedback": "Good.\nVery.", "unmet": [], "score": 9}'), 9),
        (verdict(8.5), 8),
    ],
)
def test_an_untidy_verdict_is_read_at_once(client, provider, reply, score):
    provider.script(writer=[GOOD], critic=[reply])
    result = client.submit("Write").result(60)
    assert (result.status, result.score, result.usage.model_calls) == ("success", score, 2)


def test_a_critic_is_shown_the_writers_instructions(client, provider):
    provider.script(writer=[GOOD], critic=[verdict(9)])
    recipe = {"writer": {"instructions": "Say jug, never kettle."}, "critics": [{}]}
    client.submit("Write", recipe=recipe).result(60)
    assert "Say jug, never kettle." in provider.of("critic")[0].text


def test_a_count_in_the_task_is_checked_and_shown_unless_the_caller_has_their_own(client, provider):
    provider.script(writer=["Hello.", "Hello.\nWelcome."], critic=[verdict(9)])
    run = client.submit("Write a two-line greeting")
    assert (run.result(60).output, len(provider.of("critic"))) == ("Hello.\nWelcome.", 1)
    assert run.get().inferred == ['must have exactly 2 lines (from "two-line")']
    own = [{"type": "length", "unit": "lines", "max": 5}]
    run = client.submit("Write a two-line greeting", checks=own)
    assert run.result(60).status == "success" and run.get().inferred == []


def test_the_refiner_writes_a_fresh_start_too(client, provider):
    provider.script(writer=["Same old words."], critic=[verdict(5)])
    recipe = {"refiner": {"model": "gemini-strong"}, "critics": [{}]}
    assert client.submit("Write", recipe=recipe).result(60).status == "stalled"
    assert [call.model for call in provider.of("writer")[1:]] == ["gemini-strong"] * 2


def test_a_requests_checks_judge_the_composed_text(client, provider):
    provider.script(writer=["Notes.", "One two three four.", "One two."])
    checks = [{"type": "length", "unit": "words", "max": 3}]
    result = client.submit("Write", recipe={"compose": {}}, checks=checks).result(60)
    assert (result.status, result.output) == ("success", "One two.")


def test_a_filled_compose_pattern_is_validated_before_any_spend(client, provider):
    recipe = {"compose": {"checks": [{"type": "regex", "pattern": "(?:{{ word }}){1000}"}]}}
    with pytest.raises(InvalidRequest, match=r"compose\.checks\[0\]\.pattern"):
        client.submit("Write", recipe=recipe, inputs={"word": "long" * 2000})
    assert provider.requests == []


def test_a_grammar_goes_only_with_a_writers_call_to_a_server_that_takes_one(fleet):
    config = '[models.own]\nmodel = "openai:own"\ngrammar = true\n'
    fleet.worker(config=config)
    fleet.provider.script(writer=["One.\nTwo."], critic=[verdict(9)])
    recipe = {"checks": [{"type": "length", "unit": "lines", "min": 2}], "critics": [{}]}
    for model, shape in [("own", True), ("own", False), ("openai:own", True)]:
        run = fleet.client.submit("Write", recipe=recipe | {"shape": shape}, model=model)
        assert run.result(60).status == "success"
    shaped = ["grammar" in json.dumps(list(call.body)) for call in fleet.provider.requests]
    assert shaped == [True, *[False] * 5]
