"""Waiting for a person: draft approval and questions. Tool approval is with the tools' tests."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from redraft import Conflict, InvalidRequest
from tests.support.provider import call, verdict

NAMED = {"type": "contains", "terms": ["{{ name }}"]}
SIGNED_OFF = {"recipe": {"checks": [NAMED], "approval": {}}, "inputs": {"name": "K1"}}
ASKING = {"writer": {"can_ask": True}, "critics": [{}]}


def test_approval_records_who_and_when(client, provider):
    provider.script(writer=["The K1."])
    run = client.submit("Write", **SIGNED_OFF)
    waiting = run.wait(60).waiting
    assert (waiting.kind, waiting.text) == ("approval", "The K1.")
    result = run.approve(wait_id=waiting.wait_id, by="editor@example.com")
    assert (result.status, result.output, result.waiting) == ("success", "The K1.", None)
    full = run.get()
    assert full.replies[0].by == "editor@example.com"
    assert full.created_at <= full.replies[0].at <= full.ended_at


def test_an_edit_must_pass_the_checks_and_a_refused_one_leaves_the_run_waiting(client, provider):
    provider.script(writer=["The K1."])
    run = client.submit("Write", **SIGNED_OFF)
    waiting = run.wait(60).waiting
    with pytest.raises(InvalidRequest, match="K1"):
        run.approve("The kettle.")
    assert (run.get().waiting, run.get().replies) == (waiting, [])
    assert run.approve(" The new K1.\n").output == "The new K1."


def test_sending_back_uses_an_iteration_and_makes_the_old_wait_stale(client, provider):
    provider.script(writer=["The K1.", "The cosy K1."])
    run = client.submit("Write", **SIGNED_OFF)
    first = run.wait(60).waiting
    run.revise("Make it warmer.")
    second = run.wait(60)
    assert (second.waiting.text, second.iterations) == ("The cosy K1.", 2)
    assert "Make it warmer." in provider.requests[1].text and "The K1." in provider.requests[1].text
    with pytest.raises(Conflict, match="stale"):
        run.approve(wait_id=first.wait_id)
    assert run.get().drafts[0].reviews[-1].feedback == "Make it warmer."


def test_a_rejected_text_is_not_the_output_and_is_not_retried(client, provider):
    provider.script(writer=["The K1."])
    run = client.submit("Write", **SIGNED_OFF)
    run.wait(60)
    result = run.reject()
    assert (result.status, result.reason, result.output) == ("denied", "rejected", None)
    assert len(provider.requests) == 1


def test_of_many_replies_at_once_exactly_one_counts(client, provider):
    provider.script(writer=["The K1."])
    run = client.submit("Write", **SIGNED_OFF)
    wait_id = run.wait(60).waiting.wait_id

    def reply(number):
        with suppress(Conflict):
            return run.reply({"wait_id": wait_id, "action": ["approve", "reject"][number % 2]})

    with ThreadPoolExecutor(8) as pool:
        (taken,) = filter(None, pool.map(reply, range(8)))
    assert (run.get().status, len(run.get().replies)) == (taken.status, 1)


def test_a_wait_expires(client, provider):
    provider.script(writer=["The K1."])
    result = client.submit("Write", recipe={"approval": {"timeout_seconds": 0.2}}).result(60)
    assert (result.status, result.reason, result.waiting) == ("blocked", "wait_expired", None)


def test_an_answer_returns_to_the_writer_in_the_same_iteration_and_reaches_critics(
    client, provider
):
    provider.script(
        writer=[call("ask_person", question="Which colour?"), "A teal kettle."], critic=[verdict(9)]
    )
    run = client.submit("Write", recipe=ASKING)
    waiting = run.wait(60).waiting
    assert (waiting.kind, waiting.text) == ("question", "Which colour?")
    with pytest.raises(InvalidRequest, match="answer, reject"):
        run.approve()
    run.answer("Sea green")
    result = run.result(60)
    assert (result.status, result.iterations, result.usage.tool_calls) == ("success", 1, 0)
    assert provider.of("writer")[1].tool_results == ["Sea green"]
    assert "Sea green" in provider.of("critic")[0].text


def test_with_on_question_stop_the_question_is_in_the_result(client, provider):
    provider.script(writer=[call("ask_person", question="Which colour?")])
    result = client.submit("Write", recipe=ASKING, on_question="stop").result(60)
    assert (result.status, result.reason) == ("blocked", "input_needed")
    assert result.waiting.text == "Which colour?" and "Which colour?" in result.error


def test_a_wait_holds_no_slot_and_outlives_its_worker_and_a_redis_restart(fleet):
    fleet.provider.script(writer=["The K1.", "The K1, too.", "The cosy K1."])
    worker = fleet.worker(concurrency=1)
    run = fleet.client.submit("Write", **SIGNED_OFF)
    waiting = run.wait(60).waiting
    assert fleet.client.submit("Write", recipe={}).result(60).status == "success"
    worker.kill()
    fleet.redis.restart()
    run.revise("Warmer.", wait_id=waiting.wait_id)
    fleet.worker()
    assert run.wait(60).waiting.text == "The cosy K1."


def test_revisions_outlast_the_cap_and_each_rewrite_returns_to_a_person(client, provider):
    provider.script(
        writer=["Good.", "Better.", "Warm, but worse.", "Warm and best."],
        critic=[verdict(6), verdict(7), verdict(2), verdict(9)],
    )
    run = client.submit(
        "Write",
        recipe={"critics": [{}], "limits": {"max_iterations": 2}},
        approval={"when": "unmet", "revisions": 2},
    )
    seen = [run.wait(60).waiting.text]
    for _ in range(2):
        run.revise("Warmer.")
        seen.append(run.wait(60).waiting.text)
    assert seen == ["Better.", "Warm, but worse.", "Warm and best."]
    with pytest.raises(InvalidRequest, match="4 of 4 drafts"):
        run.revise("Again.")
    assert run.reject().output is None


def test_a_send_back_waits_until_its_batch_has_money_again(client, provider):
    provider.script(writer=["The K1.", "The cosy K1."])
    rows, options = [{"task": "Write"}], {"recipe": {"approval": {}}}
    batch = client.submit_batch(rows, max_cost_usd=1e-9, **options)
    batch.wait(60)
    run = client.run(batch.page().results[0].run_id)
    with pytest.raises(InvalidRequest, match="its batch has reached its cost limit"):
        run.revise("Warmer.")
    assert (run.get().waiting.text, run.get().replies) == ("The K1.", [])
    client.submit_batch(rows, batch_id=batch.id, max_cost_usd=1, **options)
    run.revise("Warmer.")
    assert run.wait(60).waiting.text == "The cosy K1."


def test_waiting_runs_are_paged_by_expiry_and_filtered_by_batch(client, provider):
    provider.script(writer=["The K1."])
    late, soon = (
        client.submit("Write", recipe={"approval": {"timeout_seconds": s}}) for s in (9e5, 9e2)
    )
    batch = client.submit_batch([{"task": "Write"}] * 3, recipe={"approval": {"revisions": 1}})
    for each in (late, soon, batch):
        each.wait(60)
    first = client.waiting(limit=3)
    last = client.waiting(cursor=first.cursor, limit=3)
    runs = first.runs + last.runs
    assert [run.batch_id or run.run_id for run in runs] == [soon.id, *[batch.id] * 3, late.id]
    assert last.cursor is None
    assert sorted(run.row.number for run in client.waiting(batch.id).runs) == [1, 2, 3]

    client.run(f"{batch.id}:2").approve()
    first = batch.page(limit=1, status="waiting")
    last = batch.page(first.cursor, 1, status="waiting")
    assert ([each.row for each in first.rows + last.rows], last.cursor) == ([1, 3], None)
    assert [result.output for result in batch.page(status="success").results] == ["The K1."]
