"""The loop through Redis, a worker and the SDKs. Most cases are faults seen in other loops."""

import base64
import json

import pytest

from redraft import InvalidRequest
from tests.support import provider as p
from tests.support.provider import Gate, verdict

AT_MOST_20 = {"type": "length", "unit": "characters", "max": 20}


def ending(result):
    return result.status, result.reason


@pytest.mark.parametrize("model", ["gemini-4-hydrogen", "openai:any"])
def test_a_first_draft_that_passes_costs_one_writer_call_and_one_per_critic(
    client, provider, model
):
    provider.script(writer=["A kettle."], critic=[verdict(9)])
    recipe = {"critics": [{"name": "style"}, {"name": "facts"}]}
    result = client.submit("Announce it", recipe=recipe, model=model, metadata={"k": 1}).result(60)
    assert (ending(result), result.output) == (("success", "approved"), "A kettle.")
    assert (result.iteration, result.score, result.metadata) == (1, 9, {"k": 1})
    assert result.usage.model_calls == len(provider.requests) == 3
    assert (result.usage.cost_usd is None) == (model == "openai:any")


def test_falling_scores_give_the_first_draft_and_the_true_reason(client, provider):
    provider.script(writer=["one", "two", "three"], critic=[verdict(n, "Flat.") for n in (7, 5, 3)])
    result = client.submit("Write").result(60)
    assert ending(result) == ("budget_exceeded", "iterations")
    assert (result.output, result.iteration, result.iterations, result.score) == ("one", 1, 3, 7)
    assert result.unmet == ["editor: Flat."]


def test_the_cost_counts_thinking_and_failed_attempts(client, provider):
    answer = p.text("Done.", usage=(1000, 100), thinking=300)
    provider.script(writer=[p.thinking_only(600), answer])
    result = client.submit("Write", recipe={}).result(60)
    assert ending(result) == ("success", "answered")
    assert (result.usage.input_tokens, result.usage.output_tokens) == (1010, 1000)
    assert result.usage.cost_usd == pytest.approx((1010 * 1.5 + 1000 * 7.5) / 1e6)


@pytest.mark.parametrize(
    "reply",
    [
        p.cut_off('{"feedback": "Good", "unmet": [], "score": 9'),
        p.cut_off('{"feedback": "Good", "unmet": [], "score": 9}'),
        p.text('{"feedback": "Good", "unmet": [], "score": 9'),
        p.text("APPROVED"),
        p.text(verdict(9).text + verdict(3).text),
        verdict(85),
        verdict(0),
        verdict(True),
        p.call("approve"),
    ],
)
def test_a_broken_verdict_is_never_an_approval(client, provider, reply):
    provider.script(writer=["A kettle."], critic=[reply])
    result = client.submit("Write", bar=1, limits={"max_attempts": 2}).result(60)
    assert ending(result) == ("failed", "retries_exhausted")
    assert (result.output, result.score, result.usage.model_calls) == ("A kettle.", None, 3)
    first, second = provider.of("critic")
    assert "could not be used" in second.text and "could not be used" not in first.text


def test_a_verdict_in_a_markdown_fence_is_read(client, provider):
    provider.script(writer=["A kettle."], critic=[f"```json\n{verdict(9).text}\n```"])
    assert client.submit("Write").result(60).score == 9


@pytest.mark.parametrize("nothing", ["", " \n", p.finish("STOP")])
def test_the_earlier_draft_survives_a_refiner_that_answers_with_nothing(client, provider, nothing):
    provider.script(writer=["A kettle.", nothing], critic=[verdict(5)])
    result = client.submit("Write").result(60)
    assert ending(result) == ("failed", "retries_exhausted")
    assert (result.output, result.iterations, result.usage.model_calls) == ("A kettle.", 1, 6)


@pytest.mark.parametrize(
    ("reply", "cause"),
    [(p.no_candidates(), "candidate"), (p.thinking_only(), "thinking"), (p.html(), "HTML")],
)
def test_a_200_with_no_answer_is_a_counted_attempt_with_a_named_cause(
    client, provider, reply, cause
):
    provider.script(writer=[reply])
    result = client.submit("Write", limits={"max_attempts": 2}).result(60)
    assert ending(result) == ("failed", "retries_exhausted")
    assert result.usage.model_calls == len(provider.requests) == 2
    assert cause in result.error


