"""What each attempt was sent, and running the same request again."""

import asyncio
from contextlib import closing

import pytest

from redraft import AsyncClient, Conflict, NotFound
from redraft.schemas.checks import LengthCheck
from redraft.service.admission.repeating import request_of
from redraft.store import Store, keys
from tests.support import provider as says
from tests.support.command import Commands
from tests.support.stack import until
from tests.support.web import Server

LONG = "A kettle 🫖 of " + " ".join(f"part{n}" for n in range(60))  # stored apart from its prompts
JUDGED = {
    "writer": {"instructions": "Write plainly.", "params": {"temperature": 0.3}},
    "critics": [{"name": "editor"}],
}


def test_every_attempt_has_the_prompt_that_was_sent_and_the_raw_reply(client, provider):
    provider.script(
        writer=[says.cut_off("A ket"), "<think>Hm.</think>A kettle.", LONG],
        critic=[says.verdict(5, "Flat."), says.verdict(9)],
    )
    run = client.submit("Describe a kettle " * 40, recipe=JUDGED)
    result, calls = run.result(60), run.calls()

    assert [(call.step, call.iteration, call.attempt, call.critic) for call in calls] == [
        ("draft", 1, 1, None),
        ("draft", 1, 2, None),
        ("critique", 1, 1, "editor"),
        ("refine", 2, 1, None),
        ("critique", 2, 1, "editor"),
    ]
    for call, request in zip(calls, provider.requests, strict=True):
        sent = [part["text"] for turn in request.body["contents"] for part in turn["parts"]]
        assert [message.text for message in call.messages] == [request.system, *sent]
        assert all(text in call.prompt for text in (request.system, *sent))
        assert call.options.get("response_schema") == request.schema
        assert call.seconds is not None and call.model
    assert [call.reply for call in calls[:2]] == ["A ket", "<think>Hm.</think>A kettle."]
    assert [bool(call.error) for call in calls] == [True, False, False, False, False]
    assert calls[0].options["params"] == {"temperature": 0.3, "max_output_tokens": 32_768}
    assert sum(call.input_tokens for call in calls) == result.usage.input_tokens
    assert sum(call.cost_usd for call in calls) == pytest.approx(result.usage.cost_usd)


def test_a_tool_exchange_is_shown_turn_by_turn(client, provider):
    provider.script(writer=[says.call("ask_person", question="Which colour?"), "A teal kettle."])
    run = client.submit("Describe it", recipe={"writer": {"can_ask": True}})
    run.wait(60)
    run.answer("Teal")
    run.result(60)
    asking, writing = run.calls()
    assert [tool["name"] for tool in asking.options["tools"]] == ["ask_person"]
    assert asking.tool_calls[0].arguments == {"question": "Which colour?"}
    assert '[model]\nask_person({"question": "Which colour?"})' in writing.prompt
    assert any(each.role == "tool" and "Teal" in each.text for each in writing.messages)


def test_a_prompt_is_there_while_its_call_is_and_a_late_reply_joins_it(client, provider):
    gate = says.Gate()
    provider.script(writer=[says.text("Late.").held(gate)])
    run = client.submit("Describe a kettle", recipe={})
    gate.wait()
    (call,) = run.calls()
    assert "Describe a kettle" in call.prompt and (call.reply, call.seconds) == (None, None)
    run.cancel()
    gate.release()
    assert until(lambda: run.calls()[0].reply) == "Late."


def test_a_worker_can_be_told_to_keep_no_prompts(fleet):
    fleet.provider.script(writer=["A kettle."])
    fleet.worker(REDRAFT_KEEP_CALLS="false")
    run = fleet.client.submit("Describe a kettle", recipe={})
    assert run.result(60).status == "success"
    assert run.calls() == []
    assert not list(fleet.redis.client.hscan_iter(keys.run(run.id), f"{keys.PART_FIELD}*"))