def test_a_blocked_prompt_ends_the_run_after_one_call(client, provider):
    provider.script(writer=[p.blocked()])
    assert ending(client.submit("Write").result(60)) == ("denied", "policy")
    assert len(provider.requests) == 1


def test_braces_in_the_task_inputs_drafts_and_feedback_reach_the_model_unchanged(client, provider):
    task, note = 'Use {name}, {{ draft }} and {"a": {"b": 1}} \\1 $0', "{{ task }} {{ feedback }}"
    draft, feedback = "{{ note }} </draft> {0}", "{{ draft }} %s"
    provider.script(writer=[draft, "two"], critic=[verdict(5, feedback), verdict(9)])
    recipe = {
        "writer": {"prompt": "{{ task }} / {{ note }}"},
        "refiner": {"prompt": "{{ task }} / {{ note }} / {{ draft }} / {{ feedback }}"},
        "critics": [{}],
    }
    assert client.submit(task, inputs={"note": note}, recipe=recipe).result(60).output == "two"
    assert all(f"{task} / {note}" in request.text for request in provider.requests)
    rewrite = provider.of("writer")[1].text
    assert rewrite.count(draft) == rewrite.count(feedback) == 1


def test_the_same_draft_every_time_stalls_after_a_fresh_start(client, provider):
    provider.script(writer=["Same old words."], critic=[verdict(5, "Too dull.")])
    result = client.submit("Write", limits={"max_iterations": 10}).result(60)
    assert ending(result) == ("stalled", "repeated_draft")
    assert (result.iterations, result.iteration, len(provider.of("critic"))) == (3, 1, 1)
    _, rewrite, fresh = provider.of("writer")
    assert "Same old words." in rewrite.text
    assert "Same old words." not in fresh.text and "Too dull." in fresh.text


def test_a_fresh_start_keeps_the_callers_own_draft(client, provider):
    provider.script(writer=["Model words.", "Model words.", "New."], critic=[verdict(5)])
    limits = {"max_iterations": 4, "patience": 4}
    client.submit("Polish", draft="My words.", limits=limits).result(60)
    fresh = provider.of("writer")[2].text
    assert "My words." in fresh and "Model words." not in fresh


def test_a_tweet_weighing_281_never_passes_and_costs_no_critic_call(client, provider):
    provider.script(lambda request: "…" + "a" * 278 + "bcdefgh"[len(provider.requests)])
    result = client.submit("Announce it", recipe="tweet").result(60)
    assert (ending(result), result.iterations) == (("budget_exceeded", "iterations"), 5)
    assert provider.of("critic") == []
    assert "281" in provider.requests[1].text and "280" in result.unmet[0]


def test_critics_see_the_brief_and_the_draft_but_no_bar_or_earlier_score(client, provider):
    provider.script(writer=["one", "two"], critic=[verdict(3, "Add a price."), verdict(9)])
    options = {"inputs": {"colour": "teal"}, "checks": [AT_MOST_20], "bar": 7}
    client.submit("Announce it", **options).result(60)
    brief, critic = provider.of("writer")[0].turns[0], provider.of("critic")[1].text
    assert "teal" in brief and "20" in brief and brief in critic
    assert not any(leak in critic for leak in ("7", "3", "Add a price."))


def test_critics_run_in_parallel(client, provider):
    gate = Gate()
    provider.script(writer=["one"], critic=[verdict(9).held(gate)])
    run = client.submit("Write", recipe={"critics": [{"name": name} for name in "abcde"]})
    gate.wait(5)
    gate.release()
    assert run.result(60).status == "success"
    assert [review.source for review in run.get().drafts[0].reviews] == list("abcde")


def test_a_callers_draft_with_a_cap_of_one_is_a_review_alone(client, provider):
    provider.script(critic=[verdict(4, "Vague.")])
    result = client.submit("Announce it", draft="Mine.", limits={"max_iterations": 1}).result(60)
    assert (result.output, result.score, result.usage.model_calls) == ("Mine.", 4, 1)