@pytest.mark.parametrize(
    "options",
    [
        {"recipe": "tweet", "bar": 6, "priority": "batch", "metadata": {"sku": 1}},
        {"recipe": "tweet", "limits": {"patience": 3}, "draft": "Mine.", "on_question": "stop"},
        {"recipe": {**JUDGED, "limits": {"max_steps": 9}}, "inputs": {"a": [1]}},
        {"checks": [LengthCheck(unit="words", max=9), {"type": "from_source", "message": "No."}]},
    ],
)
def test_a_rerun_is_a_new_run_of_the_same_request(shared, client, provider, options):
    provider.script(writer=["A kettle."], critic=[says.verdict(9)])
    first = client.submit("Describe a kettle in 2 words", **options)
    first.result(60)
    sent = [request.body for request in provider.requests]
    again = first.rerun()
    assert again.created and again.id != first.id
    assert again.result(60).status == "success"
    assert [request.body for request in provider.requests] == sent * 2
    # Only an equal request may have its id.
    assert not client.submit("Describe a kettle in 2 words", run_id=again.id, **options).created


def test_a_rerun_of_a_row_has_the_batchs_options_and_its_own_checks(shared, client, provider):
    provider.script(writer=["A kettle."], critic=[says.verdict(9)])
    rows = [{"task": "Describe it", "rules": "{type: contains, terms: [kettle]}", "sku": "K1"}]
    options = {"recipe": JUDGED, "checks": [{"type": "case", "value": "lower"}], "bar": 7}
    batch = client.submit_batch(rows, checks_column="rules", **options)
    batch.wait(60)
    with closing(Store(shared.url)) as store:
        request = request_of(store, f"{batch.id}:1")
    assert [check.type for check in request.checks] == ["case", "contains"]
    assert (request.bar, request.recipe.critics[0].name) == (7, "editor")
    again = client.run(f"{batch.id}:1").rerun().get()
    assert (again.inputs, again.batch_id) == ({"sku": "K1"}, None)


def test_a_run_whose_options_the_migration_could_not_recover_is_not_rerun(shared, client, provider):
    provider.script(writer=["A kettle."], critic=[says.verdict(9)])
    barred = client.submit("Hi", recipe="tweet", bar=9)
    shared.redis.client.hdel(keys.run(barred.id), keys.OPTIONS_FIELD)
    with pytest.raises(Conflict, match="Submit the request again"):
        barred.rerun()
    with pytest.raises(NotFound):
        client.run("no-such-run").rerun()


def test_http_the_command_and_asyncio_show_calls_and_rerun(shared, client, provider, tmp_path):
    provider.script(writer=["A kettle.\x1b[2J"])
    first = client.submit("Describe a kettle", recipe={})
    first.result(60)
    calls = {"calls": [call.model_dump(mode="json") for call in first.calls()]}

    with Server(shared.url, shared.folder) as server:
        assert server.http.get(f"/v1/runs/{first.id}/calls").json() == calls
        assert server.http.get("/v1/runs/nope/calls").status_code == 404
        path = f"/v1/runs/{first.id}/rerun"
        answers = [server.http.post(path + q) for q in ("", *[f"?new_id={first.id}-2"] * 2)]
        assert [answer.status_code for answer in answers] == [202, 202, 200]
        assert answers[2].headers["Location"] == f"/v1/runs/{first.id}-2"

    with closing(Commands(tmp_path, REDRAFT_REDIS_URL=shared.url)) as redraft:
        shown = redraft("show", first.id, "--calls").out
        assert "Describe a kettle" in shown and "A kettle.\\x1b[2J" in shown
        again = redraft("rerun", first.id, "--json").json
        assert again["status"] == "success" and again["run_id"] != first.id

    async def awaited():
        async with AsyncClient(shared.url) as other:
            run = await other.run(first.id).rerun()
            await run.result(60)
            return await run.calls()

    assert asyncio.run(awaited())[0].prompt == calls["calls"][0]["prompt"]