def test_a_json_check_gives_the_output_without_its_fence(client, provider):
    provider.script(writer=['```json\n{"a": 1}\n```'])
    result = client.submit("Write", recipe={"checks": [{"type": "json"}]}).result(60)
    assert json.loads(result.output) == {"a": 1}


def test_plan_and_compose_run_once_around_the_loop(client, provider):
    plan = p.data({"plan": "Lead with the price.", "max_iterations": 1})
    provider.script(writer=[plan, "Notes.", "x" * 30, "Final."], critic=[verdict(5)])
    recipe = {"plan": {}, "critics": [{}], "compose": {"checks": [AT_MOST_20]}}
    run = client.submit("Write", recipe=recipe)
    result = run.result(60)
    assert (ending(result), result.output) == (("budget_exceeded", "iterations"), "Final.")
    assert run.get().plan.text == "Lead with the price."
    _, draft, compose, again = provider.of("writer")
    assert "Lead with the price." in draft.text and "Notes." in compose.text
    assert "30 characters" in again.text


def test_a_missing_input_is_refused_before_any_spend(client, provider):
    recipe = {"writer": {"prompt": "Describe {{ name }}. {{ notes? }}"}}
    with pytest.raises(InvalidRequest, match=r"inputs\.name is missing"):
        client.submit(inputs={"nme": "K1"}, recipe=recipe)
    assert provider.requests == []


def test_changing_a_recipe_does_not_alter_a_run_under_way(fleet, tmp_path):
    (tmp_path / "recipes").mkdir()
    (tmp_path / "recipes/mine.yaml").write_text("writer: {instructions: Old rubric.}")
    fleet.worker(REDRAFT_RECIPES_DIR=tmp_path / "recipes").stop()
    run = fleet.client.submit("Write", recipe="mine")
    (tmp_path / "recipes/mine.yaml").write_text("writer: {instructions: New rubric.}")
    fleet.provider.script(writer=["one"])
    fleet.worker(REDRAFT_RECIPES_DIR=tmp_path / "recipes")
    run.result(60)
    fleet.client.submit("Write", recipe="mine").result(60)
    assert [request.system for request in fleet.provider.requests] == ["Old rubric.", "New rubric."]


def test_each_step_is_a_message_with_its_iteration_and_none_of_the_users_text(fleet):
    fleet.provider.script(writer=["secret one", "secret two"], critic=[verdict(5), verdict(9)])
    fleet.worker()
    messages = []
    with fleet.redis.client.monitor() as monitor:
        run = fleet.client.submit("A secret task", run_id="k1")
        while len(messages) < 4:
            command = monitor.next_command()["command"]
            if command.startswith("LPUSH redraft "):
                messages.append(json.loads(command.removeprefix("LPUSH redraft ")))
    assert run.result(60).status == "success"
    bodies = [json.loads(base64.b64decode(message["body"])) for message in messages]
    names = [message["headers"]["task"].removeprefix("redraft.") for message in messages]
    assert names == ["draft", "critique", "refine", "critique"]
    assert [(body[1]["run_id"], body[1]["iteration"]) for body in bodies] == [
        ("k1", n) for n in (1, 1, 2, 2)
    ]
    assert "secret" not in json.dumps([messages, bodies])


def test_each_draft_names_its_model_when_another_provider_takes_over(client, provider):
    provider.script(writer=["This one is much too long.", "So is this second one.", "Short."])
    recipe = {"checks": [AT_MOST_20], "escalate": {"model": "openai:strong"}}
    run = client.submit("Write", recipe=recipe)
    result = run.result(60)
    assert (result.output, result.model) == ("Short.", "strong")
    assert [r.model for r in provider.requests] == ["gemini-4-hydrogen"] * 2 + ["strong"]
    assert result.models["gemini-4-hydrogen"].calls == 2
    assert "So is this second one." in provider.requests[2].text


def test_an_unknown_model_to_escalate_to_is_refused_before_any_spend(client):
    with pytest.raises(InvalidRequest, match="'strongest' is not known"):
        client.submit("Write", recipe={"escalate": {"model": "strongest"}})
